#include "tools/languages.h"

#include "sandbox/environment.h"

/* NULL if it can run. */
static char *why_unavailable(struct context *context, const struct profile_language *language)
{
    const char *program = language->command.items[0];

    if (!context->profile->sandbox.subprocesses)
        return xstrdup("the profile allows no subprocesses. Use Python");

    /* A call will say what is wrong with the toolchains. */
    const struct toolchains *toolchains = software_toolchains(context);
    if (!toolchains || context->profile->image || environment_has_program(toolchains, program))
        return NULL;
    return xasprintf(
        "%s is not installed where the sandbox can see it. Ask the user to install it, "
        "or to add its directory to their PATH",
        program);
}

static enum kernel kernel_of(const struct profile_language *language)
{
    STRV_FOREACH(word, &language->command)
        if (strstr(word, NODE_DRIVER))
            return KERNEL_NODE;
    return KERNEL_BASH;
}

static void offer(const struct profile_language *language, cJSON *schema, struct buf *description)
{
    cJSON_AddItemToArray(json_get(schema, "enum"), cJSON_CreateString(language->name));
    buf_printf(description, " %s %s%s%s.", language->name,
               kernel_of(language) == KERNEL_NODE ? "keeps state in a session"
                                                  : "runs as a script, with no state kept",
               language->description ? ": " : "", language->description ?: "");
}

static void withdraw(cJSON *schema, const char *name)
{
    cJSON *names = json_get(schema, "enum"), *item;

    cJSON_ArrayForEach(item, names)
        if (streq(item->valuestring, name))
            break;
    cJSON_Delete(cJSON_DetachItemViaPointer(names, item));
}

void languages_describe(struct context *context, cJSON *schema)
{
    const struct profile *profile = context->profile;
    cJSON *unavailable = cJSON_AddObjectToObject(schema, "x-unavailable");
    cleanup_buf struct buf description = { 0 };

    buf_add_str(&description, "Default: python.");
    if (!profile->sandbox.subprocesses)
        withdraw(schema, kernel_name(KERNEL_BASH));
    for (size_t i = 0; i < profile->language_count; i++) {
        const struct profile_language *language = &profile->languages[i];
        cleanup_free char *why = why_unavailable(context, language);

        STRV_FOREACH(alias, &language->aliases)
            cJSON_AddStringToObject(json_get(schema, "x-aliases"), alias, language->name);
        if (why)
            cJSON_AddStringToObject(unavailable, language->name, why);
        else
            offer(language, schema, &description);
    }
    cJSON_AddStringToObject(schema, "description", description.data);
}

static const struct profile_language *find_added(const struct profile *profile, const char *word)
{
    for (size_t i = 0; i < profile->language_count; i++) {
        if (strcasecmp(word, profile->languages[i].name) == 0)
            return &profile->languages[i];
        STRV_FOREACH(alias, &profile->languages[i].aliases)
            if (strcasecmp(word, alias) == 0)
                return &profile->languages[i];
    }
    return NULL;
}

const char *languages_find(const struct profile *profile, const char *word)
{
    static const char *const shells[] = { "bash", "sh", "shell", "dash" };
    const struct profile_language *added = find_added(profile, word);

    ARRAY_FOREACH(shell, shells)
        if (!added && strcasecmp(word, *shell) == 0)
            return kernel_name(KERNEL_BASH);
    return added ? added->name : NULL;
}

void languages_choose(const struct profile *profile, const char *name, struct run_request *request)
{
    request->kernel =
        name && !streq(name, kernel_name(KERNEL_PYTHON)) ? KERNEL_BASH : KERNEL_PYTHON;
    for (size_t i = 0; name && i < profile->language_count; i++)
        if (streq(name, profile->languages[i].name))
            request->script = &profile->languages[i];
    if (request->script)
        request->kernel = kernel_of(request->script);
}
