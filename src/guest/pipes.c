#include "guest/pipes.h"

#include "base/fd.h"

#include <sys/stat.h>

int pipes_open(struct pipes *pipes)
{
    pipes_close(pipes);
    for (int i = 0; i < 3; i++) {
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0) {
            pipes_close(pipes);
            return -errno;
        }
        pipes->ours[i] = ends[i == STDIN_FILENO];
        pipes->theirs[i] = ends[i != STDIN_FILENO];
        fcntl(pipes->ours[i], F_SETFL, O_NONBLOCK);
    }
    return 0;
}

int pipes_open_named(struct pipes *pipes, const char *dir, int input)
{
    static const int flags = O_NONBLOCK | O_CLOEXEC;
    static char unread[MIB]; /* the most that a pipe holds */

    pipes_close(pipes);
    if ((read(input, unread, sizeof unread) < 0 && errno != EAGAIN) ||
        (pipes->ours[STDIN_FILENO] = open(fd_path(input).text, O_WRONLY | flags)) < 0)
        return -errno;
    for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++) {
        cleanup_free char *path = xasprintf("%s/%d", dir, i);

        unlink(path);
        if (mkfifo(path, 0600) < 0 || (pipes->ours[i] = open(path, O_RDONLY | flags)) < 0 ||
            (pipes->theirs[i] = open(path, O_WRONLY | flags)) < 0)
            return -errno;
    }
    return 0;
}

void pipes_close_theirs(struct pipes *pipes)
{
    ARRAY_FOREACH(fd, pipes->theirs)
        close_fd(fd);
}

void pipes_close(struct pipes *pipes)
{
    pipes_close_theirs(pipes);
    ARRAY_FOREACH(fd, pipes->ours)
        close_fd(fd);
}
