#include "sandbox/seccomp.h"

#include "base/fd.h"
#include "base/strv.h"
#include "protocol/filter.h"

#include <linux/netlink.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* Names that this architecture or this libseccomp lacks are passed over. clone3 and openat2 are
 * absent because a filter cannot read the flags behind their pointers. */
static const char allowed[] =
    /* files */
    "access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat "
    "faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl "
    "fdatasync flock fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 ioctl "
    "lchown link linkat lseek lstat mkdir mkdirat mknod mknodat newfstatat open openat pipe pipe2 "
    "pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv "
    "rename renameat renameat2 rmdir sendfile splice stat statfs statx symlink symlinkat sync "
    "sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes write writev "
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr "
    "removexattr lremovexattr fremovexattr "
    /* waiting */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "futex futex_waitv futex_wait futex_wake futex_requeue inotify_add_watch inotify_init "
    "inotify_init1 inotify_rm_watch poll ppoll pselect6 select "
    /* memory */
    "brk get_mempolicy madvise mbind membarrier memfd_create mincore mlock mlock2 mlockall mmap "
    "mprotect mremap msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect "
    "set_mempolicy map_shadow_stack mseal "
    /* processes */
    "arch_prctl capget capset clone execve execveat exit exit_group fork get_robust_list getcpu "
    "getpgid getpgrp getpid getppid getpriority getrlimit getrusage getsid gettid ioprio_get "
    "ioprio_set pidfd_open prctl prlimit64 rseq sched_get_priority_max sched_get_priority_min "
    "sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval "
    "sched_setaffinity sched_setattr sched_setparam sched_setscheduler sched_yield set_robust_list "
    "set_tid_address setpgid setpriority setrlimit setsid unshare vfork wait4 waitid "
    /* debuggers and sanitizers; the guest is not dumpable, so out of their reach */
    "ptrace process_vm_readv "
    /* confining itself further */
    "landlock_add_rule landlock_create_ruleset landlock_restrict_self seccomp "
    /* identity, of which there is only one to choose */
    "getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid setgid "
    "setgroups setregid setresgid setresuid setreuid setuid "
    /* signals */
    "alarm kill pause pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask "
    "rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack "
    "signalfd signalfd4 tgkill tkill "
    /* time and the machine */
    "clock_getres clock_gettime clock_nanosleep getitimer getrandom gettimeofday nanosleep "
    "setitimer sysinfo time timer_create timer_delete timer_getoverrun timer_gettime "
    "timer_settime timerfd_create timerfd_gettime timerfd_settime times uname "
    /* sockets, once they exist */
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg sendmmsg sendmsg sendto setsockopt shutdown "
    /* IPC, within the sandbox's namespace */
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv "
    "msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget";

/* An ordinary user is refused these anyway, and programs expect to be told so. Any other call seems
 * not to exist, which makes them fall back on an older one. */
static const char privileged[] =
    "acct adjtimex bpf clock_adjtime clock_settime delete_module fanotify_init finit_module "
    "fsconfig fsmount fsopen fspick init_module ioperm iopl kexec_file_load kexec_load mount "
    "mount_setattr move_mount open_by_handle_at open_tree perf_event_open pivot_root quotactl "
    "reboot "
    "setdomainname sethostname setns settimeofday swapoff swapon syslog umount2 userfaultfd "
    "vhangup";

/* Holds when (argument & mask) == value. Unused ones have no mask. */
struct condition {
    unsigned argument;
    uint64_t mask, value;
};

/* The kernel reads only 32 bits of these arguments, so the rest must not decide. */
#define IS(argument, value)                                                                        \
    {                                                                                              \
        argument, 0xffffffff, value                                                                \
    }
#define HAS(argument, bits)                                                                        \
    {                                                                                              \
        argument, bits, bits                                                                       \
    }
#define LACKS(argument, bits)                                                                      \
    {                                                                                              \
        argument, bits, 0                                                                          \
    }

#define SEEMS_TO_SUCCEED (-1)

struct syscall_rule {
    const char *syscall;
    int error; /* 0 to allow */
    struct condition conditions[2];
};

static const struct syscall_rule allowed_when[] = {
    { "socket", 0, { IS(0, AF_UNIX) } },
    { "socket", 0, { IS(0, AF_INET) } },
    { "socket", 0, { IS(0, AF_INET6) } },
    { "socket", 0, { IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE) } },
    { "socket", 0, { IS(0, AF_NETLINK), IS(2, NETLINK_SOCK_DIAG) } },
    { "socket", EPERM, { IS(0, AF_PACKET) } },
    { "socketpair", 0, { IS(0, AF_UNIX) } },
    { "personality", 0, { IS(0, PER_LINUX) } },
    { "personality", 0, { IS(0, ADDR_NO_RANDOMIZE) } },
    { "personality", 0, { IS(0, 0xffffffff) } }, /* only asks */
};

static const struct syscall_rule denied[] = {
    /* Typing into a terminal. */
    { "ioctl", EPERM, { IS(1, TIOCSTI) } },
    { "ioctl", EPERM, { IS(1, TIOCLINUX) } },
    /* Taking disk space without growing the file, which RLIMIT_FSIZE would not see. The ioctls are
     * FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE, which no public header names. */
    { "fallocate",
      EOPNOTSUPP,
      { { 1, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE, FALLOC_FL_KEEP_SIZE } } },
    { "ioctl", EOPNOTSUPP, { IS(1, 0x40305828) } },
    { "ioctl", EOPNOTSUPP, { IS(1, 0x4030582a) } },
    { "ioctl", EOPNOTSUPP, { IS(1, 0x40305839) } },
};

static const uint64_t namespace_flags[] = {
    CLONE_NEWCGROUP, CLONE_NEWIPC,  CLONE_NEWNET, CLONE_NEWNS,
    CLONE_NEWPID,    CLONE_NEWUSER, CLONE_NEWUTS,
};

/* Calls that set a file's mode. Where there are flags, the mode counts only if they create. */
static const struct {
    const char *syscall;
    unsigned mode;
    bool follows_flags;
} mode_setters[] = {
    { "chmod", 1 }, { "fchmod", 1 },  { "fchmodat", 2 },   { "fchmodat2", 2 },    { "creat", 1 },
    { "mknod", 1 }, { "mknodat", 2 }, { "open", 2, true }, { "openat", 3, true },
};

static const struct syscall_rule no_subprocesses[] = {
    { "fork", EPERM },
    { "vfork", EPERM },
    { "clone", EPERM, { LACKS(0, CLONE_THREAD) } },
};

static const struct syscall_rule no_sockets[] = {
    { "socket", EPERM, { IS(0, AF_INET) } },
    { "socket", EPERM, { IS(0, AF_INET6) } },
    { "socket", EPERM, { IS(0, AF_NETLINK) } },
};

/* A filter being built. The first failure sticks, so that adding rules needs no checks. */
struct builder {
    scmp_filter_ctx filter;
    int error;
};

static struct builder begin(uint32_t by_default)
{
    struct builder builder = { seccomp_init(by_default) };

    /* A call through another ABI would bypass every rule. A tree loads four times as fast. */
    builder.error = !builder.filter ? -ENOSYS
                    : seccomp_attr_set(builder.filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS)
                        ?: seccomp_attr_set(builder.filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
    return builder;
}

static void add(struct builder *builder, struct syscall_rule rule)
{
    struct scmp_arg_cmp comparisons[ARRAY_LEN(rule.conditions)];
    int number = seccomp_syscall_resolve_name(rule.syscall);
    unsigned count = 0;

    if (builder->error || number < 0)
        return;
    ARRAY_FOREACH(condition, rule.conditions)
        if (condition->mask)
            comparisons[count++] = SCMP_CMP64(condition->argument, SCMP_CMP_MASKED_EQ,
                                              condition->mask, condition->value);
    builder->error = seccomp_rule_add_array(
        builder->filter, rule.error ? SCMP_ACT_ERRNO(MAX(rule.error, 0)) : SCMP_ACT_ALLOW, number,
        count, comparisons);
}

static int export(scmp_filter_ctx filter, struct buf *program)
{
    cleanup_fd int fd = memfd_with("seccomp", "", 0);

    int r = fd < 0 ? fd : seccomp_export_bpf(filter, fd);
    if (r < 0)
        return r;
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : read_all(fd, MIB, program);
}

static int finish(struct builder *builder, struct buf *program)
{
    int r = builder->error ?: export(builder->filter, program);

    seccomp_release(builder->filter);
    return r;
}

static void add_each(struct builder *builder, const char *list, int error)
{
    cleanup_strv struct strv names = { 0 };

    strv_split(&names, list, " ");
    STRV_FOREACH(name, &names)
        add(builder, (struct syscall_rule){ name, error });
}

static int build_allow(enum filter_place place, struct buf *program)
{
    struct builder builder = begin(SCMP_ACT_ERRNO(ENOSYS));

    add_each(&builder, allowed, 0);
    add_each(&builder, privileged, EPERM);
    add_each(&builder, "chroot", place == AROUND_MONITOR ? 0 : EPERM);
    ARRAY_FOREACH(rule, allowed_when)
        add(&builder, *rule);
    return finish(&builder, program);
}

static void deny_mode_bit(struct builder *builder, mode_t bit, bool spares_chmod)
{
    ARRAY_FOREACH(call, mode_setters) {
        struct syscall_rule rule = { call->syscall, EPERM, { HAS(call->mode, bit) } };

        if (spares_chmod && strstr(call->syscall, "chmod"))
            continue;
        if (call->follows_flags) {
            rule.conditions[1] = (struct condition)HAS(call->mode - 1, O_TMPFILE);
            add(builder, rule);
            rule.conditions[1] = (struct condition)HAS(call->mode - 1, O_CREAT);
        }
        add(builder, rule);
    }
}

static void deny_namespaces(struct builder *builder)
{
    ARRAY_FOREACH(flag, namespace_flags) {
        add(builder, (struct syscall_rule){ "clone", EPERM, { HAS(0, *flag) } });
        add(builder, (struct syscall_rule){ "unshare", EPERM, { HAS(0, *flag) } });
    }
    add(builder, (struct syscall_rule){ "unshare", EPERM, { HAS(0, CLONE_NEWTIME) } });
}

static int build_deny(bool pin_cpus, enum filter_place place, struct buf *program)
{
    struct builder builder = begin(SCMP_ACT_ALLOW);

    ARRAY_FOREACH(rule, denied)
        add(&builder, *rule);
    if (place != AROUND_RUNTIME)
        deny_namespaces(&builder);
    deny_mode_bit(&builder, S_ISUID, false);
    /* See guest/setgid.h. */
    deny_mode_bit(&builder, S_ISGID, place == AROUND_GUEST || place == AROUND_MONITOR);
    /* virtiofsd will not start unless it can drop the user's groups, which nothing here can. And
     * the guest syncs after each run, which must not wait for the whole of the host's disk. */
    if (place == AROUND_MONITOR)
        add_each(&builder, "setgroups syncfs", SEEMS_TO_SUCCEED);
    if (pin_cpus)
        add(&builder, (struct syscall_rule){ "sched_setaffinity", EPERM });
    return finish(&builder, program);
}

static int build_narrow(const struct profile *profile, struct buf *program)
{
    if (profile->sandbox.subprocesses && profile->sandbox.sockets)
        return 0;

    struct builder builder = begin(SCMP_ACT_ALLOW);
    if (!profile->sandbox.subprocesses)
        ARRAY_FOREACH(rule, no_subprocesses)
            add(&builder, *rule);
    if (!profile->sandbox.sockets)
        ARRAY_FOREACH(rule, no_sockets)
            add(&builder, *rule);
    return finish(&builder, program);
}

int filters_build(const struct profile *profile, bool pin_cpus, enum filter_place place,
                  struct filters *ret, struct error *err)
{
    struct filters filters = { 0 };

    int r = build_deny(pin_cpus, place, &filters.deny) ?: build_narrow(profile, &filters.narrow);
    if (r == 0 && place != AROUND_RUNTIME)
        r = build_allow(place, &filters.allow);
    if (r < 0) {
        filters_done(&filters);
        return fail(err, r, "cannot build the seccomp filter: %s", strerror(-r));
    }
    *ret = filters;
    return 0;
}

int filters_load_nested(struct error *err)
{
    cleanup(filters_done) struct filters filters = { 0 };

    /* gVisor runs any filter, but fails the probes by which libseccomp finds that out. */
    seccomp_api_set(3);

    int r = build_deny(false, WITHIN_RUNTIME, &filters.deny)
                ?: build_allow(WITHIN_RUNTIME, &filters.allow);
    if (r == 0)
        r = filter_load(&filters.deny) ?: filter_load(&filters.allow);
    return r < 0 ? fail(err, r, "cannot load the seccomp filter: %s", strerror(-r)) : 0;
}

void filters_done(struct filters *filters)
{
    buf_done(&filters->allow);
    buf_done(&filters->deny);
    buf_done(&filters->narrow);
}
