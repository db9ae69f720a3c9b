#include "mcp/request.h"

#include "base/version.h"

#include <stdarg.h>
#include <stdio.h>

/* Past this, the results still to come in a batch are replaced by errors. */
#define BATCH_MAX_BYTES (16 * MIB)

struct batch {
    struct outbox *outbox;
    unsigned holders;
    struct buf replies; /* the array so far, unclosed */
};

struct batch *batch_new(struct outbox *outbox)
{
    struct batch *batch = xnew(struct batch);

    *batch = (struct batch){ .outbox = outbox, .holders = 1 };
    return batch;
}

void batch_release(struct batch *batch)
{
    if (--batch->holders > 0)
        return;
    batch->outbox->batched_bytes -= batch->replies.len;
    if (batch->replies.len > 0) {
        buf_add_str(&batch->replies, "]\n");
        transport_send(batch->outbox->transport, batch->replies.data, batch->replies.len);
    }
    buf_done(&batch->replies);
    free(batch);
}

char *request_id_text(const cJSON *id)
{
    cleanup_json cJSON *exact = json_echo(id);

    return exact ? json_print(exact) : NULL;
}

struct request request_begin(struct outbox *outbox, struct batch *batch, const cJSON *id)
{
    if (batch)
        batch->holders++;
    return (struct request){ .outbox = outbox, .batch = batch, .id = request_id_text(id) };
}

void request_done(struct request *request)
{
    if (request->batch)
        batch_release(request->batch);
    free(request->id);
    *request = (struct request){ 0 };
}

struct request request_take(struct request *request)
{
    struct request taken = *request;

    *request = (struct request){ 0 };
    return taken;
}

cJSON *object_with(const char *key, cJSON *value)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToObject(object, key, value);
    return object;
}

cJSON *server_identity(void)
{
    cJSON *identity = object_with("name", cJSON_CreateString("codecell"));

    cJSON_AddStringToObject(identity, "version", CODECELL_VERSION);
    return identity;
}

/* Takes ownership of `message`. */
static void send_message(struct outbox *outbox, struct batch *batch, cJSON *message)
{
    cleanup_free char *text = json_print(message);
    size_t len = strlen(text);

    cJSON_Delete(message);
    if (batch) {
        buf_add_char(&batch->replies, batch->replies.len == 0 ? '[' : ',');
        buf_add(&batch->replies, text, len);
        outbox->batched_bytes += len + 1;
    } else {
        text[len] = '\n';
        transport_send(outbox->transport, text, len + 1);
    }
}

static void respond(struct request *request, const char *outcome, cJSON *body)
{
    cJSON *message = object_with("jsonrpc", cJSON_CreateString("2.0"));

    /* An unreadable id is left out: no revision allows null. */
    if (request->id)
        cJSON_AddRawToObject(message, "id", request->id);
    cJSON_AddItemToObject(message, outcome, body);
    send_message(request->outbox, request->batch, message);
}

void request_reply(struct request *request, cJSON *result)
{
    if (request->batch && request->batch->replies.len > BATCH_MAX_BYTES) {
        cJSON_Delete(result);
        request_fail(request, RPC_INTERNAL_ERROR,
                     "The request was carried out, but the replies to its batch exceed %s. Send "
                     "smaller batches.",
                     size_text(BATCH_MAX_BYTES).text);
        return;
    }
    if (request->revision >= REVISION_MODERN) {
        cJSON *meta = json_get(result, "_meta") ?: cJSON_AddObjectToObject(result, "_meta");

        cJSON_AddItemToObject(meta, MCP_KEY("serverInfo"), server_identity());
        if (!json_get(result, "resultType"))
            cJSON_AddStringToObject(result, "resultType", "complete");
    }
    respond(request, "result", result);
}

void request_reply_uncached(struct request *request, cJSON *result)
{
    if (request->revision >= REVISION_MODERN) {
        cJSON_AddNumberToObject(result, "ttlMs", 0);
        cJSON_AddStringToObject(result, "cacheScope", "private");
    }
    request_reply(request, result);
}

void request_fail_with(struct request *request, enum rpc_error code, const char *message,
                       cJSON *data)
{
    cJSON *error = object_with("code", cJSON_CreateNumber(code));

    cJSON_AddStringToObject(error, "message", message);
    if (data)
        cJSON_AddItemToObject(error, "data", data);
    respond(request, "error", error);
}

void request_fail(struct request *request, enum rpc_error code, const char *format, ...)
{
    char message[512];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    request_fail_with(request, code, message, NULL);
}

void request_ask(struct request *request, const char *id, const char *method, cJSON *params)
{
    cJSON *message = object_with("jsonrpc", cJSON_CreateString("2.0"));

    if (id)
        cJSON_AddStringToObject(message, "id", id);
    cJSON_AddStringToObject(message, "method", method);
    cJSON_AddItemToObject(message, "params", params);
    send_message(request->outbox, NULL, message);
}

void request_notify(struct request *request, const char *method, cJSON *params)
{
    request_ask(request, NULL, method, params);
}
