#include "git/object_id.h"

#include "base/buf.h"

#include <sha1.h>
#include <sha2.h>

struct git_id git_id_of(const char *line)
{
    struct git_id id = { "" };

    if (line)
        memcpy(id.text, line, MIN(strspn(line, HEX_DIGITS), sizeof id.text - 1));
    return id;
}

struct git_id git_id_from(const void *digest, size_t id_len)
{
    const uint8_t *bytes = digest;
    struct git_id id = { "" };

    for (size_t i = 0; i < id_len; i++) {
        id.text[2 * i] = HEX_DIGITS[bytes[i] >> 4];
        id.text[2 * i + 1] = HEX_DIGITS[bytes[i] & 15];
    }
    return id;
}

void git_digest(const void *bytes, size_t len, size_t id_len, uint8_t *ret)
{
    if (id_len == GIT_SHA1_LEN) {
        SHA1_CTX context;

        SHA1Init(&context);
        SHA1Update(&context, bytes, len);
        SHA1Final(ret, &context);
    } else {
        SHA2_CTX context;

        SHA256Init(&context);
        SHA256Update(&context, bytes, len);
        SHA256Final(ret, &context);
    }
}

struct git_id git_blob_id(const void *bytes, size_t len, size_t id_len)
{
    cleanup_buf struct buf object = { 0 };
    uint8_t digest[GIT_SHA256_LEN];

    buf_printf(&object, "blob %zu%c", len, '\0');
    buf_add(&object, bytes, len);
    git_digest(object.data, object.len, id_len, digest);
    return git_id_from(digest, id_len);
}
