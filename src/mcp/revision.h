/* The revisions of MCP, and what each lacks of the newest. */
#pragma once

#include "base/json.h"

/* In order, so that they compare. */
enum revision {
    REVISION_NONE,
    REVISION_2024_11_05,
    REVISION_2025_03_26,
    REVISION_2025_06_18,
    REVISION_2025_11_25,
    REVISION_2026_07_28,

    /* The legacy era begins with `initialize`; in the modern one each request names a revision. */
    REVISION_LAST_LEGACY = REVISION_2025_11_25,
    REVISION_MODERN = REVISION_2026_07_28,
};

#define MCP_KEY(name) "io.modelcontextprotocol/" name

/* REVISION_NONE if `name` is unknown or NULL. */
enum revision revision_find(const char *name);
const char *revision_name(enum revision revision);

/* An array of them all, newest first. */
cJSON *revision_names(void);

bool revision_has_batches(enum revision revision);

/* Whether a client with these capabilities can show the person a form. */
bool revision_offers_forms(enum revision revision, const cJSON *capabilities);

/* These remove, in place, what the revision does not define. */
void revision_trim_tools(enum revision revision, cJSON *tools);
void revision_trim_resources(enum revision revision, cJSON *resources); /* or templates, contents */
void revision_trim_tool_result(enum revision revision, cJSON *result);
void revision_trim_progress(enum revision revision, cJSON *params);
void revision_trim_form(enum revision revision, cJSON *params);
