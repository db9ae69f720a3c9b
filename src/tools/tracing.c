#include "tools/tracing.h"

#include "base/redact.h"
#include "base/utf8.h"
#include "exec/engine.h"
#include "telemetry/exporter.h"
#include "telemetry/span.h"

#include <stdio.h>

#define MAX_ID_CHARS 128
#define MAX_CONTENT_CHARS 16384

struct tracer {
    struct engine *engine;
    struct otel_settings settings;
    struct exporter *exporter; /* NULL if no spans are sent */
    struct strv secrets;
};

struct traced_call {
    struct tool_call stand_in, *original;
    struct tracer *tracer;
    cJSON *span;
    char named_run[sizeof((struct run *)0)->id + 1]; /* the `run` argument, or enough of it */
};

struct tracer *tracer_new(struct engine *engine)
{
    struct tracer *tracer = xnew(struct tracer);
    cleanup_strv struct strv complaints = { 0 };

    tracer->engine = engine;
    if (otel_settings_read(&tracer->settings, &complaints)) {
        tracer->exporter = exporter_new(engine_context(engine)->loop, &tracer->settings);
        engine_context(engine)->exporter = tracer->exporter;
        redact_collect(&engine_context(engine)->profile->env.pass, &tracer->secrets);
    }
    STRV_FOREACH(complaint, &complaints)
        log_error("%s", complaint);
    return tracer;
}

void tracer_free(struct tracer *tracer)
{
    engine_context(tracer->engine)->exporter = NULL;
    if (tracer->exporter)
        exporter_close(tracer->exporter);
    otel_settings_done(&tracer->settings);
    strv_done(&tracer->secrets);
    free(tracer);
}

/* Without secrets, and cut to `max` characters. The caller frees it. */
static char *safe_text(const struct tracer *tracer, const char *text, size_t max)
{
    cleanup_buf struct buf safe = { 0 };

    redact(&safe, &tracer->secrets, text, strlen(text));
    return xstrndup(buf_str(&safe), utf8_prefix(buf_str(&safe), safe.len, max));
}

static void set_name(const struct traced_call *traced, const char *key, const char *name)
{
    cleanup_free char *safe = name ? safe_text(traced->tracer, name, MAX_ID_CHARS) : NULL;

    span_set_string(traced->span, key, safe);
}

static void make_strings_safe(const struct tracer *tracer, cJSON *value)
{
    if (cJSON_IsString(value)) {
        cleanup_free char *unsafe = value->valuestring;

        value->valuestring = safe_text(tracer, unsafe, MAX_CONTENT_CHARS);
    }
    for (cJSON *child = value->child; child; child = child->next)
        make_strings_safe(tracer, child);
}

/* String by string, so that secrets are seen unescaped and long code still leaves valid JSON. The
 * pass over the whole is for keys and numbers, and for very many strings. */
static void set_content(const struct traced_call *traced, const char *key, const cJSON *content)
{
    if (!content || !traced->tracer->settings.captures_content)
        return;

    cleanup_json cJSON *copy = cJSON_Duplicate(content, true);
    make_strings_safe(traced->tracer, copy);

    cleanup_free char *json = json_print(copy);
    cleanup_free char *safe = safe_text(traced->tracer, json, 8 * MAX_CONTENT_CHARS);
    span_set_string(traced->span, key, safe);
}

/* The run that the call started, which carries its traceparent, or else the one that it named. */
static const struct run *find_run(const struct traced_call *traced)
{
    const struct engine *engine = traced->tracer->engine;
    const struct run *run = NULL;

    while ((run = engine_next_run(engine, run)))
        if (run->traceparent && streq(run->traceparent, traced->stand_in.traceparent))
            return run;
    return engine_find_run(engine, traced->named_run);
}

static void describe_run(const struct traced_call *traced, const struct run *run)
{
    cJSON *span = traced->span;

    span_set_string(span, "codecell.run.id", run->id);
    span_set_string(span, "codecell.run.status", run_status_name(run->status));
    span_set_string(span, "codecell.run.language", run_language_name(run));
    set_name(traced, "codecell.session", run->session);
    set_name(traced, "codecell.branch", run->branch);
    span_set_number(span, "codecell.run.wall_ms", run_wall_ms(run));
    if (run->status == RUN_RUNNING)
        return;

    if (run->exit_code >= 0)
        span_set_integer(span, "codecell.run.exit_code", run->exit_code);
    span_set_integer(span, "codecell.run.files_changed",
                     (int64_t)(run->files.count + run->files.omitted));
    if (run->usage.peak_memory_bytes) {
        span_set_number(span, "codecell.run.cpu_ms", run->usage.cpu_ms);
        span_set_integer(span, "codecell.run.peak_memory_bytes",
                         (int64_t)run->usage.peak_memory_bytes);
    }
}

/* `error_type` is NULL for a call that succeeded. */
static void end_span(const struct traced_call *traced, const char *error_type)
{
    const struct run *run = find_run(traced);

    span_end(traced->span);
    if (run && run->kind == RUN_CODE && !run->refusal)
        describe_run(traced, run);
    if (error_type)
        span_fail(traced->span, error_type);
}

static void finish(struct traced_call *traced)
{
    exporter_add(traced->tracer->exporter, traced->span);
    cJSON_Delete(traced->span);
    free(traced);
}

static void on_reply(struct tool_call *stand_in, cJSON *result)
{
    struct traced_call *traced = container_of(stand_in, struct traced_call, stand_in);

    end_span(traced, cJSON_IsTrue(json_get(result, "isError")) ? "tool_error" : NULL);
    set_content(traced, "gen_ai.tool.call.result",
                json_get(result, "structuredContent")
                    ?: cJSON_GetArrayItem(json_get(result, "content"), 0));
    traced->original->reply(traced->original, result);
    finish(traced);
}

static void on_progress(struct tool_call *stand_in, double seconds, const char *message)
{
    struct tool_call *original = container_of(stand_in, struct traced_call, stand_in)->original;

    original->progress(original, seconds, message);
}

static bool on_hold_open(struct tool_call *stand_in)
{
    struct tool_call *original = container_of(stand_in, struct traced_call, stand_in)->original;

    return original->hold_open(original);
}

static bool on_ask(struct tool_call *stand_in, struct question *question)
{
    struct tool_call *original = container_of(stand_in, struct traced_call, stand_in)->original;

    return original->ask(original, question);
}

static void on_cancelled(struct tool_call *original)
{
    struct traced_call *traced = original->tool_data;

    traced->stand_in.cancel(&traced->stand_in);
    end_span(traced, "cancelled");
    finish(traced);
}

static void describe_call(const struct traced_call *traced, const struct tool_call *call)
{
    if (call->request_id) {
        cleanup_json cJSON *id = json_parse(call->request_id, strlen(call->request_id), NULL);

        span_set_string(traced->span, "mcp.method.name", "tools/call");
        span_set_string(traced->span, "mcp.protocol.version", call->protocol_version);
        span_set_string(traced->span, "network.transport", "pipe");
        set_name(traced, "jsonrpc.request.id", cJSON_GetStringValue(id) ?: call->request_id);
    }
    span_set_string(traced->span, "gen_ai.operation.name", "execute_tool");
    span_set_string(traced->span, "gen_ai.tool.name", call->name);
    set_name(traced, "codecell.profile", engine_context(traced->tracer->engine)->profile->name);
    set_content(traced, "gen_ai.tool.call.arguments", call->arguments);
}

/* Takes over the span. */
static struct tool_call *wrap(struct tracer *tracer, struct tool_call *call, cJSON *span)
{
    struct traced_call *traced = xnew(struct traced_call);

    *traced = (struct traced_call){ *call, call, tracer, span };
    snprintf(traced->named_run, sizeof traced->named_run, "%s",
             json_get_string(call->arguments, "run") ?: "");
    describe_call(traced, call);

    traced->stand_in.reply = on_reply;
    traced->stand_in.progress = call->progress ? on_progress : NULL;
    traced->stand_in.hold_open = call->hold_open ? on_hold_open : NULL;
    traced->stand_in.ask = call->ask ? on_ask : NULL;
    call->cancel = on_cancelled;
    call->tool_data = traced;
    return &traced->stand_in;
}

/* The caller's context; failing that, the one that this process was started in, as by a CI job. */
static bool find_parent(const struct tracer *tracer, const struct tool_call *call,
                        struct trace_context *ret, const char **ret_state)
{
    *ret_state = json_get_string(call->meta, "tracestate");
    if (traceparent_parse(json_get_string(call->meta, "traceparent"), ret))
        return true;
    *ret_state = env_value("TRACESTATE");
    return tracer->exporter && traceparent_parse(env_value("TRACEPARENT"), ret);
}

static void set_traceparent(struct tool_call *call, const struct trace_context *context)
{
    memcpy(call->traceparent, traceparent_of(context).text, sizeof call->traceparent);
}

struct tool_call *tracer_begin(struct tracer *tracer, struct tool_call *call)
{
    struct trace_context found;
    const char *state;
    const struct trace_context *parent = find_parent(tracer, call, &found, &state) ? &found : NULL;

    if (!tracer->exporter) {
        if (parent)
            set_traceparent(call, parent);
        return call;
    }

    struct trace_context context = trace_context_new(parent);
    bool is_sampled = otel_samples(&tracer->settings, &context, parent);
    context.flags = (context.flags & ~TRACE_FLAG_SAMPLED) | (is_sampled ? TRACE_FLAG_SAMPLED : 0);
    set_traceparent(call, &context);
    if (!is_sampled)
        return call;

    /* A call from the command line is a tool's execution, but no MCP request. */
    cleanup_free char *name =
        xasprintf("%s %s", call->request_id ? "tools/call" : "execute_tool", call->name);
    enum span_kind kind = call->request_id ? SPAN_SERVER : SPAN_INTERNAL;
    return wrap(tracer, call, span_begin(name, kind, &context, parent, state));
}
