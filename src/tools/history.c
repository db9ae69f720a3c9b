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

struct errand {
    struct toolbox *toolbox;
    struct tool_call *call; /* NULL once it is cancelled */
    enum history_action action;
    char *name, *path, *session;
    bool has_files; /* false if only memory is saved or restored */
    bool memory_is_done;
    struct history_reply reply;

    struct site_waiter sync;
    enum history_action asking;
    struct run *run; /* while the memory's half is awaited */
    struct run_watcher watcher;
    struct timer deadline;
};

static void errand_free(struct errand *errand)
{
    timer_done(&errand->deadline);
    history_reply_done(&errand->reply);
    free(errand->name);
    free(errand->path);
    free(errand->session);
    free(errand);
}

static void refuse(struct errand *errand, const char *why)
{
    struct history_reply *reply = &errand->reply;

    if (errand->memory_is_done) {
        buf_printf(&reply->text, "The memory of session %s was %s, but not the files: %s.",
                   errand->session, errand->action == HISTORY_RESTORE ? "restored" : "saved", why);
        cJSON_AddStringToObject(reply->fields, "error", reply->text.data);
        history_reply_send(reply, errand->toolbox, errand->call, true);
    } else {
        reply_refusal(errand->call, "%s", why);
    }
    errand_free(errand);
}

static void describe_success(struct errand *errand)
{
    struct history_reply *reply = &errand->reply;
    bool restores = errand->action == HISTORY_RESTORE;

    if (errand->action == HISTORY_UNDO) {
        cJSON_AddStringToObject(reply->fields, "undone", errand->name);
        buf_printf(&reply->text, "Undid %srun %s.", errand->path ? "that path of " : "",
                   errand->name);
        return;
    }
    cJSON_AddStringToObject(reply->fields, restores ? "restored" : "checkpoint", errand->name);
    buf_printf(&reply->text, "%s checkpoint %s", restores ? "Restored" : "Saved", errand->name);
    if (errand->session) {
        cJSON_AddStringToObject(reply->fields, "session", errand->session);
        buf_printf(&reply->text, ", with the memory of session %s", errand->session);
    }
    buf_add_char(&reply->text, '.');
}

/* `answer` is NULL if the files had no part in it. */
static void succeed(struct errand *errand, const struct history_answer *answer)
{
    struct history_reply *reply = &errand->reply;
    bool is_a_person = errand->toolbox->options.single_call;

    if (errand->action != HISTORY_LIST && errand->action != HISTORY_DIFF)
        describe_success(errand);
    if (answer) {
        strv_add_all(&reply->notices, &answer->result.notices);
        if (errand->action == HISTORY_LIST)
            history_reply_list(reply, &answer->entries,
                               is_a_person ? MAX_LISTED_FOR_A_PERSON : MAX_LISTED);
        else if (errand->action == HISTORY_DIFF)
            history_reply_diff(reply, answer->diff);
        else if (errand->action == HISTORY_CHECKPOINT)
            history_reply_checkpoint(reply, answer->entries.items);
        else
            history_reply_landing(reply, &answer->result);
    }
    history_reply_send(reply, errand->toolbox, errand->call, false);
    errand_free(errand);
}

static void do_memory(struct errand *errand);

static void on_answer(void *data, const struct history_answer *answer)
{
    struct errand *errand = data;

    if (!errand->call)
        errand_free(errand);
    else if (answer->result.status < 0)
        refuse(errand, answer->result.error.text);
    else if (errand->asking == HISTORY_CHECK_RESTORE)
        do_memory(errand);
    else
        succeed(errand, answer);
}

static void on_synced(struct site_waiter *sync)
{
    struct errand *errand = container_of(sync, struct errand, sync);
    struct site *site = errand->toolbox->engine->site;
    size_t budget = errand->toolbox->profile->output.max_chars;
    struct history_query query = {
        .action = errand->asking,
        .name = errand->name,
        .path = errand->path,
        .max_chars = budget - MIN(MAX_DIFF_NOTICE_CHARS, budget / 4),
        .on_done = on_answer,
        .data = errand,
    };

    /* Its environment is among the protected paths. */
    site_refresh_python(site);
    history_ask(site->history, &query);
}

static void do_files(struct errand *errand, enum history_action action)
{
    errand->asking = action;
    errand->sync.on_current = on_synced;
    if (site_sync(errand->toolbox->engine->site, &errand->sync))
        on_synced(&errand->sync);
}

static void refuse_for_memory(struct errand *errand, const struct run *run)
{
    cleanup_buf struct buf why = { 0 };

    buf_add_str(&why, run->refusal ?: "");
    if (why.len == 0)
        output_latest_line(run->streams[STREAM_STDERR], MAX_REASON_CHARS, &why);
    if (why.len == 0)
        buf_printf(&why, "session %s answered with status %s", errand->session,
                   run_status_name(run->status));
    STRV_FOREACH(notice, &run->notices)
        buf_printf(&why, "%s %s", ends_with(why.data, ".") ? "" : ".", notice);
    refuse(errand, why.data);
}

static void on_memory_done(struct run_watcher *watcher)
{
    struct errand *errand = container_of(watcher, struct errand, watcher);
    const struct run *run = take_ptr(errand->run);

    timer_stop(&errand->deadline);
    if (run->status != RUN_OK) {
        refuse_for_memory(errand, run);
        return;
    }
    errand->memory_is_done = true;
    strv_add_all(&errand->reply.notices, &run->notices);
    if (errand->has_files)
        do_files(errand, errand->action);
    else
        succeed(errand, NULL);
}

static void withdraw_run(struct errand *errand)
{
    LIST_REMOVE(&errand->watcher, link);
    engine_stop(errand->toolbox->engine, take_ptr(errand->run));
}

/* Left in the queue, it would happen when nobody expects it any more. */
static void on_wait_over(void *data)
{
    struct errand *errand = data;
    const struct run *ahead = engine_run_ahead(errand->toolbox->engine, errand->run);

    if (!ahead)
        return;

    cleanup_free char *why = xasprintf("session %s is busy with run %s. Wait for that or stop it",
                                       errand->session, ahead->id);
    withdraw_run(errand);
    refuse(errand, why);
}

/* NULL, and the errand has been refused, if it is not open. */
static const struct session *find_session(struct errand *errand)
{
    const struct sessions *sessions = &errand->toolbox->engine->sessions;
    const struct session *session = sessions_find(sessions, errand->session);
    cleanup_buf struct buf why = { 0 };

    if (session)
        return session;
    buf_printf(&why,
               "there is no session %s; without `session`, only the files take part. Open now: ",
               quoted(errand->session).text);
    sessions_describe(sessions, &why);
    refuse(errand, why.data);
    return NULL;
}

static void do_memory(struct errand *errand)
{
    struct engine *engine = errand->toolbox->engine;
    struct run_request request = {
        .language = errand->action == HISTORY_RESTORE ? LANGUAGE_RESTORE : LANGUAGE_CHECKPOINT,
        .code = errand->name,
        .timeout = MEMORY_TIMEOUT_S,
        .session = errand->session,
    };
    struct error err;

    if (!find_session(errand))
        return;
    if (engine_submit(engine, &request, &errand->run, &err) < 0) {
        refuse(errand, err.text);
        return;
    }
    errand->watcher.on_ended = on_memory_done;
    LIST_INSERT_HEAD(&errand->run->watchers, &errand->watcher, link);
    timer_start(&errand->deadline, engine->site->loop, errand->toolbox->options.default_wait * 1e3,
                on_wait_over, errand);
}

static void on_cancelled(struct tool_call *call)
{
    struct errand *errand = call->tool_data;

    if (!errand->run && !site_is_syncing(&errand->sync)) {
        errand->call = NULL; /* the history is at work, and will answer */
        return;
    }
    if (errand->run)
        withdraw_run(errand);
    site_cancel_sync(&errand->sync);
    errand_free(errand);
}

/* `session` may be NULL. */
static const char *why_no_files(const struct errand *errand, const struct session *session)
{
    const struct toolbox *toolbox = errand->toolbox;
    const struct history *history = toolbox->engine->site->history;
    bool writes = errand->action == HISTORY_UNDO || errand->action == HISTORY_RESTORE;

    if (!history)
        return "under this profile code cannot change the workspace, so there is no history";
    if (session && session->branch)
        return "the session works on a branch, and the history covers only the workspace itself";
    if (writes && toolbox->profile->workspace.mode == WORKSPACE_BRANCH &&
        !toolbox->options.single_call)
        return "under this profile only a person can change the workspace, as with `codecell undo`";
    return history_why_off(history);
}

static void begin(struct errand *errand)
{
    const struct session *session = NULL;

    if (errand->session && !(session = find_session(errand)))
        return;

    const char *why = why_no_files(errand, session);
    errand->has_files = !why;
    if (why && !session) {
        refuse(errand, why);
    } else if (!session) {
        do_files(errand, errand->action);
    } else if (errand->has_files && errand->action == HISTORY_RESTORE) {
        do_files(errand, HISTORY_CHECK_RESTORE);
    } else {
        if (why)
            strv_addf(&errand->reply.notices, "Files are left out: %s.", why);
        do_memory(errand);
    }
}

/* As the history spells it, or NULL for the whole workspace. */
static char *relative_path(const struct site *site, const char *given)
{
    cleanup_strv struct strv parts = { 0 }, kept = { 0 };
    const char *rest = path_within(given, site->root) ?: given;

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
    struct site *site = toolbox->engine->site;
    const struct verb *verb = verbs;
    struct error err;

    while (!streq(verb->name, action))
        verb++;
    if (check_arguments(verb, arguments, &err) < 0 || site_open(site, &err) < 0) {
        reply_refusal(call, "%s", err.text);
        return;
    }

    struct errand *errand = xnew(struct errand);
    *errand = (struct errand){
        .toolbox = toolbox,
        .call = call,
        .action = verb->action,
        .name = copy_argument(arguments, verb->needs),
        .path = path ? relative_path(site, path) : NULL,
        .session = verb->has_memory ? copy_argument(arguments, "session") : NULL,
        .reply.fields = cJSON_CreateObject(),
    };
    call->cancel = on_cancelled;
    call->tool_data = errand;
    begin(errand);
}
