/* The client's side of one MCP server on stdio. It is started on first use, and again after it has
 * failed. We offer it no roots, sampling or elicitation. */
#pragma once

#include "base/timer.h"
#include "bridge/entry.h"

#include <sys/queue.h>

#define TOOL_SERVER_MAX_IN_FLIGHT 32

struct tool_server;

/* Embedded by its owner, who sets the first three. No callback follows on_done or a cancellation.
 */
struct tool_request {
    bool is_call; /* and so needs room among those in flight */
    /* The tools are known. The owner may now call tool_server_call(). */
    void (*on_ready)(struct tool_request *request, const cJSON *tools);
    /* `result` is valid JSON without secrets. It is NULL if `why` has a sentence instead. */
    void (*on_done)(struct tool_request *request, const char *result, size_t len, const char *why);

    struct tool_server *server; /* while it waits or is in flight */
    uint64_t id;                /* once it is in flight */
    bool is_redacted;           /* of its result */
    struct timer deadline;
    TAILQ_ENTRY(tool_request) link;
};

/* Borrows `entry`, whose key is its name, `places` and `dir`, beneath which it starts. */
struct tool_server *tool_server_new(uv_loop_t *loop, const cJSON *entry,
                                    const struct entry_places *places, const char *dir);

/* No request may be left. */
void tool_server_free(struct tool_server *server);

const cJSON *tool_server_entry(const struct tool_server *server);

/* Starts it if need be. False if its last start took too long, and so may this one. */
bool tool_server_prepare(struct tool_server *server);

/* Either callback may come from within. */
void tool_server_await(struct tool_server *server, struct tool_request *request);

/* `arguments` is a JSON object that has been checked, with no line break. `traceparent` may be
 * NULL. Returns the revision that the server speaks. */
const char *tool_server_call(struct tool_server *server, struct tool_request *request,
                             const char *tool, const char *arguments, const char *traceparent);

/* Harmless for one that neither waits nor is in flight. */
void tool_server_cancel(struct tool_request *request);
