#include "profile/forms.h"

#include "base/path.h"
#include "base/schema.h"
#include "net/allow.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <strings.h>

#define MAX_SIZE 0x1p50

/* "M", "MB" and "MiB" all mean 2^20, as they do to people who size memory. NAN if it is no unit. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "KMGT";
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;

    if (prefix)
        unit += unit[1] == 'i' || unit[1] == 'I' ? 2 : 1;
    if (*unit && strcasecmp(unit, "B") != 0)
        return NAN;
    return prefix ? pow(1024, (double)(prefix - prefixes + 1)) : 1;
}

static double parse_size(const char *text)
{
    size_t len = strspn(text, DIGITS);

    if (len > 0 && text[len] == '.' && isdigit((unsigned char)text[len + 1]))
        len += 1 + strspn(text + len + 1, DIGITS);
    if (len == 0)
        return NAN;
    return strtod(text, NULL) * unit_bytes(text + len + strspn(text + len, " "));
}

uint64_t form_size(const cJSON *value)
{
    double bytes =
        cJSON_IsString(value) ? parse_size(value->valuestring) : cJSON_GetNumberValue(value);

    return bytes >= 0 && bytes <= MAX_SIZE ? (uint64_t)bytes : 0;
}

static int check_size(const cJSON *schema, const cJSON *value, struct error *err)
{
    const cJSON *least = json_get(schema, "x-least");
    uint64_t bytes = form_size(value);

    if (bytes == 0)
        return fail(err, -EINVAL, "must be a size such as \"512M\" or \"1.5G\", from %s to 1024T",
                    least->valuestring);
    if (bytes < form_size(least))
        return fail(err, -EINVAL, "must be at least \"%s\", not %s", least->valuestring,
                    size_text(bytes).text);
    return 0;
}

/* The components of a path, without "." and empty ones. */
static void split_path(struct strv *parts, const char *path)
{
    cleanup_strv struct strv all = { 0 };

    strv_split(&all, path, "/");
    STRV_FOREACH(part, &all)
        if (!streq(part, "."))
            strv_add(parts, part);
}

static int normalise_pattern(cJSON *value, struct error *err)
{
    const char *text = value->valuestring;
    cleanup_strv struct strv parts = { 0 };

    split_path(&parts, text);
    /* Read as a pattern, a host's path would match nothing, and so protect nothing. */
    bool is_host_path =
        path_within(text, "~") || (!streq(path_home(), "/") && path_within(text, path_home()));
    if (is_host_path || strv_contains(&parts, ".."))
        return fail(err, -EINVAL,
                    "has %s, but a pattern starts at the workspace root and stays inside it",
                    quoted(text).text);
    if (*text == '!')
        return fail(err, -EINVAL, "has %s, but exceptions go in \"unprotect\", without the \"!\"",
                    quoted(text).text);
    if (parts.len == 0)
        return fail(
            err, -EINVAL,
            "has %s, which names nothing inside the workspace; for the whole of it, set \"mode\"",
            quoted(text).text);

    cleanup_free char *pattern = strv_join(&parts, "/");
    cJSON_SetValuestring(value, pattern);
    return 0;
}

static int normalise_path(cJSON *value, const char *dir, struct error *err)
{
    cleanup_free char *expanded = path_expand_home(value->valuestring);

    if (*expanded == '~' || *expanded == '$')
        return fail(err, -EINVAL, "is %s, but only \"~/\" is expanded; write the path out",
                    quoted(expanded).text);

    cleanup_free char *whole = path_join(*expanded == '/' ? "" : dir, expanded);
    cleanup_free char *path = path_normalise(whole);
    cJSON_SetValuestring(value, path);
    return 0;
}

static int check_host(const cJSON *value, struct error *err)
{
    struct allow_rule rule;
    const char *problem = allow_rule_parse(value->valuestring, &rule);

    return problem ? fail(err, -EINVAL, "has %s, but %s", quoted(value->valuestring).text, problem)
                   : 0;
}

static int check_device(const cJSON *value, struct error *err)
{
    if (!after_prefix(value->valuestring, "/dev/") || strstr(value->valuestring, ".."))
        return fail(err, -EINVAL,
                    "has %s, but a device lies beneath /dev; other paths go in \"mounts\"",
                    quoted(value->valuestring).text);
    return 0;
}

static int check_place(const cJSON *value, struct error *err)
{
    const char *text = value->valuestring;

    if ((*text == '/' || *text == '$' || after_prefix(text, "~/")) && !strstr(text, ".."))
        return 0;
    return fail(err, -EINVAL, "has %s, but a path begins with /, ~/ or $NAME, and has no \"..\"",
                quoted(text).text);
}

static int check_languages(const cJSON *languages, struct error *err)
{
    if (json_get(languages, "python") || json_get(languages, "bash"))
        return fail(err, -EINVAL, "cannot redefine python or bash; give it another name");
    return 0;
}

static int check_server(const cJSON *entry, struct error *err)
{
    if (json_get(entry, "url") || !streq(json_get_string(entry, "type") ?: "stdio", "stdio"))
        return fail(err, -EINVAL,
                    "is not a stdio server; reach it through one, such as mcp-remote");
    return 0;
}

int form_apply(const cJSON *schema, cJSON *value, const char *dir, struct error *err)
{
    const char *form = json_get_string(schema, "x-form") ?: "";

    if (streq(form, "size"))
        return check_size(schema, value, err);
    if (streq(form, "host"))
        return check_host(value, err);
    if (streq(form, "device"))
        return check_device(value, err);
    if (streq(form, "place"))
        return check_place(value, err);
    if (streq(form, "languages"))
        return check_languages(value, err);
    if (streq(form, "server"))
        return check_server(value, err);
    if (streq(form, "pattern"))
        return normalise_pattern(value, err);
    if (streq(form, "path") || (streq(form, "program") && strchr(value->valuestring, '/')))
        return normalise_path(value, dir, err);
    return 0;
}
