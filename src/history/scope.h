/* Which paths history records, and how it names them to a reader. */
#pragma once

#include "base/buf.h"
#include "workspace/bounds.h"

enum scope {
    SCOPE_INSIDE,
    SCOPE_EXCLUDED, /* only its being there is noted */
    SCOPE_OUTSIDE,  /* beneath an excluded path, or in a cache */
};

enum scope scope_of(const struct bounds *bounds, const char *path, mode_t mode);

/* The same, for a path whose directory is known to be inside. */
enum scope scope_of_entry(const struct bounds *bounds, const char *path, mode_t mode);

/* The first few of many paths, as printable text. Zeroed is empty. */
struct mentions {
    struct buf text;
    size_t count;
};

/* `remark` may be NULL. */
void mention(struct mentions *mentions, const char *path, const char *remark);

/* "a, b (remark) and 3 more". Call it last. */
const char *mentions_text(struct mentions *mentions);
void mentions_done(struct mentions *mentions);
#define cleanup_mentions cleanup(mentions_done)
