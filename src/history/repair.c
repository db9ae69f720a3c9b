#include "history/repair.h"

#include "base/beneath.h"
#include "base/dir.h"
#include "base/path.h"
#include "history/packs.h"

#define MAX_LISTED 100000
#define MAX_REFS_BYTES (64 * MIB)

#define SUM_BYTES sizeof(struct oid)

/* Throughout, `objects` holds the names of all that the store has, in order, a line each. */

static int compare_names(const void *a, const void *b)
{
    return strncmp(a, b, 2 * SUM_BYTES);
}

static bool has_name(const struct buf *objects, const char *name)
{
    const size_t width = 2 * SUM_BYTES + 1;

    return bsearch(name, buf_str(objects), objects->len / width, width, compare_names);
}

static bool has_blob(void *data, const struct content *content)
{
    return !content_has_blob(content) || has_name(data, oid_text(&content->oid).text);
}

static bool forget_if_lost(struct stat_cache *cache, struct buf *objects, const char *path,
                           struct content content)
{
    struct stat_cache_entry lost = { content };

    if (has_blob(objects, &content))
        return false;
    lost.content.skip = SKIP_UNREADABLE;
    stat_cache_resolve(cache, path, &content, &lost);
    return true;
}

static bool forget_lost(struct stat_cache *cache, struct buf *objects)
{
    const struct open_run *run;
    bool any = false;

    PATHMAP_FOREACH(const struct stat_cache_entry, cached, &cache->paths)
        any |= forget_if_lost(cache, objects, pathmap_path(cached), cached->content);
    LIST_FOREACH(run, &cache->runs, link)
        PATHMAP_FOREACH(const struct content, before, &run->before)
            any |= forget_if_lost(cache, objects, pathmap_path(before), *before);
    return any;
}

/* git will not list or delete any ref while one is broken. */
static bool check_loose_refs(int repository, const struct buf *objects, bool mends)
{
    static const char *const dirs[] = { "refs", "refs/entries", "refs/checkpoints" };
    bool any = false;

    ARRAY_FOREACH(path, dirs) {
        cleanup_fd int dir = open_beneath(repository, *path, O_PATH, 0);
        cleanup_strv struct strv names = { 0 };

        dir_list(dir, "", MAX_LISTED, &names);
        STRV_FOREACH(name, &names) {
            cleanup_buf struct buf text = { 0 };

            if (ends_with(name, ".lock") ||
                read_file_beneath(dir, name, MAX_REFS_BYTES, &text) < 0 ||
                has_name(objects, buf_str(&text)))
                continue;
            any = true;
            if (mends)
                unlinkat(dir, name, 0);
        }
    }
    return any;
}

static bool check_packed_refs(int repository, const struct buf *objects, bool mends)
{
    cleanup_buf struct buf text = { 0 }, kept = { 0 };

    if (read_file(repository, "packed-refs", MAX_REFS_BYTES, &text) < 0)
        return false;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && rest;)
        if (after_prefix(line, "# pack-refs with:") ||
            (has_name(objects, line) && after_prefix(line + 2 * SUM_BYTES, " refs/")))
            buf_printf(&kept, "%s\n", line);
    if (kept.len == text.len)
        return false;

    cleanup_fd int fd =
        mends ? open_beneath(repository, "tmp_refs", O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;
    if (fd >= 0 && write_all(fd, kept.data, kept.len) == 0 && fsync(fd) == 0)
        renameat(repository, "tmp_refs", repository, "packed-refs");
    return true;
}

static int mend_entries(struct object_store *store, struct buf *objects, struct error *err)
{
    cleanup(entries_done) struct entries entries = { 0 };
    cleanup_buf struct buf deletions = { 0 };

    int r = object_store_list(store, &entries, err);
    buf_add_str(&deletions, "delete refs/present\n");
    for (size_t i = 0; r == 0 && i < entries.count; i++) {
        cleanup_free char *ref = entry_ref(&entries.items[i]);

        if (!object_store_thin_entry(store, &entries.items[i], has_blob, objects, SKIP_UNREADABLE))
            buf_printf(&deletions, "delete %s\n", ref);
    }
    object_store_end_reading(store);
    r = r ?: object_store_flush(store, err);
    if (r < 0)
        return r;
    return git_run(&store->repository, GIT_ARGS("update-ref", "--stdin"), deletions.data, NULL,
                   err);
}

/* 1 if there is damage. Mending needs the lock alone, and so does being sure: what another process
 * is writing can look like damage. */
static int inspect(struct object_store *store, struct stat_cache *cache, bool is_thorough,
                   bool mends, struct error *err)
{
    int repository = store->repository.dir;
    cleanup_strv struct strv broken = { 0 };
    cleanup_buf struct buf objects = { 0 };
    int r = 0;

    packs_list_damaged(&store->repository, is_thorough, &broken);
    if (broken.len && !mends)
        return 1;
    STRV_FOREACH(stem, &broken)
        r = r ?: pack_rebuild(&store->repository, stem, err);
    r = r
            ?: git_run(&store->repository,
                       GIT_ARGS("cat-file", "--batch-all-objects", "--batch-check=%(objectname)"),
                       NULL, &objects, err);
    if (r == 0) {
        r = forget_lost(cache, &objects) || broken.len;
        r |= check_loose_refs(repository, &objects, mends);
        r |= check_packed_refs(repository, &objects, mends);
    }
    if (r >= 0 && mends)
        r = mend_entries(store, &objects, err) ?: r;
    return r;
}

int repair(struct object_store *store, struct stat_cache *cache, bool is_thorough,
           struct error *err)
{
    int r = is_thorough ? 1 : inspect(store, cache, false, false, err);

    if (r > 0 && object_store_lock_alone(store, PEER_TIMEOUT_MS) &&
        (r = inspect(store, cache, is_thorough, true, err)) > 0)
        log_error("%s was damaged, and has been repaired. What was lost cannot be undone",
                  store->repository.path);
    object_store_lock(store);
    store->is_damaged = false;
    return MIN(r, 0);
}
