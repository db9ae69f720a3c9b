/* A request's way back to the client: alone on a line, or within the answer to its batch. */
#pragma once

#include "mcp/revision.h"
#include "rpc/transport.h"

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_LEGACY_RESOURCE_NOT_FOUND = -32002,
    RPC_MISSING_CAPABILITY = -32021,
    RPC_UNSUPPORTED_VERSION = -32022,
};

/* What all the requests of one client share. */
struct outbox {
    struct transport *transport;
    size_t batched_bytes; /* of replies that wait for the rest of their batch */
};

struct batch;

struct request {
    struct outbox *outbox;
    struct batch *batch; /* or NULL */
    char *id;            /* as JSON; NULL if it has none that can be read */
    enum revision revision;
    bool offers_tasks, offers_forms;
};

/* A batch is answered once it has been released and all its requests are done. */
struct batch *batch_new(struct outbox *outbox);
void batch_release(struct batch *batch);

/* `batch` and `id` may be NULL. A request that is done without a reply is never answered. */
struct request request_begin(struct outbox *outbox, struct batch *batch, const cJSON *id);
void request_done(struct request *request);

/* Hands a request over, leaving one that request_done() ignores. */
struct request request_take(struct request *request);

/* The JSON by which ids are compared, which the caller frees; NULL if `id` is not a valid one. */
char *request_id_text(const cJSON *id);

/* These take ownership of `result`, `data` and `params`. */
void request_reply(struct request *request, cJSON *result);
void request_reply_uncached(struct request *request, cJSON *result);
void request_fail(struct request *request, enum rpc_error code, const char *format, ...)
    printf_like(3);
void request_fail_with(struct request *request, enum rpc_error code, const char *message,
                       cJSON *data);
void request_notify(struct request *request, const char *method, cJSON *params);
/* A request of our own, or without an `id` a notification. */
void request_ask(struct request *request, const char *id, const char *method, cJSON *params);

/* An object with one member, of which it takes ownership. */
cJSON *object_with(const char *key, cJSON *value);

/* This server's name and version. */
cJSON *server_identity(void);
