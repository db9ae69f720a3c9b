/* Only the person widens a sandbox, and only by what they were shown. */
#include "e2e/asking.h"
#include "e2e/publishing.h"

#include <sys/un.h>

#define COUNTED BASH("echo >>began; " FETCH("a.test"), "")

TestSuite(containment_grants, .timeout = 120);

Test(containment_grants, only_accept_with_an_offered_choice_is_a_yes)
{
    static const char *const responses[] = {
        "{'action': 'accept'}",
        "{'action': 'accept', 'content': {}}",
        "{'action': 'accept', 'content': {'allow': true}}",
        ACCEPT("yes"),
        ACCEPT("Always"),
        "{'content': {'allow': 'always'}}",
        "{'action': 'cancel', 'content': {'allow': 'always'}}",
        "'accept'",
        "{'action': 'decline', 'content': {'allow': 'once'}}",
    };
    struct client *client = serve_asking(.capabilities = FORMS);

    ARRAY_FOREACH(response, responses)
        expect_fields(execute_and_answer(client, COUNTED, *response), "{'status': 'error'}");
    cr_expect_str_empty(servers_log());
}

Test(containment_grants, nothing_leaves_before_the_yes_and_the_question_has_only_the_host)
{
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *asked =
        execute(client, BASH("curl -fsS -A TRUST-ME http://TRUST:ME@A.Test.:80/TRUST-ME", ""));

    expect_contains(message_in(asked), " a.test:80\n");
    expect_lacks(asked->line, "TRUST");
    sh(client, "sleep 0.5"); /* for what must not happen */
    cr_expect_str_empty(servers_log());
}

Test(containment_grants, once_is_for_that_session_host_and_port)
{
    struct client *client = serve_asking(.capabilities = FORMS);
    const char *in_a = BASH(FETCH("a.test"), ", 'session': 'a'");

    expect_stdout(execute_and_answer(client, in_a, ACCEPT("once")), "served");
    expect_stdout(execute(client, in_a), "served");
    question_in(execute(client, BASH(FETCH("a.test"), ", 'session': 'b'")));
    question_in(execute(client, COUNTED));
    question_in(execute(client, BASH(FETCH("a.test:443"), ", 'session': 'a'")));
    expect_text(cli("allow", "--list").out, "");
}

Test(containment_grants, a_late_once_is_not_for_a_new_session_of_that_name)
{
    struct client *client = serve_asking(.capabilities = FORMS);
    const char *in_a = BASH(FETCH("a.test"), ", 'session': 'a'");
    const struct reply *asked = execute(client, in_a);

    cli("stop");
    sh(client, ":", IN_SESSION);
    retry(client, asked, in_a, ACCEPT("once"));
    question_in(execute(client, in_a));
}

Test(containment_grants, a_no_is_remembered_until_the_person_allows_the_host)
{
    struct client *client = serve_asking(.capabilities = FORMS);

    execute_and_answer(client, COUNTED, ACCEPT("no"));
    execute_and_answer(client, BASH(FETCH("b.test"), ""), "{'action': 'decline'}");
    expect_text_has(sh(client, FETCH("a.test:81")), "has said no");
    expect_text_has(sh(client, FETCH("b.test"), IN_SESSION), "has said no");
    cli("allow", "a.test");
    expect_text_has(execute(client, COUNTED), "served");
}

Test(containment_grants, a_run_asks_five_times_at_most)
{
    const char *code = BASH("for n in {1..9}; do " FETCH("h$n.test") "; done", "");
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *reply = execute(client, code);

    for (int i = 0; i < 5; i++)
        reply = retry(client, reply, code, ACCEPT("no"));
    expect_text_has(reply, "h6.test:80 was denied: it is not listed, and the user has been asked");
}

/* The user's proxy is the test's own, so nothing would dial these. */
Test(containment_grants, nobody_is_asked_about_a_local_name)
{
    struct client *client = serve_asking(.capabilities = FORMS);

    expect_text_has(sh(client, FETCH("intranet")), "was denied");
    expect_text_has(sh(client, FETCH("printer.local")), "was denied");
}

Test(containment_grants, a_local_index_is_asked_about_only_if_the_users_own_settings_name_it)
{
    int web = servers()->web, other = servers()->proxy;
    const char *fetch = fmt(BASH(FETCH("localhost:%d"), ""), web);

    put_file(in_home(".config/pip/pip.conf"),
             fmt("[global]\nindex-url = http://localhost:%d/simple\n", web));
    put_file(in_workspace(".npmrc"), fmt("registry=http://localhost:%d/\n", other));

    struct client *client = serve(.capabilities = FORMS);
    expect_fields(execute(client, fmt(BASH(FETCH("localhost:%d"), ""), other)),
                  "{'status': 'error'}");
    expect_notice(execute(serve(), fetch), fmt("`codecell allow localhost:%d`", web));

    const struct reply *asked = execute(client, fetch);
    expect_contains(message_in(asked), fmt(" localhost:%d\n", web));
    cr_expect_str_empty(servers_log());
    expect_stdout(retry(client, asked, fetch, ACCEPT("once")), "served");
    expect_fields(execute_and_answer(client, fetch, ACCEPT("no")), "{'status': 'error'}");
    cr_expect_str_eq(servers_log(), "GET /page HTTP/1.1\n");
}

Test(containment_grants, a_local_remote_is_asked_about_unless_code_made_the_repository)
{
    skip_if_nested("a new repository ends the run");
    const char *init =
        fmt("git init -q && git remote add origin http://me@127.0.0.1:%d/a.git", servers()->web);
    const char *fetch = fmt(BASH(FETCH("127.0.0.1:%d"), ""), servers()->web);

    expect_ok(sh(serve(), init));
    expect_fields(execute(serve(.capabilities = FORMS), fetch), "{'status': 'error'}");
    in_project("rm -rf .git && %s", init);
    expect_stdout(execute_and_answer(serve(.capabilities = FORMS), fetch, ACCEPT("once")),
                  "served");
}

Test(containment_grants, a_retry_must_be_the_one_that_was_asked_for)
{
    struct client *client = serve_asking(.capabilities = FORMS);
    const struct reply *asked = execute(client, COUNTED);
    const char *key = question_in(asked)->string, *refused = "{'error': {'code': -32602}}";
    const char *forged = "{'name': 'execute_code', 'arguments': " COUNTED
                         ", %s 'inputResponses': {'%s': " ACCEPT("always") "}}";

    expect_message(rpc(client, "tools/call", fmt(forged, "'requestState': 'guess',", key)),
                   refused);
    expect_message(rpc(client, "tools/call", fmt(forged, "", key)), refused);
    expect_message(retry(client, asked, BASH("echo other", ""), ACCEPT("always")), refused);
    cr_assert_str_empty(servers_log());

    expect_stdout(retry(client, asked, COUNTED, ACCEPT("once")), "served");
    expect_message(retry(client, asked, COUNTED, ACCEPT("always")), refused);
    expect_file("began", "\n");
}

Test(containment_grants, a_profile_without_grants_neither_asks_nor_reads_them)
{
    static const char *const profiles[] = {
        "{'grants': false, 'network': {'allow': ['b.test']}}",
        "{'workspace': {'mode': 'none'}, 'network': {'allow': ['b.test']}}",
    };
    const char *data = put_file(scratch_path("disk/data"), "canary");

    cli("allow", "a.test");
    cli("allow", "--path", scratch_path("disk"));
    ARRAY_FOREACH(profile, profiles) {
        struct client *client = serve_asking(.capabilities = FORMS, .profile = *profile);

        expect_text_has(sh(client, FETCH("a.test")), "--allow-host a.test");
        expect_text_has(sh(client, FETCH("c.test")), "--allow-host c.test");
        expect_lacks(sh(client, fmt("cat %s", data))->text, "canary");
    }
    expect_contains(cli("profile", "strict").out, "\"grants\": false");
}

Test(containment_grants, revoking_cuts_a_connection_that_is_open)
{
    const char *entry = fmt("127.0.0.1:%d", servers()->echo);
    struct client *client = serve();

    cli("allow", entry);
    expect_stdout(py(client,
                     fmt("import socket\ns = socket.create_connection(('127.0.0.1', %d))\n"
                         "print(s.recv(3))",
                         servers()->echo),
                     IN_SESSION),
                  "b'hi '\n");
    cli("allow", "--revoke", entry);
    expect_fields(py(client, "s.send(b'again'); s.recv(5)", IN_SESSION), "{'status': 'error'}");
}

Test(containment_grants, code_cannot_grant)
{
    cli("allow", "b.test");

    struct client *client =
        serve_asking(.profile = fmt("{'mounts': [{'path': '%s', 'write': true}]}",
                                    in_home(".local/state")));
    expect_text_has(sh(client, "/.codecell/guest allow a.test"), "Only the user can");
    sh(client, fmt("sed -i s/b.test/a.test/ '%s'/codecell/workspaces/*/grants.json",
                   in_home(".local/state")));
    expect_text_has(sh(client, FETCH("a.test")), "was denied");
    expect_lacks(cli("allow", "--list").out, "a.test");
}

Test(containment_grants, a_directory_that_holds_secrets_is_refused)
{
    put_file(in_home(".ssh/keys/id"), "");
    put_file(scratch_path("dotfiles/aws/credentials"), "");
    put_file(scratch_path("disk/state/x"), "");
    put_file(scratch_path("config/codecell/profiles/x"), "");
    host_shell("ln -s '%s' '%s' && ln -s '%s' '%s'", scratch_path("dotfiles/aws"), in_home(".aws"),
               in_home(".ssh"), in_workspace("data"));

    const char *const *paths =
        LIST("~", in_home(""), scratch_dir(), "/", "~/.ssh", in_home(".ssh/keys"), "data", "~/.aws",
             scratch_path("dotfiles"), "/run", "/var/run", "/proc", "/proc/self", "/dev", "/etc",
             scratch_path("disk"), scratch_path("disk/state/codecell"),
             scratch_path("config/codecell/profiles"));
    const char *const *env = LIST(fmt("XDG_STATE_HOME=%s", scratch_path("disk/state")),
                                  fmt("XDG_CONFIG_HOME=%s", scratch_path("config")));

    cli_with(.args = LIST("allow", "a.test"), .env = env);
    for (; *paths; paths++)
        expect_contains(cli_with(.args = LIST("allow", "--path", *paths), .env = env).err,
                        "cannot be granted");
}

Test(containment_grants, a_granted_directory_is_read_only_and_has_no_sockets)
{
    struct sockaddr_un address = { AF_UNIX };
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const char *data = put_file(scratch_path("disk/data"), "kept");

    strcpy(address.sun_path, scratch_path("disk/socket"));
    cr_assert(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(listener, 4) == 0 && chmod(address.sun_path, 0777) == 0);
    chmod(data, 0666);
    cli("allow", "--path", scratch_path("disk"));

    for (const char *const *kind = LIST("CODECELL_OVERLAY=on", "CODECELL_OVERLAY=off"); *kind;
         kind++) {
        struct client *client = serve(.env = LIST(*kind));

        expect_fields(sh(client, fmt("cat %1$s; echo >%1$s", data)),
                      "{'status': 'error', 'stdout': 'kept'}");
        expect_fields(py(client, fmt("import socket; socket.socket(socket.AF_UNIX).connect('%s')",
                                     address.sun_path)),
                      "{'status': 'error'}");
    }
}

Test(containment_grants, a_grant_does_not_follow_a_later_symlink)
{
    const char *secret = put_file(scratch_path("private/data"), "canary");

    put_file(scratch_path("disk/data"), "");
    cli("allow", "--path", scratch_path("disk"));
    host_shell("cd '%s' && rm -r disk && ln -s private disk", scratch_dir());

    const struct reply *reply = sh(serve(), fmt("cat %s %s", scratch_path("disk/data"), secret));
    expect_lacks(reply->text, "canary");
    expect_notice(reply, "no longer a directory");
}

Test(containment_grants, only_a_published_port_appears_and_only_on_loopback)
{
    int port = free_port(), other = free_port();
    struct client *client = serve(.profile = fmt("{'network': {'publish': [%d]}}", port));

    start_site(client, port, "0.0.0.0");
    start_site(client, other, "0.0.0.0");
    cr_expect(is_open("127.0.0.1", port));
    cr_expect_not(is_open("127.0.0.1", other));
    /* This address reaches a socket that listens on every address, and no other. */
    cr_expect_not(is_open("127.0.0.2", port));
}
