/* A child process run for its answer, with a time limit. */
#pragma once

#include "base/buf.h"
#include "base/child.h"

struct command;

struct command_result {
    int exit_code;
    bool timed_out;
    struct buf out, err; /* the first `max_output` bytes of each */
};

/* For a helper of ours: NULL if it succeeded, or else what it said. */
static inline const char *command_problem(const struct command_result *result)
{
    if (result->exit_code == 0)
        return NULL;
    return result->err.len ? result->err.data : "the helper was killed";
}

/* The command and its result are freed when this returns. */
typedef void command_fn(void *data, struct command_result *result);

/* As child_start(), with descriptors 1 and 2 captured whatever `spec` says of them. */
int command_start(uv_loop_t *loop, const struct child_spec *spec, unsigned timeout_ms,
                  size_t max_output, command_fn *on_done, void *data, struct command **ret);

/* Drops the callback, and lets it finish even if this process does not wait. Accepts NULL. */
void command_detach(struct command *command);

/* Kills it and drops the callback. Accepts NULL. */
void command_abandon(struct command *command);
