/* Spans in OTLP's JSON encoding: ids in hex, enumerations as integers, 64-bit values as strings. */
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "base/strv.h"
#include "telemetry/trace_context.h"

enum span_kind {
    SPAN_INTERNAL = 1,
    SPAN_SERVER = 2,
    SPAN_CLIENT = 3,
};

/* Starts now. `parent`, which is another process's span, and `tracestate` may be NULL. */
cJSON *span_begin(const char *name, enum span_kind kind, const struct trace_context *context,
                  const struct trace_context *parent, const char *tracestate);

/* Attributes. A NULL string adds none. */
void span_set_string(cJSON *span, const char *key, const char *value);
void span_set_integer(cJSON *span, const char *key, int64_t value);
void span_set_number(cJSON *span, const char *key, double value);

/* Sets `error.type` and the status. */
void span_fail(cJSON *span, const char *type);

void span_end(cJSON *span);

/* An ExportTraceServiceRequest. `resource` alternates between name and value, and `spans` is their
 * JSON with commas between. */
void span_add_request(struct buf *body, const struct strv *resource, const char *spans);
