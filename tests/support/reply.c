#include "support/reply.h"

#include "base/buf.h"
#include "base/strv.h"
#include "support/scratch.h"
#include "support/text.h"

struct kept {
    struct kept *next;
    cJSON *value;
    struct reply reply;
};

/* Never freed: each test is a process, and what is reachable is no leak. */
static struct kept *all_kept;

static struct kept *parse_and_keep(const char *text, size_t len)
{
    struct json_problem problem;
    struct kept *kept = xnew(struct kept);

    *kept = (struct kept){ .next = all_kept, .value = json_parse(text, len, &problem) };
    all_kept = kept;
    cr_assert_not_null(kept->value, "%s in %.*s", problem.cause, (int)MIN(len, 2000), text);
    return kept;
}

const struct reply *reply_parse(const char *line, size_t len)
{
    struct kept *kept = parse_and_keep(line, len);
    const cJSON *result = json_get(kept->value, "result"), *content = json_get(result, "content");
    const cJSON *block;
    cleanup_strv struct strv texts = { 0 };
    int images = 0;

    cJSON_ArrayForEach(block, content) {
        const char *type = json_get_string(block, "type") ?: "";

        if (streq(type, "text"))
            strv_add(&texts, json_get_string(block, "text"));
        images += streq(type, "image");
    }
    kept->reply = (struct reply){
        .line = xstrndup(line, len),
        .message = kept->value,
        .result = result,
        .fields = json_get(result, "structuredContent"),
        .text = strv_join(&texts, "\n"),
        .images = images,
        .failed = cJSON_IsTrue(json_get(result, "isError")),
    };
    return &kept->reply;
}

const char *json_text(const char *text)
{
    return strchr(text, '"') ? text : requote(text, '\'', '"');
}

const cJSON *json_of(const char *text)
{
    return parse_and_keep(json_text(text), strlen(text))->value;
}

const cJSON *json_at(const cJSON *value, const char *path)
{
    cleanup_strv struct strv steps = { 0 };

    strv_split(&steps, path, "/");
    STRV_FOREACH(step, &steps)
        value =
            cJSON_IsArray(value) ? cJSON_GetArrayItem(value, atoi(step)) : json_get(value, step);
    return value;
}

bool json_includes(const cJSON *value, const cJSON *wanted)
{
    if (!value)
        return cJSON_IsNull(wanted);
    if (!cJSON_IsObject(wanted) && !cJSON_IsArray(wanted))
        return cJSON_Compare(value, wanted, true);
    if (value->type != wanted->type ||
        (cJSON_IsArray(wanted) && cJSON_GetArraySize(value) != cJSON_GetArraySize(wanted)))
        return false;

    int index = 0;
    for (const cJSON *part = wanted->child; part; part = part->next, index++)
        if (!json_includes(part->string ? json_get(value, part->string)
                                        : cJSON_GetArrayItem(value, index),
                           part))
            return false;
    return true;
}

const char *field_text(const struct reply *reply, const char *path)
{
    const char *text = cJSON_GetStringValue(json_at(reply->fields, path));

    cr_assert_not_null(text, "no text at %s in %.6000s", path, reply->line);
    return text;
}

double field_number(const struct reply *reply, const char *path)
{
    const cJSON *number = json_at(reply->fields, path);

    cr_assert(cJSON_IsNumber(number), "no number at %s in %.6000s", path, reply->line);
    return cJSON_GetNumberValue(number);
}

const char *notices_of(const struct reply *reply)
{
    const cJSON *list = json_get(reply->fields, "notices"), *notice;
    const char *text = "";

    cJSON_ArrayForEach(notice, list)
        text = fmt("%s%s\n", text, notice->valuestring);
    return text;
}
