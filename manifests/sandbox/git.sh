#!/bin/sh
# Stands in for git during set-up. A worktree shares its settings and hooks with the user's checkout, so commands that
# would change those get a throwaway repository with a copy of the settings. All others go to the real one.
# shellcheck disable=SC3013
set -eu
here=${0%/*}
git=$(cat "$here/../program.txt")
case "$*" in
  config\ * | lfs\ install* | rev-parse*--git-common-dir* | rev-parse*--git-path\ hooks*)
    if [ "$("$git" rev-parse --absolute-git-dir 2>/dev/null)" -ef "$here/../.." ]; then
      GIT_WORK_TREE=$("$git" rev-parse --show-toplevel)
      export GIT_WORK_TREE GIT_DIR="$here/../git"
    fi
    ;;
esac
exec "$git" "$@"
