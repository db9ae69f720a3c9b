/* TOML. Our own keys never need quotes. */
#include "setup/document.h"
#include "setup/toml_scan.h"

#define cleanup_toml cleanup(toml_file_done)
#define STATEMENTS_FOREACH(statement, file)                                                        \
    for (struct toml_statement * (statement) = (file)->statements;                                 \
         (statement) && (statement) < (file)->statements + (file)->count; (statement)++)

/* False if a key has been given a value before. A list of tables is left raw. */
static bool add_to_tree(cJSON *tree, struct toml_statement *statement)
{
    const struct strv *keys = &statement->keys;

    for (size_t i = 0; i < keys->len; i++) {
        cJSON *member = json_get(tree, keys->items[i]);
        bool is_last = i + 1 == keys->len;

        if (cJSON_IsRaw(member) && !*member->valuestring)
            return true;
        if (member && (!cJSON_IsObject(member) || (is_last && statement->value)))
            return false;
        if (!member) {
            member = !is_last                ? cJSON_CreateObject()
                     : statement->is_in_list ? cJSON_CreateRaw("")
                                             : take_ptr(statement->value) ?: cJSON_CreateObject();
            cJSON_AddItemToObject(tree, keys->items[i], member);
        }
        tree = member;
    }
    return true;
}

static cJSON *parse(const struct buf *text, struct error *err)
{
    cleanup_toml struct toml_file file = { 0 };
    cleanup_json cJSON *tree = cJSON_CreateObject();
    size_t line, column;

    if (toml_scan(text, &file, err) < 0)
        return NULL;
    STATEMENTS_FOREACH(statement, &file)
    {
        if (!add_to_tree(tree, statement)) {
            json_locate(text->data, statement->start, &line, &column);
            fail(err, 0, "line %zu repeats a key", line);
            return NULL;
        }
    }
    return take_ptr(tree);
}

static struct toml_file scan(const struct buf *text)
{
    struct toml_file file = { 0 };
    struct error ignored;

    toml_scan(text, &file, &ignored);
    return file;
}

static bool lies_in(const struct toml_statement *statement, const struct strv *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i == statement->keys.len || !streq(statement->keys.items[i], keys->items[i]))
            return false;
    return true;
}

static const struct json_span *find_value(const struct toml_file *file, const struct strv *keys)
{
    STATEMENTS_FOREACH(statement, file)
    if (statement->value && statement->keys.len == keys->len && lies_in(statement, keys, keys->len))
        return &statement->value_span;
    return NULL;
}

static char *spelling(const struct buf *text, const struct strv *keys)
{
    cleanup_toml struct toml_file file = scan(text);
    const struct json_span *span = find_value(&file, keys);

    return span ? xstrndup(text->data + span->start, span->len) : NULL;
}

static void add_keys(struct buf *line, const struct strv *keys, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        buf_printf(line, "%s%s", i > from ? "." : "", keys->items[i]);
}

/* After the last line that writes to its table, since TOML lets no table be opened twice. */
static void add_statement(struct buf *text, const struct toml_file *file, const struct strv *keys,
                          const char *value)
{
    const struct toml_statement *sibling = NULL;
    size_t table = keys->len - 1;
    cleanup_buf struct buf lines = { 0 };

    STATEMENTS_FOREACH(statement, file)
    if (statement->table_keys <= table && lies_in(statement, keys, table))
        sibling = statement;

    size_t at = sibling ? sibling->end : text->len;
    if (at > 0 && text->data[at - 1] != '\n')
        buf_add_char(&lines, '\n');
    if (!sibling) {
        buf_add_str(&lines, at > 0 ? "\n[" : "[");
        add_keys(&lines, keys, 0, table);
        buf_add_str(&lines, "]\n");
    }
    add_keys(&lines, keys, sibling ? sibling->table_keys : table, keys->len);
    buf_printf(&lines, " = %s\n", value);
    document_splice(text, at, at, lines.data);
}

/* A table comes into being with its first value. */
static void set(struct buf *text, const struct strv *keys, const char *value)
{
    cleanup_toml struct toml_file file = scan(text);
    const struct json_span *old = find_value(&file, keys);

    if (old)
        document_replace(text, old->start, old->start + old->len, value);
    else if (!streq(value, "{}"))
        add_statement(text, &file, keys, value);
}

static void remove_value(struct buf *text, const struct strv *keys, maybe_unused const char *item)
{
    cleanup_toml struct toml_file file = scan(text);

    for (size_t i = file.count; i-- > 0;) {
        const struct toml_statement *statement = &file.statements[i];
        cleanup_free char *before = NULL;
        size_t blank = 0;

        if (!lies_in(statement, keys, keys->len))
            continue;
        /* A header goes with the empty line before it. */
        if (!statement->value) {
            before = xstrndup(text->data, statement->start);
            blank = ends_with(before, "\n\r\n") ? 2 : ends_with(before, "\n\n");
        }
        document_splice(text, statement->start - blank, statement->end, "");
    }
}

const struct format format_toml = { parse, spelling, set, remove_value };
