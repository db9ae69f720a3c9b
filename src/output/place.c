#include "output/place.h"

#include "base/utf8.h"
#include "output/lanes.h"

#include <limits.h>

/* The number of bytes that equal `value` in the bits of `mask`. */
static inline size_t count_bytes(const char *text, size_t len, signed char mask, signed char value)
{
    size_t total = 0, at = 0;

    while (len - at >= 2 * sizeof(lanes)) {
        size_t rounds = MIN((len - at) / (2 * sizeof(lanes)), SCHAR_MAX / 2);
        lanes counts = { 0 };

        for (; rounds > 0; rounds--, at += 2 * sizeof(lanes))
            counts -= ((lanes_load(text + at) & mask) == value) +
                      ((lanes_load(text + at + sizeof(lanes)) & mask) == value);
        for (size_t i = 0; i < sizeof(lanes); i++)
            total += (unsigned char)counts[i];
    }
    for (; at < len; at++)
        total += ((signed char)text[at] & mask) == value;
    return total;
}

size_t count_newlines(const char *text, size_t len)
{
    return count_bytes(text, len, -1, '\n');
}

static size_t count_characters(const char *text, size_t len)
{
    return len - count_bytes(text, len, (signed char)0xc0, (signed char)0x80);
}

size_t whole_characters(const char *text, size_t len)
{
    for (size_t back = 1; back < UTF8_MAX_BYTES && back <= len; back++)
        if (!utf8_continues(text[len - back]))
            return utf8_char_len(text + len - back, back) == 0 ? len - back : len;
    return len;
}

struct place place_after(struct place start, const char *text, size_t len)
{
    const char *newline = memrchr(text, '\n', len);
    size_t whole = newline ? (size_t)(newline + 1 - text) : 0;

    return (struct place){
        .offset = start.offset + len,
        .line = start.line + count_newlines(text, whole),
        .column = (newline ? 0 : start.column) + count_characters(text + whole, len - whole),
    };
}

size_t place_find(struct place start, const char *text, size_t len, struct place target)
{
    const char *at = text, *end = text + len;

    if (place_is_before(target, start))
        return 0;
    for (; start.line < target.line; start.line++, start.column = 0) {
        const char *newline = memchr(at, '\n', end - at);

        if (!newline)
            return len;
        at = newline + 1;
    }

    const char *line_end = memchr(at, '\n', end - at) ?: end;
    return at - text + utf8_prefix(at, line_end - at, target.column - start.column);
}
