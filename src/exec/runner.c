#include "exec/runner.h"

#include "base/clock.h"
#include "exec/order.h"
#include "exec/own_module.h"
#include "exec/runner_state.h"

static void take_cell(struct runner *runner);

void runner_tell_guest(struct runner *runner, enum frame_type type)
{
    struct channel *channel = sandbox_channel(cell_sandbox(runner->cell));

    channel_send(channel, type, runner->run ? runner->run->number : 0, NULL, 0);
    channel_flush(channel);
}

void runner_add_news(struct runner *runner, const char *notice)
{
    if (runner->run && runner->run->started_at)
        run_notice(runner->run, "%s", notice);
    else if (runner->news.len < RUN_MAX_NOTICES / 4)
        strv_add_once(&runner->news, notice);
}

static void drop_cell(struct runner *runner)
{
    while (!LIST_EMPTY(&runner->runs))
        run_close_output(LIST_FIRST(&runner->runs));
    history_cancel_prepare(&runner->history_waiter);
    site_cancel_sync(&runner->waiter);
    runner->has_checkpoints = false;
    monitor_done(&runner->monitor);
    runner->monitor = (struct monitor){ 0 };
    cell_free(take_ptr(runner->cell));
}

/* Hands back the run in hand, which has its status. The runner may be gone afterwards. */
static void release(void *data)
{
    struct runner *runner = data;
    struct run *run = take_ptr(runner->run);

    timer_stop(&runner->timer);
    runner->is_settling = false;
    runner->on_done(runner->data, run);
}

static void release_unstarted(void *data)
{
    struct runner *runner = data;

    runner->run->status = runner->ending.stopped_as ?: RUN_ERROR;
    release(runner);
}

void runner_abandon_start(struct runner *runner, const char *refusal)
{
    if (refusal && !runner->ending.stopped_as)
        runner->run->refusal = xstrdup(refusal);
    if (runner->cell)
        cell_cancel_await(runner->cell);
    history_cancel_prepare(&runner->history_waiter);
    runner->is_settling = true;
    timer_start(&runner->timer, runner->site->loop, 0, release_unstarted, runner);
}

static void close_books(struct runner *runner)
{
    footprint_end(&runner->footprint, runner->run);
    if (run_is_code(runner->run))
        journal_end(runner->crew->journal, runner->run);
}

static void conclude(struct site_waiter *waiter)
{
    struct runner *runner = container_of(waiter, struct runner, waiter);
    struct ending *ending = &runner->ending;
    struct run *run = runner->run;

    runner_last_check(runner);
    verdict_pass(run, ending, &runner->site->profile->limits);
    if (run->status == RUN_ERROR && runner->site->workspace)
        own_module_explain(runner->site, cell_branch(runner->cell), run);
    close_books(runner);
    if (!runner->in_session)
        run_close_output(run);
    if (ending->sandbox_has_gone)
        drop_cell(runner);
    release(runner);
}

/* The code has stopped; what it wrote may not have reached the index yet. */
static void settle(struct runner *runner)
{
    runner->is_settling = true;
    runner->run->wall_ms = now_ms() - runner->run->started_at;
    timer_stop(&runner->timer);
    runner->waiter.on_current = conclude;
    runner->waiter.branch = cell_branch(runner->cell);
    if (site_sync(runner->site, &runner->waiter))
        conclude(&runner->waiter);
}

void runner_send_input(struct runner *runner)
{
    if (runner->run->started_at && !runner->is_settling)
        order_more_input(sandbox_channel(cell_sandbox(runner->cell)), runner->run);
}

static void pass_on_news(struct runner *runner)
{
    runner->run->state_lost = runner->has_lost_state;
    runner->has_lost_state = false;
    STRV_FOREACH(notice, &runner->news)
        run_notice(runner->run, "%s", notice);
    strv_done(&runner->news);
}

static void on_history_ready(struct history_waiter *waiter)
{
    struct runner *runner = container_of(waiter, struct runner, history_waiter);

    runner->has_awaited_history = true;
    cell_await(runner->cell);
}

static bool is_history_ready(struct runner *runner)
{
    runner->history_waiter.on_ready = on_history_ready;
    return !runner->site->history || runner->run->branch || runner->has_awaited_history ||
           history_prepare(runner->site->history, &runner->history_waiter);
}

static void on_ready(void *data)
{
    struct runner *runner = data;
    struct site *site = runner->site;
    struct run *run = runner->run;

    if (run->language == LANGUAGE_PYTHON && !cell_has_python(runner->cell)) {
        runner_abandon_start(runner, site->python.path
                                         ? "this session began when there was no Python. "
                                           "Close it, or use another"
                                         : site->python_error.text);
        return;
    }
    if (!is_history_ready(runner))
        return;

    struct branch *branch = cell_branch(runner->cell);
    if (!runner->monitor.cage)
        runner->monitor = (struct monitor){ site, branch, sandbox_cage(cell_sandbox(runner->cell)),
                                            runner_on_breach, runner };
    run->runner = runner;
    LIST_INSERT_HEAD(&runner->runs, run, runner_link);
    pass_on_news(runner);

    if (run_is_code(run))
        journal_begin(runner->crew->journal, run);
    footprint_begin(&runner->footprint, site, branch, run);
    monitor_begin_run(&runner->monitor);
    run->started_at = now_ms();
    order_start(sandbox_channel(cell_sandbox(runner->cell)), run);
    timer_start(&runner->timer, site->loop, run->timeout * 1e3, runner_on_deadline, runner);
}

static void absorb_background(struct runner *runner, const struct frame *frame)
{
    struct run *run;

    LIST_FOREACH(run, &runner->runs, runner_link)
        if (run->number == frame->run)
            break;
    if (run && frame->type == FRAME_CLOSED)
        run_close_output(run);
    else if (run && (frame->type == FRAME_STDOUT || frame->type == FRAME_STDERR))
        run_absorb(run, frame);
}

static void on_verdict(void *data, const char *target, bool allowed, const char *notice)
{
    struct runner *runner = data;

    if (runner->run && runner->run->started_at)
        run_note_host(runner->run, target, allowed);
    if (notice)
        runner_add_news(runner, notice);
}

static void on_frame(void *data, const struct frame *frame)
{
    struct runner *runner = data;
    struct run *run = runner->run;

    if (!run || !run->started_at || runner->is_settling || frame->run != run->number) {
        absorb_background(runner, frame);
    } else if (frame->type == FRAME_DONE && frame->len == sizeof runner->ending.report) {
        memcpy(&runner->ending.report, frame->payload, frame->len);
        runner->ending.has_report = true;
        verdict_take_report(run, &runner->ending.report);
        settle(runner);
    } else if (!run_absorb(run, frame)) {
        run_notice(run, "The sandbox broke its protocol, and was ended.");
        sandbox_kill(cell_sandbox(runner->cell));
    }
}

static void on_ended(void *data, const char *why)
{
    struct runner *runner = data;
    struct run *run = runner->run;

    if (run && run->started_at) {
        runner->ending.sandbox_has_gone = true;
        if (why && !runner->ending.has_report)
            run_notice(run, "The run was cut short: %s.", why);
        if (!runner->is_settling)
            settle(runner);
        return;
    }

    cleanup_free char *cause = xstrdup(why ?: "it was ended to enforce a limit");
    bool was_warm = cell_is_warm(runner->cell);
    if (runner->monitor.cage) {
        runner->has_lost_state = true;
        strv_addf(&runner->news,
                  "Since the last call the session has lost its " LOST_WITH_SANDBOX ": %s.", cause);
    }
    drop_cell(runner);
    if (!run || runner->is_settling)
        return;

    /* A cell that had been fine and died just as it was needed says nothing about the next. */
    if (was_warm && runner->retries_left > 0) {
        runner->retries_left--;
        take_cell(runner);
    } else {
        runner_abandon_start(runner, cause);
    }
}

static void take_cell(struct runner *runner)
{
    static const struct cell_events events = { on_ready, on_frame, on_verdict, on_ended };

    if (!runner->cell)
        runner->cell = spare_take(&runner->crew->spare, runner->run->branch, &events, runner);
    cell_await(runner->cell);
}

void runner_begin(struct runner *runner, struct run *run)
{
    runner->run = run;
    runner->ending = (struct ending){ 0 };
    runner->force = FORCE_NONE;
    runner->retries_left = 2; /* a session's own cell and the spare may have died together */
    runner->has_awaited_history = false;
    take_cell(runner);
}

struct runner *runner_new(struct crew *crew, bool in_session, runner_done_fn *on_done, void *data)
{
    struct runner *runner = xnew(struct runner);

    runner->site = crew->site;
    runner->crew = crew;
    runner->in_session = in_session;
    runner->on_done = on_done;
    runner->data = data;
    return runner;
}

void runner_free(struct runner *runner)
{
    struct run *run = runner->run;

    if (run) {
        run->wall_ms = run_wall_ms(run);
        run->status = RUN_CANCELLED;
    }
    if (run && run->started_at) {
        sandbox_kill(cell_sandbox(runner->cell));
        /* Without waiting, but so that what was planted a moment ago is still quarantined. */
        runner->waiter.branch = cell_branch(runner->cell);
        site_sync(runner->site, &runner->waiter);
        close_books(runner);
    }
    drop_cell(runner);
    timer_done(&runner->timer);
    strv_done(&runner->news);
    free(runner);
}

struct run *runner_current(const struct runner *runner)
{
    return runner->run;
}

void runner_peek(struct runner *runner)
{
    footprint_peek(&runner->footprint, runner->run);
}
