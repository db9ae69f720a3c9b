#include "guest/bash.h"

#include "base/fd.h"
#include "guest/uplink.h"

#include <stdio.h>
#include <sys/stat.h>

/* Short, because it starts each of Bash's error messages. */
#define SCRIPT "/run/script"

#define CHECKPOINT GUEST_RUN_DIR "/checkpoint.%s"

/* Shared with prelude.sh and session.sh. */
#define VARIABLES GUEST_RUN_DIR "/variables"
#define STATE GUEST_RUN_DIR "/state"
#define NEW_STATE GUEST_RUN_DIR "/state.new"
#define STATE_END "\n# whole\n"
#define NOTICE GUEST_RUN_DIR "/notice"
#define USES_GIT_GREP GUEST_RUN_DIR "/uses-git-grep"

static struct interpreter bash = { .next = PIPES_CLOSED };

char bash_prelude[] = "BASH_ENV=" GUEST_RUN_DIR "/prelude.sh";

const char *bash_program(void)
{
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "bash";
}

static int start(const struct settings *settings, maybe_unused const struct run_spec *spec)
{
    if (bash.pid)
        return 0;

    int r = spawn_install(".sh");
    if (r < 0)
        return r;

    /* Bash opens its script only after the prelude, which waits for begin(). */
    const struct spawn spawn = {
        .argv = (const char *const[]){ bash_program(), SCRIPT, NULL },
        .variable = bash_prelude,
    };
    return spawn_interpreter(settings, &spawn, &bash);
}

static int begin(maybe_unused struct guest_run *run, const struct run_spec *spec)
{
    const struct buf *variables = &spec->variables;
    const char *mode =
        variables->len ? (spec->in_session ? "S" : "O") : (spec->in_session ? "s" : "o");

    int r = spawn_write_file(SCRIPT, buf_str(&spec->code), spec->code.len);
    if (r == 0 && spec->source_path)
        r = spawn_write_file(spec->source_path, buf_str(&spec->source), spec->source.len);
    if (r == 0 && strstr(strstr(buf_str(&spec->code), "git ") ?: "", " grep "))
        r = spawn_write_file(USES_GIT_GREP, "", 0);
    if (r == 0 && variables->len)
        r = spawn_write_file(VARIABLES, variables->data, variables->len);
    if (r < 0)
        return r;

    /* If Bash has died, the run ends as it is reaped, and shows what it said. */
    r = write_all(bash.next.ours[STDIN_FILENO], mode, 1);
    return r == -EPIPE ? 0 : r;
}

static bool is_whole(const char *path)
{
    cleanup_fd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char end[sizeof STATE_END] = "";
    const off_t len = sizeof end - 1;
    struct stat st;

    return fd >= 0 && fstat(fd, &st) == 0 && pread(fd, end, len, st.st_size - len) == len &&
           streq(end, STATE_END);
}

static void pass_on_notice(uint32_t run)
{
    cleanup_fd int fd = open(NOTICE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return;
    uplink_send_from(FRAME_NOTICE, run, fd);
    unlink(NOTICE);
}

/* Makes the state that a run saved the next one's. False, leaving the earlier state, if it saved
 * none or only part. */
static bool keep_state(uint32_t run)
{
    pass_on_notice(run);
    chmod(NEW_STATE, 0600); /* whatever the code's umask */
    if (is_whole(NEW_STATE) && rename(NEW_STATE, STATE) == 0)
        return true;
    unlink(NEW_STATE);
    return false;
}

static void on_exited(struct guest_run *run)
{
    pipes_close(&bash.next);
    bash.pid = 0;
    if (run && run->in_session && !keep_state(run->number))
        run->done.flags |= DONE_STATE_UNSAVED;
}

static void dismiss(void)
{
    spawn_dismiss(&bash);
}

const struct kernel_ops bash_kernel = {
    .name = "Bash",
    .is_shell = true,
    .process = &bash,
    .start = start,
    .begin = begin,
    .on_exit = on_exited,
    .dismiss = dismiss,
};

/* A state is replaced but never rewritten, so a link is as good as a copy. No file is a state too.
 */
static int copy_state(const char *from, const char *to)
{
    unlink(NEW_STATE);
    if (link(from, NEW_STATE) < 0)
        return errno == ENOENT && (unlink(to) == 0 || errno == ENOENT) ? 0 : -errno;

    int r = rename(NEW_STATE, to) < 0 ? -errno : 0;
    unlink(NEW_STATE); /* which is still there if both were links to one file */
    return r;
}

int bash_save_checkpoint(const char *name)
{
    cleanup_free char *path = xasprintf(CHECKPOINT, name);

    return copy_state(STATE, path);
}

int bash_restore_checkpoint(const char *name)
{
    cleanup_free char *path = xasprintf(CHECKPOINT, name);

    dismiss();
    return copy_state(path, STATE);
}

void bash_drop_checkpoint(const char *name)
{
    cleanup_free char *path = xasprintf(CHECKPOINT, name);

    unlink(path);
}
