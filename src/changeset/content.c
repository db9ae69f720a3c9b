#include "changeset/content.h"

#include "base/beneath.h"

#include <inttypes.h>

static const char digits[] = "0123456789abcdef";

int oid_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct oid));
}

bool content_equal(const struct content *a, const struct content *b)
{
    return a->mode == b->mode && a->skip == b->skip && a->size == b->size &&
           oid_compare(&a->oid, &b->oid) == 0;
}

bool content_is_alike(const struct content *a, const struct content *b)
{
    struct content same = *b;

    same.skip = S_ISDIR(a->mode) ? b->skip : a->skip;
    return content_equal(a, &same);
}

struct content content_unread(const struct tree_entry *status, enum skip_reason skip)
{
    uint64_t fields[] = { status->inode, status->size, status->mtime_ns };

    return (struct content){ status->size, oid_of(fields, sizeof fields), status->mode, skip };
}

const char *skip_reason_text(enum skip_reason skip)
{
    static const char *const reasons[SKIP_REASON_COUNT] = {
        [SKIP_TOO_LARGE] = "larger than history.max_file",
        [SKIP_NO_ROOM] = "no room within history.max_total",
        [SKIP_UNREADABLE] = "unreadable",
        [SKIP_UNREAD] = "changed before it had been saved",
        [SKIP_EXCLUDED] = "protected, hidden or part of .git",
    };

    return reasons[skip];
}

struct oid_text oid_text(const struct oid *oid)
{
    struct oid_text hex = { 0 };

    for (size_t i = 0; i < sizeof oid->bytes; i++) {
        hex.text[2 * i] = digits[oid->bytes[i] >> 4];
        hex.text[2 * i + 1] = digits[oid->bytes[i] & 15];
    }
    return hex;
}

bool oid_parse(const char *text, struct oid *ret)
{
    struct oid oid = { 0 };

    for (size_t i = 0; i < 2 * sizeof oid.bytes; i++) {
        const char *digit = memchr(digits, text[i], sizeof digits - 1);

        if (!digit)
            return false;
        oid.bytes[i / 2] = oid.bytes[i / 2] << 4 | (digit - digits);
    }
    *ret = oid;
    return true;
}

void blob_begin(SHA1_CTX *hash, uint64_t size)
{
    char header[32];
    int len = snprintf(header, sizeof header, "blob %" PRIu64, size);

    SHA1Init(hash);
    SHA1Update(hash, (const uint8_t *)header, len + 1);
}

struct oid oid_of(const void *bytes, size_t len)
{
    SHA1_CTX hash;
    struct oid oid;

    blob_begin(&hash, len);
    SHA1Update(&hash, bytes, len);
    SHA1Final(oid.bytes, &hash);
    return oid;
}

int blob_copy(int from, uint64_t size, FILE *to, struct oid *ret)
{
    uint8_t chunk[64 * KIB];
    SHA1_CTX hash;
    int r = 0;

    blob_begin(&hash, size);
    while (size > 0 && !(to && ferror(to))) {
        size_t wanted = MIN(size, sizeof chunk);
        ssize_t got = r < 0 ? 0 : TEMP_FAILURE_RETRY(read(from, chunk, wanted));

        if (got <= 0) {
            r = -EIO;
            got = (ssize_t)wanted;
            memset(chunk, 0, wanted);
        }
        SHA1Update(&hash, chunk, got);
        if (to)
            fwrite(chunk, 1, got, to);
        size -= got;
    }
    SHA1Final(ret->bytes, &hash);
    return r;
}

int content_beneath(int dir, const char *path, const struct content *like, struct content *ret)
{
    struct stat st;

    int r = status_beneath(dir, path, &st);
    *ret = (struct content){ S_ISDIR(st.st_mode) ? 0 : st.st_size, .mode = st.st_mode };
    if (r < 0 || !is_file_or_link(st.st_mode) ||
        (like && (like->mode != ret->mode || like->size != ret->size)))
        return r;

    cleanup_fd int fd = open_bytes_beneath(dir, path, &st);
    return fd < 0 ? fd : blob_copy(fd, ret->size, NULL, &ret->oid);
}
