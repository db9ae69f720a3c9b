/* What the model is told that it cannot guess, for the profile in force. */
#pragma once

#include "tools/tool.h"

/* These write the descriptions, defaults and bounds that depend on the profile. */
void describe_execute_code(const struct toolbox *toolbox, cJSON *definition);
void describe_effects(const struct toolbox *toolbox, cJSON *definition); /* the hints alone */
void describe_history(const struct toolbox *toolbox, cJSON *definition);

/* Appends "reaches only", and what the proxy does. */
void describe_reach(struct buf *text, const struct context *context);
