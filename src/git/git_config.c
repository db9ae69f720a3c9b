#include "git/git_config.h"

#include "base/buf.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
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

    const char *at = after_prefix(copy, BYTE_ORDER_MARK) ?: copy;
    while (*(at += strspn(at, " \t\r\n"))) {
        size_t name_len = strspn(at, ALPHANUMERIC "-");
        const char *sign = at + name_len + strspn(at + name_len, " \t");

        if (*at == '[') {
            at = parse_section(at + 1, &section);
        } else if (name_len && *sign == '=') {
            cleanup_free char *key = xasprintf("%s.%.*s", buf_str(&section), (int)name_len, at);
            cleanup_buf struct buf value = { 0 };

            at = parse_value(sign + 1, &value);
            visit(data, key, buf_str(&value));
        } else {
            at = strchrnul(at, '\n');
        }
    }
}
