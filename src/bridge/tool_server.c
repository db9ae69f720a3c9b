#include "bridge/tool_server.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/redact.h"
#include "base/utf8.h"
#include "base/version.h"
#include "bridge/secrets.h"
#include "rpc/transport.h"

#include <inttypes.h>
#include <sys/socket.h>

#define LEGACY "2025-11-25"
#define MODERN "2026-07-28"
#define CLIENT_INFO "{\"name\":\"codecell\",\"version\":\"" CODECELL_VERSION "\"}"
#define MODERN_META                                                                                \
    "\"io.modelcontextprotocol/protocolVersion\":\"" MODERN "\","                                  \
    "\"io.modelcontextprotocol/clientCapabilities\":{},"                                           \
    "\"io.modelcontextprotocol/clientInfo\":" CLIENT_INFO

#define JUNK "printed something that is not JSON-RPC on its standard output"

#define START_MS 20000
#define SILENCE_MS 10000 /* after junk, or a cancellation */
#define MAX_TOOLS 1024
#define MAX_LIST_BYTES (4 * MIB)
#define MAX_UNASKED_BYTES (32 * MIB) /* between two answers */
#define LINE_COST 256                /* which each line counts for at least */
#define LAST_WORDS_BYTES 1000

enum server_state {
    SERVER_DOWN,
    SERVER_GREETING,
    SERVER_LISTING,
    SERVER_READY,
};

TAILQ_HEAD(request_queue, tool_request);

struct tool_server {
    uv_loop_t *loop;
    const cJSON *entry;
    const struct entry_places *places;
    const char *parent_dir;
    bool has_missed_start; /* the last time */

    enum server_state state;
    struct entry_command command;
    char *dir;
    struct child *child; /* NULL once it has exited */
    int exit_code;
    struct transport *transport, *errors;
    struct buf last_words; /* on its standard error */
    char *revision;
    uint64_t last_id, own_id; /* the second is of our greeting or listing */
    cJSON *tools;
    bool are_tools_stale, has_printed_junk;
    size_t list_bytes, unasked_bytes;
    size_t unwanted_answers; /* that may still come, to pings and cancelled calls */
    struct timer deadline, silence;
    struct request_queue waiting, sent;
    size_t in_flight;
};

static void advance(struct tool_server *server);

static void take_out(struct tool_request *request)
{
    struct tool_server *server = take_ptr(request->server);

    TAILQ_REMOVE(request->id ? &server->sent : &server->waiting, request, link);
    server->in_flight -= request->id != 0;
    request->id = 0;
    timer_done(&request->deadline);
}

static void fail_request(struct tool_request *request, const char *clause)
{
    cleanup_free char *why =
        xasprintf("The MCP server %s %s.", request->server->entry->string, clause);

    take_out(request);
    request->on_done(request, NULL, 0, why);
}

static void shut(struct tool_server *server)
{
    if (server->transport) {
        transport_free(take_ptr(server->transport));
        transport_free(take_ptr(server->errors));
    }
    timer_done(&server->deadline);
    timer_done(&server->silence);
    entry_command_done(&server->command);
    buf_done(&server->last_words);
    if (server->dir)
        rmdir(server->dir);
    free(take_ptr(server->dir));
    free(take_ptr(server->revision));
    cJSON_Delete(take_ptr(server->tools));
    server->state = SERVER_DOWN;
}

/* What it printed may hold its secrets in any form, so that goes to the user and never to code. */
static printf_like(2) void give_up(struct tool_server *server, const char *format, ...)
{
    cleanup_free char *words = utf8_printable(buf_str(&server->last_words));
    struct error why;
    va_list args;

    va_start(args, format);
    error_format(&why, format, args);
    va_end(args);
    log_error("the MCP server %s %s%s%s", server->entry->string, why.text,
              *words ? ". It last printed: " : "", words);
    if (*words)
        fail(&why, 0, "%s. What it printed is in the client's log of codecell", why.text);
    child_abandon(take_ptr(server->child));
    shut(server);
    while (!TAILQ_EMPTY(&server->sent) || !TAILQ_EMPTY(&server->waiting))
        fail_request(TAILQ_FIRST(&server->sent) ?: TAILQ_FIRST(&server->waiting), why.text);
}

static printf_like(2) void send_line(struct tool_server *server, const char *format, ...)
{
    cleanup_free char *members = NULL, *line = NULL;
    va_list args;

    va_start(args, format);
    int len = vasprintf(&members, format, args);
    va_end(args);
    if (len < 0)
        abort();
    line = xasprintf("{\"jsonrpc\":\"2.0\",%s}\n", members);
    transport_send(server->transport, line, strlen(line));
}

/* `members` are those of its params, and may be empty. */
static uint64_t send_request(struct tool_server *server, const char *method, const char *members,
                             const char *traceparent)
{
    cleanup_buf struct buf meta = { 0 };

    if (streq(server->revision ?: "", MODERN))
        buf_add_str(&meta, MODERN_META);
    if (traceparent)
        buf_printf(&meta, "%s\"traceparent\":\"%s\"", meta.len ? "," : "", traceparent);
    send_line(server, "\"id\":%" PRIu64 ",\"method\":\"%s\",\"params\":{%s%s%s%s%s}",
              ++server->last_id, method, members, *members && meta.len ? "," : "",
              meta.len ? "\"_meta\":{" : "", buf_str(&meta), meta.len ? "}" : "");
    return server->last_id;
}

static double timeout_ms(const struct tool_server *server)
{
    const cJSON *given = json_get(server->entry, "timeout");

    return given ? given->valuedouble : 0;
}

static void on_slow_start(void *data)
{
    struct tool_server *server = data;

    server->has_missed_start = true;
    give_up(server,
            "%sdid not list its tools within %g s. If it is only slow, raise its \"timeout\"",
            server->has_printed_junk ? JUNK ", and " : "", MAX(START_MS, timeout_ms(server)) / 1e3);
}

static void await_listing(struct tool_server *server, enum server_state state)
{
    server->state = state;
    if (!timer_is_running(&server->deadline))
        timer_start(&server->deadline, server->loop, MAX(START_MS, timeout_ms(server)),
                    on_slow_start, server);
}

static void begin_listing(struct tool_server *server)
{
    cJSON_Delete(server->tools);
    server->tools = cJSON_CreateArray();
    server->are_tools_stale = false;
    server->list_bytes = 0;
    await_listing(server, SERVER_LISTING);
    server->own_id = send_request(server, "tools/list", "", NULL);
}

/* `initialize` goes first since some old servers die of any other opening, while one that knows
 * only the modern era refuses it. */
static void take_greeting(struct tool_server *server, const cJSON *result)
{
    cleanup_free char *agreed =
        utf8_printable(json_get_string(result, "protocolVersion") ?: LEGACY);

    server->revision = result ? xstrndup(agreed, strlen(LEGACY)) : xstrdup(MODERN);
    if (result)
        send_line(server, "\"method\":\"notifications/initialized\"");
    begin_listing(server);
}

static void take_page(struct tool_server *server, const cJSON *result)
{
    const cJSON *cursor = json_get(result, "nextCursor"), *tool;

    cJSON_ArrayForEach(tool, json_get(result, "tools")) {
        const char *name = json_get_string(tool, "name");

        if (name && json_is_text(name))
            cJSON_AddItemToArray(server->tools, cJSON_Duplicate(tool, true));
    }
    if (server->list_bytes > MAX_LIST_BYTES || cJSON_GetArraySize(server->tools) > MAX_TOOLS) {
        give_up(server, "lists more than %d tools, or %s", MAX_TOOLS,
                size_text(MAX_LIST_BYTES).text);
    } else if (cJSON_IsString(cursor) && *cursor->valuestring) {
        cleanup_free char *spelt = json_print(cursor), *member = xasprintf("\"cursor\":%s", spelt);

        server->own_id = send_request(server, "tools/list", member, NULL);
    } else {
        server->state = SERVER_READY;
        server->has_missed_start = false;
        if (server->child)
            timer_stop(&server->deadline);
        advance(server);
    }
}

static void take_own_answer(struct tool_server *server, struct json_piece result, const char *why)
{
    struct json_problem problem = { .cause = why };
    cleanup_json cJSON *parsed = why ? NULL : json_parse(result.text, result.len, &problem);

    server->own_id = 0;
    server->list_bytes += MAX(result.len, 4 * KIB); /* so that empty pages end too */
    if (server->state == SERVER_GREETING)
        take_greeting(server, parsed);
    else if (parsed)
        take_page(server, parsed);
    else
        give_up(server, "could not list its tools: %s", problem.cause);
}

/* The caller frees it. */
static char *describe_error(struct json_piece error)
{
    cleanup_json cJSON *parsed = json_parse(error.text ?: "", error.len, NULL);
    cleanup_free char *data =
        json_get(parsed, "data") ? json_print(json_get(parsed, "data")) : NULL;

    return xasprintf("%s%s%s", json_get_string(parsed, "message") ?: "an answer with no result",
                     data ? " " : "", data ?: "");
}

static bool take_answer(struct tool_server *server, uint64_t id, struct json_piece result,
                        struct json_piece error, bool is_redacted)
{
    cleanup_free char *why = result.text ? NULL : describe_error(error);
    struct tool_request *request;

    TAILQ_FOREACH(request, &server->sent, link)
        if (request->id == id)
            break;
    /* The answer to a request that it could not read has no id. */
    if (!id && error.text && server->in_flight == 1)
        request = TAILQ_FIRST(&server->sent);
    if (!request && (!id || (id != server->own_id && !server->unwanted_answers)))
        return false;

    server->unasked_bytes = 0;
    timer_stop(&server->silence);
    if (request) {
        take_out(request);
        request->is_redacted = is_redacted;
        request->on_done(request, result.text, result.len, why);
        advance(server);
    } else if (id == server->own_id) {
        take_own_answer(server, result, why);
    } else {
        server->unwanted_answers--;
    }
    return true;
}

static void take_message(struct tool_server *server, struct json_piece id, struct json_piece method)
{
    cleanup_json cJSON *name = json_parse(method.text, method.len, NULL);

    if (id.text)
        send_line(
            server, "\"id\":%.*s,%s", (int)id.len, id.text,
            json_piece_is(method, "\"ping\"")
                ? "\"result\":{}"
                : "\"error\":{\"code\":-32601,\"message\":\"codecell offers no such thing\"}");
    server->are_tools_stale |=
        streq(cJSON_GetStringValue(name) ?: "", "notifications/tools/list_changed");
}

static void on_junk_unanswered(void *data)
{
    give_up(data, JUNK ", and then no answer. If it is only slow, give it a \"timeout\"");
}

static void on_ping_unanswered(void *data)
{
    give_up(data, "has been stuck since a call was cancelled. The next call starts it again");
}

static void take_line(struct tool_server *server, const struct framed_line *line)
{
    enum {
        ID,
        METHOD,
        RESULT,
        ERROR,
        MEMBER_COUNT
    };
    struct json_piece members[MEMBER_COUNT];
    cleanup_buf struct buf safe = { 0 };
    size_t mark = utf8_mark_len(line->text, line->len);

    bool is_redacted =
        secrets_redact(&safe, &server->command.secrets, line->text + mark, line->len - mark);
    bool is_message =
        json_pick(buf_str(&safe), safe.len,
                  (const char *const[]){ "id", "method", "result", "error", NULL }, members) &&
        (members[ID].text || members[METHOD].text);
    if (is_message && members[METHOD].text)
        take_message(server, members[ID], members[METHOD]);
    else if (is_message && take_answer(server, strtoull(members[ID].text, NULL, 10),
                                       members[RESULT], members[ERROR], is_redacted))
        return;
    /* Many print a banner or a log there, and work all the same. */
    else if (!is_message && server->in_flight && !timeout_ms(server) &&
             !timer_is_running(&server->silence))
        timer_start(&server->silence, server->loop, SILENCE_MS, on_junk_unanswered, server);

    server->has_printed_junk |= !is_message;
    server->unasked_bytes += MAX(line->len, LINE_COST);
    if (server->unasked_bytes > MAX_UNASKED_BYTES)
        give_up(server, "floods its standard output with what nobody asked for");
}

static void on_errors(void *data)
{
    struct tool_server *server = data;
    struct buf *words = &server->last_words;

    for (struct framed_line line; transport_next_line(server->errors, &line);) {
        if (!line.too_long)
            redact(words, &server->command.values, line.text, line.len);
        buf_add_char(words, ' ');
        buf_drop_front(words, words->len - MIN(words->len, LAST_WORDS_BYTES));
    }
}

static void on_gone(void *data)
{
    struct tool_server *server = data;

    if (server->child)
        give_up(server, "has closed its standard output. The next call starts it again");
    else
        give_up(server, "has exited with status %d. The next call starts it again",
                server->exit_code);
}

/* Its last answers, its last words and its exit come in any order. */
static void await_end(struct tool_server *server)
{
    timer_start(&server->deadline, server->loop, 50, on_gone, server);
}

static void on_output(void *data)
{
    struct tool_server *server = data;
    const struct transport *transport = server->transport;

    for (struct framed_line line;
         server->transport == transport && transport_next_line(server->transport, &line);) {
        if (line.too_long)
            give_up(server, "sent a result of over %s, which ends all its calls. Ask it for less",
                    size_text(FRAMER_MAX_LINE).text);
        else
            take_line(server, &line);
    }
    if (server->transport == transport && transport_is_broken(transport))
        await_end(server);
    else if (server->transport == transport)
        advance(server);
}

static void on_exited(void *data, int exit_code)
{
    struct tool_server *server = data;

    server->child = NULL;
    server->exit_code = exit_code;
    await_end(server);
}

static int open_pair(int *ours, int *theirs)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

static int start(struct tool_server *server, struct error *err)
{
    cleanup_fd int input = -1, output = -1, errors = -1, their_input = -1, their_output = -1,
                   their_errors = -1;
    cleanup_strv struct strv argv = { 0 };

    if (entry_resolve(server->entry, server->places, &server->command, err) < 0)
        return -EINVAL;
    /* A new one, since a program may load what an earlier call has saved there. */
    server->dir = path_join(server->parent_dir, "XXXXXX");
    if (path_make_dirs(server->parent_dir) < 0 || !mkdtemp(server->dir))
        return fail_errno(err, "cannot make a directory in %s", server->parent_dir);
    strv_add(&argv, "codecell", "__tool_server", server->dir);
    strv_add_all(&argv, &server->command.argv);

    int r = open_pair(&input, &their_input) ?: open_pair(&output, &their_output) ?: open_pair(&errors, &their_errors);
    struct child_spec spec = { CHILD_SELF, (const char *const *)argv.items,
                               (const char *const *)server->command.env.items,
                               (const int[]){ their_input, their_output, their_errors }, 3 };
    r = r ?: child_start(server->loop, &spec, on_exited, server, &server->child);
    if (r < 0)
        return fail(err, r, "%s", strerror(-r));

    server->transport = transport_new(server->loop, output, input, on_output, server);
    server->errors = transport_new(server->loop, errors, errors, on_errors, server);
    server->unasked_bytes = server->unwanted_answers = 0;
    server->has_printed_junk = false;
    await_listing(server, SERVER_GREETING);
    server->own_id = send_request(server, "initialize",
                                  "\"protocolVersion\":\"" LEGACY "\",\"capabilities\":{},"
                                  "\"clientInfo\":" CLIENT_INFO,
                                  NULL);
    return 0;
}

static struct tool_request *next_ready(const struct tool_server *server)
{
    bool has_room =
        server->in_flight < TOOL_SERVER_MAX_IN_FLIGHT && !transport_is_congested(server->transport);
    struct tool_request *request;

    TAILQ_FOREACH(request, &server->waiting, link)
        if (has_room || !request->is_call)
            break;
    return request;
}

static void advance(struct tool_server *server)
{
    /* One that does a thing at a time would miss the deadline for the list while it is busy. */
    if (server->state == SERVER_READY && server->are_tools_stale && !server->in_flight &&
        !TAILQ_EMPTY(&server->waiting) && server->list_bytes == 0)
        begin_listing(server);
    for (struct tool_request *request;
         server->state == SERVER_READY && (request = next_ready(server));) {
        take_out(request);
        request->on_ready(request, server->tools);
    }
    /* So a list that is called stale as it is made still serves those who waited for it. */
    if (server->state == SERVER_READY)
        server->list_bytes = 0;
}

bool tool_server_prepare(struct tool_server *server)
{
    struct error err;

    if (server->state == SERVER_DOWN && start(server, &err) < 0)
        shut(server); /* whoever awaits it is told why */
    return !server->has_missed_start;
}

void tool_server_await(struct tool_server *server, struct tool_request *request)
{
    struct error err;

    /* It has ended since its last answer, which is no fault of this request's. */
    if (server->state == SERVER_READY && !server->child && !server->in_flight)
        shut(server);
    request->server = server;
    TAILQ_INSERT_TAIL(&server->waiting, request, link);
    if (server->state == SERVER_DOWN && start(server, &err) < 0)
        give_up(server, "was not started: %s", err.text);
    else
        advance(server);
}

static void on_slow_call(void *data)
{
    struct tool_request *request = data;
    cleanup_free char *why =
        xasprintf("The MCP server %s did not answer within its \"timeout\" of %g ms.",
                  request->server->entry->string, timeout_ms(request->server));

    tool_server_cancel(request);
    request->on_done(request, NULL, 0, why);
}

const char *tool_server_call(struct tool_server *server, struct tool_request *request,
                             const char *tool, const char *arguments, const char *traceparent)
{
    cleanup_free char *spelt = json_quote(tool);
    cleanup_free char *members = xasprintf("\"name\":%s,\"arguments\":%s", spelt, arguments);

    request->server = server;
    request->id = send_request(server, "tools/call", members, traceparent);
    TAILQ_INSERT_TAIL(&server->sent, request, link);
    server->in_flight++;
    if (timeout_ms(server))
        timer_start(&request->deadline, server->loop, timeout_ms(server), on_slow_call, request);
    return server->revision;
}

void tool_server_cancel(struct tool_request *request)
{
    struct tool_server *server = request->server;
    uint64_t id = request->id;

    if (server)
        take_out(request);
    if (!id)
        return;
    send_line(server,
              "\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":%" PRIu64 "}", id);
    server->unwanted_answers++;
    transport_wake(server->transport); /* for whoever waits for its place */
    /* If it does one thing at a time and that hangs, no later call could get through. Even a
     * refusal of the ping shows that it is not so. */
    if (!server->in_flight) {
        send_request(server, "ping", "", NULL);
        server->unwanted_answers++;
        timer_start(&server->silence, server->loop, SILENCE_MS, on_ping_unanswered, server);
    }
}

struct tool_server *tool_server_new(uv_loop_t *loop, const cJSON *entry,
                                    const struct entry_places *places, const char *dir)
{
    struct tool_server *server = xnew(struct tool_server);

    *server = (struct tool_server){ loop, entry, places, dir };
    TAILQ_INIT(&server->waiting);
    TAILQ_INIT(&server->sent);
    return server;
}

const cJSON *tool_server_entry(const struct tool_server *server)
{
    return server->entry;
}

void tool_server_free(struct tool_server *server)
{
    child_release(server->child);
    shut(server);
    free(server);
}
