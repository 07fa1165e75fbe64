#!/usr/bin/env bash
# Builds the release at the given commit of this repository, and prints the path of its binary. A built one is kept.
# With `release` as the second argument, it is optimised.
set -euo pipefail
cd "$(dirname "$0")/../.."

commit=$1
profile=${2:-dev}
folder="${TRELLIS_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/trellis-test-tools}/release-$commit${2:+-$2}"
if [ ! -x "$folder/trellis" ]; then
  if ! git cat-file -e "$commit^{commit}"; then
    echo "this clone lacks the released commit $commit; run: git fetch --unshallow" >&2
    exit 1
  fi
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  git archive "$commit" | tar -x -C "$scratch"
  # The releases have most of their dependencies in common, so they take turns in one build folder.
  target=$PWD/target/releases
  mkdir -p "$folder" "$target"
  exec 9>"$target/turn"
  flock 9
  CARGO_INCREMENTAL=0 cargo build --quiet --locked --profile "$profile" --manifest-path "$scratch/Cargo.toml" --target-dir "$target" >&2
  cp "$target/${2:-debug}/trellis" "$folder/trellis.new"
  mv "$folder/trellis.new" "$folder/trellis"
fi
echo "$folder/trellis"
