/* Frames on their way to the server. They are gathered so that a short run costs one write. That
 * write blocks, which is what slows code down to the pace of the server. */
#pragma once

#include "protocol/frame.h"

#define UPLINK_FD 0

/* For a stream that is two pipes: writes to this one instead. */
void uplink_use(int fd);

void uplink_send(enum frame_type type, uint32_t run, const void *payload, size_t len);
void uplink_notice(uint32_t run, const char *format, ...) printf_like(2);

/* A frame without a payload, which is not worth a write of its own: see uplink_flush_urgent(). */
void uplink_send_later(enum frame_type type, uint32_t run);

/* Makes a frame of one read from `fd`. Returns its length, 0 at end of file, or -errno. */
ssize_t uplink_send_from(enum frame_type type, uint32_t run, int fd);

/* These exit, and so end the sandbox, if the server has gone. The second does nothing if all that
 * waits was to be sent later. */
void uplink_flush(void);
void uplink_flush_urgent(void);
