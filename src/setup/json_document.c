/* JSON with comments. */
#include "base/json_comments.h"
#include "base/utf8.h"
#include "setup/document.h"

#define BLANKS " \t\r\n"

struct json_layout {
    const char *text;
    struct buf code;   /* without comments */
    struct buf strict; /* nor trailing commas */
    cJSON *tree;
    struct json_problem problem;
};

static void layout_done(struct json_layout *layout)
{
    buf_done(&layout->code);
    buf_done(&layout->strict);
    cJSON_Delete(layout->tree);
}

static struct json_layout layout_of(const struct buf *text)
{
    struct json_layout layout = { buf_str(text) };

    buf_add(&layout.code, buf_str(text), text->len);
    buf_add_char(&layout.code, ' '); /* so that it is never empty */
    json_blank_comments(layout.code.data);
    buf_add(&layout.strict, layout.code.data, layout.code.len);
    json_blank_trailing_commas(layout.strict.data);
    layout.tree = json_parse(layout.strict.data, layout.strict.len, &layout.problem);
    return layout;
}

static bool has_no_value(const struct json_layout *layout)
{
    const char *at = after_prefix(layout->code.data, UTF8_BYTE_ORDER_MARK) ?: layout->code.data;

    return at + strspn(at, BLANKS) == layout->code.data + layout->code.len;
}

static cJSON *parse(const struct buf *text, struct error *err)
{
    cleanup(layout_done) struct json_layout layout = layout_of(text);

    if (has_no_value(&layout))
        return cJSON_CreateObject();
    if (!layout.tree)
        fail(err, 0, "line %zu has %s", layout.problem.line, layout.problem.cause);
    return take_ptr(layout.tree);
}

static struct json_span span_of(const struct json_layout *layout, const cJSON *value)
{
    return json_span_of(layout->strict.data, layout->strict.len, layout->tree, value);
}

static size_t end_of(const struct json_layout *layout, const cJSON *value)
{
    struct json_span span = span_of(layout, value);

    return span.start + span.len;
}

static char *spelling(const struct buf *text, const struct strv *keys)
{
    cleanup(layout_done) struct json_layout layout = layout_of(text);
    struct json_span span = span_of(&layout, document_find(layout.tree, keys, keys->len));

    return xstrndup(text->data + span.start, span.len);
}

static size_t before_blanks(const char *text, size_t at)
{
    while (at > 0 && strchr(BLANKS, text[at - 1]))
        at--;
    return at;
}

/* Where a member begins, with its key. */
static size_t start_of(const struct json_layout *layout, const cJSON *holder, const cJSON *member)
{
    size_t at =
        member == holder->child ? span_of(layout, holder).start + 1 : end_of(layout, member->prev);

    return at + strspn(layout->code.data + at, BLANKS ",");
}

/* The offset of the comma that follows a member, or 0. */
static size_t comma_after(const struct json_layout *layout, const cJSON *member)
{
    size_t at = end_of(layout, member);

    at += strspn(layout->code.data + at, BLANKS);
    return layout->code.data[at] == ',' ? at : 0;
}

static char *indent_at(const char *text, size_t at)
{
    const char *newline = memrchr(text, '\n', at), *line = newline ? newline + 1 : text;

    return xstrndup(line, strspn(line, " \t"));
}

static void add_member(struct buf *text, const struct json_layout *layout, const cJSON *holder,
                       const char *member)
{
    const cJSON *last = holder->child ? holder->child->prev : NULL, *top = layout->tree;
    size_t close = end_of(layout, holder) - 1, at = before_blanks(layout->text, close);
    bool has_lines = strcspn(layout->text + at, "\r\n") < close - at;
    cleanup_free char *outer = indent_at(layout->text, close), *insert = NULL;
    cleanup_free char *step =
        indent_at(layout->text, top->child ? start_of(layout, top, top->child) : 0);
    bool has_comma = last && comma_after(layout, last);
    size_t last_end = last ? end_of(layout, last) : 0;

    if (!has_lines && at > span_of(layout, holder).start + 1)
        insert = xasprintf(" %s%s", member, has_comma ? "," : "");
    else
        insert = xasprintf("\n%s%s%s%s%s%s", outer, *step ? step : "  ", member,
                           has_comma ? "," : "", has_lines ? "" : "\n", has_lines ? "" : outer);
    document_splice(text, at, at, insert);
    if (last && !has_comma)
        document_splice(text, last_end, last_end, ",");
}

static void set(struct buf *text, const struct strv *keys, const char *value)
{
    cleanup(layout_done) struct json_layout layout = layout_of(text);
    const cJSON *old = document_find(layout.tree, keys, keys->len);

    if (!layout.tree) {
        document_splice(text, text->len, text->len,
                        strstr(buf_str(text), "//") ? "\n{}\n" : "{}\n");
        set(text, keys, value);
    } else if (old) {
        document_splice(text, span_of(&layout, old).start, end_of(&layout, old), value);
    } else {
        cleanup_free char *key = json_quote(keys->items[keys->len - 1]);
        cleanup_free char *member = xasprintf("%s: %s", key, value);

        add_member(text, &layout, document_find(layout.tree, keys, keys->len - 1), member);
    }
}

static void append(struct buf *text, const struct strv *keys, const char *value)
{
    cleanup(layout_done) struct json_layout layout = layout_of(text);

    add_member(text, &layout, document_find(layout.tree, keys, keys->len), value);
}

/* With one comma, and with the blanks before it unless they end a comment that would then run on.
 */
static void cut_member(struct buf *text, const struct json_layout *layout, const cJSON *holder,
                       const cJSON *member)
{
    size_t start = start_of(layout, holder, member), end = end_of(layout, member);
    size_t comma = comma_after(layout, member), blanks = before_blanks(layout->text, start);
    size_t after = end + (comma == end), next = after + strspn(layout->text + after, BLANKS);
    size_t earlier = member != holder->child && !comma ? comma_after(layout, member->prev) : 0;
    bool is_alone =
        blanks == span_of(layout, holder).start + 1 && next + 1 == end_of(layout, holder);
    bool joins_lines = memchr(layout->text + blanks, '\n', start - blanks) &&
                       !memchr(layout->text + after, '\n', next - after);

    if (comma > end)
        document_splice(text, comma, comma + 1, "");
    document_splice(text, joins_lines && !is_alone ? start : blanks, is_alone ? next : after, "");
    if (earlier)
        document_splice(text, earlier, earlier + 1, "");
}

static void remove_value(struct buf *text, const struct strv *keys, const char *item)
{
    cleanup(layout_done) struct json_layout layout = layout_of(text);
    const cJSON *holder = document_find(layout.tree, keys, keys->len - !item);
    const cJSON *member =
        item ? json_find_item(holder, item) : document_find(layout.tree, keys, keys->len);

    if (member)
        cut_member(text, &layout, holder, member);
}

const struct format format_json = { parse, spelling, set, remove_value, append };
