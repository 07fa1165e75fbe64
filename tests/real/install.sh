#!/usr/bin/env bash
# Installs, pinned, what the linters and the real-program suites need, and prints the PATH entries for it.
# Needs npm and micromamba. A set that is already installed is kept.
set -euo pipefail

agents=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5 @google/gemini-cli@0.72.0
  @github/copilot@1.0.102 @qwen-code/qwen-code@0.24.4)
kilo=(@kilocode/cli@7.7.7)
# What we send to GitHub is checked against these.
api_descriptions=(@octokit/openapi@24.0.0 @octokit/graphql-schema@16.0.0 graphql@16.16.0)
linters=(eslint@10.17.0 @eslint/js@10.0.1 typescript@7.1.2 @types/node@20.19.0)
newer_git=(git=2.56.0)
programs=(gitea=1.25.5 actionlint=1.7.12 shellcheck=0.11.0 ruff=0.16.9 tmux=3.6a git-lfs=3.7.1
  etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3)
node_runners=(vitest@4.1.0 jest@30.5.2 mocha@12.0.3 @playwright/test@1.66.1)
package_managers=(pnpm@12.31.0 @yarnpkg/cli-dist@4.19.0 bun@1.5.0)
builders=(gradle=9.3.1 poetry=2.5.1)
go_linters=(golangci-lint=2.12.2)
commitlint=(@commitlint/cli@19.8.1 @commitlint/config-conventional@19.8.1)
runners=(go-nocgo=1.26.3 cargo-nextest=0.9.132 pytest=9.1.1 pytest-xdist=3.8.0 uv=0.12.21 coverage=7.16.2 nodejs=26.10.0)
# From Debian. Maven's plugins come as the system has them, so that its test runs offline.
system=(binutils curl bubblewrap chromium chromium-driver make maven default-jdk-headless junit4 libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java
  ruby ruby-rspec bundler rubocop go-staticcheck postgresql redis-server mariadb-server)

cache="${TRELLIS_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/trellis-test-tools}"
folder_for() { echo "$cache/$(echo "$*" | cksum | cut -d' ' -f1)"; }

for_npm() {
  local dir
  dir=$(folder_for "$@")
  if [ ! -e "$dir/installed" ]; then
    mkdir -p "$dir/home"
    npm install --prefix "$dir" --no-audit --no-fund --ignore-scripts "$@" >&2 || return
    # Some agents' install scripts start the agent, which must not see this machine's variables or settings.
    env -i PATH="$PATH" HOME="$dir/home" npm rebuild --prefix "$dir" --no-update-notifier "$@" >&2 || return
    touch "$dir/installed"
  fi
  echo "$dir/node_modules/.bin"
}
agents_bin=$(for_npm "${agents[@]}")
kilo_bin=$(for_npm "${kilo[@]}")
descriptions_bin=$(for_npm "${api_descriptions[@]}")
linters_bin=$(for_npm "${linters[@]}")
commitlint_bin=$(for_npm "${commitlint[@]}")
node_runners_bin=$(for_npm "${node_runners[@]}")

for_conda() {
  local dir
  dir=$(folder_for "$@")
  if [ ! -e "$dir/installed" ]; then
    micromamba create -q -y -p "$dir" -c conda-forge "$@" >&2 || return
    touch "$dir/installed"
  fi
  echo "$dir/bin"
}
mypy_bin=$(for_conda mypy=2.3.0)
programs_bin=$(for_conda "${programs[@]}")
runners_bin=$(for_conda "${runners[@]}")
# Only the programs, so that their own Python, Java and Node hide nobody's.
for name in pnpm yarn bun; do ln -sf "$(for_npm "${package_managers[@]}")/$name" "$agents_bin/$name"; done
ln -sfn "$(for_conda "${builders[@]}")" "$programs_bin/builders"
ln -sf "$(for_conda "${go_linters[@]}")/golangci-lint" "$programs_bin/golangci-lint"
ln -sf "$kilo_bin/kilo" "$agents_bin/kilo"
ln -sfn "${descriptions_bin%/.bin}" "$programs_bin/api-descriptions"
# Under a name of its own, so that all other tests run with this machine's git.
ln -sf "$(for_conda "${newer_git[@]}")/git" "$programs_bin/newer-git"

if command -v dpkg >/dev/null && ! dpkg -s "${system[@]}" >/dev/null 2>&1; then
  if [ "$(id -u)" = 0 ]; then
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${system[@]}" >&2
  else
    echo "Some tests fail without: sudo apt-get install ${system[*]}" >&2
  fi
fi

# The runners' tests take the last two from here.
echo "$agents_bin:$linters_bin:$programs_bin:$mypy_bin:$commitlint_bin:$node_runners_bin:$runners_bin"
