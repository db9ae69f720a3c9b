/* `codecell allow`. Published ports are in publishing.c. */
#include "e2e/asking.h"

#include <glob.h>

TestSuite(allow, .timeout = 120);

static const char *grants_file(void)
{
    glob_t found;

    cr_assert_eq(glob(in_home(".local/state/codecell/workspaces/*/grants.json"), 0, NULL, &found),
                 0);

    const char *path = fmt("%s", *found.gl_pathv);
    globfree(&found);
    return path;
}

Test(allow, a_host_reaches_a_live_session_and_is_taken_back)
{
    struct client *client = serve_asking();

    expect_fields(sh(client, "kept=1; " FETCH("x.a.test"), IN_SESSION), "{'status': 'error'}");
    cr_expect_eq(cli("allow", "*.A.test.").status, 0);
    expect_stdout(sh(client, "printf $kept; " FETCH("x.a.test"), IN_SESSION), "1served");
    expect_fields(sh(client, FETCH("a.test"), IN_SESSION), "{'status': 'error'}");
    cr_expect_eq(cli("allow", "--revoke", "*.a.test").status, 0);
    expect_fields(sh(client, FETCH("x.a.test"), IN_SESSION), "{'status': 'error'}");
}

Test(allow, a_service_of_the_hosts_appears_in_a_live_session)
{
    const char *entry = fmt("localhost:%d", servers()->web), *fetch = fmt(FETCH("%s"), entry);
    struct client *client = serve();

    expect_notice(sh(client, fetch, IN_SESSION), fmt("`codecell allow %s`", entry));
    py(client, fmt("import socket; mine = socket.create_server(('127.0.0.1', %d))", servers()->web),
       "{'session': 'b'}");
    cli("allow", entry);
    expect_fields(sh(client, fetch, IN_SESSION), "{'stdout': 'served', 'notices': null}");
    expect_stdout(sh(client, fetch), "served");
    expect_notice(sh(client, ":", "{'session': 'b'}"), "cannot appear in this sandbox");

    cli("allow", "--revoke", entry);
    expect_fields(sh(client, fetch, IN_SESSION), "{'status': 'error'}");
}

Test(allow, more_services_than_one_message_can_carry_all_appear)
{
    const char *entries = fmt("'localhost:%d'", servers()->web);

    for (int port = 1000; port < 1130; port++)
        entries = fmt("'localhost:%d', %s", port, entries);
    expect_stdout(sh(serve(.profile = fmt("{'network': {'allow': [%s]}}", entries)),
                     fmt(FETCH("127.0.0.1:%d"), servers()->web)),
                  "served");
}

TestBothKinds(allow, a_directory_reaches_new_sandboxes_and_shows_later_edits)
{
    const char *data = put_file(in_home("My Data/a.csv"), "1"), *cat = "cat ~/My\\ Data/a.csv";
    struct client *client = serve(.env = env);

    expect_fields(sh(client, cat, IN_SESSION), "{'status': 'error'}");
    cr_expect_eq(cli("allow", "--path", "~/My Data/").status, 0);
    expect_stdout(sh(client, cat), "1");
    expect_notice(sh(client, "touch ~/My\\ Data/b"), "has granted is read-only");
    expect_notice(sh(client, cat, IN_SESSION), "Use a new session");

    put_file(data, "2");
    expect_stdout(sh(client, cat), "2");
    /* A nested runtime has the file open until its sandbox is gone, which pins it in the overlay.
     */
    if (env || !test_runtime()) {
        host_shell("echo 3 >'%1$s.new' && mv '%1$s.new' '%1$s'", data);
        expect_stdout(sh(client, cat), "3\n");
    }

    expect_contains(cli("allow", "--path", in_home("My Data"), "--revoke").out, "still sees it");
    expect_fields(sh(client, cat), "{'status': 'error'}");
}

Test(allow, a_path_is_stored_resolved_and_can_be_revoked_once_it_has_gone)
{
    put_file(scratch_path("disk/a"), "");
    in_project("ln -s ../disk data");
    cli("allow", "--path", "data");
    expect_text(cli("allow", "--list").out, fmt("--path %s\n", scratch_path("disk")));
    host_shell("rm -r '%s'", scratch_path("disk"));
    expect_notice(sh(serve(), ":"), "no longer a directory");
    cli("allow", "--revoke", "--path", "../disk");
    expect_text(cli("allow", "--list").out, "");
}

Test(allow, grants_are_listed_audited_and_kept_to_their_workspace)
{
    put_file(scratch_path("other/x"), "");
    cli("allow", "a.test");
    cli("allow", "a.test");
    cli("allow", "a.test:8443");
    cli("allow", "a.test.org:1");
    cli("allow", "--publish", "08000");
    cli("allow", "--revoke", "a.test:80");
    expect_text(cli("allow", "--list").out,
                "a.test.org:1\na.test:443\na.test:8443\n--publish 8000\n");
    expect_contains(cli("allow", "--revoke", "b.test").out, "is not granted");
    cli("allow", "--revoke", "a.test");

    expect_text(cli("allow", "--list", "--workspace", scratch_path("other")).out, "");
    expect_contains(cli("doctor").out, "a.test.org:1, --publish 8000");
    expect_contains(cli("log").out, "codecell allow: --revoke a.test:80\n");
    in_project("[ $(grep -c '\"grant\"' '%s'/*/audit/*) = 6 ]",
               in_home(".local/state/codecell/workspaces"));
    expect_contains(rpc(serve(), "tools/list", NULL)->line, "reaches only a.test.org:1");
    expect_contains(cli("allow", "--list", "--profile", "strict").err, "\"grants\" off");
}

Test(allow, bad_usage_names_the_cause_and_stores_nothing)
{
    const struct {
        const char *const *args, *cause;
    } cases[] = {
        { LIST("allow"), "takes one of" },
        { LIST("allow", "a.test", "--publish", "1"), "takes one of" },
        { LIST("allow", "--publish", "1", "--publish", "2"), "takes one of" },
        { LIST("allow", "https://a.test/x"), "no scheme" },
        { LIST("allow", "*"), "wildcard" },
        { LIST("allow", "--publish", "65536"), "from 1 to 65535" },
        { LIST("allow", "--publish", "80:80"), "from 1 to 65535" },
        { LIST("allow", "--path", "nowhere"), "No such file" },
        { LIST("allow", "--path", "."), "in the workspace" },
        { LIST("allow", "--path", put_file(scratch_path("disk/a"), "")), "not a directory" },
    };

    ARRAY_FOREACH(usage, cases) {
        struct cli_result result = cli_with(.args = usage->args);

        cr_expect_eq(result.status, 125, "%s", usage->cause);
        expect_contains(result.err, usage->cause);
    }
    expect_text(cli("allow", "--list").out, "");
}

Test(allow, a_damaged_or_newer_file_grants_nothing_and_is_left_alone)
{
    cli("allow", "a.test");
    for (const char *const *text = LIST("{\"version\": 2, \"hosts\": [\"a.test:80\"]}", "{\"vers");
         *text; text++) {
        put_file(grants_file(), *text);

        const struct reply *reply =
            expect_notice(sh(serve_asking(), FETCH("a.test")), "was denied");
        expect_notice(reply, "Nothing is granted until");
        cr_expect_eq(cli("allow", "b.test").status, 125);
        expect_text(get_file(grants_file()), *text);
    }
    expect_notice(execute_and_answer(serve_asking(.capabilities = FORMS), BASH(FETCH("a.test"), ""),
                                     ACCEPT("always")),
                  "counts as \"once\"");
}

Test(allow, commands_at_once_lose_no_grant_and_the_list_has_a_cap)
{
    const char *allow = fmt("env -i HOME='%s' '%s' allow", in_home(""), codecell_path());

    in_project("seq 64 | xargs -P 8 -n 1 %s --publish >/dev/null", allow);
    in_project("[ $(%s --list | wc -l) = 64 ]", allow);
    expect_contains(cli("allow", "--publish", "65").err, "Revoke a grant");
}
