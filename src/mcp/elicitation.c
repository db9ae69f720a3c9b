#include "mcp/elicitation.h"

#include "base/clock.h"
#include "mcp/call.h"

#include <math.h>

#define METHOD "elicitation/create"

/* Under the ticket, so that an answer to an earlier question can never count for this one. */
static cJSON *input_requests(const struct call *call)
{
    cJSON *request = object_with("method", cJSON_CreateString(METHOD));

    cJSON_AddItemToObject(request, "params", cJSON_Duplicate(call->question->form, true));
    return object_with(call->ticket, request);
}

static void require_input(const struct call *call, struct request *request)
{
    cJSON *result = object_with("resultType", cJSON_CreateString("input_required"));

    cJSON_AddItemToObject(result, "inputRequests", input_requests(call));
    cJSON_AddStringToObject(result, "requestState", call->ticket);
    request_reply(request, result);
}

static bool withdraw(struct call *call)
{
    if (call->state == CALL_SUSPENDED)
        return false;
    call_take_question(call);
    if (call->state == CALL_TASK)
        task_require_input(call->task, NULL);
    else
        request_notify(&call->request, "notifications/cancelled",
                       object_with("requestId", cJSON_CreateString(call->ticket)));
    return true;
}

bool elicitation_ask(struct tool_call *tool, struct question *question)
{
    struct call *call = container_of(tool, struct call, tool);
    struct calls *calls = call->calls;

    if (!question)
        return withdraw(call);
    if (calls->has_no_input || calls->asking_count == ELICITATION_MAX_OPEN ||
        (call->state != CALL_TASK && !call->request.offers_forms))
        return false;

    call->question = question;
    call->asked_at = now_ms();
    random_id(call->ticket, sizeof call->ticket);
    LIST_INSERT_HEAD(&calls->asking, call, asking_link);
    calls->asking_count++;

    if (call->state == CALL_TASK) {
        task_require_input(call->task, input_requests(call));
    } else if (call->request.revision >= REVISION_MODERN) {
        require_input(call, &call->request);
        call_set_state(call, CALL_SUSPENDED);
    } else {
        cJSON *form = cJSON_Duplicate(question->form, true);

        revision_trim_form(call->request.revision, form);
        request_ask(&call->request, call->ticket, METHOD, form);
    }
    return true;
}

/* The call may be gone afterwards, or be asking again. */
static void pass_on(struct call *call, const cJSON *result)
{
    struct question *question = call_take_question(call);

    if (call->state == CALL_TASK)
        task_require_input(call->task, NULL);
    question->on_answer(question, result);
}

static struct call *find(const struct calls *calls, enum call_state state, const char *ticket)
{
    struct call *call;

    LIST_FOREACH(call, &calls->asking, asking_link)
        if (call->state == state && streq(call->ticket, ticket))
            break;
    return call;
}

void elicitation_take_response(struct calls *calls, const cJSON *message)
{
    struct call *call = find(calls, CALL_RUNNING, json_get_string(message, "id") ?: "");

    if (call)
        pass_on(call, json_get(message, "result"));
}

static const cJSON *response_to(const struct call *call, const cJSON *params)
{
    return json_get(json_get(params, "inputResponses"), call->ticket);
}

void elicitation_take_update(struct calls *calls, const struct task *task, const cJSON *params)
{
    struct call *call;

    LIST_FOREACH(call, &calls->asking, asking_link)
        if (call->task == task)
            break;
    if (call && response_to(call, params))
        pass_on(call, response_to(call, params));
}

static bool repeats(const struct call *call, const cJSON *params)
{
    return streq(json_get_string(call->params, "name"), json_get_string(params, "name")) &&
           cJSON_Compare(json_get(call->params, "arguments"), json_get(params, "arguments"), true);
}

bool elicitation_take_retry(struct calls *calls, struct request *request, const cJSON *params)
{
    const char *ticket = json_get_string(params, "requestState");
    const cJSON *responses = json_get(params, "inputResponses");
    struct call *call = find(calls, CALL_SUSPENDED, ticket ?: "");

    if (!ticket && !(responses && responses->child))
        return false;
    if (!call || !repeats(call, params)) {
        request_fail(
            request, RPC_INVALID_PARAMS,
            "This retry's requestState is missing, used, expired or for other arguments. "
            "Its code was not run again, and `codecell log` shows how the first run ended.");
    } else if (!response_to(call, params)) {
        require_input(call, request);
    } else {
        call->request = request_take(request);
        call->progress_token = json_echo(json_get(json_get(params, "_meta"), "progressToken"));
        call_set_state(call, CALL_RUNNING);
        pass_on(call, response_to(call, params));
    }
    return true;
}

void elicitation_expire(struct calls *calls, double now)
{
    for (struct call *call = LIST_FIRST(&calls->asking); call;) {
        if (call->state == CALL_SUSPENDED && now - call->asked_at > ELICITATION_RETRY_MS) {
            /* Which may end other calls too. */
            call_cancel(call);
            call = LIST_FIRST(&calls->asking);
        } else {
            call = LIST_NEXT(call, asking_link);
        }
    }
}

void elicitation_give_up(struct calls *calls)
{
    calls->has_no_input = true;
    elicitation_expire(calls, INFINITY);
    for (struct call *call; (call = LIST_FIRST(&calls->asking));)
        pass_on(call, NULL);
}
