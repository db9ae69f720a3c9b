/* The head of an HTTP/1 message: its first line and fields. Strict, since whatever two parsers read
 * differently can carry a request past the one that checks it. */
#pragma once

#include "base/buf.h"
#include "net/slice.h"

#define HEAD_MAX_BYTES (64 * KIB)
#define HEAD_MAX_FIELDS 256
#define HEAD_MAX_ITEMS 32

struct head_field {
    struct slice name, value;
};

struct head {
    size_t len;          /* with the empty line that ends it */
    const char *problem; /* a static clause, after a failure */
    struct slice line;
    struct head_field fields[HEAD_MAX_FIELDS];
    size_t field_count;
};

/* -EAGAIN if it is unfinished, -EBADMSG if it is malformed or too large. Blanks before a field's
 * colon are dropped from a response, and make a request malformed (RFC 9112, 5.1). */
int head_parse(const char *text, size_t len, bool is_response, struct head *head);

/* Sets the problem and returns -EBADMSG. */
int head_reject(struct head *head, const char *problem);

/* How many fields have the name. `ret`, unless NULL, is set to the value of the last. */
size_t head_find(const struct head *head, const char *name, struct slice *ret);

/* Whether `item` is among the first HEAD_MAX_ITEMS that fields of that name list. */
bool head_lists(const struct head *head, const char *name, struct slice item);

/* Appends the fields that a proxy passes on: all but Host and those meant for one hop. The two that
 * frame the body always pass, because the body passes as it is. */
void head_add_end_to_end(const struct head *head, struct buf *out);
