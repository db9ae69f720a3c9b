/* An index of a directory that inotify keeps current, so that no call needs a scan. It works in
 * short slices on the loop and trusts nothing it finds. Paths are relative to the root. */
#pragma once

#include "base/buf.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/strv.h"

#include <bsd/sys/queue.h>
#include <sys/stat.h>
#include <uv.h>

struct tree;

struct tree_entry {
    mode_t mode;
    uint64_t inode, size;
    int64_t mtime_ns, ctime_ns;
};

static inline struct tree_entry tree_entry_of(const struct stat *st)
{
    return (struct tree_entry){ st->st_mode, st->st_ino, st->st_size, timespec_ns(st->st_mtim),
                                timespec_ns(st->st_ctim) };
}

/* Whether to index what lies inside a directory. */
typedef bool tree_filter_fn(void *data, const char *path);

/* Starts the first scan. `descend` may be NULL for all. */
int tree_open(uv_loop_t *loop, const char *root, tree_filter_fn *descend, void *data,
              struct tree **ret, struct error *err);

/* Lowers the caps on watches and entries, as a crowded machine would. Call it before any sync. */
void tree_limit(struct tree *tree, size_t watches, size_t entries);

/* Pending waiters are dropped. */
void tree_free(struct tree *tree);

/* An O_PATH descriptor of the root, borrowed. */
int tree_root_fd(const struct tree *tree);

struct tree_waiter {
    void (*on_current)(struct tree_waiter *waiter);
    struct tree *tree; /* while it waits */
    uint64_t round;
    TAILQ_ENTRY(tree_waiter) link;
};

/* Brings the index up to this moment. True if that is done already, which is usual and costs one
 * system call; otherwise the waiter is called from the loop, however much goes on changing.
 * Listeners may be called from within. */
bool tree_sync(struct tree *tree, struct tree_waiter *waiter);

/* Harmless on a waiter that is zeroed or has been called. */
void tree_cancel_sync(struct tree_waiter *waiter);

/* Directories that cannot be watched are rescanned at each sync, and every so often while the tree
 * is held. Hold it while tree_bytes() must keep up by itself. Holds nest. */
void tree_hold(struct tree *tree);
void tree_release(struct tree *tree);

/* inotify misses what is done to a file under a name outside the tree, or through a mapping. So
 * this has the next sync look at some more files in turn: more, the longer it is since the last
 * call. */
void tree_recheck(struct tree *tree);

/* Has the listeners told that the entry went, and then of whatever is at its path. */
void tree_reexamine(struct tree *tree, const char *path);

/* Told of each entry that comes, changes or goes, directories and the first scan included.
 * `before` is NULL for a new one and `after` for one that is gone. One that is replaced or
 * renamed goes and then comes. A directory comes before its contents, goes after them, and changes
 * only in its mode. A listener must not sync or free the tree. */
struct tree_listener {
    void (*on_change)(struct tree_listener *listener, const char *path,
                      const struct tree_entry *before, const struct tree_entry *after);
    LIST_ENTRY(tree_listener) link;
};

void tree_listen(struct tree *tree, struct tree_listener *listener);
void tree_unlisten(struct tree_listener *listener);

/* A copy of the index that any thread may read: the root's entry, which like that of each directory
 * is followed by those of its contents, by name. */
struct listed_entry {
    struct tree_entry status;
    uint32_t size, span; /* its bytes, and those together with all that is beneath it */
    bool is_whole;       /* a directory that the root's owner may list, and whose entries follow */
    char name[];
};

#define LISTED_AT(entry, offset) ((const struct listed_entry *)((const char *)(entry) + (offset)))
#define LISTED_FOREACH(entry, dir)                                                                 \
    for (const struct listed_entry *(entry) = LISTED_AT(dir, (dir)->size);                         \
         (entry) < LISTED_AT(dir, (dir)->span); (entry) = LISTED_AT(entry, (entry)->span))

void tree_list(const struct tree *tree, struct buf *listing);

/* The disk space that the indexed entries take. It lags by some 10 ms. */
uint64_t tree_bytes(const struct tree *tree);

/* The size of the largest file seen so far. */
uint64_t tree_largest_file(const struct tree *tree);

/* Visits each regular file that has more than one name, with those of them that are in the index.
 */
typedef void tree_linked_fn(void *data, const struct strv *names, unsigned links, uint64_t size);
void tree_each_linked_file(struct tree *tree, tree_linked_fn *visit, void *data);

/* Rises when that would give other names or links. */
uint64_t tree_link_generation(const struct tree *tree);

/* The name of a file system in the tree whose changes inotify may miss, or NULL. Such directories
 * are rescanned, as if they were unwatched. */
const char *tree_remote_file_system(const struct tree *tree);

/* Whether entries are being left out for the cap. */
bool tree_is_full(const struct tree *tree);

/* A sentence on what the index leaves out, as when it is at its cap; NULL if nothing. */
const char *tree_shortfall(const struct tree *tree);
