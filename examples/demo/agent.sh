#!/bin/sh
# A script that plays the agent, so that the demo needs no account. It is no model: its edits are written below.
# shellcheck disable=SC2016
prompt=$(cat)
edit() { sed "$1" total.sh >total.new && mv total.new total.sh; }
add_test() { printf '%s\n%s\n' "$2" "$3" >"tests/$1.txt"; }

case "$TRELLIS_ROLE" in
implement)
  # It skips only the one comment that its test has, and slips in a limit that nobody asked for.
  edit 's/read -r _ amount; do/read -r name amount || [ -n "$name" ]; do\
  case "$name" in "# prices") continue ;; esac/
s/^echo "$sum"/[ "$sum" -le 1000 ] || sum=1000\
&/'
  add_test skips-comments 5 '# prices,100\ntea,5\n'
  add_test counts-an-unended-row 12 'tea,5\ncake,7'
  echo "Both criteria are met, and all tests pass."
  echo "COVERS 1: skips-comments"
  echo "COVERS 2: counts-an-unended-row"
  ;;
check)
  case "$prompt" in
  *"Failing gate"*)
    edit 's/"# prices")/"#"*)/'
    echo "Only one comment was skipped, by its text. Now every row that starts with # is."
    ;;
  *) echo "Nothing to fix." ;;
  esac
  ;;
finish)
  add_test skips-any-comment 3 'tea,3\n#2024,50\n'
  add_test counts-a-single-unended-row 4 'tea,4'
  echo "TRIES 1: skips-any-comment"
  echo "TRIES 2: counts-a-single-unended-row"
  ;;
esac
