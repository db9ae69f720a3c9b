#include "index/changes.h"

#include "base/fd.h"
#include "base/hash.h"
#include "git/ignore.h"
#include "index/generated.h"

#include <bsd/sys/tree.h>
#include <sys/stat.h>
#include <time.h>

/* Past the first cap a file is known by a hash of its path, enough to count it once. Past the
 * second it is not counted. What git ignores may take only a part of each. */
#define MAX_PATH_BYTES MIB
#define MAX_RECORDS 120000
#define MAX_IGNORED_PATH_BYTES (MAX_PATH_BYTES / 2)
#define MAX_IGNORED_RECORDS 100000

#define MAX_UNFOLDED 50
#define MAX_FOLDS 20
#define MAX_KNOWN_FOLDS 10000

/* No file system rounds timestamps more than this. */
#define TIMESTAMP_SLACK_S 2

struct path_change {
    RB_ENTRY(path_change) link;
    uint64_t hash;
    char *path;              /* or NULL, */
    const struct fold *fold; /* and then it may be counted in this */
    struct tree_entry first; /* as it was at the start; a mode of 0 if it was not there */
    uint64_t bytes;
    bool exists, written, is_noise;
};

struct changes {
    struct tree_listener listener;
    RB_HEAD(records, path_change) records;
    size_t count, noise_count, path_bytes;
    struct ignore *ignore;
    struct pathmap folds; /* with nothing counted yet */
    time_t began;
};

static int compare_records(const struct path_change *a, const struct path_change *b)
{
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return a->path && b->path ? strcmp(a->path, b->path) : 0;
}

RB_GENERATE_INTERNAL(records, path_change, link, compare_records, maybe_unused static)

static bool is_noise(const char *path)
{
    return generated_len(path, GENERATED_NOISE) || ends_with(path, ".pyc");
}

/* A directory such as vendor/ may be the project's own. */
static size_t dependency_len(const char *path)
{
    size_t len = generated_len(path, GENERATED_DEPENDENCY),
           noise = generated_len(path, GENERATED_NOISE);

    if (noise && noise == generated_len(path, GENERATED_INSTALLED) && (!len || noise < len))
        len = noise;
    return path[len] && (!noise || len <= noise) ? len : 0;
}

static struct fold *fold_for(const struct changes *changes, struct pathmap *folds, const char *path)
{
    size_t dependency = dependency_len(path);
    size_t ignored = dependency && is_noise(path) ? 0 : ignore_dir_len(changes->ignore, path);
    cleanup_free char *dir = xstrndup(path, ignored ?: dependency);

    if (!*dir || (folds->count >= MAX_KNOWN_FOLDS && !pathmap_find(folds, dir)) ||
        (ignored && !ignore_has(changes->ignore, path, false)))
        return NULL;

    struct fold *fold = pathmap_put(struct fold, folds, dir);
    fold->is_dependency |= dependency;
    return fold;
}

static struct path_change *find_or_add(struct changes *changes, const char *path,
                                       const struct tree_entry *before)
{
    struct path_change key = { .hash = hash_text(path), .path = (char *)path };
    struct path_change *record = RB_FIND(records, &changes->records, &key);
    if (record)
        return record;

    bool noise = is_noise(path);
    size_t *count = noise ? &changes->noise_count : &changes->count;
    bool is_crowded =
        changes->path_bytes >= MAX_IGNORED_PATH_BYTES || *count >= MAX_IGNORED_RECORDS;
    bool is_minor =
        noise || (is_crowded && *count < MAX_RECORDS && ignore_has(changes->ignore, path, false));
    if (*count >= (is_minor ? MAX_IGNORED_RECORDS : MAX_RECORDS))
        return NULL;

    record = xnew(struct path_change);
    record->hash = key.hash;
    record->is_noise = noise;
    if (before)
        record->first = *before;
    if (is_minor) {
        record->fold = fold_for(changes, &changes->folds, path);
    } else if (changes->path_bytes < MAX_PATH_BYTES) {
        record->path = xstrdup(path);
        changes->path_bytes += strlen(path);
    }
    RB_INSERT(records, &changes->records, record);
    ++*count;
    return record;
}

static void drop(struct changes *changes, struct path_change *record)
{
    RB_REMOVE(records, &changes->records, record);
    --*(record->is_noise ? &changes->noise_count : &changes->count);
    changes->path_bytes -= record->path ? strlen(record->path) : 0;
    free(record->path);
    free(record);
}

/* Whether a file was only moved away and back. A recent timestamp cannot show that: a new file may
 * get the same one, and the same inode number too. */
static bool is_restored(const struct changes *changes, const struct tree_entry *first,
                        const struct tree_entry *now)
{
    return first->mode == now->mode && first->inode == now->inode && first->size == now->size &&
           first->mtime_ns == now->mtime_ns &&
           first->mtime_ns / 1000000000 < changes->began - TIMESTAMP_SLACK_S;
}

static void on_change(struct tree_listener *listener, const char *path,
                      const struct tree_entry *before, const struct tree_entry *after)
{
    struct changes *changes = container_of(listener, struct changes, listener);
    mode_t mode = (after ?: before)->mode;

    ignore_note_change(changes->ignore, path);
    if (!is_file_or_link(mode) || (is_noise(path) && !dependency_len(path)))
        return;

    struct path_change *record = find_or_add(changes, path, before);
    if (!record)
        return;
    record->exists = after != NULL;
    record->bytes = after ? after->size : 0;
    record->written |= before && after;

    if (after ? !record->written && is_restored(changes, &record->first, after)
              : !record->first.mode)
        drop(changes, record);
}

struct changes *changes_begin(struct tree *tree, const char *workspace)
{
    struct changes *changes = xnew(struct changes);

    changes->ignore = ignore_new(workspace, false);
    changes->began = time(NULL);
    changes->listener.on_change = on_change;
    tree_listen(tree, &changes->listener);
    return changes;
}

void changes_free(struct changes *changes)
{
    if (!changes)
        return;
    tree_unlisten(&changes->listener);
    while (!RB_EMPTY(&changes->records))
        drop(changes, RB_ROOT(&changes->records));
    ignore_free(changes->ignore);
    pathmap_done(&changes->folds);
    free(changes);
}

static enum change_kind kind_of(const struct path_change *record)
{
    if (!record->exists)
        return CHANGE_DELETED;
    return record->first.mode ? CHANGE_MODIFIED : CHANGE_CREATED;
}

static int compare_changes(const void *a, const void *b)
{
    const struct change *first = a, *second = b;

    return first->is_minor - second->is_minor ?: strcmp(first->path, second->path);
}

void changes_gather(const struct changes *changes, struct change_list *ret)
{
    struct path_change *record;

    *ret = (struct change_list){ .items = xcalloc(changes->count + 1, sizeof *ret->items) };
    RB_FOREACH(record, records, (struct records *)&changes->records) {
        if (record->path)
            ret->items[ret->count++] =
                (struct change){ xstrdup(record->path), kind_of(record), record->bytes };
        if (record->fold) {
            struct fold *fold = pathmap_put(struct fold, &ret->folds, pathmap_path(record->fold));

            fold->is_dependency = record->fold->is_dependency;
            fold->counts[kind_of(record)]++;
        }
    }
    ret->omitted = changes->count - ret->count;
    qsort(ret->items, ret->count, sizeof *ret->items, compare_changes);
}

static size_t total_of(const struct fold *fold)
{
    return fold->counts[CHANGE_CREATED] + fold->counts[CHANGE_MODIFIED] +
           fold->counts[CHANGE_DELETED];
}

/* If there are too many, the largest stay. */
static void drop_small_folds(struct pathmap *folds)
{
    size_t least = 1;

    do {
        for (struct fold *fold = pathmap_first(folds), *next; fold; fold = next) {
            next = pathmap_next(fold);
            if ((!fold->is_dependency && total_of(fold) <= MAX_UNFOLDED) ||
                (folds->count > MAX_FOLDS && total_of(fold) < least))
                pathmap_remove(folds, fold);
        }
        least *= 2;
    } while (folds->count > MAX_FOLDS);
}

void changes_finish_list(const struct changes *changes, size_t max, struct change_list *list)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        struct change change = list->items[i];
        struct fold *fold = fold_for(changes, &list->folds, change.path);

        if (fold)
            fold->counts[change.kind]++;
        change.is_minor = fold || ignore_has(changes->ignore, change.path, false);
        if (is_noise(change.path))
            free(change.path);
        else
            list->items[kept++] = change;
    }
    drop_small_folds(&list->folds);
    qsort(list->items, kept, sizeof *list->items, compare_changes);
    for (list->count = kept; list->count > max; list->omitted++)
        free(list->items[--list->count].path);
    list->items = xreallocarray(list->items, list->count + 1, sizeof *list->items);
}

void changes_list(const struct changes *changes, size_t max, struct change_list *ret)
{
    changes_gather(changes, ret);
    changes_finish_list(changes, max, ret);
}

void change_list_done(struct change_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].path);
    free(list->items);
    pathmap_done(&list->folds);
    *list = (struct change_list){ 0 };
}

const char *change_kind_name(enum change_kind kind)
{
    static const char *const names[] = {
        [CHANGE_CREATED] = "created",
        [CHANGE_MODIFIED] = "modified",
        [CHANGE_DELETED] = "deleted",
    };

    return names[kind];
}
