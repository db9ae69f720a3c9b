/* What stands between code and the host's kernel. Either bubblewrap builds the view and the
 * namespaces, and a nested runtime may start inside them with a kernel of its own. Or the sandbox
 * is made from an image, by a backend that fills in the rest of its runtime. */
#pragma once

#include "sandbox/plan.h"

/* How a runtime differs from plain bubblewrap, which has none of these. */
struct runtime_traits {
    bool loads_seccomp;    /* it must be free to make namespaces, so it filters the guest itself */
    bool has_outer_stage;  /* which says hello first, and then awaits the server's first frame */
    bool has_fixed_mounts; /* it can take no guard once it has had that frame */
    bool hides_tasks;      /* the host cannot count the code's processes and threads */
    bool inflates_cpu;     /* its kernel counts the wait for a CPU as use of one */
    bool dies_of_oom;      /* the host's out-of-memory killer ends all of it at once */
    bool is_vm;            /* its outer stage awaits FRAME_BOOT, and its guest is the static one */
    bool has_image;       /* and the static guest, and nothing of the host's system or toolchains */
    bool guards_at_start; /* they are part of its plan, and what it mounts has no namespace */
    bool copies_files;    /* it is on another machine; see replica/replica.h */
};

struct runtime {
    const char *name;
    struct runtime_traits traits;
    bool shows_root;         /* code is told that it is user 0, though it has no privilege */
    const char *limitations; /* for people, or NULL */

    /* Adds its own mounts and command to a plan, or refuses it by naming what it cannot do. */
    int (*adapt)(struct plan *plan, const struct plan_inputs *inputs, struct error *err);
    /* If that command needs a stage of its own: `codecell __runtime NAME ...`, from NAME on. */
    int (*main)(int argc, char **argv);
};

int runtime_find(const char *name, const struct runtime **ret, struct error *err);

/* As it is listed, without what its backend will find out. */
const struct runtime *runtime_of(const struct profile *profile);

/* `codecell __runtime`. */
int runtime_main(int argc, char **argv);
