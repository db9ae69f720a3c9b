/* What this process last saw at each path, and what was there when each open run began. A file in
 * the repository mirrors it. That spares the next start from reading everything again, tells
 * pruning what is in use, and lets a run that was cut off be recorded later. */
#pragma once

#include "base/pathmap.h"
#include "changeset/content.h"
#include "history/entry.h"

#include <bsd/sys/queue.h>
#include <pthread.h>

/* Changes are numbered as the loop hears of them, and belong to the open runs that began earlier.
 */
#define SERIAL_NOBODY 0
#define SERIAL_EVERYBODY UINT64_MAX

#define STAT_CACHE_NAME_SIZE 16

struct stat_cache_entry {
    struct content content;
    uint64_t stamp; /* of its status; 0 if that cannot vouch for the bytes */
};

struct open_run {
    struct entry entry;
    uint64_t serial;       /* of the last change before it */
    struct pathmap before; /* of struct content */
    LIST_ENTRY(open_run) link;
};

/* What the loop may read while the worker writes, to say at once what a run cannot have back. */
struct shared_cache {
    pthread_mutex_t mutex;
    const struct pathmap *paths; /* or NULL */
    _Atomic uint64_t saved_bytes;
};

/* Why the path, or a directory above it, was skipped. */
enum skip_reason shared_cache_why_skipped(struct shared_cache *shared, const char *path);

/* Since the last checkpoint, unless they became too many. */
struct cache_changes {
    bool are_followed;
    size_t count;
    struct buf blobs; /* of struct oid: those that a path has gained or lost */
};

struct stat_cache {
    struct pathmap paths; /* of struct stat_cache_entry */
    uint64_t saved_bytes;
    LIST_HEAD(, open_run) runs;
    struct cache_changes changes;

    struct shared_cache *shared; /* or NULL */
    int dir, file;               /* the file is locked for as long as it is ours */
    char name[STAT_CACHE_NAME_SIZE];
    struct buf unwritten;
    size_t records;
};

/* Takes over the file of a process that has ended, or else copies that of one that has not. Any run
 * that is still open in it, or in that process's intents, was cut off. `repository` is a directory.
 */
int stat_cache_open(struct stat_cache *cache, int repository, struct shared_cache *shared);
void stat_cache_close(struct stat_cache *cache);

/* Whether a live process has the file of that name. */
bool stat_cache_is_live(const struct stat_cache *cache, const char *name);

/* Whether another live process has ended a run with changes that is not among the entries yet. */
bool stat_cache_awaits_peer(const struct stat_cache *cache, const struct entries *entries);

/* Reads each file in turn, having removed those that nobody needs. */
int stat_caches_visit(int repository, void (*visit)(void *data, const struct stat_cache *),
                      void *data);

/* Forgets the changes so far. */
void stat_cache_follow_changes(struct stat_cache *cache, bool follows);

/* Never NULL: nothing there is zeroed. */
const struct stat_cache_entry *stat_cache_get(const struct stat_cache *cache, const char *path);

/* All that was beneath the path goes too, unless it is a directory that was not skipped. */
void stat_cache_set(struct stat_cache *cache, const char *path,
                    const struct stat_cache_entry *cached, uint64_t serial);

/* Says more of one version of a file, and changes nothing: wherever the path has `was`, now or
 * before an open run, it has `cached` instead. */
void stat_cache_resolve(struct stat_cache *cache, const char *path, const struct content *was,
                        const struct stat_cache_entry *cached);

/* Whether the path has that content, now or before an open run. */
bool stat_cache_mentions(const struct stat_cache *cache, const char *path,
                         const struct content *content);

/* For a change beneath a directory whose entries were not saved. */
void stat_cache_note_unsaved(struct stat_cache *cache, const char *path, enum skip_reason skip,
                             uint64_t serial);

void stat_cache_begin_run(struct stat_cache *cache, const struct entry *entry, uint64_t serial);
struct open_run *stat_cache_find_run(const struct stat_cache *cache, const char *name);

/* Adds a struct delta for each path that is not as it was, and frees the open run. */
void stat_cache_end_run(struct stat_cache *cache, struct open_run *run, struct pathmap *deltas);

/* Only once the object store has all the bytes that it names. */
int stat_cache_write(struct stat_cache *cache);

/* The same, but what it cannot write is left for that to try again. */
void stat_cache_append(struct stat_cache *cache);
