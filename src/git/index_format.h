/* What index.c, which reads an index, shares with index_write.c. */
#pragma once

#include "git/index.h"

#include <endian.h>

#define HEADER_LEN 12

/* An entry is ten numbers from stat(), its object's name, two or four bytes of flags, and its path.
 */
#define MODE_AT 24
#define OWNER_AT 28
#define STATUS_LEN 40

/* In the first byte of the flags, */
#define FLAG_ASSUME_VALID 0x80
#define FLAG_EXTENDED 0x40
#define STAGE_SHIFT 4
/* and in the third. */
#define FLAG_SKIP_WORKTREE 0x40
#define FLAG_INTENT_TO_ADD 0x20

static inline uint32_t number_at(const char *bytes)
{
    uint32_t number;

    memcpy(&number, bytes, sizeof number);
    return be32toh(number);
}

static inline size_t fields_len(const char *fields, size_t id_len)
{
    return STATUS_LEN + id_len + (fields[STATUS_LEN + id_len] & FLAG_EXTENDED ? 4 : 2);
}

static inline unsigned stage_of(const char *fields, size_t id_len)
{
    return (uint8_t)fields[STATUS_LEN + id_len] >> STAGE_SHIFT & 3;
}

static inline unsigned flags_of(const char *fields, size_t id_len)
{
    const char *flags = fields + STATUS_LEN + id_len;
    int more = *flags & FLAG_EXTENDED ? flags[2] : 0;

    return (*flags & FLAG_ASSUME_VALID ? GIT_ASSUME_UNCHANGED : 0) |
           (more & FLAG_SKIP_WORKTREE ? GIT_SKIP_WORKTREE : 0) |
           (more & FLAG_INTENT_TO_ADD ? GIT_INTENT_TO_ADD : 0);
}

static inline int compare_change_paths(const void *a, const void *b)
{
    return strcmp(pathmap_path(*(void *const *)a), pathmap_path(*(void *const *)b));
}

/* That is by bytes, unlike a pathmap's. Ended by NULL; the caller frees it. */
static inline const struct git_change **in_index_order(const struct pathmap *changes)
{
    const struct git_change **sorted = xcalloc(changes->count + 1, sizeof(void *));
    size_t count = 0;

    PATHMAP_FOREACH(const struct git_change, change, changes)
        sorted[count++] = change;
    qsort(sorted, count, sizeof(void *), compare_change_paths);
    return sorted;
}
