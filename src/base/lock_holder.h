/* Lets processes that share something find each other, through one byte of a file. */
#pragma once

#include <sys/types.h>

/* Lasts until the process ends, or closes any descriptor of the file. */
int lock_announce(int fd, off_t byte);

/* A pidfd of another process that has announced itself. -ESRCH if there is none, and -EXDEV if it
 * is in a PID namespace that we cannot see. */
int lock_holder(int fd, off_t byte);
