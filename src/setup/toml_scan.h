/* Finds the statements of a TOML file, and where each stands. Private to toml_document.c. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/json.h"

/* A table's header, or a key with its value. */
struct toml_statement {
    struct strv keys;  /* from the top */
    size_t table_keys; /* how many of those come from a header */
    bool is_in_list;   /* of tables, where the same keys may come again */
    cJSON *value;      /* NULL for a header */
    struct json_span value_span;
    size_t start, end; /* of its lines, with any comment and the line break */
};

/* Zeroed is empty. */
struct toml_file {
    struct toml_statement *statements;
    size_t count;
};

/* Values are strings, booleans and lists; any other is a raw node. */
int toml_scan(const struct buf *text, struct toml_file *file, struct error *err);
void toml_file_done(struct toml_file *file);
