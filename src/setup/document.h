/* Edits another program's settings as text, so that all the rest of the file stays as it is. A
 * place in it is a list of keys from the top. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/json.h"

/* All but `parse` need a text that it has accepted. */
struct format {
    /* The whole as a tree, or NULL and a clause. What JSON cannot hold is a raw node. */
    cJSON *(*parse)(const struct buf *text, struct error *err);
    /* The value as it is written there, which the caller frees. */
    char *(*spelling)(const struct buf *text, const struct strv *keys);
    /* Adds or replaces a value, given as it is to be written. What holds it must have been set. */
    void (*set)(struct buf *text, const struct strv *keys, const char *spelling);
    /* With an `item`, only that string of the list there. */
    void (*remove)(struct buf *text, const struct strv *keys, const char *item);
    /* Adds to a list. NULL if a list can only be set whole. */
    void (*append)(struct buf *text, const struct strv *keys, const char *spelling);
};

/* JSON may have comments and trailing commas. Plain text is one string, with no keys. */
extern const struct format format_json, format_toml, format_text;

/* NULL if there is none. Of a repeated key the last counts, as in JavaScript. */
cJSON *document_find(const cJSON *tree, const struct strv *keys, size_t count);

/* A string, a boolean or a list, as both JSON and TOML write it. The caller frees it. */
char *document_spell(const cJSON *value);

/* Replaces the bytes from `start` up to `end`. Line breaks in `insert` become the text's own kind.
 */
void document_splice(struct buf *text, size_t start, size_t end, const char *insert);

/* The same, byte for byte: the line ends within a string are part of its value. */
void document_replace(struct buf *text, size_t start, size_t end, const char *insert);
