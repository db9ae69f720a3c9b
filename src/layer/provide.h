/* In the helper: provides one directory, by the best means that works. */
#pragma once

#include "base/strv.h"
#include "sandbox/identity.h"
#include "toolchain/share.h"

/* In the helpers' namespace, a file system for the overlays' mount points. */
#define VIEWS_DIR "/sys"

struct provider {
    struct identity identity;
    const char *home_path;
    int home, own_dir;
    int lock;           /* a file in `own_dir` */
    bool may_overlay;   /* we are in that namespace, and the answer has room for another */
    struct strv hidden; /* within the home */
    struct strv endpoints;
};

struct provision {
    struct share share;
    const char *path, *place; /* as in request.h */
};

/* Sets the share's means and view. Fails only if the disk is full. */
int provide(struct provider *provider, struct provision *provision);
