#include "history/backlog.h"

#include "base/beneath.h"
#include "history/backlog_entries.h"
#include "history/backlog_save.h"

#define MANY_VERSIONS 10000

static void version_done(struct version *version)
{
    free(version->path);
    pin_close(&version->pin);
}

void backlog_done(struct backlog *backlog)
{
    while (backlog->count > 0)
        version_done(&backlog->versions[--backlog->count]);
    free(backlog->versions);
    free(backlog->deferred.from);
    pathmap_done(&backlog->rates);
    backlog_drop_entries(backlog);
}

void backlog_add(struct backlog *backlog, const struct version *version)
{
    if (!backlog->versions || backlog->count == backlog->capacity) {
        backlog->capacity = MAX(2 * backlog->capacity, 16);
        backlog->versions = xreallocarray(backlog->versions, backlog->capacity, sizeof *version);
    }
    backlog->versions[backlog->count++] = *version;
    backlog->is_sorted = false;
}

bool backlog_defer(struct backlog *backlog, const char *path, uint64_t size, int64_t seen_ns)
{
    if (backlog->count < MANY_VERSIONS || size > SMALL_FILE ||
        file_class_of(path, size) != CLASS_OUTPUT)
        return false;
    backlog->deferred.from = backlog->deferred.from ?: xstrdup("");
    backlog->deferred.seen_ns = seen_ns;
    return true;
}

static void add_deferred(struct backlog *backlog)
{
    const struct stat_cache_entry *cached =
        pathmap_from(&backlog->cache->paths, backlog->deferred.from);

    for (size_t added = 0; cached && added < MANY_VERSIONS; cached = pathmap_next(cached)) {
        const char *path = pathmap_path(cached);
        struct stat st;

        if (cached->content.skip != SKIP_UNREAD || status_beneath(backlog->root, path, &st) < 0)
            continue;

        struct tree_entry status = tree_entry_of(&st);
        struct content unread = content_unread(&status, SKIP_UNREAD);
        if (!content_equal(&cached->content, &unread) ||
            status.ctime_ns > backlog->deferred.seen_ns)
            continue;
        backlog_add(backlog,
                    &(struct version){ xstrdup(path), unread, status, backlog->deferred.seen_ns,
                                       file_class_of(path, status.size), .pin = -1 });
        added++;
    }
    free(backlog->deferred.from);
    backlog->deferred.from = cached ? xstrdup(pathmap_path(cached)) : NULL;
}

static int next_last(const void *a, const void *b)
{
    const struct version *first = a, *second = b;

    if (first->is_throttled != second->is_throttled)
        return first->is_throttled ? -1 : 1;
    if (first->class != second->class)
        return first->class > second->class ? -1 : 1;
    if (first->status.size != second->status.size)
        return first->status.size > second->status.size ? -1 : 1;
    return strcmp(second->path, first->path);
}

/* NULL if there is none. */
static struct version *next_version(struct backlog *backlog)
{
    if (!backlog->is_sorted && backlog->count) {
        for (struct version *at = backlog->versions; at < backlog->versions + backlog->count; at++)
            at->is_throttled =
                backlog_should_throttle(backlog, at->path) && version_is_present(backlog, at);
        qsort(backlog->versions, backlog->count, sizeof *backlog->versions, next_last);
        backlog->is_full = false;
    }
    backlog->is_sorted = true;

    struct version *next = backlog->count ? &backlog->versions[backlog->count - 1] : NULL;
    if (!backlog->deferred.from || (next && !next->is_throttled))
        return next;
    add_deferred(backlog);
    return next_version(backlog);
}

bool backlog_has(struct backlog *backlog, enum file_class class)
{
    const struct version *next = next_version(backlog);

    return next && !next->is_throttled && next->class <= class;
}

void backlog_read(struct backlog *backlog, enum urgency urgency, double deadline,
                  const atomic_bool *cancelled)
{
    for (struct version *next; (next = next_version(backlog));) {
        bool is_urgent = urgency >= (class_is_source(next->class) ? URGENCY_SOURCES : URGENCY_ALL);

        if ((next->is_throttled && urgency < URGENCY_THROTTLED) || now_ms() > deadline ||
            (cancelled && *cancelled) || object_store_has_failed(backlog->store) ||
            (!object_store_take_turn(backlog->store) && !is_urgent))
            return;

        size_t count = 1;
        int r =
            version_is_bulk(backlog, next) ? backlog_save_bulk(backlog, urgency, &count) : -ENOTSUP;
        if (r == -ECANCELED)
            return;
        for (; count > 0; count--) {
            if (r < 0)
                version_save(backlog, &backlog->versions[backlog->count - 1], false);
            version_done(&backlog->versions[--backlog->count]);
        }
    }
    /* After a first snapshot it has room for every file. */
    free(take_ptr(backlog->versions));
    backlog->capacity = 0;
}

void backlog_read_paths(struct backlog *backlog, const struct pathmap *paths)
{
    size_t kept = 0;

    for (size_t i = 0; i < backlog->count; i++) {
        struct version *version = &backlog->versions[i];

        if (pathmap_find(paths, version->path) || !version_is_present(backlog, version)) {
            version_save(backlog, version, true);
            version_done(version);
        } else {
            backlog->versions[kept++] = *version;
        }
    }
    backlog->count = kept;
}
