/* Keeps an MCP server's keys out of what it sends to code. */
#pragma once

#include "base/buf.h"
#include "base/strv.h"

/* Adds the value of a variable if it looks like a secret, and any secret within it. */
void secrets_add(struct strv *secrets, const char *name, const char *value);

/* Copies JSON, with each secret redacted in its strings however they are escaped. Returns whether
 * there was any. */
bool secrets_redact(struct buf *out, const struct strv *secrets, const char *json, size_t len);
