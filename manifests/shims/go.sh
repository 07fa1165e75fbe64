#!/bin/sh
# Stands in for go in an experiment. `go test ./...` builds every package's tests, even where it is told to run none of them.
PATH=$(printf %s "$PATH" | tr : '\n' | grep -v /trellis-runners/ | paste -sd: -)
if [ "$1" != test ] || [ -z "$TRELLIS_GO_PACKAGES" ]; then exec go "$@"; fi

set -f
for word; do
  shift
  packages=
  case $word in
  -*) ;;
  # Each line of the variable is the end of a package's name or folder, and a tab.
  *...) packages=$(go list -e -f '{{printf "%s\t%s\t" .ImportPath .Dir}}' "$word" 2>/dev/null | grep -F -e "$TRELLIS_GO_PACKAGES" | cut -f1) ;;
  esac
  # With no package at all, it would test the current folder.
  if [ -n "$packages" ]; then
    # shellcheck disable=SC2086 # Each package is one word.
    set -- "$@" $packages
  else
    set -- "$@" "$word"
  fi
done
exec go "$@"
