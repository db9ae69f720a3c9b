/* For the guard helper: the mounts that bubblewrap cannot be asked for, because code can write the
 * directory above them or because they come from another namespace. */
#pragma once

#include "sandbox/plan.h"

struct attachment {
    struct mount mount;
    int copy; /* a detached mount, or -1 */
};

/* Makes the copies, and so must come before joining `sandbox`, a mount namespace. One that is
 * optional and has gone gets none. */
int attach_fetch(struct attachment *attachments, size_t count, const struct identity *identity,
                 int sandbox, struct error *err);

/* Within the sandbox, whose `root` is open. Creates the mount point if it is to lie in the home,
 * which is at `home`, and returns a descriptor of it. -EEXIST if there is nothing more to do: the
 * mount is a seed, or a file of code's lies over it. */
int attach_prepare(int root, const char *home, const struct attachment *attachment);
