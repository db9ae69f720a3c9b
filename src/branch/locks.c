#include "branch/locks.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/lock_holder.h"

#include <time.h>

#define MAX_ENTER_TRIES 10

/* The bytes of the lock file. */
enum lock {
    LOCK_EXCLUSIVE,
    LOCK_HELPERS,
    LOCK_BUSY,
};

static struct flock range(enum lock lock, short type)
{
    return (struct flock){ .l_type = type, .l_start = lock, .l_len = 1 };
}

static int set_lock(const struct branch_dir *dir, int command, enum lock lock, short type)
{
    struct flock request = range(lock, type);

    return TEMP_FAILURE_RETRY(fcntl(dir->lock, command, &request)) < 0 ? -errno : 0;
}

static int take_lock(struct branch_dir *dir, int command)
{
    struct stat opened, present;

    int r = set_lock(dir, command, LOCK_EXCLUSIVE, F_WRLCK);
    if (r < 0)
        return r;
    if (fstat(dir->fd, &opened) < 0 || stat(dir->path, &present) < 0)
        return -errno;
    return opened.st_ino == present.st_ino ? 0 : -ENOENT;
}

int branch_dir_lock(struct branch_dir *dir, const char *branches_dir, const char *name,
                    struct error *err)
{
    int r = -ENOENT;

    /* It may be applied or discarded while we wait, and is then created anew. */
    for (int tries = 0; r == -ENOENT && tries < MAX_ENTER_TRIES; tries++) {
        r = branch_dir_create(branches_dir, name, err);
        if (r < 0)
            return r;

        r = branch_dir_open(dir, branches_dir, name, err);
        if (r == 0 && (r = take_lock(dir, F_OFD_SETLKW)) < 0)
            fail(err, r, "cannot lock %s: %s", dir->path, strerror(-r));
    }
    return r;
}

int branch_dir_try_lock(struct branch_dir *dir)
{
    return take_lock(dir, F_OFD_SETLK);
}

void branch_dir_unlock(struct branch_dir *dir)
{
    set_lock(dir, F_OFD_SETLK, LOCK_EXCLUSIVE, F_UNLCK);
}

int branch_dir_add_helper(struct branch_dir *dir)
{
    return lock_announce(dir->lock, LOCK_HELPERS);
}

int branch_dir_find_helper(const struct branch_dir *dir)
{
    return lock_holder(dir->lock, LOCK_HELPERS);
}

void branch_dir_set_busy(struct branch_dir *dir, bool busy)
{
    struct timespec now[2] = { { .tv_nsec = UTIME_OMIT } };

    /* The kernel's own idea of now can be a tick behind. */
    clock_gettime(CLOCK_REALTIME, &now[1]);
    if (busy && !branch_dir_is_busy(dir))
        futimens(dir->lock, now);
    set_lock(dir, F_OFD_SETLK, LOCK_BUSY, busy ? F_RDLCK : F_UNLCK);
}

bool branch_dir_is_busy(const struct branch_dir *dir)
{
    struct flock probe = range(LOCK_BUSY, F_WRLCK);

    return fcntl(dir->lock, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
}

int64_t branch_dir_busy_since(const struct branch_dir *dir)
{
    struct stat st;

    return fstat(dir->lock, &st) == 0 ? timespec_us(st.st_mtim) : 0;
}
