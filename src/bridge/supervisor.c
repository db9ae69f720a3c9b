#include "bridge/supervisor.h"

#include "base/error.h"
#include "base/pidfd.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#define AFTER_END_MS 500
#define AFTER_TERM_MS 1000
#define EXIT_CANNOT_RUN 127

int supervisor_main(int argc, char **argv)
{
    pid_t pid = argc < 3 || getpgrp() != getpid() || chdir(argv[1]) < 0 ? -1 : fork();
    int how = 0;

    if (pid == 0)
        execv(argv[2], argv + 2);
    if (pid <= 0) {
        log_error("cannot start the server: %s", strerror(errno));
        _exit(EXIT_CANNOT_RUN);
    }

    struct pollfd fds[] = { { pidfd_of(pid), POLLIN }, { STDIN_FILENO, POLLRDHUP } };
    signal(SIGTERM, SIG_IGN);
    TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), -1));
    if (!fds[1].revents && waitpid(pid, &how, 0) == pid)
        return WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how);

    /* As MCP has a client do: the end of input, then SIGTERM, then SIGKILL. */
    poll(fds, 1, AFTER_END_MS);
    kill(0, SIGTERM);
    poll(fds, 1, AFTER_TERM_MS);
    return kill(0, SIGKILL);
}
