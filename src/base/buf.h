/* A growable run of any bytes. Zeroed is empty; once it holds anything, a NUL follows the last
 * byte. It has no maximum of its own: whoever feeds one from outside states and checks the cap. */
#pragma once

#include "base/util.h"

struct buf {
    char *data;
    size_t len, capacity;
};

#define cleanup_buf cleanup(buf_done)

void buf_done(struct buf *buf);

void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_add_str(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char byte);
void buf_add_base64(struct buf *buf, const void *bytes, size_t len);
void buf_add_from_base64(struct buf *buf, const char *text); /* passes over other characters */
void buf_add_shell_word(struct buf *buf, const char *text);  /* quoted, if need be */
void buf_printf(struct buf *buf, const char *format, ...) printf_like(2);

/* Returns room for `len` more bytes; buf_set_len() then says how far they were filled. */
char *buf_reserve(struct buf *buf, size_t len);
void buf_set_len(struct buf *buf, size_t len);

void buf_drop_front(struct buf *buf, size_t len);

/* Never NULL. */
const char *buf_str(const struct buf *buf);

/* The contents as a string the caller frees, leaving the buffer empty. */
char *buf_take(struct buf *buf);
