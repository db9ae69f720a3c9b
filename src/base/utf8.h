/* UTF-8 as RFC 3629 has it: no overlong forms, no surrogates, nothing past U+10FFFF. */
#pragma once

#include "base/buf.h"

#define UTF8_MAX_BYTES ((size_t)4)
#define UTF8_REPLACEMENT "\xef\xbf\xbd"
#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Of the byte order mark with which the text begins, or 0. */
static inline size_t utf8_mark_len(const char *text, size_t len)
{
    return len >= 3 && memcmp(text, UTF8_BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
}

/* Whether the byte lies within a character, rather than at its start. */
static inline bool utf8_continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The length of the character at the start of `text` (len > 0). 0 if the bytes are a valid but
 * unfinished one. If they are invalid, minus the number of bytes that one U+FFFD stands for. */
int utf8_char_len(const char *text, size_t len);

/* How many bytes at the start are valid. */
size_t utf8_valid_len(const char *text, size_t len);

/* The number of characters in valid text. */
size_t utf8_count(const char *text, size_t len);

/* The bytes taken by the first `chars` characters of valid text, or by all if it has fewer. */
size_t utf8_prefix(const char *text, size_t len, size_t chars);

/* Replaces each invalid byte of a string by '?'. */
void utf8_scrub(char *text);

/* Returns the bytes that the first character takes (len > 0). An invalid one is a byte, read as
 * U+FFFD. */
size_t utf8_decode(const char *text, size_t len, uint32_t *ret);

/* Whether a character could hide or disguise text: a control, a mark of direction, a zero width. */
bool utf8_is_unseen(uint32_t point);

/* Appends any bytes, such as a file name, as one line of valid text. Invalid bytes, and those of
 * unseen characters, become \xNN; a joiner stays where it follows a character beyond ASCII. */
void utf8_add_printable(struct buf *out, const char *bytes, size_t len);

/* The same for a string. The caller frees it. */
char *utf8_printable(const char *text);
