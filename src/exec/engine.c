#include "exec/engine.h"

#include "base/clock.h"
#include "exec/activity.h"
#include "exec/run_table.h"

#include <errno.h>

struct engine {
    struct context *context;
    struct spares spares;
    struct runner_options runners;
    struct sessions sessions;
    struct run_table table;
    struct run_list queue;
    struct run_list alone; /* those that a runner of their own has in hand, newest first */
    unsigned lone_runners; /* each lasts until just after its run's reply */
    bool is_closing;
};

static void dispatch(struct engine *engine);

static void announce_end(struct engine *engine, struct run *run)
{
    if (!run->started_at && !run->refusal)
        run_notice(run, "It had not started, so none of it ran.");
    buf_done(&run->code);
    buf_done(&run->input);
    run_table_note_end(&engine->table, run);
    for (struct run_watcher *watcher; (watcher = LIST_FIRST(&run->watchers));) {
        LIST_REMOVE(watcher, link);
        watcher->on_ended(watcher);
    }
}

static void on_run_done(void *data, struct runner *runner, struct run *run)
{
    struct engine *engine = data;
    bool was_alone = !sessions_note_idle(&engine->sessions, runner);

    if (was_alone)
        TAILQ_REMOVE(&engine->alone, run, queue_link);
    announce_end(engine, run);
    context_forget_lookups(engine->context);
    if (!run->refusal)
        spares_replenish(&engine->spares);
    /* After the reply: taking a sandbox down is no reason to keep the caller waiting. */
    if (was_alone) {
        runner_free(runner);
        engine->lone_runners--;
    }
    dispatch(engine);
}

static void start_alone(struct engine *engine, struct run *run)
{
    TAILQ_INSERT_HEAD(&engine->alone, run, queue_link);
    engine->lone_runners++;
    runner_begin(runner_new(&engine->runners), run);
}

static struct session *session_of(const struct engine *engine, const struct run *run)
{
    return run->session ? sessions_find(&engine->sessions, run->conversation, run->session) : NULL;
}

/* Starts every queued run that can start. Nothing it calls comes back into the engine. */
static void dispatch(struct engine *engine)
{
    struct run *run, *next;

    TAILQ_FOREACH_SAFE(run, &engine->queue, queue_link, next) {
        struct session *session = session_of(engine, run);

        if (session ? runner_current(session->runner) != NULL
                    : engine->lone_runners >= engine->context->profile->limits.sandboxes)
            continue;
        TAILQ_REMOVE(&engine->queue, run, queue_link);
        if (session)
            session_start(session, run);
        else
            start_alone(engine, run);
    }
}

static int check_room(const struct engine *engine, size_t more_bytes, struct error *err)
{
    size_t count = 0, bytes = more_bytes;
    const struct run *run;

    TAILQ_FOREACH(run, &engine->queue, queue_link) {
        count++;
        bytes += run->code.len + run->input.len;
    }
    if (count < ENGINE_MAX_QUEUED_RUNS && bytes <= ENGINE_MAX_QUEUED_BYTES)
        return 0;
    return fail(err, -EAGAIN,
                "%zu runs are already queued, with %s of code and input. Wait for some to end, or "
                "stop them with stop_run",
                count, size_text(bytes - more_bytes).text);
}

/* `session` is the one that the request names, if it is open already. */
static int settle_branch(const struct engine *engine, const struct session *session,
                         const char **branch, struct error *err)
{
    if (session && *branch && !(session->branch && streq(session->branch, *branch)))
        return fail(err, -EINVAL,
                    "session %s is on %s%s, and a session cannot change that. Use another session "
                    "for branch %s",
                    session->name, session->branch ? "branch " : "the workspace itself",
                    session->branch ?: "", *branch);
    if (session)
        *branch = session->branch;
    else if (!*branch && engine->context->profile->workspace.mode == WORKSPACE_BRANCH)
        *branch = REVIEW_BRANCH;
    return 0;
}

int engine_submit(struct engine *engine, const struct run_request *request, struct run **ret,
                  struct error *err)
{
    struct session *session =
        request->session ? sessions_find(&engine->sessions, request->conversation, request->session)
                         : NULL;
    bool is_new = request->session && !session;
    struct run_request settled = *request;

    int r = check_room(engine, strlen(request->code) + strlen(request->input ?: ""), err)
                ?: settle_branch(engine, session, &settled.branch, err);
    if (r == 0 && is_new)
        r = sessions_create(&engine->sessions, &settled, &session, err);
    if (r < 0)
        return r;

    struct run *run = run_table_add(&engine->table, &settled);
    run->new_session = is_new;
    TAILQ_INSERT_TAIL(&engine->queue, run, queue_link);
    dispatch(engine);
    *ret = run;
    return 0;
}

struct context *engine_context(const struct engine *engine)
{
    return engine->context;
}

struct run *engine_find_run(const struct engine *engine, const char *id)
{
    return run_table_find(&engine->table, id);
}

struct run *engine_next_run(const struct engine *engine, const struct run *previous)
{
    return previous ? TAILQ_PREV(previous, run_list, link)
                    : TAILQ_LAST(&engine->table.runs, run_list);
}

void engine_keep_run(struct engine *engine, struct run *run)
{
    run_table_keep_longer(&engine->table, run);
}

struct session *engine_find_session(const struct engine *engine, uint64_t conversation,
                                    const char *name)
{
    return sessions_find(&engine->sessions, conversation, name);
}

struct session *engine_next_session(const struct engine *engine, uint64_t conversation,
                                    const struct session *previous)
{
    struct session *next =
        previous ? TAILQ_NEXT(previous, link) : TAILQ_FIRST(&engine->sessions.all);

    while (next && !(next->name && next->conversation == conversation))
        next = TAILQ_NEXT(next, link);
    return next;
}

void engine_describe_sessions(const struct engine *engine, uint64_t conversation, struct buf *out)
{
    sessions_describe(&engine->sessions, conversation, out);
}

const struct run *engine_run_ahead(const struct engine *engine, const struct run *run)
{
    const struct session *session = run->status == RUN_RUNNING ? session_of(engine, run) : NULL;

    return session && !run->runner ? runner_current(session->runner) : NULL;
}

void engine_list_obstacles(const struct engine *engine, const struct run *run, struct strv *ids)
{
    const struct run *other;

    if (run->session || run->status != RUN_RUNNING || run->runner)
        return;
    TAILQ_FOREACH(other, &engine->alone, queue_link)
        strv_add(ids, other->id);
}

const char *engine_run_progress(const struct run *run)
{
    return runner_progress(run->runner);
}

void engine_peek_run(struct run *run)
{
    run->left_running_at = run->left_running_at ?: now_ms();
    if (run->runner)
        runner_peek(run->runner);
}

int engine_feed(struct engine *engine, struct run *run, const char *bytes, size_t len, bool is_last,
                struct error *err)
{
    if (run->status != RUN_RUNNING)
        return fail(err, -EPIPE, "run %s has ended (%s). read_output shows its output", run->id,
                    run_status_name(run->status));
    if (run->input_has_ended)
        return fail(err, -EPIPE,
                    "the input of run %s is closed. It stays open only in a run started with "
                    "`interactive`, and until `eof`",
                    run->id);
    if (run->input_bytes - run->input_taken + len > GUEST_MAX_INPUT)
        return fail(err, -EAGAIN, "run %s has %s of input that it has not read yet", run->id,
                    size_text(run->input_bytes - run->input_taken).text);
    if (!run->runner && check_room(engine, len, err) < 0)
        return -EAGAIN;

    buf_add(&run->input, bytes, len);
    run->input_bytes += len;
    run->input_has_ended = is_last;
    if (run->runner)
        runner_send_input(run->runner);
    return 0;
}

void engine_answer(struct engine *engine, struct run *run, const struct host *target,
                   enum answer answer)
{
    const struct session *session = session_of(engine, run);
    /* Its session may have ended, and another have taken the name. */
    bool has_session = session && runner_has_had(session->runner, run);
    struct runner *runner = run->runner ?: has_session ? session->runner : NULL;
    cleanup(consent_done) struct consent ownerless = { engine->context, engine->runners.audit };

    consent_answer(runner ? runner_consent(runner) : &ownerless, run, target, answer);
}

void engine_stop(struct engine *engine, struct run *run)
{
    if (run->runner) {
        runner_stop(run->runner, RUN_CANCELLED);
    } else if (run->status == RUN_RUNNING) {
        TAILQ_REMOVE(&engine->queue, run, queue_link);
        run->status = RUN_CANCELLED;
        announce_end(engine, run);
    }
}

/* The runs and sessions with this session name or on this branch; all of them if neither is set. */
struct selector {
    const char *session, *branch;
    uint64_t conversation; /* of the session */
};

static bool is_selected(const struct selector *which, uint64_t conversation, const char *session,
                        const char *branch)
{
    return (!which->session ||
            (session && streq(session, which->session) && conversation == which->conversation)) &&
           (!which->branch || (branch && streq(branch, which->branch)));
}

static void end_selected(struct engine *engine, const struct selector *which, const char *notice)
{
    struct run_list unstarted = TAILQ_HEAD_INITIALIZER(unstarted);
    struct session *session, *next_session;
    struct run *run, *next_run;

    if (engine->is_closing)
        return;
    TAILQ_FOREACH(run, &engine->table.runs, link)
        if (run->status == RUN_RUNNING &&
            is_selected(which, run->conversation, run->session, run->branch))
            run_notice(run, "%s", notice);
    TAILQ_FOREACH_SAFE(run, &engine->queue, queue_link, next_run) {
        if (is_selected(which, run->conversation, run->session, run->branch)) {
            TAILQ_REMOVE(&engine->queue, run, queue_link);
            TAILQ_INSERT_TAIL(&unstarted, run, queue_link);
            run->status = RUN_CANCELLED;
        }
    }
    TAILQ_FOREACH(run, &engine->alone, queue_link)
        if (is_selected(which, run->conversation, NULL, run->branch))
            runner_abort(run->runner);
    TAILQ_FOREACH_SAFE(session, &engine->sessions.all, link, next_session)
        if (session->name &&
            is_selected(which, session->conversation, session->name, session->branch))
            session_close(session);

    /* Last, since a watcher may come back with a new request. */
    TAILQ_FOREACH(run, &unstarted, queue_link)
        announce_end(engine, run);
}

void engine_close_session(struct engine *engine, struct session *session)
{
    cleanup_free char *name = xstrdup(session->name);

    end_selected(engine,
                 &(struct selector){ .session = name, .conversation = session->conversation },
                 "The session was closed.");
}

static void on_evict(void *data, const char *branch)
{
    struct engine *engine = data;

    spares_drop(&engine->spares, branch);
    end_selected(engine, &(struct selector){ .branch = branch },
                 "The branch was applied or discarded.");
}

static void on_stop(void *data)
{
    struct engine *engine = data;

    spares_drop(&engine->spares, NULL);
    end_selected(engine, &(struct selector){ 0 },
                 "A person stopped this run, and every session, with `codecell stop`. Ask them "
                 "before running it again.");
}

static bool may_code_have_written(void *data)
{
    return activity_may_have_written(engine_context(data));
}

/* The next run says so too, but there may be none. */
static void on_planted_between_runs(void *data, const char *notice)
{
    cleanup(notices_done) struct notices notices = { 0 };
    struct engine *engine = data;

    log_error("%s", notice);
    notices_add(&notices, NOTICE_SAFETY, "%s", notice);
    run_audit_between_runs(engine->runners.audit, &notices);
}

struct engine *engine_new(struct context *context)
{
    struct engine *engine = xnew(struct engine);

    engine->context = context;
    spares_init(&engine->spares, context);
    engine->runners = (struct runner_options){ context, &engine->spares, run_audit_new(context),
                                               on_run_done, engine };
    context->on_stop = on_stop;
    context->on_evict = on_evict;
    context->may_code_have_written = may_code_have_written;
    context->on_planted_between_runs = on_planted_between_runs;
    context->data = engine;
    run_table_init(&engine->table, context->loop, context->state_dir);
    TAILQ_INIT(&engine->queue);
    TAILQ_INIT(&engine->alone);
    sessions_init(&engine->sessions, &engine->runners);
    return engine;
}

void engine_warm_up(struct engine *engine)
{
    if (engine->spares.are_wanted)
        return;
    engine->spares.are_wanted = true;
    spares_replenish(&engine->spares);
}

void engine_free(struct engine *engine)
{
    struct run *run;

    engine->is_closing = true;
    TAILQ_FOREACH(run, &engine->alone, queue_link)
        runner_free(run->runner);
    sessions_done(&engine->sessions);
    spares_done(&engine->spares);
    /* What code planted in its last moment is still to be quarantined. */
    while (!LIST_EMPTY(&engine->context->activities))
        uv_run(engine->context->loop, UV_RUN_ONCE);
    if (engine->context->workspace)
        workspace_quarantine_now(engine->context->workspace);
    run_table_done(&engine->table);
    run_audit_free(engine->runners.audit);
    context_free(engine->context);
    free(engine);
}
