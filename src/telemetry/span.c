#include "telemetry/span.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "base/version.h"

#include <inttypes.h>
#include <stdio.h>

#define STATUS_ERROR 2
/* Beside the trace flags: whether the parent is remote is known, and it is. */
#define FLAG_KNOWS_IF_REMOTE 0x100
#define FLAG_IS_REMOTE 0x200

static void add_int64(cJSON *object, const char *key, int64_t value)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRId64, value);
    cJSON_AddStringToObject(object, key, text);
}

/* Protobuf strings are UTF-8, and a collector refuses a whole batch over one that is not. */
static void add_text(cJSON *object, const char *key, const char *text)
{
    utf8_scrub(cJSON_AddStringToObject(object, key, text)->valuestring);
}

cJSON *span_begin(const char *name, enum span_kind kind, const struct trace_context *context,
                  const struct trace_context *parent, const char *tracestate)
{
    cJSON *span = cJSON_CreateObject();

    cJSON_AddStringToObject(span, "traceId", context->trace_id);
    cJSON_AddStringToObject(span, "spanId", context->span_id);
    if (parent)
        cJSON_AddStringToObject(span, "parentSpanId", parent->span_id);
    if (parent && tracestate_is_usable(tracestate))
        cJSON_AddStringToObject(span, "traceState", tracestate);
    cJSON_AddNumberToObject(span, "flags",
                            context->flags | FLAG_KNOWS_IF_REMOTE | (parent ? FLAG_IS_REMOTE : 0));
    cJSON_AddStringToObject(span, "name", name);
    cJSON_AddNumberToObject(span, "kind", kind);
    add_int64(span, "startTimeUnixNano", wall_clock_ns());
    return span;
}

/* Returns the attribute's value, to be filled. */
static cJSON *add_attribute(cJSON *owner, const char *key)
{
    cJSON *all = json_get(owner, "attributes") ?: cJSON_AddArrayToObject(owner, "attributes");
    cJSON *attribute = cJSON_CreateObject();

    cJSON_AddItemToArray(all, attribute);
    add_text(attribute, "key", key);
    return cJSON_AddObjectToObject(attribute, "value");
}

void span_set_string(cJSON *span, const char *key, const char *value)
{
    if (value)
        add_text(add_attribute(span, key), "stringValue", value);
}

void span_set_integer(cJSON *span, const char *key, int64_t value)
{
    add_int64(add_attribute(span, key), "intValue", value);
}

void span_set_number(cJSON *span, const char *key, double value)
{
    cJSON_AddNumberToObject(add_attribute(span, key), "doubleValue", value);
}

void span_fail(cJSON *span, const char *type)
{
    span_set_string(span, "error.type", type);
    cJSON_AddNumberToObject(cJSON_AddObjectToObject(span, "status"), "code", STATUS_ERROR);
}

void span_end(cJSON *span)
{
    add_int64(span, "endTimeUnixNano", wall_clock_ns());
}

void span_add_request(struct buf *body, const struct strv *resource, const char *spans)
{
    cleanup_json cJSON *described = cJSON_CreateObject();

    for (size_t i = 0; i < resource->len; i += 2)
        span_set_string(described, resource->items[i], resource->items[i + 1]);

    cleanup_free char *json = json_print(described);
    buf_printf(body,
               "{\"resourceSpans\":[{\"resource\":%s,\"scopeSpans\":[{"
               "\"scope\":{\"name\":\"codecell\",\"version\":\"" CODECELL_VERSION "\"},"
               "\"spans\":[%s]}]}]}",
               json, spans);
}
