#include "tools/await.h"
#include "tools/languages.h"
#include "tools/observation.h"
#include "tools/reply.h"

void execute_code_tool(struct toolbox *toolbox, struct tool_call *call, const cJSON *arguments)
{
    const struct limits *limits = &toolbox->profile->limits;
    /* A caller who says how long to wait expects the run to go on afterwards. */
    double usual_timeout = json_get(arguments, "wait") ? limits->max_timeout : limits->timeout;
    struct run_request request = {
        .code = json_get_string(arguments, "code"),
        .input = json_get_string(arguments, "stdin"),
        .interactive = flag_argument(arguments, "interactive"),
        .timeout = number_argument(arguments, "timeout", usual_timeout),
        .session = json_get_string(arguments, "session"),
        .conversation = call->caller.conversation,
        .branch = json_get_string(arguments, "branch"),
        .traceparent = *call->traceparent ? call->traceparent : NULL,
    };
    struct error err;
    struct run *run;

    languages_choose(toolbox->profile, json_get_string(arguments, "language"), &request);
    if (engine_submit(toolbox->engine, &request, &run, &err) < 0) {
        reply_refusal(call, "%s", err.text);
        return;
    }

    struct view view = {
        .max_output = (size_t)number_argument(arguments, "max_output", 0),
        .owns_run = true,
    };
    await_observation(toolbox, call, run,
                      number_argument(arguments, "wait", toolbox->options.default_wait), &view);
}
