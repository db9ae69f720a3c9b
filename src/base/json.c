#include "base/json.h"

#include "base/embedded.h"
#include "base/error.h"
#include "base/json_scan.h"
#include "base/utf8.h"

#include <float.h>
#include <math.h>

/* cJSON prints integers below this exactly. */
#define EXACT_LIMIT 1e15

/* Only a lack of memory makes cJSON fail on what it is given here. */
static void *or_abort(void *made)
{
    if (!made) {
        log_error("out of memory");
        abort();
    }
    return made;
}

/* Keeps each number finite, and the spelling of a long one in its `valuestring`, which cJSON copies
 * and frees with the node. Returns the span that follows those of `value`. */
static const struct json_span *mend_numbers(cJSON *value, const char *text,
                                            const struct json_span *span)
{
    if (isinf(value->valuedouble))
        value->valuedouble = copysign(DBL_MAX, value->valuedouble);
    if (cJSON_IsNumber(value) && span->len > DBL_DIG)
        value->valuestring = xstrndup(text + span->start, span->len);
    span++;
    for (cJSON *child = value->child; child; child = child->next)
        span = mend_numbers(child, text, span);
    return span;
}

cJSON *json_parse(const char *text, size_t len, struct json_problem *problem)
{
    cleanup(json_scan_done) struct json_scan scan = { 0 };
    struct json_problem ignored;

    if (!json_scan(text, len, &scan, problem ?: &ignored))
        return NULL;

    cJSON *root = or_abort(
        scan.patched.len > 0 ? cJSON_ParseWithLength(scan.patched.data, scan.patched.len)
                             : cJSON_ParseWithLength(text + scan.values->start, scan.values->len));
    mend_numbers(root, text, scan.values);
    return root;
}

bool json_is_text(const char *string)
{
    size_t len = strlen(string);

    return utf8_valid_len(string, len) == len;
}

/* Adds to `count` the values that begin before `wanted`. */
static bool count_until(const cJSON *value, const cJSON *wanted, size_t *count)
{
    if (value == wanted)
        return true;
    ++*count;
    for (const cJSON *child = value->child; child; child = child->next)
        if (count_until(child, wanted, count))
            return true;
    return false;
}

struct json_span json_span_of(const char *text, size_t len, const cJSON *root, const cJSON *value)
{
    cleanup(json_scan_done) struct json_scan scan = { 0 };
    struct json_problem problem;
    size_t index = 0;

    if (count_until(root, value, &index) && json_scan(text, len, &scan, &problem) &&
        index < scan.value_count)
        return scan.values[index];
    return (struct json_span){ 0 };
}

size_t json_line_of(const char *text, size_t len, const cJSON *root, const cJSON *value)
{
    size_t line, column;

    json_locate(text, json_span_of(text, len, root, value).start, &line, &column);
    return line;
}

cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_get_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

cJSON *json_find_item(const cJSON *list, const char *text)
{
    cJSON *item = cJSON_IsArray(list) ? list->child : NULL;

    while (item && !(cJSON_IsString(item) && streq(item->valuestring, text)))
        item = item->next;
    return item;
}

void json_get_strings(const cJSON *list, struct strv *strings)
{
    for (const cJSON *item = cJSON_IsArray(list) ? list->child : NULL; item; item = item->next)
        if (cJSON_IsString(item))
            strv_add(strings, item->valuestring);
}

cJSON *json_echo(const cJSON *value)
{
    if (cJSON_IsString(value))
        return cJSON_CreateString(value->valuestring);
    if (!cJSON_IsNumber(value))
        return NULL;
    if (value->valuestring)
        return strpbrk(value->valuestring, ".eE") ? NULL : cJSON_CreateRaw(value->valuestring);

    double number = value->valuedouble;
    return fabs(number) < EXACT_LIMIT && number == trunc(number) ? cJSON_CreateNumber(number)
                                                                 : NULL;
}

/* Appends what stands for the invalid bytes at `text`, and returns how many they were. */
static size_t add_repair(struct buf *out, const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;

    if (after_prefix(text, JSON_NUL_MARK)) {
        buf_add_str(out, "\\u0000");
        return strlen(JSON_NUL_MARK);
    }
    if (bytes[0] == 0xed && (bytes[1] & 0xe0) == 0xa0 && (bytes[2] & 0xc0) == 0x80) {
        buf_printf(out, "\\u%04x", 0xd000 | (bytes[1] & 63) << 6 | (bytes[2] & 63));
        return 3;
    }
    buf_add_str(out, UTF8_REPLACEMENT);
    return 1;
}

char *json_print(const cJSON *value)
{
    cleanup_free char *printed = or_abort(cJSON_PrintUnformatted(value));
    const char *at = printed, *end = at + strlen(at);
    struct buf repaired = { 0 };

    if (json_is_text(printed))
        return take_ptr(printed);
    while (at < end) {
        size_t valid = utf8_valid_len(at, end - at);

        buf_add(&repaired, at, valid);
        at += valid;
        if (at < end)
            at += add_repair(&repaired, at);
    }
    return buf_take(&repaired);
}

cJSON *json_embedded(const char *path)
{
    const struct embedded *file = embedded_find(path);
    cJSON *value = file ? cJSON_ParseWithLength(file->text, file->len) : NULL;

    if (!value) {
        log_error("%s is not compiled in as JSON", path);
        abort();
    }
    return value;
}

void json_set_string(cJSON *object, const char *key, const char *text)
{
    if (json_get(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, cJSON_CreateString(text));
    else
        cJSON_AddStringToObject(object, key, text);
}

void json_add_strings(cJSON *object, const char *key, const struct strv *strings)
{
    if (strings->len > 0)
        cJSON_AddItemToObject(
            object, key,
            cJSON_CreateStringArray((const char *const *)strings->items, (int)strings->len));
}

char *json_quote(const char *text)
{
    cleanup_json cJSON *string = cJSON_CreateString(text);

    return json_print(string);
}
