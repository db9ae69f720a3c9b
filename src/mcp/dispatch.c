#include "mcp/dispatch.h"

#include "mcp/elicitation.h"

#define BATCH_MAX_MESSAGES 1024

static bool is_absent(const cJSON *value)
{
    return !value || cJSON_IsNull(value);
}

static void refuse_version(struct request *request, const char *requested)
{
    cJSON *data = object_with("supported", revision_names());

    cJSON_AddStringToObject(data, "requested", requested);
    request_fail_with(request, RPC_UNSUPPORTED_VERSION, "This protocol version is not supported.",
                      data);
}

/* For a request that names its own revision. False, having answered it, if it does so wrongly. */
static bool adopt_stated_revision(struct request *request, const cJSON *meta)
{
    const char *version = json_get_string(meta, MCP_KEY("protocolVersion"));
    const cJSON *capabilities = json_get(meta, MCP_KEY("clientCapabilities"));

    request->revision = revision_find(version);
    if (version && request->revision == REVISION_NONE) {
        refuse_version(request, version);
        return false;
    }
    if (!version || !cJSON_IsObject(capabilities)) {
        request_fail(request, RPC_INVALID_PARAMS,
                     "params._meta needs the string %s and the object %s.",
                     MCP_KEY("protocolVersion"), MCP_KEY("clientCapabilities"));
        return false;
    }
    request->offers_tasks =
        request->revision >= REVISION_MODERN &&
        cJSON_IsObject(json_get(json_get(capabilities, "extensions"), MCP_KEY("tasks")));
    request->offers_forms = revision_offers_forms(request->revision, capabilities);
    return true;
}

/* NULL, having answered the request, if it may not call that method. */
static const struct method *choose_method(struct request *request, const char *name,
                                          const cJSON *params)
{
    const struct method *method = method_find(name);
    unsigned flags = method ? method->flags : 0;
    unsigned era = request->revision >= REVISION_MODERN ? METHOD_MODERN : METHOD_LEGACY;
    const cJSON *cursor = json_get(params, "cursor");

    if (request->revision == REVISION_NONE && !(flags & METHOD_OPENING))
        request_fail(request, RPC_INVALID_PARAMS,
                     "No protocol version is in force. Send initialize first, or put %s and %s in "
                     "params._meta.",
                     MCP_KEY("protocolVersion"), MCP_KEY("clientCapabilities"));
    else if (!(flags & era))
        request_fail(request, RPC_METHOD_NOT_FOUND, "This server has no method \"%.128s\" in %s.",
                     name, revision_name(request->revision));
    else if (request->batch &&
             ((flags & METHOD_UNBATCHED) || !revision_has_batches(request->revision)))
        request_fail(request, RPC_INVALID_REQUEST, "This request may not be part of a batch.");
    else if ((flags & METHOD_PAGED) && !is_absent(cursor))
        request_fail(request, RPC_INVALID_PARAMS, "The cursor is unknown: this list has one page.");
    else
        return method;
    return NULL;
}

static void serve(struct peer *peer, struct request *request, const char *name, cJSON *params)
{
    const cJSON *meta = json_get(params, "_meta");

    request->revision = peer->negotiated;
    request->offers_forms = peer->offers_forms;
    if (json_get(meta, MCP_KEY("protocolVersion")) && !adopt_stated_revision(request, meta))
        return;

    const struct method *method = choose_method(request, name, params);
    if (!method)
        return;
    method->handle(peer, request, params);
    if (!(method->flags & METHOD_PROBE))
        toolbox_warm_up(peer->toolbox);
}

static void take_notification(struct peer *peer, const char *name, const cJSON *params)
{
    if (!streq(name, "notifications/cancelled"))
        return;

    cleanup_free char *id = request_id_text(json_get(params, "requestId"));
    if (id)
        calls_cancel(&peer->calls, id);
}

/* What makes a message no valid request, or NULL. */
static const char *find_fault(const struct peer *peer, const struct request *request,
                              const cJSON *message)
{
    if (!cJSON_IsObject(message))
        return "A request must be a JSON object.";
    if (!json_get_string(message, "method"))
        return "A request needs a method, as a string.";
    if (!request->id)
        return "A request's id must be a string or an integer.";
    if (!streq(json_get_string(message, "jsonrpc") ?: "", "2.0"))
        return "A request needs \"jsonrpc\": \"2.0\".";
    if (calls_have(&peer->calls, request->id))
        return "An earlier request with this id is still unanswered. Give each its own.";
    return NULL;
}

static void take_message(struct peer *peer, struct batch *batch, cJSON *message)
{
    const char *name = json_get_string(message, "method");
    cJSON *id = json_get(message, "id"), *params = json_get(message, "params");

    /* Even if it is unasked for: answering it could start an endless exchange of errors. */
    if (!name && (json_get(message, "result") || json_get(message, "error"))) {
        elicitation_take_response(&peer->calls, message);
        return;
    }
    if (name && !id) {
        take_notification(peer, name, params);
        return;
    }

    cleanup(request_done) struct request request = request_begin(&peer->outbox, batch, id);
    const char *fault = find_fault(peer, &request, message);

    if (fault)
        request_fail(&request, RPC_INVALID_REQUEST, "%s", fault);
    else if (!is_absent(params) && !cJSON_IsObject(params))
        request_fail(&request, RPC_INVALID_PARAMS, "params must be an object.");
    else
        serve(peer, &request, name, is_absent(params) ? NULL : params);
}

static void take_batch(struct peer *peer, cJSON *messages)
{
    struct request anonymous = { .outbox = &peer->outbox };

    if (!revision_has_batches(peer->negotiated)) {
        request_fail(&anonymous, RPC_INVALID_REQUEST,
                     "Only revision 2025-03-26 has batches. Send one request a line.");
        return;
    }
    if (!messages->child || cJSON_GetArraySize(messages) > BATCH_MAX_MESSAGES) {
        request_fail(&anonymous, RPC_INVALID_REQUEST, "A batch must hold from 1 to %d messages.",
                     BATCH_MAX_MESSAGES);
        return;
    }

    struct batch *batch = batch_new(&peer->outbox);
    for (cJSON *message = messages->child; message; message = message->next)
        take_message(peer, batch, message);
    batch_release(batch);
}

void dispatch_line(struct peer *peer, const struct framed_line *line)
{
    struct request anonymous = { .outbox = &peer->outbox };
    struct json_problem problem;

    if (line->too_long) {
        request_fail(&anonymous, RPC_INVALID_REQUEST,
                     "The line is longer than %zu MiB. Put large data in a file in the workspace.",
                     FRAMER_MAX_LINE / MIB);
        return;
    }

    cleanup_json cJSON *message = json_parse(line->text, line->len, &problem);
    if (cJSON_IsArray(message))
        take_batch(peer, message);
    else if (message)
        take_message(peer, NULL, message);
    else if (problem.over_limit)
        request_fail(&anonymous, RPC_INVALID_REQUEST, "The message has %s.", problem.cause);
    else
        request_fail(&anonymous, RPC_PARSE_ERROR, "The line is not JSON: %s, at column %zu.",
                     problem.cause, problem.column);
}
