#include "base/child.h"

#include "base/fd.h"
#include "base/pidfd.h"

#include <spawn.h>
#include <sys/wait.h>

struct child {
    pid_t pid;
    int pidfd;
    uv_poll_t poll;
    child_exit_fn *on_exit;
    void *data;
};

static void add_descriptors(posix_spawn_file_actions_t *actions, const struct child_spec *spec)
{
    int count = (int)spec->fd_count, spare = count;

    for (int i = 0; i < count; i++)
        spare = MAX(spare, spec->fds[i] + 1);

    /* A source that is itself among the targets steps aside before it can be overwritten. */
    for (int i = 0, aside = spare; i < count; i++)
        if (spec->fds[i] >= 0 && spec->fds[i] < i)
            posix_spawn_file_actions_adddup2(actions, spec->fds[i], aside++);
    for (int i = 0, aside = spare; i < MAX(count, 3); i++) {
        if (i >= count || spec->fds[i] < 0)
            posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(actions, spec->fds[i] < i ? aside++ : spec->fds[i], i);
    }
    posix_spawn_file_actions_addclosefrom_np(actions, MAX(count, 3));
}

int child_spawn(const struct child_spec *spec, pid_t *ret)
{
    static const char *const no_env[] = { NULL };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;

    posix_spawn_file_actions_init(&actions);
    add_descriptors(&actions, spec);

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETSIGMASK);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    int r = posix_spawn(ret, spec->path, &actions, &attributes, (char *const *)spec->argv,
                        (char *const *)(spec->env ? spec->env : no_env));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

static void on_closed(uv_handle_t *handle)
{
    struct child *child = handle->data;

    close(child->pidfd);
    free(child);
}

static void on_exited(uv_poll_t *poll, maybe_unused int status, maybe_unused int events)
{
    struct child *child = poll->data;
    int how = 0;

    child_kill(child); /* what it left in its group, while the id is still its own */
    if (waitpid(child->pid, &how, WNOHANG) == 0)
        return;
    child->pid = 0;
    uv_close((uv_handle_t *)poll, on_closed);
    if (child->on_exit)
        child->on_exit(child->data, WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how));
}

int child_start(uv_loop_t *loop, const struct child_spec *spec, child_exit_fn *on_exit, void *data,
                struct child **ret)
{
    cleanup_free struct child *child = xnew(struct child);

    int r = child_spawn(spec, &child->pid);
    if (r < 0)
        return r;

    child->pidfd = pidfd_of(child->pid);
    r = child->pidfd < 0 ? child->pidfd : uv_poll_init(loop, &child->poll, child->pidfd);
    if (r < 0) {
        child_kill(child);
        waitpid(child->pid, NULL, 0);
        close_fd(&child->pidfd);
        return r;
    }
    child->on_exit = on_exit;
    child->data = data;
    child->poll.data = child;
    uv_poll_start(&child->poll, UV_READABLE, on_exited);
    *ret = take_ptr(child);
    return 0;
}

void child_kill(struct child *child)
{
    /* Until it is reaped, its id cannot have passed to another process. */
    if (child->pid > 0)
        kill(-child->pid, SIGKILL);
}

void child_abandon(struct child *child)
{
    if (!child)
        return;
    child->on_exit = NULL;
    child_kill(child);
}

void child_release(struct child *child)
{
    if (child)
        uv_close((uv_handle_t *)&child->poll, on_closed);
}
