#include "bridge/catalog.h"

#include "base/utf8.h"

#include <fnmatch.h>

#define MAX_IN_FULL 4
#define MAX_LINES 60
#define MAX_SCORE 99999
#define RANK_LEN 10 /* digits before each line, by which the best sort first */
#define SUMMARY_CHARS 100
#define DETAIL_CHARS 1500

static char plain(char byte)
{
    return byte == '-' || byte == '.' ? '_' : byte;
}

const char *catalog_after_name(const char *text, const char *name)
{
    for (; *name; text++, name++)
        if (plain(*text) != plain(*name))
            return NULL;
    return text;
}

const cJSON *catalog_find(const cJSON *tools, const char *name)
{
    const cJSON *tool, *near = NULL;

    cJSON_ArrayForEach(tool, tools) {
        if (streq(json_get_string(tool, "name"), name))
            return tool;
        if (!near && streq(catalog_after_name(name, json_get_string(tool, "name")) ?: "-", ""))
            near = tool;
    }
    return near;
}

static bool has_hint(const cJSON *tool, const char *hint)
{
    return cJSON_IsTrue(json_get(json_get(tool, "annotations"), hint));
}

bool catalog_is_read_only(const cJSON *tool)
{
    return has_hint(tool, "readOnlyHint");
}

static bool is_listed(const cJSON *patterns, const cJSON *tool)
{
    const cJSON *pattern;

    cJSON_ArrayForEach(pattern, patterns)
        if (fnmatch(pattern->valuestring, json_get_string(tool, "name"), 0) == 0)
            return true;
    return false;
}

const char *catalog_objection(const cJSON *entry, const cJSON *tool, bool is_on_branch)
{
    const cJSON *patterns = json_get(entry, "tools");

    if (patterns && !is_listed(patterns, tool))
        return "it is not among that server's \"tools\" in the profile, where the user can add it";
    if (!patterns && (!catalog_is_read_only(tool) || has_hint(tool, "openWorldHint")))
        return "it is not marked as read-only and closed to the outside world. The user can name "
               "it in that server's \"tools\" in the profile";
    if (is_on_branch && !catalog_is_read_only(tool))
        return "on a branch or under review only read-only tools can be called, since no branch "
               "could hold what the others do";
    return NULL;
}

static void add_cut(struct buf *out, const char *text, size_t len, size_t max_chars)
{
    size_t kept = utf8_prefix(text, len, max_chars);

    buf_printf(out, "%.*s%s", (int)kept, text, kept < len ? "..." : "");
}

static void add_json(struct buf *out, const char *label, const cJSON *schema)
{
    cleanup_json cJSON *copy = cJSON_Duplicate(schema, true);
    cleanup_free char *text = NULL;

    cJSON_DeleteItemFromObjectCaseSensitive(copy, "$schema");
    text = json_print(copy);
    buf_printf(out, "\n%s: ", label);
    add_cut(out, text, strlen(text), DETAIL_CHARS);
}

void catalog_add_details(struct buf *out, const cJSON *tool)
{
    const char *description = json_get_string(tool, "description") ?: "";
    const cJSON *input = json_get(tool, "inputSchema"), *parameter;

    add_cut(out, description, strlen(description), DETAIL_CHARS);
    cJSON_ArrayForEach(parameter, json_get(input, "properties"))
        add_json(out, parameter->string ?: "", parameter);
    if (json_get(input, "$defs"))
        add_json(out, "$defs", json_get(input, "$defs"));
    if (json_get(tool, "outputSchema"))
        add_json(out, "Returns", json_get(tool, "outputSchema"));
}

static void add_name(struct buf *out, const char *name)
{
    for (const char *at = name; *at && at < name + SUMMARY_CHARS; at++)
        buf_add_char(out, plain(*at));
}

static void add_signature(struct buf *out, const cJSON *entry, const cJSON *tool)
{
    const cJSON *input = json_get(tool, "inputSchema"), *parameter;

    buf_add_str(out, "tools.");
    add_name(out, entry->string);
    buf_add_char(out, '.');
    add_name(out, json_get_string(tool, "name"));
    buf_add_char(out, '(');
    cJSON_ArrayForEach(parameter, json_get(input, "properties")) {
        const char *name = parameter->string ?: "";

        buf_printf(out, "%s%s%s", name,
                   json_find_item(json_get(input, "required"), name) ? "" : "?",
                   parameter->next ? ", " : "");
    }
    buf_add_char(out, ')');
}

/* A word counts for more in the name than in the description. */
static size_t score_of(const struct strv *words, const char *signature, const char *description)
{
    cleanup_free char *name = xstrndup(signature, strcspn(signature, "("));
    size_t score = 0;

    STRV_FOREACH(word, words)
        score +=
            strcasestr(name + strlen("tools."), word) ? 2 : strcasestr(description, word) != NULL;
    return score;
}

/* One more than is shown in full is enough to tell that too many are as good. */
static void keep_if_best(struct catalog_search *search, size_t score, const char *signature,
                         const cJSON *tool)
{
    struct buf details = { 0 };

    if (score > search->best_score)
        strv_done(&search->details);
    search->best_score = MAX(score, search->best_score);
    if (score < search->best_score || search->details.len > MAX_IN_FULL)
        return;
    buf_printf(&details, "%s\n", signature);
    catalog_add_details(&details, tool);
    strv_push(&search->details, buf_take(&details));
}

void catalog_search_add(struct catalog_search *search, const char *query, const cJSON *entry,
                        const cJSON *tools, bool is_on_branch)
{
    cleanup_strv struct strv words = { 0 };
    const cJSON *tool;

    strv_split(&words, query, " ,*_-.");
    cJSON_ArrayForEach(tool, tools) {
        const char *description = json_get_string(tool, "description") ?: "";
        cleanup_buf struct buf line = { 0 };

        add_signature(&line, entry, tool);

        size_t score = words.len ? score_of(&words, line.data, description) : 1;
        if (score && catalog_objection(entry, tool, is_on_branch)) {
            search->withheld++;
            continue;
        }
        if (!score)
            continue;
        keep_if_best(search, score, line.data, tool);
        buf_add_str(&line, ": ");
        add_cut(&line, description, strcspn(description, "\n"), SUMMARY_CHARS);
        strv_addf(&search->lines, "%0*zu%0*zu%s", RANK_LEN / 2, MAX_SCORE - score, RANK_LEN / 2,
                  search->lines.len, line.data);
    }
}

void catalog_search_print(struct catalog_search *search, struct buf *out)
{
    bool has_details = search->details.len <= MAX_IN_FULL;
    size_t count = search->lines.len;

    strv_sort(&search->lines);
    for (size_t i = 0; has_details && i < search->details.len; i++)
        buf_printf(out, "%s\n\n", search->details.items[i]);
    if (!has_details || count > search->details.len)
        for (size_t i = 0; i < MIN(count, MAX_LINES); i++)
            buf_printf(out, "%s\n", search->lines.items[i] + RANK_LEN);
    if (count > MAX_LINES)
        buf_printf(out, "%zu more match, so use other words.\n", count - MAX_LINES);
    if (!count)
        buf_add_str(out, "No tool matches. With no word, all are listed.\n");
    if (search->withheld)
        buf_printf(out, "%zu more match, but may not be called here.\n", search->withheld);
}

void catalog_search_done(struct catalog_search *search)
{
    strv_done(&search->lines);
    strv_done(&search->details);
}
