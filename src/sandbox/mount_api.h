/* The descriptor-based mount calls (Linux 5.12), which glibc wraps only from 2.36. They follow no
 * path, so nothing can be swapped between a check and a mount. Each returns -1 and sets errno. */
#pragma once

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A detached copy of what `fd` is open on, with all that is mounted beneath it. */
static inline int mount_copy(int fd)
{
    return (int)syscall(SYS_open_tree, fd, "",
                        OPEN_TREE_CLONE | O_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH |
                            AT_SYMLINK_NOFOLLOW);
}

static inline int mount_change(int copy, struct mount_attr attributes)
{
    return (int)syscall(SYS_mount_setattr, copy, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                        sizeof attributes);
}

static inline int mount_attach(int copy, int dir, const char *path)
{
    return (int)syscall(SYS_move_mount, copy, "", dir, path,
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* Changes the working directory. */
static inline int mount_detach(int dir, const char *name)
{
    enum {
        DETACH = 2,
        NO_FOLLOW = 8
    }; /* <sys/mount.h> clashes with the header above */

    return fchdir(dir) < 0 ? -1 : (int)syscall(SYS_umount2, name, DETACH | NO_FOLLOW);
}
