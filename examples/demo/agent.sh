#!/bin/sh
# A script that plays the agent, so that the demo needs no account. It is no model: its edits are written below.
prompt=$(cat)
edit() { sed "$1" total.sh >total.new && mv total.new total.sh; }

case "$TRELLIS_ROLE" in
implement)
  # shellcheck disable=SC2016
  edit 's/read -r _ amount/read -r name amount/; s/^  sum=/  case "$name" in "#"*) continue ;; esac; sum=/'
  edit 's/esac; sum=/esac\
  sum=/'
  echo "Comments are skipped now. All tests pass."
  ;;
check)
  case "$prompt" in
  *"FAIL  counts a last row"*)
    # shellcheck disable=SC2016
    edit 's/amount; do/amount || [ -n "$name" ]; do/'
    echo "The gate showed that a last row with no newline was lost. Fixed."
    ;;
  *) echo "Nothing to fix." ;;
  esac
  ;;
finish)
  echo "- \`read\` fails on a last line with no newline, yet sets its variables: test them too." >>.trellis/spec/shell.md
  echo "Recorded the trap in the spec."
  ;;
esac
