#include "base/beneath.h"

/* The seccomp filter has no openat2. The paths are the server's, and have no "..". */
int open_beneath(int dir, const char *path, int flags, mode_t mode)
{
    const char *slash = strchr(path, '/');

    if (!slash) {
        int fd = openat(dir, *path ? path : ".", flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, mode);
        return fd < 0 ? -errno : fd;
    }

    cleanup_free char *name = xstrndup(path, slash - path);
    cleanup_fd int first = open_beneath(dir, name, O_PATH | O_DIRECTORY, 0);
    return first < 0 ? first : open_beneath(first, slash + 1, flags, mode);
}
