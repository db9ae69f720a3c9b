/* What git ignores, worked out without git: this is asked on the loop, of files that code may have
 * written. Files are read when first needed, and kept. */
#pragma once

#include "base/util.h"

struct ignore;

/* For the paths beneath `root`, a real path, which need not be the top of its repository. Makes no
 * system call. `is_read_only` is whether code can make no repository there. */
struct ignore *ignore_new(const char *root, bool is_read_only);

/* Accepts NULL. */
void ignore_free(struct ignore *ignore);

/* Whether a path is ignored and not tracked. A directory is if nothing in it is tracked. */
bool ignore_has(struct ignore *ignore, const char *path, bool is_dir);

/* The length of the outermost directory above the path that is ignored, or whose contents are but
 * for exceptions; or 0. */
size_t ignore_dir_len(struct ignore *ignore, const char *path);

/* Whether any rules that were needed could not be read, or were past a cap. */
bool ignore_is_partial(const struct ignore *ignore);

/* For a change to a path: whether it was to rules that had been read. All are then read afresh. */
bool ignore_note_change(struct ignore *ignore, const char *path);

/* The nearest directory at or above `dir` that has a .git, which the caller frees; or NULL. */
char *ignore_find_top(const char *dir);
