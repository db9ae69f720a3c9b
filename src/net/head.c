#include "net/head.h"

#include <ctype.h>
#include <errno.h>

int head_reject(struct head *head, const char *problem)
{
    head->problem = problem;
    return -EBADMSG;
}

/* Takes the line that starts at head->len. */
static int next_line(const char *text, size_t len, struct head *head, struct slice *ret)
{
    size_t end = head->len;

    while (end < len && (!iscntrl((unsigned char)text[end]) || text[end] == '\t'))
        end++;
    if (end == len || (text[end] == '\r' && end + 1 == len))
        return len < HEAD_MAX_BYTES ? -EAGAIN : head_reject(head, "its head is over 64 KiB");
    if (text[end] != '\r' || text[end + 1] != '\n')
        return head_reject(head, "it is not lines of text that end with CRLF");

    *ret = (struct slice){ text + head->len, end - head->len };
    head->len = end + 2;
    return 0;
}

static int add_field(struct head *head, struct slice line, bool is_response)
{
    struct slice value = line, spelt = slice_cut(&value, ':');
    struct slice name = is_response ? slice_trim(spelt) : spelt;

    if (spelt.len == line.len || name.at != line.at || !slice_is_token(name))
        return head_reject(head, "it has a malformed header");
    if (head->field_count == HEAD_MAX_FIELDS)
        return head_reject(head, "it has too many headers");
    head->fields[head->field_count++] = (struct head_field){ name, slice_trim(value) };
    return 0;
}

int head_parse(const char *text, size_t len, bool is_response, struct head *head)
{
    struct slice line;

    head->len = head->field_count = 0;
    len = MIN(len, HEAD_MAX_BYTES);

    int r = next_line(text, len, head, &head->line);
    /* Some clients send an empty line after a body. */
    if (r == 0 && head->line.len == 0)
        r = next_line(text, len, head, &head->line);
    while (r == 0 && (r = next_line(text, len, head, &line)) == 0 && line.len > 0)
        r = add_field(head, line, is_response);
    return r;
}

size_t head_find(const struct head *head, const char *name, struct slice *ret)
{
    size_t count = 0;

    for (size_t i = 0; i < head->field_count; i++) {
        if (slice_is(head->fields[i].name, name)) {
            count++;
            if (ret)
                *ret = head->fields[i].value;
        }
    }
    return count;
}

bool head_lists(const struct head *head, const char *name, struct slice item)
{
    size_t seen = 0;

    for (size_t i = 0; i < head->field_count; i++) {
        struct slice list = head->fields[i].value;

        if (slice_is(head->fields[i].name, name))
            while (list.len && seen++ < HEAD_MAX_ITEMS)
                if (slice_equal(slice_trim(slice_cut(&list, ',')), item))
                    return true;
    }
    return false;
}

static bool is_end_to_end(const struct head *head, struct slice name)
{
    static const char *const withheld[] = {
        "Host",    "Connection",       "Keep-Alive",          "TE",
        "Upgrade", "Proxy-Connection", "Proxy-Authorization", "Proxy-Authenticate",
    };

    if (slice_is(name, "Content-Length") || slice_is(name, "Transfer-Encoding"))
        return true;
    ARRAY_FOREACH(other, withheld)
        if (slice_is(name, *other))
            return false;
    return !head_lists(head, "Connection", name);
}

void head_add_end_to_end(const struct head *head, struct buf *out)
{
    for (size_t i = 0; i < head->field_count; i++) {
        const struct head_field *field = &head->fields[i];

        if (is_end_to_end(head, field->name))
            buf_printf(out, "%.*s: %.*s\r\n", (int)field->name.len, field->name.at,
                       (int)field->value.len, field->value.at);
    }
}
