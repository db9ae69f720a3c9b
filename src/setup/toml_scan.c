#include "setup/toml_scan.h"

#include "base/utf8.h"

#include <errno.h>

#define MAX_STATEMENTS 20000

/* Each of these moves `at` past what it has read. NULL or false means that it is malformed. */
static cJSON *read_value(const char **at, unsigned depth);

static bool skip(const char **at, const char *word)
{
    const char *rest = after_prefix(*at + strspn(*at, " \t"), word);

    *at = rest ?: *at;
    return rest;
}

static bool skip_line_end(const char **at)
{
    if (skip(at, "#"))
        *at += strcspn(*at, "\r\n");
    return skip(at, "\n") || skip(at, "\r\n");
}

static void skip_empty_lines(const char **at)
{
    while (skip_line_end(at))
        continue;
    skip(at, "");
}

static cJSON *raw_node(const char *start, const char *end)
{
    cleanup_free char *text = xstrndup(start, end - start);

    return cJSON_CreateRaw(text);
}

/* One with several lines, or with an escape that JSON lacks, stays raw. */
static cJSON *read_string(const char **at)
{
    const char *start = *at, quotes[] = { *start, *start, *start, '\0' };
    bool is_long = after_prefix(start, quotes);
    const char *close = is_long ? quotes : quotes + 2;

    for (*at += strlen(close); !after_prefix(*at, close); ++*at) {
        *at += **at == '\\' && *start == '"';
        if (!**at || (**at == '\n' && !is_long))
            return NULL;
    }
    *at += is_long ? strspn(*at, quotes) : 1;
    if (is_long)
        return raw_node(start, *at);
    if (*start == '"')
        return json_parse(start, *at - start, NULL) ?: raw_node(start, *at);

    cleanup_free char *text = xstrndup(start + 1, *at - start - 2);
    return cJSON_CreateString(text);
}

static bool read_keys(const char **at, struct strv *keys)
{
    do {
        skip(at, "");

        size_t len = strspn(*at, ALPHANUMERIC "_-");
        cleanup_json cJSON *quoted = **at == '"' || **at == '\'' ? read_string(at) : NULL;
        if (!len && !quoted)
            return false;
        strv_push(keys, quoted ? xstrdup(quoted->valuestring) : xstrndup(*at, len));
        *at += len;
    } while (skip(at, ".") && keys->len < JSON_MAX_DEPTH);
    return true;
}

/* The members of a list or an inline table, without their keys. */
static cJSON *read_members(const char **at, const char *close, unsigned depth)
{
    cleanup_json cJSON *list = cJSON_CreateArray();

    for (bool may_follow = true;; may_follow = skip(at, ",")) {
        cleanup_strv struct strv keys = { 0 };

        skip_empty_lines(at);
        if (skip(at, close))
            return take_ptr(list);
        if (!may_follow || (*close == '}' && !(read_keys(at, &keys) && skip(at, "="))) ||
            !cJSON_AddItemToArray(list, read_value(at, depth + 1)))
            return NULL;
        skip_empty_lines(at);
    }
}

static cJSON *read_value(const char **at, unsigned depth)
{
    const char *start = *at += strspn(*at, " \t");

    if (depth == JSON_MAX_DEPTH)
        return NULL;
    if (*start == '"' || *start == '\'')
        return read_string(at);
    if (skip(at, "["))
        return read_members(at, "]", depth);
    if (skip(at, "{")) {
        cleanup_json cJSON *members = read_members(at, "}", depth);

        return members ? raw_node(start, *at) : NULL;
    }
    if (skip(at, "true") || skip(at, "false"))
        return cJSON_CreateBool(*start == 't');
    /* A number, or a date, which may have a blank before its time. */
    if (!skip(at, "inf") && !skip(at, "nan") && strspn(start, DIGITS "+-"))
        *at += strspn(*at, ALPHANUMERIC "_+-.: ");
    while (*at > start && (*at)[-1] == ' ')
        --*at;
    return *at > start ? raw_node(start, *at) : NULL;
}

static bool read_statement(const char *text, const char **at, const struct toml_statement *header,
                           struct toml_statement *statement)
{
    statement->is_in_list = skip(at, "[[");
    if (statement->is_in_list || skip(at, "[")) {
        if (!read_keys(at, &statement->keys))
            return false;
        statement->table_keys = statement->keys.len;
        return skip(at, statement->is_in_list ? "]]" : "]");
    }
    if (header)
        strv_add_all(&statement->keys, &header->keys);
    statement->table_keys = statement->keys.len;
    if (!read_keys(at, &statement->keys) || !skip(at, "="))
        return false;
    statement->value_span.start = *at + strspn(*at, " \t") - text;
    statement->value = read_value(at, 0);
    statement->value_span.len = *at - text - statement->value_span.start;
    return statement->value;
}

int toml_scan(const struct buf *text, struct toml_file *file, struct error *err)
{
    const char *start = buf_str(text), *at = after_prefix(start, UTF8_BYTE_ORDER_MARK) ?: start;
    size_t header = 0, line, column;

    if (strlen(start) < text->len || !json_is_text(start))
        return fail(err, -EINVAL, "it is not UTF-8 text");
    for (;;) {
        while (skip_line_end(&at))
            continue;
        if (!at[strspn(at, " \t")])
            return 0;
        if (file->count == MAX_STATEMENTS)
            return fail(err, -E2BIG, "it has more than %d keys", MAX_STATEMENTS);
        file->statements =
            xreallocarray(file->statements, file->count + 1, sizeof *file->statements);

        struct toml_statement *statement = &file->statements[file->count++];
        *statement = (struct toml_statement){ .start = at - start };
        if (!read_statement(start, &at, header ? &file->statements[header - 1] : NULL, statement) ||
            !(skip_line_end(&at) || !at[strspn(at, " \t")])) {
            json_locate(start, at - start, &line, &column);
            return fail(err, -EINVAL, "line %zu is not valid TOML at column %zu", line, column);
        }
        statement->end = at - start;
        header = statement->value ? header : file->count;
    }
}

void toml_file_done(struct toml_file *file)
{
    for (size_t i = 0; i < file->count; i++) {
        strv_done(&file->statements[i].keys);
        cJSON_Delete(file->statements[i].value);
    }
    free(file->statements);
}
