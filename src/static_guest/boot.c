/* The init of a virtual machine. It gives the guest what bubblewrap and a cgroup would, but no
 * protection of the host's rests on it. */
#include "static_guest/static_guest.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "protocol/boot.h"

#include <glob.h>
#include <grp.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>

#define SHARE "/share"
#define ROOT "/root"
#define OPTIONS_OF_9P "trans=virtio,version=9p2000.L,msize=512000,cache=mmap"
#define MODULE_IS_COMPRESSED 4 /* newer than some headers */
#define PORT_TIMEOUT_MS 10000
#define UNMAPPED_ID 65534

static void must(long result, const char *what)
{
    if (result >= 0)
        return;
    errno = result == -1 ? errno : (int)-result;
    give_up(what);
}

static void mount_new(const char *source, const char *path, const char *type, unsigned long flags,
                      const char *options)
{
    cleanup_free char *what = xasprintf("cannot mount %s on %s", type ?: source, path);

    mkdir(path, 0755);
    must(mount(source, path, type, flags, options), what);
}

static void make_read_only(const char *path)
{
    mount_new(path, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID, NULL);
}

/* A path on each line. One that has gone is passed over. */
static void cover_read_only(const char *lines)
{
    cleanup_strv struct strv paths = { 0 };

    strv_split(&paths, lines, "\n");
    STRV_FOREACH(path, &paths)
        if (mount(path, path, NULL, MS_BIND, NULL) == 0)
            make_read_only(path);
}

static void put(const char *path, const char *text)
{
    must(write_control(AT_FDCWD, path, text), path);
}

static void load_modules(void)
{
    glob_t found = { 0 };

    glob("/" BOOT_MODULE_START "*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        cleanup_fd int fd = open(path, O_RDONLY | O_CLOEXEC);

        must(syscall(SYS_finit_module, fd, "", ends_with(path, ".ko") ? 0 : MODULE_IS_COMPRESSED),
             path);
    }
    globfree(&found);
}

/* The port appears some time after its driver. */
static void open_stream(void)
{
    glob_t found = { 0 };

    mount_new("dev", "/dev", "devtmpfs", 0, NULL);
    for (double began = now_ms(); glob("/dev/vport*", 0, NULL, &found) != 0; usleep(1000))
        must(now_ms() - began < PORT_TIMEOUT_MS ? 0 : -ENODEV,
             "the kernel has neither a module nor a driver of its own for virtio_mmio and "
             "virtio_console");

    cleanup_fd int port = open(found.gl_pathv[0], O_RDWR);
    must(dup2(port, STDIN_FILENO), "cannot open the port");
    dup2(port, STDOUT_FILENO);
    globfree(&found);
}

/* A machine's own clock has only whole seconds, and make would find files from the future. */
static void take_hosts_time(void)
{
    struct stat st;

    if (utimensat(AT_FDCWD, SHARE "/run", NULL, 0) == 0 && stat(SHARE "/run", &st) == 0)
        clock_settime(CLOCK_REALTIME, &st.st_mtim);
}

/* A directory in the machine's memory, with what the view has there, such as a workspace in /tmp.
 */
static void mirror(const char *path, const char *size)
{
    cleanup_free char *from = xasprintf(SHARE "%s", path), *to = xasprintf(ROOT "%s", path);
    cleanup_free char *options = xasprintf("mode=755,size=%s", size);
    cleanup_strv struct strv names = { 0 };

    mount_new("tmpfs", to, "tmpfs", MS_NOSUID, options);
    must(dir_list(AT_FDCWD, from, SIZE_MAX, &names), from);
    STRV_FOREACH(name, &names) {
        cleanup_free char *source = path_join(from, name), *target = path_join(to, name);
        char link[PATH_MAX] = "";
        struct stat st;

        if (readlink(source, link, sizeof link - 1) > 0) {
            must(symlink(link, target), target);
            continue;
        }
        if (stat(source, &st) == 0 && !S_ISDIR(st.st_mode))
            mknod(target, S_IFREG, 0);
        mount_new(source, target, NULL, MS_BIND, NULL);
    }
}

static void make_devices(void)
{
    static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
                                           "/dev/random", "/dev/urandom", "/dev/tty" };
    static const char *const links[][2] = {
        { "pts/ptmx", ROOT "/dev/ptmx" },          { "/proc/self/fd", ROOT "/dev/fd" },
        { "/proc/self/fd/0", ROOT "/dev/stdin" },  { "/proc/self/fd/1", ROOT "/dev/stdout" },
        { "/proc/self/fd/2", ROOT "/dev/stderr" },
    };
    struct stat st;

    mirror("/dev", "1M");
    ARRAY_FOREACH(device, devices) {
        cleanup_free char *path = xasprintf(ROOT "%s", *device);

        must(stat(*device, &st) ?: mknod(path, st.st_mode, st.st_rdev), path);
    }
    ARRAY_FOREACH(link, links)
        must(symlink((*link)[0], (*link)[1]), (*link)[1]);
    mount_new("devpts", ROOT "/dev/pts", "devpts", MS_NOSUID, "ptmxmode=666");
    make_read_only(ROOT "/dev");
}

static void enter_view(char **arguments)
{
    const char *type = arguments[BOOT_FILE_SYSTEM];

    mount_new(BOOT_SHARE_TAG, SHARE, type, MS_NOSUID | MS_NODEV,
              streq(type, "9p") ? OPTIONS_OF_9P : NULL);
    take_hosts_time();
    mirror("/", "1M");
    mkdir(ROOT "/proc", 0);
    make_read_only(ROOT);
    make_devices();
    for (char **dir = arguments + BOOT_SCRATCH_DIRS; *dir; dir++)
        mirror(*dir, arguments[BOOT_SCRATCH_BYTES]);
    must(chdir(ROOT) ?: mount(".", "/", NULL, MS_MOVE, NULL) ?: chroot("."), "cannot enter " ROOT);
}

static void enter_cgroup(char **arguments)
{
    mount_new("cgroup", "/cgroup", "cgroup2", 0, NULL);
    put("/cgroup/cgroup.subtree_control", "+memory +pids +cpu");
    mkdir("/cgroup/code", 0755);
    put("/cgroup/code/memory.max", arguments[BOOT_MEMORY]);
    put("/cgroup/code/pids.max", arguments[BOOT_TASKS]);
    put("/cgroup/code/cpu.max", arguments[BOOT_CPU_QUOTA]);
    put("/cgroup/code/cgroup.procs", "0");
    must(unshare(CLONE_NEWCGROUP), "cannot make a cgroup namespace");
}

static void raise_loopback(void)
{
    cleanup_fd int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    must(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }),
         "cannot raise the loopback interface");
}

static void tune(void)
{
    put("/proc/sys/kernel/hostname", SANDBOX_HOSTNAME);
    put("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    /* So that too much memory meets the limit, and is reported as that. */
    put("/proc/sys/vm/overcommit_memory", "1");
    /* So that what a job writes through a mapping soon reaches the host. */
    put("/proc/sys/vm/dirty_expire_centisecs", "50");
    put("/proc/sys/vm/dirty_writeback_centisecs", "50");
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ KIB, 512 * KIB });
    /* The guest must answer however busy code is, and does not pass this on. */
    sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){ 0 });
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

/* The user's files come as those of user 0, which code therefore is to the kernel. What else that
 * user owns is made read-only. Any other group of the user's comes unmapped, and the host decides.
 */
static void drop_privileges(char **arguments)
{
    cleanup_buf struct buf listed = { 0 };
    cleanup_free char *users = xasprintf("%s 0 1", arguments[BOOT_UID]);
    cleanup_free char *groups = xasprintf("%s 0 1", arguments[BOOT_GID]);
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

    cover_read_only("/proc/sys\n/proc/sysrq-trigger\n/proc/irq\n/proc/bus");
    make_read_only("/sys/fs/cgroup");
    make_read_only("/sys");
    read_file(AT_FDCWD, BOOT_READ_ONLY_LIST, MIB, &listed);
    cover_read_only(buf_str(&listed));

    must(setgroups(1, &(gid_t){ UNMAPPED_ID }) ?: unshare(CLONE_NEWUSER),
         "cannot make a user namespace");
    put("/proc/self/setgroups", "deny");
    put("/proc/self/uid_map", users);
    put("/proc/self/gid_map", groups);
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0; capability++)
        continue;
    must(syscall(SYS_capset, &header, none), "cannot drop the capabilities");
}

bool boot(char **arguments)
{
    bool is_root = streq(arguments[BOOT_IS_ROOT], "1");

    umask(0);
    load_modules();
    open_stream();

    pid_t guest = unshare(CLONE_NEWPID) ?: fork();
    must(guest, "cannot make a PID namespace");
    if (guest) {
        int status = 0;

        waitpid(guest, &status, 0);
        log_error("guest: ended with status %d",
                  WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
        tcdrain(STDERR_FILENO);
        must(reboot(RB_AUTOBOOT), "cannot stop the machine");
    }

    enter_cgroup(arguments);
    enter_view(arguments);
    mount_new("proc", "/proc", "proc", MS_NOSUID | MS_NODEV, NULL);
    mount_new("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV, NULL);
    mount_new("cgroup", "/sys/fs/cgroup", "cgroup2", MS_NOSUID | MS_NODEV, NULL);
    raise_loopback();
    tune();
    if (!is_root)
        drop_privileges(arguments);
    setsid();
    umask((mode_t)strtoul(arguments[BOOT_UMASK], NULL, 8));
    *environ = NULL;
    return is_root;
}
