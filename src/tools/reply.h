/* The results that tools answer with. */
#pragma once

#include "tools/tool.h"

#define REFUSAL_PREFIX "Error: "

/* For a call that did nothing: an error with text only, which gives the cause and the fix. */
void reply_refusal(struct tool_call *call, const char *format, ...) printf_like(2);

/* A result in both forms, each complete by itself. Takes ownership of `structured`. */
cJSON *result_new(const struct toolbox *toolbox, const char *text, cJSON *structured,
                  bool is_error);

void result_add_image(cJSON *result, const struct image *image);
