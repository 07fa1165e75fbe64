#!/usr/bin/env bash
# Installs, pinned, what the linters and the real-program suites need, and prints the PATH entries for it.
# Needs npm and micromamba. A set that is already installed is kept.
set -euo pipefail

agents=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5 @google/gemini-cli@0.72.0)
programs=(gitea=1.25.5 actionlint=1.7.12 shellcheck=0.11.0 ruff=0.16.9 mypy=2.3.0)

cache="${TRELLIS_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/trellis-test-tools}"
folder_for() { echo "$cache/$(echo "$*" | cksum | cut -d' ' -f1)"; }

npm_dir=$(folder_for "${agents[@]}")
if [ ! -e "$npm_dir/installed" ]; then
  mkdir -p "$npm_dir"
  npm install --prefix "$npm_dir" --no-audit --no-fund "${agents[@]}" >&2
  touch "$npm_dir/installed"
fi

conda_dir=$(folder_for "${programs[@]}")
if [ ! -e "$conda_dir/installed" ]; then
  micromamba create -q -y -p "$conda_dir" -c conda-forge "${programs[@]}" >&2
  touch "$conda_dir/installed"
fi

echo "$npm_dir/node_modules/.bin:$conda_dir/bin"
