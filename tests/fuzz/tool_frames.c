/* Whatever frames a guest sends about tools, only an allowed one is called, with one line of JSON.
 * The stand-in server gives a call's arguments back as its result, so results are fuzzed too. The
 * input is a series of a type with a call's number, a length and that many bytes. */
#include "exec/tool_calls.h"
#include "protocol/tool_call.h"

#include <assert.h>

static cJSON *entry, *tools;
static struct buf reply;
static struct tool_request *sent;
static const char *result;

const cJSON *tool_server_entry(maybe_unused const struct tool_server *server)
{
    return entry;
}

bool tool_server_prepare(maybe_unused struct tool_server *server)
{
    return true;
}

void tool_server_await(maybe_unused struct tool_server *server, struct tool_request *request)
{
    request->on_ready(request, tools);
}

const char *tool_server_call(maybe_unused struct tool_server *server, struct tool_request *request,
                             const char *tool, const char *arguments,
                             maybe_unused const char *traceparent)
{
    cleanup_json cJSON *parsed = json_parse(arguments, strlen(arguments), NULL);

    assert(streq(tool, "say-it") && cJSON_IsObject(parsed) && !strpbrk(arguments, "\r\n"));
    sent = request;
    result = arguments;
    return "";
}

void tool_server_cancel(maybe_unused struct tool_request *request)
{
}

void run_audit_tool(maybe_unused struct run_audit *audit, maybe_unused struct run *run,
                    const char *name, bool is_allowed)
{
    assert(is_allowed == streq(name, "shop.say-it"));
}

void channel_send(maybe_unused struct channel *channel, enum frame_type type,
                  maybe_unused uint32_t run, const void *payload, size_t len)
{
    if (type == FRAME_TOOL_REPLY) {
        buf_add(&reply, payload, len);
        return;
    }

    const char *listed = after_prefix(reply.data, TOOL_REPLY_VALUE);
    const char *value = listed ? strchr(listed, '\n') : NULL;
    assert(value ? *listed != '[' || json_is_valid(value, strlen(value))
                 : after_prefix(reply.data, TOOL_REPLY_ERROR) != NULL);
    buf_done(&reply);
}

void channel_flush(maybe_unused struct channel *channel)
{
}

size_t channel_unsent_bytes(maybe_unused const struct channel *channel)
{
    return 0;
}

static cJSON *parse(const char *text)
{
    return json_parse(text, strlen(text), NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    cleanup_json cJSON *servers = parse("{\"shop\":{}}");
    struct output_store *store = output_store_new("/dev/null/output");
    struct run *run = run_new(&(struct run_request){ .code = "" }, store);
    struct profile profile = { 0 };
    struct context context = { .profile = &profile,
                               .bridge = { (struct tool_server *[1]){ 0 }, 1 } };
    struct tool_calls calls = { &context };

    entry = servers->child;
    tools =
        parse("[{\"name\":\"refund\"},{\"name\":\"say-it\",\"annotations\":{\"readOnlyHint\":true},"
              "\"inputSchema\":{\"properties\":{\"a\":{}}}}]");
    tool_calls_begin_run(&calls, run);
    for (size_t at = 0; at + 2 <= len;) {
        struct frame frame = { FRAME_TOOL_BEGIN + data[at] % 3, data[at] / 3 % 4,
                               (const char *)data + at + 2, MIN(data[at + 1], len - at - 2) };

        tool_calls_take(&calls, NULL, &frame);
        if (sent)
            sent->on_done(sent, result, strlen(result), NULL);
        sent = NULL;
        at += 2 + frame.len;
    }
    tool_calls_end_run(&calls);
    assert(!calls.open_count && !calls.request_bytes);
    cJSON_Delete(tools);
    run_free(run);
    output_store_free(store);
    return 0;
}
