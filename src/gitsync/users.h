/* Which sandboxes use a view, whatever their server. Each holds a lock on a slot in one file, in
 * which it says what it is doing. That costs a run two writes, and a kill frees the slot. */
#pragma once

#include "base/strv.h"

enum user_state {
    USER_IDLE = 'i',
    USER_HAS_JOBS = 'j', /* which may be running git */
    USER_RUNNING = 'r',
    USER_LEAVING = 'l', /* its run has ended, and so will the sandbox */
};

struct gitsync_user {
    int file; /* negative until it has joined */
    off_t slot;
};

/* `view` is the view's directory. `run` is the id to which changes are to be put down, or "". */
void gitsync_user_set(struct gitsync_user *user, const char *view, enum user_state state,
                      const char *run);

/* Zeroed is empty. */
struct gitsync_users {
    struct strv runs; /* those that a kill cut short too, the first time */
    bool are_alive, are_busy;
};

void gitsync_users_read(int view, struct gitsync_users *users);
