/* The named sandboxes that last from call to call. */
#pragma once

#include "exec/runner.h"

struct session {
    char *name;            /* NULL once it is closed, while its last run ends */
    uint64_t conversation; /* no other sees it */
    char *branch;          /* or NULL */
    struct runner *runner;
    double used_at; /* now_ms() */
    unsigned run_count;
    struct timer expiry;
    struct sessions *table;
    TAILQ_ENTRY(session) link;
};

struct sessions {
    TAILQ_HEAD(, session) all; /* oldest first */
    const struct runner_options *runners;
};

void sessions_init(struct sessions *table, const struct runner_options *runners);
void sessions_done(struct sessions *table);

/* NULL if there is none. */
struct session *sessions_find(const struct sessions *table, uint64_t conversation,
                              const char *name);

/* At the cap it ends another conversation's idle session, or else fails, naming the sessions that
 * could be closed. */
int sessions_create(struct sessions *table, const struct run_request *request, struct session **ret,
                    struct error *err);

/* Appends the open sessions' names and how long each has been idle, for an error message. */
void sessions_describe(const struct sessions *table, uint64_t conversation, struct buf *out);

/* For a session with no run in hand. */
void session_start(struct session *session, struct run *run);

/* For when a runner has ended its run. False if it is no session's; otherwise it may be freed. */
bool sessions_note_idle(struct sessions *table, const struct runner *runner);

/* Ends its sandbox and any run in hand. Its name is free at once. */
void session_close(struct session *session);

double session_idle_seconds(const struct session *session);
