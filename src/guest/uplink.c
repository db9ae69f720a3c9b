#include "guest/uplink.h"

#include "base/fd.h"

#include <stdarg.h>
#include <stdio.h>

#define FLUSH_AT (64 * KIB)

static struct buf unsent;
static size_t deferred_bytes; /* of those */
static int out = UPLINK_FD;

void uplink_use(int fd)
{
    out = fd;
    fcntl(out, F_SETFL, 0);
}

void uplink_flush(void)
{
    if (unsent.len == 0)
        return;
    if (write_all(out, unsent.data, unsent.len) < 0)
        _exit(EXIT_SUCCESS);
    buf_set_len(&unsent, 0);
    deferred_bytes = 0;
}

void uplink_flush_urgent(void)
{
    if (unsent.len > deferred_bytes)
        uplink_flush();
}

void uplink_send_later(enum frame_type type, uint32_t run)
{
    frame_add(&unsent, type, run, "", 0);
    deferred_bytes += sizeof(struct frame_header);
}

void uplink_send(enum frame_type type, uint32_t run, const void *payload, size_t len)
{
    frame_add(&unsent, type, run, payload, len);
    if (unsent.len >= FLUSH_AT)
        uplink_flush();
}

void uplink_notice(uint32_t run, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    uplink_send(FRAME_NOTICE, run, text, strlen(text));
}

ssize_t uplink_send_from(enum frame_type type, uint32_t run, int fd)
{
    struct frame_header header = { type, run };
    char *room = buf_reserve(&unsent, sizeof header + FRAME_MAX_PAYLOAD);
    ssize_t got = read(fd, room + sizeof header, FRAME_MAX_PAYLOAD);

    if (got <= 0)
        return got < 0 ? -errno : 0;
    header.len = got;
    memcpy(room, &header, sizeof header);
    buf_set_len(&unsent, unsent.len + sizeof header + got);
    if (unsent.len >= FLUSH_AT)
        uplink_flush();
    return got;
}
