/* Takes credentials out of values. */
#include "net/allow.h"
#include "toolchain/settings_filter.h"

#include <fnmatch.h>

#define BLANKS " \t\r\n"
#define URL_ENDS BLANKS "\"',|<>"
#define LEAST_TOKEN_LEN 16
#define NO_HOST "removed.invalid"

void settings_findings_done(struct settings_findings *findings)
{
    strv_done(&findings->entries);
    strv_done(&findings->hosts);
}

bool settings_key_is_listed(const cJSON *keys, const char *key)
{
    const cJSON *pattern;

    cJSON_ArrayForEach(pattern, keys)
        if (fnmatch(pattern->valuestring, key, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return true;
    return false;
}

/* "user:1234/@host", which only the dot of its host tells from "host:1234/@scope". */
static bool is_password(const char *start, const char *at)
{
    return memchr(start, ':', at - start) && memchr(at, '.', strcspn(at, URL_ENDS "/"));
}

/* People leave any character unescaped in a password. An "@" after a slash begins an npm scope. */
static const char *past_user_info(const char *start)
{
    const char *end = strstr(start, "://") ?: start + strlen(start);

    for (const char *at = end; at-- > start;)
        if (*at == '@' && (at == start || at[-1] != '/' || is_password(start, at)))
            return at + 1;
    return start;
}

/* Some registries put the token in the path: conda's after /t/, and others as a random word. */
static bool has_token(const char *path, size_t len)
{
    for (size_t at = 0, word; at < len; at += word + 1) {
        word = MIN(strspn(path + at, ALPHANUMERIC), len - at);
        if (word >= LEAST_TOKEN_LEN && strspn(path + at, LETTERS) < word)
            return true;
    }
    return false;
}

static void add_path(const char *path, const char *end, struct buf *out)
{
    while (path < end) {
        size_t len = MIN(strcspn(path + 1, "/") + 1, (size_t)(end - path));

        if (after_prefix(path, "/t/") && path + len < end)
            len = MIN(len + 1 + strcspn(path + len + 1, "/"), (size_t)(end - path));
        else if (!has_token(path, len))
            buf_add(out, path, len);
        path += len;
    }
}

/* `start` is just past "://". Returns the end of the URL. */
static const char *add_url(const char *start, struct buf *out, struct strv *hosts)
{
    const char *host = past_user_info(start), *end = host + strcspn(host, URL_ENDS);
    const char *path = MIN(host + strcspn(host, "/?#"), end);
    cleanup_free char *authority = xstrndup(host, path - host);
    struct allow_rule rule;

    if (*authority && (allow_rule_parse(authority, &rule) || rule.is_wildcard)) {
        /* It may be the first half of a password. */
        buf_add_str(out, NO_HOST);
        return end + strcspn(end, "\"'<\n");
    }
    if (*authority)
        strv_add(hosts, authority);
    buf_add_str(out, authority);
    add_path(path, MIN(path + strcspn(path, "?#"), end), out);
    return end;
}

/* Go takes an address without a scheme, which may have user info too. */
static void add_text(const char *text, const char *end, struct buf *out)
{
    size_t word = out->len;

    for (; text < end; text++) {
        size_t label = *text == '@' ? strspn(text + 1, ALPHANUMERIC "-") : 0;

        if (label && out->len > word && text[label + 1] == '.' && text[label + 2] &&
            strchr(LETTERS, text[label + 2]))
            buf_set_len(out, word);
        else
            buf_add_char(out, *text);
        word = strchr(URL_ENDS, *text) ? out->len : word;
    }
}

void settings_add_value(const char *key, const char *value, struct buf *out,
                        struct settings_findings *findings)
{
    size_t start = out->len;

    for (const char *mark; (mark = strstr(value, "://"));) {
        add_text(value, mark + strlen("://"), out);
        value = add_url(mark + strlen("://"), out, &findings->hosts);
    }
    if (ends_with(key, "EMAIL"))
        buf_add_str(out, value);
    else
        add_text(value, value + strlen(value), out);

    const char *bare = buf_str(out) + start + strspn(buf_str(out) + start, BLANKS "\"'");
    size_t len = strlen(bare);
    while (len > 0 && strchr(BLANKS "\"'", bare[len - 1]))
        len--;
    strv_add(&findings->entries, key);
    strv_push(&findings->entries, xstrndup(bare, len));
}

void settings_keep_certificates(const char *text, struct buf *out)
{
    static const char *const labels[] = { "CERTIFICATE", "TRUSTED CERTIFICATE" };

    for (; (text = strstr(text, "-----BEGIN ")); text++) {
        ARRAY_FOREACH(label, labels) {
            cleanup_free char *begin = xasprintf("-----BEGIN %s-----", *label);
            cleanup_free char *end = xasprintf("-----END %s-----", *label);
            const char *body = after_prefix(text, begin);
            size_t len = body ? strspn(body, ALPHANUMERIC "+/=" BLANKS) : 0;

            if (body && after_prefix(body + len, end))
                buf_printf(out, "%s%.*s%s\n", begin, (int)len, body, end);
        }
    }
}
