#include "history/prune.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/dir.h"
#include "changeset/file_class.h"
#include "history/raw_pack.h"

#include <inttypes.h>
#include <time.h>

#define MAX_ENTRIES 10000
#define MAX_CHECKPOINTS 100
#define MAX_PACKS 32
#define MAX_LISTED 100000
#define SECONDS_A_DAY 86400.0
#define PRUNE_EVERY_S 3600

/* Holds the size that the last pruning left, and has its time. */
#define MARK "pruned"

/* Roughly what commits, trees, manifests and pack indexes take. */
#define ENTRY_OVERHEAD 512
#define PATH_OVERHEAD 128

#define SMALL_FILE (64 * KIB)

/* In the order in which the bytes that entries hold get room. */
enum worth {
    WORTH_SOURCE,
    WORTH_ONLY_COPY, /* of a file that was removed, or that a checkpoint has */
    WORTH_LATEST,    /* of the changes to its path */
    WORTH_EARLIER,
    WORTH_OUTPUT,
};

struct blob {
    uint64_t disk_bytes;
    bool is_kept;
};

struct census {
    struct pathmap blobs;   /* by their names in hexadecimal, */
    struct pathmap present; /* as are these deltas, one for each blob that a stat cache has */
    uint64_t kept_bytes;
    bool has_room_for_all;
    struct entries partial; /* those that stay, and hold more than sources */
    struct buf deletions;   /* commands for update-ref */
};

static void census_done(struct census *census)
{
    pathmap_done(&census->blobs);
    pathmap_done(&census->present);
    entries_done(&census->partial);
    buf_done(&census->deletions);
}

bool entry_has_expired(const struct entry *entry, const struct caps *caps)
{
    return ((double)wall_clock_us() - (double)entry->time_us) / 1e6 >
           caps->max_days * SECONDS_A_DAY;
}

static bool keeps_raw_pack(const char *name)
{
    return after_prefix(name, RAW_PACK_PREFIX) && ends_with(name, ".keep");
}

/* Counts only the packs that git would merge. */
static uint64_t measure(const struct object_store *store, size_t *ret_packs)
{
    cleanup_fd int dir = open_beneath(store->repository.dir, "objects/pack", O_PATH, 0);
    cleanup_strv struct strv names = { 0 };
    uint64_t bytes = 0;
    long packs = 0;
    struct stat st;

    dir_list(dir, "", MAX_LISTED, &names);
    STRV_FOREACH(name, &names) {
        bytes += fstatat(dir, name, &st, 0) == 0 ? st.st_size : 0;
        packs += ends_with(name, ".pack") - keeps_raw_pack(name);
    }
    *ret_packs = MAX(packs, 0);
    return bytes;
}

static void sweep(const struct object_store *store)
{
    static const char *const dirs[] = { "", "objects/pack", "refs", "refs/checkpoints",
                                        "refs/entries" };

    ARRAY_FOREACH(path, dirs) {
        cleanup_fd int dir = open_beneath(store->repository.dir, *path, O_PATH, 0);
        cleanup_strv struct strv names = { 0 };

        dir_list(dir, "", MAX_LISTED, &names);
        STRV_FOREACH(name, &names)
            if (ends_with(name, ".lock") || (ends_with(name, ".keep") && !keeps_raw_pack(name)) ||
                (!after_prefix(*path, "refs") &&
                 (after_prefix(name, "tmp_") || after_prefix(name, ".tmp-") ||
                  after_prefix(name, "fast_import_crash_"))))
                unlinkat(dir, name, 0);
    }
}

void prune_leftovers(struct object_store *store)
{
    if (object_store_lock_alone(store, 0))
        sweep(store);
    object_store_lock(store);
}

static int list_blobs(struct object_store *store, struct census *census, struct error *err)
{
    cleanup_buf struct buf text = { 0 };

    int r = git_run(&store->repository,
                    GIT_ARGS("cat-file", "--batch-all-objects", "--unordered",
                             "--batch-check=%(objectname) %(objectsize:disk)"),
                    NULL, &text, err);
    for (char *rest = text.data, *line; r == 0 && (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " ");

        if (line)
            pathmap_put(struct blob, &census->blobs, name)->disk_bytes = strtoull(line, NULL, 10);
    }
    return r;
}

static struct blob *blob_of(const struct census *census, const struct content *content)
{
    return content_has_blob(content) ? pathmap_find(&census->blobs, oid_text(&content->oid).text)
                                     : NULL;
}

static uint64_t cost_of(const struct census *census, const struct content *content)
{
    const struct blob *blob = blob_of(census, content);

    return blob && !blob->is_kept ? blob->disk_bytes : 0;
}

static void keep(struct census *census, const struct content *content)
{
    struct blob *blob = blob_of(census, content);

    census->kept_bytes += cost_of(census, content);
    if (blob)
        blob->is_kept = true;
}

static void keep_present(struct census *census, const struct content *content)
{
    const struct blob *blob = blob_of(census, content);

    if (!blob || blob->is_kept)
        return;
    pathmap_put(struct delta, &census->present, pathmap_path(blob))->after = *content;
    census->kept_bytes += PATH_OVERHEAD;
    keep(census, content);
}

static void keep_cached(void *data, const struct stat_cache *cache)
{
    const struct open_run *run;

    PATHMAP_FOREACH(const struct stat_cache_entry, cached, &cache->paths)
        keep_present(data, &cached->content);
    LIST_FOREACH(run, &cache->runs, link)
        PATHMAP_FOREACH(const struct content, before, &run->before)
            keep_present(data, before);
}

static enum worth worth_of(const struct delta *delta, bool is_checkpoint, bool is_latest)
{
    uint64_t size = delta->before.mode ? delta->before.size : delta->after.size;
    enum file_class class = file_class_of(pathmap_path(delta), MAX(size, delta->after.size));

    if (class == CLASS_CODE || (class == CLASS_SMALL && size <= SMALL_FILE))
        return WORTH_SOURCE;
    if (class == CLASS_OUTPUT)
        return WORTH_OUTPUT;
    if (is_checkpoint || !delta->after.mode ||
        class_is_source(file_class_of(pathmap_path(delta), size)) != class_is_source(class))
        return WORTH_ONLY_COPY;
    return is_latest ? WORTH_LATEST : WORTH_EARLIER;
}

/* Keeps its sources if they fit. One that cannot be read is kept, so that a passing fault loses
 * nothing. */
static bool keep_if_it_fits(struct object_store *store, struct census *census,
                            const struct entry *entry, bool is_newest, uint64_t room)
{
    cleanup_pathmap struct pathmap deltas = { 0 };
    struct error ignored;

    object_store_read_deltas(store, entry, &deltas, &ignored);

    size_t count = deltas.count;
    uint64_t overhead = ENTRY_OVERHEAD + PATH_OVERHEAD * count, cost = overhead;
    for (struct delta *delta = pathmap_first(&deltas), *next; delta; delta = next) {
        next = pathmap_next(delta);
        if (is_newest || census->has_room_for_all || worth_of(delta, false, false) == WORTH_SOURCE)
            cost += cost_of(census, &delta->before) + cost_of(census, &delta->after);
        else
            pathmap_remove(&deltas, delta);
    }
    if (!is_newest && census->kept_bytes + cost > room)
        return false;

    census->kept_bytes += overhead;
    PATHMAP_FOREACH(const struct delta, delta, &deltas) {
        keep(census, &delta->before);
        keep(census, &delta->after);
    }
    if (deltas.count < count)
        census->partial.items[census->partial.count++] = *entry;
    return true;
}

static void drop_entry(struct census *census, const struct entry *entry)
{
    cleanup_free char *ref = entry_ref(entry);

    buf_printf(&census->deletions, "delete %s\n", ref);
}

/* The newest entry stays whatever it takes. Once one has to go, so do all older ones. */
static void choose(struct object_store *store, struct census *census, const struct entries *entries,
                   bool checkpoints, const struct caps *caps, uint64_t room)
{
    size_t places = checkpoints ? MAX_CHECKPOINTS : MAX_ENTRIES;

    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = &entries->items[i];

        if ((entry->kind == ENTRY_CHECKPOINT) != checkpoints)
            continue;
        if (places > 0 && !entry_has_expired(entry, caps) &&
            keep_if_it_fits(store, census, entry, i == 0, room)) {
            places--;
        } else {
            drop_entry(census, entry);
            places = 0;
        }
    }
}

static void keep_more(struct object_store *store, struct census *census, enum worth worth,
                      uint64_t room)
{
    cleanup_pathmap struct pathmap seen = { 0 };
    struct error ignored;

    for (size_t i = 0; i < census->partial.count; i++) {
        const struct entry *entry = &census->partial.items[i];
        cleanup_pathmap struct pathmap deltas = { 0 };

        object_store_read_deltas(store, entry, &deltas, &ignored);
        PATHMAP_FOREACH(const struct delta, delta, &deltas) {
            bool *is_seen = pathmap_put(bool, &seen, pathmap_path(delta));
            const struct content *const sides[] = { &delta->before, &delta->after };

            ARRAY_FOREACH(side, sides)
                if (worth_of(delta, entry->kind == ENTRY_CHECKPOINT, !*is_seen) == worth &&
                    census->kept_bytes + cost_of(census, *side) <= room)
                    keep(census, *side);
            *is_seen |= entry->kind != ENTRY_CHECKPOINT;
        }
    }
}

static bool is_kept(void *data, const struct content *content)
{
    const struct blob *blob = blob_of(data, content);

    return blob && blob->is_kept;
}

static int thin_out(struct object_store *store, struct census *census, uint64_t room,
                    struct error *err)
{
    for (enum worth worth = WORTH_ONLY_COPY; worth <= WORTH_OUTPUT; worth++)
        keep_more(store, census, worth, room);
    for (size_t i = 0; i < census->partial.count; i++)
        if (!object_store_thin_entry(store, &census->partial.items[i], is_kept, census,
                                     SKIP_NO_ROOM))
            drop_entry(census, &census->partial.items[i]);
    object_store_end_reading(store);
    return object_store_flush(store, err);
}

static bool is_wanted(void *data, const struct oid *oid)
{
    return is_kept(data, &(struct content){ .oid = *oid, .mode = S_IFREG });
}

static int drop_unreachable(struct object_store *store, struct census *census, struct error *err)
{
    cleanup_fd int dir = open_beneath(store->repository.dir, "objects/pack", O_PATH, 0);
    cleanup_strv struct strv names = { 0 };

    dir_list(dir, "", MAX_LISTED, &names);
    STRV_FOREACH(name, &names)
        if (keeps_raw_pack(name) && !raw_pack_has_only(dir, name, is_wanted, census))
            unlinkat(dir, name, 0);
    object_store_add_deltas(store, "refs/present", &(struct entry){ .time_us = wall_clock_us() },
                            &census->present);
    return object_store_flush(store, err)
               ?: git_run(&store->repository, GIT_ARGS("repack", "-a", "-d", "-n", "-q"), NULL,
                          NULL, err);
}

static int prune(struct object_store *store, const struct caps *caps, uint64_t bytes,
                 bool must_repack, struct error *err)
{
    cleanup(census_done) struct census census = { 0 };
    cleanup(entries_done) struct entries entries = { 0 };

    int r = list_blobs(store, &census, err) ?: object_store_list(store, &entries, err);
    if (r < 0)
        return r;
    r = stat_caches_visit(store->repository.dir, keep_cached, &census);
    if (r < 0)
        return fail(err, r, "cannot read the ledgers: %s", strerror(-r));

    /* Some way below the cap, or every run would bring another round. */
    uint64_t room = caps->max_total / 8 * 7;
    census.has_room_for_all = bytes <= room / 2;
    census.partial.items = xcalloc(entries.count + 1, sizeof *entries.items);
    choose(store, &census, &entries, true, caps, room);
    choose(store, &census, &entries, false, caps, room);
    r = thin_out(store, &census, room, err);
    if (r == 0 && census.deletions.len > 0)
        r = git_run(&store->repository, GIT_ARGS("update-ref", "--stdin"), census.deletions.data,
                    NULL, err);
    if (r == 0 && (must_repack || census.kept_bytes < bytes / 8 * 7))
        r = drop_unreachable(store, &census, err);
    return r;
}

static bool is_due(const struct object_store *store, const struct caps *caps, uint64_t bytes)
{
    cleanup_buf struct buf left = { 0 };
    struct stat st;

    if (fstatat(store->repository.dir, MARK, &st, 0) < 0 &&
        fstatat(store->repository.dir, "HEAD", &st, 0) < 0)
        return false;
    if (difftime(time(NULL), st.st_mtime) > MIN(PRUNE_EVERY_S, caps->max_days * SECONDS_A_DAY))
        return true;
    if (bytes <= caps->max_total)
        return false;

    /* What the last one could not get under the cap is no reason for another. */
    read_file(store->repository.dir, MARK, 32, &left);
    return bytes > strtoull(buf_str(&left), NULL, 10) + caps->max_total / 16;
}

static void leave_mark(const struct object_store *store)
{
    cleanup_fd int fd =
        open_beneath(store->repository.dir, MARK, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    size_t packs;

    if (fd >= 0)
        dprintf(fd, "%" PRIu64 "\n", measure(store, &packs));
}

static int tidy(struct object_store *store, const struct caps *caps, struct error *err)
{
    const struct repository *repository = &store->repository;
    size_t packs;

    sweep(store);

    uint64_t bytes = measure(store, &packs);
    bool must_repack = bytes > caps->max_total;
    int r = git_run(repository, GIT_ARGS("pack-refs", "--all"), NULL, NULL, err);

    /* This leaves the large packs alone, but git before 2.32 lacks it. */
    if (r == 0 && !is_due(store, caps, bytes)) {
        if (git_run(repository, GIT_ARGS("repack", "--geometric=2", "-d", "-n", "-q"), NULL, NULL,
                    err) == 0)
            return 0;
        must_repack = true;
    }
    r = r ?: prune(store, caps, bytes, must_repack, err);
    sweep(store);
    leave_mark(store);
    return r;
}

int prune_if_due(struct object_store *store, const struct caps *caps, struct error *err)
{
    size_t packs;
    uint64_t bytes = measure(store, &packs);

    if ((packs <= MAX_PACKS && !is_due(store, caps, bytes)) || !object_store_lock_alone(store, 0))
        return 0;

    int r = tidy(store, caps, err);
    object_store_lock(store);
    return r;
}
