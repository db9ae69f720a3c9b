#include "rig.h"

#include "base/fd.h"

#include <assert.h>
#include <signal.h>

struct engine *engine;
static struct profile *profile;
static struct submitted submissions[8];
static size_t submission_count;
static int real_stderr = -1;

void engine_set_up(void)
{
    const char *json =
        "{\"network\": {\"allow\": [\"listed.test\"]}, \"limits\": {\"sandboxes\": 1}, "
        "\"toolchains\": false}";
    struct error err;

    signal(SIGPIPE, SIG_IGN);
    setenv("HOME", scratch_path("home"), true);
    setenv("CODECELL_DEBUG", "1", true);
    put_file(scratch_path("home/.profile"), "");
    put_file(scratch_path("project/.env"), "KEY=1\n");
    cr_assert_eq(profile_load(put_file(scratch_path("p.json"), json), &profile, &err), 0, "%s",
                 err.text);

    cleanup_fd int log = open(put_file(scratch_path("log"), ""), O_WRONLY);
    real_stderr = dup(STDERR_FILENO);
    dup2(log, STDERR_FILENO);
    engine = engine_new(context_new(uv_default_loop(), profile, scratch_path("project"),
                                    scratch_path("state"), fake_backend_new));
}

void shut_engine_down(void)
{
    for (size_t i = 0; i < submission_count; i++)
        if (!submissions[i].answers)
            LIST_REMOVE(&submissions[i].watcher, link);
    engine_free(take_ptr(engine));
    drain_loop();
    assert(fake.alive == 0);
    for (size_t i = 0; i < submission_count; i++)
        assert(submissions[i].answers <= 1);
}

void engine_tear_down(void)
{
    dup2(real_stderr, STDERR_FILENO);
    unsetenv("CODECELL_DEBUG");
    if (engine)
        shut_engine_down();
    profile_free(profile);
}

static void on_ended(struct run_watcher *watcher)
{
    container_of(watcher, struct submitted, watcher)->answers++;
}

struct submitted *submit(const char *code, const char *session)
{
    struct run_request request = {
        .kernel = KERNEL_BASH, .code = code, .timeout = 100, .session = session
    };
    struct error err;

    cr_assert_lt(submission_count, ARRAY_LEN(submissions));
    struct submitted *submitted = &submissions[submission_count++];
    cr_assert_eq(engine_submit(engine, &request, &submitted->run, &err), 0, "%s", err.text);
    submitted->watcher.on_ended = on_ended;
    LIST_INSERT_HEAD(&submitted->run->watchers, &submitted->watcher, link);
    return submitted;
}

const struct run *await_answer(struct submitted *submitted)
{
    RUN_LOOP_UNTIL(submitted->answers);
    return submitted->run;
}

const struct run *expect_next_run_works(const char *session)
{
    const struct run *run = await_answer(submit("true", session));

    cr_expect_eq(run->status, RUN_OK, "%s: %s", run_status_name(run->status), run->refusal ?: "");
    return run;
}

const char *state_of(const char *noun)
{
    const char *mark = fmt(" %s ", noun), *state = "";

    /* Each line is "codecell: TIME NOUN ID: FROM -> TO", perhaps with ": DETAIL". */
    for (const char *line = get_file(scratch_path("log")); *line; line = strchr(line, '\n') + 1)
        if (after_prefix(strchr(line + strlen("codecell: "), ' '), mark))
            state = strstr(line, "-> ") + strlen("-> ");
    return fmt("%.*s", (int)strcspn(state, ":\n"), state);
}

const char *notices_in(const struct run *run)
{
    cleanup_strv struct strv texts = { 0 };

    notices_list(&run->notices, &texts);
    return joined(&texts, "\n");
}
