# shellcheck shell=sh
# What the commands of the built-in services share.

# Finds the program $1 on PATH, or else in the last of the folders after $2 that has it. $2 says what to install.
need() {
    program=$1 package=$2
    shift 2
    if ! command -v "$program" >/dev/null; then
        for folder in "$@"; do
            if [ -x "$folder/$program" ]; then PATH=$folder:$PATH; fi
        done
    fi
    command -v "$program" >/dev/null || { echo "$program is not installed. Install $package." >&2 && exit 127; }
}

# Becomes the program. A database refuses to run as root, so for root it runs as nobody.
as_user() {
    if [ "$(id -u)" != 0 ]; then
        exec "$@"
    elif unshare --map-user=65534 --map-group=65534 true 2>/dev/null; then
        exec unshare --map-user=65534 --map-group=65534 "$@"
    fi
    chown -R 65534:65534 "$DATA" && chmod o+x "${DATA%/*}" "${TMPDIR:-/tmp}" && cd "$DATA" || exit
    TMPDIR=$DATA exec setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
}

# Runs the program after $1, and ends it with the signal $1. Its data is thrown away, so it need not save any.
until_stopped() {
    signal=$1
    shift
    as_user "$@" &
    server=$!
    trap 'kill -s "$signal" "$server"; wait "$server"' TERM
    wait "$server"
}
