#include "bridge/secrets.h"

#include "base/json.h"
#include "base/redact.h"

#define LEAST_SECRET_LEN 6
#define LEAST_RANDOM_LEN 16
#define MAX_NESTING 2 /* of JSON within a string of JSON */
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

static void add_part(struct strv *secrets, const char *start, const char *end)
{
    if (start && end && end - start >= LEAST_SECRET_LEN)
        strv_push(secrets, xstrndup(start, end - start));
}

void secrets_add(struct strv *secrets, const char *name, const char *value)
{
    const char *end = value + strlen(value), *last_space = strrchr(value, ' ');
    const char *address = strstr(value, "://"), *colon = address ? strchr(address + 1, ':') : NULL;
    /* To blank an ordinary word, a path or an address would spoil results. */
    bool looks_random = end - value >= LEAST_RANDOM_LEN && !strpbrk(value, "/ ") &&
                        value[strspn(value, LOWER_CASE "-_.")];

    if (!looks_random && !redact_looks_secret(name, value))
        return;
    add_part(secrets, value, end);
    add_part(secrets, last_space ? last_space + 1 : NULL, end); /* Bearer TOKEN */
    add_part(secrets, colon ? colon + 1 : NULL, strrchr(value, '@'));
}

static bool redact_strings(struct buf *out, const struct strv *secrets, const char *at,
                           const char *end, unsigned nesting);

/* `open` is its quote, and `after` follows the other. */
static bool redact_string(struct buf *out, const struct strv *secrets, const char *open,
                          const char *after, unsigned nesting)
{
    cleanup_json cJSON *string = json_parse(open, after - open, NULL);
    const char *text = cJSON_GetStringValue(string) ?: "";
    size_t len = strlen(text);
    cleanup_buf struct buf safe = { 0 };

    if (nesting < MAX_NESTING && strchr(text, '"') && json_is_valid(text, len))
        redact_strings(&safe, secrets, text, text + len, nesting + 1);
    else
        redact(&safe, secrets, text, len);
    if (streq(buf_str(&safe), text))
        return false;

    cleanup_free char *spelt = json_quote(buf_str(&safe));
    buf_add_str(out, spelt);
    return true;
}

static bool redact_strings(struct buf *out, const struct strv *secrets, const char *at,
                           const char *end, unsigned nesting)
{
    bool has_changed = false;

    for (const char *open; (open = memchr(at, '"', end - at));) {
        const char *close = open + 1;

        while (close < end && *close != '"')
            close += *close == '\\' ? 2 : 1;
        if (close >= end)
            break;
        buf_add(out, at, open - at);
        at = close + 1;

        /* A plain word may be a password, but as a member's name it is that word. */
        bool is_plain_key =
            at < end && *at == ':' && open + 1 + strspn(open + 1, LOWER_CASE) == close;
        if (!is_plain_key && redact_string(out, secrets, open, at, nesting))
            has_changed = true;
        else
            buf_add(out, open, at - open);
    }
    buf_add(out, at, end - at);
    return has_changed;
}

bool secrets_redact(struct buf *out, const struct strv *secrets, const char *json, size_t len)
{
    if (secrets->len)
        return redact_strings(out, secrets, json, json + len, 0);
    buf_add(out, json, len);
    return false;
}
