/* The strict pass that text takes before cJSON sees it. Private to json.c. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

/* Marks a NUL within a C string: its overlong form. A lone surrogate is marked by its plain
 * three-byte form. Neither is valid UTF-8, so neither can arrive unescaped. */
#define JSON_NUL_MARK "\xc0\x80"

struct json_scan {
    struct json_span *values; /* in the order in which they begin */
    size_t value_count, capacity;
    struct buf patched; /* what to give cJSON; empty if the text will do as it is */
};

void json_scan_done(struct json_scan *scan);

/* `scan` starts zeroed, and needs json_scan_done() whatever the outcome. */
bool json_scan(const char *text, size_t len, struct json_scan *scan, struct json_problem *problem);
