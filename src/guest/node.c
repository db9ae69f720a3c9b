#include "guest/node.h"

#include "base/fd.h"
#include "guest/bash.h"
#include "guest/repl.h"

static struct repl node = { .driver = DRIVER_NONE };
static int input = -1; /* reads from its standard input */

static int start(const struct settings *settings, const struct run_spec *spec)
{
    if (!spec || repl_is_up(&node))
        return 0;

    struct spawn spawn = {
        .argv = (const char *const[]){ bash_program(), "-c", buf_str(&spec->code), NULL },
        .variable = bash_prelude,
    };
    int r = spawn_install(".sh") ?: spawn_install(".cjs");
    r = r ?: driver_start(&node.driver, settings, spawn);
    if (r < 0)
        return r;

    int writer = node.driver.process.next.ours[STDIN_FILENO];
    close_fd(&input);
    input = open(fd_path(writer).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return write_all(writer, spec->in_session ? "s" : "o", 1);
}

/* Node can receive no descriptors, so it opens a later run's pipes by name. */
static int begin(struct guest_run *run, const struct run_spec *spec)
{
    struct run_spec source = *spec;

    int r =
        node.driver.has_run ? pipes_open_named(&node.driver.process.next, GUEST_RUN_DIR, input) : 0;
    source.code = spec->source;
    return r ?: repl_begin(&node, run, &source, false);
}

static void on_exited(struct guest_run *run)
{
    repl_on_exit(&node, run);
}

static void dismiss(void)
{
    driver_dismiss(&node.driver);
}

/* Only a thread can stop a busy loop, and Node's threads get no signals. */
static void interrupt(void)
{
    driver_tell(&node.driver, "interrupt");
}

const struct kernel_ops node_kernel = {
    .name = "Node",
    .process = &node.driver.process,
    .repl = &node,
    .start = start,
    .begin = begin,
    .on_exit = on_exited,
    .dismiss = dismiss,
    .interrupt = interrupt,
};
