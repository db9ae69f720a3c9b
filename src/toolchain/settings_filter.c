/* Reads just enough of each format to know the key that a value has. */
#include "toolchain/settings_filter.h"

#include "base/utf8.h"

#define BLANKS " \t"
#define MAX_DEPTH 16
#define UNSURE "\n" /* the name of a parent beneath which nothing is kept */

/* A section, a mapping or an element. It is written out once something in it is kept. */
struct settings_parent {
    char *name, *opening;
    int indent;
    bool is_written;
};

struct settings_reader {
    const cJSON *keys;
    struct buf *out;
    struct settings_findings *findings;
    struct settings_parent parents[MAX_DEPTH];
    size_t depth;
};

/* Takes ownership of the strings. False if that is too deep. */
static bool push(struct settings_reader *reader, char *name, char *opening, int indent)
{
    if (reader->depth == MAX_DEPTH) {
        free(name);
        free(opening);
        return false;
    }
    reader->parents[reader->depth++] = (struct settings_parent){ name, opening, indent };
    return true;
}

static void pop(struct settings_reader *reader)
{
    struct settings_parent *parent = &reader->parents[--reader->depth];

    free(parent->name);
    free(parent->opening);
}

/* Cargo names a source by its URL. */
static void add_name(struct settings_reader *reader, const char *text)
{
    cleanup(settings_findings_done) struct settings_findings ignored = { 0 };

    settings_add_value("", text, reader->out, &ignored);
}

static void write_parents(struct settings_reader *reader)
{
    for (size_t i = 0; i < reader->depth; i++) {
        if (!reader->parents[i].is_written)
            add_name(reader, reader->parents[i].opening);
        reader->parents[i].is_written = true;
    }
}

/* `name` may be "", for a value that belongs to the innermost parent itself. */
static bool keep(struct settings_reader *reader, const char *name, const char *before,
                 int before_len, const char *value)
{
    cleanup_buf struct buf key = { 0 };

    for (size_t i = 0; i < reader->depth; i++)
        buf_printf(&key, "%s%s", i ? "." : "", reader->parents[i].name);
    buf_printf(&key, "%s%s", key.len && *name ? "." : "", name);
    /* An inline table may hold anything, and a variable's value will not be there. */
    if (!settings_key_is_listed(reader->keys, key.data) || strchr(key.data, UNSURE[0]) ||
        strchr(value, '{'))
        return false;

    cleanup_free char *start = xstrndup(before, before_len);
    write_parents(reader);
    add_name(reader, start);
    settings_add_value(key.data, value, reader->out, reader->findings);
    return true;
}

static char *name_from(const char *text, size_t len)
{
    struct buf name = { 0 };

    for (size_t i = 0; i < len; i++)
        if (!strchr(BLANKS "\"'[]", text[i]))
            buf_add_char(&name, text[i]);
    return buf_take(&name);
}

/* Returns how many more brackets it opens than it closes. */
static int drop_comment(char *line, const char *starters)
{
    char quote = '\0';
    int opened = 0;

    for (char *at = line; *at; at++) {
        if (quote == '"' && *at == '\\' && at[1])
            at++;
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = quote ? '\0' : *at;
        else if (!quote && strchr(starters, *at) && (at == line || strchr(BLANKS "\"']", at[-1])))
            *at = '\0';
        else if (!quote)
            opened += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (!*at)
            break;
    }
    return opened;
}

/* A key ends at "=", at a blank, or at a colon before one. npm's have colons in them. */
static size_t key_len(const char *text)
{
    size_t len = 0;

    while (text[len] && !strchr("=" BLANKS, text[len]) &&
           !(text[len] == ':' && strchr(BLANKS, text[len + 1])))
        len++;
    return len;
}

static bool keep_line(struct settings_reader *reader, const char *line)
{
    const char *text = line + strspn(line, BLANKS), *value = text + key_len(text);
    cleanup_free char *name = name_from(text, value - text);

    value += strspn(value, BLANKS);
    value += *value == '=' || *value == ':';
    if (!keep(reader, name, line, (int)(value - line), value))
        return false;
    buf_add_char(reader->out, '\n');
    return true;
}

static bool enter_section(struct settings_reader *reader, const char *line)
{
    if (line[strspn(line, BLANKS)] != '[')
        return false;
    while (reader->depth > 0)
        pop(reader);
    return push(reader, name_from(line, strlen(line)), xasprintf("%s\n", line), -1);
}

static void filter_ini(struct settings_reader *reader, const struct strv *lines)
{
    bool was_kept = false;

    STRV_FOREACH(line, lines) {
        drop_comment(line, "#;");

        const char *text = line + strspn(line, BLANKS);
        if (!*text)
            continue;
        /* pip's values go on in indented lines, where npm's would be further keys. */
        if (was_kept && text > line && after_prefix(text + strspn(text, LETTERS), "://")) {
            settings_add_value("", line, reader->out, reader->findings);
            buf_add_char(reader->out, '\n');
        } else {
            was_kept = !enter_section(reader, line) && keep_line(reader, line);
        }
    }
}

static size_t count_long_quotes(const char *line)
{
    size_t count = 0;

    for (; *line; line++) {
        if (after_prefix(line, "\"\"\"") || after_prefix(line, "'''")) {
            count++;
            line += 2;
        }
    }
    return count;
}

static void filter_toml(struct settings_reader *reader, const struct strv *lines)
{
    cleanup_buf struct buf entry = { 0 };
    bool is_in_string = false;
    int opened = 0;

    STRV_FOREACH(line, lines) {
        size_t quotes = count_long_quotes(line);

        if (is_in_string || quotes) {
            is_in_string ^= quotes % 2;
            continue;
        }
        opened += drop_comment(line, "#");
        buf_printf(&entry, "%s%s", entry.len ? "\n" : "", line);
        if (opened > 0)
            continue;
        if (!enter_section(reader, entry.data) && strchr(entry.data, '='))
            keep_line(reader, entry.data);
        buf_set_len(&entry, 0);
        opened = 0;
    }
}

static void filter_yaml(struct settings_reader *reader, const struct strv *lines)
{
    STRV_FOREACH(line, lines) {
        bool goes_on = drop_comment(line, "#") > 0;
        int indent = (int)strspn(line, BLANKS);
        const char *text = line + indent, *rest = text + key_len(text);
        bool is_item = after_prefix(text, "- ");

        if (!*text)
            continue;
        /* A list may stand at the indent of its key. */
        while (reader->depth > 0 && reader->parents[reader->depth - 1].indent >= indent + is_item)
            pop(reader);

        const char *value = *rest == ':' ? rest + 1 + strspn(rest + 1, BLANKS) : NULL;
        if (is_item && !strstr(text, ": ")) {
            if (keep(reader, "", line, indent, text))
                buf_add_char(reader->out, '\n');
        } else if (!value || goes_on || *value == '|' || *value == '>') {
            if (!push(reader, xstrdup(UNSURE), xstrdup(""), indent))
                return;
        } else if (*value) {
            keep_line(reader, line);
        } else if (!push(reader, name_from(text, rest - text), xasprintf("%s\n", line), indent)) {
            return;
        }
    }
}

static void close_element(struct settings_reader *reader)
{
    const struct settings_parent *element = &reader->parents[reader->depth - 1];

    if (element->is_written)
        buf_printf(reader->out, "</%s>\n", element->name);
    pop(reader);
}

/* Attributes are left out. */
static void filter_xml(struct settings_reader *reader, const char *text)
{
    for (const char *tag, *end; (tag = strchr(text, '<')); text = end + 1) {
        cleanup_free char *value = xstrndup(text, tag - text);
        cleanup_free char *name = xstrndup(tag + 1, strcspn(tag + 1, BLANKS "\r\n/>"));

        end = strstr(tag, after_prefix(tag, "<!--")  ? "-->"
                          : after_prefix(tag, "<![") ? "]]>"
                                                     : ">");
        if (!end)
            break;
        end = strchr(end, '>');
        if (tag[1] == '/' && reader->depth > 0) {
            if (value[strspn(value, BLANKS "\r\n")])
                keep(reader, "", "", 0, value);
            close_element(reader);
        } else if (!strchr("/!?", tag[1]) && end[-1] != '/' &&
                   !push(reader, xstrdup(name), xasprintf("<%s>", name), 0)) {
            break;
        }
        /* An empty file would be no XML. */
        if (reader->depth == 1)
            write_parents(reader);
    }
    while (reader->depth > 0)
        close_element(reader);
}

void settings_filter(const char *format, const char *text, const cJSON *keys, struct buf *out,
                     struct settings_findings *findings)
{
    struct settings_reader reader = { keys, out, findings };
    cleanup_strv struct strv lines = { 0 };

    strv_split(&lines, after_prefix(text, UTF8_BYTE_ORDER_MARK) ?: text, "\r\n");
    if (streq(format, "whole"))
        add_name(&reader, text);
    else if (streq(format, "xml"))
        filter_xml(&reader, text);
    else if (streq(format, "yaml"))
        filter_yaml(&reader, &lines);
    else if (streq(format, "toml"))
        filter_toml(&reader, &lines);
    else
        filter_ini(&reader, &lines);
    while (reader.depth > 0)
        pop(&reader);
}
