/* The runtimes that have an image, where no engine or cluster is to be had. */
#include "support/client.h"

TestSuite(image_settings, .timeout = 120);

static struct client *serve_with(const char *runtime, const char *program, const char *script)
{
    put_script(scratch_path(fmt("bin/%s", program)), script);
    return serve(.flags = LIST("--runtime", runtime, "--image", "some/image"),
                 .env = LIST(fmt("PATH=%s", scratch_path("bin"))));
}

Test(image_settings, an_image_and_its_runtime_need_each_other)
{
    expect_contains(cli("run", "--runtime", "container", "-c", "1").err, "Pass --image NAME");
    expect_contains(cli("run", "--runtime", "kubernetes", "-c", "1").err, "\"kubernetes.image\"");
    expect_contains(cli("run", "--runtime", "bubblewrap", "--image", "x", "-c", "1").err,
                    "--image needs --runtime");
    expect_contains(cli("config", "claude", "--runtime", "container", "--image", "x:1").out, "x:1");
}

Test(image_settings, a_missing_program_is_named)
{
    expect_refusal(sh(serve_with("container", "other", ""), ":"), "needs podman or docker on PATH");
    expect_refusal(sh(serve_with("kubernetes", "other", ""), ":"), "needs kubectl on PATH");
}

Test(image_settings, an_engine_that_does_not_answer_is_asked_again)
{
    struct client *client =
        serve_with("container", "docker", "echo 'the daemon is down' >&2; exit 1");

    expect_refusal(sh(client, ":"),
                   "does not answer (the daemon is down). Make `docker info` work");
    put_script(scratch_path("bin/docker"), "echo 'still down' >&2; exit 1");
    cr_expect(eventually(strstr(sh(client, ":")->text, "still down")));
}

/* No registry can be had, so a script stands in for an engine that pulls for ever. */
Test(image_settings, a_pull_shows_its_progress)
{
    struct client *client = serve_with(
        "container", "docker",
        "case $1 in info) echo '{\"ServerVersion\": \"1\", \"DefaultRuntime\": \"runc\"}' ;;\n"
        "run) echo 'abc: Downloading' >&2; read -r never ;; esac");
    int call = start_rpc(client, "tools/call",
                         "{'name': 'execute_code', 'arguments': {'code': '1', 'wait': 3},"
                         " '_meta': {'progressToken': 'p'}}");

    expect_notice(await_reply(client, call), "slow to start: abc: Downloading");
    expect_contains(take_message(client, "{'method': 'notifications/progress'}")->line,
                    "abc: Downloading");
    expect_contains(server_stderr(client), "abc: Downloading");
}
