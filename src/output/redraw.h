/* Tells a progress bar's next state from data that a carriage return has written over. */
#pragma once

#include "base/util.h"

/* Whether `old` had anything that `new` lacks, besides numbers, their units and bars. Both are
 * valid UTF-8. It takes linear time. */
bool redraw_loses_data(const char *old, const char *new, bool is_only_redraw);
