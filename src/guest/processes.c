#include "guest/processes.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/procfs.h"

#include <signal.h>
#include <stdio.h>

#define SIGNAL_BIT(number) (1U << ((number)-1))

struct process_list {
    struct guest_process *items; /* sorted by id */
    size_t len;
};

/* Live, parked, or killed and not yet gone; 0 for a free place. More would count as the code's. */
static pid_t interpreters[64];

/* While this is still the last id given out, there is nothing but the guest and interpreters. */
static pid_t alone_at = 1;

/* The last process id given out, or 0 where the kernel does not tell. */
static pid_t last_pid(void)
{
    static int loadavg = -1;
    char text[128];

    if (loadavg < 0)
        loadavg = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    if (loadavg < 0 || procfs_reread(loadavg, text, sizeof text) < 0)
        return 0;

    const char *field = strrchr(text, ' ');
    return field ? (pid_t)strtol(field, NULL, 10) : 0;
}

bool process_parse(const char *stat, struct guest_process *ret)
{
    /* Numbered as in proc_pid_stat(5). */
    enum {
        PARENT = 4,
        SESSION = 6,
        THREADS = 20,
        START_TIME = 22,
        IGNORED = 33
    };
    uint64_t fields[IGNORED + 1];
    const char *name_end = strrchr(stat, ')');

    if (!name_end || strlen(name_end) < strlen(") S"))
        return false;

    const char *at = name_end + strlen(") S");
    for (int i = PARENT; i <= IGNORED; i++) {
        char *end;

        fields[i] = strtoull(at, &end, 10);
        if (end == at)
            return false;
        at = end;
    }
    *ret = (struct guest_process){
        .pid = (pid_t)strtol(stat, NULL, 10),
        .parent = (pid_t)fields[PARENT],
        .session = (pid_t)fields[SESSION],
        .start_tick = fields[START_TIME],
        .ignored_signals = (uint32_t)fields[IGNORED],
        .ended = name_end[2] == 'Z' && fields[THREADS] <= 1,
    };
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    return ((const struct guest_process *)a)->pid - ((const struct guest_process *)b)->pid;
}

static void process_list_done(struct process_list *list)
{
    free(list->items);
}

static pid_t *find_interpreter(pid_t pid)
{
    ARRAY_FOREACH(place, interpreters)
        if (*place == pid)
            return place;
    return NULL;
}

/* All that are alive, but for the guest and its interpreters. */
static struct process_list list_processes(void)
{
    struct buf found = { 0 };
    cleanup_dir DIR *proc = dir_open(AT_FDCWD, "/proc");

    if (!proc)
        return (struct process_list){ 0 };
    for (const char *name; (name = dir_next(proc));) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        cleanup_buf struct buf stat = { 0 };
        struct guest_process process;
        char path[32];

        if (pid <= 1 || find_interpreter(pid))
            continue;
        snprintf(path, sizeof path, "%d/stat", pid);
        if (read_file(dirfd(proc), path, 4 * KIB, &stat) == 0 &&
            process_parse(buf_str(&stat), &process) && !process.ended)
            buf_add(&found, &process, sizeof process);
    }

    struct process_list list = { (struct guest_process *)found.data,
                                 found.len / sizeof *list.items };
    if (list.items)
        qsort(list.items, list.len, sizeof *list.items, compare_ids);
    return list;
}

/* Stands in for last_pid() under gVisor. */
static pid_t highest_pid(void)
{
    cleanup(process_list_done) struct process_list list = list_processes();

    return list.len ? list.items[list.len - 1].pid : 0;
}

struct moment processes_now(void)
{
    uint64_t per_second = sysconf(_SC_CLK_TCK);
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (struct moment){ now.tv_sec * per_second + now.tv_nsec * per_second / 1000000000,
                            last_pid() ?: highest_pid() };
}

static bool is_newer(const struct guest_process *process, struct moment moment)
{
    if (process->start_tick != moment.tick)
        return process->start_tick > moment.tick;
    return process->pid > moment.last_pid;
}

/* What a descriptor is open on, or "". */
static struct target {
    char text[32];
} target_of(pid_t pid, int fd)
{
    struct target target = { "" };
    char path[48];

    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    return readlink(path, target.text, sizeof target.text - 1) > 0 ? target : (struct target){ "" };
}

/* Whether its shell has started something since, other than the rest of its pipeline. */
static bool was_left_behind(const struct process_list *list, const struct guest_process *process)
{
    struct target output = target_of(process->pid, STDOUT_FILENO);
    struct moment started = { process->start_tick, process->pid };

    if (after_prefix(output.text, "pipe:") &&
        !streq(output.text, target_of(process->parent, STDOUT_FILENO).text))
        return false;
    for (size_t i = 0; i < list->len; i++)
        if (list->items[i].parent == process->parent && is_newer(&list->items[i], started))
            return true;
    return false;
}

/* A shell without job control gives `command &` /dev/null to read, and has it ignore the
 * keyboard's signals. Neither is sure for a compound command, and programs undo the latter. */
static bool is_background_job(const struct process_list *list, const struct guest_process *process,
                              const struct foreground_scope *scope)
{
    const uint32_t keyboard = SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT);

    if (scope->is_shell && process->parent == scope->interpreter && was_left_behind(list, process))
        return true;
    return (process->ignored_signals & keyboard) == keyboard &&
           streq(target_of(process->pid, STDIN_FILENO).text, "/dev/null");
}

/* Every ancestor counts: an earlier run's server may have started a worker a moment ago. */
static bool is_foreground(const struct process_list *list, const struct guest_process *process,
                          const struct foreground_scope *scope)
{
    for (size_t depth = 0; process && depth < list->len; depth++) {
        if (!is_newer(process, scope->began) || is_background_job(list, process, scope))
            return false;
        if (process->parent == scope->interpreter)
            return true;
        if (process->parent == 1)
            return process->session == scope->interpreter;
        process = bsearch(&(struct guest_process){ .pid = process->parent }, list->items, list->len,
                          sizeof *process, compare_ids);
    }
    return false;
}

void processes_signal_foreground(const struct foreground_scope *scope, int signal)
{
    pid_t interpreter = scope->interpreter;

    /* Stopped, it can start nothing that the list would miss. A kill must be thorough, and is
     * worth pausing the whole group for. */
    pid_t paused = signal == SIGKILL ? -interpreter : interpreter;

    kill(paused, SIGSTOP);

    cleanup(process_list_done) struct process_list list = list_processes();
    for (size_t i = 0; i < list.len; i++)
        if (is_foreground(&list, &list.items[i], scope))
            kill(list.items[i].pid, signal);

    /* The group goes on first: the kernel hangs up on one that is orphaned while stopped. */
    if (signal == SIGKILL)
        kill(paused, SIGCONT);
    kill(interpreter, signal);
    kill(interpreter, SIGCONT);
}

uint32_t processes_count(void)
{
    pid_t last = last_pid();

    if (last > 0 && last == alone_at)
        return 0;

    cleanup(process_list_done) struct process_list list = list_processes();
    alone_at = list.len == 0 ? last : 0;
    return list.len;
}

void processes_add_interpreter(pid_t pid)
{
    pid_t *place = find_interpreter(0);

    if (place)
        *place = pid;
    if (pid == alone_at + 1)
        alone_at = pid;
}

bool processes_drop_interpreter(pid_t pid)
{
    pid_t *place = find_interpreter(pid);

    if (place)
        *place = 0;
    return place;
}

void processes_sweep(void)
{
    /* One signal to all is atomic, so not even a fork bomb outruns the list. */
    kill(-1, SIGSTOP);

    cleanup(process_list_done) struct process_list list = list_processes();
    for (size_t i = 0; i < list.len; i++)
        kill(list.items[i].pid, SIGKILL);
    kill(-1, SIGCONT);
}

uint64_t process_cpu_us(pid_t pid)
{
    struct timespec used;
    clockid_t clock;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return 0;
    return timespec_us(used);
}
