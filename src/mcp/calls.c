#include "mcp/calls.h"

#include "base/state.h"
#include "control/stop_switch.h"
#include "mcp/call.h"
#include "mcp/elicitation.h"

#include <math.h>

void calls_init(struct calls *calls, struct toolbox *toolbox, struct outbox *outbox,
                struct tasks *tasks)
{
    *calls = (struct calls){ .toolbox = toolbox, .outbox = outbox, .tasks = tasks };
    TAILQ_INIT(&calls->running);
    TAILQ_INIT(&calls->waiting);
}

static void on_reply(struct tool_call *tool, cJSON *result)
{
    struct call *call = container_of(tool, struct call, tool);

    if (call->state == CALL_TASK) {
        task_complete(call->task, result);
    } else {
        revision_trim_tool_result(call->request.revision, result);
        request_reply(&call->request, result);
    }
    call_free(call);
}

static void on_progress(struct tool_call *tool, double seconds, const char *message)
{
    struct call *call = container_of(tool, struct call, tool);
    double progress = round(seconds * 1000) / 1000;

    if (call->state == CALL_TASK) {
        task_set_message(call->task, message);
        return;
    }
    if (!call->progress_token || progress <= call->progress ||
        transport_is_congested(call->calls->outbox->transport))
        return;
    call->progress = progress;

    cJSON *params = object_with("progressToken", cJSON_Duplicate(call->progress_token, false));
    cJSON_AddNumberToObject(params, "progress", progress);
    if (message)
        cJSON_AddStringToObject(params, "message", message);
    revision_trim_progress(call->request.revision, params);
    request_notify(&call->request, "notifications/progress", params);
}

static bool become_task(struct tool_call *tool)
{
    struct call *call = container_of(tool, struct call, tool);

    if (call->state == CALL_TASK)
        return true;
    call->task =
        call->request.offers_tasks ? tasks_add(call->calls->tasks, call_cancel, call) : NULL;
    if (!call->task)
        return false;

    cJSON *result = task_describe(call->task);
    cJSON_AddStringToObject(result, "resultType", "task");
    request_reply(&call->request, result);
    call_set_state(call, CALL_TASK);
    return true;
}

static cJSON *stopped_result(void)
{
    cJSON *result = object_with("isError", cJSON_CreateTrue());
    cJSON *block = object_with("type", cJSON_CreateString("text"));

    cJSON_AddStringToObject(block, "text",
                            "A person ran `codecell stop` while this call waited its turn, so "
                            "nothing was done. Ask them before calling again.");
    cJSON_AddItemToArray(cJSON_AddArrayToObject(result, "content"), block);
    return result;
}

static void start(struct call *call)
{
    struct calls *calls = call->calls;
    cleanup_json cJSON *params = take_ptr(call->params);
    cJSON *arguments = json_get(params, "arguments"), *meta = json_get(params, "_meta");
    bool offers_tasks = call->request.offers_tasks;

    call_set_state(call, CALL_RUNNING);
    if (call->request.offers_forms)
        call->params = cJSON_Duplicate(params, true);
    call->progress_token = json_echo(json_get(meta, "progressToken"));
    call->tool = (struct tool_call){
        .name = json_get_string(params, "name"),
        .arguments = cJSON_IsObject(arguments) ? arguments : NULL,
        .meta = cJSON_IsObject(meta) ? meta : NULL,
        .request_id = call->request.id,
        .protocol_version = revision_name(call->request.revision),
        .reply = on_reply,
        .progress = call->progress_token || offers_tasks ? on_progress : NULL,
        .hold_open = offers_tasks ? become_task : NULL,
        .ask = call->request.offers_forms ? elicitation_ask : NULL,
    };
    if (call->stops_before != stop_switch_presses()) {
        on_reply(&call->tool, stopped_result());
    } else if (!toolbox_call(calls->toolbox, &call->tool)) {
        request_fail(&call->request, RPC_INVALID_PARAMS,
                     "There is no tool named \"%.128s\". tools/list gives their names.",
                     call->tool.name);
        call_free(call);
    }
}

void calls_advance(struct calls *calls)
{
    while (calls->waiting_count > 0 && calls->running_count < CALLS_MAX_RUNNING &&
           !transport_is_congested(calls->outbox->transport))
        start(TAILQ_FIRST(&calls->waiting));
}

/* In memory, where many small values take far more room than on the wire. */
static size_t size_of(const cJSON *value)
{
    size_t bytes = sizeof *value + strlen(value->string ?: "") + strlen(value->valuestring ?: "");

    for (const cJSON *child = value->child; child; child = child->next)
        bytes += size_of(child);
    return bytes;
}

void calls_add(struct calls *calls, struct request *request, cJSON *params)
{
    struct call *call = xnew(struct call);

    *call = (struct call){ .calls = calls, .request = request_take(request), .progress = -1 };
    call->id = state_new_id();
    call->stops_before = stop_switch_presses();
    call->params = cJSON_CreateObject();
    call->params->child = take_ptr(params->child);
    call->bytes = size_of(call->params) + strlen(call->request.id);

    call_set_state(call, CALL_WAITING);
    calls_advance(calls);
}

static struct call *find_in(const struct call_list *list, const char *id)
{
    struct call *call;

    TAILQ_FOREACH(call, list, link)
        if (streq(call->request.id, id))
            break;
    return call;
}

static struct call *find(const struct calls *calls, const char *id)
{
    return find_in(&calls->running, id) ?: find_in(&calls->waiting, id);
}

bool calls_have(const struct calls *calls, const char *id)
{
    return find(calls, id) != NULL;
}

void calls_cancel(struct calls *calls, const char *id)
{
    struct call *call = find(calls, id);

    if (call)
        call_cancel(call);
}

void calls_done(struct calls *calls)
{
    elicitation_expire(calls, INFINITY);
    /* Newest first, so that ending one call does not set off another queued behind it. */
    while (calls->waiting_count > 0)
        call_cancel(TAILQ_LAST(&calls->waiting, call_list));
    while (calls->running_count > 0)
        call_cancel(TAILQ_LAST(&calls->running, call_list));
}

bool calls_are_full(const struct calls *calls)
{
    return calls->waiting_count >= CALLS_MAX_WAITING ||
           calls->bytes + calls->outbox->batched_bytes >= CALLS_MAX_BYTES;
}

bool calls_are_answered(const struct calls *calls)
{
    return calls->running_count + calls->waiting_count == 0;
}
