/* The inside of a tree. index.c stores entries, watch.c marks them dirty on inotify's events,
 * scan.c compares dirty ones with the disk, and tree.c decides when. */
#pragma once

#include "base/buf.h"
#include "base/timer.h"
#include "index/tree.h"

#include <bsd/sys/tree.h>
#include <dirent.h>
#include <sys/stat.h>

/* Why a node needs a look, beyond what comparing its status would show. */
enum dirty_flag {
    DIRTY_STATUS = 0,
    DIRTY_WRITTEN = 1 << 0,
    DIRTY_REPLACED = 1 << 1, /* inode numbers are reused at once, so they cannot tell */
    DIRTY_MISSED = 1 << 2,   /* its events may have been lost */
    DIRTY_CONTENTS = 1 << 3, /* those of its entries may have been */
    DIRTY_SUBTREE = 1 << 4,  /* those of everything beneath it may have been */
    DIRTY_ALIAS = 1 << 5,    /* another name of its file has had a look */
};

struct node {
    RB_ENTRY(node) sibling;
    RB_ENTRY(node) by_inode; /* if it is a regular file */
    TAILQ_ENTRY(node) in_queue;
    struct node *parent;
    struct dir *dir; /* if its contents are indexed */
    uint64_t inode, size;
    int64_t mtime_ns, ctime_ns;
    uint32_t btime_stamp; /* only ever compared */
    uint32_t kib;         /* on disk; 0 for all but the first name of a file */
    uint32_t links;
    uint16_t mode; /* 0 while it is only a name to look at */
    uint8_t dirty;
    bool queued : 1;
    bool odd_round : 1; /* which queue it is in */
    char name[];
};

struct dir {
    struct node *node;
    RB_HEAD(children, node) children;
    RB_ENTRY(dir) by_watch;
    LIST_ENTRY(dir) in_unsure;
    int watch; /* or 0 */
    int fault; /* the errno that keeps its entries from being current, or 0 */
    uid_t owner;
    bool is_remote; /* so that its watch misses some changes */
    bool unsure;
};

/* The fault of a directory that has entries past the cap. */
#define FAULT_INDEX_FULL ENOBUFS

struct tree {
    uv_loop_t *loop;
    int root_fd;
    tree_filter_fn *descend;
    void *descend_data;
    LIST_HEAD(, tree_listener) listeners;

    /* index.c */
    struct node *root;
    size_t entries, max_entries;
    uint64_t bytes, largest_file;
    RB_HEAD(files, node) files; /* by inode, so that the names of one file are neighbours */
    uint64_t link_generation;
    uint64_t rechecked_inode;
    TAILQ_HEAD(node_queue, node) queues[2]; /* dirty nodes, for even and odd rounds */
    LIST_HEAD(, dir) unsure;                /* those of which only a rescan can tell */
    struct buf path;

    /* watch.c */
    int inotify_fd; /* or -1 */
    RB_HEAD(watches, dir) watches;
    size_t watch_count, max_watches;

    /* scan.c */
    const char *remote;      /* the first such file system that it met */
    struct node *forgetting; /* a subtree, from the leaves up */
    struct {
        struct node *node;       /* is being listed */
        struct node *next_known; /* the entries already indexed come first */
        DIR *stream;
        unsigned dirty; /* for each entry */
    } listing;
    struct node *open_dir; /* kept open for the length of a slice */
    int open_dir_fd;

    /* tree.c */
    uint64_t round, finished_round;
    size_t backlog; /* bytes of events that this round has yet to read */
    double round_began, rechecked_at;
    bool rescan_due, closing;
    unsigned holds, handles;
    TAILQ_HEAD(, tree_waiter) waiters;
    uv_poll_t poll;
    uv_idle_t worker;
    struct timer debounce, rescan;
};

void index_init(struct tree *tree);
void index_done(struct tree *tree);

struct node *node_find(const struct node *parent, const char *name);

/* The entry of that name, added if need be. NULL, and a fault, if the index is full. */
struct node *node_child(struct tree *tree, struct node *parent, const char *name);
struct node *node_first_child(const struct node *node);
struct node *node_next_sibling(struct node *node);

/* Valid until the next call. */
const char *node_path(struct tree *tree, const struct node *node);

/* Queues the node for this round or the next, unless it is due sooner. */
void node_mark_dirty(struct tree *tree, struct node *node, unsigned dirty, uint64_t round);
void node_dequeue(struct tree *tree, struct node *node);

/* Whether the status is that of the file the node stands for. */
bool node_is(const struct node *node, const struct statx *status);

/* Records the status and tells the listeners if it has changed. */
void node_update(struct tree *tree, struct node *node, const struct statx *status, unsigned dirty);

/* Tells the listeners that a node without children or a watch is gone, and leaves only its name. */
void node_forget(struct tree *tree, struct node *node);
void node_remove(struct tree *tree, struct node *node);

/* Queues for the next round the `count` files that follow those of the last call. */
void index_recheck(struct tree *tree, size_t count);

void dir_add(struct node *node);

/* Also to be called when the directory has gained or lost its watch. */
void dir_set_fault(struct tree *tree, struct dir *dir, int fault);

/* Leaves the directory unwatched if the kernel has no watch to spare. */
void watch_add(struct tree *tree, struct dir *dir, int fd);
void watch_remove(struct tree *tree, struct dir *dir);

/* The bytes of events that wait in the kernel. */
size_t watch_backlog(const struct tree *tree);

/* Marks dirty, for that round, what one buffer of events names. Returns the bytes read. */
size_t watch_read(struct tree *tree, uint64_t round);

/* Does a few microseconds of this round's work. False if there is none. */
bool scan_step(struct tree *tree);

/* Ends a run of steps. */
void scan_pause(struct tree *tree);
void scan_done(struct tree *tree);
