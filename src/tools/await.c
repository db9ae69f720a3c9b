#include "tools/await.h"

#include "base/clock.h"
#include "base/schema.h"
#include "tools/question.h"
#include "tools/reply.h"

#include <math.h>

#define PROGRESS_EVERY_MS 1000
#define PROGRESS_LINE_CHARS 120

struct awaiting {
    struct toolbox *toolbox;
    struct tool_call *call;
    struct run *run; /* NULL once it has ended, while a question still stands */
    char run_id[sizeof((struct run *)NULL)->id];
    struct await_options options;
    struct run_watcher watcher;
    struct timer deadline, ticker;
    double began_at;
    struct run_cursor last_seen;
    enum stream latest_stream;
    struct question question; /* has a form while it stands */
    struct host target;
    double ms_left; /* of its wait, meanwhile */
    max_align_t request[];
};

static void carry_on(struct toolbox *toolbox, struct tool_call *call, struct run *run,
                     const struct await_options *options)
{
    if (run->refusal)
        reply_refusal(call, "%s", run->refusal);
    else
        options->then(toolbox, call, run, options->request);
}

static void awaiting_free(struct awaiting *awaiting)
{
    timer_done(&awaiting->deadline);
    timer_done(&awaiting->ticker);
    cJSON_Delete(awaiting->question.form);
    free(awaiting);
}

static void on_run_ended(struct run_watcher *watcher)
{
    struct awaiting *awaiting = container_of(watcher, struct awaiting, watcher);

    if (awaiting->question.form) {
        awaiting->run = NULL;
        timer_stop(&awaiting->ticker);
        return;
    }
    carry_on(awaiting->toolbox, awaiting->call, awaiting->run, &awaiting->options);
    awaiting_free(awaiting);
}

static void on_deadline(void *data)
{
    struct awaiting *awaiting = data;
    struct tool_call *call = awaiting->call;

    /* A task would keep from the caller the run's id, which input needs, and how to open a port. */
    if (awaiting->options.owns_run && awaiting->run->input_has_ended && call->hold_open &&
        !awaiting->toolbox->options.client.hides_tasks) {
        engine_peek_run(awaiting->run);
        if (!awaiting->run->serves_port && call->hold_open(call))
            return;
    }
    LIST_REMOVE(&awaiting->watcher, link);
    on_run_ended(&awaiting->watcher);
}

static void wait_for(struct awaiting *awaiting, double ms)
{
    timer_start(&awaiting->deadline, awaiting->toolbox->context->loop, ms, on_deadline, awaiting);
}

static void end_question(struct awaiting *awaiting)
{
    cJSON_Delete(take_ptr(awaiting->question.form));
    wait_for(awaiting, awaiting->ms_left);
}

static bool ask(struct run_watcher *watcher, const struct host *target)
{
    struct awaiting *awaiting = container_of(watcher, struct awaiting, watcher);

    if (awaiting->question.form)
        return false;
    awaiting->question.form = question_form(target);
    awaiting->target = *target;
    awaiting->ms_left = timer_ms_left(&awaiting->deadline);
    timer_stop(&awaiting->deadline);
    if (!awaiting->call->ask(awaiting->call, &awaiting->question))
        end_question(awaiting);
    return awaiting->question.form;
}

static void on_question_closed(struct run_watcher *watcher)
{
    struct awaiting *awaiting = container_of(watcher, struct awaiting, watcher);

    if (awaiting->question.form && awaiting->call->ask(awaiting->call, NULL))
        end_question(awaiting);
}

static void refuse_run(struct tool_call *call, const char *id)
{
    reply_refusal(
        call,
        "there is no run %s. Pass the `run` of an earlier result; old runs are dropped to "
        "make room, and none outlasts the server",
        quoted(id).text);
}

static void on_answer(struct question *question, const cJSON *result)
{
    struct awaiting *awaiting = container_of(question, struct awaiting, question);
    struct engine *engine = awaiting->toolbox->engine;
    struct run *run = engine_find_run(engine, awaiting->run_id);
    struct host target = awaiting->target;

    end_question(awaiting);
    if (run)
        engine_answer(engine, run, &target, question_read_answer(result));
    if (awaiting->run)
        return;
    if (run)
        carry_on(awaiting->toolbox, awaiting->call, run, &awaiting->options);
    else
        refuse_run(awaiting->call, awaiting->run_id);
    awaiting_free(awaiting);
}

static void on_cancelled(struct tool_call *call)
{
    struct awaiting *awaiting = call->tool_data;
    struct engine *engine = awaiting->toolbox->engine;

    if (awaiting->run) {
        LIST_REMOVE(&awaiting->watcher, link);
        if (awaiting->question.form)
            engine_answer(engine, awaiting->run, &awaiting->target, ANSWER_NONE);
        if (awaiting->options.owns_run)
            engine_stop(engine, awaiting->run);
    }
    awaiting_free(awaiting);
}

static void on_tick(void *data);

static void schedule_tick(struct awaiting *awaiting)
{
    timer_start(&awaiting->ticker, awaiting->toolbox->context->loop, PROGRESS_EVERY_MS, on_tick,
                awaiting);
}

static void on_tick(void *data)
{
    struct awaiting *awaiting = data;
    const struct run *run = awaiting->run;
    struct run_cursor now = run_cursor(run);
    double seconds = round((now_ms() - awaiting->began_at) / 100) / 10;
    cleanup_buf struct buf line = { 0 };

    /* Progress bars go to stderr, so follow whichever stream moved last. */
    if (now.out != awaiting->last_seen.out)
        awaiting->latest_stream = STREAM_STDOUT;
    else if (now.err != awaiting->last_seen.err)
        awaiting->latest_stream = STREAM_STDERR;
    awaiting->last_seen = now;
    output_latest_line(run->streams[awaiting->latest_stream], PROGRESS_LINE_CHARS, &line);
    buf_add_str(&line, engine_run_progress(run) ?: "");

    cleanup_free char *message = xasprintf(
        "%s for %.0f s%s%s", run->started_at ? "running" : "queued",
        run->started_at ? run_wall_ms(run) / 1e3 : seconds, line.len ? ": " : "", buf_str(&line));
    schedule_tick(awaiting);
    awaiting->call->progress(awaiting->call, seconds, message);
}

void await_run(struct toolbox *toolbox, struct tool_call *call, struct run *run,
               const struct await_options *options)
{
    if (run->status != RUN_RUNNING) {
        carry_on(toolbox, call, run, options);
        return;
    }

    struct awaiting *awaiting = xcalloc(1, sizeof *awaiting + options->request_size);
    awaiting->toolbox = toolbox;
    awaiting->call = call;
    awaiting->run = run;
    awaiting->options = *options;
    awaiting->options.request = memcpy(awaiting->request, options->request, options->request_size);
    awaiting->began_at = now_ms();
    awaiting->watcher =
        (struct run_watcher){ on_run_ended, call->ask ? ask : NULL, on_question_closed };
    awaiting->question.on_answer = on_answer;
    memcpy(awaiting->run_id, run->id, sizeof run->id);
    LIST_INSERT_HEAD(&run->watchers, &awaiting->watcher, link);

    call->cancel = on_cancelled;
    call->tool_data = awaiting;
    wait_for(awaiting, MIN(options->seconds, toolbox->options.client.max_wait ?: INFINITY) * 1e3);
    if (call->progress)
        schedule_tick(awaiting);
}

static void reply_with_observation(struct toolbox *toolbox, struct tool_call *call, struct run *run,
                                   const void *request)
{
    call->reply(call, observation_result(toolbox, run, request));
}

void await_observation(struct toolbox *toolbox, struct tool_call *call, struct run *run,
                       double seconds, const struct view *view)
{
    struct await_options options = {
        .seconds = seconds,
        .owns_run = view->owns_run,
        .then = reply_with_observation,
        .request = view,
        .request_size = sizeof *view,
    };

    await_run(toolbox, call, run, &options);
}

struct run *run_argument(struct toolbox *toolbox, struct tool_call *call, const cJSON *arguments)
{
    const char *id = json_get_string(arguments, "run");
    struct run *run = engine_find_run(toolbox->engine, id);

    if (run)
        engine_keep_run(toolbox->engine, run);
    else
        refuse_run(call, id);
    return run;
}
