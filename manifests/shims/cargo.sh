#!/bin/sh
# Stands in for cargo in an experiment, since only its command line can say which tests to run.
PATH=$(printf %s "$PATH" | tr : '\n' | grep -v /trellis-runners/ | paste -sd: -)
flag=$TRELLIS_CARGO_FLAG
dashes=--
verb=
targets=$TRELLIS_CARGO_TARGETS
for word; do
  case $word in
  --lib | --bin* | --example* | --test | --test=* | --tests | --bench* | --all-targets | --doc) targets= ;;
  --no-fail-fast | --fail-fast | --max-fail*) flag= ;;
  --) dashes= ;;
  -* | +*) ;;
  *) verb=${verb:-$word} ;;
  esac
done
case $verb in test | t) ;; nextest) verb=run targets= ;; *) exec cargo "$@" ;; esac

set -f
for word; do
  shift
  set -- "$@" "$word"
  if [ "$word" = "$verb" ]; then
    # shellcheck disable=SC2086 # Each flag is one word.
    set -- "$@" $flag $targets
    flag='' targets=''
  fi
done
# shellcheck disable=SC2086 # Each filter is one word.
exec cargo "$@" ${TRELLIS_CARGO_FILTERS:+$dashes $TRELLIS_CARGO_FILTERS}
