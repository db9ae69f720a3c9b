/* Looks at paths that may have been planted, and remembers what it saw. */
#include "base/beneath.h"
#include "base/dir.h"
#include "base/path.h"
#include "python/probe.h"

#include <limits.h>
#include <sys/stat.h>

#define MAX_DEPTH 64
#define MAX_FILE_BYTES (16 * KIB)
#define MAX_NAMES 4096

bool probe_in_workspace(const struct probe *probe, const char *path)
{
    return probe->workspace && path_within(path, probe->workspace);
}

void probe_watch(struct probe *probe, const char *path)
{
    witnesses_add(&probe->python->witnesses, path);
}

bool python_is_current(const struct python *python)
{
    return witnesses_are_unchanged(&python->witnesses);
}

/* Such a link could tour the host's other links, and have each of them recreated in the sandbox. */
static bool doubles_back(const char *target)
{
    cleanup_strv struct strv parts = { 0 };

    strv_split(&parts, target, "/");
    for (size_t i = 1; i < parts.len; i++)
        if (streq(parts.items[i], "..") && !streq(parts.items[i - 1], ".."))
            return true;
    return false;
}

/* The links in /proc lead elsewhere for each process. Code writes its home, in the state
 * directory, and could change what lies there after it was judged. */
static bool is_off_limits(const struct probe *probe, const char *path)
{
    cleanup_free char *state = path_state_dir();
    cleanup_free char *real_state = realpath(state, NULL);

    if (streq(path, "/proc") || streq(path, "/sys"))
        return true;
    return real_state && streq(path, real_state) &&
           !(probe->workspace && path_within(probe->workspace, path));
}

static int walk(struct probe *probe, char **at, const char *path, struct error *err);

static int follow(struct probe *probe, char **at, const char *link, struct error *err)
{
    char target[PATH_MAX] = "";

    probe_watch(probe, link);
    if (probe->links.len >= PATH_MAX_LINKS)
        return fail(err, -ELOOP, "%s leads through too many symlinks", link);
    if (readlink(link, target, sizeof target - 1) < 0)
        return fail_errno(err, "%s", link);
    if (doubles_back(target))
        return fail(err, -EPERM, "the symlink %s has \"..\" in the middle of its target", link);
    strv_add(&probe->links, link);
    return walk(probe, at, target, err);
}

static void move_to(char **at, char *path)
{
    free(*at);
    *at = path;
}

static int step(struct probe *probe, char **at, const char *name, struct error *err)
{
    cleanup_free char *next = streq(name, "..") ? path_parent(*at) : path_join(*at, name);
    struct stat st;

    if (is_off_limits(probe, next))
        return fail(err, -EPERM, "it leads into %s", next);
    if (lstat(next, &st) < 0) {
        int r = errno == ENOENT ? fail(err, -ENOENT, "%s does not exist", next)
                                : fail_errno(err, "%s", next);

        probe_watch(probe, next);
        return r;
    }
    if (S_ISLNK(st.st_mode))
        return follow(probe, at, next, err);
    move_to(at, take_ptr(next));
    return 0;
}

/* Moves `at`, a real path, along `path`. */
static int walk(struct probe *probe, char **at, const char *path, struct error *err)
{
    cleanup_strv struct strv names = { 0 };

    if (*path == '/')
        move_to(at, xstrdup("/"));
    strv_split(&names, path, "/");
    if (names.len > MAX_DEPTH)
        return fail(err, -ENAMETOOLONG, "it leads through more than %d directories", MAX_DEPTH);
    STRV_FOREACH(name, &names) {
        int r = streq(name, ".") ? 0 : step(probe, at, name, err);

        if (r < 0)
            return r;
    }
    return 0;
}

int probe_trace(struct probe *probe, const char *path, char **ret, struct error *err)
{
    cleanup_free char *at = xstrdup("/");
    int r = walk(probe, &at, path, err);

    if (r == 0)
        *ret = take_ptr(at);
    return r;
}

int probe_read(struct probe *probe, const char *dir, const char *name, struct buf *out)
{
    cleanup_free char *path = path_join(dir, name);
    cleanup_fd int root = open("/", O_PATH | O_CLOEXEC);

    if (root < 0)
        return -errno;
    probe_watch(probe, path);
    return read_file_beneath(root, path + 1, MAX_FILE_BYTES, out);
}

bool probe_has(const char *dir, const char *name)
{
    cleanup_free char *path = path_join(dir, name);
    struct stat st;

    return lstat(path, &st) == 0;
}

void probe_list(const char *dir, struct strv *names)
{
    dir_list(AT_FDCWD, dir, MAX_NAMES, names);
}
