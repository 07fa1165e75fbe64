#!/bin/sh
# Stands in for cargo in an experiment, since only its command line can say which tests to run.
PATH=$(printf %s "$PATH" | tr : '\n' | grep -v /trellis-runners/ | paste -sd: -)
flag=$TRELLIS_CARGO_FLAG
dashes=--
verb=
for word; do
  case $word in
  --no-fail-fast | --fail-fast | --max-fail*) flag= ;;
  --) dashes= ;;
  -* | +*) ;;
  *) verb=${verb:-$word} ;;
  esac
done
case $verb in test | t) ;; nextest) verb=run ;; *) exec cargo "$@" ;; esac

for word; do
  shift
  set -- "$@" "$word"
  if [ "$word" = "$verb" ] && [ -n "$flag" ]; then
    set -- "$@" "$flag"
    flag=
  fi
done
set -f
# shellcheck disable=SC2086 # Each filter is one word.
exec cargo "$@" ${TRELLIS_CARGO_FILTERS:+$dashes $TRELLIS_CARGO_FILTERS}
