#include "branch/holder.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/pass.h"
#include "base/pidfd.h"
#include "branch/holder_wire.h"

struct holder {
    struct child *child;
    int socket;
    uv_poll_t poll;
    int fds[HOLDER_FD_COUNT];
    char path[PATH_MAX];
    struct branch_view view;
    const struct holder_events *events;
    void *data;
};

static void on_readable(uv_poll_t *poll, maybe_unused int status, maybe_unused int events)
{
    struct holder *holder = poll->data;
    char text[sizeof holder->path] = "";
    size_t count = HOLDER_FD_COUNT;

    ssize_t len = pass_receive(holder->socket, text, sizeof text - 1, holder->fds, &count);
    if (len == -EAGAIN)
        return;
    if (count == 0) {
        const char *reason = len > 0 ? text : "the process that held the branch has died";

        uv_poll_stop(poll);
        holder->events->on_end(holder->data, len == -EMFILE ? strerror(EMFILE) : reason);
        return;
    }

    memcpy(holder->path, text, sizeof text);
    holder->view = (struct branch_view){
        .path = holder->path,
        .user_namespace = holder->fds[HOLDER_FD_USERS],
        .mount_namespace = holder->fds[HOLDER_FD_MOUNTS],
        .root = holder->fds[HOLDER_FD_VIEW],
    };
    holder->events->on_open(holder->data, &holder->view, holder->fds[HOLDER_FD_OVERLAY]);
}

/* Its socket tells the rest. */
static void on_exited(void *data, maybe_unused int exit_code)
{
    struct holder *holder = data;

    holder->child = NULL;
}

int holder_start(uv_loop_t *loop, const struct branches_options *options, const char *shelf,
                 const char *name, const struct buf *fence, const struct holder_events *events,
                 void *data, struct holder **ret)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;

    cleanup_fd int ours = pair[0], theirs = pair[1];
    cleanup_fd int fence_file = memfd_with("fence", fence->data, fence->len);
    if (fence_file < 0)
        return fence_file;

    bool copies = streq(env_value("CODECELL_OVERLAY") ?: "", "off");
    const char *argv[1 + HOLDER_ARGC + 1] = {
        "codecell",
        "__branch",
        [1 + HOLDER_SHELF] = shelf,
        [1 + HOLDER_NAME] = name,
        [1 + HOLDER_ROOT] = options->root,
        [1 + HOLDER_PROFILE] = options->profile->name,
        [1 + HOLDER_NEW_KIND] = copies ? "copy" : "overlay",
    };
    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = argv,
        .fds = (const int[]){ [HOLDER_SOCKET] = theirs, -1, STDERR_FILENO, fence_file },
        .fd_count = HOLDER_FENCE + 1,
    };
    cleanup_free struct holder *holder = xnew(struct holder);
    int r = child_start(loop, &spec, on_exited, holder, &holder->child)
                ?: uv_poll_init(loop, &holder->poll, ours);
    if (r < 0) {
        child_abandon(holder->child);
        return r;
    }

    ARRAY_FOREACH(fd, holder->fds)
        *fd = -1;
    holder->socket = take_fd(&ours);
    holder->events = events;
    holder->data = data;
    holder->poll.data = holder;
    uv_poll_start(&holder->poll, UV_READABLE, on_readable);
    *ret = take_ptr(holder);
    return 0;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void holder_free(struct holder *holder)
{
    if (!holder)
        return;
    /* These first, so that the work of unmounting falls to the child. */
    ARRAY_FOREACH(fd, holder->fds)
        close_fd(fd);
    child_abandon(holder->child);
    uv_close((uv_handle_t *)&holder->poll, on_closed);
    close(holder->socket);
}

int holder_evict(int process)
{
    return pidfd_signal(process, HOLDER_EVICT_SIGNAL);
}
