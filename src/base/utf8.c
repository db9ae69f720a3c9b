#include "base/utf8.h"

int utf8_char_len(const char *text, size_t len)
{
    const unsigned char *bytes = (const unsigned char *)text;
    unsigned char lead = bytes[0];

    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4)
        return -1;

    int need = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    /* The second byte's range is what rules out overlong forms, surrogates and the excess. */
    unsigned char low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned char high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;

    for (int i = 1; i < need; i++, low = 0x80, high = 0xbf) {
        if ((size_t)i == len)
            return 0;
        if (bytes[i] < low || bytes[i] > high)
            return -i;
    }
    return need;
}

size_t utf8_valid_len(const char *text, size_t len)
{
    size_t at = 0;

    while (at < len) {
        int char_len = (unsigned char)text[at] < 0x80 ? 1 : utf8_char_len(text + at, len - at);

        if (char_len <= 0)
            break;
        at += char_len;
    }
    return at;
}

size_t utf8_count(const char *text, size_t len)
{
    size_t chars = 0;

    for (size_t i = 0; i < len; i++)
        chars += !utf8_continues(text[i]);
    return chars;
}

size_t utf8_prefix(const char *text, size_t len, size_t chars)
{
    for (size_t i = 0; i < len; i++)
        if (!utf8_continues(text[i]) && chars-- == 0)
            return i;
    return len;
}

void utf8_scrub(char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        int len = utf8_char_len(text, end - text);

        if (len > 0)
            text += len;
        else
            *text++ = '?';
    }
}

size_t utf8_decode(const char *text, size_t len, uint32_t *ret)
{
    int char_len = utf8_char_len(text, len);

    if (char_len <= 0) {
        *ret = 0xfffd;
        return 1;
    }
    *ret = (unsigned char)*text & (char_len == 1 ? 0x7f : 0xff >> (char_len + 1));
    for (int i = 1; i < char_len; i++)
        *ret = *ret << 6 | (text[i] & 0x3f);
    return char_len;
}

static const struct {
    uint32_t first, last;
} unseen[] = {
    { 0x0000, 0x001f },   /* C0 */
    { 0x007f, 0x009f },   /* DEL and C1 */
    { 0x061c, 0x061c },   /* the Arabic letter mark */
    { 0x200b, 0x200f },   /* zero widths, and marks of direction */
    { 0x2028, 0x202e },   /* line separators, embeddings and overrides */
    { 0x2060, 0x206f },   /* invisible operators, and isolates */
    { 0xfeff, 0xfeff },   /* the byte order mark */
    { 0xe0000, 0xe007f }, /* tags */
};

bool utf8_is_unseen(uint32_t point)
{
    ARRAY_FOREACH(range, unseen)
        if (point >= range->first && point <= range->last)
            return true;
    return false;
}

/* Emoji, Persian and the scripts of India are spelt with these two. ASCII never needs them. */
static bool is_joiner_after(uint32_t point, uint32_t previous)
{
    return (point == 0x200c || point == 0x200d) && previous >= 0x80 && !utf8_is_unseen(previous);
}

void utf8_add_printable(struct buf *out, const char *bytes, size_t len)
{
    uint32_t point, previous = 0;

    for (size_t at = 0, char_len; at < len; at += char_len, previous = point) {
        char_len = utf8_decode(bytes + at, len - at, &point);
        bool is_invalid = point == 0xfffd && char_len == 1;

        if (is_invalid || (utf8_is_unseen(point) && !is_joiner_after(point, previous))) {
            for (size_t i = 0; i < char_len; i++)
                buf_printf(out, "\\x%02x", (unsigned char)bytes[at + i]);
        } else {
            buf_add(out, bytes + at, char_len);
        }
    }
}

char *utf8_printable(const char *text)
{
    struct buf shown = { 0 };

    utf8_add_printable(&shown, text, strlen(text));
    return buf_take(&shown);
}
