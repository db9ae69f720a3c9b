#include "e2e/publishing.h"

TestSuite(publishing, .timeout = 120);

static void expect_page(int port)
{
    put_file(in_workspace("page"), "hello");
    host_shell("[ \"$(curl -fsS --noproxy '*' localhost:%d/page)\" = hello ]", port);
}

Test(publishing, a_notice_names_the_command_once_and_the_command_opens_the_port)
{
    int port = free_port();
    const char *number = fmt("%d", port);
    struct client *client = serve();

    expect_notice(start_site(client, port, "127.0.0.1"),
                  fmt("`codecell allow --publish %d`", port));
    expect_fields(sh(client, ":", IN_SESSION), "{'notices': null}");
    cr_expect_not(is_open("127.0.0.1", port));

    expect_contains(cli("allow", "--publish", number).out, "runs in your browser");
    cr_assert(eventually(is_open("127.0.0.1", port)));
    expect_page(port);
    expect_notice(sh(client, ":", IN_SESSION), fmt("can open http://localhost:%d", port));

    cleanup_fd int held = host_socket("127.0.0.1", port, false);
    cli("allow", "--publish", number, "--revoke");
    cr_expect(eventually(!is_open("127.0.0.1", port)));
    cr_expect_leq(read(held, &(char){ 0 }, 1), 0);
    expect_fields(sh(client, "kill -0 $site", IN_SESSION), "{'status': 'ok', 'state_lost': null}");
}

Test(publishing, the_hosts_port_is_held_only_while_code_listens)
{
    int port = free_port();
    struct client *client =
        serve(.profile = fmt("{'grants': false, 'network': {'publish': [%d]}}", port));

    for (const char *const *address = LIST("127.0.0.1", "0.0.0.0", "127.0.0.7"); *address;
         address++) {
        sh(client, "kill $site; while kill -0 $site; do sleep 0.02; done", IN_SESSION);
        cr_expect_not(is_open("127.0.0.1", port));
        expect_notice(start_site(client, port, *address), "is published");
        expect_page(port);
    }
    call_tool(client, "sessions", "{'action': 'close', 'session': 'a'}");
    cr_expect_not(is_open("127.0.0.1", port));
}

Test(publishing, a_server_on_ipv6_alone_is_reached)
{
    int port = free_port();
    cleanup_fd int probe = host_socket("::1", 0, true);

    if (probe < 0)
        cr_skip_test("this machine has no IPv6");
    start_site(serve(.profile = fmt("{'network': {'publish': [%d]}}", port)), port, "::1");
    host_shell(
        "for at in 127.0.0.1 [::1]; do curl -gfsS --noproxy '*' $at:%d >/dev/null || exit; done",
        port);
}

Test(publishing, a_port_in_use_on_the_host_is_named_and_taken_once_it_is_free)
{
    int port = free_port(), theirs = host_socket("127.0.0.1", port, true);
    struct client *client = serve(.profile = fmt("{'network': {'publish': [%d]}}", port));

    expect_notice(start_site(client, port, "127.0.0.1"), "address already in use");
    close(theirs);
    expect_notice(sh(client, ":", IN_SESSION), "can open");
    expect_page(port);
}

Test(publishing, a_run_that_is_still_going_is_told_and_one_that_has_stopped_listening_is_not)
{
    struct client *client = serve();
    const char *listen = "import socket, time\ns = socket.create_server(('', 8000))\n";

    expect_fields(py(client, listen), "{'notices': null}");
    expect_fields(py(client, fmt("%stime.sleep(0.2); s.close()", listen), IN_SESSION),
                  "{'notices': null}");

    const char *run = field_text(
        py(client, fmt("%sopen('up', 'w'); time.sleep(60)", listen), "{'wait': 0}"), "run");
    cr_assert(eventually(exists(in_workspace("up"))));
    expect_notice(call_tool(client, "read_output", fmt("{'run': '%s'}", run)), "--publish 8000");
}

Test(publishing, many_connections_and_large_bodies_arrive_whole)
{
    int port = free_port();
    struct client *client = serve(.profile = fmt("{'network': {'publish': [%d]}}", port));

    in_project("head -c 3M /dev/urandom >big");
    start_site(client, port, "127.0.0.1");
    in_project(
        "seq 20 | xargs -P 5 -I{} sh -c \"curl -fsS --noproxy '*' localhost:%d/big | cmp - big\"",
        port);
}

Test(publishing, a_crowd_of_ports_gets_few_notices)
{
    const struct reply *reply =
        py(serve(), "import socket\nall = [socket.create_server(('', 0)) for _ in range(200)]",
           IN_SESSION);

    cr_expect_leq(cJSON_GetArraySize(json_get(reply->fields, "notices")), 3, "%s", reply->text);
    expect_notice(reply, "is listening");
    expect_notice(reply, "are listening too");
}

Test(publishing, a_run_that_listens_does_not_become_a_task)
{
    struct client *client =
        serve(.capabilities = "{'extensions': {'io.modelcontextprotocol/tasks': {}}}");

    py(client, "import socket, time", IN_SESSION);
    expect_notice(py(client, "s = socket.create_server(('', 8000)); time.sleep(60)",
                     "{'session': 'a', 'wait': 2}"),
                  "--publish 8000");
}
