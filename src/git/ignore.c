#include "git/ignore.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/pathmap.h"
#include "git/git_config.h"
#include "git/gitdir.h"
#include "git/patterns.h"
#include "git/tracked.h"

#include <fnmatch.h>
#include <strings.h>

#define MAX_FILE_BYTES (256 * KIB)
#define MAX_TOTAL_BYTES (8 * MIB)
#define MAX_CONFIG_FILES 100

struct ignore_repository {
    char *top;
    struct patterns excluded; /* by the user's own file, and by info/exclude */
    struct tracked tracked;
    bool has_read_tracked;
};

struct ignore_dir {
    struct ignore_dir *parent;            /* NULL at the top of a repository, */
    struct ignore_repository *repository; /* which owns this */
    struct patterns patterns;
    uint64_t stamp; /* of its .gitignore */
    bool is_ignored;
    bool ignores_any_name; /* but for those that the rules except */
};

struct ignore {
    char *root;
    char *top; /* of the repository that holds the root, or else the root; NULL until needed */
    struct pathmap dirs; /* by absolute path */
    size_t bytes;
    bool is_read_only, is_partial;
};

struct ignore *ignore_new(const char *root, bool is_read_only)
{
    struct ignore *ignore = xnew(struct ignore);

    ignore->root = xstrdup(root);
    ignore->is_read_only = is_read_only;
    return ignore;
}

static void forget(struct ignore *ignore)
{
    PATHMAP_FOREACH(struct ignore_dir, dir, &ignore->dirs) {
        patterns_done(&dir->patterns);
        if (dir->parent)
            continue;
        patterns_done(&dir->repository->excluded);
        tracked_done(&dir->repository->tracked);
        free(dir->repository->top);
        free(dir->repository);
    }
    pathmap_done(&ignore->dirs);
    free(take_ptr(ignore->top));
    ignore->bytes = 0;
    ignore->is_partial = false;
}

void ignore_free(struct ignore *ignore)
{
    if (!ignore)
        return;
    forget(ignore);
    free(ignore->root);
    free(ignore);
}

static bool has_git(const char *dir)
{
    cleanup_free char *path = path_join(dir, ".git");
    struct stat st;

    return lstat(path, &st) == 0;
}

char *ignore_find_top(const char *dir)
{
    cleanup_free char *parent = path_parent(dir);

    return has_git(dir) ? xstrdup(dir) : streq(dir, "/") ? NULL : ignore_find_top(parent);
}

/* Takes over `handle`. */
static void read_text(struct ignore *ignore, int handle, struct buf *text)
{
    cleanup_fd int owned = handle, fd = reopen_regular(owned);

    if (fd >= 0)
        ignore->is_partial |=
            ignore->bytes >= MAX_TOTAL_BYTES || read_all(fd, MAX_FILE_BYTES, text) < 0;
    ignore->bytes += text->len;
}

static void add_patterns(struct ignore *ignore, int handle, struct patterns *patterns)
{
    cleanup_buf struct buf text = { 0 };

    read_text(ignore, handle, &text);
    ignore->is_partial |= !patterns_add(patterns, buf_str(&text));
}

struct ignore_settings {
    struct strv configs, excludes;
    const char *top, *config_dir;
};

static char *resolve(const char *dir, const char *path)
{
    cleanup_free char *expanded = path_expand_home(path);

    return *expanded == '/' ? take_ptr(expanded) : path_join(dir, expanded);
}

/* Every file that is named counts, so the conditions of an include need not be worked out. */
static void take_setting(void *data, const char *key, const char *value)
{
    struct ignore_settings *settings = data;

    if (strcasecmp(key, "core.excludesfile") == 0)
        strv_push(&settings->excludes, resolve(settings->top, value));
    else if (fnmatch("include*.path", key, FNM_CASEFOLD) == 0)
        strv_push(&settings->configs, resolve(settings->config_dir, value));
}

/* The settings of a repository that code could have made might name any file of the user's, and
 * what is then ignored would tell of its lines. */
static void list_excludes(struct ignore *ignore, const char *top, const char *git_dir,
                          struct strv *excludes)
{
    cleanup_free char *ours = path_config_dir(), *config_home = path_parent(ours);
    struct ignore_settings settings = { .top = top };

    strv_push(&settings.excludes, path_join(config_home, "git/ignore"));
    strv_push(&settings.configs, path_join(config_home, "git/config"));
    strv_push(&settings.configs, path_join(path_home(), ".gitconfig"));
    strv_add(&settings.configs, "/etc/gitconfig", env_value("GIT_CONFIG_GLOBAL"));
    if (ignore->is_read_only || !path_within(top, ignore->root))
        strv_push(&settings.configs, path_join(git_dir, "config"));
    for (size_t i = 0; i < MIN(settings.configs.len, MAX_CONFIG_FILES); i++) {
        cleanup_free char *dir = path_parent(settings.configs.items[i]);
        cleanup_buf struct buf text = { 0 };

        settings.config_dir = dir;
        read_text(ignore, open(settings.configs.items[i], O_PATH | O_CLOEXEC), &text);
        git_config_parse(buf_str(&text), text.len, take_setting, &settings);
    }
    strv_done(&settings.configs);
    strv_sort(&settings.excludes);
    *excludes = settings.excludes;
}

static struct ignore_repository *open_repository(struct ignore *ignore, const char *top)
{
    struct ignore_repository *repository = xnew(struct ignore_repository);
    cleanup_strv struct strv dirs = { 0 }, excludes = { 0 };

    gitdir_named(top, &dirs);

    const char *common = dirs.items[dirs.len - 1];
    cleanup_free char *own = path_join(common, "info/exclude");
    list_excludes(ignore, top, common, &excludes);
    STRV_FOREACH(file, &excludes)
        add_patterns(ignore, open(file, O_PATH | O_CLOEXEC), &repository->excluded);
    add_patterns(ignore, open_real_path(own), &repository->excluded);
    repository->top = xstrdup(top);
    return repository;
}

static uint64_t stamp_of(const char *file)
{
    struct stat st;

    return lstat(file, &st) < 0
               ? 0
               : hash_mix(hash_mix(st.st_ino, st.st_size), timespec_ns(st.st_ctim));
}

/* The nearest file that has a say decides. */
static bool is_matched(const struct ignore_dir *dir, const char *path, bool is_dir)
{
    const struct ignore_repository *repository = dir->repository;
    enum pattern_verdict verdict = dir->is_ignored ? VERDICT_IGNORED : VERDICT_NONE;

    for (; dir && !verdict; dir = dir->parent)
        verdict = patterns_match(&dir->patterns, path_within(path, pathmap_path(dir)), is_dir);
    return (verdict
                ?: patterns_match(&repository->excluded, path_within(path, repository->top),
                                  is_dir)) == VERDICT_IGNORED;
}

/* Beneath an ignored directory, that one stands for all. */
static struct ignore_dir *dir_at(struct ignore *ignore, const char *path)
{
    struct ignore_dir *dir = pathmap_find(&ignore->dirs, path);
    if (dir)
        return dir;

    cleanup_free char *above = path_parent(path), *file = path_join(path, ".gitignore");
    struct ignore_dir *parent = streq(path, ignore->top) ? NULL : dir_at(ignore, above);
    if (parent && parent->is_ignored)
        return parent;

    dir = pathmap_put(struct ignore_dir, &ignore->dirs, path);
    dir->is_ignored = parent && is_matched(parent, path, true);
    /* A workspace that its repository ignores is no part of it. */
    bool is_apart = dir->is_ignored && path_within(ignore->root, path);
    dir->is_ignored &= !is_apart;
    dir->parent = is_apart || (!dir->is_ignored && has_git(path)) ? NULL : parent;
    dir->repository = dir->parent ? parent->repository : open_repository(ignore, path);
    if (dir->is_ignored)
        return dir;

    dir->stamp = stamp_of(file);
    if (dir->stamp)
        add_patterns(ignore, open_real_path(file), &dir->patterns);
    if (path_within(ignore->root, path))
        return dir;

    /* As in the directories that venv, Meson and others make. */
    dir->is_ignored = patterns_are_everything(&dir->patterns);

    /* Only a pattern for every name matches one that nobody would write. */
    cleanup_free char *any = path_join(path, "\1");
    dir->ignores_any_name = is_matched(dir, any, false);
    return dir;
}

static struct ignore_dir *dir_above(struct ignore *ignore, const char *absolute)
{
    cleanup_free char *above = path_parent(absolute);

    if (!ignore->top)
        ignore->top = ignore_find_top(ignore->root) ?: xstrdup(ignore->root);
    return dir_at(ignore, above);
}

bool ignore_has(struct ignore *ignore, const char *path, bool is_dir)
{
    cleanup_free char *absolute = path_join(ignore->root, path);
    const struct ignore_dir *dir = *path ? dir_above(ignore, absolute) : NULL;

    if (!dir || !(is_dir ? dir_at(ignore, absolute)->is_ignored : is_matched(dir, absolute, false)))
        return false;

    struct ignore_repository *repository = dir->repository;
    if (!repository->has_read_tracked)
        tracked_read(&repository->tracked, repository->top);
    repository->has_read_tracked = true;
    return !tracked_has(&repository->tracked, path_within(absolute, repository->top));
}

size_t ignore_dir_len(struct ignore *ignore, const char *path)
{
    cleanup_free char *absolute = path_join(ignore->root, path);
    size_t len = 0;

    for (const struct ignore_dir *dir = dir_above(ignore, absolute); dir; dir = dir->parent)
        if (dir->is_ignored || dir->ignores_any_name)
            len = strlen(path_within(pathmap_path(dir), ignore->root));
    return len;
}

bool ignore_is_partial(const struct ignore *ignore)
{
    return ignore->is_partial;
}

bool ignore_note_change(struct ignore *ignore, const char *path)
{
    if (!streq(path_name(path), ".gitignore"))
        return false;

    cleanup_free char *file = path_join(ignore->root, path), *above = path_parent(file);
    const struct ignore_dir *dir = pathmap_find(&ignore->dirs, above);
    if (!dir || (dir->is_ignored && !dir->stamp) || dir->stamp == stamp_of(file))
        return false;
    forget(ignore);
    return true;
}
