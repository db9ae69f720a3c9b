/* git's index, of version 2 to 4, which code may have written. These are pure functions.
 *
 * As a git_change's value, a path has a line for each of its stages: "ID MODE STAGE FLAGS". */
#pragma once

#include "base/buf.h"
#include "git/changes.h"

#include <limits.h>
#include <sys/stat.h>

#define GIT_INDEX_MAX_BYTES (256 * MIB)
#define GIT_MODE_LINK 0160000 /* to a nested repository */

/* In a value's flags. The last two have git pass over the working file. */
#define GIT_INTENT_TO_ADD 1
#define GIT_SKIP_WORKTREE 2
#define GIT_ASSUME_UNCHANGED 4

/* No bytes at all are an index without entries. */
struct git_index {
    struct buf bytes;
    size_t id_len;
};

struct git_index_reader {
    const struct git_index *index;
    const char *at, *end;
    uint32_t left;
    bool is_packed, is_broken;

    /* Of the entry in hand. */
    const char *fields; /* NULL past the last */
    char path[PATH_MAX];
    size_t shared; /* with the path before */
    bool is_in_order;
};

/* After this the first entry is in hand. */
void git_index_begin(struct git_index_reader *reader, const struct git_index *index);
void git_index_advance(struct git_index_reader *reader);

/* Of the entry in hand. */
unsigned git_index_flags(const struct git_index_reader *reader);

/* -EINVAL if it is malformed, out of order or too large once unpacked, and -ENOTSUP if it is split
 * or sparse. Those below need one that has passed. */
int git_index_check(const struct git_index *index);

/* Whether it has a merged file in the place of a directory, as no commit can. */
bool git_index_has_clash(const struct git_index *index);

void git_index_compare(const struct git_index *old, const struct git_index *new,
                       struct pathmap *changes);

/* Sets the `new` of each of `paths`, git_changes, to what the index has there. */
void git_index_look_up(const struct git_index *index, struct pathmap *paths);

struct git_index_line {
    struct git_id id;
    unsigned mode, stage, flags;
};

struct git_index_line git_index_line_parse(const char *line);
void git_index_line_add(struct buf *value, const struct git_index_line *line);

/* Whether two values differ at most in the flags that pass over the working file. */
bool git_index_values_alike(const char *a, const char *b);

/* Whether git would itself put such a value at such a path. */
bool git_index_value_is_sound(const char *path, const char *value);

struct git_index_edits {
    const struct pathmap *changes; /* or NULL */

    /* The status to record for a changed path. False, or NULL, leaves git to look at the file. */
    bool (*status)(void *data, const char *path, const char *id, struct stat *ret);
    bool (*is_skipped)(void *data, const char *path); /* or NULL */
    void *data;
    const struct stat *owner; /* to give every entry, or NULL */
};

/* Of the extensions, only the cache of trees is kept. */
void git_index_write(const struct git_index *index, const struct git_index_edits *edits,
                     struct buf *out);
