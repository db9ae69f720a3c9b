/* Shares an observation's budget of characters between a run's streams and its lists. */
#pragma once

#include "tools/tool.h"

/* How much text each stream has to show. */
struct demand {
    uint64_t since[STREAM_COUNT];
    size_t chars[STREAM_COUNT], total;
};

struct demand demand_of(const struct run *run, const struct run_cursor *cursor, size_t budget);

/* What a list may take: half of what is left, or all that the streams do not want. */
size_t fit_list(const cJSON *observation, const struct demand *demand, size_t budget);
/* Fills the streams in, with all that is left. */
void fit_streams(cJSON *observation, const struct toolbox *toolbox, const struct run *run,
                 const struct demand *demand, size_t budget);
