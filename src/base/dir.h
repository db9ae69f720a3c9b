/* Reading directories. `dir` and `path` are as for openat(): for a path that sandboxed code could
 * have written, pass what open_beneath() gave, and "". */
#pragma once

#include "base/strv.h"

#include <dirent.h>
#include <sys/file.h>

#define cleanup_dir cleanup(dir_close)

/* NULL and errno on failure. `dir` may be O_PATH. */
DIR *dir_open(int dir, const char *path);
void dir_close(DIR **stream);

/* The next name but "." and "..". NULL at the end, with errno 0, or on failure. */
const char *dir_next(DIR *stream);

/* Adds the names, in no order. Stops with -E2BIG once `names` has more than `max`. */
int dir_list(int dir, const char *path, size_t max, struct strv *names);

/* A descriptor, the caller's, on which flock() has done `operation`; or -errno. */
int dir_open_locked(int dir, const char *path, int operation);
