/* Ends a connection so that its peer cannot take a broken stream for a whole one. */
#pragma once

#include <stdbool.h>

/* Before close(). A TCP peer then gets a reset. */
void reset_on_close(int socket);

/* At the end of the data: whether the other half of a socket pair was closed so. */
bool was_reset(int socket);
