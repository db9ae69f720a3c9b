/* Takes runs, one at a time, through an instance: starts each, enforces its deadline and the
 * limits, and decides how it ended. A session's runner outlasts its instances. */
#pragma once

#include "exec/consent.h"
#include "exec/spare.h"

struct runner;

/* The run has its final status. The runner is idle, and may be freed from within. */
typedef void runner_done_fn(void *data, struct runner *runner, struct run *run);

/* The same for all of an engine's runners, and borrowed by each. */
struct runner_options {
    struct context *context;
    struct spares *spares;
    struct run_audit *audit;
    runner_done_fn *on_done;
    void *data;
};

struct runner *runner_new(const struct runner_options *options);

/* Kills its sandbox. A run in hand is left cancelled, with no callback. */
void runner_free(struct runner *runner);

/* The run in hand, or NULL. */
struct run *runner_current(const struct runner *runner);

bool runner_has_had(const struct runner *runner, const struct run *run);
struct consent *runner_consent(struct runner *runner);

/* For an idle runner. The callback never comes from within this call or those below. */
void runner_begin(struct runner *runner, struct run *run);

/* Interrupts the run in hand, kills it a second later, and the sandbox after another. */
void runner_stop(struct runner *runner, enum run_status status);

/* Kills the sandbox at once, and so ends the run in hand as cancelled. */
void runner_abort(struct runner *runner);

/* Passes on the input that the run in hand has been given, if it has started. */
void runner_send_input(struct runner *runner);

/* Brings the changed files of the run in hand, and the news of its ports, up to date. */
void runner_peek(struct runner *runner);

/* What the sandbox of a run that has yet to start is waiting for, or NULL. Accepts NULL. */
const char *runner_progress(const struct runner *runner);

/* Whether background jobs may have changed files of which its sandbox has the only copy. */
bool runner_may_have_unsent_files(const struct runner *runner);
