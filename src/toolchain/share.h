/* What code is given of the host beyond the system and the workspace, by the path at which it
 * appears. */
#pragma once

#include "base/pathmap.h"

enum share_kind {
    SHARE_DIR,         /* read-only */
    SHARE_CACHE,       /* a directory in the home, whose writes stay private */
    SHARE_ENVIRONMENT, /* the same for a Python environment, wherever it is */
    SHARE_FILE,        /* read-only */
    SHARE_TEXT,        /* `source` is the contents */
    SHARE_SCRIPT,      /* the same, and executable */
    SHARE_LINK,        /* `source` is what it leads to */
};

/* How a directory is provided. */
enum share_means {
    MEANS_NONE,
    MEANS_OVERLAY,
    MEANS_BIND,
    MEANS_COPY,
    MEANS_PARENT, /* a directory above it has it */
};

struct share {
    enum share_kind kind;
    char *source;   /* a real path on the host, unless the kind says otherwise */
    char *owner;    /* the toolchain's name */
    bool is_public; /* root gives code no more access to it than any user has */
    bool is_needed; /* so that even a large copy is worth making */

    /* Set by layers.h. */
    enum share_means means;
    char *view; /* what to mount, if not `source` */
};

static inline bool share_is_dir(const struct share *share)
{
    return share->kind <= SHARE_ENVIRONMENT;
}

/* The first at a path stays. `shares` starts zeroed. */
struct share *shares_add(struct pathmap *shares, const char *path, enum share_kind kind,
                         const char *source, const char *owner);
void shares_remove(struct pathmap *shares, struct share *share);
void shares_done(struct pathmap *shares);
