#include "branch/dir.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/path.h"
#include "base/procfs.h"

#include <sys/stat.h>

#define FORMAT 1
#define SUFFIX ".branch" /* so that "." and ".." are names like any other */
#define TRASH_SUFFIX ".trash"
#define MAX_BRANCHES 32
#define MAX_DIR_ENTRIES 10000

void branch_dir_done(struct branch_dir *dir)
{
    free(take_ptr(dir->path));
    close_fd(&dir->fd);
    close_fd(&dir->lock);
    close_fd(&dir->files);
    close_fd(&dir->bases);
}

static int list_by_suffix(const char *branches_dir, const char *suffix, struct strv *stems)
{
    cleanup_strv struct strv names = { 0 };

    int r = dir_list(AT_FDCWD, branches_dir, MAX_DIR_ENTRIES, &names);
    STRV_FOREACH(name, &names)
        if (ends_with(name, suffix))
            strv_push(stems, xstrndup(name, strlen(name) - strlen(suffix)));
    strv_sort(stems);
    return r == -ENOENT ? 0 : r;
}

int branch_dir_list(const char *branches_dir, struct strv *names, struct error *err)
{
    int r = list_by_suffix(branches_dir, SUFFIX, names);

    return r < 0 ? fail(err, r, "cannot read %s: %s", branches_dir, strerror(-r)) : 0;
}

int branch_dir_open(struct branch_dir *dir, const char *branches_dir, const char *name,
                    struct error *err)
{
    branch_dir_done(dir);
    dir->path = xasprintf("%s/%s" SUFFIX, branches_dir, name);
    dir->fd = open(dir->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir->fd >= 0)
        dir->lock = openat(dir->fd, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return dir->lock < 0 ? fail_errno(err, "cannot open %s", dir->path) : 0;
}

static int open_parts(struct branch_dir *dir, struct error *err)
{
    close_fd(&dir->files);
    close_fd(&dir->bases);
    dir->files = openat(dir->fd, BRANCH_DIR_FILES, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir->files >= 0)
        dir->bases = openat(dir->fd, "bases", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir->bases >= 0)
        return 0;
    if (is_shortage(-errno))
        return fail_errno(err, "cannot open %s", dir->path);
    return fail(err, -EINVAL, "%s is damaged. Discard the branch", dir->path);
}

int branch_dir_read(struct branch_dir *dir, struct error *err)
{
    cleanup_buf struct buf text = { 0 };

    dir->kind = BRANCH_UNFINISHED;

    int r = read_file(dir->fd, "branch.json", KIB, &text);
    if (r == -ENOENT)
        return 0;
    if (is_shortage(r))
        return fail(err, r, "cannot read %s: %s", dir->path, strerror(-r));

    cleanup_json cJSON *facts = json_parse(buf_str(&text), text.len, NULL);
    const char *kind = json_get_string(facts, "kind");
    double created = cJSON_GetNumberValue(json_get(facts, "created"));
    if (cJSON_GetNumberValue(json_get(facts, "format")) != FORMAT || !kind ||
        !(created >= 0 && created < 1e18))
        return fail(
            err, -EINVAL,
            "%s is damaged, or was made by a newer codecell. Upgrade, or discard the branch",
            dir->path);
    dir->kind = streq(kind, "overlay") ? BRANCH_OVERLAY : BRANCH_COPY;
    dir->created = (int64_t)created;
    return open_parts(dir, err);
}

int branch_dir_load_rules(const struct branch_dir *dir, struct branch_rules *rules,
                          struct error *err)
{
    cleanup_fd int fd = open_beneath(dir->fd, "fences", O_PATH, 0);

    if (fd == -ENOENT && dir->kind == BRANCH_UNFINISHED)
        return 0;

    int r = fd < 0 ? fd : branch_rules_load(rules, fd);
    return r < 0 ? fail(err, r, "cannot read %s/fences: %s", dir->path, strerror(-r)) : 0;
}

int branch_dir_create(const char *branches_dir, const char *name, struct error *err)
{
    cleanup_strv struct strv names = { 0 };
    cleanup_free char *path = xasprintf("%s/%s" SUFFIX, branches_dir, name);

    cleanup_fd int fd =
        path_make_dirs(branches_dir) ?: dir_open_locked(AT_FDCWD, branches_dir, LOCK_EX);
    if (fd < 0)
        return fail(err, fd, "cannot create %s: %s", branches_dir, strerror(-fd));

    int r = branch_dir_list(branches_dir, &names, err);
    if (r < 0 || strv_contains(&names, name))
        return r;
    if (names.len >= MAX_BRANCHES) {
        cleanup_free char *all = strv_join(&names, ", ");

        return fail(err, -EMLINK,
                    "this workspace has %d branches, which is the most. Apply or discard one of "
                    "them with the `branches` tool: %s",
                    MAX_BRANCHES, all);
    }
    return mkdir(path, 0700) < 0 ? fail_errno(err, "cannot create %s", path) : 0;
}

int branch_dir_prepare(struct branch_dir *dir, struct error *err)
{
    static const char *const parts[] = { BRANCH_DIR_FILES, BRANCH_DIR_WORK, BRANCH_DIR_VIEW,
                                         "bases", "fences" };

    ARRAY_FOREACH(part, parts)
        if (path_remove_tree(dir->fd, *part) < 0 || mkdirat(dir->fd, *part, 0700) < 0)
            return fail_errno(err, "cannot create %s/%s", dir->path, *part);
    return open_parts(dir, err);
}

int branch_dir_save(struct branch_dir *dir, const char *name, const void *bytes, size_t len,
                    struct error *err)
{
    cleanup_free char *draft = xasprintf("%s.new", hash_name(name).text);
    cleanup_fd int fd = openat(dir->fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (fd < 0 || write_all(fd, bytes, len) < 0 || renameat(dir->fd, draft, dir->fd, name) < 0)
        return fail_errno(err, "cannot write %s/%s", dir->path, name);
    return 0;
}

int branch_dir_finish(struct branch_dir *dir, enum branch_kind kind, struct error *err)
{
    cleanup_free char *text =
        xasprintf("{\"format\": %d, \"kind\": \"%s\", \"created\": %" PRIu64 "}\n", FORMAT,
                  kind == BRANCH_OVERLAY ? "overlay" : "copy", wall_clock_us());

    return branch_dir_save(dir, "branch.json", text, strlen(text), err)
               ?: branch_dir_read(dir, err);
}

int branch_dir_save_rules(struct branch_dir *dir, const char *profile,
                          const struct buf *description, struct error *err)
{
    cleanup_free char *name = path_join("fences", hash_name(profile).text);
    cleanup_buf struct buf saved = { 0 };

    if (read_file(dir->fd, name, description->len, &saved) == 0 && saved.len == description->len &&
        memcmp(buf_str(&saved), buf_str(description), saved.len) == 0)
        return 0;
    return branch_dir_save(dir, name, description->data, description->len, err);
}

int branch_dir_remove(struct branch_dir *dir, struct error *err)
{
    cleanup_free char *branches_dir = path_parent(dir->path);
    char id[13];

    random_id(id, sizeof id);
    cleanup_free char *trash = xasprintf("%s/%s" TRASH_SUFFIX, branches_dir, id);
    if (rename(dir->path, trash) == 0)
        return 0;

    /* A full disk may have no room even for a name, and discarding is how room is made. */
    unlinkat(dir->fd, "branch.json", 0);
    int r = path_remove_tree(AT_FDCWD, dir->path);
    return r < 0 ? fail(err, r, "cannot remove %s: %s", dir->path, strerror(-r)) : 0;
}

void branch_dir_sweep(const char *branches_dir)
{
    cleanup_strv struct strv ids = { 0 };

    list_by_suffix(branches_dir, TRASH_SUFFIX, &ids);
    STRV_FOREACH(id, &ids) {
        cleanup_free char *trash = xasprintf("%s/%s" TRASH_SUFFIX, branches_dir, id);

        path_remove_tree(AT_FDCWD, trash);
    }
}
