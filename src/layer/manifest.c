#include "layer/manifest.h"

#include "base/fd.h"
#include "base/path.h"

#include <stdio.h>

#define FILE_NAME "manifest"
#define DRAFT FILE_NAME ".new"
#define VERSION "1"

char *manifest_dir(const char *home, const char *name)
{
    return xasprintf("%s.layers/%s", home, name);
}

bool manifest_exists(const char *home, const char *name)
{
    cleanup_free char *dir = manifest_dir(home, name), *path = path_join(dir, FILE_NAME);

    return access(path, F_OK) == 0;
}

void manifest_read(int dir, struct strv *entries)
{
    cleanup_fd int fd = openat(dir, FILE_NAME, O_RDONLY | O_CLOEXEC);
    cleanup_strv struct strv all = { 0 };

    if (strv_from_file(&all, fd) == 0 && all.len && streq(all.items[0], VERSION))
        strv_add_array(entries, (const char *const *)all.items + 1);
}

int manifest_write(int dir, const struct strv *entries)
{
    cleanup_strv struct strv all = { 0 };

    if (!entries->len)
        return unlinkat(dir, FILE_NAME, 0) == 0 || errno == ENOENT ? 0 : -errno;
    strv_add(&all, VERSION);
    strv_add_all(&all, entries);

    cleanup_fd int bytes = strv_to_file(&all);
    cleanup_fd int fd = openat(dir, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    return copy_bytes(bytes, fd, UINT64_MAX)
               ?: (renameat(dir, DRAFT, dir, FILE_NAME) < 0 ? -errno : 0);
}
