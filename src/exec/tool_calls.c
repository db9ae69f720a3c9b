#include "exec/tool_calls.h"

#include "base/redact.h"
#include "base/schema.h"
#include "base/utf8.h"
#include "bridge/catalog.h"
#include "bridge/result.h"
#include "protocol/tool_call.h"
#include "telemetry/exporter.h"
#include "telemetry/span.h"

/* Each is a line of the audit log, which code must not be able to fill. */
#define MAX_CALLS 10000              /* for one run */
#define MAX_REQUEST_BYTES (32 * MIB) /* of all that one sandbox has open */
#define MAX_UNREAD_BYTES (128 * MIB) /* of replies */
#define MAX_NAME 300

struct tool_call_from_code {
    struct tool_calls *calls;
    uint32_t number; /* the guest's */
    struct buf line;
    bool is_plain;
    const char *name, *arguments; /* within that, once it is whole */
    const char *tool;             /* the end of the name */
    size_t server;                /* its index */
    struct tool_request request;
    struct catalog_search search;
    struct buf problems; /* that a search has met */
    cJSON *span;
    LIST_ENTRY(tool_call_from_code) link;
};

static struct tool_call_from_code *call_of(struct tool_request *request)
{
    return container_of(request, struct tool_call_from_code, request);
}

static struct tool_server *server_of(const struct tool_call_from_code *call)
{
    return call->calls->context->bridge.servers[call->server];
}

static const cJSON *entry_of(const struct tool_call_from_code *call)
{
    return tool_server_entry(server_of(call));
}

/* `error_type` is NULL for a success. */
static void close_call(struct tool_call_from_code *call, const char *error_type)
{
    struct tool_calls *calls = call->calls;

    tool_server_cancel(&call->request);
    if (call->span && calls->context->exporter) {
        span_end(call->span);
        if (error_type)
            span_fail(call->span, error_type);
        exporter_add(calls->context->exporter, call->span);
    }
    cJSON_Delete(call->span);
    calls->open_count--;
    calls->request_bytes -= call->line.len;
    LIST_REMOVE(call, link);
    catalog_search_done(&call->search);
    buf_done(&call->problems);
    buf_done(&call->line);
    free(call);
}

static void send_reply(struct channel *channel, uint32_t number, const char *lead, const char *rest)
{
    channel_send(channel, FRAME_TOOL_REPLY, number, lead, strlen(lead));
    channel_send(channel, FRAME_TOOL_REPLY, number, rest, strlen(rest));
    channel_send(channel, FRAME_TOOL_END, number, NULL, 0);
    channel_flush(channel);
}

static void send_value(const struct tool_call_from_code *call, const char *reply)
{
    cleanup_buf struct buf plain = { 0 };

    if (call->is_plain)
        result_make_plain(reply, &plain);
    send_reply(call->calls->channel, call->number, plain.data ?: reply, "");
}

static printf_like(3) void refuse(struct tool_call_from_code *call, const char *error_type,
                                  const char *format, ...)
{
    struct error why;
    va_list args;

    va_start(args, format);
    error_format(&why, format, args);
    va_end(args);
    send_reply(call->calls->channel, call->number, TOOL_REPLY_ERROR, why.text);
    close_call(call, error_type);
}

/* Takes over the value. */
static void answer(struct tool_call_from_code *call, cJSON *value)
{
    cleanup_free char *text = json_print(value),
                      *reply = xasprintf(TOOL_REPLY_VALUE "[]\n%s", text);

    send_value(call, reply);
    cJSON_Delete(value);
    close_call(call, NULL);
}

static void on_done(struct tool_request *request, const char *result, size_t len, const char *why)
{
    struct tool_call_from_code *call = call_of(request);
    cleanup_buf struct buf reply = { 0 };

    if (request->is_redacted)
        run_notice(call->calls->run,
                   "A result of %s had one of that server's secrets, and has " REDACTED
                   " in its place.",
                   entry_of(call)->string);
    if (!result) {
        send_reply(call->calls->channel, call->number, TOOL_REPLY_ERROR, why);
        close_call(call, "_OTHER");
        return;
    }
    bool has_worked = result_to_reply(result, len, &reply);
    send_value(call, reply.data);
    close_call(call, has_worked ? NULL : "tool_error");
}

static bool is_on_branch(const struct tool_calls *calls)
{
    return calls->run->branch || calls->context->profile->workspace.mode == WORKSPACE_BRANCH;
}

static void send_call(struct tool_call_from_code *call, const char *tool)
{
    const struct tool_calls *calls = call->calls;
    struct trace_context parent, context;
    bool is_traced = traceparent_parse(calls->run->traceparent, &parent);

    if (is_traced)
        context = parent;
    if (is_traced && calls->context->exporter && parent.flags & TRACE_FLAG_SAMPLED) {
        cleanup_free char *name = xasprintf("tools/call %.128s", tool);

        context = trace_context_new(&parent);
        call->span = span_begin(name, SPAN_CLIENT, &context, &parent, NULL);
    }

    const char *revision = tool_server_call(server_of(call), &call->request, tool, call->arguments,
                                            is_traced ? traceparent_of(&context).text : NULL);
    if (!call->span)
        return;
    span_set_string(call->span, "mcp.method.name", "tools/call");
    span_set_string(call->span, "mcp.protocol.version", revision);
    span_set_string(call->span, "network.transport", "pipe");
    span_set_string(call->span, "gen_ai.operation.name", "execute_tool");
    span_set_string(call->span, "gen_ai.tool.name", tool);
    span_set_string(call->span, "codecell.mcp.server", entry_of(call)->string);
    span_set_string(call->span, "codecell.run.id", calls->run->id);
}

static void on_ready_to_call(struct tool_request *request, const cJSON *tools)
{
    struct tool_call_from_code *call = call_of(request);
    struct tool_calls *calls = call->calls;
    const cJSON *tool = catalog_find(tools, call->tool);

    if (!tool) {
        refuse(call, NULL,
               "%s has no tool %s. Look for it with find_tools or `codecell-tool --find`.",
               entry_of(call)->string, quoted(call->tool).text);
        return;
    }

    const char *objection = catalog_objection(entry_of(call), tool, is_on_branch(calls));
    cleanup_free char *name =
        xasprintf("%s.%s", entry_of(call)->string, json_get_string(tool, "name"));
    run_audit_tool(calls->audit, calls->run, name, !objection);
    if (objection) {
        refuse(call, NULL, "%s may not be called: %s.", name, objection);
        return;
    }
    if (!catalog_is_read_only(tool))
        run_notice_loss(calls->run, "The run called %s, whose effects undo may not take back.",
                        quoted(name).text);
    send_call(call, json_get_string(tool, "name"));
}

/* With those that may not be called, so that a call to one can be told why. */
static void on_ready_to_list(struct tool_request *request, const cJSON *tools)
{
    struct tool_call_from_code *call = call_of(request);
    cJSON *list = cJSON_CreateArray();
    const cJSON *tool;

    cJSON_ArrayForEach(tool, tools) {
        cJSON *item = cJSON_CreateObject();
        cleanup_buf struct buf details = { 0 };

        cJSON_AddStringToObject(item, "name", json_get_string(tool, "name"));
        if (!catalog_objection(entry_of(call), tool, is_on_branch(call->calls))) {
            catalog_add_details(&details, tool);
            cJSON_AddStringToObject(item, "details", buf_str(&details));
            cJSON_AddItemToObject(item, "schema",
                                  cJSON_Duplicate(json_get(tool, "inputSchema"), true));
        }
        cJSON_AddItemToArray(list, item);
    }
    answer(call, list);
}

static void search_on(struct tool_call_from_code *call)
{
    cleanup_buf struct buf text = { 0 };

    for (; call->server < call->calls->context->bridge.count; call->server++) {
        if (tool_server_prepare(server_of(call))) {
            tool_server_await(server_of(call), &call->request);
            return;
        }
        buf_printf(&call->problems, "The MCP server %s has yet to start.\n",
                   entry_of(call)->string);
    }
    catalog_search_print(&call->search, &text);
    buf_add_str(&text, buf_str(&call->problems));
    while (ends_with(buf_str(&text), "\n"))
        buf_set_len(&text, text.len - 1);
    answer(call, cJSON_CreateString(buf_str(&text)));
}

static void on_ready_to_search(struct tool_request *request, const cJSON *tools)
{
    struct tool_call_from_code *call = call_of(request);

    catalog_search_add(&call->search, call->name, entry_of(call), tools, is_on_branch(call->calls));
    call->server++;
    search_on(call);
}

static void on_unsearched(struct tool_request *request, maybe_unused const char *result,
                          maybe_unused size_t len, const char *why)
{
    struct tool_call_from_code *call = call_of(request);

    buf_printf(&call->problems, "%s\n", why);
    call->server++;
    search_on(call);
}

static cJSON *server_names(const struct bridge *bridge)
{
    cJSON *names = cJSON_CreateArray();

    for (size_t i = 0; i < bridge->count; i++)
        cJSON_AddItemToArray(names,
                             cJSON_CreateString(tool_server_entry(bridge->servers[i])->string));
    return names;
}

/* `separator` is what must follow the server's name. */
static void await_named(struct tool_call_from_code *call, char separator)
{
    const struct bridge *bridge = &call->calls->context->bridge;

    for (; call->server < bridge->count; call->server++) {
        const char *rest = catalog_after_name(call->name, entry_of(call)->string);

        if (rest && *rest == separator) {
            call->tool = rest + 1;
            tool_server_await(server_of(call), &call->request);
            return;
        }
    }

    cleanup_json cJSON *names = server_names(bridge);
    cleanup_free char *listed = json_print(names);
    refuse(call, NULL, "%s names no MCP server%s. The profile has %s.", quoted(call->name).text,
           separator ? " and tool" : "", listed);
}

static void serve(struct tool_call_from_code *call)
{
    char *rest = call->line.data ?: (char[]){ "" };
    bool is_text = strlen(rest) == call->line.len;
    const char *verb = strsep(&rest, "\t");

    call->is_plain = after_prefix(verb, TOOL_PLAIN);
    verb = after_prefix(verb, TOOL_PLAIN) ?: verb;
    call->name = strsep(&rest, "\t") ?: "";
    if (rest)
        rest += utf8_mark_len(rest, strlen(rest));
    call->arguments = rest ?: "";
    /* Between JSON's tokens, either could end a line for the server and begin another request. */
    for (char *at = rest; at && (at = strpbrk(at, "\r\n"));)
        *at = ' ';

    if (!is_text || !rest || strlen(call->name) > MAX_NAME) {
        refuse(call, NULL, "The request is malformed.");
    } else if (streq(verb, "find")) {
        call->request = (struct tool_request){ false, on_ready_to_search, on_unsearched };
        for (size_t i = 0; i < call->calls->context->bridge.count; i++)
            tool_server_prepare(call->calls->context->bridge.servers[i]); /* all at once */
        search_on(call);
    } else if (streq(verb, "list") && !*call->name) {
        answer(call, server_names(&call->calls->context->bridge));
    } else if (streq(verb, "list")) {
        call->request = (struct tool_request){ false, on_ready_to_list, on_done };
        await_named(call, '\0');
    } else if (rest[strspn(rest, " \t")] != '{' || !json_is_valid(rest, strlen(rest))) {
        refuse(call, NULL, "The arguments must be one JSON object, such as {\"count\": 2}.");
    } else {
        call->request = (struct tool_request){ true, on_ready_to_call, on_done };
        await_named(call, '.');
    }
}

static void add_piece(struct tool_call_from_code *call, const struct frame *frame)
{
    struct tool_calls *calls = call->calls;
    const char *end = memchr(frame->payload, '\n', frame->len);
    size_t len = end ? (size_t)(end - frame->payload) : frame->len;

    buf_add(&call->line, frame->payload, len);
    calls->request_bytes += len;
    if (call->line.len > TOOL_MAX_REQUEST || calls->request_bytes > MAX_REQUEST_BYTES)
        refuse(call, NULL, "A call's arguments may have %s, and those of all open calls %s.",
               size_text(TOOL_MAX_REQUEST).text, size_text(MAX_REQUEST_BYTES).text);
    else if (end && ++calls->made > MAX_CALLS)
        refuse(call, NULL, "One run may make %d calls. Make the rest in another.", MAX_CALLS);
    else if (end)
        serve(call);
}

bool tool_calls_take(struct tool_calls *calls, struct channel *channel, const struct frame *frame)
{
    struct tool_call_from_code *call;

    LIST_FOREACH(call, &calls->open, link)
        if (call->number == frame->run)
            break;
    if (!calls->context->bridge.count || channel_unsent_bytes(channel) > MAX_UNREAD_BYTES)
        return false;
    calls->channel = channel;

    if (frame->type == FRAME_TOOL_BEGIN && !calls->run) {
        send_reply(channel, frame->run, TOOL_REPLY_ERROR,
                   "Tools can be called only while a call of execute_code is running.");
    } else if (frame->type == FRAME_TOOL_BEGIN) {
        if (call || calls->open_count == TOOL_MAX_OPEN)
            return false;
        call = xnew(struct tool_call_from_code);
        *call = (struct tool_call_from_code){ calls, frame->run };
        LIST_INSERT_HEAD(&calls->open, call, link);
        calls->open_count++;
    } else if (call && frame->type == FRAME_TOOL_CANCEL) {
        close_call(call, "cancelled");
    } else if (call && !call->name) {
        add_piece(call, frame);
    }
    return true;
}

void tool_calls_begin_run(struct tool_calls *calls, struct run *run)
{
    calls->run = run;
    calls->made = 0;
}

void tool_calls_end_run(struct tool_calls *calls)
{
    for (struct tool_call_from_code *call, *next = LIST_FIRST(&calls->open); (call = next);) {
        next = LIST_NEXT(call, link);
        if (call->request.server)
            run_notice(calls->run,
                       "The MCP server %s had not answered a call, which was cancelled.",
                       entry_of(call)->string);
        refuse(call, "cancelled", "The call was cancelled, since its run has ended.");
    }
    calls->run = NULL;
}
