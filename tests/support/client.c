#include "support/client.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/strv.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

struct client {
    struct client *next;
    pid_t pid;
    bool reaped;
    int status;
    int to_server, from_server;
    const char *stderr_path;

    const cJSON *meta; /* what every request carries in the modern revision */
    const struct reply *greeting;
    int last_id;

    struct buf partial_line;
    const struct reply **inbox;
    size_t inbox_len;
};

static struct client *clients;
static pid_t owner;

static void reap(struct client *client)
{
    if (!client->reaped)
        client->status = await_process(client->pid);
    client->reaped = true;
}

static void close_all(void)
{
    bool sound = true;

    if (getpid() != owner)
        return;
    for (struct client *client = clients; client; client = client->next) {
        close_fd(&client->to_server);
        close_fd(&client->from_server);
        reap(client);
        if (client->status < 0 || shows_a_crash(client->status, server_stderr(client))) {
            fprintf(stderr, "The server %s (status %d):\n%s\n",
                    client->status < 0 ? "did not end" : "crashed", client->status,
                    server_stderr(client));
            sound = false;
        }
    }
    /* Assertions no longer count this late, but a crash does. */
    if (!sound) {
        path_remove_tree(AT_FDCWD, scratch_dir());
        abort();
    }
}

static struct client *client_new(void)
{
    static unsigned count;
    struct client *client = xnew(struct client);

    client->stderr_path = put_file(scratch_path(fmt("server%u.err", ++count)), "");
    if (!owner) {
        owner = getpid();
        signal(SIGPIPE, SIG_IGN);
        atexit(close_all); /* after scratch_dir()'s handler, so that it runs before it */
    }
    return client;
}

static void launch(struct client *client, const struct client_options *options)
{
    cleanup_strv struct strv args = { 0 };
    int input[2], output[2];

    if (options->flags)
        strv_add_array(&args, options->flags);
    if (options->profile)
        strv_add(&args, "--profile",
                 put_file(fmt("%s.json", client->stderr_path), json_text(options->profile)));

    if (options->socket) {
        cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input), 0);
        output[0] = fcntl(input[1], F_DUPFD_CLOEXEC, 3);
        output[1] = fcntl(input[0], F_DUPFD_CLOEXEC, 3);
    } else {
        cr_assert(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    }

    cleanup_fd int in = input[0], out = output[1];
    cleanup_fd int err = open(client->stderr_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    client->pid =
        spawn_codecell((const char *const *)args.items, options->env, (int[]){ in, out, err });
    client->to_server = input[1];
    client->from_server = output[0];
    fcntl(client->to_server, F_SETFL, O_NONBLOCK);
    client->next = clients;
    clients = client;
}

struct client *client_start(const struct client_options *options)
{
    struct client *client = client_new();
    const char *revision = options->revision ?: MODERN_REVISION;
    const char *capabilities = json_text(options->capabilities ?: "{}");

    launch(client, options);
    if (streq(revision, MODERN_REVISION)) {
        client->meta = json_of(fmt("{\"io.modelcontextprotocol/protocolVersion\": \"%s\","
                                   " \"io.modelcontextprotocol/clientCapabilities\": %s}",
                                   revision, capabilities));
        return client;
    }
    client->greeting = rpc(client, "initialize",
                           fmt("{\"protocolVersion\": \"%s\", \"capabilities\": %s,"
                               " \"clientInfo\": {\"name\": \"tests\", \"version\": \"1\"}}",
                               revision, capabilities));
    send_notification(client, "notifications/initialized", NULL);
    return client;
}

static void receive(struct client *client)
{
    struct buf *partial = &client->partial_line;
    size_t searched = partial->len, start = 0;
    ssize_t got = read(client->from_server, buf_reserve(partial, 64 * KIB), 64 * KIB);

    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            close_fd(&client->from_server);
        return;
    }
    buf_set_len(partial, partial->len + got);
    for (const char *end;
         (end = memchr(partial->data + searched, '\n', partial->len - searched));) {
        client->inbox = xreallocarray(client->inbox, client->inbox_len + 1, sizeof(void *));
        client->inbox[client->inbox_len] =
            reply_parse(partial->data + start, end - partial->data - start);
        client->inbox_len++;
        start = searched = end - partial->data + 1;
    }
    buf_drop_front(partial, start);
}

/* Takes in what the server has written, waiting until `deadline` for that or for `writable` (which
 * may be -1) to have room. Whether either came about. */
static bool pump(struct client *client, int writable, double deadline)
{
    struct pollfd fds[] = { { client->from_server, POLLIN }, { writable, POLLOUT } };

    if (client->from_server < 0 && writable < 0)
        return false;
    if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), (int)MAX(deadline - now_ms(), 0))) <= 0)
        return false;
    if (fds[0].revents)
        receive(client);
    return true;
}

void send_bytes(struct client *client, const void *bytes, size_t len)
{
    for (const char *at = bytes, *end = at + len; at < end;) {
        ssize_t written = write(client->to_server, at, end - at);

        if (written >= 0)
            at += written;
        else
            cr_assert(errno == EAGAIN && pump(client, client->to_server, now_ms() + PATIENCE_MS),
                      "the server does not read: %s", server_stderr(client));
    }
}

void send_line(struct client *client, const char *line)
{
    cleanup_free char *ended = xasprintf("%s\n", line);

    send_bytes(client, ended, strlen(ended));
}

static cJSON *object_of(const char *text)
{
    return cJSON_Duplicate(json_of(text ?: "{}"), true);
}

/* Takes ownership of `params`. */
static const char *line_of(struct client *client, const char *id, const char *method, cJSON *params)
{
    cleanup_json cJSON *message = object_of(fmt("{'jsonrpc': '2.0', 'method': '%s'}", method));

    cJSON_AddRawToObject(message, "id", id);
    cJSON_AddItemToObject(message, "params", params);
    if (client->meta) {
        cJSON *meta = json_get(params, "_meta") ?: cJSON_AddObjectToObject(params, "_meta");

        for (const cJSON *entry = client->meta->child; entry; entry = entry->next)
            if (!json_get(meta, entry->string))
                cJSON_AddItemToObject(meta, entry->string, cJSON_Duplicate(entry, true));
    }

    cleanup_free char *line = json_print(message);
    return fmt("%s", line);
}

const char *request_line(struct client *client, const char *id, const char *method,
                         const char *params)
{
    return line_of(client, json_text(id), method, object_of(params));
}

static int post(struct client *client, const char *method, cJSON *params)
{
    send_line(client, line_of(client, fmt("%d", ++client->last_id), method, params));
    return client->last_id;
}

static int post_call(struct client *client, const char *name, cJSON *arguments)
{
    cJSON *params = cJSON_CreateObject();

    cJSON_AddStringToObject(params, "name", name);
    cJSON_AddItemToObject(params, "arguments", arguments);
    return post(client, "tools/call", params);
}

int start_rpc(struct client *client, const char *method, const char *params)
{
    return post(client, method, object_of(params));
}

int start_tool(struct client *client, const char *name, const char *arguments)
{
    return post_call(client, name, object_of(arguments));
}

int start_code(struct client *client, const char *language, const char *code_and_arguments[2])
{
    cJSON *arguments = object_of(code_and_arguments[1]);

    cJSON_AddStringToObject(arguments, "code", code_and_arguments[0]);
    if (language)
        cJSON_AddStringToObject(arguments, "language", language);
    return post_call(client, "execute_code", arguments);
}

const struct reply *run_code(struct client *client, const char *language,
                             const char *code_and_arguments[2])
{
    return await_reply(client, start_code(client, language, code_and_arguments));
}

const struct reply *rpc(struct client *client, const char *method, const char *params)
{
    return await_reply(client, start_rpc(client, method, params));
}

const struct reply *call_tool(struct client *client, const char *name, const char *arguments)
{
    return await_reply(client, start_tool(client, name, arguments));
}

void send_notification(struct client *client, const char *method, const char *params)
{
    send_line(client, fmt("{\"jsonrpc\":\"2.0\",\"method\":\"%s\",\"params\":%s}", method,
                          json_text(params ?: "{}")));
}

void send_cancel(struct client *client, int id)
{
    send_notification(client, "notifications/cancelled", fmt("{'requestId': %d}", id));
}

/* `wanted` is NULL for any message. */
static const struct reply *take(struct client *client, const cJSON *wanted, double deadline)
{
    size_t at = 0;

    do {
        for (; at < client->inbox_len; at++) {
            const struct reply *reply = client->inbox[at];

            if (wanted && !json_includes(reply->message, wanted))
                continue;
            client->inbox_len--;
            memmove(&client->inbox[at], &client->inbox[at + 1],
                    (client->inbox_len - at) * sizeof(void *));
            return reply;
        }
    } while (pump(client, -1, deadline));
    return NULL;
}

const struct reply *take_message(struct client *client, const char *wanted)
{
    return take(client, json_of(wanted), 0);
}

const struct reply *await_message(struct client *client)
{
    const struct reply *reply = take(client, NULL, now_ms() + PATIENCE_MS);

    cr_assert_not_null(reply, "no message came: %s", server_stderr(client));
    return reply;
}

const struct reply *await_reply(struct client *client, int id)
{
    const struct reply *reply =
        take(client, json_of(fmt("{'id': %d}", id)), now_ms() + 2 * PATIENCE_MS);

    cr_assert_not_null(reply, "no reply to request %d: %s", id, server_stderr(client));
    return reply;
}

const struct reply *client_greeting(const struct client *client)
{
    return client->greeting;
}

pid_t server_pid(const struct client *client)
{
    return client->pid;
}

const char *server_stderr(const struct client *client)
{
    return get_file(client->stderr_path) ?: "";
}

size_t server_memory(const struct client *client, const char *name)
{
    size_t bytes = process_memory(client->pid, name);

    cr_assert_gt(bytes, 0, "the server has no %s", name);
    return bytes;
}

void close_input(struct client *client)
{
    /* A socket stays open through its other descriptor. On a pipe this does nothing. */
    shutdown(client->to_server, SHUT_WR);
    close_fd(&client->to_server);
}

void close_output(struct client *client)
{
    shutdown(client->from_server, SHUT_RDWR);
    close_fd(&client->from_server);
}

int await_exit(struct client *client)
{
    for (double deadline = now_ms() + PATIENCE_MS; pump(client, -1, deadline);)
        continue;
    reap(client);
    cr_assert_geq(client->status, 0, "the server did not end: %s", server_stderr(client));
    return client->status;
}

void shut_down(struct client *client)
{
    close_input(client);
    cr_assert_eq(await_exit(client), 0, "%s", server_stderr(client));
}

void kill_server(struct client *client)
{
    kill(server_pid(client), SIGKILL);
    cr_assert_eq(await_exit(client), 128 + SIGKILL);
}

void expect_both_languages_work(struct client *client, const char *arguments)
{
    expect_stdout(py(client, "print(6 * 7)", arguments), "42\n");
    expect_stdout(sh(client, "echo 42 | cat", arguments), "42\n");
}
