/* Serves one runner's calls to the tools of other MCP servers, whose frames are hostile. */
#pragma once

#include "exec/run_audit.h"
#include "sandbox/channel.h"

/* The owner sets the first two, and the rest are zeroed. */
struct tool_calls {
    struct context *context;
    struct run_audit *audit;

    struct channel *channel;
    struct run *run; /* whose code is going, or NULL */
    unsigned made;   /* by that run */
    LIST_HEAD(, tool_call_from_code) open;
    size_t open_count, request_bytes;
};

/* Calls can be made between these two. Ending cancels those that are open, and is harmless if
 * repeated. */
void tool_calls_begin_run(struct tool_calls *calls, struct run *run);
void tool_calls_end_run(struct tool_calls *calls);

/* For the frames from FRAME_TOOL_BEGIN on. False if no guest of ours would have sent it. */
bool tool_calls_take(struct tool_calls *calls, struct channel *channel, const struct frame *frame);
