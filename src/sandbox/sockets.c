#include "sandbox/sockets.h"

#include "base/command.h"
#include "base/fd.h"
#include "base/pass.h"
#include "sandbox/identity.h"

#include <linux/netlink.h>
#include <sched.h>
#include <stdio.h>

#define TIMEOUT_MS 30000
#define SOCKETS_CHANNEL_FD 0
#define SOCKETS_NAMESPACE_FD 3

/* The one packet: for each family whether it has a socket. Those sockets go with it, in order. */
typedef bool sockets_packet[SANDBOX_MAX_SOCKETS];

struct sockets_job {
    struct socket_request *request;
    struct command *command;
    int channel;
};

static void abandon(struct socket_request *request)
{
    struct sockets_job *job = take_ptr(request->job);

    command_abandon(job->command);
    close(job->channel);
    free(job);
}

/* NULL, or what went wrong. */
static const char *collect(int channel, int *fds)
{
    sockets_packet is_present = { false };
    int received[SANDBOX_MAX_SOCKETS];
    size_t total = ARRAY_LEN(received);

    ssize_t len = pass_receive(channel, is_present, sizeof is_present, received, &total);
    for (size_t i = 0, next = 0; i < SANDBOX_MAX_SOCKETS; i++)
        fds[i] = is_present[i] && next < total ? received[next++] : -1;
    return len < 0 ? strerror((int)-len) : NULL;
}

static void on_done(void *data, struct command_result *result)
{
    struct sockets_job *job = data;
    struct socket_request *request = job->request;
    int fds[SANDBOX_MAX_SOCKETS];
    const char *why = command_problem(result) ?: collect(job->channel, fds);

    job->command = NULL;
    abandon(request);
    request->on_made(request, why ? NULL : fds, why);
}

int sockets_start(uv_loop_t *loop, int namespace, const int *families, size_t count,
                  struct socket_request *request)
{
    cleanup_free struct sockets_job *job = xnew(struct sockets_job);
    cleanup_strv struct strv argv = { 0 };
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    cleanup_fd int ours = ends[0];
    cleanup_fd int theirs = ends[1];

    strv_add(&argv, "codecell", "__sockets");
    for (size_t i = 0; i < count; i++)
        strv_addf(&argv, "%d", families[i]);

    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = (const char *const *)argv.items,
        .fds =
            (const int[]){
                [SOCKETS_CHANNEL_FD] = theirs, -1, -1, [SOCKETS_NAMESPACE_FD] = namespace },
        .fd_count = SOCKETS_NAMESPACE_FD + 1,
    };
    int r = command_start(loop, &spec, TIMEOUT_MS, KIB, on_done, job, &job->command);
    if (r < 0)
        return r;
    job->request = request;
    job->channel = take_fd(&ours);
    request->job = take_ptr(job);
    request->abandon = abandon;
    return 0;
}

/* From here on, in the helper. */

static int make_sockets(char **families, size_t count, struct error *err)
{
    sockets_packet is_present = { false };
    int fds[SANDBOX_MAX_SOCKETS];
    size_t made = 0;

    if (identity_join(SOCKETS_NAMESPACE_FD, CLONE_NEWNET) < 0)
        return fail_errno(err, "cannot join the sandbox's network namespace");

    for (size_t i = 0; i < MIN(count, SANDBOX_MAX_SOCKETS); i++) {
        int family = (int)strtol(families[i], NULL, 10);

        fds[made] = family == AF_NETLINK
                        ? socket(family, SOCK_RAW | SOCK_NONBLOCK, NETLINK_SOCK_DIAG)
                        : socket(family, SOCK_STREAM | SOCK_NONBLOCK, 0);
        if (fds[made] < 0 && family == AF_INET)
            return fail_errno(err, "cannot make a socket in the sandbox");
        is_present[i] = fds[made] >= 0;
        made += is_present[i];
    }
    if (pass_send(SOCKETS_CHANNEL_FD, is_present, sizeof is_present, fds, made, 0) < 0)
        return fail_errno(err, "cannot hand over sockets");
    return 0;
}

int sockets_main(int argc, char **argv)
{
    struct error err;

    int r = make_sockets(argv + 1, argc - 1, &err);
    if (r < 0)
        fputs(err.text, stderr);
    /* No exit handlers: a sandbox is waiting for this. */
    _exit(r < 0);
}
