#include "sandbox/local_sandbox.h"

#include "base/fd.h"
#include "base/pidfd.h"
#include "sandbox/diagnosis.h"
#include "sandbox/guard.h"
#include "sandbox/sockets.h"

#define KILL_TIMEOUT_MS 1000
#define MAX_DIAGNOSTICS 400

struct local_sandbox {
    struct sandbox sandbox;
    uv_loop_t *loop;
    struct limiter *limiter;
    struct resource_group *group;
    struct identity identity;
    const char *view;
    bool has_outgrown_jail;
    struct child *runtime; /* NULL once it has exited */
    struct timer kill_timer;
    bool is_freed;   /* and waits only for the runtime to exit */
    int diagnostics; /* the runtime's and the guest's standard error */

    pid_t first_pid;            /* of the process that wrote first, as the kernel tells it */
    int guest, mounts, network; /* its pidfd and its namespaces, once it has said hello */

    struct command *guarding;
};

#define LOCAL(base) container_of(base, struct local_sandbox, sandbox)

static void pass_credentials(int fd, int enabled)
{
    setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &enabled, sizeof enabled);
}

static ssize_t read_stream(struct sandbox *sandbox, int fd, char *into, size_t room)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
    } control;
    struct msghdr message = {
        .msg_iov = &(struct iovec){ into, room },
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };

    if (LOCAL(sandbox)->first_pid)
        return read(fd, into, room);

    ssize_t got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    if (got > 0 && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_CREDENTIALS) {
        struct ucred peer;

        memcpy(&peer, CMSG_DATA(&control.header), sizeof peer);
        LOCAL(sandbox)->first_pid = peer.pid;
        pass_credentials(fd, false);
    }
    return got;
}

static int open_namespace(const struct local_sandbox *local, const char *kind)
{
    cleanup_free char *path = xasprintf("/proc/%d/ns/%s", local->first_pid, kind);
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

static int attach(struct sandbox *sandbox, struct error *err)
{
    struct local_sandbox *local = LOCAL(sandbox);

    int r = local->guest = pidfd_of(local->first_pid);
    if (r >= 0)
        r = local->mounts = open_namespace(local, "mnt");
    if (r >= 0)
        r = local->network = open_namespace(local, "net");
    if (r >= 0 && resource_group_attach(local->group, local->first_pid, err) < 0)
        return -EIO;
    /* Its id can have passed to another process only if it has died. */
    if (r >= 0)
        r = pidfd_signal(local->guest, 0);
    if (r < 0)
        return fail(err, r, "cannot take hold of the sandbox's first process: %s", strerror(-r));
    return 0;
}

static void on_guarded(void *data, struct command_result *result)
{
    struct local_sandbox *local = data;

    local->guarding = NULL;
    sandbox_note_guarded(&local->sandbox, command_problem(result));
}

static int guard(struct sandbox *sandbox, const struct guard_anchor *anchor,
                 const struct guard_paths *guards)
{
    struct local_sandbox *local = LOCAL(sandbox);

    return guard_start(local->loop, local->mounts, local->view, &local->identity, anchor, guards,
                       on_guarded, local, &local->guarding);
}

static int make_sockets(struct sandbox *sandbox, const int *families, size_t count,
                        struct socket_request *request)
{
    return sockets_start(LOCAL(sandbox)->loop, LOCAL(sandbox)->network, families, count, request);
}

/* A virtual machine has a link, which tells of code's limits. The group's are then its jail's. */
static void begin_run(struct sandbox *sandbox)
{
    resource_group_begin_run(LOCAL(sandbox)->group);
    if (sandbox->link)
        link_begin_run(sandbox->link);
}

static enum breach of_either(struct sandbox *sandbox, enum breach of_jail, enum breach of_code)
{
    LOCAL(sandbox)->has_outgrown_jail |= of_jail != BREACH_NONE;
    return of_jail ?: of_code;
}

static enum breach check(struct sandbox *sandbox)
{
    enum breach breach = resource_group_check(LOCAL(sandbox)->group);

    return sandbox->link ? of_either(sandbox, breach, link_check(sandbox->link)) : breach;
}

static enum breach end_run(struct sandbox *sandbox, struct usage *usage)
{
    struct resource_group *group = LOCAL(sandbox)->group;

    if (!sandbox->link)
        return resource_group_end_run(group, usage);
    return of_either(sandbox, resource_group_end_run(group, &(struct usage){ 0 }),
                     link_end_run(sandbox->link, usage));
}

static uint64_t measure(const struct sandbox *sandbox, enum measure what)
{
    const struct resource_group *group = LOCAL(sandbox)->group;

    if (what == MEASURE_PROCESS_RLIMIT)
        return sandbox->link ? 0 : resource_group_process_rlimit(group);
    if (what == MEASURE_SLEEP_STAMP)
        return resource_group_sleep_stamp(group);
    if (what == MEASURE_UNLINKED_BYTES)
        return resource_group_unlinked_bytes(group);
    return resource_group_scratch_bytes(group) +
           (sandbox->link ? link_usage(sandbox->link)->scratch_bytes : 0);
}

static bool survives(const struct sandbox *sandbox, enum breach breach)
{
    const struct limits *limits = &sandbox->backend->options.profile->limits;
    const struct local_sandbox *local = LOCAL(sandbox);

    if (sandbox->link)
        return !local->has_outgrown_jail && link_survives(sandbox->link, breach);

    /* An interpreter's threads survive a sweep, and would leave no room for the next call. */
    if (breach == BREACH_PROCESSES)
        return resource_group_extra_threads(local->group) <= limits->processes / 2;

    /* Files in /tmp are memory that no signal gives back. */
    return breach != BREACH_MEMORY ||
           (!sandbox->backend->runtime->traits.dies_of_oom &&
            limiter_has_cgroup(local->limiter, RESOURCE_MEMORY) &&
            resource_group_scratch_bytes(local->group) <= limits->memory / 2);
}

static void kill_runtime(void *data)
{
    struct local_sandbox *local = data;

    child_kill(local->runtime);
}

/* Killing only the guest leaves the runtime to exit once every process inside has gone. */
static void kill_processes(struct sandbox *sandbox, bool has_hung_up)
{
    struct local_sandbox *local = LOCAL(sandbox);

    if (local->guest >= 0)
        pidfd_signal(local->guest, SIGKILL);
    if (local->runtime)
        timer_start(&local->kill_timer, local->loop,
                    local->guest >= 0 || has_hung_up ? KILL_TIMEOUT_MS : 0, kill_runtime, local);
}

static void destroy(struct local_sandbox *local)
{
    timer_done(&local->kill_timer);
    close_fd(&local->diagnostics);
    close_fd(&local->guest);
    close_fd(&local->mounts);
    close_fd(&local->network);
    free(local);
}

static void free_sandbox(struct sandbox *sandbox)
{
    struct local_sandbox *local = LOCAL(sandbox);

    local->is_freed = true;
    kill_processes(sandbox, false);
    command_abandon(local->guarding);
    resource_group_free(local->group);
    if (!local->runtime)
        destroy(local);
}

static void explain_exit(const struct local_sandbox *local, int exit_code, struct error *why)
{
    char said[MAX_DIAGNOSTICS + 1];
    ssize_t len = read(local->diagnostics, said, MAX_DIAGNOSTICS);

    while (len > 0 && said[len - 1] == '\n')
        len--;
    said[MAX(len, 0)] = '\0';

    if (local->sandbox.backend->runtime->traits.is_vm &&
        local->sandbox.reached != SANDBOX_STARTING) {
        fail(why, 0, "the virtual machine %s%s%s", local->sandbox.link ? "stopped" : "did not boot",
             len > 0 ? ": " : "", said);
    } else if (local->sandbox.reached != SANDBOX_STARTING || len <= 0) {
        fail(why, 0, "the sandbox ended unexpectedly, with status %d%s%s", exit_code,
             len > 0 ? ": " : "", said);
    } else if (exit_code == LAUNCH_FAILED) {
        fail(why, 0, "%s", said);
    } else if (strstr(said, "Unknown option")) {
        fail(why, 0,
             "%s is older than bubblewrap 0.6 (%s). Upgrade it, or put a newer one first on PATH",
             local->sandbox.backend->program, said);
    } else {
        struct machine_facts facts = machine_facts_read();

        fail(why, 0, "the sandbox could not start (%s). %s", said,
             diagnose(&facts) ?: "Run `codecell doctor` for more");
    }
}

static void on_runtime_exit(void *data, int exit_code)
{
    struct local_sandbox *local = data;
    struct error why;

    local->runtime = NULL;
    if (local->is_freed) {
        destroy(local);
        return;
    }
    timer_stop(&local->kill_timer);
    kill_processes(&local->sandbox, false);
    explain_exit(local, exit_code, &why);
    sandbox_note_exit(&local->sandbox, why.text);
}

/* Returns our end of the stream. */
static int launch_runtime(struct local_sandbox *local, const struct bwrap *bwrap,
                          const struct filters *filters, const struct plan *plan)
{
    cleanup(launch_done) struct launch launch = { .plan = plan };
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    cleanup_fd int ours = ends[0], theirs = ends[1];
    pass_credentials(ours, true);

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    cleanup_fd int diagnostics = ends[1];
    local->diagnostics = ends[0];

    bwrap_command(bwrap, plan, filters, &launch);
    return launch_start(local->loop, &launch, local->group, theirs, diagnostics, on_runtime_exit,
                        local, &local->runtime)
               ?: take_fd(&ours);
}

static const struct sandbox_ops ops = {
    .read = read_stream,
    .attach = attach,
    .guard = guard,
    .make_sockets = make_sockets,
    .begin_run = begin_run,
    .check = check,
    .end_run = end_run,
    .measure = measure,
    .survives = survives,
    .kill = kill_processes,
    .free = free_sandbox,
};

int local_sandbox_start(struct backend *backend, const struct bwrap *bwrap, struct limiter *limiter,
                        const struct plan *plan, struct sandbox **ret, int *ret_stream,
                        struct error *err)
{
    const struct runtime_traits *traits = &backend->runtime->traits;
    const struct plan *outermost = plan->jail ?: plan;
    struct resource_group_options options = { outermost->limits, traits->hides_tasks,
                                              traits->inflates_cpu, plan_view(plan),
                                              outermost->fileless_pid };
    struct resource_group *group;

    int r = resource_group_new(limiter, &options, &group, err);
    if (r < 0)
        return r;

    struct local_sandbox *local = xnew(struct local_sandbox);
    *local = (struct local_sandbox){
        .sandbox.ops = &ops,
        .loop = backend->options.loop,
        .limiter = limiter,
        .group = group,
        .identity = plan->identity,
        .view = plan_view(plan),
        .diagnostics = -1,
        .guest = -1,
        .mounts = -1,
        .network = -1,
    };
    r = launch_runtime(local, bwrap, &backend->filters, plan);
    if (r < 0) {
        free_sandbox(&local->sandbox);
        return fail(err, r, "cannot start a sandbox: %s", strerror(-r));
    }
    *ret = &local->sandbox;
    *ret_stream = r;
    return 0;
}
