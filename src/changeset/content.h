/* What a path holds at one moment, and the names that git gives to bytes. */
#pragma once

#include "base/buf.h"
#include "index/tree.h"

#include <sha1.h>
#include <stdio.h>
#include <sys/stat.h>

struct oid {
    uint8_t bytes[20];
};

/* Why the bytes of a file, or the entries of a directory, were not saved. The values are stored. */
enum skip_reason {
    SKIP_NONE,
    SKIP_TOO_LARGE,
    SKIP_NO_ROOM,
    SKIP_UNREADABLE,
    SKIP_UNREAD,   /* not yet, or it changed again before it could be */
    SKIP_EXCLUDED, /* protected, hidden, or the project's .git */
    SKIP_REASON_COUNT,
};

/* Zeroed is nothing there. */
struct content {
    uint64_t size;  /* 0 for a directory */
    struct oid oid; /* of its bytes or its target; if they were never read, of its status */
    uint16_t mode;
    uint8_t skip;
};

struct delta {
    struct content before, after;
};

bool content_equal(const struct content *a, const struct content *b);

/* The same, whether or not the bytes of either are still kept. */
bool content_is_alike(const struct content *a, const struct content *b);

/* For a file or symlink whose bytes have not been read. */
struct content content_unread(const struct tree_entry *status, enum skip_reason skip);

static inline bool content_has_blob(const struct content *content)
{
    return content->mode && !S_ISDIR(content->mode) && !content->skip;
}

/* To follow a path in a sentence. */
const char *skip_reason_text(enum skip_reason skip);

/* Use as oid_text(&oid).text. */
struct oid_text {
    char text[41];
} oid_text(const struct oid *oid);

/* Reads 40 digits. */
bool oid_parse(const char *text, struct oid *ret);

int oid_compare(const void *a, const void *b);
struct oid oid_of(const void *bytes, size_t len);

/* The bytes are to follow. */
void blob_begin(SHA1_CTX *hash, uint64_t size);

/* Reads `size` bytes, and names them. Unless `to` is NULL it gets exactly the bytes that are named,
 * even if the source fails or ends early: zeros then make up the rest, and it returns -EIO. Errors
 * in writing are left in `to`. */
int blob_copy(int from, uint64_t size, FILE *to, struct oid *ret);

/* What is at a path, with no name for its bytes unless they could be those of `like`. */
int content_beneath(int dir, const char *path, const struct content *like, struct content *ret);
