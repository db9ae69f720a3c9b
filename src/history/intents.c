#include "history/intents.h"

#include "base/fd.h"

#define INTENTS_DIR "intents"

/* They are written between a request and its run. */
#define MAX_PATHS 1000
#define MAX_HASHED_BYTES (64 * KIB)
#define MAX_BYTES (4 * MIB)

void intents_open(struct intents *intents, const char *repository, const char *name)
{
    cleanup_free char *dir = xasprintf("%s/" INTENTS_DIR, repository);
    cleanup_free char *path = xasprintf("%s/%s", dir, name);

    close_fd(&intents->file);
    mkdir(dir, 0700);
    *intents =
        (struct intents){ open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600) };
}

static void append(struct intents *intents, const struct buf *bytes)
{
    intents->size += bytes->len;
    intents->is_full |=
        write_all(intents->file, bytes->data, bytes->len) < 0 || intents->size > MAX_BYTES;
}

static struct content content_of(const struct dirty_path *dirty)
{
    const struct buf *bytes = &dirty->bytes;

    if (!is_file_or_link(dirty->status.mode))
        return (struct content){ .mode = S_ISDIR(dirty->status.mode) ? dirty->status.mode : 0 };
    /* git will finish what it has been given, so these may well be there. */
    if (dirty->is_captured && bytes->len <= MAX_HASHED_BYTES)
        return (struct content){ bytes->len, oid_of(buf_str(bytes), bytes->len),
                                 dirty->status.mode };
    return content_unread(&dirty->status, SKIP_UNREAD);
}

void intents_add_paths(struct intents *intents, const struct pathmap *dirty_paths)
{
    cleanup_buf struct buf bytes = { 0 };

    intents->is_full |= dirty_paths->count > MAX_PATHS;
    if (intents->is_full || intents->file < 0)
        return;
    PATHMAP_FOREACH(const struct dirty_path, dirty, dirty_paths)
        if (!dirty->is_excluded)
            record_add(&bytes,
                       &(struct record){
                           RECORD_PATH, 0, { .after = content_of(dirty) }, pathmap_path(dirty) });
    append(intents, &bytes);
}

void intents_begin_run(struct intents *intents, const struct entry *entry)
{
    cleanup_buf struct buf bytes = { 0 };
    struct entry noted = *entry;

    noted.flags |= intents->is_full ? ENTRY_UNPREPARED : 0;

    cleanup_free char *line = entry_line(&noted);
    record_add(&bytes, &(struct record){ RECORD_BEGIN, .text = line });
    append(intents, &bytes);
}

void intents_end_run(struct intents *intents, const struct entry *entry, bool has_changes)
{
    cleanup_buf struct buf bytes = { 0 };

    /* Without its paths, it must stay open for a scan to find them. */
    if (has_changes && intents->is_full)
        return;
    record_add(&bytes, &(struct record){ RECORD_END, has_changes ? INTENT_HAS_ENTRY : 0,
                                         .text = entry->name });
    append(intents, &bytes);
}

void intents_clear(struct intents *intents)
{
    if (intents->size && ftruncate(intents->file, 0) < 0)
        return;
    intents->size = 0;
    intents->is_full = false;
}

void intents_read(int caches, const char *name, struct buf *bytes)
{
    cleanup_free char *path = xasprintf("../" INTENTS_DIR "/%s", name);

    read_file(caches, path, 4 * MAX_BYTES, bytes);
}

void intents_remove(int caches, const char *name)
{
    cleanup_free char *path = xasprintf("../" INTENTS_DIR "/%s", name);

    unlinkat(caches, path, 0);
}

bool intents_promise_entry(int caches, const char *name, const struct entries *entries)
{
    cleanup_buf struct buf bytes = { 0 };
    struct record record;

    intents_read(caches, name, &bytes);
    for (size_t offset = 0; record_next(&bytes, &offset, &record);)
        if (record.tag == RECORD_END && record.number == INTENT_HAS_ENTRY &&
            !entries_find(entries, record.text, false))
            return true;
    return false;
}
