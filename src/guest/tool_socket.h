/* Passes bytes between the connections to TOOL_SOCKET and the server. See protocol/tool_call.h. */
#pragma once

#include "protocol/tool_call.h"

#include <poll.h>

#define TOOL_SOCKET_MAX_FDS (1 + TOOL_MAX_OPEN)

int tool_socket_open(void);

/* Fills entries for poll() and returns how many. The second takes them back, before any other call
 * to this module. */
size_t tool_socket_watch(struct pollfd *fds);
void tool_socket_serve(const struct pollfd *fds, size_t count);

/* For FRAME_TOOL_REPLY and FRAME_TOOL_END. */
void tool_socket_take(const struct frame *frame);
