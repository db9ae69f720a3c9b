/* What stands between code and the host's kernel. bubblewrap always builds the view and the
 * namespaces; a nested runtime starts inside them and runs the guest on a kernel of its own. */
#pragma once

#include "sandbox/plan.h"

struct runtime {
    const char *name;

    /* A nested one must be free to make namespaces, so it loads the guest's seccomp filters itself.
     * It says hello, as the guest will again, and does not start before the server's first frame.
     * It cannot take new mounts once it has. */
    bool is_nested;
    bool shows_root;         /* code is told that it is user 0, though it has no privilege */
    const char *limitations; /* for people, or NULL */

    /* Adds its own mounts and command to a plan, or refuses it by naming what it cannot do. */
    int (*adapt)(struct plan *plan, const struct plan_inputs *inputs, struct error *err);
    /* If that command needs a stage of its own: `codecell __runtime NAME ...`, from NAME on. */
    int (*main)(int argc, char **argv);
};

int runtime_find(const char *name, const struct runtime **ret, struct error *err);

/* `codecell __runtime`. */
int runtime_main(int argc, char **argv);
