/* Keeps secrets out of text that is stored or sent away. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"

#define REDACTED "[redacted]"

/* Adds the values that these variables have in our environment, unless empty. */
void redact_collect(const struct strv *names, struct strv *secrets);

/* Appends the bytes, with REDACTED for each stretch that one or more secrets cover. Redact before
 * cutting or escaping, since either can leave a secret legible but no longer matched. */
void redact(struct buf *out, const struct strv *secrets, const char *bytes, size_t len);

/* Of a variable. */
bool redact_looks_secret(const char *name, const char *value);
