#include "mcp/revision.h"

static const char *const names[] = {
    [REVISION_2024_11_05] = "2024-11-05", [REVISION_2025_03_26] = "2025-03-26",
    [REVISION_2025_06_18] = "2025-06-18", [REVISION_2025_11_25] = "2025-11-25",
    [REVISION_2026_07_28] = "2026-07-28",
};

enum shape {
    TOOL = 1 << 0,
    RESOURCE = 1 << 1,
    TOOL_RESULT = 1 << 2,
    BLOCK = 1 << 3,
    ANNOTATIONS = 1 << 4,
    PROGRESS = 1 << 5,
    FORM = 1 << 6,
};

static const struct {
    enum revision since;
    unsigned shapes;
    const char *key;
} additions[] = {
    { REVISION_2025_03_26, TOOL, "annotations" },
    { REVISION_2025_03_26, PROGRESS, "message" },
    { REVISION_2025_06_18, TOOL, "outputSchema" },
    { REVISION_2025_06_18, TOOL_RESULT, "structuredContent" },
    { REVISION_2025_06_18, TOOL | RESOURCE, "title" },
    { REVISION_2025_06_18, TOOL | RESOURCE | BLOCK, "_meta" },
    { REVISION_2025_06_18, ANNOTATIONS, "lastModified" },
    { REVISION_2025_11_25, TOOL | RESOURCE | BLOCK, "icons" },
    { REVISION_2025_11_25, FORM, "mode" },
};

enum revision revision_find(const char *name)
{
    for (enum revision revision = REVISION_MODERN; name && revision != REVISION_NONE; revision--)
        if (streq(name, names[revision]))
            return revision;
    return REVISION_NONE;
}

const char *revision_name(enum revision revision)
{
    return names[revision];
}

cJSON *revision_names(void)
{
    cJSON *list = cJSON_CreateArray();

    for (enum revision revision = REVISION_MODERN; revision != REVISION_NONE; revision--)
        cJSON_AddItemToArray(list, cJSON_CreateString(names[revision]));
    return list;
}

bool revision_has_batches(enum revision revision)
{
    return revision == REVISION_2025_03_26;
}

bool revision_offers_forms(enum revision revision, const cJSON *capabilities)
{
    const cJSON *modes = json_get(capabilities, "elicitation");

    return revision >= REVISION_2025_06_18 && cJSON_IsObject(modes) &&
           (json_get(modes, "form") || !json_get(modes, "url"));
}

static void trim(enum revision revision, enum shape shape, cJSON *object)
{
    ARRAY_FOREACH(addition, additions)
        if (revision < addition->since && (addition->shapes & shape))
            cJSON_DeleteItemFromObjectCaseSensitive(object, addition->key);
}

static void trim_each(enum revision revision, enum shape shape, cJSON *list)
{
    cJSON *item;

    cJSON_ArrayForEach(item, list) {
        trim(revision, shape, item);
        trim(revision, ANNOTATIONS, json_get(item, "annotations"));
    }
}

void revision_trim_tools(enum revision revision, cJSON *tools)
{
    trim_each(revision, TOOL, tools);
}

void revision_trim_resources(enum revision revision, cJSON *resources)
{
    trim_each(revision, RESOURCE, resources);
}

/* In place of each block of a type that the client does not know. */
static void spell_out(cJSON *content, const char *type, const char *lead, const char *key)
{
    for (cJSON *block = content ? content->child : NULL; block; block = block->next) {
        if (!streq(json_get_string(block, "type") ?: "", type))
            continue;

        cleanup_free char *text = xasprintf("%s: %s", lead, json_get_string(block, key) ?: "");
        cJSON *spelt = cJSON_CreateObject();

        cJSON_AddStringToObject(spelt, "type", "text");
        cJSON_AddStringToObject(spelt, "text", text);
        cJSON_ReplaceItemViaPointer(content, block, spelt);
        block = spelt;
    }
}

void revision_trim_tool_result(enum revision revision, cJSON *result)
{
    cJSON *content = json_get(result, "content");

    trim(revision, TOOL_RESULT, result);
    trim_each(revision, BLOCK, content);
    if (revision < REVISION_2025_06_18)
        spell_out(content, "resource_link", "Resource", "uri");
    if (revision < REVISION_2025_03_26)
        spell_out(content, "audio", "Sound that this client cannot take", "mimeType");
}

void revision_trim_progress(enum revision revision, cJSON *params)
{
    trim(revision, PROGRESS, params);
}

void revision_trim_form(enum revision revision, cJSON *params)
{
    trim(revision, FORM, params);
}
