#include "branch/action.h"
#include "tools/reply.h"

struct pending {
    struct toolbox *toolbox;
    struct tool_call *call;
    enum branch_verb verb;
    struct branch_action *action;
};

static void add_summary(cJSON *object, const struct branch_summary *branch)
{
    if (branch->is_busy)
        cJSON_AddTrueToObject(object, "running");
    if (branch->is_unreadable) {
        cJSON_AddTrueToObject(object, "unreadable");
        return;
    }
    cJSON_AddNumberToObject(object, "created", (double)branch->created);
    cJSON_AddNumberToObject(object, "modified", (double)branch->modified);
    cJSON_AddNumberToObject(object, "deleted", (double)branch->deleted);
    if (branch->conflicts)
        cJSON_AddNumberToObject(object, "conflicts", (double)branch->conflicts);
}

static cJSON *structure(enum branch_verb verb, const struct branch_outcome *outcome)
{
    static const char *const keys[] = {
        [BRANCH_LIST] = "branch",
        [BRANCH_DIFF] = "branch",
        [BRANCH_APPLY] = "applied",
        [BRANCH_DISCARD] = "discarded",
    };
    cJSON *whole = cJSON_CreateObject();
    cJSON *list = verb == BRANCH_LIST ? cJSON_AddArrayToObject(whole, "branches") : NULL;

    for (size_t i = 0; i < outcome->count; i++) {
        cJSON *object = list ? cJSON_CreateObject() : whole;

        if (list)
            cJSON_AddItemToArray(list, object);
        cJSON_AddStringToObject(object, keys[verb], outcome->branches[i].name);
        if (verb != BRANCH_DISCARD)
            add_summary(object, &outcome->branches[i]);
    }
    if (outcome->undo_id)
        cJSON_AddStringToObject(whole, "run", outcome->undo_id);
    json_add_strings(whole, "notices", &outcome->notices);
    if (outcome->diff)
        cJSON_AddStringToObject(whole, "diff", outcome->diff);
    return whole;
}

static void on_done(void *data, const struct branch_outcome *outcome)
{
    cleanup_free struct pending *pending = data;
    cleanup_buf struct buf text = { 0 };

    if (outcome->status < 0) {
        reply_refusal(pending->call, "%s", outcome->error.text);
        return;
    }

    buf_add_str(&text, outcome->headline);
    if (outcome->undo_id)
        buf_printf(&text, " The `history` tool can undo it as run %s.", outcome->undo_id);
    STRV_FOREACH(notice, &outcome->notices)
        buf_printf(&text, "\n%s", notice);
    if (outcome->diff && *outcome->diff)
        buf_printf(&text, "\n%s", outcome->diff);
    pending->call->reply(pending->call, result_new(pending->toolbox, text.data,
                                                   structure(pending->verb, outcome), false));
}

static void cancel(struct tool_call *call)
{
    cleanup_free struct pending *pending = call->tool_data;

    branch_action_abandon(pending->action);
}

/* The branch itself knows only of runs that have begun, and not by name. */
static const struct run *find_run_on(const struct engine *engine, const char *branch)
{
    const struct run *oldest = NULL;

    for (const struct run *run = NULL; (run = engine_next_run(engine, run));)
        if (run->status == RUN_RUNNING && run->branch && streq(run->branch, branch))
            oldest = run;
    return oldest;
}

void branches_tool(struct toolbox *toolbox, struct tool_call *call, const cJSON *arguments)
{
    struct context *context = toolbox->context;
    struct branch_request request = {
        .name = json_get_string(arguments, "branch"),
        .path = json_get_string(arguments, "path"),
        .max_chars = toolbox->profile->output.max_chars,
        .by_person = call->caller.is_person,
        .on_done = on_done,
    };
    const struct run *run = NULL;
    struct error err;

    branch_verb_parse(json_get_string(arguments, "action") ?: "list", &request.verb);
    if (request.name && (request.verb == BRANCH_APPLY || request.verb == BRANCH_DISCARD))
        run = find_run_on(toolbox->engine, request.name);

    if (request.path && request.verb != BRANCH_DIFF && request.verb != BRANCH_APPLY) {
        reply_refusal(call, "`path` is for diff and apply. Leave it out");
    } else if (run) {
        reply_refusal(call,
                      "run %s on the branch %s is still going. Wait for it with read_output, or "
                      "end it with stop_run",
                      run->id, request.name);
    } else if (context_open(context, &err) < 0) {
        reply_refusal(call, "%s", err.text);
    } else if (!context->branches) {
        reply_refusal(call,
                      "there are no branches under the profile %s, which lets nothing write "
                      "to the workspace",
                      toolbox->profile->name);
    } else {
        struct pending *pending = xnew(struct pending);

        request.data = call->tool_data = pending;
        call->cancel = cancel;
        *pending = (struct pending){ toolbox, call, request.verb,
                                     branch_act(context->branches, &request) };
    }
}
