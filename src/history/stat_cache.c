#include "history/stat_cache.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/path.h"
#include "changeset/record.h"
#include "history/intents.h"

#include <bsd/string.h>

#define MAX_FILES 1024
#define MAX_FILE_BYTES (2048 * MIB)

/* The file is written afresh when it has this many records more than twice what it needs. */
#define SPARE_RECORDS 10000

#define MAX_FOLLOWED_CHANGES 50000
#define CHUNK_BYTES MIB

enum skip_reason shared_cache_why_skipped(struct shared_cache *shared, const char *path)
{
    pthread_mutex_lock(&shared->mutex);
    const struct stat_cache_entry *found =
        shared->paths ? pathmap_find(shared->paths, path) ?: pathmap_above(shared->paths, path)
                      : NULL;
    enum skip_reason skip =
        found && found->content.skip != SKIP_EXCLUDED ? found->content.skip : SKIP_NONE;
    pthread_mutex_unlock(&shared->mutex);
    return skip;
}

static void lock_shared(struct stat_cache *cache)
{
    if (cache->shared)
        pthread_mutex_lock(&cache->shared->mutex);
}

static void unlock_shared(struct stat_cache *cache, const struct pathmap *paths)
{
    if (!cache->shared)
        return;
    cache->shared->paths = paths;
    cache->shared->saved_bytes = cache->saved_bytes;
    pthread_mutex_unlock(&cache->shared->mutex);
}

static void add_record(struct stat_cache *cache, const struct record *record)
{
    if (cache->file >= 0)
        record_add(&cache->unwritten, record);
    cache->records++;
}

const struct stat_cache_entry *stat_cache_get(const struct stat_cache *cache, const char *path)
{
    static const struct stat_cache_entry nothing;

    return pathmap_find(&cache->paths, path) ?: &nothing;
}

static void remember(struct stat_cache *cache, const char *path, const struct content *before,
                     uint64_t serial)
{
    struct open_run *run;

    LIST_FOREACH(run, &cache->runs, link)
        if (serial > run->serial && !pathmap_find(&run->before, path))
            *pathmap_put(struct content, &run->before, path) = *before;
}

static uint64_t saved_size(const struct content *content)
{
    return content_has_blob(content) ? content->size : 0;
}

static void note_change(struct stat_cache *cache, const struct content *old,
                        const struct content *new)
{
    struct cache_changes *changes = &cache->changes;

    if (!changes->are_followed || content_equal(old, new))
        return;
    if (content_has_blob(old))
        buf_add(&changes->blobs, &old->oid, sizeof old->oid);
    if (content_has_blob(new))
        buf_add(&changes->blobs, &new->oid, sizeof new->oid);
    if (++changes->count > MAX_FOLLOWED_CHANGES)
        stat_cache_follow_changes(cache, false);
}

void stat_cache_follow_changes(struct stat_cache *cache, bool follows)
{
    buf_done(&cache->changes.blobs);
    cache->changes = (struct cache_changes){ follows };
}

static void put(struct stat_cache *cache, const char *path, const struct stat_cache_entry *new)
{
    lock_shared(cache);

    struct stat_cache_entry *slot = pathmap_put(struct stat_cache_entry, &cache->paths, path);
    cache->saved_bytes += saved_size(&new->content) - saved_size(&slot->content);
    note_change(cache, &slot->content, &new->content);
    *slot = *new;
    if (!new->content.mode)
        pathmap_remove(&cache->paths, slot);
    unlock_shared(cache, &cache->paths);
}

static void set_one(struct stat_cache *cache, const char *path, const struct stat_cache_entry *new,
                    uint64_t serial)
{
    struct stat_cache_entry old = *stat_cache_get(cache, path);

    if (!content_equal(&old.content, &new->content))
        remember(cache, path, &old.content, serial);
    else if (old.stamp == new->stamp)
        return;
    add_record(cache, &(struct record){ RECORD_PATH, new->stamp, { .after = new->content }, path });
    put(cache, path, new);
}

void stat_cache_set(struct stat_cache *cache, const char *path,
                    const struct stat_cache_entry *cached, uint64_t serial)
{
    const struct stat_cache_entry *old = stat_cache_get(cache, path), *next;

    /* A path that enters or leaves the scope has not been changed by that. */
    if ((cached->content.skip == SKIP_EXCLUDED && old->content.mode) ||
        old->content.skip == SKIP_EXCLUDED)
        serial = SERIAL_NOBODY;
    if (S_ISDIR(old->content.mode) && (!S_ISDIR(cached->content.mode) || cached->content.skip))
        while ((next = pathmap_next(old)) && path_within(pathmap_path(next), path))
            set_one(cache, pathmap_path(next), &(struct stat_cache_entry){ 0 }, serial);
    set_one(cache, path, cached, serial);
}

void stat_cache_resolve(struct stat_cache *cache, const char *path, const struct content *was,
                        const struct stat_cache_entry *cached)
{
    struct delta delta = { *was, cached->content };
    struct open_run *run;

    add_record(cache, &(struct record){ RECORD_RESOLVED, cached->stamp, delta, path });
    LIST_FOREACH(run, &cache->runs, link) {
        struct content *before = pathmap_find(&run->before, path);

        if (before && content_equal(before, &delta.before))
            *before = delta.after;
    }
    if (content_equal(&stat_cache_get(cache, path)->content, &delta.before))
        put(cache, path, cached);
}

bool stat_cache_mentions(const struct stat_cache *cache, const char *path,
                         const struct content *content)
{
    const struct open_run *run;

    LIST_FOREACH(run, &cache->runs, link) {
        const struct content *before = pathmap_find(&run->before, path);

        if (before && content_equal(before, content))
            return true;
    }
    return content_equal(&stat_cache_get(cache, path)->content, content);
}

void stat_cache_note_unsaved(struct stat_cache *cache, const char *path, enum skip_reason skip,
                             uint64_t serial)
{
    remember(cache, path, &(struct content){ .mode = S_IFREG, .skip = skip }, serial);
}

void stat_cache_begin_run(struct stat_cache *cache, const struct entry *entry, uint64_t serial)
{
    cleanup_free char *text = entry_line(entry);
    struct open_run *run = xnew(struct open_run);

    run->entry = *entry;
    run->serial = serial;
    LIST_INSERT_HEAD(&cache->runs, run, link);
    add_record(cache, &(struct record){ RECORD_BEGIN, .text = text });
}

struct open_run *stat_cache_find_run(const struct stat_cache *cache, const char *name)
{
    struct open_run *run;

    LIST_FOREACH(run, &cache->runs, link)
        if (streq(run->entry.name, name))
            return run;
    return NULL;
}

static void open_run_free(struct open_run *run)
{
    LIST_REMOVE(run, link);
    pathmap_done(&run->before);
    free(run);
}

void stat_cache_end_run(struct stat_cache *cache, struct open_run *run, struct pathmap *deltas)
{
    PATHMAP_FOREACH(const struct content, before, &run->before) {
        const char *path = pathmap_path(before);
        const struct content *after = &stat_cache_get(cache, path)->content;

        if (!content_is_alike(before, after) && before->skip != SKIP_EXCLUDED &&
            (after->skip != SKIP_EXCLUDED || !before->mode))
            *pathmap_put(struct delta, deltas, path) = (struct delta){ *before, *after };
    }
    add_record(cache, &(struct record){ RECORD_END, .text = run->entry.name });
    open_run_free(run);
}

/* From here on, the files: one for each live process, and whatever dead ones have left. */

static void replay(struct stat_cache *cache, const struct record *record)
{
    cleanup(entries_done) struct entries begun = { 0 };
    struct stat_cache_entry cached = { record->delta.after, record->number };
    struct open_run *run;

    if (record->tag == RECORD_PATH) {
        stat_cache_set(cache, record->text, &cached, SERIAL_EVERYBODY);
    } else if (record->tag == RECORD_RESOLVED && record->delta.before.mode) {
        stat_cache_resolve(cache, record->text, &record->delta.before, &cached);
    } else if (record->tag == RECORD_BEGIN) {
        entries_parse(record->text, &begun);
        if (begun.count == 1 && !stat_cache_find_run(cache, begun.items->name))
            stat_cache_begin_run(cache, begun.items, SERIAL_NOBODY);
    } else if ((run = stat_cache_find_run(cache, record->text)) &&
               record->number == INTENT_HAS_ENTRY) {
        run->serial = SERIAL_EVERYBODY; /* nothing later is its work */
    } else if (run) {
        open_run_free(run);
    }
}

/* Returns the length of the part that is whole. */
static size_t replay_all(struct stat_cache *cache, const struct buf *bytes)
{
    struct record record;
    size_t offset = 0;

    while (record_next(bytes, &offset, &record))
        replay(cache, &record);
    return offset;
}

static void replay_intents(struct stat_cache *cache, int dir, const char *name)
{
    cleanup_buf struct buf bytes = { 0 };

    intents_read(dir, name, &bytes);
    replay_all(cache, &bytes);
}

static ssize_t load(struct stat_cache *cache, int file)
{
    cleanup_buf struct buf bytes = { 0 };
    size_t whole = 0;

    /* A record is far shorter than a chunk, so more than that left over is damage. */
    while (bytes.len < CHUNK_BYTES) {
        ssize_t got = TEMP_FAILURE_RETRY(read(file, buf_reserve(&bytes, CHUNK_BYTES), CHUNK_BYTES));
        if (got <= 0)
            return got < 0 ? -errno : (ssize_t)whole;
        buf_set_len(&bytes, bytes.len + got);

        size_t used = replay_all(cache, &bytes);
        buf_drop_front(&bytes, used);
        whole += used;
        if (whole > MAX_FILE_BYTES)
            return -EFBIG;
    }
    return (ssize_t)whole;
}

static void drop_runs(struct stat_cache *cache)
{
    struct open_run *run, *next;

    LIST_FOREACH_SAFE(run, &cache->runs, link, next)
        open_run_free(run);
}

/* The new file is whole before the old one goes, and locked before anyone would take it. */
static int rewrite(struct stat_cache *cache)
{
    cleanup_buf struct buf bytes = { 0 };
    char draft[sizeof cache->name] = ".";

    random_id(draft + 1, sizeof draft - 1);

    cleanup_fd int file = openat(cache->dir, draft, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int r = file < 0 || flock(file, LOCK_EX) < 0 ? -errno : 0;
    PATHMAP_FOREACH(const struct stat_cache_entry, cached, &cache->paths) {
        record_add(&bytes, &(struct record){ RECORD_PATH,
                                             cached->stamp,
                                             { .after = cached->content },
                                             pathmap_path(cached) });
        if (bytes.len >= CHUNK_BYTES || !pathmap_next(cached)) {
            r = r ?: write_all(file, bytes.data, bytes.len);
            buf_set_len(&bytes, 0);
        }
    }
    if (r == 0 && renameat(cache->dir, draft, cache->dir, cache->name) < 0)
        r = -errno;
    if (r < 0) {
        unlinkat(cache->dir, draft, 0);
        return r;
    }
    close_fd(&cache->file);
    cache->file = take_fd(&file);
    cache->records = cache->paths.count;
    return 0;
}

static bool is_abandoned(int file)
{
    struct stat st;

    return flock(file, LOCK_EX | LOCK_NB) == 0 && fstat(file, &st) == 0 && st.st_nlink > 0;
}

static int open_cache_dir(int repository, struct strv *names)
{
    cleanup_fd int dir = open_beneath(repository, "ledgers", O_PATH | O_DIRECTORY, 0);
    int r = dir < 0 ? dir : dir_list(dir, "", MAX_FILES, names);

    return r < 0 ? r : take_fd(&dir);
}

static bool leaves_a_run_open(const struct buf *bytes)
{
    struct record record;
    long open_runs = 0;

    for (size_t offset = 0; record_next(bytes, &offset, &record);)
        open_runs += (record.tag == RECORD_BEGIN) -
                     (record.tag == RECORD_END && record.number != INTENT_HAS_ENTRY);
    return open_runs > 0;
}

static bool was_cut_off(int dir, const char *name, int file)
{
    cleanup_buf struct buf bytes = { 0 }, intents = { 0 };

    lseek(file, 0, SEEK_SET);
    read_all(file, MAX_FILE_BYTES, &bytes);
    lseek(file, 0, SEEK_SET);
    intents_read(dir, name, &intents);
    return leaves_a_run_open(&bytes) || leaves_a_run_open(&intents);
}

/* From least to most worth having. */
enum candidate {
    CANDIDATE_IN_USE,
    CANDIDATE_ABANDONED,
    CANDIDATE_CUT_OFF,
};

/* The newest of the best. */
static int choose_file(struct stat_cache *cache, const struct strv *names, bool *ret_is_ours)
{
    enum candidate best = CANDIDATE_IN_USE;
    int64_t newest = 0;
    int chosen = -1;

    STRV_FOREACH(name, names) {
        cleanup_fd int file = open_beneath(cache->dir, name, O_RDWR | O_APPEND, 0);
        enum candidate candidate = CANDIDATE_IN_USE;
        struct stat st;

        if (*name == '.' || file < 0 || fstat(file, &st) < 0)
            continue;
        if (is_abandoned(file))
            candidate = names->len > 1 && was_cut_off(cache->dir, name, file) ? CANDIDATE_CUT_OFF
                                                                              : CANDIDATE_ABANDONED;
        if (candidate < best || (candidate == best && timespec_ns(st.st_mtim) < newest))
            continue;
        close_fd(&chosen);
        chosen = take_fd(&file);
        best = candidate;
        newest = timespec_ns(st.st_mtim);
        strlcpy(cache->name, name, sizeof cache->name);
    }
    *ret_is_ours = best != CANDIDATE_IN_USE;
    return chosen;
}

static int adopt(struct stat_cache *cache, const struct strv *names)
{
    bool is_ours = false;
    cleanup_fd int file = choose_file(cache, names, &is_ours);

    ssize_t whole = file < 0 ? 0 : load(cache, file);
    if (whole < 0)
        return (int)whole;
    if (is_ours) {
        cache->file = take_fd(&file);
        replay_intents(cache, cache->dir, cache->name);
        return ftruncate(cache->file, whole) < 0 ? -errno : 0;
    }
    drop_runs(cache);
    random_id(cache->name, sizeof cache->name);
    return rewrite(cache);
}

int stat_cache_open(struct stat_cache *cache, int repository, struct shared_cache *shared)
{
    cleanup_strv struct strv names = { 0 };

    *cache = (struct stat_cache){ .shared = shared,
                                  .dir = open_cache_dir(repository, &names),
                                  .file = -1 };
    int r = cache->dir < 0 ? cache->dir : adopt(cache, &names);
    if (r < 0)
        stat_cache_close(cache);
    return r;
}

void stat_cache_close(struct stat_cache *cache)
{
    lock_shared(cache);
    unlock_shared(cache, NULL);
    stat_cache_follow_changes(cache, false);
    drop_runs(cache);
    pathmap_done(&cache->paths);
    buf_done(&cache->unwritten);
    close_fd(&cache->file);
    close_fd(&cache->dir);
}

bool stat_cache_is_live(const struct stat_cache *cache, const char *name)
{
    cleanup_fd int file = open_regular_beneath(cache->dir, name);

    return file >= 0 && !is_abandoned(file);
}

bool stat_cache_awaits_peer(const struct stat_cache *cache, const struct entries *entries)
{
    cleanup_strv struct strv names = { 0 };

    dir_list(cache->dir, "", MAX_FILES, &names);
    STRV_FOREACH(name, &names)
        if (!streq(name, cache->name) && intents_promise_entry(cache->dir, name, entries) &&
            stat_cache_is_live(cache, name))
            return true;
    return false;
}

int stat_caches_visit(int repository, void (*visit)(void *data, const struct stat_cache *),
                      void *data)
{
    cleanup_strv struct strv names = { 0 };
    cleanup_fd int dir = open_cache_dir(repository, &names);

    if (dir < 0)
        return dir;
    STRV_FOREACH(name, &names) {
        cleanup(stat_cache_close) struct stat_cache cache = { .dir = -1, .file = -1 };
        cleanup_fd int file = open_beneath(dir, name, O_RDONLY, 0);

        ssize_t r = file < 0 ? file : load(&cache, file);
        if (r < 0)
            return (int)r;
        if (!was_cut_off(dir, name, file) && is_abandoned(file)) {
            intents_remove(dir, name);
            unlinkat(dir, name, 0);
        } else {
            visit(data, &cache);
            replay_intents(&cache, dir, name);
            visit(data, &cache);
        }
    }
    return 0;
}

int stat_cache_write(struct stat_cache *cache)
{
    bool is_bloated = cache->records > 2 * cache->paths.count + SPARE_RECORDS;
    int r = is_bloated && LIST_EMPTY(&cache->runs)
                ? rewrite(cache)
                : write_all(cache->file, cache->unwritten.data, cache->unwritten.len);

    buf_done(&cache->unwritten);
    return r;
}

void stat_cache_append(struct stat_cache *cache)
{
    ssize_t written = write(cache->file, cache->unwritten.data, cache->unwritten.len);

    buf_drop_front(&cache->unwritten, MAX(written, 0));
}
