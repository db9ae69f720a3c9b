/* Keeps a sandbox's copy of some directories in step with the host's, over a socket. Each side
 * knows the status that its own files had when the two last agreed, and sends those that differ.
 * Paths are absolute, as code sees them. All of this blocks. */
#pragma once

#include "base/pathmap.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum sync_op {
    /* What the path now is; a mode of 0 for nothing. `size` bytes follow for a file or a symlink,
     * and then a byte that is 0 if the file was cut short meanwhile. Parents come first. */
    SYNC_PUT = 1,
    SYNC_UNREAD,   /* it has changed, and cannot be read */
    SYNC_ROOT,     /* to the guest: a directory that it is to keep */
    SYNC_PULL,     /* to the guest: send your changes, and then SYNC_END */
    SYNC_REPLACED, /* from it, after a push, which has replaced a change of its own */
    SYNC_END,      /* which the guest answers alike, with any errno as `size` */
};

#define SYNC_MAX_REPLACED 20 /* that are told of */

struct sync_record {
    uint16_t op;
    uint16_t mode, path_len;
    uint16_t is_same_file; /* which was written to, and not replaced */
    uint64_t size;
    int64_t mtime_ns;
};

struct sync_status {
    mode_t mode;
    uint32_t pass; /* in which it was last seen */
    uint64_t inode, size;
    int64_t mtime_ns, ctime_ns;
};

enum sync_view {
    SYNC_AS_IT_IS,
    SYNC_READ_ONLY,
    SYNC_IF_UNCHANGED, /* read-only; and not sent if it is written to while it is read */
    SYNC_EMPTY,        /* and read-only */
    SYNC_ABSENT,
};

struct sync {
    FILE *in, *out;
    struct pathmap roots; /* of descriptors, which it owns; one may lie in another */
    struct pathmap files; /* of struct sync_status */
    uint32_t pass;
    enum sync_view (*view_of)(struct sync *sync, const char *path, const struct stat *st);
};

/* Takes over `fd`, even if it fails. sync_done() follows in any case. */
int sync_open(struct sync *sync, int fd);
void sync_done(struct sync *sync);

/* The descriptor of the nearest root, and the path from there; or -ENOENT. */
int sync_locate(const struct sync *sync, const char *path, const char **relative);

/* Failures stay in `out`, for fflush() to report. */
void sync_write(struct sync *sync, struct sync_record record, const char *path);

/* Sends what has changed at and beneath the path. */
void sync_send_changes(struct sync *sync, const char *path);

/* The path is unchecked, but for having no NUL. */
int sync_read(struct sync *sync, struct sync_record *record, char path[static PATH_MAX]);

/* Writes the bytes that follow a record to `to`, or drops them if that is negative. -EPIPE if the
 * stream has broken; after any other failure the next record can be read. -ESTALE if cut short. */
int sync_read_bytes(struct sync *sync, const struct sync_record *record, int to);

/* Whether the path is as it was when the two sides last agreed. */
bool sync_is_as_known(const struct sync_status *known, const struct stat *st);

/* Notes that the two sides agree on the path. */
void sync_note(struct sync *sync, const char *path, const struct stat *st);

/* Forgets the path, and what lies beneath it. */
void sync_forget(struct sync *sync, const char *path);
