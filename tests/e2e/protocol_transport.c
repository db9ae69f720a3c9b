/* Descriptors of every kind, the ways a server ends, and clients that send more than they read. */
#include "base/fd.h"
#include "support/client.h"

#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>

#define META                                                                                       \
    "'_meta':{'io.modelcontextprotocol/protocolVersion':'2026-07-28',"                             \
    "'io.modelcontextprotocol/clientCapabilities':{}}"
#define PING "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}"
#define PONG "{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}"

TestSuite(protocol_transport, .timeout = 120);

static const char *call_line(int id, const char *arguments)
{
    return json_text(fmt("{'jsonrpc':'2.0','id':%d,'method':'tools/call',"
                         "'params':{'name':'execute_code','arguments':%s," META "}}\n",
                         id, arguments));
}

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == '\n';
    return count;
}

static void expect_memory_below(const struct client *client, const char *name, size_t bytes)
{
    size_t used = server_memory(client, name);

    cr_expect(used < bytes || IS_SANITIZED, "%s is %s", name, size_text(used).text);
}

Test(protocol_transport, one_socket_serves_as_both_descriptors)
{
    struct client *client = serve(.socket = true);
    int id = start_sh(client, "sleep 0.2; echo late");

    close_input(client);
    expect_stdout(await_reply(client, id), "late\n");
    cr_expect_eq(await_exit(client), 0);
}

Test(protocol_transport, requests_read_are_answered_after_a_pipe_ends)
{
    struct client *client = serve();
    int id = start_sh(client, "sleep 0.2; echo late");

    send_bytes(client, PING, strlen(PING) - 1);
    shut_down(client);
    expect_stdout(await_reply(client, id), "late\n");
    expect_message(await_message(client), "{'error': {'code': -32700}}");
}

Test(protocol_transport, a_file_is_served_down_to_a_last_line_without_newline)
{
    const char *input = fmt("\xef\xbb\xbf%s\r\n" PING, call_line(7, "{'code':'print(6*707)'}"));
    struct cli_result result = cli_with(.input = input);

    cr_expect_eq(result.status, 0);
    cr_expect_eq(count_lines(result.out), 2, "%s", result.out);
    cr_expect(strstr(result.out, PONG "\n") && strstr(result.out, "4242"), "%s", result.out);
}

Test(protocol_transport, no_input_is_a_quiet_success)
{
    struct cli_result result = cli("serve");

    cr_expect_eq(result.status, 0);
    cr_expect_str_empty(result.out);
    cr_expect_str_empty(result.err);
}

Test(protocol_transport, ten_thousand_requests_in_a_file_are_all_answered)
{
    cleanup_buf struct buf input = { 0 };

    for (int id = 0; id < 10000; id++)
        buf_add_str(&input, call_line(id, id % 500 ? "{}" : "{'code':':','language':'bash'}"));

    struct cli_result result = cli_with(.input = input.data);
    cr_expect_eq(result.status, 0);
    cr_expect_eq(count_lines(result.out), 10000);
}

Test(protocol_transport, a_terminal_is_served_and_keeps_its_flags)
{
    cleanup_fd int master = -1, terminal = -1;
    cleanup_buf struct buf shown = { 0 };

    if (openpty(&master, &terminal, NULL, NULL, NULL) < 0)
        cr_skip_test("no pseudo-terminal: %s", strerror(errno));
    fcntl(master, F_SETFL, O_NONBLOCK);

    pid_t pid = spawn_codecell(NULL, NULL, (int[]){ terminal, terminal, terminal });
    write_all(master, PING "\n", strlen(PING "\n"));
    cr_expect(eventually((read_all(master, MIB, &shown), strstr(buf_str(&shown), PONG))));
    cr_expect_not(fcntl(terminal, F_GETFL) & O_NONBLOCK);
    write_all(master, "\x04", 1);
    cr_expect_eq(await_process(pid), 0);
}

Test(protocol_transport, shared_pipes_keep_their_flags)
{
    int in[2], out[2];
    char first;

    cr_assert(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
    pid_t pid = spawn_codecell(NULL, NULL, (int[]){ in[0], out[1], STDERR_FILENO });
    write_all(in[1], PING "\n", strlen(PING "\n"));
    cr_expect_eq(read(out[0], &first, 1), 1);
    cr_expect_not((fcntl(in[0], F_GETFL) | fcntl(out[1], F_GETFL)) & O_NONBLOCK);
    close(in[1]);
    cr_expect_eq(await_process(pid), 0);
}

Test(protocol_transport, output_may_be_thrown_away)
{
    const char *requests =
        put_file(scratch_path("requests"), call_line(1, "{'code':'touch ran','language':'bash'}"));
    cleanup_fd int in = open(requests, O_RDONLY), out = open("/dev/null", O_WRONLY);

    cr_expect_eq(await_process(spawn_codecell(NULL, NULL, (int[]){ in, out, STDERR_FILENO })), 0);
    cr_expect_not_null(get_file(in_workspace("ran")));
}

static const char *start_sleeping(struct client *client)
{
    const char *mark = sleep_mark();

    start_sh(client, fmt("sleep %s", mark), "{'timeout': 100, 'wait': 100}");
    cr_assert(eventually(is_sleeping(mark)));
    return mark;
}

Test(protocol_transport, a_closed_output_ends_everything)
{
    for (int socket = 0; socket < 2; socket++) {
        struct client *client = serve(.socket = socket);
        const char *mark = start_sleeping(client);

        close_output(client);
        cr_expect_eq(await_exit(client), 0);
        cr_expect(eventually(!is_sleeping(mark)));
    }
}

Test(protocol_transport, a_signal_ends_everything)
{
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGKILL };

    ARRAY_FOREACH(number, signals) {
        struct client *client = serve();
        const char *mark = start_sleeping(client);

        kill(server_pid(client), *number);
        await_exit(client);
        cr_expect(eventually(!is_sleeping(mark)), "signal %d", *number);
    }
}

Test(protocol_transport, an_overlong_line_is_refused_while_it_streams)
{
    struct client *client = serve();
    cleanup_free char *filler = memset(xmalloc(MIB), 'x', MIB);

    for (int i = 0; i < 100; i++)
        send_bytes(client, filler, MIB);
    expect_message(await_message(client), "{'id': null, 'error': {'code': -32600}}");
    send_line(client, "\n" PING);
    cr_expect_str_eq(await_message(client)->line, PONG);
    expect_memory_below(client, "VmHWM", 48 * MIB);
    expect_memory_below(client, "VmRSS", 12 * MIB);
}

Test(protocol_transport, a_reply_larger_than_the_pipe_arrives_whole)
{
    for (int socket = 0; socket < 2; socket++) {
        struct client *client = serve(.socket = socket);
        const char *id = fmt("\"%0*d\"", (int)(10 * MIB), 0);

        send_line(client, request_line(client, id, "no/such", NULL));
        close_input(client);
        cr_expect_eq(strlen(json_get_string(await_message(client)->message, "id")), 10 * MIB);
        cr_expect_eq(await_exit(client), 0);
    }
}

Test(protocol_transport, a_client_that_stops_reading_is_held_back)
{
    const char *line = fmt("{\"jsonrpc\":\"2.0\",\"id\":\"%04000d\",\"method\":\"ping\"}\n", 0);
    cleanup_buf struct buf replies = { 0 };
    size_t sent = 0, len = strlen(line);
    int in[2], out[2];

    cr_assert(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
    pid_t pid = spawn_codecell(NULL, NULL, (int[]){ in[0], out[1], STDERR_FILENO });
    close(out[1]);

    /* A server that is merely slow ends this early, and passes all the same. */
    while (sent * len < 64 * MIB && poll(&(struct pollfd){ in[1], POLLOUT }, 1, 1000) == 1)
        sent += write_all(in[1], line, len) == 0;
    cr_expect_lt(sent * len, 16 * MIB);

    close(in[1]);
    read_all(out[0], 128 * MIB, &replies);
    cr_expect_eq(count_lines(buf_str(&replies)), sent);
    cr_expect_eq(await_process(pid), 0);
}

Test(protocol_transport, calls_past_the_cap_wait_and_can_be_cancelled)
{
    struct client *client = serve();
    const char *queued = "{'session': 'a', 'timeout': 100, 'wait': 100}";
    int first = start_sh(client, "until [ -e go ]; do sleep 0.05; done", queued), last = first;

    for (int i = 0; i < 140; i++)
        last = start_sh(client, "echo >>count", queued);
    send_cancel(client, last);
    cr_expect_not_null(rpc(client, "tools/list", NULL)->result);

    put_file(in_workspace("go"), "");
    for (int id = first; id < last; id++)
        expect_stdout(await_reply(client, id), "");
    shut_down(client);
    cr_expect_eq(count_lines(get_file(in_workspace("count"))), 139);
    cr_expect_null(take_message(client, "{}"));
}
