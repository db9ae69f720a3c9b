/* The tools and resources on offer, in the shapes of the newest MCP revision. Whoever carries them
 * to a client trims them for an older one. JSON returned is the caller's. */
#pragma once

#include "base/json.h"
#include "telemetry/trace_context.h"

struct toolbox;
struct engine;

/* Who makes a call, which decides what it may do. Zeroed is a model. */
struct caller {
    bool is_person;        /* may apply a branch that awaits review, and undo under that profile */
    uint64_t conversation; /* whose sessions it sees. Set by the toolbox */
};

/* A form for the person, which is the tool's until it is answered or withdrawn. */
struct question {
    cJSON *form; /* the params of elicitation/create */
    /* `result` is the client's, unchecked; NULL if there will be none. The tool may reply or ask
     * again from within. */
    void (*on_answer)(struct question *question, const cJSON *result);
};

/* One call in flight. The caller owns it and keeps it alive until `reply`, or until it has called
 * `cancel`. */
struct tool_call {
    struct caller caller;

    /* Set with it. These five need last only until toolbox_call() returns. */
    const char *name;
    const cJSON *arguments; /* an object, or NULL */
    const cJSON *meta;      /* the request's _meta, or NULL */
    const char *request_id; /* as JSON; NULL, like the next, from the command line */
    const char *protocol_version;

    /* Set by the toolbox: what code gets as TRACEPARENT, or "" for none. */
    char traceparent[TRACEPARENT_SIZE];

    /* Called once, possibly before toolbox_call() returns, with `content`, `isError` and maybe
     * `structuredContent`. Takes ownership of the result. */
    void (*reply)(struct tool_call *call, cJSON *result);

    /* Called about once a second while work goes on; `seconds` rises. May be NULL. */
    void (*progress)(struct tool_call *call, double seconds, const char *message);

    /* Called when a run outlasts its wait. True if the caller can hold the call open regardless,
     * as a task; `reply` then comes when the run ends. May be NULL. */
    bool (*hold_open)(struct tool_call *call);

    /* Puts a question to the person, or with NULL withdraws it. False if that cannot be done. The
     * tool does not reply while a question stands. May be NULL. */
    bool (*ask)(struct tool_call *call, struct question *question);

    /* Set by the tool whenever toolbox_call() returns without having replied. Stops the work; no
     * callback follows. */
    void (*cancel)(struct tool_call *call);
    void *tool_data;
};

/* What one client needs done otherwise. Zeroed is nothing. */
struct client_traits {
    double max_wait;              /* seconds, beyond which it would cancel the call */
    size_t max_output;            /* characters, beyond which it would cut the result itself */
    bool hides_tasks;             /* from the model, which then cannot follow or stop the run */
    bool garbles_errors;          /* so only a call that did nothing is one */
    const char *conversation_key; /* in _meta, where conversations share the server */
    const char *load_key;         /* in a tool's _meta, to have it in view from the start */
    const char *advice;           /* a sentence on calling tools there */
};

struct toolbox_options {
    double default_wait; /* seconds */
    bool structured;     /* results have structuredContent as well as text */
    bool single_call;    /* no other call will follow */
    struct client_traits client;

    /* Of the file that the code of that one call is from. Either may be NULL. */
    const char *path;
    const struct profile_language *interpreter;
};

struct toolbox *toolbox_new(struct engine *engine, const struct toolbox_options *options);
void toolbox_free(struct toolbox *toolbox);

/* For the one call that is to come. Borrows both. */
void toolbox_set_script(struct toolbox *toolbox, const char *path,
                        const struct profile_language *interpreter);

/* Says that a client means to stay, so that a sandbox is worth starting ahead. Cheap to repeat. */
void toolbox_warm_up(struct toolbox *toolbox);

/* The caller frees it. */
char *toolbox_instructions(struct toolbox *toolbox);

/* An array of tools. */
cJSON *toolbox_list(struct toolbox *toolbox);

/* False, with no callback, if there is no such tool. */
bool toolbox_call(struct toolbox *toolbox, struct tool_call *call);

/* Arrays of resources and of resource templates. */
cJSON *toolbox_list_resources(struct toolbox *toolbox);
cJSON *toolbox_list_resource_templates(struct toolbox *toolbox);

/* An array of contents, or NULL if there is no such resource. */
cJSON *toolbox_read_resource(struct toolbox *toolbox, const char *uri);
