#!/bin/sh
# Draws the ledger's badge, as a BMP of 64 by 16 pixels.
blue_green_red='\0120\0240\0060'
printf 'BM\066\014\0\0\0\0\0\0\066\0\0\0\050\0\0\0\100\0\0\0\020\0\0\0\1\0\030\0'
head -c 24 /dev/zero
for _ in $(seq 1024); do printf '%b' "$blue_green_red"; done
