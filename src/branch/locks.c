#include "branch/locks.h"

#include "base/fd.h"
#include "base/pidfd.h"
#include "branch/peek.h"

#include <time.h>

#define MAX_ENTER_TRIES 10

/* The bytes of the lock file. */
enum lock {
    LOCK_GATE,
    LOCK_HOLDERS,
    LOCK_BUSY,
};

static struct flock range(enum lock lock, short type)
{
    return (struct flock){ .l_type = type, .l_start = lock, .l_len = 1 };
}

static int set_lock(const struct folder *folder, int command, enum lock lock, short type)
{
    struct flock request = range(lock, type);

    return TEMP_FAILURE_RETRY(fcntl(folder->lock, command, &request)) < 0 ? -errno : 0;
}

static int take_gate(struct folder *folder, int command)
{
    struct stat opened, present;

    int r = set_lock(folder, command, LOCK_GATE, F_WRLCK);
    if (r < 0)
        return r;
    if (fstat(folder->dir, &opened) < 0 || stat(folder->path, &present) < 0)
        return -errno;
    return opened.st_ino == present.st_ino ? 0 : -ENOENT;
}

int folder_enter(struct folder *folder, const char *shelf, const char *name, struct error *err)
{
    int r = -ENOENT;

    /* It may be applied or discarded while we wait, and is then created anew. */
    for (int tries = 0; r == -ENOENT && tries < MAX_ENTER_TRIES; tries++) {
        r = folder_create(shelf, name, err);
        if (r < 0)
            return r;

        r = folder_open(folder, shelf, name, err);
        if (r == 0 && (r = take_gate(folder, F_OFD_SETLKW)) < 0)
            fail(err, r, "cannot lock %s: %s", folder->path, strerror(-r));
    }
    return r;
}

int folder_try_gate(struct folder *folder)
{
    return take_gate(folder, F_OFD_SETLK);
}

void folder_leave_gate(struct folder *folder)
{
    set_lock(folder, F_OFD_SETLK, LOCK_GATE, F_UNLCK);
}

/* A process's lock rather than a descriptor's, because only that sort tells whose it is. */
int folder_add_holder(struct folder *folder)
{
    return set_lock(folder, F_SETLK, LOCK_HOLDERS, F_RDLCK);
}

static int holder_pid(const struct folder *folder)
{
    struct flock probe = range(LOCK_HOLDERS, F_WRLCK);

    if (fcntl(folder->lock, F_GETLK, &probe) < 0)
        return -errno;
    if (probe.l_type == F_UNLCK)
        return -ESRCH;
    return probe.l_pid > 0 ? probe.l_pid : -EXDEV;
}

int folder_find_holder(const struct folder *folder)
{
    for (;;) {
        int pid = holder_pid(folder);
        if (pid < 0)
            return pid;

        cleanup_fd int process = pidfd_of(pid);
        if (process < 0 && process != -ESRCH)
            return process;
        /* If it has the lock still, its id had not passed to another process. */
        if (process >= 0 && holder_pid(folder) == pid)
            return take_fd(&process);
    }
}

void folder_set_busy(struct folder *folder, bool busy)
{
    struct timespec now[2] = { { .tv_nsec = UTIME_OMIT } };

    /* The kernel's own idea of now can be a tick behind. */
    clock_gettime(CLOCK_REALTIME, &now[1]);
    if (busy && !folder_is_busy(folder))
        futimens(folder->lock, now);
    set_lock(folder, F_OFD_SETLK, LOCK_BUSY, busy ? F_RDLCK : F_UNLCK);
}

bool folder_is_busy(const struct folder *folder)
{
    struct flock probe = range(LOCK_BUSY, F_WRLCK);

    return fcntl(folder->lock, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
}

int64_t folder_busy_since(const struct folder *folder)
{
    struct stat st;

    return fstat(folder->lock, &st) == 0 ? microseconds(st.st_mtim) : 0;
}
