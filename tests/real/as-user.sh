#!/usr/bin/env bash
# As root: runs the real-program tests that the arguments name as the user nobody.
# That user gets a view of its own, in which root's home holds only this checkout, Rust and the installed tools.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools=$(tests/real/install.sh)
cache=$(dirname "$(dirname "${tools##*:}")")
tests=$(cargo test --locked --all-features --test real --no-run 2>&1 | sed -n 's/.*Executable.*(\(.*\))/\1/p')
rust=$(rustc --print sysroot)
# How this machine reaches its registries.
mapfile -t network < <(env | grep -iE '^\w*(CERT|CA_BUNDLE|CAINFO|_PROXY|INDEX|_REGISTRY)\w*=' | grep -v TOKEN)
exec bwrap --dev-bind / / --perms 755 --tmpfs "$HOME" \
  --dir "$cache" --ro-bind "$cache" "$cache" --dir "$rust" --ro-bind "$rust" "$rust" --dir "$PWD" --ro-bind "$PWD" "$PWD" \
  setpriv --reuid=nobody --regid=nogroup --clear-groups --inh-caps=-all --ambient-caps=-all \
  env -i "${network[@]}" TRELLIS_TEST_PATH="$tools" PATH="$tools:$rust/bin:/usr/local/bin:/usr/bin:/bin" "$tests" --include-ignored "$@"
