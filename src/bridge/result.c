#include "bridge/result.h"

#include "base/json.h"
#include "protocol/tool_call.h"

static void take_block(const cJSON *block, struct buf *text, cJSON *media)
{
    const cJSON *body = json_get(block, "resource") ?: block;
    const char *data = json_get_string(body, "data") ?: json_get_string(body, "blob");
    const char *words = json_get_string(body, "text") ?: json_get_string(body, "uri");

    if (data) {
        cJSON *item = cJSON_CreateObject();

        cJSON_AddStringToObject(item, "mimeType",
                                json_get_string(body, "mimeType") ?: "application/octet-stream");
        cJSON_AddStringToObject(item, "data", data);
        cJSON_AddItemToArray(media, item);
    } else if (words) {
        buf_printf(text, "%s%s", text->len ? "\n" : "", words);
    }
}

bool result_to_reply(const char *result, size_t len, struct buf *reply)
{
    enum {
        CONTENT,
        STRUCTURED,
        IS_ERROR,
        TYPE,
        MEMBER_COUNT
    };
    static const char *const keys[] = { "content", "structuredContent", "isError", "resultType",
                                        NULL };
    struct json_piece members[MEMBER_COUNT], *structured = &members[STRUCTURED];
    cleanup_buf struct buf text = { 0 };
    const cJSON *block;

    json_pick(result, len, keys, members);
    cleanup_json cJSON *content =
        json_parse(members[CONTENT].text ?: "", members[CONTENT].len, NULL);
    cleanup_json cJSON *media = cJSON_CreateArray();
    cJSON_ArrayForEach(block, content)
        take_block(block, &text, media);

    bool has_structure = structured->text && !json_piece_is(*structured, "null");
    const char *problem = members[TYPE].text && !json_piece_is(members[TYPE], "\"complete\"")
                              ? "The tool wants more input or a task, and codecell offers neither."
                          : json_piece_is(members[IS_ERROR], "true")
                              ? text.data ?: "The tool failed, and said nothing."
                          : !content && !has_structure
                              ? "The tool's result has no content, or too many blocks."
                              : NULL;
    if (problem) {
        buf_printf(reply, TOOL_REPLY_ERROR "%s", problem);
        return false;
    }

    cleanup_free char *listed = json_print(media), *spelt = NULL;
    buf_printf(reply, TOOL_REPLY_VALUE "%s\n", listed);
    if (has_structure)
        buf_add(reply, structured->text, structured->len);
    else if (json_is_valid(buf_str(&text), text.len))
        buf_add(reply, text.data, text.len);
    else
        buf_add_str(reply, spelt = json_quote(buf_str(&text)));
    return true;
}

static void add_plain_field(struct buf *plain, const char *text)
{
    for (; *text; text++)
        if (*text != '\t' && *text != '\n')
            buf_add_char(plain, *text);
    buf_add_char(plain, '\t');
}

void result_make_plain(const char *reply, struct buf *plain)
{
    const char *listed = after_prefix(reply, TOOL_REPLY_VALUE), *value = strchr(listed ?: "", '\n');
    const cJSON *item;

    if (!value) {
        buf_add_str(plain, reply);
        return;
    }
    value++;

    cleanup_json cJSON *media = json_parse(listed, value - listed, NULL);
    cleanup_json cJSON *string = *value == '"' ? json_parse(value, strlen(value), NULL) : NULL;
    buf_add_str(plain, TOOL_REPLY_VALUE);
    cJSON_ArrayForEach(item, media) {
        add_plain_field(plain, json_get_string(item, "mimeType"));
        add_plain_field(plain, json_get_string(item, "data"));
    }
    buf_printf(plain, "\n%s", cJSON_GetStringValue(string) ?: value);
}
