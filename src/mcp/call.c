#include "mcp/call.h"

#include "base/state.h"

static const struct state states[] = {
    [CALL_NEW] = { "new", STATE_BIT(CALL_WAITING) },
    [CALL_WAITING] = { "waiting", STATE_BIT(CALL_RUNNING) | STATE_BIT(CALL_OVER) },
    [CALL_RUNNING] = { "running",
                       STATE_BIT(CALL_SUSPENDED) | STATE_BIT(CALL_TASK) | STATE_BIT(CALL_OVER) },
    [CALL_SUSPENDED] = { "suspended", STATE_BIT(CALL_RUNNING) | STATE_BIT(CALL_OVER) },
    [CALL_TASK] = { "task", STATE_BIT(CALL_OVER) },
    [CALL_OVER] = { "over" },
};

/* Only while it waits or runs does a call have a place in a list, and its request. */
void call_set_state(struct call *call, enum call_state state)
{
    struct calls *calls = call->calls;
    enum call_state old = call->state;

    state_check_move(&(struct state_machine){ "call", states }, call->id, old, state,
                     call->request.id);
    call->state = state;
    if (old == CALL_WAITING) {
        TAILQ_REMOVE(&calls->waiting, call, link);
        calls->waiting_count--;
    } else if (old == CALL_RUNNING) {
        TAILQ_REMOVE(&calls->running, call, link);
        calls->running_count--;
    }

    if (state == CALL_WAITING) {
        TAILQ_INSERT_TAIL(&calls->waiting, call, link);
        calls->waiting_count++;
        calls->bytes += call->bytes;
    } else if (state == CALL_RUNNING) {
        TAILQ_INSERT_TAIL(&calls->running, call, link);
        calls->running_count++;
    } else {
        calls->bytes -= call->bytes;
        call->bytes = 0;
        request_done(&call->request);
        cJSON_Delete(take_ptr(call->progress_token));
        transport_wake(calls->outbox->transport);
    }
}

struct question *call_take_question(struct call *call)
{
    if (call->question) {
        LIST_REMOVE(call, asking_link);
        call->calls->asking_count--;
    }
    return take_ptr(call->question);
}

void call_free(struct call *call)
{
    call_set_state(call, CALL_OVER);
    cJSON_Delete(call->params);
    free(call);
}

void call_cancel(void *data)
{
    struct call *call = data;

    if (call->state != CALL_WAITING)
        call->tool.cancel(&call->tool);
    call_take_question(call);
    call_free(call);
}
