#include "base/redact.h"

void redact_collect(const struct strv *names, struct strv *secrets)
{
    STRV_FOREACH(name, names)
        if (env_value(name))
            strv_add_once(secrets, env_value(name));
}

/* A flag for each byte, or NULL if no secret occurs. All are marked before any is replaced, or one
 * that overlaps another, or itself, would be left half standing. */
static bool *mark_secrets(const struct strv *secrets, const char *bytes, size_t len)
{
    bool *is_secret = NULL;

    STRV_FOREACH(secret, secrets) {
        size_t secret_len = strlen(secret);

        for (const char *at = bytes; (at = memmem(at, bytes + len - at, secret, secret_len));
             at++) {
            is_secret = is_secret ?: xcalloc(len, sizeof *is_secret);
            memset(is_secret + (at - bytes), true, secret_len);
        }
    }
    return is_secret;
}

void redact(struct buf *out, const struct strv *secrets, const char *bytes, size_t len)
{
    cleanup_free bool *is_secret = mark_secrets(secrets, bytes, len);

    if (!is_secret) {
        buf_add(out, bytes, len);
        return;
    }
    for (size_t start = 0, end = 0; start < len; start = end) {
        while (end < len && is_secret[end] == is_secret[start])
            end++;
        if (is_secret[start])
            buf_add_str(out, REDACTED);
        else
            buf_add(out, bytes + start, end - start);
    }
}

bool redact_looks_secret(const char *name, const char *value)
{
    static const char *const marks[] = { "TOKEN", "SECRET",  "PASSW", "KEY",    "AUTH",
                                         "CRED",  "PRIVATE", "CERT",  "HEADERS" };

    ARRAY_FOREACH(mark, marks)
        if (strcasestr(name, *mark))
            return true;
    return strstr(value, "://") && strpbrk(value, "@?");
}
