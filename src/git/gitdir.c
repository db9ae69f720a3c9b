#include "git/gitdir.h"

#include "base/beneath.h"
#include "base/path.h"
#include "git/git_config.h"
#include "git/object_id.h"

#include <strings.h>

#define MAX_POINTER_BYTES (8 * KIB)

char *gitdir_parse_pointer(const char *text, size_t len, const char *prefix)
{
    size_t skip = strlen(prefix);

    while (len > 0 && (text[len - 1] == '\n' || text[len - 1] == '\r'))
        len--;
    if (len <= skip || memcmp(text, prefix, skip) != 0 || memchr(text, '\0', len))
        return NULL;
    return xstrndup(text + skip, len - skip);
}

static char *absolute(const char *base, const char *path)
{
    return *path == '/' ? xstrdup(path) : path_join(base, path);
}

/* The path, made absolute, that the file `name` in `dir` holds. */
static char *read_pointer(const char *dir, int dir_fd, const char *name, const char *prefix)
{
    cleanup_buf struct buf text = { 0 };

    if (read_file_beneath(dir_fd, name, MAX_POINTER_BYTES, &text) < 0)
        return NULL;

    cleanup_free char *path = gitdir_parse_pointer(buf_str(&text), text.len, prefix);
    return path ? absolute(dir, path) : NULL;
}

static int open_dir(const char *path)
{
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

void gitdir_named(const char *top, struct strv *paths)
{
    cleanup_fd int top_fd = open_dir(top);
    char *dir = read_pointer(top, top_fd, ".git", "gitdir: ") ?: path_join(top, ".git");

    strv_push(paths, dir);

    cleanup_fd int dir_fd = open_dir(dir);
    char *common = read_pointer(dir, dir_fd, "commondir", "");
    if (common)
        strv_push(paths, common);
}

/* Compares by spelling alone. Resolving would let a symlink in the workspace turn the back-link of
 * some other checkout, nested in it, into one that names the workspace. */
static bool spells(const char *path, const char *real_path)
{
    cleanup_free char *normal = path_normalise(path);

    return streq(normal, real_path);
}

bool gitdir_is_repository(const char *dir)
{
    static const char *const parts[] = { "HEAD", "objects", "refs" };
    cleanup_fd int fd = open_dir(dir);

    ARRAY_FOREACH(part, parts)
        if (faccessat(fd, *part, F_OK, 0) < 0)
            return false;
    return true;
}

struct wanted_setting {
    const char *key;
    char *value;
};

static void take_if_wanted(void *data, const char *key, const char *value)
{
    struct wanted_setting *wanted = data;

    if (strcasecmp(key, wanted->key) == 0) {
        free(wanted->value);
        wanted->value = xstrdup(value);
    }
}

static char *read_setting(int dir, const char *key)
{
    struct wanted_setting wanted = { key };
    cleanup_buf struct buf text = { 0 };

    read_file_beneath(dir, "config", GIT_CONFIG_MAX_BYTES, &text);
    git_config_parse(buf_str(&text), text.len, take_if_wanted, &wanted);
    return wanted.value;
}

size_t gitdir_id_len(int common)
{
    cleanup_free char *format = read_setting(common, "extensions.objectformat");

    return streq(format ?: "", "sha256") ? GIT_SHA256_LEN : GIT_SHA1_LEN;
}

static bool is_submodule_of(const char *dir, int dir_fd, const char *root)
{
    cleanup_free char *value =
        gitdir_is_repository(dir) ? read_setting(dir_fd, "core.worktree") : NULL;
    cleanup_free char *worktree = value ? absolute(dir, value) : NULL;
    return worktree && spells(worktree, root);
}

/* The repository that has `dir` as its record of the worktree at `root`. It goes by where `dir`
 * lies: a `commondir` file could name any repository. */
static char *repository_of_worktree(const char *dir, int dir_fd, const char *root)
{
    cleanup_free char *back_link = read_pointer(dir, dir_fd, "gitdir", "");
    cleanup_free char *git_file = path_join(root, ".git");
    cleanup_free char *worktrees = path_parent(dir);
    cleanup_free char *common = path_parent(worktrees);

    if (back_link && spells(back_link, git_file) && streq(path_name(worktrees), "worktrees") &&
        gitdir_is_repository(common))
        return take_ptr(common);
    return NULL;
}

void gitdir_confirmed(const char *root, int root_fd, struct strv *dirs)
{
    cleanup_free char *named = read_pointer(root, root_fd, ".git", "gitdir: ");
    cleanup_free char *dir = named ? realpath(named, NULL) : NULL;
    if (!dir || path_within(dir, root))
        return;

    cleanup_fd int dir_fd = open_dir(dir);
    char *common = repository_of_worktree(dir, dir_fd, root);
    if (common)
        strv_push(dirs, common);
    if (common || is_submodule_of(dir, dir_fd, root))
        strv_add(dirs, dir);
}
