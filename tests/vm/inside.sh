#!/bin/sh
# Runs in the emulated machine: first as root, then as a user in a login session.
set -eu

export CODECELL=/opt/codecell
user_manager=/sys/fs/cgroup/user.slice/user-1000.slice/user@1000.service
failures=/home/user/failures

fail() {
    echo "FAILED: $*"
    exit 1
}

# run_tests BINARY PATTERN
run_tests() {
    TEST_JOBS=1 TEST_SECONDS=3600 sh /opt/run.sh "$2" "/opt/$1" || echo "$1 $2" >>"$failures"
}

# Checks from the cgroup tree that a sandbox is under v2, in a unit that matches the pattern.
expect_sandbox_in() {
    cd "$(mktemp -d)"
    echo '{"limits": {"memory": "256M", "processes": 100, "cpus": 0.5}}' >profile.json
    env -i HOME="$HOME" PATH="$PATH" "$CODECELL" run --profile ./profile.json -l bash -t 120 \
        -c 'touch started; until [ -e checked ]; do sleep 0.2; done' &
    until [ -e started ]; do
        kill -0 $! || fail "no sandbox started"
        sleep 0.2
    done
    cgroup=$(find /sys/fs/cgroup -type d -path "$1/codecell-*/[0-9]*" -print -quit)
    [ -n "$cgroup" ] || fail "no sandbox in $1"
    found=$(cd "$cgroup" && cat memory.max memory.swap.max pids.max cpu.max | xargs)
    [ "$found" = "268435456 0 105 50000 100000" ] || fail "$cgroup has $found"
    touch checked
    wait $! || fail "the run failed"
    echo "cgroup v2: $cgroup"
}

# The engine's cgroup must be found from inside, and tell when a limit was met.
expect_container_limits() {
    cd "$(mktemp -d)"
    mkdir -p image/bin
    cp /bin/bash-static image/bin/bash
    cp /bin/busybox image/bin
    for applet in $(busybox --list); do [ -e "image/bin/$applet" ] || ln -s busybox "image/bin/$applet"; done
    tar -C image -c . | podman import --quiet --change ENV=PATH=/bin - localhost/bash:1
    "$CODECELL" doctor --runtime container --image localhost/bash:1 | tee report
    for limit in memory processes; do
        grep -q "^ok  *$limit .*the container's cgroup" report || fail "no $limit limit in a container"
    done
}

as_user() {
    grep -q '/session-.*\.scope$' /proc/self/cgroup || fail "not in a login session"

    echo "== $(id -un), through a transient scope"
    expect_sandbox_in "$user_manager/*/codecell-*.scope"
    run_tests unit-tests '@(cgroup|group)/*'
    run_tests e2e-tests 'limits/*'

    echo "== $(id -un), in rootless Podman"
    expect_container_limits

    echo "== $(id -un), in a delegated subtree"
    CODECELL=$HOME/delegated
    cat >"$CODECELL" <<'SCRIPT'
#!/bin/sh
export XDG_RUNTIME_DIR=/run/user/1000
exec systemd-run --user --scope --quiet --property Delegate=yes /opt/codecell "$@"
SCRIPT
    chmod +x "$CODECELL"
    expect_sandbox_in "$user_manager/*/run-*.scope"
    run_tests e2e-tests 'limits/@(memory_of_one_process|processes|a_fraction*|cgroups_*)'
}

as_root() {
    # With swap at hand, a hog that could escape into it would meet no limit.
    fallocate -l 1G /swap
    chmod 600 /swap
    mkswap -q /swap
    swapon /swap

    echo "Linux $(uname -r), $(systemctl --version | head -n 1), $(bwrap --version)"
    runuser --login user -c "sh $0"

    echo "== root, through a transient scope"
    export HOME=/root
    expect_sandbox_in '/sys/fs/cgroup/system.slice/codecell-*.scope'
    [ ! -e "$failures" ] || fail "$(cat "$failures")"
    echo "All passed."
}

if [ "$(id -u)" = 0 ]; then as_root; else as_user; fi
