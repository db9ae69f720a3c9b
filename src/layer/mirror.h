/* What stands in for an overlay where none can be mounted. Each descriptor is a directory's, and
 * may be O_PATH. */
#pragma once

#include "base/strv.h"

/* Whether all that lies in it comes to no more than `budget`. A file counts as 4 KiB at least. */
bool mirror_fits(int from, uint64_t budget);

/* Makes the seeds in `to`, which is at `path` in the home, the same as the files of `from`, leaving
 * out the paths in `hidden`. Code's own files stay. With -1 for `from`, it removes the seeds. */
int mirror(int from, int to, const char *path, const struct strv *hidden);

/* Removes the seeds at or beneath a path in the home, and the directories that this empties. */
void mirror_remove(int home, const char *path);

/* Adds the sockets and FIFOs beneath a directory at `path`. -E2BIG if there is too much to look at,
 * or to hide. */
int mirror_find_endpoints(int dir, const char *path, struct strv *endpoints);
