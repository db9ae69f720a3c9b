/* Unified diffs in git's format, within a budget. Needs no git and touches no file. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

/* Larger files are not worth reading for a diff: give their size alone. */
#define DIFF_MAX_FILE (4 * MIB)

struct diff_side {
    mode_t mode;       /* a file or a symlink; 0 if there is none */
    const char *bytes; /* a symlink's are its target; NULL if they were not read */
    size_t len;
};

/* Set the first two and zero the rest. */
struct diff {
    size_t max_chars;
    bool has_whole_lines;
    struct buf text; /* valid UTF-8, with no control character but tab and newline */
    size_t chars;
    size_t cut, omitted; /* files shown in part, and not at all */
};

/* Adds nothing if the two are the same. At worst it takes some tens of milliseconds. */
void diff_add(struct diff *diff, const char *path, const struct diff_side *before,
              const struct diff_side *after);

/* Whether diff_add() would only count the file, so that its bytes need not be read. */
bool diff_is_full(const struct diff *diff);

/* The text, which the caller frees. If the budget left anything out, a last line says how much,
 * followed by `advice`, a short sentence. */
char *diff_finish(struct diff *diff, const char *advice);
