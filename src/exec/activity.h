/* Whether a sandbox can have made a change. inotify names no writer, but one that has not been
 * scheduled since the indexes were last brought up to date made none of what they find next. */
#pragma once

#include "exec/context.h"

struct activity;

/* For a sandbox in which code may run from now on. `branch` is NULL for the workspace itself. */
struct activity *activity_new(struct context *context, struct branch *branch,
                              struct sandbox *sandbox);

/* Takes the sandbox over and ends it. It is a suspect until it has gone and the indexes have caught
 * up, and then both are freed. */
void activity_retire(struct activity *activity);

/* A run begins or ends, so it is awake and may soon sleep. */
void activity_wake(struct activity *activity);
void activity_begin_run(struct activity *activity); /* the same */

/* Looks now, rather than in a moment. */
bool activity_is_asleep(struct activity *activity);

/* All code in it had ended for good before the context was last synced. */
void activity_finish(struct activity *activity);

/* By how much the workspace and the home have grown while it was awake. */
int64_t activity_growth(struct activity *activity);

/* Whether code in any sandbox can have made what the workspace's index is finding now. */
bool activity_may_have_written(struct context *context);
