#include "guest/foreground.h"

#include "base/clock.h"
#include "base/fd.h"
#include "guest/bash.h"
#include "guest/checkpoint.h"
#include "guest/node.h"
#include "guest/python.h"
#include "guest/repl.h"
#include "guest/run_output.h"
#include "guest/uplink.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#define COUNT_TASKS_MS 100

/* How long output may trail a script's exit, as that of `exec > >(tee log)` does. */
#define LINGER_MS 50

static const struct kernel_ops *const kernels[KERNEL_COUNT] = {
    [KERNEL_PYTHON] = &python_kernel,
    [KERNEL_BASH] = &bash_kernel,
    [KERNEL_NODE] = &node_kernel,
};

/* One that fails to start is tried again by the run that needs it, which can report why. */
static void get_ready(struct foreground *foreground, enum kernel which)
{
    const struct kernel_ops *kernel = kernels[which];

    if (kernel->repl && kernel->repl->driver.has_run)
        driver_prepare_next(&kernel->repl->driver);
    else if (foreground->settings.limits.kernels & (1U << which))
        kernel->start(&foreground->settings, NULL);
}

void foreground_prepare(struct foreground *foreground)
{
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT; kernel++)
        get_ready(foreground, kernel);

    /* Only the first Python preloads: a module may be what ended it. */
    strv_done(&foreground->settings.preload);
    foreground->settings.limits.withholds_user_site = false;
}

static uint64_t microseconds(struct timeval time)
{
    return time.tv_sec * UINT64_C(1000000) + time.tv_usec;
}

static void charge_usage(struct guest_run *run, const struct rusage *usage)
{
    guest_run_charge(run, microseconds(usage->ru_utime) + microseconds(usage->ru_stime),
                     usage->ru_maxrss);
}

static void kill_everything(struct foreground *foreground)
{
    struct rusage usage;

    kill(-1, SIGKILL);
    for (pid_t pid; (pid = wait4(-1, NULL, __WALL, &usage)) > 0;)
        if (!processes_drop_interpreter(pid))
            charge_usage(&foreground->run, &usage);
    ARRAY_FOREACH(kernel, kernels)
        (*kernel)->dismiss();
}

/* The count goes to the server, which takes it for a breach of the limit. */
static void kill_if_at_process_limit(struct foreground *foreground)
{
    struct sysinfo totals;

    if (!foreground->counts_tasks || sysinfo(&totals) < 0 ||
        totals.procs < foreground->settings.limits.max_processes)
        return;
    foreground->run.done.processes_left = totals.procs;
    kill(-1, SIGKILL);
}

static void finish(struct foreground *foreground)
{
    struct guest_run *run = &foreground->run;

    kill_if_at_process_limit(foreground);
    run->done.processes_left = run->done.processes_left ?: processes_count();
    run->done.parked_copies = checkpoint_count_copies();
    if (!run->in_session && run->done.processes_left > 0)
        kill_everything(foreground);
    if (run->kernel && run->kernel->repl)
        repl_end(run->kernel->repl, run);
    run->done.cpu_us -= MIN(run->done.cpu_us, run->cpu_before_us);
    run_output_drain(run->number);
    if (foreground->before_done)
        foreground->before_done(run);
    uplink_send(FRAME_DONE, run->number, &run->done, sizeof run->done);
    if (run->in_session)
        run_output_report_closing(run->number);
    uplink_flush();

    feed_close(&foreground->input);
    for (enum kernel kernel = 0; kernel < KERNEL_COUNT && run->in_session; kernel++)
        if (run->kernel == kernels[kernel] || run->kind == RUN_RESTORE)
            get_ready(foreground, kernel);
    *run = (struct guest_run){ 0 };
}

static int begin(struct foreground *foreground, const struct run_spec *spec)
{
    struct guest_run *run = &foreground->run;

    int r = run->kernel->start(&foreground->settings, spec);
    if (r < 0)
        return r;

    run->began = processes_now();
    run->cpu_before_us = process_cpu_us(run->kernel->process->pid);
    r = run->kernel->begin(run, spec);

    /* No run follows this one, and code could take over an idle interpreter to outlast it. */
    ARRAY_FOREACH(other, kernels)
        if (*other != run->kernel && !run->in_session)
            (*other)->dismiss();
    return r;
}

static void refuse(struct foreground *foreground, int error)
{
    struct guest_run *run = &foreground->run;
    cleanup_free char *text =
        xasprintf("codecell: cannot start %s: %s\n", run->kernel->name, strerror(-error));

    uplink_send(FRAME_STDERR, run->number, text, strlen(text));
    run->done.exit_code = EXIT_CANNOT_RUN;
    finish(foreground);
}

static void follow_checkpoint(struct foreground *foreground, enum checkpoint_status status)
{
    if (status == CHECKPOINT_FAILED)
        foreground->run.done.exit_code = EXIT_FAILURE;
    if (status != CHECKPOINT_PENDING)
        finish(foreground);
}

void foreground_start(struct foreground *foreground, uint32_t number, struct frame_start start,
                      const struct run_spec *spec)
{
    foreground->run = (struct guest_run){
        .number = number,
        .kind = start.kind,
        .kernel = start.kind == RUN_CODE ? kernels[start.kernel] : NULL,
        .in_session = spec->in_session,
    };
    if (start.kind != RUN_CODE) {
        follow_checkpoint(foreground, checkpoint_begin(number, start.kind, &spec->code));
        return;
    }

    int r = begin(foreground, spec);
    if (r < 0) {
        refuse(foreground, r);
        return;
    }

    int *ours = kernels[start.kernel]->process->next.ours;
    foreground->input = (struct feed){ .fd = take_fd(&ours[STDIN_FILENO]) };
    if (start.flags & START_NO_INPUT)
        feed_end(&foreground->input);
    run_output_add(take_fd(&ours[STDOUT_FILENO]), FRAME_STDOUT, number);
    run_output_add(take_fd(&ours[STDERR_FILENO]), FRAME_STDERR, number);
}

void foreground_signal(struct foreground *foreground, int signal)
{
    struct guest_run *run = &foreground->run;
    const struct kernel_ops *kernel = run->kernel;

    if (!kernel) {
        follow_checkpoint(foreground, checkpoint_abandon());
        return;
    }
    if (!kernel->process->pid)
        return;
    if (signal == SIGKILL)
        run->killed = true;
    else if (kernel->interrupt)
        kernel->interrupt();
    processes_signal_foreground(
        &(struct foreground_scope){ kernel->process->pid, kernel->is_shell, run->began }, signal);
}

void foreground_read_copy(struct foreground *foreground)
{
    follow_checkpoint(foreground, checkpoint_on_readable());
}

static struct guest_run *run_of(struct foreground *foreground, const struct kernel_ops *kernel)
{
    return foreground->run.kernel == kernel ? &foreground->run : NULL;
}

int foreground_kernel_channel(enum kernel kernel)
{
    return kernels[kernel]->repl ? kernels[kernel]->repl->driver.channel : -1;
}

void foreground_read_kernel(struct foreground *foreground, enum kernel kernel)
{
    enum driver_event event =
        repl_on_readable(kernels[kernel]->repl, run_of(foreground, kernels[kernel]));

    if (event == DRIVER_GARBLED)
        foreground_signal(foreground, SIGKILL);
    else if (event == DRIVER_DONE)
        finish(foreground);
}

static void on_kernel_exit(struct foreground *foreground, const struct kernel_ops *kernel,
                           int status, const struct rusage *usage)
{
    struct guest_run *run = run_of(foreground, kernel);

    kernel->on_exit(run);
    if (!run)
        return;

    charge_usage(run, usage);
    run->done.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    run->linger_until = now_ms() + LINGER_MS;
    feed_close(&foreground->input);
    run_output_drain(run->number);
}

void foreground_reap(struct foreground *foreground)
{
    struct guest_run *run = &foreground->run;
    struct rusage usage;
    int status;

    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
        bool was_interpreter = processes_drop_interpreter(pid);

        checkpoint_note_exit(pid);
        ARRAY_FOREACH(kernel, kernels)
            if (pid == (*kernel)->process->pid)
                on_kernel_exit(foreground, *kernel, status, &usage);
        if (!was_interpreter && run->number && (!run->in_session || run->killed))
            charge_usage(run, &usage); /* otherwise it may well be an earlier run's */
    }
}

int foreground_settle(struct foreground *foreground)
{
    const struct guest_run *run = &foreground->run;

    if (run->linger_until == 0) {
        if (!run->number || !foreground->counts_tasks)
            return -1;
        kill_if_at_process_limit(foreground);
        return COUNT_TASKS_MS;
    }

    double left = run->linger_until - now_ms();
    if (left > 0 && run_output_is_open(run->number))
        return (int)left + 1;
    finish(foreground);
    return -1;
}
