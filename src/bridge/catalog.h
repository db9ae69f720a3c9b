/* Which of a server's tools code may call, and how they are found and described. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

/* Whether they are the same but for `_` in place of `-` or `.`. Returns what follows in `text`, or
 * NULL if it does not begin with `name`. */
const char *catalog_after_name(const char *text, const char *name);

/* An exact name wins. NULL if there is none. */
const cJSON *catalog_find(const cJSON *tools, const char *name);

bool catalog_is_read_only(const cJSON *tool);

/* Why code may not call it, as a static clause; or NULL. `entry` is the server's in the profile. */
const char *catalog_objection(const cJSON *entry, const cJSON *tool, bool is_on_branch);

/* The tools that best match the words of a query. Zeroed is empty. */
struct catalog_search {
    struct strv lines, details; /* for each, in short and in full */
    size_t best_score, withheld;
};

void catalog_search_add(struct catalog_search *search, const char *query, const cJSON *entry,
                        const cJSON *tools, bool is_on_branch);
void catalog_search_print(struct catalog_search *search, struct buf *out);
void catalog_search_done(struct catalog_search *search);

/* Its description, its parameters and what it returns, as help() shows them. */
void catalog_add_details(struct buf *out, const cJSON *tool);
