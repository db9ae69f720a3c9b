#include "mcp/methods.h"

#include "base/clock.h"
#include "mcp/elicitation.h"

static cJSON *tasks_extension(void)
{
    return object_with(MCP_KEY("tasks"), cJSON_CreateObject());
}

static void add_introduction(struct peer *peer, enum revision revision, cJSON *result)
{
    cleanup_free char *instructions = toolbox_instructions(peer->toolbox);
    cJSON *capabilities = cJSON_AddObjectToObject(result, "capabilities");

    cJSON_AddObjectToObject(capabilities, "tools");
    cJSON_AddObjectToObject(capabilities, "resources");
    if (revision >= REVISION_MODERN)
        cJSON_AddItemToObject(capabilities, "extensions", tasks_extension());
    cJSON_AddStringToObject(result, "instructions", instructions);
}

static void initialize(struct peer *peer, struct request *request, cJSON *params)
{
    enum revision revision = revision_find(json_get_string(params, "protocolVersion"));

    /* A mismatch is no error: the client is offered another revision, and decides. */
    if (revision == REVISION_NONE || revision > REVISION_LAST_LEGACY)
        revision = REVISION_LAST_LEGACY;
    peer->negotiated = revision;
    peer->offers_forms = revision_offers_forms(revision, json_get(params, "capabilities"));

    cJSON *result = object_with("protocolVersion", cJSON_CreateString(revision_name(revision)));
    cJSON_AddItemToObject(result, "serverInfo", server_identity());
    add_introduction(peer, revision, result);
    request_reply(request, result);
}

static void discover(struct peer *peer, struct request *request, maybe_unused cJSON *params)
{
    cJSON *result = object_with("supportedVersions", revision_names());

    add_introduction(peer, request->revision, result);
    request_reply_uncached(request, result);
}

static void ping(maybe_unused struct peer *peer, struct request *request,
                 maybe_unused cJSON *params)
{
    request_reply(request, cJSON_CreateObject());
}

/* NULL, having answered the request, if it is not a string. */
static const char *require_string(struct request *request, const cJSON *params, const char *key)
{
    const char *value = json_get_string(params, key);

    if (!value)
        request_fail(request, RPC_INVALID_PARAMS, "params.%s must be given, as a string.", key);
    return value;
}

static void list_tools(struct peer *peer, struct request *request, maybe_unused cJSON *params)
{
    cJSON *tools = toolbox_list(peer->toolbox);

    revision_trim_tools(request->revision, tools);
    request_reply_uncached(request, object_with("tools", tools));
}

static void call_tool(struct peer *peer, struct request *request, cJSON *params)
{
    const cJSON *arguments = json_get(params, "arguments");

    if (arguments && !cJSON_IsNull(arguments) && !cJSON_IsObject(arguments))
        request_fail(request, RPC_INVALID_PARAMS, "params.arguments must be an object.");
    else if (require_string(request, params, "name") &&
             !elicitation_take_retry(&peer->calls, request, params))
        calls_add(&peer->calls, request, params);
}

static void reply_with_resources(struct request *request, const char *key, cJSON *resources)
{
    revision_trim_resources(request->revision, resources);
    request_reply_uncached(request, object_with(key, resources));
}

static void list_resources(struct peer *peer, struct request *request, maybe_unused cJSON *params)
{
    /* There, the list may not change because of other calls. The template still leads to each. */
    reply_with_resources(request, "resources",
                         request->revision >= REVISION_MODERN
                             ? cJSON_CreateArray()
                             : toolbox_list_resources(peer->toolbox));
}

static void list_templates(struct peer *peer, struct request *request, maybe_unused cJSON *params)
{
    reply_with_resources(request, "resourceTemplates",
                         toolbox_list_resource_templates(peer->toolbox));
}

static void read_resource(struct peer *peer, struct request *request, cJSON *params)
{
    const char *uri = require_string(request, params, "uri");
    if (!uri)
        return;

    cJSON *contents = toolbox_read_resource(peer->toolbox, uri);
    if (contents)
        reply_with_resources(request, "contents", contents);
    else
        request_fail_with(request,
                          request->revision >= REVISION_MODERN ? RPC_INVALID_PARAMS
                                                               : RPC_LEGACY_RESOURCE_NOT_FOUND,
                          "There is no such resource. Only the output of recent runs is kept.",
                          object_with("uri", cJSON_CreateString(uri)));
}

/* No list ever changes, so nothing is accepted and nothing follows. The request stays open. */
static void listen_for_changes(maybe_unused struct peer *peer, struct request *request,
                               cJSON *params)
{
    if (!cJSON_IsObject(json_get(params, "notifications"))) {
        request_fail(request, RPC_INVALID_PARAMS,
                     "params.notifications must be given, as an object.");
        return;
    }

    cJSON *accepted = object_with("notifications", cJSON_CreateObject());
    cJSON_AddItemToObject(accepted, "_meta",
                          object_with(MCP_KEY("subscriptionId"), cJSON_CreateRaw(request->id)));
    request_notify(request, "notifications/subscriptions/acknowledged", accepted);
}

/* NULL, having answered the request, if it names none. */
static struct task *require_task(struct peer *peer, struct request *request, const cJSON *params)
{
    if (!request->offers_tasks) {
        request_fail_with(
            request, RPC_MISSING_CAPABILITY,
            "This request's clientCapabilities must declare the tasks extension.",
            object_with("requiredCapabilities", object_with("extensions", tasks_extension())));
        return NULL;
    }

    const char *id = require_string(request, params, "taskId");
    if (!id)
        return NULL;

    struct task *task = tasks_find(&peer->tasks, id, now_ms());
    if (!task)
        request_fail(
            request, RPC_INVALID_PARAMS,
            "There is no task \"%.64s\". It may have expired, or the server has restarted.", id);
    return task;
}

static void get_task(struct peer *peer, struct request *request, cJSON *params)
{
    struct task *task = require_task(peer, request, params);

    if (task)
        request_reply(request, task_describe(task));
}

static void cancel_task(struct peer *peer, struct request *request, cJSON *params)
{
    struct task *task = require_task(peer, request, params);

    if (!task)
        return;
    task_cancel(task);
    request_reply(request, cJSON_CreateObject());
}

static void update_task(struct peer *peer, struct request *request, cJSON *params)
{
    struct task *task = require_task(peer, request, params);

    if (!task)
        return;
    elicitation_take_update(&peer->calls, task, params);
    request_reply(request, cJSON_CreateObject());
}

static const struct method methods[] = {
    { "initialize", initialize, METHOD_LEGACY | METHOD_OPENING | METHOD_UNBATCHED },
    { "ping", ping, METHOD_LEGACY | METHOD_OPENING },
    { "server/discover", discover, METHOD_MODERN | METHOD_PROBE },
    { "tools/list", list_tools, METHOD_LEGACY | METHOD_MODERN | METHOD_PAGED },
    { "tools/call", call_tool, METHOD_LEGACY | METHOD_MODERN },
    { "resources/list", list_resources, METHOD_LEGACY | METHOD_MODERN | METHOD_PAGED },
    { "resources/templates/list", list_templates, METHOD_LEGACY | METHOD_MODERN | METHOD_PAGED },
    { "resources/read", read_resource, METHOD_LEGACY | METHOD_MODERN },
    { "subscriptions/listen", listen_for_changes, METHOD_MODERN },
    { "tasks/get", get_task, METHOD_MODERN },
    { "tasks/cancel", cancel_task, METHOD_MODERN },
    { "tasks/update", update_task, METHOD_MODERN },
};

const struct method *method_find(const char *name)
{
    ARRAY_FOREACH(method, methods)
        if (streq(method->name, name))
            return method;
    return NULL;
}
