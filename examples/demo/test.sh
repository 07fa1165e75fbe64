#!/bin/sh
# The gate. Its last two checks describe the task, so they fail until it is done.
failed=0
expect() {
  actual=$(printf '%b' "$3" | sh total.sh 2>&1)
  if [ "$actual" = "$2" ]; then
    echo "ok    $1"
  else
    echo "FAIL  $1: expected $2, got $actual"
    failed=1
  fi
}

expect "adds the amounts" 12 'tea,5\ncake,7\n'
expect "skips comments" 5 '# prices,100\ntea,5\n'
expect "counts a last row with no newline" 12 'tea,5\ncake,7'
exit "$failed"
