#include "branch/folder.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/path.h"
#include "base/procfs.h"

#include <sys/stat.h>

#define FORMAT 1
#define SUFFIX ".branch" /* so that "." and ".." are names like any other */
#define TRASH_SUFFIX ".trash"
#define MAX_BRANCHES 32
#define MAX_SHELF_ENTRIES 10000

void folder_done(struct folder *folder)
{
    free(take_ptr(folder->path));
    close_fd(&folder->dir);
    close_fd(&folder->lock);
    close_fd(&folder->files);
    close_fd(&folder->bases);
}

static int list_by_suffix(const char *shelf, const char *suffix, struct strv *stems)
{
    cleanup_strv struct strv names = { 0 };

    int r = dir_list(AT_FDCWD, shelf, MAX_SHELF_ENTRIES, &names);
    STRV_FOREACH(name, &names)
        if (ends_with(name, suffix))
            strv_push(stems, xstrndup(name, strlen(name) - strlen(suffix)));
    strv_sort(stems);
    return r == -ENOENT ? 0 : r;
}

int folder_list(const char *shelf, struct strv *names, struct error *err)
{
    int r = list_by_suffix(shelf, SUFFIX, names);

    return r < 0 ? fail(err, r, "cannot read %s: %s", shelf, strerror(-r)) : 0;
}

int folder_open(struct folder *folder, const char *shelf, const char *name, struct error *err)
{
    folder_done(folder);
    folder->path = xasprintf("%s/%s" SUFFIX, shelf, name);
    folder->dir = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->dir >= 0)
        folder->lock = openat(folder->dir, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return folder->lock < 0 ? fail_errno(err, "cannot open %s", folder->path) : 0;
}

static int open_parts(struct folder *folder, struct error *err)
{
    close_fd(&folder->files);
    close_fd(&folder->bases);
    folder->files = openat(folder->dir, FOLDER_FILES, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder->files >= 0)
        folder->bases = openat(folder->dir, "bases", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder->bases >= 0)
        return 0;
    if (is_shortage(-errno))
        return fail_errno(err, "cannot open %s", folder->path);
    return fail(err, -EINVAL, "%s is damaged. Discard the branch", folder->path);
}

int folder_read(struct folder *folder, struct error *err)
{
    cleanup_buf struct buf text = { 0 };

    folder->kind = BRANCH_UNFINISHED;

    int r = read_file(folder->dir, "branch.json", KIB, &text);
    if (r == -ENOENT)
        return 0;
    if (is_shortage(r))
        return fail(err, r, "cannot read %s: %s", folder->path, strerror(-r));

    cleanup_json cJSON *facts = json_parse(buf_str(&text), text.len, NULL);
    const char *kind = json_get_string(facts, "kind");
    double created = cJSON_GetNumberValue(json_get(facts, "created"));
    if (cJSON_GetNumberValue(json_get(facts, "format")) != FORMAT || !kind ||
        !(created >= 0 && created < 1e18))
        return fail(
            err, -EINVAL,
            "%s is damaged, or was made by a newer codecell. Upgrade, or discard the branch",
            folder->path);
    folder->kind = streq(kind, "overlay") ? BRANCH_OVERLAY : BRANCH_COPY;
    folder->created = (int64_t)created;
    return open_parts(folder, err);
}

int folder_load_fence(const struct folder *folder, struct fence *fence, struct error *err)
{
    cleanup_fd int dir = open_beneath(folder->dir, "fences", O_PATH, 0);

    if (dir == -ENOENT && folder->kind == BRANCH_UNFINISHED)
        return 0;

    int r = dir < 0 ? dir : fence_load(fence, dir);
    return r < 0 ? fail(err, r, "cannot read %s/fences: %s", folder->path, strerror(-r)) : 0;
}

int folder_create(const char *shelf, const char *name, struct error *err)
{
    cleanup_strv struct strv names = { 0 };
    cleanup_free char *path = xasprintf("%s/%s" SUFFIX, shelf, name);

    cleanup_fd int dir = path_make_dirs(shelf) ?: dir_open_locked(AT_FDCWD, shelf, LOCK_EX);
    if (dir < 0)
        return fail(err, dir, "cannot create %s: %s", shelf, strerror(-dir));

    int r = folder_list(shelf, &names, err);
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

int folder_prepare(struct folder *folder, struct error *err)
{
    static const char *const parts[] = { FOLDER_FILES, FOLDER_WORK, FOLDER_VIEW, "bases",
                                         "fences" };

    ARRAY_FOREACH(part, parts)
        if (path_remove_tree(folder->dir, *part) < 0 || mkdirat(folder->dir, *part, 0700) < 0)
            return fail_errno(err, "cannot create %s/%s", folder->path, *part);
    return open_parts(folder, err);
}

/* Whole or not at all. */
static int save(struct folder *folder, const char *name, const void *bytes, size_t len,
                struct error *err)
{
    cleanup_fd int fd = openat(folder->dir, "new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (fd < 0 || write_all(fd, bytes, len) < 0 ||
        renameat(folder->dir, "new", folder->dir, name) < 0)
        return fail_errno(err, "cannot write %s/%s", folder->path, name);
    return 0;
}

int folder_finish(struct folder *folder, enum branch_kind kind, struct error *err)
{
    cleanup_free char *text =
        xasprintf("{\"format\": %d, \"kind\": \"%s\", \"created\": %" PRIu64 "}\n", FORMAT,
                  kind == BRANCH_OVERLAY ? "overlay" : "copy", wall_clock_us());

    return save(folder, "branch.json", text, strlen(text), err) ?: folder_read(folder, err);
}

int folder_save_fence(struct folder *folder, const char *profile, const struct buf *description,
                      struct error *err)
{
    cleanup_free char *name = path_join("fences", hash_name(profile).text);
    cleanup_buf struct buf saved = { 0 };

    if (read_file(folder->dir, name, description->len, &saved) == 0 &&
        saved.len == description->len &&
        memcmp(buf_str(&saved), buf_str(description), saved.len) == 0)
        return 0;
    return save(folder, name, description->data, description->len, err);
}

int folder_remove(struct folder *folder, struct error *err)
{
    cleanup_free char *shelf = path_parent(folder->path);
    char id[13];

    random_id(id, sizeof id);
    cleanup_free char *trash = xasprintf("%s/%s" TRASH_SUFFIX, shelf, id);
    if (rename(folder->path, trash) == 0)
        return 0;

    /* A full disk may have no room even for a name, and discarding is how room is made. */
    unlinkat(folder->dir, "branch.json", 0);
    int r = path_remove_tree(AT_FDCWD, folder->path);
    return r < 0 ? fail(err, r, "cannot remove %s: %s", folder->path, strerror(-r)) : 0;
}

void folder_sweep(const char *shelf)
{
    cleanup_strv struct strv ids = { 0 };

    list_by_suffix(shelf, TRASH_SUFFIX, &ids);
    STRV_FOREACH(id, &ids) {
        cleanup_free char *trash = xasprintf("%s/%s" TRASH_SUFFIX, shelf, id);

        path_remove_tree(AT_FDCWD, trash);
    }
}
