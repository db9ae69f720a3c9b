/* One look at the processes of a sandbox, through its own /proc. Safe on any thread. */
#pragma once

#include "base/util.h"

struct proc_sample {
    unsigned processes, tasks;
    unsigned lasting_threads; /* beyond the first, in what may be an interpreter or a copy of one */
    uint64_t cpu_ms;          /* of the living, and of the dead that they have waited for */
    uint64_t memory;          /* bytes that are certainly in use */
    uint64_t doubtful;        /* more that may be, or may be the same pages seen twice */
    bool complete;            /* false if it ran out of time, and the figures are too low */
};

/* `scratch_bytes` is what the sandbox's tmpfs mounts hold. Both fail only for want of descriptors
 * or memory; a sandbox that has died is empty. */

/* Reads counters only, for a couple of milliseconds at most. */
int proc_sample_quickly(int proc, uint64_t scratch_bytes, struct proc_sample *ret);

/* Leaves nothing doubtful and finds memfds too, by walking page tables and descriptors. It takes
 * some 10 ms a gigabyte and may wait on the sandbox's locks, so it is not for the loop. */
int proc_sample_thoroughly(int proc, uint64_t scratch_bytes, struct proc_sample *ret);

/* A number that stays the same for as long as no task of the sandbox is scheduled. 0 if one is at
 * work, or if that cannot be told. `except` is a process that does not count, or 0. */
uint64_t proc_sleep_stamp(int proc, pid_t except);

/* The same through our own /proc, for the descendants of a process but not for itself. */
uint64_t proc_sleep_stamp_beneath(pid_t first);

/* Bytes in open files without a name that are not in memory. Gives up after some milliseconds. */
uint64_t proc_unlinked_on_disk(int proc);
