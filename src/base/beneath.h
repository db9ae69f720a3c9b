/* The one way to read what sandboxed code could have written. Each call stays beneath `dir`,
 * follows no symlink and never waits for a FIFO. A path of "" is `dir` itself. */
#pragma once

#include "base/fd.h"
#include "base/strv.h"

/* As openat(). With O_PATH, it opens a final symlink itself. */
int open_beneath(int dir, const char *path, int flags, mode_t mode);

/* An O_PATH descriptor of an absolute path, provided that no part of it is a symlink. */
int open_real_path(const char *path);

/* Opens for reading the file behind an O_PATH descriptor; -EINVAL unless it is a regular one. */
int reopen_regular(int handle);

/* For reading; -EINVAL, without opening it, for anything but a regular file. */
int open_regular_beneath(int dir, const char *path);
int read_file_beneath(int dir, const char *path, size_t max, struct buf *out);

/* As lstat(). Nothing there gives a mode of 0. */
int status_beneath(int dir, const char *path, struct stat *ret);

/* A descriptor for the bytes of a file, or the target of a symlink. */
int open_bytes_beneath(int dir, const char *path, struct stat *ret);

/* Appends the same, for an entry that must be of the type in `mode`; -EFBIG past `max`. */
int read_bytes_beneath(int dir, const char *path, mode_t mode, size_t max, struct buf *out);

/* Adds the names in a directory; -E2BIG if `names` would then have more than `max`. */
int list_beneath(int dir, const char *path, size_t max, struct strv *names);

/* Whether a sandbox could read an entry that this process can. Root can read them all, and must not
 * hand over in a copy or a diff what is closed to `owner`, the workspace's. */
bool sandbox_may_read(const struct stat *st, uid_t owner);

/* The same for a path and each directory above it, beneath `root`, the workspace. */
bool sandbox_may_reach(int root, const char *path);
