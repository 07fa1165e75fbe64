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
  printf '%s\n' 5 '# prices,100\ntea,5\n' >tests/skips-comments.txt
  echo "Both criteria are met, and all tests pass."
  echo "COVERS 1: skips-comments"
  echo "COVERS 2: adds-the-amounts"
  ;;
check)
  case "$prompt" in
  *"criterion 2"*)
    # shellcheck disable=SC2016
    edit 's/amount; do/amount || [ -n "$name" ]; do/'
    printf '%s\n' 12 'tea,5\ncake,7' >tests/counts-an-unended-row.txt
    echo "A last row with no newline was still lost. Fixed, with a test."
    echo "COVERS 2: counts-an-unended-row"
    ;;
  *) echo "Nothing to fix." ;;
  esac
  ;;
finish)
  mkdir -p .trellis/spec/lessons
  cat >.trellis/spec/lessons/hand-edited-ledgers-read.md <<'END'
---
paths: ['*.sh']
---
# Test the variables of `read` too

`read` fails on a last line with no newline, yet sets its variables.

From the task hand-edited-ledgers, where the last row was lost.
END
  echo "Wrote the trap down as a lesson."
  ;;
esac
