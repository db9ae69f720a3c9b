/* Holds a call until its run ends or its wait is over, reporting progress and putting the run's
 * questions to the person meanwhile. The wait stands still while they are asked. */
#pragma once

#include "tools/observation.h"

struct await_options {
    double seconds;
    bool owns_run; /* see struct view */
    /* Replies, or passes the call on. `request` is a copy of what await_run() was given. */
    void (*then)(struct toolbox *toolbox, struct tool_call *call, struct run *run,
                 const void *request);
    const void *request;
    size_t request_size;
};

/* `then` may be called before this returns. A run that could not start is reported here instead. */
void await_run(struct toolbox *toolbox, struct tool_call *call, struct run *run,
               const struct await_options *options);

/* The usual case: answers with the run's observation. */
void await_observation(struct toolbox *toolbox, struct tool_call *call, struct run *run,
                       double seconds, const struct view *view);

/* The run that the `run` argument names; or NULL, and the call has been refused. */
struct run *run_argument(struct toolbox *toolbox, struct tool_call *call, const cJSON *arguments);
