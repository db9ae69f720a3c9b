#include "remote/remote_sandbox.h"

#include "base/fd.h"
#include "base/pidfd.h"
#include "base/static_guest.h"
#include "base/utf8.h"
#include "limits/proc_sample.h"
#include "remote/guest_process.h"
#include "remote/helper.h"
#include "sandbox/guard.h"

#include <sys/socket.h>
#include <sys/sysinfo.h>

#define MAX_LINE_BYTES 600
#define QUIET_START_MS 20000

/* A fork that RLIMIT_NPROC refuses leaves no trace, so a report must show the excess first. */
#define RLIMIT_SLACK 16

struct remote_sandbox {
    struct sandbox sandbox;
    struct remote_backend *backend;
    LIST_ENTRY(remote_sandbox) link; /* among those that are leaving */
    struct identity identity;
    bool has_own_user, holds_others;
    void (*on_up)(struct remote_backend *backend);
    bool is_freed, ran_out_of_memory;

    struct child *helper; /* NULL once it has exited */
    int stream;           /* a second descriptor, by which to end it */
    int diagnostics;
    uv_poll_t poll;
    struct buf line, last_line;
    struct timer timer;

    pid_t pid;         /* of the guest, if it is a process of this machine's, */
    int guest, mounts; /* and then its pidfd and perhaps its namespace */
    struct command *guarding;
};

#define REMOTE(base) container_of(base, struct remote_sandbox, sandbox)

static const struct runtime_traits *traits_of(const struct remote_sandbox *remote)
{
    return &remote->backend->runtime.traits;
}

static void release_others(struct remote_sandbox *remote, const char *problem)
{
    if (remote->holds_others)
        remote_release(remote->backend, problem);
    remote->holds_others = false;
}

static int attach(struct sandbox *sandbox, struct error *err)
{
    struct remote_sandbox *remote = REMOTE(sandbox);
    const struct runtime_traits *traits = traits_of(remote);

    memcpy(remote->backend->has_cgroup, link_usage(sandbox->link)->has_cgroup,
           sizeof remote->backend->has_cgroup);
    if (remote->on_up)
        remote->on_up(remote->backend);
    release_others(remote, NULL);
    if (traits->copies_files)
        return 0;

    remote->guest = guest_process_find(sandbox->name, remote->identity.host_uid, &remote->pid);
    if (traits->guards_at_start)
        return 0;

    cleanup_free char *path = xasprintf("/proc/%d/ns/mnt", remote->pid);
    remote->mounts = open(path, O_RDONLY | O_CLOEXEC);
    /* Its id can have passed to another process only if it has died. */
    if (remote->mounts < 0 || pidfd_signal(remote->guest, 0) < 0)
        return fail(err, -ESRCH,
                    "the container's first process is not among those that codecell can see, so "
                    "the workspace cannot be given to it. Run codecell where the engine runs");
    return 0;
}

static void on_guarded(void *data, struct command_result *result)
{
    struct remote_sandbox *remote = data;

    remote->guarding = NULL;
    sandbox_note_guarded(&remote->sandbox, command_problem(result));
}

static int guard(struct sandbox *sandbox, const struct guard_anchor *anchor,
                 const struct guard_paths *guards)
{
    struct remote_sandbox *remote = REMOTE(sandbox);

    return guard_start(sandbox->backend->options.loop, remote->mounts, "", &remote->identity,
                       anchor, guards, on_guarded, remote, &remote->guarding);
}

static void begin_run(struct sandbox *sandbox)
{
    link_begin_run(sandbox->link);
}

static enum breach check(struct sandbox *sandbox)
{
    return link_check(sandbox->link);
}

static enum breach end_run(struct sandbox *sandbox, struct usage *usage)
{
    enum breach breach = link_end_run(sandbox->link, usage);

    return REMOTE(sandbox)->ran_out_of_memory ? BREACH_MEMORY : breach;
}

static uint64_t process_rlimit(const struct remote_sandbox *remote)
{
    const struct limits *limits = &remote->backend->backend.options.profile->limits;
    struct sysinfo machine = { 0 };

    if (link_usage(remote->sandbox.link)->has_cgroup[RESOURCE_PROCESSES])
        return 0;
    if (!remote->has_own_user)
        sysinfo(&machine);
    return limits->processes + LINK_OWN_TASKS + RLIMIT_SLACK + machine.procs;
}

static uint64_t measure(const struct sandbox *sandbox, enum measure what)
{
    const struct remote_sandbox *remote = REMOTE(sandbox);
    const struct link_usage *usage = link_usage(sandbox->link);

    if (what == MEASURE_PROCESS_RLIMIT)
        return process_rlimit(remote);
    if (what == MEASURE_SCRATCH_BYTES)
        return usage->scratch_bytes + usage->unseen_bytes;
    if (what == MEASURE_UNLINKED_BYTES)
        return 0;
    /* Code that has only a copy can have written nothing here. */
    if (traits_of(remote)->copies_files)
        return 1;
    return remote->guest >= 0 ? proc_sleep_stamp_beneath(remote->pid) : 0;
}

static bool survives(const struct sandbox *sandbox, enum breach breach)
{
    return link_survives(sandbox->link, breach);
}

static void hang_up(struct remote_sandbox *remote)
{
    if (remote->guest >= 0)
        pidfd_signal(remote->guest, SIGKILL);
    shutdown(remote->stream, SHUT_RDWR);
}

static void report_killed(void *data)
{
    struct remote_sandbox *remote = data;

    if (!remote->sandbox.has_exited)
        sandbox_note_exit(&remote->sandbox, "it was ended");
}

/* Only code that can reach our files need be waited for. */
static void kill_processes(struct sandbox *sandbox, bool has_hung_up)
{
    struct remote_sandbox *remote = REMOTE(sandbox);

    hang_up(remote);
    if (!has_hung_up && (traits_of(remote)->copies_files || !sandbox_has_guest(sandbox)))
        timer_start(&remote->timer, sandbox->backend->options.loop, 0, report_killed, remote);
}

static void on_closed(uv_handle_t *handle)
{
    struct remote_sandbox *remote = container_of(handle, struct remote_sandbox, poll);

    close_fd(&remote->diagnostics);
    close_fd(&remote->stream);
    close_fd(&remote->guest);
    close_fd(&remote->mounts);
    buf_done(&remote->line);
    buf_done(&remote->last_line);
    free(remote);
}

static void destroy(struct remote_sandbox *remote)
{
    LIST_REMOVE(remote, link);
    child_release(remote->helper);
    uv_close((uv_handle_t *)&remote->poll, on_closed);
}

static void free_sandbox(struct sandbox *sandbox)
{
    struct remote_sandbox *remote = REMOTE(sandbox);

    remote->is_freed = true;
    release_others(remote, NULL);
    hang_up(remote);
    timer_done(&remote->timer);
    command_abandon(remote->guarding);
    LIST_INSERT_HEAD(&remote->backend->leaving, remote, link);
    if (!remote->helper)
        destroy(remote);
}

/* Engines and kubectl end an error with these, which say nothing of it. */
static bool is_filler(const char *line)
{
    return !*line || strstr(line, " --help'") || after_prefix(line, "command terminated");
}

static void take_line(struct remote_sandbox *remote)
{
    cleanup_buf struct buf text = { 0 };

    utf8_add_printable(&text, buf_str(&remote->line), remote->line.len);
    buf_done(&remote->line);
    if (remote->is_freed || is_filler(buf_str(&text)))
        return;
    if (after_prefix(text.data, HELPER_NODE_LINE)) {
        free(remote->sandbox.node);
        remote->sandbox.node = xstrdup(after_prefix(text.data, HELPER_NODE_LINE));
        return;
    }
    buf_set_len(&remote->last_line, 0);
    buf_add(&remote->last_line, text.data, text.len - ends_with(text.data, "."));
    sandbox_note_progress(&remote->sandbox, remote->last_line.data);
}

static ssize_t read_diagnostics(struct remote_sandbox *remote)
{
    char bytes[4 * KIB];
    ssize_t got = read(remote->diagnostics, bytes, sizeof bytes);

    for (ssize_t i = 0; i < got; i++)
        if (bytes[i] == '\n' || bytes[i] == '\r')
            take_line(remote);
        else if (remote->line.len < MAX_LINE_BYTES)
            buf_add_char(&remote->line, bytes[i]);
    return got;
}

static void on_diagnostics(uv_poll_t *poll, maybe_unused int status, maybe_unused int events)
{
    if (read_diagnostics(container_of(poll, struct remote_sandbox, poll)) == 0)
        uv_poll_stop(poll);
}

static void on_helper_exit(void *data, int exit_code)
{
    struct remote_sandbox *remote = data;
    struct sandbox *sandbox = &remote->sandbox;
    struct error why;

    remote->helper = NULL;
    if (remote->is_freed) {
        destroy(remote);
        return;
    }
    hang_up(remote);
    for (int reads = 0; reads < 64 && read_diagnostics(remote) > 0; reads++)
        continue;
    take_line(remote);
    remote->ran_out_of_memory = exit_code == HELPER_OUT_OF_MEMORY;

    const char *said = buf_str(&remote->last_line);
    if (exit_code == HELPER_EXPLAINED || exit_code == HELPER_OUT_OF_MEMORY)
        fail(&why, 0, "%s", said);
    else if (!sandbox_has_guest(sandbox))
        fail(&why, 0, "%s could not start a sandbox from the image %s: %s",
             sandbox->backend->program, sandbox->backend->options.profile->image,
             *said ? said : "it gave no reason");
    else
        fail(&why, 0, "the connection to %s was lost%s%s", sandbox->name, *said ? ": " : "", said);
    release_others(remote, why.text);
    if (!sandbox->has_exited)
        sandbox_note_exit(sandbox, why.text);
}

static const struct sandbox_ops ops = {
    .attach = attach,
    .guard = guard,
    .begin_run = begin_run,
    .check = check,
    .end_run = end_run,
    .measure = measure,
    .survives = survives,
    .kill = kill_processes,
    .free = free_sandbox,
};

/* Podman may copy a whole image for a user namespace, without a word. */
static void on_quiet_start(void *data)
{
    struct remote_sandbox *remote = data;

    if (!remote->sandbox.progress)
        sandbox_note_progress(&remote->sandbox, "it is still being made from its image");
}

/* Returns our end of the stream. */
static int start_helper(struct remote_sandbox *remote, uv_loop_t *loop,
                        const struct remote_launch *launch)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    cleanup_fd int ours = ends[0], theirs = ends[1];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    cleanup_fd int heard = ends[0], said = ends[1];
    cleanup_fd int request = strv_to_file(launch->request);
    cleanup_fd int second = fcntl(ours, F_DUPFD_CLOEXEC, 0);
    if (request < 0 || second < 0)
        return -EMFILE;

    /* With our environment, which tells the program where its engine or cluster is. */
    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = (const char *const[]){ "codecell", launch->role, launch->name, NULL },
        .env = (const char *const *)environ,
        .fds =
            (const int[]){ [HELPER_STREAM_FD] = theirs, -1, said, [HELPER_REQUEST_FD] = request },
        .fd_count = HELPER_REQUEST_FD + 1,
    };
    int r = child_start(loop, &spec, on_helper_exit, remote, &remote->helper)
                ?: uv_poll_init(loop, &remote->poll, heard);
    if (r < 0) {
        child_abandon(remote->helper);
        return r;
    }
    uv_poll_start(&remote->poll, UV_READABLE, on_diagnostics);
    remote->diagnostics = take_fd(&heard);
    remote->stream = take_fd(&second);
    return take_fd(&ours);
}

int remote_sandbox_start(struct remote_backend *backend, const struct plan *plan,
                         const struct remote_launch *launch, struct sandbox **ret, int *ret_stream,
                         struct error *err)
{
    cleanup_free struct remote_sandbox *remote = xnew(struct remote_sandbox);

    *remote = (struct remote_sandbox){
        .sandbox.ops = &ops,
        .backend = backend,
        .identity = plan->identity,
        .has_own_user = launch->has_own_user,
        .holds_others = launch->holds_others,
        .on_up = launch->on_up,
        .guest = -1,
        .mounts = -1,
    };
    int r = start_helper(remote, backend->backend.options.loop, launch);
    if (r < 0)
        return fail(err, r, "cannot start a sandbox: %s", strerror(-r));
    timer_start(&remote->timer, backend->backend.options.loop, QUIET_START_MS, on_quiet_start,
                remote);
    backend->is_held = launch->holds_others;
    remote->sandbox.name = xstrdup(launch->name);
    *ret = &take_ptr(remote)->sandbox;
    *ret_stream = r;
    return 0;
}

char *remote_new_name(void)
{
    char id[13];

    random_id(id, sizeof id);
    return xasprintf(SANDBOX_NAME_START "%s", getpid(), id);
}

void remote_sandboxes_let_go(struct remote_backend *backend)
{
    while (!LIST_EMPTY(&backend->leaving))
        destroy(LIST_FIRST(&backend->leaving));
}
