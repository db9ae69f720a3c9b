#include "sandbox/machine.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROBE_TIMEOUT_MS 10000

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
    struct machine *machine = data;

    machine->limiter_is_ready = true;
    machine->on_probed(machine->data);
}

static void on_size_probed(void *data, struct command_result *result)
{
    struct machine *machine = data;

    machine->probe = NULL;
    machine->bwrap.can_size_tmpfs = result->exit_code == 0;
    machine->on_probed(machine->data);
}

static int probe_bwrap(struct machine *machine, struct error *err)
{
    int r = bwrap_find(machine->untrusted, &machine->bwrap, err);
    if (r < 0)
        return r;

    machine->keeps_hostname = filter_forbids_naming();

    struct child_spec spec = { .path = machine->bwrap.path, .argv = bwrap_size_probe };
    r = command_start(machine->loop, &spec, PROBE_TIMEOUT_MS, 0, on_size_probed, machine,
                      &machine->probe);
    if (r < 0) {
        fail(err, r, "cannot start %s: %s", machine->bwrap.path, strerror(-r));
        free(take_ptr(machine->bwrap.path));
    }
    return r;
}

int machine_prepare(struct machine *machine, struct error *err)
{
    if (!machine->limiter)
        machine->limiter = limiter_new(machine->loop, on_limiter_ready, machine);
    /* No child starts before this: one in our cgroup would keep it from being divided. */
    if (!machine->limiter_is_ready)
        return -EINPROGRESS;

    int r = runtime_find(machine->profile->runtime, &machine->runtime, err);
    if (r == 0 && !machine->bwrap.path)
        r = probe_bwrap(machine, err);
    if (r == 0 && machine->filters.deny.len == 0) {
        bool pin_cpus = !limiter_has_cgroup(machine->limiter, RESOURCE_CPUS) &&
                        machine->profile->limits.cpus < (double)sysconf(_SC_NPROCESSORS_ONLN);

        r = filters_build(machine->profile, pin_cpus, machine->runtime->is_nested,
                          &machine->filters, err);
    }
    return r == 0 && machine->probe ? -EINPROGRESS : r;
}

void machine_done(struct machine *machine)
{
    command_abandon(machine->probe);
    if (machine->limiter)
        limiter_free(machine->limiter);
    filters_done(&machine->filters);
    free(machine->bwrap.path);
}
