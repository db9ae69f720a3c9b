/* The names of git's objects, by SHA-1 or SHA-256. */
#pragma once

#include "base/util.h"

#define GIT_SHA1_LEN 20
#define GIT_SHA256_LEN 32
#define HEX_DIGITS DIGITS "abcdef"

/* Use as git_id_of(line).text. */
struct git_id {
    char text[2 * GIT_SHA256_LEN + 1];
};

/* The name with which a line begins, or "". Accepts NULL. */
struct git_id git_id_of(const char *line);

struct git_id git_id_from(const void *digest, size_t id_len);
void git_digest(const void *bytes, size_t len, size_t id_len, uint8_t *ret);
struct git_id git_blob_id(const void *bytes, size_t len, size_t id_len);
