#include "setup/document.h"

/* A longer list gets several lines. */
#define MAX_COLUMNS 96
#define MAX_ITEMS_ON_ONE_LINE 24

cJSON *document_find(const cJSON *tree, const struct strv *keys, size_t count)
{
    cJSON *found = (cJSON *)tree;

    for (size_t i = 0; found && i < count; i++) {
        cJSON *member = cJSON_IsObject(found) ? found->child : NULL;

        for (found = NULL; member; member = member->next)
            if (streq(member->string, keys->items[i]))
                found = member;
    }
    return found;
}

char *document_spell(const cJSON *value)
{
    bool wraps = cJSON_GetArraySize(value) > MAX_ITEMS_ON_ONE_LINE;
    struct buf text = { 0 };
    size_t line_start = 0;

    if (!cJSON_IsArray(value))
        return json_print(value);
    buf_add_char(&text, '[');
    for (const cJSON *item = value->child; item; item = item->next) {
        cleanup_free char *spelt = document_spell(item);

        if (wraps && (!line_start || text.len - line_start + strlen(spelt) > MAX_COLUMNS)) {
            line_start = text.len;
            buf_add_str(&text, "\n  ");
        } else if (item != value->child) {
            buf_add_char(&text, ' ');
        }
        buf_printf(&text, "%s%s", spelt, item->next ? "," : "");
    }
    buf_add_str(&text, wraps ? "\n]" : "]");
    return buf_take(&text);
}

void document_replace(struct buf *text, size_t start, size_t end, const char *insert)
{
    struct buf edited = { 0 };

    buf_add(&edited, buf_str(text), start);
    buf_add_str(&edited, insert);
    buf_add(&edited, buf_str(text) + end, text->len - end);
    buf_done(text);
    *text = edited;
}

void document_splice(struct buf *text, size_t start, size_t end, const char *insert)
{
    bool has_returns = strstr(buf_str(text), "\r\n") && !strchr(insert, '\r');
    cleanup_buf struct buf lines = { 0 };

    for (; *insert; insert++) {
        if (*insert == '\n' && has_returns)
            buf_add_char(&lines, '\r');
        buf_add_char(&lines, *insert);
    }
    document_replace(text, start, end, buf_str(&lines));
}

static cJSON *parse_text(const struct buf *text, maybe_unused struct error *err)
{
    return cJSON_CreateString(buf_str(text));
}

static char *text_spelling(const struct buf *text, maybe_unused const struct strv *keys)
{
    return json_quote(buf_str(text));
}

static void set_text(struct buf *text, maybe_unused const struct strv *keys, const char *spelling)
{
    cleanup_json cJSON *whole = json_parse(spelling, strlen(spelling), NULL);

    buf_done(text);
    buf_add_str(text, cJSON_GetStringValue(whole) ?: "");
}

static void remove_text(struct buf *text, maybe_unused const struct strv *keys,
                        maybe_unused const char *item)
{
    buf_done(text);
}

const struct format format_text = { parse_text, text_spelling, set_text, remove_text };
