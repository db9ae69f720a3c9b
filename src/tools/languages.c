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
    if (!toolchains || environment_has_program(toolchains, program))
        return NULL;
    return xasprintf(
        "%s is not installed where the sandbox can see it. Ask the user to install it, "
        "or to add its directory to the profile's \"mounts\"",
        program);
}

static void offer(const struct profile_language *language, cJSON *schema, struct buf *description)
{
    cJSON_AddItemToArray(json_get(schema, "enum"), cJSON_CreateString(language->name));
    buf_printf(description, " %s runs as a script, with no state kept even in a session%s%s.",
               language->name, language->description ? ": " : "", language->description ?: "");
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

void languages_choose(const struct profile *profile, const char *name, struct run_request *request)
{
    request->kernel = name ? KERNEL_BASH : KERNEL_PYTHON;
    for (enum kernel kernel = 0; name && kernel < KERNEL_COUNT; kernel++)
        if (streq(name, kernel_name(kernel)))
            request->kernel = kernel;
    for (size_t i = 0; name && i < profile->language_count; i++)
        if (streq(name, profile->languages[i].name))
            request->script = &profile->languages[i];
}
