#include "cli/log_text.h"

#include "base/utf8.h"

#include <time.h>

#define CODE_COLUMN_CHARS 60
#define LABEL_FORMAT "%-11s"

/* Up to `max` characters of the first line of `text`, and returns where it stopped. */
static const char *add_line(struct buf *out, const char *text, size_t max)
{
    for (uint32_t point; *text && *text != '\n' && max > 0; max--) {
        size_t len = utf8_decode(text, strnlen(text, UTF8_MAX_BYTES), &point);

        if (point == 0xfffd)
            buf_add_str(out, UTF8_REPLACEMENT);
        else if (point == '\t')
            buf_add_str(out, "    ");
        else if (!utf8_is_unseen(point))
            buf_add(out, text, len);
        else
            buf_printf(out, point < 0x80 ? "\\x%02x" : "\\u{%x}", point);
        text += len;
    }
    return text;
}

/* Up to `max` characters, with `newline` between lines. Returns whether that was all. */
static bool add_text(struct buf *out, const char *text, const char *newline, size_t max)
{
    for (;;) {
        const char *end = add_line(out, text, max);

        max -= MIN(max, utf8_count(text, end - text) + 1);
        if (!*end || streq(end, "\n"))
            return true;
        if (max == 0)
            return false;
        buf_add_str(out, newline);
        text = end + (*end == '\n');
    }
}

static void add_inline(struct buf *out, const char *text)
{
    add_text(out, text ?: "", "\\n", SIZE_MAX);
}

void log_as_json(struct buf *out, const cJSON *run)
{
    cleanup_free char *json = json_print(run);
    uint32_t point;

    for (const char *at = json; *at;) {
        size_t len = utf8_decode(at, strnlen(at, UTF8_MAX_BYTES), &point);

        if (!utf8_is_unseen(point))
            buf_add(out, at, len);
        else if (point <= 0xffff)
            buf_printf(out, "\\u%04x", point);
        else
            buf_printf(out, "\\u%04x\\u%04x", 0xd800 + ((point - 0x10000) >> 10),
                       0xdc00 + (point & 0x3ff));
        at += len;
    }
    buf_add_char(out, '\n');
}

/* How one member of a run is shown. Each adds nothing for a value of the wrong type, or NULL. */
typedef void value_fn(struct buf *out, const cJSON *value);

static void add_plain(struct buf *out, const cJSON *value)
{
    if (cJSON_IsNumber(value))
        buf_printf(out, "%.15g", value->valuedouble);
    else
        add_inline(out, cJSON_GetStringValue(value));
}

static void add_local_time(struct buf *out, const cJSON *value)
{
    struct tm parts = { 0 };
    char text[64];

    if (!strptime(cJSON_GetStringValue(value) ?: "", "%Y-%m-%dT%H:%M:%S", &parts))
        return;

    time_t when = timegm(&parts);
    if (localtime_r(&when, &parts) && strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &parts))
        buf_add_str(out, text);
}

static void add_duration(struct buf *out, const cJSON *value)
{
    if (!cJSON_IsNumber(value))
        return;
    if (value->valuedouble < 999.5)
        buf_printf(out, "%.3g ms", value->valuedouble);
    else
        buf_printf(out, "%.1f s", value->valuedouble / 1e3);
}

static void add_size(struct buf *out, const cJSON *value)
{
    if (cJSON_IsNumber(value) && value->valuedouble >= 0 && value->valuedouble < 1e18)
        buf_add_str(out, size_text((uint64_t)value->valuedouble).text);
}

static void add_error_type(struct buf *out, const cJSON *value)
{
    add_plain(out, json_get(value, "type"));
}

static void add_list(struct buf *out, const cJSON *value)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, value) {
        add_plain(out, item);
        buf_add_str(out, item->next ? ", " : "");
    }
}

static void add_notices(struct buf *out, const cJSON *value)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, value) {
        add_plain(out, json_get(item, "text"));
        if (item->next)
            buf_printf(out, "\n" LABEL_FORMAT, "");
    }
}

/* Each tool once, with how often it was called. */
static void add_tool_calls(struct buf *out, const cJSON *value)
{
    cleanup_json cJSON *counts = cJSON_CreateObject();
    cJSON *item;

    cJSON_ArrayForEach(item, value) {
        cleanup_free char *label =
            xasprintf("%s%s", json_get_string(item, "tool") ?: "",
                      cJSON_IsTrue(json_get(item, "allowed")) ? "" : ", refused");

        (json_get(counts, label) ?: cJSON_AddNumberToObject(counts, label, 0))->valueint++;
    }
    cJSON_ArrayForEach(item, counts) {
        add_inline(out, item->string);
        buf_printf(out, " (%d)", item->valueint);
        if (item->next)
            buf_printf(out, "\n" LABEL_FORMAT, "");
    }
}

static void add_count(struct buf *out, const cJSON *value)
{
    if (cJSON_IsArray(value))
        buf_printf(out, "%d", cJSON_GetArraySize(value));
}

static void add_files(struct buf *out, const cJSON *value)
{
    const cJSON *file;

    cJSON_ArrayForEach(file, value) {
        add_plain(out, json_get(file, "change"));
        buf_add_char(out, ' ');
        add_plain(out, json_get(file, "path"));
        if (file->next)
            buf_printf(out, "\n" LABEL_FORMAT, "");
    }
}

static const struct column {
    const char *heading, *key;
    value_fn *add;
    size_t width;
} columns[] = {
    { "STARTED", "time", add_local_time, 19 }, { "RUN", "run", add_plain, 10 },
    { "STATUS", "status", add_plain, 9 },      { "EXIT", "exit_code", add_plain, 4 },
    { "TIME", "wall_ms", add_duration, 8 },    { "FILES", "files", add_count, 5 },
    { "SESSION", "session", add_plain, 8 },    { "LANG", "language", add_plain, 6 },
};

void log_heading(struct buf *out)
{
    ARRAY_FOREACH(column, columns)
        buf_printf(out, "%-*s  ", (int)column->width, column->heading);
    buf_add_str(out, "CODE\n");
}

void log_as_row(struct buf *out, const cJSON *run)
{
    const char *code = json_get_string(run, "code"), *hash = json_get_string(run, "code_sha256");
    const char *grant = json_get_string(run, "grant");

    ARRAY_FOREACH(column, columns) {
        cleanup_buf struct buf cell = { 0 };

        column->add(&cell, json_get(run, column->key));
        if (column->add == add_count && json_get(run, "files_omitted"))
            buf_add_char(&cell, '+');
        buf_printf(out, "%-*s  ", (int)column->width, cell.len ? cell.data : "-");
    }
    if (grant)
        buf_printf(out, "%s: ", json_get(run, "asked_by") ? "answered" : "codecell allow");
    buf_add_str(out, !code && hash ? "sha256:" : "");
    if (!add_text(out, code ?: hash ?: grant ?: "-", "\\n", CODE_COLUMN_CHARS))
        buf_add_str(out, "...");
    buf_add_char(out, '\n');
}

static const struct detail {
    const char *label, *key;
    value_fn *add;
} details[] = {
    { "run", "run", add_plain },
    { "status", "status", add_plain },
    { "exit code", "exit_code", add_plain },
    { "error", "error", add_error_type },
    { "started", "time", add_local_time },
    { "ended", "end_time", add_local_time },
    { "wall time", "wall_ms", add_duration },
    { "CPU time", "cpu_ms", add_duration },
    { "memory", "peak_memory_bytes", add_size },
    { "workspace", "workspace", add_plain },
    { "profile", "profile", add_plain },
    { "server", "server", add_plain },
    { "session", "session", add_plain },
    { "branch", "branch", add_plain },
    { "runtime", "runtime", add_plain },
    { "image", "image", add_plain },
    { "sandbox", "sandbox", add_plain },
    { "node", "node", add_plain },
    { "trace", "traceparent", add_plain },
    { "grant", "grant", add_plain },
    { "by", "by", add_plain },
    { "asked by", "asked_by", add_plain },
    { "allowed", "hosts_allowed", add_list },
    { "denied", "hosts_denied", add_list },
    { "more hosts", "hosts_omitted", add_plain },
    { "tools", "tool_calls", add_tool_calls },
    { "notices", "notices", add_notices },
    { "files", "files", add_files },
    { "more files", "files_omitted", add_plain },
    { "input", "stdin_bytes", add_size },
    { "language", "language", add_plain },
    { "sha256", "code_sha256", add_plain },
};

void log_in_full(struct buf *out, const cJSON *run)
{
    const char *code = json_get_string(run, "code");

    ARRAY_FOREACH(detail, details) {
        cleanup_buf struct buf value = { 0 };

        detail->add(&value, json_get(run, detail->key));
        if (value.len)
            buf_printf(out, LABEL_FORMAT "%s\n", detail->label, value.data);
    }
    if (!code)
        return;
    /* Indented, so that no line of it can pass for one of the above. */
    buf_add_str(out, "\n    ");
    add_text(out, code, "\n    ", SIZE_MAX);
    buf_add_char(out, '\n');
}
