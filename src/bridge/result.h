/* Turns a tool's result into the reply that protocol/tool_call.h describes. */
#pragma once

#include "base/buf.h"

/* `result` is valid JSON. Returns whether the tool succeeded. */
bool result_to_reply(const char *result, size_t len, struct buf *reply);

/* The form of a reply that TOOL_PLAIN asks for. */
void result_make_plain(const char *reply, struct buf *plain);
