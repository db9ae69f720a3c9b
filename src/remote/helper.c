#include "remote/helper.h"

#include "base/child.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/pidfd.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

static void on_termination(maybe_unused int number)
{
    shutdown(HELPER_STREAM_FD, SHUT_RDWR);
}

void helper_begin(int argc, size_t least_words, struct strv *request)
{
    if (argc != 2 || strv_from_file(request, HELPER_REQUEST_FD) < 0 || request->len < least_words) {
        log_error("this command is for codecell's own use");
        exit(EXIT_FAILURE);
    }
    /* Its work is not done when the server has gone. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, on_termination);
    signal(SIGINT, on_termination);
    signal(SIGTERM, on_termination);
}

int helper_spawn(const struct strv *command, const int fds[static 3], struct helper_child *ret)
{
    struct child_spec spec = {
        .path = *command->items,
        .argv = (const char *const *)command->items,
        .env = (const char *const *)environ,
        .fds = fds,
        .fd_count = 3,
    };

    int r = child_spawn(&spec, &ret->pid);
    if (r < 0) {
        *ret = (struct helper_child){ 0, -1 };
        return r;
    }
    ret->pidfd = pidfd_of(ret->pid);
    return 0;
}

int helper_await(int fd, double ms)
{
    struct pollfd fds[] = { { fd, POLLIN }, { HELPER_STREAM_FD } };

    if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), (int)ms)) == 0)
        return -ETIMEDOUT;
    return fds[0].revents ? 0 : -ECANCELED;
}

int helper_reap(struct helper_child *child, int grace_ms)
{
    int status = SIGKILL;

    if (!child->pid)
        return status;
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ child->pidfd, POLLIN }, 1, grace_ms)) <= 0)
        kill(-child->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
    close_fd(&child->pidfd);
    child->pid = 0;
    return status;
}
