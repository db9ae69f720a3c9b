/* How a runtime is started: through this binary again, which enters the resource group, gives up
 * root and then executes it. posix_spawn has no hook for those steps. */
#pragma once

#include "base/child.h"
#include "limits/resource_group.h"
#include "sandbox/plan.h"

#define LAUNCH_MAX_FDS 128

struct launch {
    const struct plan *plan;
    struct strv staged;      /* the launcher's words for the paths that root must stage */
    struct strv command;     /* the runtime's command line */
    int fds[LAUNCH_MAX_FDS]; /* owned; they become descriptors 3 and up */
    size_t fd_count;
    int error; /* the first failure to add one */
};

void launch_done(struct launch *launch);

/* Adds to the command the number that `fd` will have, and takes it over. `fd` may be -errno. */
void launch_add_fd(struct launch *launch, int fd);

/* Adds to the command the path at which the runtime will find a mount's source. */
void launch_add_source(struct launch *launch, const struct mount *mount);

/* `stream` becomes standard input, and `diagnostics` standard error. */
int launch_start(uv_loop_t *loop, const struct launch *launch, const struct resource_group *group,
                 int stream, int diagnostics, child_exit_fn *on_exit, void *data,
                 struct child **ret);

/* The launcher: `codecell __launch OPTION... -- COMMAND`, with -c for each of the resource group's
 * words, -r or -o for each path to stage, and -u UID:GID to drop
 * root. It exits with LAUNCH_FAILED, and a sentence on standard error, if it gets no further. */
#define LAUNCH_FAILED 125
int launch_main(int argc, char **argv);
