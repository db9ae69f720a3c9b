/* What codecell itself puts in the sandbox's home: mount points, links and copies. Code writes
 * there too, so no symlink is followed and nothing of code's is overwritten. A seed is known by
 * the nanoseconds of its time, which follow from its path, so writing to it or moving it makes it
 * code's. Paths are relative to `home`. */
#pragma once

#include "base/fd.h"

bool seed_is_untouched(const char *path, mode_t mode, int64_t mtime_ns);

/* An O_PATH descriptor of the directory. It is created if need be, and whatever stands in its way
 * is renamed. */
int seed_open_dir(int home, const char *path);

/* The same for one name in such a directory. */
int seed_open_child(int parent, const char *name);

/* Puts a file or, by `mode`, a symlink in `dir`, the directory of `path`, unless something has
 * that name. Its bytes are read from `contents`, and `seconds` tells its versions apart. */
int seed_write(int dir, const char *path, mode_t mode, int contents, time_t seconds);

/* The same from a string, unless it is there already. -EEXIST if code has its own. */
int seed_put(int home, const char *path, mode_t mode, const char *text);
