/* Child processes on the event loop. posix_spawn and a pidfd rather than uv_spawn, which forks
 * (slower as the heap grows) and takes over SIGCHLD. */
#pragma once

#include "base/util.h"

#include <uv.h>

/* This binary, even after an upgrade has replaced its file. */
#define CHILD_SELF "/proc/self/exe"

struct child_spec {
    const char *path;
    const char *const *argv;
    const char *const *env; /* NULL for an empty one */
    const int *fds;         /* fds[i] becomes descriptor i, or /dev/null if -1; borrowed */
    size_t fd_count;
};

struct child;

/* `exit_code` is 128+N for signal N. The child is freed when this returns. */
typedef void child_exit_fn(void *data, int exit_code);

/* The child leads a new process group, with default signal handling and no other descriptors. */
int child_start(uv_loop_t *loop, const struct child_spec *spec, child_exit_fn *on_exit, void *data,
                struct child **ret);

/* The same off the loop, for a caller that waits for the child itself. */
int child_spawn(const struct child_spec *spec, pid_t *ret);

/* SIGKILL to its whole group. The exit callback follows as usual. */
void child_kill(struct child *child);

/* Kills it and drops the callback. Accepts NULL. */
void child_abandon(struct child *child);

/* Lets it go on, as this process is about to end. Accepts NULL. */
void child_release(struct child *child);
