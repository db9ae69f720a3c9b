/* Copies from a settings file only the keys on a list, with no comment and no credential in any
 * URL. Whatever it cannot be sure of is left out. These are pure functions. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

/* Zeroed is empty. */
struct settings_findings {
    struct strv entries; /* each key that was kept, and then its value without quotes */
    struct strv hosts;   /* of the URLs in those, as entries of network.allow */
};
void settings_findings_done(struct settings_findings *findings);

/* `format` is "ini", "toml", "yaml" or "xml", or "whole" to keep all. A key is written with its
 * sections or parents, as in "global.index-url", and `keys` are patterns for fnmatch() in which
 * case does not count. */
void settings_filter(const char *format, const char *text, const cJSON *keys, struct buf *out,
                     struct settings_findings *findings);

bool settings_key_is_listed(const cJSON *keys, const char *key);

/* Appends the value of a key that is kept. */
void settings_add_value(const char *key, const char *value, struct buf *out,
                        struct settings_findings *findings);

/* Appends the certificates in PEM text, and so not a private key that is kept with them. */
void settings_keep_certificates(const char *text, struct buf *out);
