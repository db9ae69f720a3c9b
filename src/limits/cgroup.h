/* One sandbox's cgroups: a directory in each of the server's homes, with its limits and counters.
 * The differences between v1 and v2 end here. */
#pragma once

#include "base/strv.h"
#include "limits/cgroup_home.h"

struct cgroup_limits {
    uint64_t memory;
    unsigned tasks;
    double cpus; /* 0 for no quota */
};

enum cgroup_counter {
    COUNTER_OOM_KILLS,
    COUNTER_REFUSED_FORKS,
    COUNTER_CPU_US,
    COUNTER_COUNT,
};

struct cgroup {
    const struct cgroup_homes *homes; /* borrowed */
    char name[24];
    bool made[CGROUP_MAX_HOMES];
    int counters[COUNTER_COUNT]; /* -1 where no home has the controller */
};

/* With no homes this succeeds and makes nothing. cgroup_remove() must follow, even on failure. */
int cgroup_make(struct cgroup *cgroup, const struct cgroup_homes *homes, uint64_t serial,
                const struct cgroup_limits *limits);

/* Returns -EBUSY, having killed them, while processes remain. May wait for the kernel's locks, and
 * is safe on another thread. */
int cgroup_remove(struct cgroup *cgroup);

/* Adds the files to which a process with one thread writes "0" to get inside. */
void cgroup_list_entrances(const struct cgroup *cgroup, struct strv *paths);

/* One read of an open file. 0 if there is no such counter. */
uint64_t cgroup_count(const struct cgroup *cgroup, enum cgroup_counter counter);

/* Anonymous and shared memory now, without the page cache. 0 if unknown. */
uint64_t cgroup_memory(const struct cgroup *cgroup);

/* Tries each controller on a real cgroup, and drops from `homes` those that do not work. Fails only
 * for want of descriptors or memory. */
int cgroup_verify(struct cgroup_homes *homes);
