#include "profile/settings.h"

#include "profile/forms.h"

static const cJSON *setting(const struct profile *profile, const char *section, const char *key)
{
    return json_get(json_get(profile->resolved, section), key);
}

static double limit(const struct profile *profile, const char *key)
{
    return setting(profile, "limits", key)->valuedouble;
}

static void read_strings(struct strv *list, const cJSON *strings)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, strings)
        strv_add_once(list, item->valuestring);
}

static void read_workspace(struct profile *profile)
{
    const char *mode = setting(profile, "workspace", "mode")->valuestring;
    cleanup_strv struct strv exceptions = { 0 };

    profile->workspace.mode = streq(mode, "write")    ? WORKSPACE_WRITE
                              : streq(mode, "read")   ? WORKSPACE_READ
                              : streq(mode, "branch") ? WORKSPACE_BRANCH
                                                      : WORKSPACE_NONE;
    profile->workspace.history = cJSON_IsTrue(setting(profile, "workspace", "history"));
    profile->workspace.git_commits =
        streq(setting(profile, "workspace", "git")->valuestring, "commit");
    read_strings(&profile->workspace.protect, setting(profile, "workspace", "protect"));
    read_strings(&profile->workspace.hide, setting(profile, "workspace", "hide"));

    /* An entry that is still listed was added back after the exception, which ends it. */
    read_strings(&exceptions, setting(profile, "workspace", "unprotect"));
    STRV_FOREACH(pattern, &exceptions)
        if (!strv_contains(&profile->workspace.protect, pattern) &&
            !strv_contains(&profile->workspace.hide, pattern))
            strv_add(&profile->workspace.unprotect, pattern);
}

static void read_mounts(struct profile *profile)
{
    const cJSON *mounts = json_get(profile->resolved, "mounts"), *mount;

    profile->mounts = xcalloc(cJSON_GetArraySize(mounts), sizeof *profile->mounts);
    cJSON_ArrayForEach(mount, mounts) {
        profile->mounts[profile->mount_count++] = (struct profile_mount){
            .path = xstrdup(json_get_string(mount, "path")),
            .write = cJSON_IsTrue(json_get(mount, "write")),
            .optional = cJSON_IsTrue(json_get(mount, "optional")),
        };
    }
}

static void read_env(struct profile *profile)
{
    const cJSON *variables = setting(profile, "env", "set"), *variable;

    cJSON_ArrayForEach(variable, variables)
        strv_addf(&profile->env.set, "%s=%s", variable->string, variable->valuestring);
    read_strings(&profile->env.pass, setting(profile, "env", "pass"));
}

static void read_network(struct profile *profile)
{
    const cJSON *rate = setting(profile, "network", "rate"), *port;

    read_strings(&profile->network.allow, setting(profile, "network", "allow"));
    profile->network.indexes = cJSON_IsTrue(setting(profile, "network", "indexes"));
    profile->network.rate = rate ? form_size(rate) : 0;
    cJSON_ArrayForEach(port, setting(profile, "network", "publish"))
        strv_addf(&profile->network.publish, "%d", port->valueint);
}

/* A profile that was saved to confine code closely, before there was this key, must not widen. */
static const cJSON *widening(struct profile *profile, const char *key)
{
    return json_get(profile->resolved, key)
               ?: cJSON_AddBoolToObject(profile->resolved, key,
                                        profile->workspace.mode != WORKSPACE_NONE &&
                                            profile->sandbox.subprocesses &&
                                            profile->sandbox.sockets);
}

static void read_toolchains(struct profile *profile)
{
    const cJSON *chosen = widening(profile, "toolchains");

    profile->toolchains.are_all = cJSON_IsTrue(chosen);
    read_strings(&profile->toolchains.names, chosen);
}

static void read_records(struct profile *profile)
{
    const char *audit = setting(profile, "audit", "mode")->valuestring;

    profile->history.max_file = form_size(setting(profile, "history", "max_file"));
    profile->history.max_total = form_size(setting(profile, "history", "max_total"));
    profile->history.max_days = setting(profile, "history", "max_days")->valuedouble;
    profile->audit.mode = streq(audit, "off")    ? AUDIT_OFF
                          : streq(audit, "hash") ? AUDIT_HASH
                                                 : AUDIT_FULL;
}

static void read_languages(struct profile *profile)
{
    const cJSON *languages = json_get(profile->resolved, "languages"), *entry;

    profile->languages = xcalloc(cJSON_GetArraySize(languages), sizeof *profile->languages);
    cJSON_ArrayForEach(entry, languages) {
        const cJSON *command = json_get(entry, "command");
        const char *description = json_get_string(entry, "description");
        struct profile_language language = { 0 };

        if (cJSON_IsString(command))
            strv_split(&language.command, command->valuestring, " ");
        json_get_strings(command, &language.command);
        /* Which is how a profile takes away a language that it inherits. */
        if (!language.command.len)
            continue;

        language.name = xstrdup(entry->string);
        language.suffix = xstrdup(json_get_string(entry, "suffix") ?: "");
        language.description = xstrdup_or_null(description);
        read_strings(&language.aliases, json_get(entry, "aliases"));
        profile->languages[profile->language_count++] = language;
    }
}

static void free_languages(struct profile *profile)
{
    for (size_t i = 0; i < profile->language_count; i++) {
        struct profile_language *language = &profile->languages[i];

        free(language->name);
        free(language->suffix);
        free(language->description);
        strv_done(&language->command);
        strv_done(&language->aliases);
    }
    free(profile->languages);
}

void settings_read(struct profile *profile)
{
    const char *python = cJSON_GetStringValue(setting(profile, "python", "path"));

    read_workspace(profile);
    read_mounts(profile);
    read_env(profile);
    read_network(profile);
    read_records(profile);
    read_languages(profile);
    read_strings(&profile->devices, json_get(profile->resolved, "devices"));
    profile->runtime = xstrdup(json_get_string(profile->resolved, "runtime"));
    profile->limits = (struct limits){
        .timeout = limit(profile, "timeout"),
        .max_timeout = limit(profile, "max_timeout"),
        .idle = limit(profile, "idle"),
        .memory = form_size(setting(profile, "limits", "memory")),
        .disk = form_size(setting(profile, "limits", "disk")),
        .processes = (unsigned)limit(profile, "processes"),
        .cpus = limit(profile, "cpus"),
        .sessions = (unsigned)limit(profile, "sessions"),
        .sandboxes = (unsigned)limit(profile, "sandboxes"),
    };
    profile->sandbox.subprocesses = cJSON_IsTrue(setting(profile, "sandbox", "subprocesses"));
    profile->sandbox.sockets = cJSON_IsTrue(setting(profile, "sandbox", "sockets"));
    read_toolchains(profile);
    profile->grants = cJSON_IsTrue(widening(profile, "grants"));
    profile->python.path = xstrdup_or_null(python);
    read_strings(&profile->python.preload, setting(profile, "python", "preload"));
    profile->output.max_chars = (size_t)setting(profile, "output", "max_chars")->valuedouble;
    profile->output.structured = cJSON_IsTrue(setting(profile, "output", "structured"));
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    free(profile->name);
    strv_done(&profile->files);
    cJSON_Delete(profile->resolved);
    strv_done(&profile->workspace.protect);
    strv_done(&profile->workspace.hide);
    strv_done(&profile->workspace.unprotect);
    for (size_t i = 0; i < profile->mount_count; i++)
        free(profile->mounts[i].path);
    free(profile->mounts);
    strv_done(&profile->devices);
    strv_done(&profile->toolchains.names);
    free_languages(profile);
    free(profile->runtime);
    free(profile->image);
    strv_done(&profile->env.set);
    strv_done(&profile->env.pass);
    strv_done(&profile->network.allow);
    strv_done(&profile->network.publish);
    free(profile->python.path);
    strv_done(&profile->python.preload);
    free(profile);
}

bool profile_has_server_with(const struct profile *profile, const char *key)
{
    const cJSON *servers = profile_tool_servers(profile), *entry;

    cJSON_ArrayForEach(entry, servers)
        if (cJSON_GetArraySize(json_get(entry, key)))
            return true;
    return false;
}
