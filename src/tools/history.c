/* With a session, a checkpoint has two halves. Memory goes first, because it waits its turn in the
 * session and is the likelier to fail. A restore of it cannot be taken back, so before that comes a
 * check that the files can follow. */
#include "base/path.h"
#include "base/schema.h"
#include "tools/history_reply.h"
#include "tools/reply.h"

#define MEMORY_TIMEOUT_S 30
#define MAX_LISTED 20
#define MAX_LISTED_FOR_A_PERSON 1000
#define MAX_DIFF_NOTICE_CHARS 300
#define MAX_REASON_CHARS 500

struct history_op {
    struct toolbox *toolbox;
    struct tool_call *call; /* NULL once it is cancelled */
    enum history_action action;
    char *name, *path, *session;
    uint64_t conversation;
    bool has_files; /* false if only memory is saved or restored */
    bool memory_is_done;
    struct history_reply reply;

    struct context_waiter sync;
    enum history_action asking;
    struct run *run; /* while the memory's half is awaited */
    struct run_watcher watcher;
    struct timer deadline;
};

static void op_free(struct history_op *op)
{
    timer_done(&op->deadline);
    history_reply_done(&op->reply);
    free(op->name);
    free(op->path);
    free(op->session);
    free(op);
}

static void refuse(struct history_op *op, const char *why)
{
    struct history_reply *reply = &op->reply;

    if (op->memory_is_done) {
        buf_printf(&reply->text, "The memory of session %s was %s, but not the files: %s.",
                   op->session, op->action == HISTORY_RESTORE ? "restored" : "saved", why);
        cJSON_AddStringToObject(reply->fields, "error", reply->text.data);
        history_reply_send(reply, op->toolbox, op->call, true);
    } else {
        reply_refusal(op->call, "%s", why);
    }
    op_free(op);
}

static void describe_success(struct history_op *op, bool is_partial)
{
    struct history_reply *reply = &op->reply;
    bool restores = op->action == HISTORY_RESTORE;

    if (op->action == HISTORY_UNDO) {
        cJSON_AddStringToObject(reply->fields, "undone", op->name);
        buf_printf(&reply->text, "Undid %srun %s%s.", op->path ? "that path of " : "", op->name,
                   is_partial ? " only in part" : "");
        return;
    }
    cJSON_AddStringToObject(reply->fields, restores ? "restored" : "checkpoint", op->name);
    buf_printf(&reply->text, "%s checkpoint %s", restores ? "Restored" : "Saved", op->name);
    if (op->session) {
        cJSON_AddStringToObject(reply->fields, "session", op->session);
        buf_printf(&reply->text, ", with the memory of session %s", op->session);
    }
    buf_add_str(&reply->text, is_partial ? ", but only in part." : ".");
}

/* `answer` is NULL if the files had no part in it. */
static void succeed(struct history_op *op, const struct history_answer *answer)
{
    struct history_reply *reply = &op->reply;
    bool is_a_person = op->call->caller.is_person;

    if (op->action != HISTORY_LIST && op->action != HISTORY_DIFF)
        describe_success(op, answer && answer->result.left.count);
    if (answer) {
        strv_add_all(&reply->notices, &answer->result.notices);
        if (op->action == HISTORY_LIST)
            history_reply_list(reply, &answer->entries,
                               is_a_person ? MAX_LISTED_FOR_A_PERSON : MAX_LISTED);
        else if (op->action == HISTORY_DIFF)
            history_reply_diff(reply, answer->diff);
        else if (op->action == HISTORY_CHECKPOINT)
            history_reply_checkpoint(reply, answer->entries.items);
        else
            history_reply_changes(reply, &answer->result, op->toolbox->profile->output.max_chars);
    }
    history_reply_send(reply, op->toolbox, op->call, false);
    op_free(op);
}

static void do_memory(struct history_op *op);

static void on_answer(void *data, const struct history_answer *answer)
{
    struct history_op *op = data;

    if (!op->call)
        op_free(op);
    else if (answer->result.status < 0)
        refuse(op, answer->result.error.text);
    else if (op->asking == HISTORY_CHECK_RESTORE)
        do_memory(op);
    else
        succeed(op, answer);
}

static void on_synced(struct context_waiter *sync)
{
    struct history_op *op = container_of(sync, struct history_op, sync);
    struct context *context = op->toolbox->context;
    size_t budget = op->toolbox->profile->output.max_chars;
    struct history_request request = {
        .action = op->asking,
        .name = op->name,
        .path = op->path,
        .max_chars = budget - MIN(MAX_DIFF_NOTICE_CHARS, budget / 4),
        .on_done = on_answer,
        .data = op,
    };

    /* Its environment is among the protected paths. */
    context_refresh_python(context);
    history_submit(context->history, &request);
}

static void do_files(struct history_op *op, enum history_action action)
{
    op->asking = action;
    op->sync.on_current = on_synced;
    if (context_sync(op->toolbox->context, &op->sync))
        on_synced(&op->sync);
}

static void refuse_for_memory(struct history_op *op, const struct run *run)
{
    cleanup_strv struct strv notices = { 0 };
    cleanup_buf struct buf why = { 0 };

    buf_add_str(&why, run->refusal ?: "");
    if (why.len == 0)
        output_latest_line(run->streams[STREAM_STDERR], MAX_REASON_CHARS, &why);
    if (why.len == 0)
        buf_printf(&why, "session %s answered with status %s", op->session,
                   run_status_name(run->status));
    notices_list(&run->notices, &notices);
    STRV_FOREACH(notice, &notices)
        buf_printf(&why, "%s %s", ends_with(why.data, ".") ? "" : ".", notice);
    refuse(op, why.data);
}

static void on_memory_done(struct run_watcher *watcher)
{
    struct history_op *op = container_of(watcher, struct history_op, watcher);
    const struct run *run = take_ptr(op->run);

    timer_stop(&op->deadline);
    if (run->status != RUN_OK) {
        refuse_for_memory(op, run);
        return;
    }
    op->memory_is_done = true;
    notices_list(&run->notices, &op->reply.notices);
    if (op->has_files)
        do_files(op, op->action);
    else
        succeed(op, NULL);
}

static void withdraw_run(struct history_op *op)
{
    LIST_REMOVE(&op->watcher, link);
    engine_stop(op->toolbox->engine, take_ptr(op->run));
}

/* Left in the queue, it would happen when nobody expects it any more. */
static void on_wait_over(void *data)
{
    struct history_op *op = data;
    const struct run *ahead = engine_run_ahead(op->toolbox->engine, op->run);

    if (!ahead)
        return;

    cleanup_free char *why = xasprintf("session %s is busy with run %s. Wait for that or stop it",
                                       op->session, ahead->id);
    withdraw_run(op);
    refuse(op, why);
}

/* NULL, and the call has been refused, if it is not open. */
static const struct session *find_session(struct history_op *op)
{
    const struct engine *engine = op->toolbox->engine;
    const struct session *session = engine_find_session(engine, op->conversation, op->session);
    cleanup_buf struct buf why = { 0 };

    if (session)
        return session;
    buf_printf(&why,
               "there is no session %s; without `session`, only the files take part. Open now: ",
               quoted(op->session).text);
    engine_describe_sessions(engine, op->conversation, &why);
    refuse(op, why.data);
    return NULL;
}

static void do_memory(struct history_op *op)
{
    struct engine *engine = op->toolbox->engine;
    struct run_request request = {
        .kind = op->action == HISTORY_RESTORE ? RUN_RESTORE : RUN_CHECKPOINT,
        .code = op->name,
        .timeout = MEMORY_TIMEOUT_S,
        .session = op->session,
        .conversation = op->conversation,
    };
    struct error err;

    if (!find_session(op))
        return;
    if (engine_submit(engine, &request, &op->run, &err) < 0) {
        refuse(op, err.text);
        return;
    }
    op->watcher.on_ended = on_memory_done;
    LIST_INSERT_HEAD(&op->run->watchers, &op->watcher, link);
    timer_start(&op->deadline, op->toolbox->context->loop, op->toolbox->options.default_wait * 1e3,
                on_wait_over, op);
}

static void on_cancelled(struct tool_call *call)
{
    struct history_op *op = call->tool_data;

    if (!op->run && !context_is_syncing(&op->sync)) {
        op->call = NULL; /* the history is at work, and will answer */
        return;
    }
    if (op->run)
        withdraw_run(op);
    context_cancel_sync(&op->sync);
    op_free(op);
}

/* `session` may be NULL. */
static const char *why_no_files(const struct history_op *op, const struct session *session)
{
    const struct toolbox *toolbox = op->toolbox;
    const struct history *history = toolbox->context->history;
    bool writes = op->action == HISTORY_UNDO || op->action == HISTORY_RESTORE;

    if (!history)
        return "under this profile code cannot change the workspace, so there is no history";
    if (session && session->branch)
        return "the session works on a branch, and the history covers only the workspace itself";
    if (writes && toolbox->profile->workspace.mode == WORKSPACE_BRANCH &&
        !op->call->caller.is_person)
        return "under this profile only a person can change the workspace, as with `codecell undo`";
    return history_why_off(history);
}

static void begin(struct history_op *op)
{
    const struct session *session = NULL;

    if (op->session && !(session = find_session(op)))
        return;

    const char *why = why_no_files(op, session);
    op->has_files = !why;
    if (why && !session) {
        refuse(op, why);
    } else if (!session) {
        do_files(op, op->action);
    } else if (op->has_files && op->action == HISTORY_RESTORE) {
        do_files(op, HISTORY_CHECK_RESTORE);
    } else {
        if (why)
            strv_addf(&op->reply.notices, "Files are left out: %s.", why);
        do_memory(op);
    }
}

/* As the history spells it, or NULL for the whole workspace. */
static char *relative_path(const struct context *context, const char *given)
{
    cleanup_strv struct strv parts = { 0 }, kept = { 0 };
    const char *rest = path_within(given, context->root) ?: given;

    if (*rest == '/' && rest == given)
        return xstrdup(given);
    strv_split(&parts, rest, "/");
    STRV_FOREACH(part, &parts)
        if (!streq(part, "."))
            strv_add(&kept, part);
    return kept.len ? strv_join(&kept, "/") : NULL;
}

static const struct verb {
    const char *name;
    const char *needs; /* an argument, or NULL */
    enum history_action action;
    bool has_memory;
} verbs[] = {
    { "list", NULL, HISTORY_LIST },
    { "diff", "run", HISTORY_DIFF },
    { "undo", "run", HISTORY_UNDO },
    { "checkpoint", "name", HISTORY_CHECKPOINT, true },
    { "restore", "name", HISTORY_RESTORE, true },
};

static int check_arguments(const struct verb *verb, const cJSON *arguments, struct error *err)
{
    if (verb->needs && !json_get(arguments, verb->needs))
        return fail(err, -EINVAL, "`%s` needs a `%s`%s", verb->name, verb->needs,
                    verb->action == HISTORY_CHECKPOINT ? "" : "; `list` shows what there is");
    /* Ignoring it would change far more than was meant. */
    if (verb->action == HISTORY_RESTORE && json_get(arguments, "path"))
        return fail(err, -EINVAL, "`restore` brings back all files, and takes no `path`");
    return 0;
}

static char *copy_argument(const cJSON *arguments, const char *name)
{
    const char *value = name ? json_get_string(arguments, name) : NULL;

    return xstrdup_or_null(value);
}

void history_tool(struct toolbox *toolbox, struct tool_call *call, const cJSON *arguments)
{
    const char *action = json_get_string(arguments, "action") ?: "list";
    const char *path = json_get_string(arguments, "path");
    struct context *context = toolbox->context;
    const struct verb *verb = verbs;
    struct error err;

    while (!streq(verb->name, action))
        verb++;
    if (check_arguments(verb, arguments, &err) < 0 || context_open(context, &err) < 0) {
        reply_refusal(call, "%s", err.text);
        return;
    }

    struct history_op *op = xnew(struct history_op);
    *op = (struct history_op){
        .toolbox = toolbox,
        .call = call,
        .action = verb->action,
        .name = copy_argument(arguments, verb->needs),
        .path = path ? relative_path(context, path) : NULL,
        .session = verb->has_memory ? copy_argument(arguments, "session") : NULL,
        .conversation = call->caller.conversation,
        .reply.fields = cJSON_CreateObject(),
    };
    call->cancel = on_cancelled;
    call->tool_data = op;
    begin(op);
}
