/* Makes the late mounts, the layers and the guards of a sandbox that is already up, from a helper
 * process that joins its mount namespace. bubblewrap is not asked to: before 0.12 it follows
 * symlinks that code may have planted, and it cannot mount again when the host has replaced a file.
 */
#pragma once

#include "base/command.h"
#include "sandbox/plan.h"

/* `mounts` is the sandbox's mount namespace, `view` is as plan_view(), and `anchor` may be NULL.
 * Paths that are guarded already, or gone, are passed over. On failure the helper's standard error
 * says why. */
int guard_start(uv_loop_t *loop, int mounts, const char *view, const struct identity *identity,
                const struct guard_anchor *anchor, const struct guard_paths *guards,
                command_fn *on_done, void *data, struct command **ret);

/* The helper: `codecell __guard`. */
int guard_main(int argc, char **argv);
