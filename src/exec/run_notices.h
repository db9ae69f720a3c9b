/* Notices about the workspace and the set-up. They go with a run, since that is all the model sees.
 */
#pragma once

#include "exec/context.h"
#include "exec/run.h"

#define NO_MODULE_NAMED "No module named"

/* Looks in the workspace for the cause of what a run complains of: a module of the project's own,
 * which no installing would bring, or a hard link. Call it while the run's branch is still held.
 * Sets `lacks_own_module` and `is_explained`. */
void run_notices_explain(struct context *context, const struct branch *branch, struct run *run);

/* Says what is amiss with the set-up, in a run that has just ended. */
void run_notices_warn(struct context *context, struct run *run);

/* Before the code is sent, for a failure that would leave no trace. */
void run_notices_anticipate(struct context *context, struct run *run);
