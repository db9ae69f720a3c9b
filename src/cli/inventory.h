/* For `codecell doctor`: all that code sees of the user's files, apart from the workspace. */
#pragma once

#include "cli/checkup.h"
#include "exec/context.h"

/* A sandbox must have been started. */
void inventory_add(const struct context *context, struct checkup *checkup);
