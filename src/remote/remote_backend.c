#include "remote/remote_backend.h"

#include <errno.h>

/* Long enough for all who were waiting to hear of it. */
#define PROBLEM_LASTS_MS 250

static void forget_problem(void *data)
{
    struct remote_backend *remote = data;

    free(take_ptr(remote->problem));
}

void remote_release(struct remote_backend *remote, const char *problem)
{
    const struct backend_options *options = &remote->backend.options;

    remote->is_held = false;
    forget_problem(remote);
    remote->problem = xstrdup_or_null(problem);
    timer_start(&remote->forget, options->loop, PROBLEM_LASTS_MS, forget_problem, remote);
    options->on_probed(options->data);
}

/* A link builds the filters that its guest loads. These are for what that passes on to code. */
int remote_prepare(struct remote_backend *remote, struct error *err)
{
    struct backend *backend = &remote->backend;

    if (remote->problem)
        return fail(err, -EIO, "%s", remote->problem);
    if (remote->is_held)
        return -EINPROGRESS;
    return backend->filters.deny.len ? 0
                                     : filters_build(backend->options.profile, false, AROUND_GUEST,
                                                     &backend->filters, err);
}

const char *remote_limit_means(const struct backend *backend, enum resource resource)
{
    static const char *const otherwise[] = {
        [RESOURCE_MEMORY] = "watchdog",
        [RESOURCE_PROCESSES] = "rlimit and watchdog",
        [RESOURCE_CPUS] = "CPU affinity",
    };

    return container_of(backend, struct remote_backend, backend)->has_cgroup[resource]
               ? "the container's cgroup"
               : otherwise[resource];
}

void remote_backend_done(struct remote_backend *remote)
{
    timer_done(&remote->forget);
    free(remote->problem);
}
