#!/bin/sh
# Runs in a sandbox, and names each thing that does not work there. The arguments are a folder that must be closed, or an
# empty word, and then the folders that must be open.
status=0
try() {
  what=$1
  shift
  said=$("$@" 2>&1) && return
  printf '%s: %s;\n' "$what" "$said"
  status=1
}
# shellcheck disable=SC2329 # It is called through `try`.
temporary() { file=$(mktemp) && echo x >"$file" && rm "$file"; }
write() { file=$(mktemp "$1/.trellis-trial.XXXXXX") && rm "$file"; }

if [ -n "$1" ] && write "$1" 2>/dev/null; then
  printf 'a write to %s was not refused;\n' "$1"
  status=1
fi
shift
try "mktemp fails" temporary
try "git fails" git --version
# Apple's compilers are found through a cache.
if [ -x /usr/bin/xcrun ] && xcode-select -p >/dev/null 2>&1; then try "the compiler fails" xcrun cc --version; fi
for folder; do try "$folder cannot be written" write "$folder"; done
exit "$status"
