#include "bridge/catalog.h"

#include <criterion/criterion.h>

TestSuite(catalog, .timeout = 120);

static void add_tool(cJSON *tools, const char *name)
{
    cJSON *tool = cJSON_CreateObject();

    cJSON_AddStringToObject(tool, "name", name);
    cJSON_AddItemToArray(tools, tool);
}

Test(catalog, the_best_match_comes_first_however_late_it_is_listed)
{
    cleanup_json cJSON *servers = cJSON_Parse("{\"s\": {\"tools\": [\"*\"]}}");
    cleanup_json cJSON *tools = cJSON_CreateArray();
    cleanup(catalog_search_done) struct catalog_search search = { 0 };
    cleanup_buf struct buf text = { 0 };

    for (int i = 0; i < 70; i++) {
        cleanup_free char *name = xasprintf("get_thing%d", i);

        add_tool(tools, name);
    }
    add_tool(tools, "get_comments");
    catalog_search_add(&search, "get comments", servers->child, tools, false);
    catalog_search_print(&search, &text);
    cr_expect(strstr(text.data, "\ntools.s.get_comments(): \ntools.s.get_thing0(): \n"), "%s",
              text.data);
    cr_expect(strstr(text.data, "\n11 more match"));
}
