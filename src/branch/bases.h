/* What the workspace had at a path when a branch based something on it. Each base is a symlink of
 * its own, so that several processes can add them without a lock and a crash tears none. */
#pragma once

#include "base/util.h"

#include <sys/stat.h>

#define STAMP_ABSENT 0
#define STAMP_STALE 1 /* it had already changed under the run that may have read it */

struct base {
    uint64_t stamp;  /* of the workspace's entry */
    uint64_t digest; /* of its mode and contents, or a directory's inode; 0 if it was too big */

    /* In a copy, or once the path alone has been applied: */
    uint64_t copy_stamp; /* of the branch's entry that is the same as it */

    /* In an overlay, as microseconds of the wall clock: */
    int64_t since; /* the branch may have read it from then on */
    int64_t noted;
};

/* Changes whenever the entry does; for a directory, only when it ceases to be one. */
uint64_t base_stamp(const struct stat *st);
uint64_t base_digest(int root, const char *path, const struct stat *st);

/* A file's ctime does not tell that a directory above it was moved. That directory's does: it is
 * then later than its mtime. Returns it in microseconds, or 0. */
int64_t dir_moved_at(const struct stat *st);

/* `bases` is the directory that holds them. */
bool base_find(int bases, const char *path, struct base *ret);

/* Keeps the one that is there. */
int base_add(int bases, const char *path, const struct base *base);
void base_forget(int bases, const char *path);

/* The base of the outermost parent that has one: in an overlay, where the branch has removed or
 * replaced a whole directory. */
bool base_find_above(int bases, const char *path, struct base *ret);
