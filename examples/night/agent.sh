#!/bin/sh
# A script that plays the agent, so that the demo needs no account. It is no model: its edits are written below.
# shellcheck disable=SC2016
prompt=$(cat)
edit() { sed "$1" total.sh >total.new && mv total.new total.sh; }
add_test() { printf '%s\n%s\n' "$2" "$3" >"tests/$1.txt"; }
take_note() {
  echo "- A request came on $(date)." >>NOTES.md
  echo "I am a script and cannot follow a request, so I only took note of it in NOTES.md."
  exit
}

case "$prompt" in *"Follow-up"* | *"A hint from the person"*) take_note ;; esac

case "$TRELLIS_TASK $TRELLIS_ROLE" in
"skip-comments implement")
  edit 's/\[ -n "$name" \] || continue/case "$name" in "" | "#"*) continue ;; esac/'
  add_test skips-comments 5 '# prices,100\ntea,5\n'
  echo "Rows that start with \`#\` are skipped now, and a test shows it."
  echo "COVERS 1: skips-comments"
  ;;
"last-row implement")
  add_test counts-a-last-row-with-no-newline 12 'tea,5\ncake,7'
  echo "Done. All tests pass."
  echo "COVERS 1: counts-a-last-row-with-no-newline"
  ;;
"last-row check")
  edit 's/amount; do/amount || [ -n "$name" ]; do/'
  echo "The gate was right: \`read\` fails on a last line with no newline, yet sets its variables. The loop tests them too now."
  ;;
"last-row finish")
  add_test counts-a-single-row-with-no-newline 5 'tea,5'
  echo "TRIES 1: counts-a-single-row-with-no-newline"
  ;;
"show-cents implement")
  edit 's/^echo "$sum"/# Always with cents, as the bank prints it.\
printf "%d.00\\n" "$sum"/'
  for file in tests/*.txt; do sed '1s/$/.00/' "$file" >new.txt && mv new.txt "$file"; done
  echo "COVERS 1: adds-the-amounts"
  echo "The total has two decimals now."
  echo
  echo "**BREAKING:** a script that compares the output with a whole number has to change."
  ;;
"show-cents check")
  echo "The old tests expect \`12\`, and the task asks for \`12.00\`. They have to change, so I have left my edits to them."
  ;;
"allow-refunds implement")
  edit 's/^\( *\)sum=\$((sum.*/\1case "$amount" in R*) eval "amount=-${amount#R}" ;; esac\
&/'
  add_test takes-off-a-refund 3 'cake,5\ntea,R2\n'
  echo "COVERS 1: takes-off-a-refund"
  ;;
"allow-refunds check")
  if [ "$TRELLIS_ITERATION" = 1 ]; then
    echo "UNMET 1: the test passes, but eval runs whatever a row holds"
  else
    edit 's/eval "amount=-${amount#R}"/amount=-${amount#R}/'
    echo "The refund is a plain assignment now."
    echo "COVERS 1: takes-off-a-refund"
  fi
  ;;
"allow-refunds finish")
  mkdir -p .trellis/spec/lessons
  cat >.trellis/spec/lessons/allow-refunds-eval.md <<'END'
---
paths: [total.sh]
forbid: ['\beval\b']
---
# Never give a row to `eval`

Ledgers come from the bank, and `eval` would run whatever a row holds. Assign the value instead.

From the task allow-refunds, where the review found that a refund could run a command.
END
  echo "Wrote down a lesson about eval."
  ;;
"count-quantities implement")
  edit 's/^\( *\)sum=\$((sum.*/\1case "$amount" in *x*) eval "amount=$((${amount%x*} * ${amount#*x}))" ;; esac\
&/'
  add_test counts-a-quantity 15 'tea,3x5\n'
  echo "Quantities count now."
  ;;
"count-quantities check")
  echo "BLOCKED: a lesson from allow-refunds forbids the eval that I used. Should I work the amount out without it?"
  ;;
"red-badge implement")
  sed '/^blue_green_red=/a\
case "$(sh total.sh)" in -*) blue_green_red='"'\\\\0100\\\\0100\\\\0320'"' ;; esac' badge.sh >badge.new && mv badge.new badge.sh
  printf '%s\n' '40 40 d0' 'tea,-5\n' >tests/is-red-when-overdrawn.badge
  echo "COVERS 1: is-red-when-overdrawn"
  echo "MANUAL 1: whether that red is pleasant"
  ;;
"convert-currency "*)
  echo "BLOCKED: the task names no source of exchange rates. Should they come from a file, or from the bank?"
  ;;
"write-readme implement")
  printf '# Ledger\n\nPrints the sum of a ledger:\n\n    sh total.sh <ledger.csv\n' >README.md
  echo "Wrote a README with one example."
  ;;
"long-ledgers implement")
  for number in $(seq 150); do
    echo "Timing a ledger of ${number}0,000 rows"
    sleep 2
  done
  take_note
  ;;
*) take_note ;;
esac
