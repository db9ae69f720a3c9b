#include "base/state.h"
#include "exec/activity.h"
#include "rig.h"

#include <signal.h>

TestSuite(exec_runner, .init = engine_set_up, .fini = engine_tear_down, .timeout = 120);

static struct submitted *start(const char *code, const char *session)
{
    unsigned runs = fake.runs;
    struct submitted *submitted = submit(code, session);

    RUN_LOOP_UNTIL(fake.runs > runs);
    return submitted;
}

static const char *stdout_of(const struct run *run)
{
    cleanup_buf struct buf line = { 0 };

    output_latest_line(run->streams[STREAM_STDOUT], KIB, &line);
    return fmt("%s", buf_str(&line));
}

Test(exec_runner, a_warm_spare_is_used_once_and_replaced)
{
    engine_warm_up(engine);
    AWAIT_STATE("instance", "warm");
    expect_next_run_works(NULL);
    cr_expect_eq(fake.started - fake.alive, 1);
    AWAIT_STATE("instance", "warm");
    cr_expect_eq(fake.started, 2);
}

Test(exec_runner, a_spare_that_dies_as_it_is_taken_costs_the_run_nothing)
{
    engine_warm_up(engine);
    AWAIT_STATE("instance", "warm");
    fake_die();
    expect_text(notices_in(expect_next_run_works(NULL)), "");
    cr_expect_eq(fake.runs, 1);
}

Test(exec_runner, sandboxes_that_keep_dying_are_tried_three_times)
{
    fake.traits.has_outer_stage = true;
    fake.stalls_at = STEP_GUEST_HELLO;

    struct submitted *submitted = submit("true", NULL);
    for (unsigned tries = 1; tries <= 3; tries++) {
        RUN_LOOP_UNTIL(fake.started == tries && streq(state_of("instance"), "warm"));
        fake_die();
    }
    expect_text(await_answer(submitted)->refusal, "the fake has died");
    cr_expect_eq(fake.runs, 0);
}

static void start_cold_spare(void)
{
    struct error err;

    cr_assert_eq(context_open(engine_context(engine), &err), 0, "%s", err.text);
    strv_add((struct strv *)&engine_context(engine)->profile->env.set,
             "LD_LIBRARY_PATH=~/.local/lib");
    put_file(fmt("%s/.local/lib/site.pth", engine_context(engine)->home), "");
    engine_warm_up(engine);
    AWAIT_STATE("instance", "cold");
}

Test(exec_runner, a_spare_stays_cold_while_a_variable_may_lead_to_the_homes_packages)
{
    start_cold_spare();
    expect_next_run_works(NULL);
    AWAIT_STATE("instance", "cold");
    cr_expect_eq(fake.started, 2);
}

Test(exec_runner, a_cold_spare_may_die)
{
    start_cold_spare();
    fake_die();
    AWAIT_STATE("instance", "failed");
    expect_next_run_works(NULL);
}

Test(exec_runner, stopping_everything_ends_a_cold_spare_and_a_warm_one)
{
    start_cold_spare();
    engine_context(engine)->on_stop(engine);
    cr_expect_eq(fake.alive, 0);

    engine_context(engine)->home_has_packages = false;
    strv_done((struct strv *)&engine_context(engine)->profile->env.set);
    expect_next_run_works(NULL);
    AWAIT_STATE("instance", "warm");
    engine_context(engine)->on_stop(engine);
    cr_expect_eq(fake.alive, 0);
}

Test(exec_runner, nothing_runs_unless_the_backend_the_guards_and_the_network_are_there)
{
    fake.refusal = "no backend";
    expect_text(await_answer(submit("true", NULL))->refusal, "no backend");
    fake.refusal = NULL;

    fake.guard_problem = "no mounts";
    expect_contains(await_answer(submit("true", NULL))->refusal, "kept safe (no mounts)");
    fake.guard_problem = NULL;

    fake.listen_problem = "no sockets";
    expect_contains(await_answer(submit("true", NULL))->refusal, "its network: no sockets");
    fake.listen_problem = NULL;

    cr_expect_eq(fake.runs, 0);
    expect_next_run_works(NULL);
}

Test(exec_runner, a_session_is_guarded_again_before_its_next_run)
{
    expect_next_run_works("s");
    put_file(scratch_path("project/.mcp.json"), "{}");
    fake.stalls_at = STEP_GUARD;

    struct submitted *submitted = submit("true", "s");
    RUN_LOOP_UNTIL(fake.guarded == 2);
    expect_text(state_of("runner"), "awaiting-instance");
    fake_resume();
    cr_expect_not(await_answer(submitted)->state_lost);
    cr_expect_eq(fake.started, 1);
}

Test(exec_runner, with_fixed_mounts_a_new_guard_takes_a_new_sandbox)
{
    fake.traits.has_fixed_mounts = true;
    expect_next_run_works("s");
    put_file(scratch_path("project/.mcp.json"), "{}");

    const struct run *run = expect_next_run_works("s");
    cr_expect(run->state_lost);
    expect_contains(notices_in(run), "only in a new sandbox");
    cr_expect_eq(fake.started, 2);
}

Test(exec_runner, a_stop_goes_from_an_interrupt_to_a_kill_to_the_sandbox)
{
    struct submitted *submitted = start(CODE_THAT_IGNORES, "s");

    engine_stop(engine, submitted->run);
    engine_stop(engine, submitted->run);
    cr_expect_eq(await_answer(submitted)->status, RUN_CANCELLED);
    expect_text(buf_str(&fake.signals), "ik");
    cr_expect_eq(fake.alive, 0);
}

Test(exec_runner, a_breach_ends_the_sandbox_only_if_it_cannot_survive)
{
    struct submitted *submitted = start(CODE_THAT_WAITS, "s");

    fake.breach = BREACH_PROCESSES;
    cr_expect_eq(await_answer(submitted)->status, RUN_PROCESS_LIMIT);
    cr_expect_not(submitted->run->state_lost);

    submitted = start(CODE_THAT_WAITS, "s");
    fake.is_breach_fatal = true;
    fake.breach = BREACH_MEMORY;
    cr_expect_eq(await_answer(submitted)->status, RUN_MEMORY_LIMIT);
    cr_expect(submitted->run->state_lost);
    cr_expect_eq(fake.alive, 0);
}

Test(exec_runner, a_frame_that_is_not_allowed_ends_the_run_in_the_foreground)
{
    static const enum frame_type types[] = { FRAME_HELLO, FRAME_CLOSED, FRAME_DONE, FRAME_START,
                                             0,           1000 };

    ARRAY_FOREACH(type, types) {
        struct submitted *submitted = start(CODE_THAT_WAITS, NULL);

        fake_send(*type, 0, "x", 1);
        expect_contains(notices_in(await_answer(submitted)), "broke its protocol");
        cr_expect_eq(submitted->run->status, RUN_ERROR, "type %d", *type);
    }
}

Test(exec_runner, a_run_that_has_ended_takes_only_output_and_only_until_it_is_closed)
{
    const struct run *first = expect_next_run_works("s");
    struct submitted *second = start(CODE_THAT_WAITS, "s");
    struct frame_done done = { .exit_code = 9 };

    fake_send(FRAME_NOTICE, first->number, "notice", 6);
    fake_send(FRAME_DONE, first->number, &done, sizeof done);
    fake_send(FRAME_HELLO, first->number + 100, NULL, 0);
    fake_send(FRAME_STDOUT, first->number, "job\n", 4);
    fake_send(FRAME_CLOSED, first->number, NULL, 0);
    fake_send(FRAME_STDOUT, first->number, "late\n", 5);
    fake_finish_run(0);

    cr_expect_eq(await_answer(second)->status, RUN_OK);
    expect_text(stdout_of(first), "job");
    expect_text(stdout_of(second->run), "");
    expect_text(notices_in(first), "");
    cr_expect_eq(first->exit_code, 0);
}

Test(exec_runner, a_call_without_a_session_waits_for_a_free_sandbox)
{
    struct submitted *ahead = start(CODE_THAT_WAITS, NULL), *behind = submit("true", NULL);
    cleanup_strv struct strv obstacles = { 0 };

    engine_list_obstacles(engine, behind->run, &obstacles);
    expect_text(joined(&obstacles, " "), ahead->run->id);
    fake_finish_run(0);
    cr_expect_eq(await_answer(behind)->status, RUN_OK);
}

TestSuite(state_machine, .timeout = 120);

Test(state_machine, an_illegal_move_aborts, .signal = SIGABRT)
{
    static const struct state states[] = { { "first", STATE_BIT(1) }, { "last" } };

    cr_assert(freopen("/dev/null", "w", stderr));
    state_check_move(&(struct state_machine){ "thing", states }, 1, 1, 0, NULL);
}

Test(exec_runner, a_name_is_quarantined_only_if_a_sandbox_has_been_awake)
{
    expect_next_run_works("s");
    put_file(scratch_path("project/.mcp.json"), "{}");
    expect_contains(notices_in(expect_next_run_works("t")), ".mcp.json appeared");

    fake.wakings++;
    put_file(scratch_path("project/.envrc"), "");
    RUN_LOOP_UNTIL(!exists(scratch_path("project/.envrc")));
    expect_contains(notices_in(expect_next_run_works(NULL)), "appeared between calls");
}

static void do_nothing(maybe_unused void *data)
{
}

/* Timers fire in the order in which they are due, however slow the machine is. */
static void expect_a_look_soon_after_sleep(void)
{
    struct timer later = { 0 };

    RUN_LOOP_UNTIL(!activity_may_have_written(engine_context(engine)));

    unsigned looks = fake.looks;
    timer_start(&later, uv_default_loop(), 100, do_nothing, NULL);
    RUN_LOOP_UNTIL(!timer_is_running(&later));
    cr_expect_gt(fake.looks, looks);
    timer_done(&later);
}

Test(exec_runner, a_run_that_has_just_fallen_asleep_is_soon_looked_at_again)
{
    start(CODE_THAT_WAITS, NULL);
    expect_a_look_soon_after_sleep();
}

Test(exec_runner, a_session_that_has_just_fallen_asleep_is_soon_looked_at_again)
{
    expect_next_run_works("s");
    expect_a_look_soon_after_sleep();
}

Test(exec_runner, a_sandbox_is_a_suspect_until_it_has_gone)
{
    expect_next_run_works("s");
    fake.stalls_at = STEP_EXIT;
    engine_close_session(engine, engine_find_session(engine, 0, "s"));
    put_file(scratch_path("project/.envrc"), "");
    fake_resume();
    shut_engine_down();
    cr_expect_not(exists(scratch_path("project/.envrc")));
}
