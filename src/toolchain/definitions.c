#include "base/dir.h"
#include "base/embedded.h"
#include "base/path.h"
#include "profile/layer.h"
#include "toolchain/finder.h"
#include "toolchain/settings_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define BUILT_IN_DIR "profiles/toolchains"
#define SUFFIX ".json"
#define MAX_USERS_FILES 100

static void add(cJSON *all, const char *path, cJSON *definition)
{
    const char *file = path_name(path);
    cleanup_free char *name = xstrndup(file, strlen(file) - strlen(SUFFIX));

    cJSON_DeleteItemFromObjectCaseSensitive(all, name);
    cJSON_AddItemToObject(all, name, definition);
}

int definitions_load(struct witnesses *witnesses, cJSON **ret, struct error *err)
{
    cleanup_free char *config = path_config_dir(), *dir = path_join(config, "toolchains");
    cleanup_json cJSON *all = cJSON_CreateObject();
    cleanup_strv struct strv names = { 0 };

    for (const struct embedded *file = embedded_files; file->path; file++)
        if (path_within(file->path, BUILT_IN_DIR))
            add(all, file->path, json_embedded(file->path));

    witnesses_add(witnesses, dir);
    if (dir_list(AT_FDCWD, dir, MAX_USERS_FILES, &names) == -E2BIG)
        return fail(err, -E2BIG, "%s has more than %d files. Remove some", dir, MAX_USERS_FILES);
    strv_sort(&names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *path = path_join(dir, name);
        cleanup(layer_done) struct layer file = { .kind = "toolchain" };

        if (*name == '.' || !ends_with(name, SUFFIX))
            continue;
        witnesses_add(witnesses, path);
        if (layer_read(&file, path, err) < 0)
            return -EINVAL;
        add(all, path, take_ptr(file.json));
    }
    *ret = take_ptr(all);
    return 0;
}

static void add_variables(const cJSON *definition, struct strv *names)
{
    const cJSON *item;

    cJSON_ArrayForEach(item, json_get(definition, "roots"))
        strv_add(names, item->string);
    cJSON_ArrayForEach(item, json_get(definition, "homes"))
        strv_add(names, item->string);
    cJSON_ArrayForEach(item, json_get(definition, "pass"))
        if (!strchr(item->valuestring, '*'))
            strv_add(names, item->valuestring);
    for (char **entry = environ; *entry; entry++) {
        cleanup_free char *name = xstrndup(*entry, strcspn(*entry, "="));

        if (settings_key_is_listed(json_get(definition, "pass"), name))
            strv_add(names, name);
    }
}

void toolchains_list_variables(struct strv *names)
{
    cleanup(witnesses_done) struct witnesses witnesses = { 0 };
    cleanup_json cJSON *all = NULL;
    const cJSON *definition;
    struct error ignored;

    definitions_load(&witnesses, &all, &ignored);
    cJSON_ArrayForEach(definition, all)
        add_variables(definition, names);
}
