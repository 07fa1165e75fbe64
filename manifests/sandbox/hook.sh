#!/bin/sh
# Stands in for the git hooks of the event that it is named after, and runs those in the sandbox.
#
# The repository is read-only there, yet hooks stage and stash. So the hook gets a throwaway repository that borrows the
# real one's objects. Only its edits to the files and to the message have any effect.
set -eu
here=${0%/*}
name=${0##*/}
copy=$here/scratch/git
echo "$name" >"$here/unstarted.txt"

rm -rf "$copy"
mkdir -p "$copy/objects/info" "$copy/refs" "$copy/info"
for file in MERGE_HEAD index config shallow info/exclude info/attributes; do
  real=$(git rev-parse --git-path "$file")
  if [ -f "$real" ]; then cp "$real" "$copy/$file"; fi
done
# With reftables the file HEAD is a stub, and a split index is whole only with its shared part.
if branch=$(git symbolic-ref -q HEAD); then echo "ref: $branch"; else git rev-parse HEAD; fi >"$copy/HEAD"
shared=$(git rev-parse --shared-index-path)
if [ -n "$shared" ]; then cp "$shared" "$copy/"; fi
git rev-parse --path-format=absolute --git-path objects >"$copy/objects/info/alternates"
git for-each-ref --format='%(objectname) %(refname)' refs/heads refs/remotes refs/tags >"$copy/packed-refs"
git config --file "$copy/config" core.bare false
git config --file "$copy/config" core.worktree "$PWD"
git config --file "$copy/config" --unset extensions.refStorage || true
git config --file "$copy/config" core.hooksPath /dev/null

message=
case $name in
  prepare-commit-msg | commit-msg)
    message=$1
    shift
    cp "$message" "$copy/COMMIT_EDITMSG"
    set -- "$copy/COMMIT_EDITMSG" "$@"
    ;;
esac

# Each hook of an event gets the whole input.
export TRELLIS_HOOK_INPUT="$here/scratch/input"
cat >"$TRELLIS_HOOK_INPUT"
status=0
# shellcheck disable=SC2016
GIT_DIR=$copy GIT_INDEX_FILE=$copy/index GIT_CONFIG_PARAMETERS='' sh "$here/enclose.sh" \
  sh -c ': >"$GIT_DIR/started"; exec "$@"' sh sh "$here/$name.confined" "$@" || status=$?
if [ -e "$copy/started" ]; then rm "$here/unstarted.txt"; fi
if [ -n "$message" ] && [ ! -L "$copy/COMMIT_EDITMSG" ]; then cp "$copy/COMMIT_EDITMSG" "$message"; fi
if [ "$status" = 0 ]; then sh "$here/$name.after" "$@"; fi
exit "$status"
