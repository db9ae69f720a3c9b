#include "setup/clients.h"

#include "base/embedded.h"
#include "base/path.h"

#include <ctype.h>
#include <unistd.h>

cJSON *client_definition(const char *name)
{
    cleanup_free char *lower = xstrdup(name), *path = NULL;

    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    path = xasprintf("profiles/clients/%s.json", lower);
    if (!embedded_find(path))
        return NULL;

    cJSON *client = json_embedded(path);
    cJSON_AddStringToObject(client, "name", lower);
    return client;
}

void client_set_command(cJSON *values, const char *program, const struct strv *args)
{
    cleanup_strv struct strv argv = { 0 };

    strv_add(&argv, program);
    strv_add_all(&argv, args);
    cJSON_AddStringToObject(values, "$command", program);
    json_add_strings(values, "$argv", &argv);
    json_add_strings(values, "$args", args);
    if (!args->len)
        cJSON_AddArrayToObject(values, "$args");
}

cJSON *client_fill_in(const cJSON *part, const cJSON *values)
{
    const cJSON *value = cJSON_IsString(part) ? json_get(values, part->valuestring) : NULL, *member;
    cJSON *copy = cJSON_Duplicate(value ?: part, value != NULL);

    cJSON_ArrayForEach(member, part) {
        cleanup_json cJSON *filled = client_fill_in(member, values);

        if (member->string)
            cJSON_AddItemToObject(copy, member->string, take_ptr(filled));
        else if (!cJSON_IsArray(filled))
            cJSON_AddItemToArray(copy, take_ptr(filled));
        while (filled && filled->child)
            cJSON_AddItemToArray(copy, cJSON_DetachItemFromArray(filled, 0));
    }
    return copy;
}

cJSON *client_wanted(const cJSON *client, const cJSON *change, const cJSON *values)
{
    const cJSON *entry = json_get(change, "entry");

    if (!entry)
        return client_fill_in(json_get(change, "set") ?: json_get(change, "text"), values);

    cJSON *wanted = cJSON_CreateObject();
    cJSON_AddItemToObject(cJSON_AddObjectToObject(wanted, json_get_string(client, "table")),
                          ENTRY_NAME, client_fill_in(entry, values));
    return wanted;
}

/* It may begin with ~ or with ${NAME:-DEFAULT}. */
static char *expand(const char *text)
{
    const char *name = after_prefix(text, "${");

    if (!name)
        return path_expand_home(text);

    const char *usual = strstr(name, ":-") + 2, *rest = strchr(usual, '}') + 1;
    cleanup_free char *variable = xstrndup(name, usual - 2 - name);
    cleanup_free char *dir = xstrndup(usual, rest - 1 - usual), *whole = NULL;
    cleanup_free char *here = realpath(".", NULL);

    whole = path_expand_home(env_value(variable) ?: dir);
    return xasprintf("%s%s%s%s", *whole == '/' ? "" : here ?: "", *whole == '/' ? "" : "/", whole, rest);
}

char *client_choose_file(const cJSON *candidates, const char *dir)
{
    const cJSON *candidate;

    cJSON_ArrayForEach(candidate, candidates) {
        cleanup_free char *path =
            dir ? path_join(dir, candidate->valuestring) : expand(candidate->valuestring);

        if (!candidate->next || access(path, F_OK) == 0)
            return take_ptr(path);
    }
    return NULL;
}

const struct format *client_format_of(const char *path)
{
    /* Such a file is ours alone. */
    if (after_prefix(path_name(path), ENTRY_NAME))
        return &format_text;
    return ends_with(path, ".toml") ? &format_toml : &format_json;
}
