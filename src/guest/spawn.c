#include "guest/spawn.h"

#include "base/embedded.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"
#include "guest/processes.h"
#include "protocol/filter.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define OOM_SCORE "/proc/self/oom_score_adj"
#define MAX_OOM_SCORE 1000
#define NICENESS 5

/* Leaves nothing open but the run's pipes and the private descriptors. */
static int arrange_descriptors(const struct spawn *spec, const struct pipes *pipes)
{
    int count = (int)spec->private_fd_count, end = SPAWN_FIRST_PRIVATE_FD + count, aside[2];

    for (int i = 0; i < 3; i++)
        if (dup2(pipes->theirs[i], i) < 0)
            return -errno;
    for (int i = 0; i < count; i++)
        aside[i] = fcntl(spec->private_fds[i], F_DUPFD_CLOEXEC, end);
    for (int i = 0; i < count; i++)
        if (aside[i] < 0 || dup2(aside[i], SPAWN_FIRST_PRIVATE_FD + i) < 0)
            return -errno;
    return 0; /* the rest are close-on-exec */
}

static void reset_signals(bool hold_interrupts)
{
    sigset_t blocked;

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&blocked);
    if (hold_interrupts)
        sigaddset(&blocked, SIGINT);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

static int lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) < 0)
        return -errno;
    limit.rlim_cur = limit.rlim_max = MIN(value, limit.rlim_max);
    return setrlimit(resource, &limit) < 0 ? -errno : 0;
}

/* When memory runs out, the kernel should pick the code before the guest, and a parked copy, which
 * takes the highest score, before either. */
static void raise_oom_score(void)
{
    cleanup_buf struct buf own = { 0 };
    char score[24];

    /* Only a dumpable process may say so. Code can take that over, so this comes after all else. */
    prctl(PR_SET_DUMPABLE, 1);
    read_file(AT_FDCWD, OOM_SCORE, sizeof score, &own);
    snprintf(score, sizeof score, "%ld",
             (MAX(strtol(buf_str(&own), NULL, 10), 0) + MAX_OOM_SCORE) / 2);
    write_control(AT_FDCWD, OOM_SCORE, score);
}

static int confine(const struct settings *settings)
{
    const struct frame_prepare *limits = &settings->limits;

    /* The user's own work comes first. The guest keeps its priority, to answer in time. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);

    int r = lower_limit(RLIMIT_CORE, 0);
    if (r == 0 && limits->max_file_bytes > 0)
        r = lower_limit(RLIMIT_FSIZE, limits->max_file_bytes);
    if (r == 0 && limits->max_processes > 0)
        r = lower_limit(RLIMIT_NPROC, limits->max_processes);
    if (r == 0 && settings->filter.len > 0)
        r = filter_load(&settings->filter);
    if (r == 0)
        raise_oom_score();
    return r;
}

static void set_environment(const struct settings *settings, char *variable)
{
    clearenv();
    setenv("MPLBACKEND", "Agg", true);
    STRV_FOREACH(setting, &settings->env)
        putenv(setting);
    if (variable)
        putenv(variable);
}

static _Noreturn void become(const struct settings *settings, const struct spawn *spec,
                             const struct pipes *pipes)
{
    int r = arrange_descriptors(spec, pipes);

    setsid();
    reset_signals(spec->hold_interrupts);
    set_environment(settings, spec->variable);
    if (r == 0)
        r = confine(settings);
    if (r == 0)
        r = execvp(spec->argv[0], (char *const *)spec->argv) < 0 ? -errno : 0;
    log_error("cannot start %s: %s", spec->argv[0], strerror(-r));
    _exit(EXIT_CANNOT_RUN);
}

int spawn_interpreter(const struct settings *settings, const struct spawn *spec,
                      struct interpreter *ret)
{
    int r = pipes_open(&ret->next);
    if (r < 0)
        return r;

    pid_t pid = fork();
    if (pid < 0) {
        pipes_close(&ret->next);
        return -errno;
    }
    if (pid == 0)
        become(settings, spec, &ret->next);
    pipes_close_theirs(&ret->next);
    ret->pid = pid;
    processes_add_interpreter(pid);
    return 0;
}

void spawn_dismiss(struct interpreter *interpreter)
{
    if (interpreter->pid)
        kill(interpreter->pid, SIGKILL);
    interpreter->pid = 0;
    pipes_close(&interpreter->next);
}

int spawn_write_file(const char *path, const void *bytes, size_t len)
{
    unlink(path);

    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (fd < 0)
        return -errno;

    int r = write_all(fd, bytes, len);
    if (r < 0)
        unlink(path);
    return r;
}

int spawn_install(const char *suffix)
{
    mkdir(GUEST_RUN_DIR, 0700);
    for (const struct embedded *file = embedded_files; file->path; file++) {
        struct stat st;

        if (!path_within(file->path, "src/guest") || !ends_with(file->path, suffix))
            continue;

        cleanup_free char *path = path_join(GUEST_RUN_DIR, path_name(file->path));
        if (stat(path, &st) == 0 && (size_t)st.st_size == file->len)
            continue;

        int r = spawn_write_file(path, file->text, file->len);
        if (r < 0)
            return r;
    }
    return 0;
}
