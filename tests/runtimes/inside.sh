#!/bin/bash
# inside.sh SETUP NAME STATE COMMAND...: process 1 of the namespaces that `with` makes.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=tests/runtimes/common.sh
. "$here/common.sh"
# shellcheck disable=SC2034 # SETUP reads the name.
setup=$1 name=$2 state=$3
shift 3

callers_path=$PATH callers_umask=$(umask)
PATH=$system_path
umask 022
as_user=()

# Makes the test user, and has COMMAND run as that user.
use_test_user() {
    local id=54242
    echo "tester:x:$id:$id::$state/home:/bin/sh" >>/etc/passwd
    echo "tester:x:$id:" >>/etc/group
    echo tester:300000:65536 | tee /etc/subuid >/etc/subgid
    export HOME=$state/home USER=tester LOGNAME=tester XDG_RUNTIME_DIR=/run/user/$id
    unset XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME
    install -d -m 700 -o "$id" -g "$id" "$HOME" "$XDG_RUNTIME_DIR"
    as_user=(setpriv --reuid "$id" --regid "$id" --init-groups)
}

# use_profile JSON
use_profile() {
    export TEST_PROFILE=$state/profile.json
    echo "$1" >"$TEST_PROFILE"
}

# use_client PROGRAM: puts it first on COMMAND's PATH, without the daemons beside it.
use_client() {
    mkdir -p "$state/bin"
    ln -s "$1" "$state/bin"
    callers_path=$state/bin:$callers_path
}

# Writes $state/runsc, if gVisor is installed. On recent kernels Debian's runsc mistakes every
# network namespace for the host's, and starts only without a network.
wrap_runsc() {
    [[ -x /usr/bin/runsc ]] || return
    printf '#!/bin/sh\nexec /usr/bin/runsc --network=none "$@"\n' >"$state/runsc"
    chmod 755 "$state/runsc"
}

set_up_namespaces codecell-test "$state"
trap 'thaw /sys/fs/cgroup' EXIT
# shellcheck source=/dev/null
. "$setup"
start </dev/null >&2
umask "$callers_umask"

# This shell stays, to reap orphans. It was started in the background, so it ignores two signals.
"${as_user[@]}" env --default-signal=INT,QUIT "PATH=$callers_path" "$@"
