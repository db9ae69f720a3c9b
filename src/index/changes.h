/* The net changes to a tree's files over a stretch of time, such as a run. */
#pragma once

#include "base/pathmap.h"
#include "index/tree.h"

enum change_kind {
    CHANGE_CREATED,
    CHANGE_MODIFIED,
    CHANGE_DELETED,
};

struct change {
    char *path; /* any bytes */
    enum change_kind kind;
    uint64_t bytes;
    bool is_minor; /* git ignores it, or it is a dependency's */
};

/* A directory whose changes are counted rather than read: one of dependencies, or an ignored one
 * with many. */
struct fold {
    size_t counts[CHANGE_DELETED + 1];
    bool is_dependency;
};

struct change_list {
    struct change *items; /* sorted by path, the minor ones last */
    size_t count;
    size_t omitted;       /* exact up to 100,000 changes in all, and a lower bound from there */
    struct pathmap folds; /* of struct fold */
};

struct changes;

/* Sync the tree first, or earlier changes are counted too. Makes no system call. Free it before
 * the tree. What git ignores is judged by the rules in `workspace`, a real path. */
struct changes *changes_begin(struct tree *tree, const char *workspace);
void changes_free(struct changes *changes);

/* Up to `max` of the changes so far. Leaves out directories, files that came and went, and the
 * noise of version control and caches. */
void changes_list(const struct changes *changes, size_t max, struct change_list *ret);

/* The same in two steps, between which the items can be corrected. They are then sorted by path. */
void changes_gather(const struct changes *changes, struct change_list *ret);
void changes_finish_list(const struct changes *changes, size_t max, struct change_list *list);
void change_list_done(struct change_list *list);

/* "created", "modified" or "deleted". */
const char *change_kind_name(enum change_kind kind);
