#include "guest/python.h"

#include "guest/repl.h"

#include <errno.h>

#define DRIVER GUEST_RUN_DIR "/codecell_driver.py"

static struct repl python = { .driver = DRIVER_NONE };

/* See codecell_user_site.py. */
static char no_user_site[] = "PYTHONUSERBASE=" GUEST_RUN_DIR "/none";

static int start(const struct settings *settings, maybe_unused const struct run_spec *spec)
{
    cleanup_strv struct strv argv = { 0 };

    if (repl_is_up(&python))
        return 0;
    if (!settings->python)
        return -ENOENT;

    /* -u is for C's stdio, which the driver could not flush. It buffers its own streams. */
    strv_add(&argv, settings->python, "-u", DRIVER);
    strv_add_all(&argv, &settings->preload);

    struct spawn spawn = {
        .argv = (const char *const *)argv.items,
        .variable = settings->limits.withholds_user_site ? no_user_site : NULL,
        .hold_interrupts = true,
    };
    return spawn_install(".py") ?: driver_start(&python.driver, settings, spawn);
}

static int begin(struct guest_run *run, const struct run_spec *spec)
{
    struct pipes *pipes = &python.driver.process.next;

    /* The first run uses the pipes that the process was started with. */
    int r = pipes->ours[0] < 0 ? pipes_open(pipes) : 0;
    r = r ?: repl_begin(&python, run, spec, python.driver.has_run);
    pipes_close_theirs(pipes);
    return r;
}

static void on_exited(struct guest_run *run)
{
    repl_on_exit(&python, run);
}

static void dismiss(void)
{
    driver_dismiss(&python.driver);
}

static void interrupt(void)
{
    repl_interrupt(&python);
}

const struct kernel_ops python_kernel = {
    .name = "Python",
    .process = &python.driver.process,
    .repl = &python,
    .start = start,
    .begin = begin,
    .on_exit = on_exited,
    .dismiss = dismiss,
    .interrupt = interrupt,
};

const struct driver *python_driver(void)
{
    return &python.driver;
}

bool python_has_lost_state(void)
{
    return python.has_lost_state;
}

void python_restore(struct driver *copy)
{
    python.has_lost_state = false;
    /* One that has run nothing is as good as a new one. */
    if (copy->process.pid || python.driver.has_run) {
        driver_dismiss(&python.driver);
        python.driver = driver_take(copy);
    }
}
