/* The host's processes, as a test sees them. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

/* A bounded argument for `sleep` that no other process has, and whether one runs with it. */
const char *sleep_mark(void);
bool is_sleeping(const char *mark);

/* A zombie is not. */
bool is_alive(pid_t pid);

/* A size in /proc/PID/status, such as "VmHWM", in bytes; 0 if there is none. */
size_t process_memory(pid_t pid, const char *name);

#define MAX_PROCESSES 1024

struct process_list {
    pid_t pids[MAX_PROCESSES];
    size_t count;
};

/* The live descendants of `ancestor` whose name begins with `name`. */
struct process_list descendants(pid_t ancestor, const char *name);

/* Kills `pid` if it still descends from `ancestor`, and waits for it to end. */
void kill_descendant(pid_t ancestor, pid_t pid);

/* Makes this process the parent of whatever its servers leave behind. */
void adopt_orphans(void);

/* Fails unless all descendants of this process come to an end, and kills those that do not. */
void assert_nothing_is_left(const char *after);
