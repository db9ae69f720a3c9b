#include "gitsync/users.h"

#include "base/fd.h"
#include "base/path.h"

#include <stdio.h>

#define USERS "users"
#define SLOT_BYTES 16

static struct flock lock_on(off_t slot)
{
    return (struct flock){ F_WRLCK, SEEK_SET, slot, SLOT_BYTES };
}

static void join(struct gitsync_user *user, const char *view)
{
    cleanup_free char *path = path_join(view, USERS);

    user->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    for (user->slot = 0;; user->slot += SLOT_BYTES) {
        struct flock lock = lock_on(user->slot);

        if (fcntl(user->file, F_OFD_SETLK, &lock) == 0 || errno != EAGAIN)
            return;
    }
}

void gitsync_user_set(struct gitsync_user *user, const char *view, enum user_state state,
                      const char *run)
{
    char slot[SLOT_BYTES] = "";

    if (user->file < 0)
        join(user, view);
    snprintf(slot, sizeof slot, "%c%s", state, run);
    if (pwrite(user->file, slot, sizeof slot, user->slot) < 0)
        close_fd(&user->file);
}

void gitsync_users_read(int view, struct gitsync_users *users)
{
    cleanup_fd int file = openat(view, USERS, O_RDWR | O_CLOEXEC);
    char slot[SLOT_BYTES + 1] = "";

    for (off_t at = 0; pread(file, slot, SLOT_BYTES, at) == SLOT_BYTES; at += SLOT_BYTES) {
        struct flock lock = lock_on(at);

        if (slot[1])
            strv_add(&users->runs, slot + 1);
        if (fcntl(file, F_OFD_SETLK, &lock) < 0) {
            users->are_alive |= *slot != USER_LEAVING;
            users->are_busy |= *slot == USER_RUNNING || *slot == USER_HAS_JOBS;
        } else if (slot[1] && pwrite(file, (char[SLOT_BYTES]){ 0 }, SLOT_BYTES, at) < 0) {
            return;
        }
    }
}
