/* Holds one sandbox to its limits on memory, processes and CPUs, and measures what it uses. The
 * means is the best the machine has: cgroup v2, cgroup v1, or rlimits and a watchdog. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "profile/profile.h"

#include <sys/types.h>
#include <uv.h>

/* The machine's means, found once for a process. */
struct limiter;

typedef void limiter_ready_fn(void *data);

/* Cannot fail: the watchdog is always there. Removes cgroups that a crashed server left. May ask
 * systemd for a scope, so it is ready only at the callback, which comes from the loop.
 * CODECELL_CGROUPS=off in the environment leaves only the watchdog. */
struct limiter *limiter_new(uv_loop_t *loop, limiter_ready_fn *on_ready, void *data);

/* Its cages must have been freed. The loop must run on while the last cgroups are removed. May be
 * called before it is ready, and with NULL. */
void limiter_free(struct limiter *limiter);

enum resource {
    RESOURCE_MEMORY,
    RESOURCE_PROCESSES,
    RESOURCE_CPUS,
};

/* The means in force, for people: "cgroup v2", "cgroup v1", and without those "watchdog",
 * "rlimit and watchdog" or "CPU affinity". */
const char *limiter_means(const struct limiter *limiter, enum resource resource);

/* Whether the kernel itself enforces it through a cgroup. */
bool limiter_has_cgroup(const struct limiter *limiter, enum resource resource);

struct cage;

/* `is_nested`: the code will run on a kernel of its own, whose tasks the host cannot count. */
int cage_new(struct limiter *limiter, const struct limits *limits, bool is_nested,
             struct cage **ret, struct error *err);

/* Kills what is still inside, and removes the cgroups once they are empty. Accepts NULL. */
void cage_free(struct cage *cage);

/* Adds the words that cage_enter() needs. */
void cage_describe(const struct cage *cage, struct strv *words);

/* In the launcher, while it still has the user's privileges: puts the calling process inside. */
int cage_enter(const struct strv *words, struct error *err);

/* The RLIMIT_NPROC that the guest must set inside its user namespace, or 0 for none. */
unsigned cage_process_rlimit(const struct cage *cage);

/* Names the guest by its host pid, once it has started and before any code runs. */
int cage_attach(struct cage *cage, pid_t guest, struct error *err);

enum breach {
    BREACH_NONE,
    BREACH_MEMORY,
    BREACH_PROCESSES,
    BREACH_DISK, /* judged by the caller, from cage_scratch_bytes() and the directories it shares */
};

/* The limit that was met since the last check. Call it every CAGE_CHECK_MS while code may be
 * running; it also samples memory for the peak. Its cost is bounded whatever the sandbox does. */
#define CAGE_CHECK_MS 40
enum breach cage_check(struct cage *cage);

/* What the guest counted for one run. A hint, since the guest cannot be trusted. */
struct usage {
    double cpu_ms;
    uint64_t peak_memory_bytes;
    unsigned processes_left; /* alive when the run ended */
};

/* These two bracket a run, on the path between request and reply: a few reads of open files.
 * cage_end_run() corrects `usage` with what the host knows, and is a last check. It works after
 * the sandbox has died too. */
void cage_begin_run(struct cage *cage);
enum breach cage_end_run(struct cage *cage, struct usage *usage);

/* Threads beyond each process's first. An interpreter's outlive the run that started them, and go
 * on counting against the limit. Takes up to 2 ms. 0 if nested. */
unsigned cage_extra_threads(const struct cage *cage);

/* Bytes in the sandbox's memory-backed directories: /tmp, /dev/shm and /run. */
uint64_t cage_scratch_bytes(const struct cage *cage);

/* Bytes on disk in files that the sandbox holds open but that no longer have a name. Walks every
 * descriptor, for up to 20 ms, so it is for when free space has fallen with no other explanation.
 */
uint64_t cage_unlinked_bytes(const struct cage *cage);
