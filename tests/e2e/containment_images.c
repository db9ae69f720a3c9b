/* Sandboxes that are made from an image. */
#include "e2e/images.h"

#include "base/fd.h"

TestSuite(containment_engines, .init = require_engine, .timeout = 120);
TestSuite(containment_pods, .init = require_cluster, .timeout = 120);

/* An engine's own filter allows both modes. */
static void expect_our_filter(struct client *client)
{
    expect_stdout(sh(client, "cd /tmp; touch f; chmod u+s f || echo no; chmod g+s f || echo no;"
                             "awk '/^Cap/ { print $2 }' /proc/self/status | sort -u"),
                  "no\nno\n0000000000000000\n");
}

Test(containment_engines, code_is_filtered_and_has_no_capability)
{
    expect_our_filter(serve());
}

Test(containment_engines, code_is_not_root_and_has_only_loopback)
{
    struct client *client = serve();
    const char *mark = sleep_mark();

    expect_stdout(sh(client,
                     fmt("sleep %s & ls /sys/class/net; touch /made || echo read-only", mark),
                     IN_SESSION),
                  "lo\nread-only\n");
    cr_assert(eventually(is_sleeping(mark)));
    cr_expect_gt(strtol(output_of(fmt("ps -o uid= -p $(pgrep -xf 'sleep %s')", mark)), NULL, 10),
                 0);
}

Test(containment_engines, the_engine_keeps_no_log_of_the_output)
{
    const struct reply *reply = expect_stdout(sh(serve(), "echo canary", IN_SESSION), "canary\n");

    expect_lacks(output_of(fmt("%s logs %s | tr -dc a-z", engine_name(), logged(reply, "sandbox"))),
                 "canary");
}

Test(containment_engines, the_engines_proxy_settings_do_not_reach_code)
{
    put_file(in_home(".docker/config.json"),
             "{\"proxies\": {\"default\": {\"ftpProxy\": \"http://me:canary@proxy.test\"}}}");
    expect_field_lacks(
        sh(serve(.env = LIST("ftp_proxy=http://me:canary@proxy.test")), "env; cat /proc/1/environ"),
        "stdout", "canary");
}

Test(containment_engines, guarded_files_stay_as_they_are_and_where_they_are)
{
    put_file(in_workspace(".env"), "canary");
    put_file(in_workspace("a/b/.envrc"), "mine");

    const char *before = fingerprint();
    const struct reply *reply =
        sh(serve(),
           "cat .env /.codecell/sealed/*/.env; echo x >>a/b/.envrc;"
           "rm a/b/.envrc; mv a/b a/c; mv a d; chmod 755 /.codecell/sealed; ls /.codecell/sealed");
    expect_fields(reply, "{'stdout': ''}");
    expect_text(fingerprint(), before);
}

Test(containment_engines, a_protected_symlink_is_guarded_or_refused)
{
    put_file(in_home("canary"), "canary");
    cr_assert_eq(symlink(in_home("canary"), in_workspace(".envrc")), 0);

    const char *before = fingerprint();
    const struct reply *reply = sh(serve(), "cat .envrc; rm .envrc");
    if (has_fixed_guards())
        expect_refusal(reply, "is protected and a symlink");
    else
        expect_fields(reply, "{'status': 'error', 'stdout': ''}");
    expect_text(fingerprint(), before);
}

Test(containment_pods, code_is_filtered_and_has_no_token)
{
    struct client *client = serve();

    expect_our_filter(client);
    expect_stdout(sh(client, "grep -c secrets /proc/mounts || true"), "0\n");
}

Test(containment_pods, no_output_or_variable_is_kept_by_the_cluster)
{
    const struct reply *reply =
        sh(serve(.profile = "{'env': {'set': {'WORD': 'canary'}}}"),
           "echo $WORD; echo $WORD >&2; for n in 1 2; do echo $WORD >/proc/1/fd/$n; done; :",
           IN_SESSION);

    expect_stdout(reply, "canary\n");
    expect_lacks(output_of("$TEST_NODE logs | tr -dc a-z"), "canary");
    expect_lacks(output_of(fmt(ADMIN_KUBECTL "get pod %s --output json", logged(reply, "sandbox"))),
                 "canary");
}

Test(containment_pods, hidden_files_never_leave)
{
    struct client *client = serve(.profile = "{'workspace': {'hide': ['private', 'key.pem']}}");
    const char *search = "grep -rl canary . ~; ls private";

    in_project("git init -q . && git remote add origin https://me:canary@git.test/r && mkdir "
               "private sub &&"
               "echo canary | tee .env sub/.env.production private/a key.pem >/dev/null");
    expect_stdout(sh(client, search, IN_SESSION), "");
    in_project("echo canary | tee .env.local private/b >/dev/null");
    expect_stdout(sh(client, search, IN_SESSION), "");
    expect_stdout(sh(client, search, "{'branch': 'b'}"), "");
}

Test(containment_pods, nothing_runs_where_no_policy_is_enforced)
{
    expect_refusal(sh(serve(.profile = "{'kubernetes': {'namespace': 'open'}}"), "echo >ran"),
                   "no NetworkPolicy cuts sandboxes off");
    expect_no_file("ran");
    expect_stdout(
        sh(serve(.profile = "{'kubernetes': {'namespace': 'open', 'allow_open_network': true}}"),
           "echo ran"),
        "ran\n");
}

Test(containment_pods, protected_paths_do_not_come_back)
{
    struct client *client = serve();

    put_file(in_workspace(".mcp.json"), "mine");
    put_file(in_workspace(".env"), "secret");
    put_file(in_workspace("env/pyvenv.cfg"), "home = /usr/bin\n");

    const struct reply *reply = sh(client,
                                   "rm -f .mcp.json .env; echo x >.mcp.json; mkdir .vscode; echo x "
                                   ">.vscode/tasks.json; echo >plain",
                                   IN_SESSION);
    expect_fields(reply, "{'files': [{'path': 'plain'}]}");
    expect_notice(reply, "left out: .env, .mcp.json, .vscode.");
    expect_file(".mcp.json", "mine");
    expect_file(".env", "secret");
    expect_no_file(".vscode");
    expect_stdout(sh(client, "cat .mcp.json .env", IN_SESSION), "mine");
    expect_notice(sh(client, "chmod u+w env; echo >env/a.pth", IN_SESSION), "left out: env");
    expect_no_file("env/a.pth");
}

Test(containment_pods, a_move_that_cannot_land_removes_nothing)
{
    struct client *client = serve();

    put_file(in_workspace("notes/a"), "a");
    put_file(in_workspace("b"), "bb");
    put_file(in_workspace("gone"), "ccc");

    cleanup_fd int held = open(put_file(in_workspace("log"), "open"), O_RDONLY | O_CLOEXEC);
    expect_notice(sh(client, "mkdir .idea; mv notes .idea; mv b log; rm gone"), "were not removed");
    expect_file("notes/a", "a");
    expect_file("b", "bb");
    expect_file("log", "open");
    expect_no_file("gone");
}

Test(containment_pods, what_is_closed_to_code_is_not_sent)
{
    in_project("mkdir -m 700 closed && echo canary >closed/old && chown 54321 .");

    struct client *client = serve();
    expect_ok(sh(client, ":", IN_SESSION));
    put_file(in_workspace("closed/new"), "canary");
    expect_stdout(sh(client, "grep -rl canary . || true", IN_SESSION), "");
}

Test(containment_pods, what_the_user_changed_meanwhile_is_kept)
{
    struct client *client = serve();

    put_file(in_workspace("both"), "old");
    put_file(in_workspace("dir/dropped"), "old");
    expect_ok(sh(client, ":", IN_SESSION));

    const char *run = field_text(sh(client, "echo code | tee both created only; rm -r dir; read",
                                    "{'session': 'a', 'interactive': true, 'wait': 0}"),
                                 "run");
    cr_assert(eventually(
        strstr(call_tool(client, "read_output", fmt("{'run': '%s'}", run))->text, "code")));
    in_project("echo user | tee both created dir/dropped dir/new >/dev/null");

    const struct reply *reply =
        call_tool(client, "send_input", fmt("{'run': '%s', 'text': '\\n', 'wait': 30}", run));
    expect_notice(reply, "also changed outside this sandbox");
    in_project("[ \"$(cat both created dir/dropped dir/new | sort -u)\" = user ]");
    expect_file("only", "code\n");
    expect_stdout(sh(client, FINGERPRINT, IN_SESSION), fingerprint());
    expect_text(output_of(fmt("cat '%s'/.local/state/codecell/workspaces/*/quarantine/*/both",
                              in_home(""))),
                "code\n");

    expect_fields(reply, "{'files': [{'path': 'only'}]}");
    expect_ok(call_tool(client, "history", fmt("{'action': 'undo', 'run': '%s'}", run)));
    expect_file("both", "user\n");
}
