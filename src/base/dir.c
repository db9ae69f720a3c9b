#include "base/dir.h"

#include "base/fd.h"

DIR *dir_open(int dir, const char *path)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    cleanup_fd int fd = openat(dir, *path ? path : ".", flags);

    /* "." takes the right to search it as well. */
    if (fd < 0 && !*path)
        fd = open(fd_path(dir).text, flags);

    DIR *stream = fd < 0 ? NULL : fdopendir(fd);

    if (stream)
        take_fd(&fd);
    return stream;
}

void dir_close(DIR **stream)
{
    if (*stream)
        closedir(take_ptr(*stream));
}

const char *dir_next(DIR *stream)
{
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

int dir_list(int dir, const char *path, size_t max, struct strv *names)
{
    cleanup_dir DIR *stream = dir_open(dir, path);
    if (!stream)
        return -errno;

    while (names->len <= max) {
        const char *name = dir_next(stream);

        if (!name)
            return -errno;
        strv_add(names, name);
    }
    return -E2BIG;
}

int dir_open_locked(int dir, const char *path, int operation)
{
    cleanup_fd int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, operation)) < 0 ? -errno : take_fd(&fd);
}
