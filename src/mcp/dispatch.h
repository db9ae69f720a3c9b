/* From a line to its method: JSON-RPC's envelope, batches, and the revision of each request. */
#pragma once

#include "mcp/methods.h"

void dispatch_line(struct peer *peer, const struct framed_line *line);
