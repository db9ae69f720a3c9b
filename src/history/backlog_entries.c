#include "history/backlog_entries.h"

#define MAX_UNFINISHED 64

struct unfinished {
    LIST_ENTRY(unfinished) link;
    struct entry entry;
    struct pathmap deltas;
    bool has_changed;
};

static void unfinished_free(struct unfinished *unfinished)
{
    LIST_REMOVE(unfinished, link);
    pathmap_done(&unfinished->deltas);
    free(unfinished);
}

void backlog_drop_entries(struct backlog *backlog)
{
    struct unfinished *unfinished, *next;

    LIST_FOREACH_SAFE(unfinished, &backlog->unfinished, link, next)
        unfinished_free(unfinished);
}

bool version_is_needed(const struct backlog *backlog, const struct version *version)
{
    const struct unfinished *unfinished;

    LIST_FOREACH(unfinished, &backlog->unfinished, link) {
        const struct delta *delta = pathmap_find(&unfinished->deltas, version->path);

        if (delta && (content_equal(&delta->before, &version->unread) ||
                      content_equal(&delta->after, &version->unread)))
            return true;
    }
    return stat_cache_mentions(backlog->cache, version->path, &version->unread);
}

void version_resolve(struct backlog *backlog, const struct version *version,
                     const struct stat_cache_entry *cached)
{
    struct unfinished *unfinished;

    stat_cache_resolve(backlog->cache, version->path, &version->unread, cached);
    LIST_FOREACH(unfinished, &backlog->unfinished, link) {
        struct delta *delta = pathmap_find(&unfinished->deltas, version->path);

        if (!delta)
            continue;
        if (content_equal(&delta->before, &version->unread))
            delta->before = cached->content;
        if (content_equal(&delta->after, &version->unread))
            delta->after = cached->content;
        if (content_is_alike(&delta->before, &delta->after))
            pathmap_remove(&unfinished->deltas, delta);
        unfinished->has_changed = true;
    }
}

static void store_entry(struct backlog *backlog, struct entry *entry, const struct pathmap *deltas)
{
    cleanup_free char *ref = entry_ref(entry);

    entry_count(entry, deltas);
    object_store_add_deltas(backlog->store, ref, entry, deltas);
}

void backlog_add_entry(struct backlog *backlog, struct entry *entry, struct pathmap *deltas)
{
    struct unfinished *unfinished, *next;
    size_t count = 0;

    store_entry(backlog, entry, deltas);
    if (!entry->unsaved || !backlog->count) {
        pathmap_done(deltas);
        return;
    }
    LIST_FOREACH_SAFE(unfinished, &backlog->unfinished, link, next)
        if (++count >= MAX_UNFINISHED)
            unfinished_free(unfinished);
    unfinished = xnew(struct unfinished);
    *unfinished = (struct unfinished){ .entry = *entry, .deltas = *deltas };
    *deltas = (struct pathmap){ 0 };
    LIST_INSERT_HEAD(&backlog->unfinished, unfinished, link);
}

bool backlog_update_entries(struct backlog *backlog)
{
    struct unfinished *unfinished, *next;
    bool any = false;

    LIST_FOREACH_SAFE(unfinished, &backlog->unfinished, link, next) {
        if (unfinished->has_changed)
            store_entry(backlog, &unfinished->entry, &unfinished->deltas);
        any |= unfinished->has_changed;
        unfinished->has_changed = false;
        if (!backlog->count)
            unfinished_free(unfinished);
    }
    return any;
}
