#!/bin/sh
# Each file in tests/ has what total.sh should print, and then the ledger. The results also go to out/junit.xml.
mkdir -p out
failed=0
echo '<testsuite name="ledger">' >out/junit.xml
for file in tests/*.txt; do
  name=$(basename "$file" .txt)
  expected=$(sed -n 1p "$file")
  actual=$(printf '%b' "$(sed -n 2p "$file")" | sh total.sh 2>/dev/null)
  if [ "$actual" = "$expected" ]; then
    echo "ok    $name"
    echo "<testcase name=\"$name\"/>" >>out/junit.xml
  else
    echo "FAIL  $name"
    echo "<testcase name=\"$name\"><failure message=\"expected $expected, got $actual\"/></testcase>" >>out/junit.xml
    failed=1
  fi
done
echo '</testsuite>' >>out/junit.xml
exit "$failed"
