#include "tools/await.h"
#include "tools/code_text.h"
#include "tools/languages.h"
#include "tools/observation.h"
#include "tools/reply.h"

/* A fence's tag stands in for a missing `language`. */
static int read_code(const struct toolbox *toolbox, const char *language, char *code,
                     struct run_request *request, struct error *err)
{
    const struct profile *profile = toolbox->profile;
    cleanup_free char *tag = code_take_fence(code);

    if (!language && tag && profile->sandbox.subprocesses)
        language = languages_find(profile, tag);
    languages_choose(profile, language, request);
    /* A profile's own command gets a copy, since it may write beside its file. */
    if (!request->script || request->kernel != KERNEL_BASH)
        request->path = toolbox->options.path;
    request->script = toolbox->options.interpreter ?: request->script;
    if (request->kernel == KERNEL_PYTHON)
        code_dedent_python(code);
    if (request->kernel != KERNEL_BASH ||
        (request->script && !streq(request->script->name, "bash")))
        return 0;
    code_dedent_bash(code);
    return code_check_bash(code, err);
}

void execute_code_tool(struct toolbox *toolbox, struct tool_call *call, const cJSON *arguments)
{
    const struct limits *limits = &toolbox->profile->limits;
    /* A caller who says how long to wait expects the run to go on afterwards. */
    double usual_timeout = json_get(arguments, "wait") ? limits->max_timeout : limits->timeout;
    cleanup_free char *code = xstrdup(json_get_string(arguments, "code"));
    struct run_request request = {
        .code = code,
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

    if (read_code(toolbox, json_get_string(arguments, "language"), code, &request, &err) < 0 ||
        engine_submit(toolbox->engine, &request, &run, &err) < 0) {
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
