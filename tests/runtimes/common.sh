# shellcheck shell=bash disable=SC2034,SC2154
# What every part of the harness uses. The caller sets `here`, and later `state`.

cache=$(realpath -m "${TEST_CACHE:-/var/tmp/codecell-runtimes}")
system_path=/usr/sbin:/usr/bin:/sbin:/bin
# shellcheck source=tests/runtimes/install.sh
. "$here/install.sh"
# shellcheck source=tests/runtimes/namespaces.sh
. "$here/namespaces.sh"

say() {
    echo "with: $*" >&2
}

die() {
    say "$@"
    exit 125
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

# daemon LOG COMMAND...: the caller's variables, such as a proxy's, do not reach it.
daemon() {
    env -i "PATH=$PATH" setsid --fork "${@:2}" </dev/null &>"$state/$1.log"
}

# wait_for WHAT COMMAND...: repeats it until it succeeds.
wait_for() {
    local deadline=$((SECONDS + 120))
    until "${@:2}" &>/dev/null; do
        if ((SECONDS > deadline)); then
            tail -n 8 "$state"/*.log >&2 || true
            die "gave up waiting for $1"
        fi
        sleep 0.1
    done
}
