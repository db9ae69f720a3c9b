/* What is particular to the kubernetes runtime. tests/unit/replica/ has more on its copy. */
#include "e2e/images.h"

TestSuite(pods, .init = require_cluster, .timeout = 120);

#define LONG_WAIT "'timeout': 100, 'wait': 100"

static const cJSON *pod_of(const struct reply *reply)
{
    return json_of(
        output_of(fmt(ADMIN_KUBECTL "get pod %s --output json", logged(reply, "sandbox"))));
}

static void expect_same_files(struct client *client, const char *arguments)
{
    expect_stdout(sh(client, FINGERPRINT, arguments), fingerprint());
}

Test(pods, the_profile_places_the_pod)
{
    const struct reply *reply =
        sh(serve(.profile = "{'limits': {'memory': '300M', 'cpus': 0.5}, 'kubernetes': {"
                            "'context': 'test', 'runtime_class': 'second',"
                            "'node_selector': {'kubernetes.io/hostname': 'node2'},"
                            "'resources': {'requests': {'cpu': '50m'}},"
                            "'tolerations': [{'key': 'batch', 'operator': 'Exists'}]}}"),
           ":", IN_SESSION);
    const cJSON *pod = pod_of(reply);

    expect_text(logged(reply, "node"), "node2");
    cr_expect(json_includes(pod, json_of("{'spec': {'runtimeClassName': 'second'}}")));
    cr_expect(json_includes(
        json_at(pod, "spec/containers/1/resources"),
        json_of("{'requests': {'cpu': '50m'}, 'limits': {'cpu': '500m', 'memory': '314572800'}}")));
    expect_text(json_at(pod, "spec/tolerations/0/key")->valuestring, "batch");
}

Test(pods, one_that_cannot_be_scheduled_says_why)
{
    struct client *client = serve(.profile = "{'kubernetes': {'schedule_timeout': 8, "
                                             "'resources': {'requests': {'memory': '900Gi'}, "
                                             "'limits': {'memory': '900Gi'}}}}");
    const char *follow = fmt("{'run': '%s'}", field_text(sh(client, ":", "{'wait': 0}"), "run"));

    cr_expect(
        eventually(strstr(call_tool(client, "read_output", follow)->text, "Insufficient memory")));
    expect_refusal(sh(client, ":", "{" LONG_WAIT "}"), "Insufficient memory");
}

Test(pods, wrong_settings_are_named)
{
    expect_refusal(sh(serve(.profile = "{'kubernetes': {'namespace': 'default'}}"), ":"),
                   "forbidden");
    expect_refusal(sh(serve(.profile = "{'kubernetes': {'context': 'absent'}}"), ":"), "absent");
    expect_refusal(sh(serve(.profile = "{'kubernetes': {'runtime_class': 'absent'}}"), ":"),
                   "RuntimeClass");
    expect_refusal(sh(serve(.profile = "{'mounts': [{'path': '/usr/share'}]}"), ":"), "\"mounts\"");
}

Test(pods, calls_on_branches_run_on_different_nodes_at_once)
{
    struct client *client = serve();
    const char *marks[] = { sleep_mark(), sleep_mark() }, *nodes[2];
    const struct reply *replies[2];

    put_file(in_workspace("gone/f"), "1");
    expect_ok(sh(client, ":"));
    for (int i = 0; i < 2; i++)
        replies[i] = sh(client, fmt("rm -r gone; echo %d >f; sleep %s", i, marks[i]),
                        fmt("{'branch': 'b%d', 'wait': 0}", i));
    cr_assert(eventually(is_sleeping(marks[0]) && is_sleeping(marks[1])));
    for (int i = 0; i < 2; i++) {
        nodes[i] = logged(replies[i], "node");
        expect_fields(
            call_tool(client, "stop_run", fmt("{'run': '%s'}", field_text(replies[i], "run"))),
            "{'files': [{'path': 'f'}, {'path': 'gone/f', 'change': 'deleted'}]}");
    }
    cr_expect_str_neq(nodes[0], nodes[1]);
    expect_no_file("f");
    expect_stdout(sh(client, "cat f; ls", "{'branch': 'b0'}"), "0\nf\n");
    expect_ok(call_tool(client, "branches", "{'action': 'apply', 'branch': 'b1'}"));
    expect_file("f", "1\n");
    expect_no_file("gone");
}

Test(pods, only_what_changed_is_sent_again)
{
    struct client *client = serve();

    put_file(in_workspace("same"), "1");
    put_file(in_workspace("edited"), "1");

    const char *status = "stat -c '%i %z' same made";
    const char *before =
        field_text(sh(client, fmt("echo >made; %s", status), IN_SESSION), "stdout");
    put_file(in_workspace("edited"), "2");
    expect_stdout(sh(client, fmt("%s; cat edited", status), IN_SESSION), fmt("%s2", before));
}

/* Each is harmless whatever is there. */
static const char *random_change(uint64_t *seed)
{
    static const char *const paths[] = { "a", "b", "a/a", "a/b c", "b/a", "a/a/é", "b/a/b" };
    static const char *const changes[] = {
        "echo %3$u >>'%1$s'",      "echo %3$u >'%1$s'",
        "mkdir -p '%1$s'",         "rm -rf '%1$s'",
        "mv -T '%1$s' '%2$s'",     "chmod u+x,o-r '%1$s'",
        "ln -sT 'to %3$u' '%1$s'", "rm -rf '%1$s'; mkdir -p '%1$s'; touch '%1$s/n'",
    };
    const char *first = paths[seeded_random(seed, ARRAY_LEN(paths))];
    const char *second = paths[seeded_random(seed, ARRAY_LEN(paths))];

    return fmt(fmt("{ %s; } 2>/dev/null; : '%%1$s%%2$s%%3$u';",
                   changes[seeded_random(seed, ARRAY_LEN(changes))]),
               first, second, seeded_random(seed, 10));
}

static void stay_alike(const char *arguments, const char *const *env)
{
    struct client *client = serve(.env = env);
    uint64_t seed = 20;

    put_file(in_workspace("a/a/old"), "1");
    put_file(in_workspace("b/old"), "1");
    for (int round = 0; round < 60; round++) {
        const char *changes =
            fmt("%s %s %s", random_change(&seed), random_change(&seed), random_change(&seed));

        if (!strstr(arguments, "branch") && seeded_random(&seed, 2))
            in_project("{ %s }", changes);
        else
            expect_fields(sh(client, changes, arguments), "{'status': 'ok', 'notices': null}");
        if (!strstr(arguments, "branch"))
            expect_same_files(client, arguments);
    }

    const char *inside = field_text(sh(client, FINGERPRINT, arguments), "stdout");
    if (strstr(arguments, "branch"))
        expect_ok(call_tool(client, "branches", "{'action': 'apply', 'branch': 'b'}"));
    expect_text(fingerprint(), inside);
}

Test(pods, both_sides_stay_alike_through_random_changes)
{
    stay_alike(IN_SESSION, NULL);
}

TestBothKinds(pods, a_branch_takes_random_changes)
{
    stay_alike("{'session': 'a', 'branch': 'b'}", env);
}

Test(pods, times_are_kept_so_that_a_build_is_not_done_again)
{
    struct client *client = serve();

    expect_ok(sh(client, "echo >old; touch -d 2001-02-03 old; echo >new"));
    expect_ok(sh(client, "touch -d 2002-02-03 new"));
    expect_stdout(sh(client, "date -r old +%Y; date -r new +%Y"), "2001\n2002\n");
}

Test(pods, git_reads_and_says_that_it_cannot_commit)
{
    struct client *client = serve();
    const char *commit = "git -c user.name=t -c user.email=t@example.org commit -q";

    in_project("git init -q . && echo 1 >a && git add a && %s -m first", commit);
    expect_stdout(sh(client, "echo 2 >a; git status -s; git log --format=%s", IN_SESSION),
                  " M a\nfirst\n");
    in_project("%s -am second", commit);
    expect_fields(sh(client, "git status -s; git log --format=%s", IN_SESSION),
                  "{'stdout': 'second\\nfirst\\n', 'notices': null}");
    expect_notice(sh(client, "git commit --allow-empty -m third", IN_SESSION),
                  "git can only read in a pod");
}

Test(pods, an_evicted_one_ends_the_session)
{
    struct busy_session busy = start_busy_session(serve());

    host_shell("echo '{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": "
               "{\"name\": \"%1$s\"}}' |" ADMIN_KUBECTL
               "create --raw /api/v1/namespaces/codecell/pods/%1$s/eviction -f - >/dev/null",
               busy.name);
    expect_loss(busy, "vict");
}

Test(pods, files_that_a_session_has_open_or_mapped_stay_in_step)
{
    struct client *client = serve();

    put_file(in_workspace("map"), "00");
    expect_ok(py(client,
                 "import mmap; log = open('log', 'a', 1); log.write('1\\n')\n"
                 "f = open('map', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0] = 49",
                 IN_SESSION));
    in_project("echo 2 >>log");
    expect_fields(py(client, "log.write('3\\n'); m[1] = 50", IN_SESSION), "{'notices': null}");
    expect_file("log", "1\n2\n3\n");
    expect_file("map", "12");
}

Test(pods, a_move_takes_no_room)
{
    in_project("head -c 30M /dev/zero >z");
    expect_fields(sh(serve(.profile = "{'limits': {'disk': '20M'}}"), "mv z a"),
                  "{'status': 'ok', 'files': [{'path': 'a'}, {'path': 'z'}]}");
}

Test(pods, what_a_background_job_loses_is_told)
{
    struct client *client = serve();
    const char *mark = sleep_mark();

    expect_ok(
        sh(client, fmt("(sleep 1; echo job | tee both own; exec sleep %s) &", mark), IN_SESSION));
    cr_assert(eventually(is_sleeping(mark)));
    put_file(in_workspace("both"), "user");
    expect_notice(sh(client, ":", IN_SESSION), "whose version they now have: both.");
    expect_file("own", "job\n");
    expect_text_has(call_tool(client, "sessions", "{'action': 'close', 'session': 'a'}"),
                    "was not kept");
}

Test(pods, the_repository_around_the_workspace_is_said_to_be_missing)
{
    in_project("git init -q . && mkdir part");
    expect_contains(cli_with(.args = LIST("run", "-c", "1"), .dir = "part").err,
                    "git does not work here");
}
