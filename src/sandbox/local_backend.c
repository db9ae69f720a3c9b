#include "sandbox/local_backend.h"

#include "base/command.h"
#include "sandbox/local_sandbox.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROBE_TIMEOUT_MS 10000

struct local_backend {
    struct backend backend;
    struct bwrap bwrap;
    struct limiter *limiter;
    struct command *probe;
    bool limiter_is_ready;
};

#define LOCAL(base) container_of(base, struct local_backend, backend)

/* Podman's seccomp filter allows all else that bubblewrap does, and is worth more than the name. */
static bool filter_forbids_naming(void)
{
    int status = 0;

    if (prctl(PR_GET_SECCOMP) != SECCOMP_MODE_FILTER)
        return false;

    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWUTS | SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(sethostname(SANDBOX_HOSTNAME, strlen(SANDBOX_HOSTNAME)) < 0);
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status != 0;
}

static void on_limiter_ready(void *data)
{
    struct backend *backend = data;

    LOCAL(backend)->limiter_is_ready = true;
    backend->options.on_probed(backend->options.data);
}

static void on_size_probed(void *data, struct command_result *result)
{
    struct backend *backend = data;

    LOCAL(backend)->probe = NULL;
    LOCAL(backend)->bwrap.can_size_tmpfs = result->exit_code == 0;
    backend->options.on_probed(backend->options.data);
}

static int probe_bwrap(struct backend *backend, struct error *err)
{
    struct local_backend *local = LOCAL(backend);

    int r = bwrap_find(backend->options.untrusted, &local->bwrap, err);
    if (r < 0)
        return r;

    backend->keeps_hostname = filter_forbids_naming();

    struct child_spec spec = { .path = local->bwrap.path, .argv = bwrap_size_probe };
    r = command_start(backend->options.loop, &spec, PROBE_TIMEOUT_MS, 0, on_size_probed, backend,
                      &local->probe);
    if (r < 0) {
        fail(err, r, "cannot start %s: %s", local->bwrap.path, strerror(-r));
        free(take_ptr(local->bwrap.path));
    }
    backend->program = local->bwrap.path;
    return r;
}

static int prepare(struct backend *backend, struct error *err)
{
    const struct profile *profile = backend->options.profile;
    struct local_backend *local = LOCAL(backend);

    if (!local->limiter)
        local->limiter = limiter_new(backend->options.loop, on_limiter_ready, backend);
    /* No child starts before this: one in our cgroup would keep it from being divided. */
    if (!local->limiter_is_ready)
        return -EINPROGRESS;

    int r = runtime_find(profile->runtime, &backend->runtime, err);
    if (r == 0 && !local->bwrap.path)
        r = probe_bwrap(backend, err);
    if (r == 0 && backend->filters.deny.len == 0) {
        bool pin_cpus = !limiter_has_cgroup(local->limiter, RESOURCE_CPUS) &&
                        profile->limits.cpus < (double)sysconf(_SC_NPROCESSORS_ONLN);
        const struct runtime_traits *traits = &backend->runtime->traits;
        enum filter_place place = traits->is_vm           ? AROUND_MONITOR
                                  : traits->loads_seccomp ? AROUND_RUNTIME
                                                          : AROUND_GUEST;

        r = filters_build(profile, pin_cpus, place, &backend->filters, err);
    }
    return r == 0 && (!system_prepare(backend->system) || local->probe) ? -EINPROGRESS : r;
}

static int start(struct backend *backend, const struct plan *plan, struct sandbox **ret,
                 int *ret_stream, struct error *err)
{
    const struct local_backend *local = LOCAL(backend);

    return local_sandbox_start(backend, &local->bwrap, local->limiter, plan, ret, ret_stream, err);
}

static const char *limit_means(const struct backend *backend, enum resource resource)
{
    if (backend->runtime->traits.is_vm)
        return resource == RESOURCE_PROCESSES ? "the guest's cgroup"
                                              : "the guest's cgroup and the machine's size";
    return limiter_means(LOCAL(backend)->limiter, resource);
}

static void free_backend(struct backend *backend)
{
    struct local_backend *local = LOCAL(backend);

    command_abandon(local->probe);
    system_free(backend->system);
    limiter_free(local->limiter);
    free(local->bwrap.path);
    free(local);
}

struct backend *local_backend_new(const struct backend_options *options)
{
    static const struct backend_ops ops = { prepare, start, limit_means, free_backend };
    struct local_backend *local = xnew(struct local_backend);

    local->backend = (struct backend){ &ops, *options };
    local->backend.system =
        system_new(options->loop, options->state_dir, options->on_probed, options->data);
    return &local->backend;
}
