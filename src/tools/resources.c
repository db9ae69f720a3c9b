/* Saved output as resources: run://RUN/STREAM, and ?line=N&column=N for the parts after the first.
 */
#include "tools/tool.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_LISTED 100

static void add_resource(cJSON *list, const struct run *run, enum stream stream)
{
    cleanup_free char *uri = xasprintf("run://%s/%s", run->id, stream_name(stream));
    cleanup_free char *name = xasprintf("%s of run %s", stream_name(stream), run->id);
    cJSON *resource = cJSON_CreateObject();

    cJSON_AddStringToObject(resource, "uri", uri);
    cJSON_AddStringToObject(resource, "name", name);
    cJSON_AddStringToObject(resource, "mimeType", "text/plain");
    cJSON_AddItemToArray(list, resource);
}

cJSON *toolbox_list_resources(struct toolbox *toolbox)
{
    cJSON *list = cJSON_CreateArray();
    const struct run *run = NULL;
    size_t count = 0;

    while ((run = engine_next_run(toolbox->engine, run)))
        for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
            if (output_count(run->streams[stream], 0, 1) && count++ < MAX_LISTED)
                add_resource(list, run, stream);
    return list;
}

cJSON *toolbox_list_resource_templates(maybe_unused struct toolbox *toolbox)
{
    cJSON *list = cJSON_CreateArray();

    cJSON_AddItemToArray(list, json_embedded("schemas/output_resource.json"));
    return list;
}

static bool parse_query(const char *query, int64_t *line, uint64_t *column)
{
    int end = 0;

    sscanf(query, "?line=%" SCNd64 "%n&column=%" SCNu64 "%n", line, &end, column, &end);
    return !query[end];
}

cJSON *toolbox_read_resource(struct toolbox *toolbox, const char *uri)
{
    char id[32], name[16];
    enum stream stream;
    int64_t line = 1;
    uint64_t column = 0;
    int end = 0;

    if (sscanf(uri, "run://%31[a-z0-9]/%15[a-z]%n", id, name, &end) != 2 ||
        !stream_by_name(name, &stream) || !parse_query(uri + end, &line, &column))
        return NULL;

    const struct run *run = engine_find_run(toolbox->engine, id);
    if (!run)
        return NULL;

    cleanup(page_done) struct page page = { 0 };
    output_read_from(run->streams[stream], line ?: 1, column, 0, OUTPUT_MAX_BUDGET, &page);
    if (page.notice && !page.rest_column)
        buf_printf(&page.text, "[%s]\n", page.notice);
    if (page.rest_column)
        buf_printf(&page.text, "\n[continued at %.*s?line=%" PRId64 "&column=%" PRIu64 "]\n", end,
                   uri, line, page.rest_column);
    else if (page.next_line)
        buf_printf(&page.text, "[continued at %.*s?line=%" PRIu64 "]\n", end, uri, page.next_line);

    cJSON *contents = cJSON_CreateArray(), *part = cJSON_CreateObject();
    cJSON_AddStringToObject(part, "uri", uri);
    cJSON_AddStringToObject(part, "mimeType", "text/plain");
    cJSON_AddStringToObject(part, "text", buf_str(&page.text));
    cJSON_AddItemToArray(contents, part);
    return contents;
}
