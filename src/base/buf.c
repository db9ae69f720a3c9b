#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

void buf_done(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){ 0 };
}

char *buf_reserve(struct buf *buf, size_t len)
{
    size_t need = buf->len + len + 1;

    if (!buf->data || need > buf->capacity) {
        buf->capacity = MAX(need, MAX(buf->capacity + buf->capacity / 2, 64));
        buf->data = xreallocarray(buf->data, buf->capacity, 1);
        buf->data[buf->len] = '\0';
    }
    return buf->data + buf->len;
}

void buf_set_len(struct buf *buf, size_t len)
{
    buf->len = len;
    if (buf->data)
        buf->data[len] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
    if (len == 0)
        return;
    memcpy(buf_reserve(buf, len), bytes, len);
    buf_set_len(buf, buf->len + len);
}

void buf_add_str(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void buf_add_base64(struct buf *buf, const void *bytes, size_t len)
{
    const unsigned char *in = bytes;
    char *out = buf_reserve(buf, (len + 2) / 3 * 4);

    for (size_t at = 0; at < len; at += 3) {
        size_t count = MIN(len - at, 3);
        uint32_t group = 0;

        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)in[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *out++ = i <= count ? base64_digits[group >> (18 - 6 * i) & 63] : '=';
    }
    buf_set_len(buf, out - buf->data);
}

void buf_add_shell_word(struct buf *buf, const char *text)
{
    if (*text && !text[strspn(text, ALPHANUMERIC "_-./:,@+")]) {
        buf_add_str(buf, text);
        return;
    }
    buf_add_char(buf, '\'');
    for (; *text; text++) {
        /* fish reads a backslash even between single quotes, so it goes outside them too. */
        if (*text == '\'' || *text == '\\')
            buf_printf(buf, "'\\%c'", *text);
        else
            buf_add_char(buf, *text);
    }
    buf_add_char(buf, '\'');
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list args;

        va_start(args, format);
        int len = vsnprintf(buf_reserve(buf, room), room + 1, format, args);
        va_end(args);
        if (len <= (int)room) {
            buf_set_len(buf, buf->len + MAX(len, 0));
            return;
        }
        room = len;
    }
}

void buf_drop_front(struct buf *buf, size_t len)
{
    if (len == 0)
        return;
    memmove(buf->data, buf->data + len, buf->len - len);
    buf_set_len(buf, buf->len - len);
}

const char *buf_str(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");

    *buf = (struct buf){ 0 };
    return text;
}

void buf_add_from_base64(struct buf *buf, const char *text)
{
    for (unsigned bits = 0, count = 0; *text; text++) {
        const char *digit = strchr(base64_digits, *text);

        if (!digit)
            continue;
        bits = bits << 6 | (unsigned)(digit - base64_digits);
        if ((count += 6) >= 8)
            buf_add_char(buf, (char)(bits >> (count -= 8)));
    }
}
