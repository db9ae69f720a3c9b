/* How a profile changes the one that it extends. */
#include "profile/layer.h"

#include <errno.h>
#include <fnmatch.h>

static void remove_key(cJSON *object, const char *key)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
}

/* Objects merge; anything else replaces. */
static void merge_objects(cJSON *base, const cJSON *changes)
{
    const cJSON *change;

    cJSON_ArrayForEach(change, changes) {
        cJSON *old = json_get(base, change->string);

        if (cJSON_IsObject(old))
            merge_objects(old, change);
        else if (old)
            cJSON_ReplaceItemViaPointer(base, old, cJSON_Duplicate(change, true));
        else
            cJSON_AddItemToObject(base, change->string, cJSON_Duplicate(change, true));
    }
}

static void add_entries(cJSON *list, const cJSON *entries, const cJSON *except)
{
    const cJSON *entry;

    cJSON_ArrayForEach(entry, entries)
        if (!json_find_item(list, entry->valuestring) &&
            !json_find_item(except, entry->valuestring))
            cJSON_AddItemToArray(list, cJSON_CreateString(entry->valuestring));
}

/* Puts the inherited patterns in front of a layer's own, so that a list of secrets to hide does not
 * drop the protection of .git. */
static void inherit_patterns(cJSON *workspace, const cJSON *inherited)
{
    static const char *const keys[] = { "protect", "hide", "unprotect" };

    ARRAY_FOREACH(key, keys) {
        const cJSON *dropped = streq(*key, "unprotect") ? NULL : json_get(workspace, "unprotect");
        cJSON *list = cJSON_CreateArray();

        add_entries(list, json_get(inherited, *key), dropped);
        add_entries(list, json_get(workspace, *key), NULL);
        remove_key(workspace, *key);
        cJSON_AddItemToObject(workspace, *key, list);
    }
}

/* A profile that was saved to keep code from committing, before it could, must not gain that. */
static void keep_git_read_only(cJSON *workspace)
{
    const cJSON *pattern;

    cJSON_ArrayForEach(pattern, json_get(workspace, "protect"))
        if (!json_get(workspace, "git") &&
            fnmatch("*([ ])?(./|/|\\*\\*/|\\*/|\\*).git?(\\*|/*)*([ ])", pattern->valuestring,
                    FNM_EXTMATCH) == 0)
            cJSON_AddStringToObject(workspace, "git", "read");
}

static int reconcile_timeouts(const struct layer *layer, const cJSON *limits, struct error *err)
{
    const cJSON *asked = json_get(json_get(layer->json, "limits"), "timeout");
    cJSON *timeout = json_get(limits, "timeout");
    double max = json_get(limits, "max_timeout")->valuedouble;

    if (timeout->valuedouble <= max)
        return 0;
    if (!asked) {
        cJSON_SetNumberHelper(timeout, max);
        return 0;
    }
    fail(err, -EINVAL,
         "limits.timeout is %.15g seconds, above limits.max_timeout of %.15g; change one of them",
         asked->valuedouble, max);
    return layer_blame(layer, asked, err);
}

int layer_merge(const struct layer *layer, cJSON *settings, struct error *err)
{
    cleanup_json cJSON *changes = cJSON_Duplicate(layer->json, true);
    cJSON *workspace = json_get(changes, "workspace");

    /* These speak of one file. */
    remove_key(changes, "$schema");
    remove_key(changes, "version");
    remove_key(changes, "extends");
    if (!json_get(changes, "description"))
        remove_key(settings, "description");

    keep_git_read_only(workspace);
    if (workspace)
        inherit_patterns(workspace, json_get(settings, "workspace"));
    merge_objects(settings, changes);
    return reconcile_timeouts(layer, json_get(settings, "limits"), err);
}
