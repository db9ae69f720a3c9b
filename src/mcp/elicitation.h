/* Puts a tool's question to the person, in the way that its call allows: as a request of ours in
 * the legacy era; in the modern one as a result, which the client answers by retrying the call; or
 * as the state of a task. */
#pragma once

#include "mcp/calls.h"

#define ELICITATION_MAX_OPEN 32
#define ELICITATION_RETRY_MS (3600 * 1000) /* for which a call waits to be retried */

/* As `ask` in struct tool_call. */
bool elicitation_ask(struct tool_call *tool, struct question *question);

/* For a response from the client. */
void elicitation_take_response(struct calls *calls, const cJSON *message);

/* For the params of tasks/update. */
void elicitation_take_update(struct calls *calls, const struct task *task, const cJSON *params);

/* False unless the params of tools/call are a retry's. If they are, the request is answered or
 * taken, and no tool is started for it. */
bool elicitation_take_retry(struct calls *calls, struct request *request, const cJSON *params);

/* Cancels the calls whose retry is overdue at `now`, a time of now_ms(). */
void elicitation_expire(struct calls *calls, double now);

/* For when input has ended: no question will be answered, and none is asked any more. */
void elicitation_give_up(struct calls *calls);
