/* Finds a container's guest among this machine's processes. Asking the engine would take longer
 * than starting Python, and its answer may be for another PID namespace. */
#pragma once

#include <sys/types.h>

/* Returns a pidfd, or -ESRCH unless exactly one process fits, as under Kata. */
int guest_process_find(const char *name, uid_t user, pid_t *ret);
