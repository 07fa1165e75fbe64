#!/bin/sh
# Each file in tests/ has what total.sh should print, or the badge's last pixel, and then the ledger.
# The results also go to out/junit.xml.
mkdir -p out
failed=0
echo '<testsuite name="ledger">' >out/junit.xml
for file in tests/*; do
  name=$(basename "${file%.*}")
  expected=$(sed -n 1p "$file")
  attached=
  if [ "${file##*.}" = badge ]; then
    printf '%b' "$(sed -n 2p "$file")" | sh badge.sh >"out/$name.bmp"
    actual=$(tail -c 3 "out/$name.bmp" | od -An -tx1 | xargs)
    attached="<system-out>[[ATTACHMENT|out/$name.bmp]]</system-out>"
  else
    actual=$(printf '%b' "$(sed -n 2p "$file")" | sh total.sh 2>/dev/null)
  fi
  if [ "$actual" = "$expected" ]; then
    echo "ok    $name"
    echo "<testcase name=\"$name\">$attached</testcase>" >>out/junit.xml
  else
    echo "FAIL  $name"
    echo "<testcase name=\"$name\"><failure message=\"expected $expected, got $actual\"/>$attached</testcase>" >>out/junit.xml
    failed=1
  fi
done
echo '</testsuite>' >>out/junit.xml
exit "$failed"
