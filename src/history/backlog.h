/* Versions of files whose bytes are still to be read, the most valuable first. Until then the stat
 * cache and the entries have each as SKIP_UNREAD, so that runs can be recorded without waiting. */
#pragma once

#include "history/dirty_paths.h"
#include "history/object_store.h"
#include "history/stat_cache.h"

struct version {
    char *path;
    struct content unread; /* what stands for it meanwhile */
    struct tree_entry status;
    int64_t seen_ns; /* when it had that status */
    enum file_class class;
    int pin;
    bool by_host, by_run; /* neither, if a scan found it */
    bool is_throttled;    /* the host rewrites it so often that it waits until it is needed */
};

struct backlog {
    struct stat_cache *cache;
    struct object_store *store;
    const struct caps *caps;
    int root;
    const atomic_bool *yields; /* true while a job is waiting that should not */

    struct version *versions; /* the next is last, once they are sorted */
    size_t count, capacity;
    bool is_sorted, is_full, has_yielded;
    struct {
        char *from;      /* the path in the stat cache at which to look for more, or NULL */
        int64_t seen_ns; /* when they were listed */
    } deferred;
    struct pathmap rates;               /* of struct save_rate */
    LIST_HEAD(, unfinished) unfinished; /* entries that name some of them, newest first */
};

/* Drops what is left. */
void backlog_done(struct backlog *backlog);

/* Takes over the path and the pin. */
void backlog_add(struct backlog *backlog, const struct version *version);

/* For a file that the stat cache has as unread. True if it needs no version yet: a large tree of
 * dependencies would take more memory here than anywhere else, so most of it is found again later.
 */
bool backlog_defer(struct backlog *backlog, const char *path, uint64_t size, int64_t seen_ns);

/* For bytes that came with their job. False, with nothing done, if they should wait their turn. */
bool backlog_save_captured(struct backlog *backlog, const struct dirty_path *dirty);

/* Stores an entry, and again later if it names versions that are read by then. Takes over the map
 * of struct delta. */
void backlog_add_entry(struct backlog *backlog, struct entry *entry, struct pathmap *deltas);

/* Stores those again now. True if there were any. */
bool backlog_update_entries(struct backlog *backlog);

enum urgency {
    URGENCY_NONE,    /* another process that is saving may as well do it */
    URGENCY_SOURCES, /* are needed now */
    URGENCY_ALL,
    URGENCY_THROTTLED, /* even those that are throttled */
};

/* Reads until the deadline, a time of now_ms(), or until it is told to stop. */
void backlog_read(struct backlog *backlog, enum urgency urgency, double deadline,
                  const atomic_bool *cancelled);

/* Reads the versions of these paths, whatever room there is, and all that only a pin still holds.
 */
void backlog_read_paths(struct backlog *backlog, const struct pathmap *paths);

/* Whether any up to that class is left to read. */
bool backlog_has(struct backlog *backlog, enum file_class class);

/* Of a history's size, what the present files may take. The rest is for what they were. */
static inline uint64_t present_room(const struct caps *caps)
{
    return caps->max_total / 4 * 3;
}
