#include "git/git_config.h"

#include "base/beneath.h"
#include "base/utf8.h"

#include <ctype.h>

#define MAX_SECTION_BYTES (4 * KIB) /* which is copied for each key */

static const char *parse_section(const char *at, struct buf *section)
{
    bool is_quoted = false;

    buf_set_len(section, 0);
    for (; *at && *at != '\n' && (is_quoted || *at != ']'); at++) {
        if (*at == '"') {
            if ((is_quoted = !is_quoted))
                buf_add_char(section, '.');
        } else if ((is_quoted || !isspace((unsigned char)*at)) &&
                   section->len < MAX_SECTION_BYTES) {
            at += is_quoted && at[0] == '\\' && at[1] && at[1] != '\n';
            buf_add_char(section, *at);
        }
    }
    return at + (*at == ']');
}

static char unescaped(char letter)
{
    static const char pairs[] = "n\nt\tb\b";
    const char *pair = isalpha((unsigned char)letter) ? strchr(pairs, letter) : NULL;

    return *(pair ? pair + 1 : &letter);
}

static const char *parse_value(const char *at, struct buf *value)
{
    size_t kept = 0; /* blanks at the end are not */
    bool is_quoted = false;

    for (; *at && *at != '\n' && (is_quoted || !strchr("#;", *at)); at++) {
        if (after_prefix(at, "\\\n") || after_prefix(at, "\\\r\n")) {
            at = strchr(at, '\n');
        } else if (*at == '"') {
            is_quoted = !is_quoted;
        } else if (at[0] == '\\' && at[1]) {
            buf_add_char(value, unescaped(*++at));
            kept = value->len;
        } else if (is_quoted || value->len || !isspace((unsigned char)*at)) {
            buf_add_char(value, *at);
            kept = is_quoted || !isspace((unsigned char)*at) ? value->len : kept;
        }
    }
    buf_set_len(value, kept);
    return at;
}

void git_config_parse(const char *text, size_t len, git_config_fn *visit, void *data)
{
    cleanup_free char *copy = xcalloc(len + 1, 1);
    cleanup_buf struct buf section = { 0 };

    /* git reads past a NUL, as in a comment. */
    for (size_t i = 0; i < len; i++)
        copy[i] = *(text[i] ? &text[i] : " ");

    const char *at = after_prefix(copy, UTF8_BYTE_ORDER_MARK) ?: copy;
    while (*(at += strspn(at, " \t\r\n"))) {
        size_t name_len = strspn(at, ALPHANUMERIC "-");
        const char *sign = at + name_len + strspn(at + name_len, " \t");

        if (*at == '[') {
            at = parse_section(at + 1, &section);
        } else if (name_len && strchr("=#;\r\n", *sign)) {
            cleanup_free char *key = xasprintf("%s.%.*s", buf_str(&section), (int)name_len, at);
            cleanup_buf struct buf value = { 0 };

            at = *sign == '=' ? parse_value(sign + 1, &value) : sign;
            visit(data, key, *sign == '=' ? buf_str(&value) : "true");
        } else {
            at = strchrnul(at, '\n');
        }
    }
}

bool git_config_read(const char *path, struct buf *text)
{
    cleanup_fd int handle = open(path, O_PATH | O_CLOEXEC), fd = reopen_regular(handle);

    return fd >= 0 && read_all(fd, GIT_CONFIG_MAX_BYTES, text) == 0;
}

static void add_quoted(struct buf *text, const char *bytes, size_t len)
{
    buf_add_char(text, '"');
    for (; len > 0; bytes++, len--) {
        buf_add_str(text, strchr("\"\\\n", *bytes) ? "\\" : "");
        buf_add(text, *bytes == '\n' ? "n" : bytes, 1);
    }
    buf_add_char(text, '"');
}

void git_config_write(void *data, const char *key, const char *value)
{
    struct git_config_writer *writer = data;
    const char *first = key + strspn(key, ALPHANUMERIC "-"), *last = strrchr(key, '.');

    if (first == key || *first != '.' || !isalpha((unsigned char)last[1]))
        return;

    cleanup_free char *section = xstrndup(key, last - key);
    if (!streq(section, writer->section ?: "")) {
        buf_printf(&writer->text, "[%.*s%s", (int)(first - key), key, first < last ? " " : "");
        if (first < last)
            add_quoted(&writer->text, first + 1, last - first - 1);
        buf_add_str(&writer->text, "]\n");
        free(writer->section);
        writer->section = take_ptr(section);
    }
    buf_printf(&writer->text, "\t%s = ", last + 1);
    if (value[strspn(value, ALPHANUMERIC "+-*/:@._~")])
        add_quoted(&writer->text, value, strlen(value));
    else
        buf_add_str(&writer->text, value);
    buf_add_char(&writer->text, '\n');
}

void git_config_writer_done(struct git_config_writer *writer)
{
    buf_done(&writer->text);
    free(take_ptr(writer->section));
}
