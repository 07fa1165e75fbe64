#!/bin/sh
# Prints the sum of a ledger: one `name,amount` row a line, on standard input.
sum=0
while IFS=, read -r name amount; do
  [ -n "$name" ] || continue
  sum=$((sum + amount))
done
echo "$sum"
