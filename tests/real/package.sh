#!/usr/bin/env bash
# Installs from a `cargo package` archive, and runs `demo` and `init` with no source left to lean on.
set -euo pipefail
cd "$(dirname "$0")/../.."

target=${CARGO_TARGET_DIR:-$PWD/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cargo package --quiet --locked --no-verify --allow-dirty --target-dir "$scratch/source"
tar -xzf "$scratch"/source/package/*.crate -C "$scratch/source"
# A debug build can reuse the dependencies that the tests have compiled.
cargo install --locked --debug --path "$scratch"/source/trellis-controller-* --root "$scratch" --target-dir "$target"
rm -rf "$scratch/source"

git init -q "$scratch/project"
cd "$scratch/project"
trellis() { env -i PATH="$PATH" HOME="$scratch" TMPDIR="$scratch" "$scratch/bin/trellis" "$@"; }
trellis demo
trellis init -u ana --claude --opencode
trellis validate
test -s .claude/agents/trellis-check.md
test -s .opencode/plugins/trellis.js
