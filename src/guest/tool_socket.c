#include "guest/tool_socket.h"

#include "base/fd.h"
#include "guest/feed.h"
#include "guest/uplink.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

static struct tool_caller {
    uint32_t number;
    bool has_sent_all;
    struct feed reply; /* which owns the socket */
} callers[TOOL_MAX_OPEN];

static size_t caller_count;
static int listener = -1;

int tool_socket_open(void)
{
    static const struct sockaddr_un address = { AF_UNIX, TOOL_SOCKET };

    mkdir(GUEST_RUN_DIR, 0700);
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return bind(listener, (const struct sockaddr *)&address, sizeof address) < 0 ||
                   listen(listener, SOMAXCONN) < 0
               ? -errno
               : 0;
}

size_t tool_socket_watch(struct pollfd *fds)
{
    size_t kept = 0;

    if (listener < 0)
        return 0;
    for (size_t i = 0; i < caller_count; i++) {
        const struct tool_caller *caller = &callers[i];

        if (caller->reply.fd < 0)
            continue;
        fds[kept] = (struct pollfd){ caller->reply.fd, caller->reply.backlog.len ? POLLOUT : 0 };
        fds[kept].events |= caller->has_sent_all ? 0 : POLLIN;
        callers[kept++] = *caller;
    }
    caller_count = kept;
    fds[kept] = (struct pollfd){ kept < TOOL_MAX_OPEN ? listener : -1, POLLIN };
    return kept + 1;
}

static void read_request(struct tool_caller *caller)
{
    ssize_t got = uplink_send_from(FRAME_TOOL_REQUEST, caller->number, caller->reply.fd);

    caller->has_sent_all = got <= 0 && got != -EAGAIN;
}

static void accept_caller(void)
{
    static uint32_t last_number;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd < 0)
        return;
    callers[caller_count] = (struct tool_caller){ ++last_number, .reply.fd = fd };
    uplink_send(FRAME_TOOL_BEGIN, last_number, "", 0);
    read_request(&callers[caller_count++]);
}

void tool_socket_serve(const struct pollfd *fds, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++) {
        struct tool_caller *caller = &callers[i];

        if (fds[i].revents & (POLLHUP | POLLERR)) {
            uplink_send(FRAME_TOOL_CANCEL, caller->number, "", 0);
            feed_close(&caller->reply);
        } else if (fds[i].revents & POLLOUT) {
            feed_write(&caller->reply);
        } else if (fds[i].revents) {
            read_request(caller);
        }
    }
    if (count && fds[count - 1].revents)
        accept_caller();
}

void tool_socket_take(const struct frame *frame)
{
    for (size_t i = 0; i < caller_count; i++) {
        if (callers[i].number == frame->run && frame->type == FRAME_TOOL_END)
            feed_end(&callers[i].reply);
        else if (callers[i].number == frame->run)
            feed_add(&callers[i].reply, frame->payload, frame->len);
    }
}
