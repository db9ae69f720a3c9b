# shellcheck shell=bash
# Keeps engines and nodes apart from the machine, and from each other.

# cgroups NAME: the directory of that name beneath this process's cgroup, in each hierarchy.
cgroups() {
    local controllers path
    while IFS=: read -r _ controllers path; do
        controllers=${controllers#name=}
        path=/sys/fs/cgroup/${controllers:-unified}${path%/}
        [[ ! -d $path ]] || echo "$path/$1"
    done </proc/self/cgroup
}

# thaw DIR: the processes of a paused container cannot end, and nor can their PID namespace.
thaw() {
    find "$1" -name freezer.state -exec sh -c 'echo THAWED | tee "$@"' sh {} + &>/dev/null || true
}

# Fails while a process is left.
remove_cgroups() {
    local dir status=0
    for dir in $(cgroups "$1"); do
        [[ -d $dir ]] || continue
        thaw "$dir"
        find "$dir" -depth -type d -delete || status=1
    done
    return "$status"
}

# isolate CGROUP COMMAND...: replaces this shell. COMMAND is process 1, and ends with the caller.
isolate() {
    local dir
    for dir in $(cgroups "$1"); do
        mkdir "$dir"
        if [[ -e $dir/cpuset.mems ]]; then
            cat "$dir/../cpuset.cpus" >"$dir/cpuset.cpus"
            cat "$dir/../cpuset.mems" >"$dir/cpuset.mems"
        fi
        echo "$BASHPID" >"$dir/cgroup.procs"
    done
    exec setpriv --pdeathsig KILL \
        unshare --net --mount --pid --uts --ipc --cgroup --mount-proc --kill-child "${@:2}"
}

# overlay DIR STATE: what is written to DIR goes to STATE.
overlay() {
    mkdir -p "$2/upper$1" "$2/work$1"
    mount -t overlay -o "lowerdir=$1,upperdir=$2/upper$1,workdir=$2/work$1" overlay "$1"
}

# set_up_namespaces HOSTNAME DIR: process 1 calls this first. Writes to the system go to DIR.
set_up_namespaces() {
    local dir controllers
    echo "$1" >/proc/sys/kernel/hostname
    ip link set lo up
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs tmpfs /dev/shm
    for dir in /etc /opt /var/lib /var/log; do
        overlay "$dir" "$2"
    done
    printf '127.0.0.1 localhost %s\n::1 localhost\n' "$1" >/etc/hosts

    # Mounted anew, these show only this network and the cgroups beneath this one.
    umount --recursive --lazy /sys
    mount -t sysfs sysfs /sys
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    while IFS=: read -r _ controllers _; do
        dir=/sys/fs/cgroup/${controllers#name=}
        case $controllers in
        '') mount --mkdir -t cgroup2 cgroup2 "${dir}unified" ;;
        *) mount --mkdir -t cgroup -o "$controllers" cgroup "$dir" ;;
        esac
    done </proc/self/cgroup
    mount --make-rshared /
}

# Only for a daemon's own mount namespace: where part of /proc is covered, an ordinary user cannot
# mount a new one.
protect_sysctls() {
    local dir
    for dir in /proc/sys/{fs,kernel,vm}; do
        mount --bind -o ro "$dir" "$dir"
    done
}
