/* What holds in a container and in a pod alike. */
#include "e2e/images.h"

TestSuite(images, .init = require_image, .timeout = 120);

Test(images, code_has_the_images_programs_and_variables_and_the_workspace)
{
    put_file(in_workspace("in"), "1");
    struct client *client = serve(.profile = "{'env': {'set': {'MINE': 'set'}}}");
    const struct reply *reply = sh(client, "only-in-image; echo $IMAGE_NAME $MINE $(python -c "
                                           "'print(2)'); whoami >/dev/null; cat in >out");

    expect_stdout(reply, "from the image\ncodecell-test set 2\n");
    expect_fields(reply, "{'files': [{'path': 'out', 'change': 'created'}]}");
    expect_file("out", "1");
    expect_text(logged(reply, "runtime"), test_runtime());
    expect_text(logged(reply, "image"), TEST_IMAGE);
    expect_ok(call_tool(client, "history",
                        fmt("{'action': 'undo', 'run': '%s'}", field_text(reply, "run"))));
    expect_no_file("out");
    expect_notice(sh(client, "no-such-program"), "not on PATH in the image " TEST_IMAGE);
}

Test(images, an_image_needs_only_bash_or_only_python)
{
    struct client *bash = serve(.flags = LIST("--image", "localhost/codecell-bash:1"));
    struct client *python = serve(.flags = LIST("--image", "localhost/codecell-python:1"));

    expect_stdout(sh(bash, "x=6", IN_SESSION), "");
    expect_stdout(sh(bash, "echo $((x * 7))", IN_SESSION), "42\n");
    expect_text_has(py(bash, "1", IN_SESSION), "cannot start python3");
    expect_stdout(py(python, "x = 6", IN_SESSION), "");
    expect_stdout(py(python, "print(x * 7)", IN_SESSION), "42\n");
    expect_text_has(sh(python, ":", IN_SESSION), "cannot start bash");
}

Test(images, a_python_of_the_hosts_gives_way_to_the_images)
{
    const struct reply *reply = py(serve(.flags = LIST("--python", "/no/such/python")), "print(1)");

    expect_stdout(reply, "1\n");
    expect_notice(reply, "The image lacks /no/such/python");
}

Test(images, a_missing_image_is_named_and_progress_is_told)
{
    struct client *client = serve(.flags = LIST("--image", "localhost/absent:1"));

    expect_refusal(sh(client, ":", "{'wait': 100}"), "localhost/absent");
    if (is_under("container"))
        expect_contains(server_stderr(client),
                        streq(engine_name(), "podman") ? "Trying to pull" : "Unable to find image");
}

Test(images, every_byte_crosses_both_ways)
{
    /* With the keys by which an engine lets a person detach. */
    expect_stdout(py(serve(), "import sys; print(sys.stdin.read() == 'a\\x10\\x11b\\x10\\x11')",
                     "{\"stdin\": \"a\\u0010\\u0011b\\u0010\\u0011\"}"),
                  "True\n");
    expect_fields(sh(serve(), "head -c 20M /dev/zero | tr '\\0' x"),
                  "{'status': 'ok', 'truncated': {'stdout': {'total_bytes': 20971520}}}");
}

Test(images, the_home_lasts_from_call_to_call_and_is_the_images_own)
{
    struct client *client = serve();

    expect_ok(
        sh(client, "d=$(python3 -m site --user-site); mkdir -p $d; echo 'v = 7' >$d/mine.py"));
    expect_stdout(py(client, "import mine; print(mine.v)"), "7\n");
    expect_stdout(sh(serve(.flags = LIST("--image", "localhost/codecell-bash:1")), "ls -A ~"), "");
}

Test(images, the_limits_hold_and_the_next_call_works)
{
    struct client *client =
        serve(.profile = "{'limits': {'memory': '200M', 'processes': 32, 'disk': '16M'}}");

    expect_fields(py(client, "import time; b = b'm' * (500 << 20); time.sleep(20)", IN_SESSION),
                  "{'status': 'memory_limit'}");
    expect_fields(
        sh(client, "sh -c 'for _ in $(seq 100); do sleep 20 & done; sleep 20'", IN_SESSION),
        "{'status': 'process_limit'}");
    expect_fields(
        sh(client, "for n in $(seq 12); do head -c 4M /dev/zero >f$n; done; sleep 20", IN_SESSION),
        "{'status': 'disk_limit'}");
    expect_stdout(sh(client, "rm -f f*; echo well", IN_SESSION), "well\n");
}

Test(images, devices_are_refused_by_name)
{
    expect_refusal(sh(serve(.profile = "{'devices': ['/dev/zero']}"), ":"), "\"devices\"");
}

Test(images, the_users_new_protected_file_is_not_taken_for_a_sleeping_sessions)
{
    struct client *client = serve();

    expect_ok(sh(client, "sleep 0.2", IN_SESSION));
    for (int i = 0; i < 4; i++) {
        usleep(600000);
        put_file(in_workspace(fmt("d%d/.envrc", i)), "mine");
    }
    expect_stdout(sh(client, "cat d?/.envrc", IN_SESSION), "mineminemine"
                                                           "mine");
}

Test(images, a_killed_client_of_the_engine_or_cluster_ends_the_session)
{
    struct busy_session busy = start_busy_session(serve());
    struct process_list all =
        descendants(server_pid(busy.client), is_under("kubernetes") ? "kubectl" : engine_name());

    for (size_t i = 0; i < all.count; i++)
        if (strstr(output_of(fmt("tr '\\0' ' ' </proc/%d/cmdline", all.pids[i])), busy.name))
            kill_descendant(server_pid(busy.client), all.pids[i]);
    expect_loss(busy, "was killed by signal 9");
}

Test(images, a_sandbox_that_is_removed_from_outside_ends_the_session)
{
    struct busy_session busy = start_busy_session(serve());

    if (is_under("kubernetes"))
        host_shell("kubectl delete pod --namespace codecell --wait=false %s >/dev/null", busy.name);
    else
        host_shell("%s kill %s >/dev/null", engine_name(), busy.name);
    expect_loss(busy, is_under("kubernetes") ? "was deleted" : busy.name);
}

Test(images, nothing_outlives_a_killed_server)
{
    struct busy_session busy = start_busy_session(serve());
    struct process_list helpers = descendants(server_pid(busy.client), "");

    kill_server(busy.client);
    cr_expect(eventually(!is_sleeping(busy.mark)));
    cr_expect(eventually(!sandbox_exists(busy.name)));
    for (size_t i = 0; i < helpers.count; i++)
        cr_expect(eventually(!is_alive(helpers.pids[i])));
}

Test(images, stop_ends_the_runs_even_of_a_suspended_server)
{
    for (int is_suspended = 0; is_suspended < 2; is_suspended++) {
        struct busy_session busy = start_busy_session(serve());

        kill(server_pid(busy.client), is_suspended ? SIGSTOP : 0);
        cr_expect_eq(cli("stop").status, 0);
        double stopped_at = now_ms();
        cr_expect(eventually(!is_sleeping(busy.mark)) && now_ms() - stopped_at < 15000,
                  "it slept to the end");
        cr_expect(eventually(!sandbox_exists(busy.name)));
        kill(server_pid(busy.client), SIGCONT);
        expect_fields(await_reply(busy.client, busy.call), "{'state_lost': true}");
        shut_down(busy.client);
    }
}

Test(images, doctor_finds_all_well)
{
    struct cli_result result = cli("doctor");

    cr_expect_eq(result.status, 0, "%s", result.out);
    expect_contains(result.out, "from " TEST_IMAGE);
    expect_contains(result.out, "ok    network");
}
