#include "exec/runner.h"

#include "base/clock.h"
#include "base/state.h"
#include "exec/monitor.h"
#include "exec/outcome.h"
#include "exec/run_changes.h"
#include "exec/run_notices.h"
#include "exec/run_receive.h"
#include "exec/run_send.h"
#include "exec/tool_calls.h"

#define GRACE_MS 1000
#define EMULATED_GRACE_MS 5000
#define COUNT_MS 500
#define STALL_MS 500 /* a timer this late means that the server was not running */
#define SLEEP_WAIT_MS 5
#define EVICTION_MS 300 /* for killed checkpoints to give their memory back */

enum runner_state {
    RUNNER_IDLE,
    RUNNER_AWAITING_INSTANCE,
    RUNNER_AWAITING_GIT,     /* to be in step with the real repository */
    RUNNER_AWAITING_HISTORY, /* to have saved the files as they are */
    RUNNER_RUNNING,
    RUNNER_SETTLING, /* the code has stopped, and the indexes and git are catching up */
    RUNNER_REFUSING, /* it never started; the release is on the timer */
};

static const struct state states[] = {
    [RUNNER_IDLE] = { "idle", STATE_BIT(RUNNER_AWAITING_INSTANCE) },
    [RUNNER_AWAITING_INSTANCE] = { "awaiting-instance", STATE_BIT(RUNNER_AWAITING_GIT) |
                                                            STATE_BIT(RUNNER_AWAITING_HISTORY) |
                                                            STATE_BIT(RUNNER_RUNNING) |
                                                            STATE_BIT(RUNNER_REFUSING) },
    [RUNNER_AWAITING_GIT] = { "awaiting-git",
                              STATE_BIT(RUNNER_AWAITING_INSTANCE) | STATE_BIT(RUNNER_REFUSING) },
    [RUNNER_AWAITING_HISTORY] = { "awaiting-history", STATE_BIT(RUNNER_AWAITING_INSTANCE) |
                                                          STATE_BIT(RUNNER_REFUSING) },
    [RUNNER_RUNNING] = { "running", STATE_BIT(RUNNER_SETTLING) },
    [RUNNER_SETTLING] = { "settling", STATE_BIT(RUNNER_IDLE) },
    [RUNNER_REFUSING] = { "refusing", STATE_BIT(RUNNER_IDLE) },
};

/* Within RUNNER_RUNNING: how far stopping the run has gone. */
enum force {
    FORCE_NONE,
    FORCE_INTERRUPT,
    FORCE_KILL,
    FORCE_END_SANDBOX,
};

struct runner {
    const struct runner_options *options;
    struct context *context;
    unsigned id;
    enum runner_state state;

    struct instance *instance;
    struct monitor monitor;    /* has a sandbox once code has run in this instance */
    LIST_HEAD(, run) printing; /* the runs that this instance may still send output for */
    struct git_use git;
    struct consent consent;
    struct tool_calls tool_calls;
    bool has_jobs;        /* at the end of the last run */
    bool lacks_threads;   /* since a restore */
    bool has_checkpoints; /* in memory */
    double evicted_at;

    /* What happened between runs, for the next one to report. */
    struct notices pending_notices;
    bool has_lost_state;
    double last_idle_breach_at;

    /* Of the run in hand. */
    struct run *run;
    enum force force;
    bool is_paused;
    bool has_awaited_git, has_awaited_history;
    unsigned retries_left;
    double ms_left, counted_at; /* of its timeout */
    struct run_changes changes;
    struct history_waiter history_waiter;
    struct context_waiter waiter;
    struct timer timer;
};

static void set_state(struct runner *runner, enum runner_state state)
{
    state_check_move(&(struct state_machine){ "runner", states }, runner->id, runner->state, state,
                     runner->run->id);
    runner->state = state;
}

static bool has_started(const struct runner *runner)
{
    return runner->state == RUNNER_RUNNING || runner->state == RUNNER_SETTLING;
}

static bool is_waiting(const struct runner *runner)
{
    return runner->state >= RUNNER_AWAITING_INSTANCE && runner->state <= RUNNER_AWAITING_HISTORY;
}

static struct sandbox *sandbox_of(const struct runner *runner)
{
    return instance_sandbox(runner->instance);
}

static void tell_guest(struct runner *runner, enum frame_type type)
{
    struct channel *channel = sandbox_channel(sandbox_of(runner));

    channel_send(channel, type, runner->run ? runner->run->number : 0, NULL, 0);
    channel_flush(channel);
}

/* For the run that is going, or else the next. */
static void add_notice(struct runner *runner, enum notice_class class, const char *notice)
{
    notices_add(has_started(runner) ? &runner->run->notices : &runner->pending_notices, class, "%s",
                notice);
}

static void drop_instance(struct runner *runner)
{
    while (!LIST_EMPTY(&runner->printing))
        run_close_output(LIST_FIRST(&runner->printing));
    history_cancel_prepare(&runner->history_waiter);
    git_use_done(&runner->git);
    context_cancel_sync(&runner->waiter);
    runner->has_checkpoints = runner->lacks_threads = false;
    monitor_done(&runner->monitor);
    runner->monitor = (struct monitor){ 0 };
    instance_free(take_ptr(runner->instance));
}

/* Hands back the run in hand, which has its status. The runner may be gone afterwards. */
static void release(struct runner *runner)
{
    struct run *run = runner->run;

    set_state(runner, RUNNER_IDLE);
    timer_stop(&runner->timer);
    runner->run = NULL;
    run->runner = NULL;
    runner->options->on_done(runner->options->data, runner, run);
}

static void release_unstarted(void *data)
{
    struct runner *runner = data;

    runner->run->status = runner->run->exit_info.stopped_as ?: RUN_ERROR;
    run_notices_warn(runner->context, runner->run);
    release(runner);
}

/* Ends a run that has not started. `why` is NULL if it was only stopped. */
static void refuse(struct runner *runner, const char *why)
{
    set_state(runner, RUNNER_REFUSING);
    runner->run->refusal = xstrdup_or_null(why);
    if (runner->instance)
        instance_cancel_await(runner->instance);
    history_cancel_prepare(&runner->history_waiter);
    git_use_cancel_sync(&runner->git);
    timer_start(&runner->timer, runner->context->loop, 0, release_unstarted, runner);
}

static void escalate(void *data)
{
    struct runner *runner = data;

    consent_end_run(&runner->consent);
    runner->force = MIN(runner->force + 1, FORCE_END_SANDBOX);
    if (runner->force == FORCE_END_SANDBOX) {
        sandbox_kill(sandbox_of(runner));
        return;
    }
    tell_guest(runner, runner->force == FORCE_INTERRUPT ? FRAME_INTERRUPT : FRAME_KILL);
    tool_calls_end_run(&runner->tool_calls);

    bool is_patient =
        profile_emulates(runner->context->profile) && runner->run->exit_info.breach != BREACH_DISK;
    timer_start(&runner->timer, runner->context->loop, is_patient ? EMULATED_GRACE_MS : GRACE_MS,
                escalate, runner);
}

static void end_sandbox(void *data)
{
    sandbox_kill(sandbox_of(data));
}

void runner_stop(struct runner *runner, enum run_status status)
{
    if (is_waiting(runner)) {
        runner->run->exit_info.stopped_as = status;
        refuse(runner, NULL);
    } else if (runner->state == RUNNER_RUNNING && runner->force == FORCE_NONE) {
        runner->run->exit_info.stopped_as = status;
        escalate(runner);
    } else if (runner->state == RUNNER_SETTLING && instance_replica(runner->instance) &&
               replica_is_busy(instance_replica(runner->instance)) &&
               !timer_is_running(&runner->timer)) {
        runner->run->exit_info.stopped_as = runner->run->exit_info.stopped_as ?: status;
        timer_start(&runner->timer, runner->context->loop, 2 * GRACE_MS, end_sandbox, runner);
    }
}

void runner_abort(struct runner *runner)
{
    runner_stop(runner, RUN_CANCELLED);
    if (has_started(runner))
        sandbox_kill(sandbox_of(runner));
}

static void on_counted(void *data);

static void count_down(struct runner *runner)
{
    runner->counted_at = now_ms();
    timer_start(&runner->timer, runner->context->loop, MIN(runner->ms_left, COUNT_MS), on_counted,
                runner);
}

/* While the server is stopped, so is any code that prints, and a run that ends goes unheard. */
static void on_counted(void *data)
{
    struct runner *runner = data;
    double spent = now_ms() - runner->counted_at, meant = MIN(runner->ms_left, COUNT_MS);

    runner->ms_left -= spent < meant + STALL_MS ? spent : meant / 2;
    if (runner->ms_left >= 1)
        count_down(runner);
    else
        runner_stop(runner, RUN_TIMEOUT);
}

/* The time for which a connection waits for the person is not the run's. */
static void pause_clock(struct runner *runner, bool is_paused)
{
    if (is_paused && !runner->is_paused) {
        runner->ms_left -= MIN(now_ms() - runner->counted_at, MIN(runner->ms_left, COUNT_MS));
        timer_stop(&runner->timer);
    } else if (!is_paused && runner->is_paused && runner->consent.run) {
        count_down(runner);
    }
    runner->is_paused = is_paused;
}

static void on_question_closed(struct consent *consent)
{
    pause_clock(container_of(consent, struct runner, consent), false);
}

/* Between calls too, so that a grant or its revocation reaches what is at work then. */
static void on_tick(void *data)
{
    struct runner *runner = data;

    granted_refresh(runner->context);
    consent_recheck(&runner->consent);
    instance_scan_ports(runner->instance, NULL);
    if (runner->is_paused && !instance_holds_connection(runner->instance))
        pause_clock(runner, false);
}

static void tell_of_ports(struct runner *runner)
{
    cleanup_strv struct strv news = { 0 };

    instance_scan_ports(runner->instance, &news);
    notices_add_all(&runner->run->notices, NOTICE_ADVICE, &news);
    runner->run->serves_port |= news.len > 0;
}

/* Checkpoints are the first to go when memory runs short, and the code gets another chance. */
static bool is_cured_by_eviction(struct runner *runner, enum breach breach)
{
    static const char notice[] = "Memory ran short, so this session's checkpoints have lost their "
                                 "variables. Their files can still be restored.";

    if (breach != BREACH_MEMORY)
        return false;
    if (runner->has_checkpoints) {
        runner->has_checkpoints = false;
        runner->evicted_at = now_ms();
        tell_guest(runner, FRAME_EVICT);
        add_notice(runner, NOTICE_LOSS, notice);
    }
    if (runner->run)
        runner->run->exit_info.ran_short_of_memory = true;
    return now_ms() - runner->evicted_at < EVICTION_MS;
}

/* Background jobs are killed first. If the limit is met again at once, it was not they. */
static void on_idle_breach(struct runner *runner, enum breach breach)
{
    bool is_repeat = now_ms() - runner->last_idle_breach_at < 2 * GRACE_MS;

    runner->last_idle_breach_at = now_ms();
    cleanup_free char *notice = outcome_on_idle_breach(breach, &runner->context->profile->limits);
    add_notice(runner, NOTICE_LOSS, notice);
    if (is_repeat || !sandbox_survives(sandbox_of(runner), breach))
        sandbox_kill(sandbox_of(runner));
    else
        tell_guest(runner, FRAME_SWEEP);
}

static void on_breach(void *data, enum breach breach)
{
    struct runner *runner = data;

    if (is_cured_by_eviction(runner, breach))
        return;
    if (!has_started(runner)) {
        on_idle_breach(runner, breach);
        return;
    }
    runner->run->exit_info.breach = runner->run->exit_info.breach ?: breach;
    if (runner->state == RUNNER_SETTLING)
        return;
    if (!sandbox_survives(sandbox_of(runner), breach)) {
        sandbox_kill(sandbox_of(runner));
        return;
    }
    tell_guest(runner, FRAME_SWEEP);
    escalate(runner);
}

static void check_limits_at_end(struct runner *runner)
{
    struct exit_info *exit_info = &runner->run->exit_info;
    enum breach breach = monitor_end_run(&runner->monitor, &runner->run->usage);

    if (!exit_info->breach && !is_cured_by_eviction(runner, breach))
        exit_info->breach = breach;
    runner->has_checkpoints = exit_info->report.parked_copies && !exit_info->ran_short_of_memory;
    if (runner->run->session && exit_info->breach && !exit_info->sandbox_has_gone) {
        exit_info->sandbox_has_gone = !sandbox_survives(sandbox_of(runner), exit_info->breach);
        tell_guest(runner, FRAME_SWEEP);
    }
}

static void follow_threads(struct runner *runner)
{
    struct run *run = runner->run;

    run->exit_info.lacks_threads = runner->lacks_threads && run->kernel == KERNEL_PYTHON;
    if (run->exit_info.report.flags & DONE_STATE_LOST || run->kind == RUN_RESTORE)
        runner->lacks_threads = false;
    STRV_FOREACH(notice, &run->notices.texts[NOTICE_GUEST])
        runner->lacks_threads |= run->kind == RUN_RESTORE && after_prefix(notice, "Threads");
}

static void finish_records(struct runner *runner)
{
    run_changes_end(&runner->changes, runner->run);
    run_notices_warn(runner->context, runner->run);
    if (runner->run->kind == RUN_CODE)
        run_audit_end(runner->options->audit, runner->run);
}

static void conclude(struct git_use *git)
{
    struct runner *runner = container_of(git, struct runner, git);
    struct run *run = runner->run;

    git_use_end_run(git, &run->git);
    check_limits_at_end(runner);
    runner->has_jobs = run->usage.processes_left;
    follow_threads(runner);
    outcome_decide(run, &runner->context->profile->limits);
    if (run->session && !run->exit_info.sandbox_has_gone)
        tell_of_ports(runner);
    run_notices_explain(runner->context, instance_branch(runner->instance), run);
    finish_records(runner);
    if (!run->session) {
        activity_finish(runner->monitor.activity);
        run_close_output(run);
    }
    if (run->exit_info.sandbox_has_gone)
        drop_instance(runner);
    release(runner);
}

static void on_indexes_current(struct context_waiter *waiter)
{
    struct runner *runner = container_of(waiter, struct runner, waiter);
    const struct run *run = runner->run;

    git_use_stop_run(&runner->git, !run->session || run->exit_info.sandbox_has_gone ? USER_LEAVING
                                   : run->usage.processes_left                      ? USER_HAS_JOBS
                                                                                    : USER_IDLE);
    runner->git.on_current = conclude;
    if (git_use_sync(&runner->git, instance_git_view(runner->instance)))
        conclude(&runner->git);
}

/* Until a session is seen to sleep, a protected name that the caller creates is taken for code's.
 * So the reply waits a moment for that, unless the moment would be much of a call's time. */
static void await_sleep(void *data)
{
    struct runner *runner = data;
    const struct run *run = runner->run;
    bool may_wait = run->session && (run->new_session || run->wall_ms > 4 * SLEEP_WAIT_MS) &&
                    !run->exit_info.sandbox_has_gone && !run->usage.processes_left &&
                    now_ms() - run->started_at < run->wall_ms + SLEEP_WAIT_MS;

    if (may_wait && !activity_is_asleep(runner->monitor.activity)) {
        timer_start(&runner->timer, runner->context->loop, 1, await_sleep, runner);
        return;
    }
    runner->waiter.on_current = on_indexes_current;
    runner->waiter.branch = instance_branch(runner->instance);
    if (context_sync(runner->context, &runner->waiter))
        on_indexes_current(&runner->waiter);
}

static void note_files_lost(struct run *run)
{
    run->exit_info.has_report = false;
    run_notice_loss(run,
                    "None of its changes to files were kept, as they were still in the sandbox.");
}

static void on_pulled(void *data, const struct replica_report *report)
{
    struct runner *runner = data;
    struct run *run = runner->run;

    timer_stop(&runner->timer);
    notices_add_all(&run->notices, NOTICE_SAFETY, report->left_out);
    notices_add_all(&run->notices, NOTICE_LOSS, report->lost);
    if (report->failure) {
        run_notice(run, "The run was cut short: %s.", report->failure);
        note_files_lost(run);
        run->exit_info.sandbox_has_gone = true;
    }
    if (report->is_over_limit)
        run->exit_info.breach = BREACH_DISK;
    activity_wake(runner->monitor.activity);
    await_sleep(runner);
}

/* Only now can the run change a file, so all that came before is someone else's. */
static void pull_files(struct history_waiter *waiter)
{
    struct runner *runner = container_of(waiter, struct runner, history_waiter);

    run_changes_begin(&runner->changes, runner->context, instance_branch(runner->instance),
                      runner->run);
    replica_pull(instance_replica(runner->instance), on_pulled, runner);
}

static void save_before_pull(struct context_waiter *waiter)
{
    struct runner *runner = container_of(waiter, struct runner, waiter);

    runner->history_waiter.on_ready = pull_files;
    if (!runner->context->history || runner->run->branch ||
        history_prepare(runner->context->history, &runner->history_waiter))
        pull_files(&runner->history_waiter);
}

/* The code has stopped; what it wrote may not have reached the index yet. */
static void settle(struct runner *runner)
{
    set_state(runner, RUNNER_SETTLING);
    consent_end_run(&runner->consent);
    tool_calls_end_run(&runner->tool_calls);
    runner->run->wall_ms = now_ms() - runner->run->started_at;
    timer_stop(&runner->timer);

    struct replica *replica = instance_replica(runner->instance);
    if (replica && !runner->run->exit_info.sandbox_has_gone) {
        runner->waiter.on_current = save_before_pull;
        runner->waiter.branch = instance_branch(runner->instance);
        if (context_sync(runner->context, &runner->waiter))
            save_before_pull(&runner->waiter);
        return;
    }
    if (replica)
        note_files_lost(runner->run);
    activity_wake(runner->monitor.activity);
    await_sleep(runner);
}

static void start_run(struct runner *runner)
{
    struct branch *branch = instance_branch(runner->instance);
    struct context *context = runner->context;
    struct run *run = runner->run;

    set_state(runner, RUNNER_RUNNING);
    if (!runner->monitor.sandbox)
        runner->monitor = (struct monitor){
            context, branch, sandbox_of(runner), instance_activity(runner->instance), on_breach,
            on_tick, runner,
        };
    run->awaits_output = true;
    LIST_INSERT_HEAD(&runner->printing, run, output_link);
    run->state_lost = runner->has_lost_state;
    runner->has_lost_state &= run->kind != RUN_CODE; /* the next code must hear of it too */
    notices_move(&run->notices, &runner->pending_notices);

    if (run->kind == RUN_CODE)
        run_audit_begin(runner->options->audit, run, sandbox_of(runner));
    if (!instance_replica(runner->instance))
        run_changes_begin(&runner->changes, context, branch, run);
    run_notices_anticipate(context, run);
    git_use_begin_run(&runner->git, run->id);
    monitor_begin_run(&runner->monitor);
    run->started_at = now_ms();
    run_send_start(sandbox_channel(sandbox_of(runner)), run);
    consent_begin_run(&runner->consent, run);
    tool_calls_begin_run(&runner->tool_calls, run);
    runner->ms_left = run->timeout * 1e3;
    count_down(runner);
}

/* The instance is asked again, since the guards may have changed meanwhile. */
static void on_history_ready(struct history_waiter *waiter)
{
    struct runner *runner = container_of(waiter, struct runner, history_waiter);

    set_state(runner, RUNNER_AWAITING_INSTANCE);
    runner->has_awaited_history = true;
    instance_await(runner->instance);
}

static void on_git_ready(struct git_use *git)
{
    struct runner *runner = container_of(git, struct runner, git);

    set_state(runner, RUNNER_AWAITING_INSTANCE);
    runner->has_awaited_git = true;
    instance_await(runner->instance);
}

static bool is_git_ready(struct runner *runner)
{
    runner->git.on_current = on_git_ready;
    return (runner->has_awaited_git && runner->git.view) ||
           git_use_sync(&runner->git, instance_git_view(runner->instance));
}

static bool is_history_ready(struct runner *runner)
{
    runner->history_waiter.on_ready = on_history_ready;
    return !runner->context->history || runner->run->branch || runner->has_awaited_history ||
           history_prepare(runner->context->history, &runner->history_waiter);
}

static void on_ready(void *data)
{
    struct runner *runner = data;
    const struct context *context = runner->context;
    const struct run *run = runner->run;

    if (run->kind == RUN_CODE && run->kernel == KERNEL_PYTHON &&
        !instance_has_python(runner->instance))
        refuse(runner, context->python.path
                           ? "this session began when there was no Python. Close it, or use another"
                           : context->python_error.text);
    else if (context->workspace && !run->branch &&
             workspace_anticipate(context->workspace, buf_str(&run->code)))
        instance_await(runner->instance);
    else if (!is_git_ready(runner))
        set_state(runner, RUNNER_AWAITING_GIT);
    else if (is_history_ready(runner))
        start_run(runner);
    else
        set_state(runner, RUNNER_AWAITING_HISTORY);
}

static void on_connection(void *data, const char *target, bool allowed, const char *notice)
{
    struct runner *runner = data;

    if (has_started(runner))
        run_note_host(runner->run, target, allowed);
    if (notice)
        add_notice(runner, NOTICE_ADVICE, notice);
}

static enum verdict judge(void *data, const struct host *target, struct error *why)
{
    struct runner *runner = data;
    enum verdict verdict = consent_judge(&runner->consent, target, why);

    if (verdict == VERDICT_WAIT)
        pause_clock(runner, true);
    return verdict;
}

/* A frame that is not allowed ends the sandbox if it is for the run in the foreground. */
static void on_frame(void *data, const struct frame *frame)
{
    struct runner *runner = data;
    struct run *run;

    if (frame->type >= FRAME_TOOL_BEGIN && frame->type <= FRAME_TOOL_CANCEL) {
        if (!tool_calls_take(&runner->tool_calls, sandbox_channel(sandbox_of(runner)), frame))
            sandbox_kill(sandbox_of(runner));
        return;
    }
    LIST_FOREACH(run, &runner->printing, output_link)
        if (run->number == frame->run)
            break;
    if (!run)
        return;

    if (run != runner->run || runner->state != RUNNER_RUNNING) {
        run_receive(run, frame, FRAME_IN_BACKGROUND);
    } else if (!run_receive(run, frame, FRAME_IN_FOREGROUND)) {
        run_notice(run, "The sandbox broke its protocol, and was ended.");
        sandbox_kill(sandbox_of(runner));
    } else if (run->exit_info.has_report) {
        settle(runner);
    }
}

static void await_instance(struct runner *runner);

static void on_ended_between_runs(struct runner *runner, const char *why)
{
    cleanup_free char *cause = xstrdup(why ?: "it was ended to enforce a limit");
    bool was_warm = instance_is_warm(runner->instance);

    if (runner->monitor.sandbox) {
        runner->has_lost_state = true;
        notices_add(&runner->pending_notices, NOTICE_LOSS,
                    "Since the last call the session has lost its " LOST_WITH_SANDBOX ": %s.",
                    cause);
    }
    drop_instance(runner);
    if (!is_waiting(runner))
        return;

    /* An instance that had been fine and died just as it was needed says nothing about the next. */
    if (was_warm && runner->retries_left > 0) {
        runner->retries_left--;
        await_instance(runner);
    } else {
        refuse(runner, cause);
    }
}

static void on_ended(void *data, const char *why)
{
    struct runner *runner = data;
    struct run *run = runner->run;

    if (!has_started(runner)) {
        on_ended_between_runs(runner, why);
        return;
    }
    run->exit_info.sandbox_has_gone = true;
    if (why && !run->exit_info.has_report)
        run_notice(run, "The run was cut short: %s.", why);
    if (runner->state == RUNNER_RUNNING)
        settle(runner);
}

static void on_loss(void *data, const char *notice)
{
    add_notice(data, NOTICE_LOSS, notice);
}

static void await_instance(struct runner *runner)
{
    static const struct instance_events events = { on_ready, on_frame, on_connection,
                                                   judge,    on_ended, on_loss };

    if (runner->state != RUNNER_AWAITING_INSTANCE)
        set_state(runner, RUNNER_AWAITING_INSTANCE);
    if (!runner->instance)
        runner->instance =
            spares_take(runner->options->spares, runner->run->branch, &events, runner);
    instance_await(runner->instance);
}

void runner_begin(struct runner *runner, struct run *run)
{
    runner->run = run;
    run->runner = runner;
    run->runner_id = runner->id;
    runner->force = FORCE_NONE;
    runner->retries_left = 2; /* a session's own instance and the spare may have died together */
    runner->has_awaited_git = runner->has_awaited_history = false;
    await_instance(runner);
}

bool runner_has_had(const struct runner *runner, const struct run *run)
{
    return run->runner_id == runner->id;
}

struct runner *runner_new(const struct runner_options *options)
{
    struct runner *runner = xnew(struct runner);

    runner->options = options;
    runner->context = options->context;
    runner->id = state_new_id();
    runner->git.user.file = -1;
    runner->consent = (struct consent){ options->context, options->audit, on_question_closed };
    runner->tool_calls = (struct tool_calls){ options->context, options->audit };
    return runner;
}

void runner_free(struct runner *runner)
{
    struct run *run = runner->run;

    if (run) {
        run->wall_ms = run_wall_ms(run);
        run->status = RUN_CANCELLED;
        run->runner = NULL;
    }
    if (has_started(runner)) {
        tool_calls_end_run(&runner->tool_calls);
        sandbox_kill(sandbox_of(runner));
        /* Without waiting, but so that what was planted a moment ago is still quarantined. */
        runner->waiter.branch = instance_branch(runner->instance);
        context_sync(runner->context, &runner->waiter);
        finish_records(runner);
    }
    drop_instance(runner);
    timer_done(&runner->timer);
    consent_done(&runner->consent);
    notices_done(&runner->pending_notices);
    free(runner);
}

struct run *runner_current(const struct runner *runner)
{
    return runner->run;
}

const char *runner_progress(const struct runner *runner)
{
    return runner && is_waiting(runner) ? instance_progress(runner->instance) : NULL;
}

bool runner_may_have_unsent_files(const struct runner *runner)
{
    return runner->instance && instance_replica(runner->instance) && runner->has_jobs;
}

struct consent *runner_consent(struct runner *runner)
{
    return &runner->consent;
}

void runner_send_input(struct runner *runner)
{
    if (runner->state == RUNNER_RUNNING)
        run_send_input(sandbox_channel(sandbox_of(runner)), runner->run);
}

void runner_peek(struct runner *runner)
{
    run_changes_peek(&runner->changes, runner->run);
    if (runner->state == RUNNER_RUNNING)
        tell_of_ports(runner);
}
