/* The user's settings for one toolchain, as far as they are known to hold no secret. */
#include "base/beneath.h"
#include "base/dir.h"
#include "base/hash.h"
#include "base/path.h"
#include "git/safe_config.h"
#include "toolchain/finder.h"
#include "toolchain/settings_filter.h"

#define IMAGE_HOME "/.codecell/user" /* stands for the user's in what their settings name */

#define MAX_SETTINGS_BYTES (256 * KIB)
#define MAX_BUNDLE_BYTES (2 * MIB)
#define MAX_CERTIFICATE_FILES 40 /* in one directory; each may take a descriptor */

/* False if there is none to be had. */
static bool read_users_file(struct finder *finder, const char *path, size_t max, struct buf *text)
{
    place_watch(finder, path);

    cleanup_free char *real = place_resolve(finder, path);
    cleanup_fd int handle = real ? open_real_path(real) : -1;
    cleanup_fd int fd = handle < 0 ? -1 : reopen_regular(handle);
    int r = fd < 0 ? fd : read_all(fd, max, text);

    if (r == -EFBIG)
        strv_addf(&finder->found->warnings, "%s is left out, since it is larger than %s.", path,
                  size_text(max).text);
    else if (r == 0 && strlen(buf_str(text)) < text->len)
        strv_addf(&finder->found->warnings,
                  "%s is left out, since it holds NUL bytes. Save it as UTF-8 text.", path);
    return r == 0 && strlen(buf_str(text)) == text->len;
}

static void add_bundle(struct finder *finder, const char *path)
{
    cleanup_buf struct buf text = { 0 }, certificates = { 0 };

    if (read_users_file(finder, path, MAX_BUNDLE_BYTES, &text))
        settings_keep_certificates(buf_str(&text), &certificates);
    if (certificates.len)
        place_share(finder, path, SHARE_TEXT, certificates.data);
}

static void add_certificates(struct finder *finder, const char *value)
{
    cleanup_free char *expanded = path_expand_home(value), *path = place_respell(expanded);
    cleanup_strv struct strv names = { 0 };

    if (*expanded != '/' || place_is_shown(finder, path))
        return;
    if (dir_list(AT_FDCWD, path, MAX_CERTIFICATE_FILES, &names) == -ENOTDIR)
        add_bundle(finder, path);
    else if (names.len > MAX_CERTIFICATE_FILES)
        strv_addf(
            &finder->found->warnings,
            "Only %d of the certificates in %s are passed on. Add it to the profile's \"mounts\".",
            MAX_CERTIFICATE_FILES, path);
    STRV_FOREACH(name, &names) {
        cleanup_free char *file = path_join(path, name);

        add_bundle(finder, file);
    }
}

static void take_findings(struct finder *finder, struct settings_findings *findings)
{
    const cJSON *certificates = json_get(finder->definition, "certificates");

    for (size_t i = 0; i < findings->entries.len; i += 2)
        if (settings_key_is_listed(certificates, findings->entries.items[i]))
            add_certificates(finder, findings->entries.items[i + 1]);
    strv_add_all(&finder->found->indexes, &findings->hosts);
    settings_findings_done(findings);
}

static void add_expanded(const struct finder *finder, struct buf *text, const cJSON *setting)
{
    cleanup(place_done) struct place_pair place = { 0 };

    place_expand(finder, setting->valuestring, &place);
    buf_printf(text, "%s=%s", setting->string, place.inside ?: setting->valuestring);
}

static bool read_for_git(void *data, const char *path, struct buf *text)
{
    return read_users_file(data, path, MAX_SETTINGS_BYTES, text);
}

/* The files that git's settings name are copied too, into the home. */
static void filter_for_git(struct finder *finder, const struct place_pair *from, const char *to,
                           const struct buf *text, struct buf *kept)
{
    cleanup_free char *prefix =
        xasprintf("%s/.config/git/copies/%s-", finder->profile->image ? IMAGE_HOME : path_home(),
                  hash_name(to).text);
    cleanup(safe_config_done) struct safe_config config = {
        .read = read_for_git, .data = finder, .copies_lists = true, .prefix = prefix
    };

    safe_config_add(&config, from->host, text);
    buf_add_str(kept, buf_str(&config.writer.text));
    for (size_t i = 0; i < config.copies.len; i++) {
        cleanup_free char *path = xasprintf("%s%zu", prefix, i);

        place_share(finder, path, SHARE_TEXT, config.copies.items[i]);
    }
}

static void add_file(struct finder *finder, const cJSON *file, const char *path, bool is_installed)
{
    cleanup(place_done) struct place_pair from = { 0 }, to = { 0 };
    cleanup_buf struct buf text = { 0 }, kept = { 0 };
    const char *format = json_get_string(file, "format");
    struct settings_findings findings = { 0 };
    const cJSON *setting;

    if (!finder->prefix != !path_within(path, "$PREFIX") || !place_expand(finder, path, &from) ||
        !place_expand(finder, json_get_string(file, "to") ?: path, &to))
        return;

    bool is_there = read_users_file(finder, from.host, MAX_SETTINGS_BYTES, &text);
    if (is_there && streq(format, "git"))
        filter_for_git(finder, &from, to.inside, &text, &kept);
    else if (is_there)
        settings_filter(format, buf_str(&text), json_get(file, "keys"), &kept, &findings);
    cJSON_ArrayForEach(setting, (is_installed ? json_get(file, "add") : NULL)) {
        add_expanded(finder, &kept, setting);
        buf_add_char(&kept, '\n');
    }
    if (kept.len)
        place_share(finder, to.inside, SHARE_TEXT, kept.data);
    take_findings(finder, &findings);
}

static void pass_places(struct finder *finder, const cJSON *variables)
{
    const cJSON *variable;

    cJSON_ArrayForEach(variable, variables) {
        cleanup_free char *reference = xasprintf("$%s", variable->string);
        cleanup(place_done) struct place_pair place = { 0 };

        if (env_value(variable->string) && place_expand(finder, reference, &place) &&
            streq(place.host, place.inside))
            strv_addf(&finder->found->env, "%s=%s", variable->string, env_value(variable->string));
    }
}

static void pass_variables(struct finder *finder, bool is_installed)
{
    struct settings_findings findings = { 0 };
    const cJSON *setting;

    pass_places(finder, json_get(finder->definition, "roots"));
    pass_places(finder, json_get(finder->definition, "homes"));
    for (char **entry = environ; *entry; entry++) {
        cleanup_free char *name = xstrndup(*entry, strcspn(*entry, "="));
        struct buf passed = { 0 };

        /* A client may pass a variable that is unset as an empty one. */
        if (!env_value(name) || !settings_key_is_listed(json_get(finder->definition, "pass"), name))
            continue;
        buf_printf(&passed, "%s=", name);
        settings_add_value(name, *entry + passed.len, &passed, &findings);
        strv_push(&finder->found->env, buf_take(&passed));
    }
    take_findings(finder, &findings);

    cJSON_ArrayForEach(setting, (is_installed ? json_get(finder->definition, "set") : NULL)) {
        struct buf entry = { 0 };

        add_expanded(finder, &entry, setting);
        strv_push(&finder->found->env, buf_take(&entry));
    }
}

void user_settings_find(struct finder *finder, bool is_installed)
{
    const cJSON *file, *path;

    cJSON_ArrayForEach(file, json_get(finder->definition, "settings"))
        cJSON_ArrayForEach(path, json_get(file, "paths"))
            add_file(finder, file, path->valuestring, is_installed);
    if (!finder->prefix)
        pass_variables(finder, is_installed);
}

void user_settings_find_for_image(struct finder *finder)
{
    static const char *const paths[] = { "$XDG_CONFIG_HOME/git/config", "~/.gitconfig" };
    static const char *const lists[][2] = { { "excludesFile", "ignore" },
                                            { "attributesFile", "attributes" } };
    cleanup_buf struct buf kept = { 0 };

    ARRAY_FOREACH(list, lists) {
        cleanup_free char *usual = xasprintf("$XDG_CONFIG_HOME/git/%s", (*list)[1]);
        cleanup_free char *copy = path_join(IMAGE_HOME, (*list)[1]);
        cleanup(place_done) struct place_pair from = { 0 };
        cleanup_buf struct buf text = { 0 };

        if (place_expand(finder, usual, &from) &&
            read_users_file(finder, from.host, MAX_SETTINGS_BYTES, &text) &&
            place_share(finder, copy, SHARE_TEXT, buf_str(&text)))
            buf_printf(&kept, "[core]\n\t%s = %s\n", (*list)[0], copy);
    }
    ARRAY_FOREACH(path, paths) {
        cleanup(place_done) struct place_pair from = { 0 };
        cleanup_buf struct buf text = { 0 };

        if (place_expand(finder, *path, &from) &&
            read_users_file(finder, from.host, MAX_SETTINGS_BYTES, &text))
            filter_for_git(finder, &from, *path, &text, &kept);
    }
    if (!kept.len)
        return;

    cleanup_free char *whole = xasprintf("[include]\n\tpath = /etc/gitconfig\n%s", kept.data);
    place_share(finder, IMAGE_HOME "/.gitconfig", SHARE_TEXT, whole);
    strv_add(&finder->found->env, "GIT_CONFIG_SYSTEM=" IMAGE_HOME "/.gitconfig");
}
