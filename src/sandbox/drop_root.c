#include "sandbox/drop_root.h"

#include "base/beneath.h"
#include "sandbox/mount_api.h"

#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define AS_ORDINARY_USER "Run codecell as an ordinary user"

static int write_id_map(int process, const char *file, unsigned on_disk, unsigned shown)
{
    char line[32];

    snprintf(line, sizeof line, "%u %u 1\n", on_disk, shown);
    return write_control(process, file, line);
}

/* An id mapping is given as a user namespace, and making one takes a process. */
static int open_id_mapping(const struct stat *owner, const struct identity *to)
{
    pid_t parent = getpid();
    pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);

    if (holder < 0)
        return -errno;
    if (holder == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            pause();
        _exit(0);
    }

    cleanup_free char *path = xasprintf("/proc/%d", holder);
    cleanup_fd int process = open(path, O_PATH | O_CLOEXEC);
    int r = write_id_map(process, "uid_map", owner->st_uid, to->host_uid)
                ?: write_id_map(process, "gid_map", owner->st_gid, to->host_gid);
    if (r == 0 && (r = openat(process, "ns/user", O_RDONLY | O_CLOEXEC)) < 0)
        r = -errno;
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    return r;
}

/* Borrowed. Most mounts have the same owner as the one before. */
static int id_mapping(const struct stat *owner, const struct identity *to)
{
    static struct stat last_owner;
    static int last = -1;

    if (last < 0 || owner->st_uid != last_owner.st_uid || owner->st_gid != last_owner.st_gid) {
        close_fd(&last);
        last = open_id_mapping(owner, to);
        last_owner = *owner;
    }
    return last;
}

int staged_mount_copy(struct staged_mount *mount, const struct identity *to, struct error *err)
{
    cleanup_fd int source = open_real_path(mount->path);
    struct stat owner;

    if (source < 0)
        return fail(err, source, "cannot open %s: %s", mount->path, strerror(-source));
    mount->copy = mount_copy(source);
    if (mount->copy < 0 || fstat(mount->copy, &owner) < 0)
        return fail_errno(err, "cannot mount %s", mount->path);
    if (!to->drops_root || !mount->as_owner || owner.st_uid == to->host_uid)
        return 0;

    int mapping = id_mapping(&owner, to);
    struct mount_attr attributes = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = mapping };
    int r = mapping < 0 ? mapping : mount_change(mount->copy, attributes) < 0 ? -errno : 0;
    if (r < 0)
        return fail(err, r,
                    "codecell runs as root and will not pass that on, but the file system of %s "
                    "cannot be id-mapped (%s). " AS_ORDINARY_USER
                    ", or give the workspace to one with chown -R",
                    mount->path, strerror(-r));
    return 0;
}

static int attach_staged(const struct staged_mount *mount, size_t number)
{
    cleanup_free char *place = xasprintf(STAGING_DIR "/%zu", number);
    struct stat st;

    if (fstat(mount->copy, &st) < 0 ||
        (S_ISDIR(st.st_mode) ? mkdir(place, 0) : mknod(place, S_IFREG, 0)) < 0)
        return -1;
    return mount_attach(mount->copy, AT_FDCWD, place);
}

int drop_root(const struct identity *to, struct staged_mount *mounts, size_t count,
              struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0 ||
        syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return fail(err, -errno,
                    "codecell runs as root and will not pass that on, but here root may not make "
                    "the mounts for it (%s), as in most containers. " AS_ORDINARY_USER
                    " (docker run --user 1000)",
                    strerror(errno));

    for (size_t i = 0; i < count; i++) {
        int r = staged_mount_copy(&mounts[i], to, err);
        if (r < 0)
            return r;
    }
    if (syscall(SYS_mount, "tmpfs", STAGING_DIR, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        return fail_errno(err, "cannot mount a directory for the sandbox's files");
    for (size_t i = 0; i < count; i++)
        if (attach_staged(&mounts[i], i) < 0)
            return fail_errno(err, "cannot mount %s", mounts[i].path);

    if (chdir("/") < 0 || setgroups(0, NULL) < 0 ||
        setresgid(to->host_gid, to->host_gid, to->host_gid) < 0 ||
        setresuid(to->host_uid, to->host_uid, to->host_uid) < 0)
        return fail_errno(err, "cannot change from root to user %u", to->host_uid);
    return 0;
}
