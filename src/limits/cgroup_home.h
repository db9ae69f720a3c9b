/* A server's directories in the cgroup hierarchies, each beneath its own cgroup:
 *
 *     codecell-ID/          locked for as long as the server lives
 *         server/           v2 only: the server itself, since a parent may hold no process
 *         1/ 2/ ...         one for each sandbox
 */
#pragma once

#include "base/util.h"

enum controller {
    CONTROLLER_MEMORY = 1 << 0,
    CONTROLLER_PIDS = 1 << 1,
    CONTROLLER_CPU = 1 << 2,
    CONTROLLER_CPUACCT = 1 << 3, /* in v2, part of every cgroup */
};

#define CGROUP_MAX_HOMES 4 /* each has a controller that the others lack */

struct cgroup_home {
    char *path;
    int fd; /* holds the lock */
    unsigned controllers;
    bool v2;
    bool moved_in; /* the server is in server/ */
};

/* Zeroed is empty. */
struct cgroup_homes {
    struct cgroup_home items[CGROUP_MAX_HOMES];
    size_t len;
};

/* Makes a home in each hierarchy that allows one, and removes those that dead servers left.
 * Fails only for want of descriptors or memory, when it cannot tell what is allowed. */
int cgroup_homes_claim(struct cgroup_homes *homes);

/* Removes them, and puts the server's own cgroup back as it was. */
void cgroup_homes_release(struct cgroup_homes *homes);

/* NULL if no home has it. */
const struct cgroup_home *cgroup_homes_find(const struct cgroup_homes *homes,
                                            enum controller controller);

/* The directory of a process's cgroup, given the text of its `cgroup` and `mountinfo` files, in the
 * v1 hierarchy of `controller` or, for NULL, in v2. The caller frees it. NULL if not mounted. */
char *cgroup_locate(const char *memberships, const char *mounts, const char *controller);
