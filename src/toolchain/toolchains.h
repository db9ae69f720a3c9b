/* Finds the user's toolchains, their caches and settings, and the programs on the server's PATH.
 * What belongs to each is data, in profiles/toolchains/. Nothing is taken from where code can
 * write, and nothing is run. */
#pragma once

#include "base/witness.h"
#include "profile/profile.h"
#include "toolchain/share.h"

/* In the sandbox. A hidden file that has a copy beneath this reads as that, and not as empty. */
#define FILTERED_DIR "/.codecell/filtered"

/* Zeroed is empty. */
struct toolchains {
    bool has_home;         /* the sandbox's can be at the path of the user's */
    struct pathmap shares; /* of struct share */
    struct strv hidden;    /* paths in those, or in the system, that may hold a secret */
    struct strv path;      /* the directories for PATH, in order */
    struct strv env;       /* NAME=VALUE */
    struct strv indexes;   /* the hosts that settings name, as entries of network.allow */
    struct strv untried;   /* the names of those found whose data has not met the real thing */
    struct strv warnings;  /* a sentence on each thing that had to be left out */

    struct witnesses witnesses;
    uint64_t digest; /* of all that a sandbox is given */
};

/* `workspace` is a real path, and `granted` has further directories to show. Fails for a broken
 * file of the user's, or a name that none has. */
int toolchains_find(const struct profile *profile, const char *workspace, const char *state_dir,
                    const struct strv *granted, struct toolchains *ret, struct error *err);
void toolchains_done(struct toolchains *toolchains);

/* Adds the names of the variables that any toolchain reads. A pattern gives those that are set. */
void toolchains_list_variables(struct strv *names);
