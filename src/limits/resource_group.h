/* Holds one sandbox to its limits on memory, processes and CPUs, and measures what it uses. The
 * means is the best the machine has: cgroup v2, cgroup v1, or rlimits and a watchdog. */
#pragma once

#include "limits/limiter.h"
#include "profile/profile.h"

struct resource_group;

struct resource_group_options {
    struct limits limits;
    bool hides_tasks, inflates_cpu; /* of the runtime: see struct runtime_traits */
    const char *view;   /* static; what precedes the paths of its scratch directories, or NULL */
    pid_t fileless_pid; /* inside; one whose being awake does not matter, or 0 */
};

int resource_group_new(struct limiter *limiter, const struct resource_group_options *options,
                       struct resource_group **ret, struct error *err);

/* Kills what is still inside, and removes the cgroups once they are empty. Accepts NULL. */
void resource_group_free(struct resource_group *group);

/* Adds the words that resource_group_enter() needs. */
void resource_group_describe(const struct resource_group *group, struct strv *words);

/* In the launcher, while it still has the user's privileges: puts the calling process inside. */
int resource_group_enter(const struct strv *words, struct error *err);

/* The RLIMIT_NPROC that the guest must set inside its user namespace, or 0 for none. */
unsigned resource_group_process_rlimit(const struct resource_group *group);

/* Names the guest by its host pid, once it has started and before any code runs. */
int resource_group_attach(struct resource_group *group, pid_t guest, struct error *err);

/* The limit that was met since the last check. Call it every LIMIT_CHECK_MS while code may be
 * running; it also samples memory for the peak. Its cost is bounded whatever the sandbox does. */
enum breach resource_group_check(struct resource_group *group);

/* These two bracket a run, on the path between request and reply: a few reads of open files.
 * resource_group_end_run() corrects `usage` with what the host knows, and is a last check. It works
 * after the sandbox has died too. */
void resource_group_begin_run(struct resource_group *group);
enum breach resource_group_end_run(struct resource_group *group, struct usage *usage);

/* Threads beyond each interpreter's first. They outlive the run that started them, and go
 * on counting against the limit. Takes up to 2 ms. 0 if the tasks are hidden. */
unsigned resource_group_extra_threads(const struct resource_group *group);

/* Bytes in the sandbox's memory-backed directories: /tmp, /dev/shm and /run. */
uint64_t resource_group_scratch_bytes(const struct resource_group *group);

/* Bytes on disk in files that the sandbox holds open but that no longer have a name. Walks every
 * descriptor, for up to 20 ms, so it is for when free space has fallen with no other explanation.
 */
uint64_t resource_group_unlinked_bytes(const struct resource_group *group);

/* As proc_sleep_stamp(). */
uint64_t resource_group_sleep_stamp(const struct resource_group *group);
