/* One tool call and its states. Private to this directory. */
#pragma once

#include "mcp/calls.h"

enum call_state {
    CALL_NEW,
    CALL_WAITING, /* for its turn */
    CALL_RUNNING,
    CALL_SUSPENDED, /* its request is answered with a question, and a retry will take its place */
    CALL_TASK,      /* its request is answered, and the tool goes on */
    CALL_OVER,
};

struct call {
    unsigned id;
    enum call_state state;
    struct tool_call tool;
    struct calls *calls;
    TAILQ_ENTRY(call) link;
    struct request request;
    size_t bytes;
    unsigned stops_before; /* by `codecell stop`, when it arrived */
    cJSON *params;         /* while it waits, and for as long as a retry may have to match them */
    struct task *task;     /* once it is one */
    cJSON *progress_token;
    double progress;

    /* While the person is asked. */
    struct question *question;
    char ticket[27]; /* unguessable: the id of our request, or the retry's requestState */
    double asked_at;
    LIST_ENTRY(call) asking_link;
};

void call_set_state(struct call *call, enum call_state state);

/* Ends the wait for an answer, and returns the question. NULL if there was none. */
struct question *call_take_question(struct call *call);

/* Once the tool has replied, or has never had it. */
void call_free(struct call *call);

/* Stops the tool and frees it. `data` is the call. */
void call_cancel(void *data);
