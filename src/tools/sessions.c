#include "base/schema.h"
#include "tools/reply.h"

#include <math.h>

static void list(struct toolbox *toolbox, struct tool_call *call)
{
    cleanup_buf struct buf text = { 0 };
    cJSON *structured = cJSON_CreateObject();
    cJSON *entries = cJSON_AddArrayToObject(structured, "sessions");
    const struct session *session = NULL;

    while ((session = engine_next_session(toolbox->engine, call->caller.conversation, session))) {
        const struct run *run = runner_current(session->runner);
        double idle = round(session_idle_seconds(session));
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddItemToArray(entries, entry);
        cJSON_AddStringToObject(entry, "session", session->name);
        cJSON_AddNumberToObject(entry, "runs", session->run_count);
        buf_printf(&text, "%ssession=%s runs=%u ", text.len ? "\n" : "", session->name,
                   session->run_count);
        if (session->branch) {
            cJSON_AddStringToObject(entry, "branch", session->branch);
            buf_printf(&text, "branch=%s ", session->branch);
        }
        if (run) {
            cJSON_AddStringToObject(entry, "running", run->id);
            buf_printf(&text, "running=%s", run->id);
        } else {
            cJSON_AddNumberToObject(entry, "idle_seconds", idle);
            buf_printf(&text, "idle_seconds=%.0f", idle);
        }
    }
    call->reply(call, result_new(toolbox, text.data ?: "No session is open.", structured, false));
}

static void close_session(struct toolbox *toolbox, struct tool_call *call, const char *name)
{
    uint64_t conversation = call->caller.conversation;
    struct session *session =
        name ? engine_find_session(toolbox->engine, conversation, name) : NULL;
    cleanup_buf struct buf text = { 0 };

    if (!session) {
        engine_describe_sessions(toolbox->engine, conversation, &text);
        reply_refusal(call, "%s%s. Open now: %s",
                      name ? "there is no session " : "`close` needs a `session`",
                      name ? quoted(name).text : "", text.data);
        return;
    }

    bool loses_files = runner_may_have_unsent_files(session->runner);
    engine_close_session(toolbox->engine, session);

    cJSON *structured = cJSON_CreateObject();
    cJSON_AddStringToObject(structured, "closed", name);
    buf_printf(&text, "Closed session %s.", name);
    if (loses_files)
        buf_add_str(&text, " What its background jobs wrote since its last call was not kept.");
    call->reply(call, result_new(toolbox, text.data, structured, false));
}

void sessions_tool(struct toolbox *toolbox, struct tool_call *call, const cJSON *arguments)
{
    if (streq(json_get_string(arguments, "action") ?: "list", "close"))
        close_session(toolbox, call, json_get_string(arguments, "session"));
    else
        list(toolbox, call);
}
