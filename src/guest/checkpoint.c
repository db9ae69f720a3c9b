#include "guest/checkpoint.h"

#include "guest/bash.h"
#include "guest/node.h"
#include "guest/python.h"
#include "guest/uplink.h"

#include <errno.h>
#include <stdio.h>

#define MAX_CHECKPOINTS 8
#define MAX_NAME 64
#define MAX_EVICTED_NAMES 256

struct checkpoint {
    char name[MAX_NAME + 1];
    struct driver python; /* without a process if Python had no state */
};

static struct checkpoint table[MAX_CHECKPOINTS]; /* oldest first */
static size_t count;
static struct strv evicted; /* the latest names, to tell them from those never used */

/* The save or restore that is under way. */
static struct checkpoint_op {
    uint32_t run;
    bool is_restoring;
    char name[MAX_NAME + 1];
    struct driver copy; /* on its way */
} op = { .copy = DRIVER_NONE };

static struct checkpoint *find(const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (streq(table[i].name, name))
            return &table[i];
    return NULL;
}

static void drop(struct checkpoint *checkpoint)
{
    driver_dismiss(&checkpoint->python);
    count--;
    memmove(checkpoint, checkpoint + 1, (table + count - checkpoint) * sizeof *checkpoint);
}

static void evict(struct checkpoint *checkpoint)
{
    if (evicted.len == MAX_EVICTED_NAMES)
        strv_done(&evicted);
    strv_add_once(&evicted, checkpoint->name);
    bash_drop_checkpoint(checkpoint->name);
    drop(checkpoint);
}

uint32_t checkpoint_count_copies(void)
{
    uint32_t copies = 0;

    for (size_t i = 0; i < count; i++)
        copies += table[i].python.process.pid != 0;
    return copies;
}

void checkpoint_evict_copies(void)
{
    for (size_t i = count; i-- > 0;)
        if (table[i].python.process.pid)
            evict(&table[i]);
}

void checkpoint_note_exit(pid_t pid)
{
    for (size_t i = count; i-- > 0;) {
        if (table[i].python.process.pid == pid) {
            driver_forget(&table[i].python);
            evict(&table[i]);
        }
    }
}

static void park_copy(void)
{
    struct checkpoint *same = find(op.name);

    if (same) {
        drop(same);
    } else if (count == MAX_CHECKPOINTS) {
        uplink_notice(op.run,
                      "A session keeps the memory of %d checkpoints, so that of the oldest, %s, "
                      "was evicted.",
                      MAX_CHECKPOINTS, table[0].name);
        evict(&table[0]);
    }
    memcpy(table[count].name, op.name, sizeof op.name);
    table[count++].python = driver_take(&op.copy);
}

static enum checkpoint_status fail(const char *reason)
{
    cleanup_free char *text = xasprintf("The session's memory was not %s: %s.\n",
                                        op.is_restoring ? "restored" : "saved", reason);

    uplink_send(FRAME_STDERR, op.run, text, strlen(text));
    driver_dismiss(&op.copy);
    return CHECKPOINT_FAILED;
}

static const char *explain_copy_failure(int error)
{
    switch (error) {
    case -EPERM:
        return "that takes a new process, which this profile forbids (sandbox.subprocesses), so "
               "leave out `session` to work on files alone";
    case -EAGAIN:
        return "the sandbox is at its limit of processes, so end some and try again";
    case -ENOMEM:
        return "there is too little memory to copy Python, so free some and try again";
    default:
        return "Python could not be copied, so close files that are not needed and try again";
    }
}

static enum checkpoint_status complete(void)
{
    if ((op.is_restoring ? bash_restore_checkpoint : bash_save_checkpoint)(op.name) < 0)
        return fail("Bash's state could not be copied, so make room in /run and try again");

    if (op.is_restoring)
        python_restore(&op.copy);
    else
        park_copy();
    if (processes_count() > 0)
        uplink_notice(op.run, "Background processes are no part of a checkpoint: those that are "
                              "running go on, and a restore brings none back.");
    if (node_kernel.process->pid)
        uplink_notice(op.run, "JavaScript's variables are no part of a checkpoint, and a restore "
                              "leaves them as they are.");
    if (python_has_lost_state())
        uplink_notice(op.run, "The session's Python had ended, so this checkpoint holds none of "
                              "its variables.");
    return CHECKPOINT_DONE;
}

static enum checkpoint_status copy_from(const struct driver *original)
{
    if (!original->has_run || original->channel < 0)
        return complete();

    int r = driver_copy(original, &op.copy);
    return r < 0 ? fail(explain_copy_failure(r)) : CHECKPOINT_PENDING;
}

static enum checkpoint_status begin_restoring(void)
{
    const struct checkpoint *checkpoint = find(op.name);

    if (checkpoint)
        return copy_from(&checkpoint->python);
    if (strv_contains(&evicted, op.name))
        return fail("this checkpoint was evicted, to free memory or for newer ones, so leave out "
                    "`session` to restore the files alone");
    return fail("this session has no checkpoint of that name, so name the session that it was "
                "saved with, or leave out `session` to restore the files alone");
}

enum checkpoint_status checkpoint_begin(uint32_t run, enum run_kind kind, const struct buf *name)
{
    op.run = run;
    op.is_restoring = kind == RUN_RESTORE;
    if (name->len == 0 || name->len > MAX_NAME ||
        strspn(name->data, ALPHANUMERIC "_.-") != name->len)
        return fail("a checkpoint's name is 1 to 64 letters, digits, `_`, `.` or `-`");

    snprintf(op.name, sizeof op.name, "%s", name->data);
    return op.is_restoring ? begin_restoring() : copy_from(python_driver());
}

int checkpoint_channel(void)
{
    return op.copy.channel;
}

enum checkpoint_status checkpoint_on_readable(void)
{
    int r = driver_await_copy(&op.copy, op.run);

    if (r == -EINPROGRESS)
        return CHECKPOINT_PENDING;
    return r < 0 ? fail(explain_copy_failure(r)) : complete();
}

enum checkpoint_status checkpoint_abandon(void)
{
    return fail("it was stopped before Python had been copied, so end any busy threads and try "
                "again");
}
