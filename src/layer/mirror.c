#include "layer/mirror.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/path.h"
#include "sandbox/seed.h"

#include <limits.h>

#define LEAST_FILE_BYTES (4 * KIB)
#define MAX_NAMES 1000000 /* in one directory */
#define MAX_SEARCHED 5000000
#define MAX_ENDPOINTS 1000
#define MAX_DEPTH 100

static int open_child(int dir, const char *name)
{
    return open_beneath(dir, name, O_PATH | O_DIRECTORY, 0);
}

static bool spend(int dir, uint64_t *budget, unsigned depth)
{
    cleanup_dir DIR *entries = dir_open(dir, "");
    struct stat st;

    for (const char *name; entries && (name = dir_next(entries));) {
        if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;

        uint64_t bytes = MAX((uint64_t)st.st_size, LEAST_FILE_BYTES);
        cleanup_fd int child = S_ISDIR(st.st_mode) ? open_child(dir, name) : -1;
        if (bytes > *budget || depth == MAX_DEPTH)
            return false;
        *budget -= bytes;
        if (child >= 0 && !spend(child, budget, depth + 1))
            return false;
    }
    return true;
}

bool mirror_fits(int from, uint64_t budget)
{
    return spend(from, &budget, 0);
}

struct mirroring {
    const struct strv *hidden;
    uid_t owner; /* of the top of what is copied */
};

static int mirror_dir(const struct mirroring *job, int from, int to, const char *path);

static int mirror_subdir(const struct mirroring *job, int from, int to, const char *path)
{
    const char *name = path_name(path);
    cleanup_fd int original = from < 0 ? -1 : open_child(from, name);
    cleanup_fd int copy = original < 0 ? open_child(to, name) : seed_open_child(to, name);

    return copy < 0 ? copy : mirror_dir(job, original, copy, path);
}

static int mirror_entry(const struct mirroring *job, int from, int to, const char *path)
{
    const char *name = path_name(path);
    struct stat original = { 0 }, copy = { 0 };

    if (from >= 0 && !strv_contains(job->hidden, path))
        fstatat(from, name, &original, AT_SYMLINK_NOFOLLOW);
    if (!sandbox_may_read(&original, job->owner))
        original.st_mode = 0;
    fstatat(to, name, &copy, AT_SYMLINK_NOFOLLOW);

    if (seed_is_untouched(path, copy.st_mode, timespec_ns(copy.st_mtim))) {
        if (is_file_or_link(original.st_mode) && original.st_size == copy.st_size &&
            original.st_mtime == copy.st_mtime)
            return 0;
        unlinkat(to, name, 0);
        copy.st_mode = 0;
    }
    if (S_ISDIR(copy.st_mode) || (S_ISDIR(original.st_mode) && !copy.st_mode)) {
        bool is_wanted = S_ISDIR(original.st_mode);
        int r = mirror_subdir(job, is_wanted ? from : -1, to, path);

        /* An empty directory would pass for a package. One that holds anything stays. */
        if (!is_wanted)
            unlinkat(to, name, AT_REMOVEDIR);
        return r;
    }
    if (copy.st_mode || !is_file_or_link(original.st_mode))
        return 0;

    cleanup_fd int bytes = open_bytes_beneath(from, name, &original);
    return bytes < 0 ? 0 : seed_write(to, path, original.st_mode, bytes, original.st_mtime);
}

static int mirror_dir(const struct mirroring *job, int from, int to, const char *path)
{
    cleanup_strv struct strv names = { 0 };

    if (strlen(path) > PATH_MAX)
        return 0;
    dir_list(to, "", MAX_NAMES, &names);
    if (from >= 0)
        dir_list(from, "", 2 * MAX_NAMES, &names);
    strv_sort(&names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *child = path_join(path, name);

        /* Any other failure is of one file, which code or the host may just have changed. */
        int r = mirror_entry(job, from, to, child);
        if (r == -ENOSPC || r == -EDQUOT)
            return r;
    }
    return 0;
}

int mirror(int from, int to, const char *path, const struct strv *hidden)
{
    struct stat top = { 0 };

    if (from >= 0)
        fstat(from, &top);
    return mirror_dir(&(struct mirroring){ hidden, top.st_uid }, from, to, path);
}

void mirror_remove(int home, const char *path)
{
    cleanup_free char *above = path_parent(path);
    cleanup_fd int dir = open_child(home, above);

    if (dir >= 0)
        mirror_entry(&(struct mirroring){ 0 }, -1, dir, path);
}

static int search(int dir, const char *path, struct strv *endpoints, size_t *searched)
{
    cleanup_dir DIR *entries = dir_open(dir, "");
    struct stat st;

    /* What cannot be listed may still be entered. */
    if (!entries)
        strv_add(endpoints, path);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        mode_t mode = DTTOIF(entry->d_type);

        if (++*searched > MAX_SEARCHED || endpoints->len > MAX_ENDPOINTS ||
            strlen(path) > PATH_MAX / 2)
            return -E2BIG;
        if (!mode && fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0)
            mode = st.st_mode;
        if (S_ISSOCK(mode) || S_ISFIFO(mode))
            strv_push(endpoints, path_join(path, name));
        if (!S_ISDIR(mode) || streq(name, ".") || streq(name, ".."))
            continue;

        cleanup_free char *child_path = path_join(path, name);
        cleanup_fd int child = open_child(dir, name);
        if (search(child, child_path, endpoints, searched) < 0)
            return -E2BIG;
    }
    return 0;
}

int mirror_find_endpoints(int dir, const char *path, struct strv *endpoints)
{
    size_t searched = 0;

    return search(dir, path, endpoints, &searched);
}
