#!/bin/sh
# Installs a release of trellis, after checking its digest.
set -eu

usage() {
  cat <<'TEXT'
Usage: sh install.sh [--version VERSION] [--to DIR] [--from URL] [--sha256 DIGEST]

  --version  The number of a release. Default: the latest
  --to       Where the program goes. Default: ~/.local/bin
  --from     The page of releases, such as https://github.com/OWNER/trellis/releases
  --sha256   The digest that the archive must have. Default: the one in the release's SHA256SUMS
TEXT
}

fail() {
  printf 'error: %s\n' "$1" >&2
  exit 1
}

# The copy of this script in a release has its own page here.
releases=${TRELLIS_RELEASES:-}
version=${TRELLIS_VERSION:-latest}
folder=${TRELLIS_INSTALL_DIR:-$HOME/.local/bin}
digest=

read_arguments() {
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) usage && exit ;;
      --version) version=${2:?needs a value} ;;
      --to) folder=${2:?needs a value} ;;
      --from) releases=${2:?needs a value} ;;
      --sha256) digest=${2?needs a value} ;;
      *) usage >&2 && fail "there is no option $1" ;;
    esac
    shift 2
  done
  case $releases in
    https://*) protocols="=https" ;;
    http://127.0.0.1:* | http://localhost:*) protocols="=http,https" ;;
    "") fail "say where the releases are, with --from URL" ;;
    *) fail "$releases is not an https address" ;;
  esac
  case $version in
    *[!0-9A-Za-z.+-]*) fail "$version is not a version" ;;
    latest) files=${releases%/}/latest/download ;;
    *) files=${releases%/}/download/v${version#v} ;;
  esac
}

find_target() {
  case $(uname -m) in
    x86_64 | amd64) target=x86_64 ;;
    aarch64 | arm64) target=aarch64 ;;
    *) fail "there is no release for $(uname -m); build it with cargo" ;;
  esac
  case $(uname -s) in
    Linux) target=$target-unknown-linux-gnu ;;
    Darwin) target=$target-apple-darwin ;;
    *) fail "there is no release for $(uname -s)" ;;
  esac
}

fetch() {
  curl --fail --silent --show-error --location --proto "$protocols" --retry 3 --max-time 600 --output "$scratch/$1" "$files/$1" ||
    fail "cannot fetch $files/$1"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1
}

main() {
  read_arguments "$@"
  find_target
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT

  fetch SHA256SUMS
  line=$(grep -E "^[0-9a-f]{64} [ *]trellis-v[0-9A-Za-z.+-]+-$target\.tar\.gz\$" "$scratch/SHA256SUMS" | head -n 1)
  [ -n "$line" ] || fail "that release has no archive for $target"
  archive=trellis-${line#*trellis-}
  fetch "$archive"
  expected=$(printf %s "${digest:-${line%% *}}" | tr A-F a-f)
  actual=$(sha256 <"$scratch/$archive")
  [ "$actual" = "$expected" ] || fail "$archive has the digest $actual, not $expected; nothing was installed"

  program=${archive%.tar.gz}/trellis
  tar -xzf "$scratch/$archive" -C "$scratch" "$program"
  mkdir -p "$folder"
  # Moved into place in one step, so that a trellis that is running is not disturbed.
  cp "$scratch/$program" "$folder/.trellis.new"
  if ! installed=$("$folder/.trellis.new" --version); then
    rm -f "$folder/.trellis.new"
    fail "that release does not start on this machine; build it with cargo"
  fi
  mv -f "$folder/.trellis.new" "$folder/trellis"
  printf 'Installed %s in %s\n' "$installed" "$folder"
  case :$PATH: in
    *:"$folder":*) ;;
    *) echo "That folder is not on your PATH yet." ;;
  esac
}

# Called last, so that a download that is cut short runs nothing.
main "$@"
