/* Strict JSON over cJSON, which alone would cut strings at a NUL, pass invalid UTF-8, round large
 * integers and spend without bound on many small values. */
#pragma once

#include "base/strv.h"

#include <cjson/cJSON.h>

#define JSON_MAX_DEPTH 128
#define JSON_MAX_VALUES 65536

#define cleanup_json cleanup(json_free_pointee)

static inline void json_free_pointee(cJSON **value)
{
    cJSON_Delete(*value);
}

struct json_problem {
    const char *cause;   /* static, such as "a comma before the closing brace" */
    size_t line, column; /* from 1 */
    bool over_limit;     /* too deep or too many values, rather than malformed */
};

/* Parses exactly one RFC 8259 value, after any byte order mark, or returns NULL and says why in
 * `problem` (which may be NULL). A string that holds \u0000 or a lone surrogate is kept whole but
 * marked: see json_is_text(). Numbers are always finite. */
cJSON *json_parse(const char *text, size_t len, struct json_problem *problem);

/* Whether a parsed string or key is free of NULs and lone surrogates, and so fit for use. */
bool json_is_text(const char *string);

struct json_span {
    size_t start, len;
};

/* The line and the column, in characters, of the byte at `offset`. */
void json_locate(const char *text, size_t offset, size_t *ret_line, size_t *ret_column);

/* Where `value` stands in `text`, or on which line; `root` is what json_parse() made of `text`. */
struct json_span json_span_of(const char *text, size_t len, const cJSON *root, const cJSON *value);
size_t json_line_of(const char *text, size_t len, const cJSON *root, const cJSON *value);

/* Part of a text. It has no text if it is absent. */
struct json_piece {
    const char *text;
    size_t len;
};

/* Checks as json_parse() does, but for any number of values, and builds nothing. For each of
 * `keys`, which end in NULL, it gives that member of a top-level object as it is spelt there. */
bool json_pick(const char *text, size_t len, const char *const *keys, struct json_piece *ret);
bool json_is_valid(const char *text, size_t len); /* that check alone */
bool json_piece_is(struct json_piece piece, const char *spelling);

/* Members by exact name; `object` may be NULL or no object. NULL if absent or of another type. */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_get_string(const cJSON *object, const char *key);

/* For a list, or else they find nothing. Members that are no strings are passed over. */
cJSON *json_find_item(const cJSON *list, const char *text);
void json_get_strings(const cJSON *list, struct strv *strings);

/* Adds the member, or replaces it where it stands. */
void json_set_string(cJSON *object, const char *key, const char *text);
/* As a list; nothing if there are none. */
void json_add_strings(cJSON *object, const char *key, const struct strv *strings);

/* A copy of a parsed string or integer that prints exactly as it was sent, whatever its size or
 * contents. NULL for any other value. */
cJSON *json_echo(const cJSON *value);

/* On one line, and always valid UTF-8: marked NULs and surrogates become escapes again, and other
 * stray bytes U+FFFD. The caller frees it. */
char *json_print(const cJSON *value);
char *json_quote(const char *text); /* the same for a string */

/* A JSON file compiled into the binary; a missing or broken one is a bug, and aborts. */
cJSON *json_embedded(const char *path);
