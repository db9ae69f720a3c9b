/* What code sees of the system. The rule is: what a package installed, as long as nobody has
 * changed it, since tokens and passwords get there afterwards. /usr is shown as it is. For /etc
 * there is a snapshot, which all of a user's servers share until the packages change. */
#pragma once

#include "base/command.h"
#include "base/witness.h"

struct system {
    char *etc;        /* the snapshot; NULL until it is ready, or if it could not be made, */
    char *problem;    /* and then this says why */
    struct strv dirs; /* of /var and /opt, which belong to packages */

    uv_loop_t *loop;
    char *dir; /* that has all the snapshots */
    void (*on_ready)(void *data);
    void *data;
    struct witnesses witnesses;
    struct command *helper;
    int *locks; /* on each snapshot that a sandbox may be using */
    size_t lock_count;
};

struct system *system_new(uv_loop_t *loop, const char *state_dir, void (*on_ready)(void *data),
                          void *data);

/* Accepts NULL. */
void system_free(struct system *system);

/* Whether a sandbox can start. If not, on_ready follows. */
bool system_prepare(struct system *system);

/* False once packages have been installed or removed. */
bool system_is_current(const struct system *system);

/* Adds the paths that every sandbox has straight from the host. They may be symlinks. */
void system_list_live_paths(struct strv *paths);

/* Whether a path lies in one of those. */
bool system_shows(const char *path);

/* The helper that takes a snapshot: `codecell __system DIR NAME`. */
int system_main(int argc, char **argv);
