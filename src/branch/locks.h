/* The locks by which processes share a branch's folder. A lock ends with its process, so a crash
 * leaves none behind. */
#pragma once

#include "branch/folder.h"

/* The gate is held by whoever opens, applies or discards the branch. folder_enter() waits for it,
 * and creates the branch's directory if need be; folder_try_gate() fails with -EAGAIN, or with
 * -ENOENT if the branch has gone meanwhile. */
int folder_enter(struct folder *folder, const char *shelf, const char *name, struct error *err);
int folder_try_gate(struct folder *folder);
void folder_leave_gate(struct folder *folder);

/* Marks the calling process as one of the branch's holders, until it closes the folder. */
int folder_add_holder(struct folder *folder);

/* A pidfd of any other holder; -ESRCH if there is none, or -EXDEV if it is in another container. */
int folder_find_holder(const struct folder *folder);

/* Whether this folder has runs going, and whether any other has. */
void folder_set_busy(struct folder *folder, bool busy);
bool folder_is_busy(const struct folder *folder);

/* When the branch last went from idle to busy, in microseconds. */
int64_t folder_busy_since(const struct folder *folder);
