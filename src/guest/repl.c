#include "guest/repl.h"

#include "guest/uplink.h"

#include <signal.h>

static void forget(struct repl *repl)
{
    repl->has_lost_state |= repl->driver.has_run;
    driver_forget(&repl->driver);
}

bool repl_is_up(struct repl *repl)
{
    /* One that can no longer be spoken to is as good as dead. */
    if (repl->driver.process.pid && repl->driver.channel < 0) {
        kill(repl->driver.process.pid, SIGKILL);
        forget(repl);
    }
    return repl->driver.process.pid;
}

int repl_begin(struct repl *repl, struct guest_run *run, const struct run_spec *spec,
               bool passes_pipes)
{
    run->cpu_before_us += repl->driver.last.children_cpu_us;
    repl->children_peak_before_kib = repl->driver.last.children_peak_kib;
    return driver_begin(&repl->driver, spec, passes_pipes);
}

void repl_on_exit(struct repl *repl, struct guest_run *run)
{
    driver_receive(&repl->driver, run ? run->number : 0);
    if (run && !run->in_session)
        driver_forget(&repl->driver);
    else
        forget(repl);
}

enum driver_event repl_on_readable(struct repl *repl, struct guest_run *run)
{
    enum driver_event event = driver_receive(&repl->driver, run ? run->number : 0);
    const struct packet_done *last = &repl->driver.last;

    if (run && event == DRIVER_GARBLED) {
        uplink_notice(run->number,
                      "%s was stopped because the code wrote to descriptor %d, over which it "
                      "reports results. Leave that descriptor alone.",
                      run->kernel->name, SPAWN_FIRST_PRIVATE_FD + 1);
        return DRIVER_GARBLED;
    }
    /* If a kill is on its way, the run is to end with the process and say what was lost. */
    if (!run || event != DRIVER_DONE || !run->in_session || run->killed)
        return DRIVER_QUIET;

    bool is_new_peak = last->children_peak_kib > repl->children_peak_before_kib;
    guest_run_charge(run, process_cpu_us(repl->driver.process.pid), last->peak_kib);
    guest_run_charge(run, last->children_cpu_us, is_new_peak ? last->children_peak_kib : 0);
    run->done.exit_code = last->exit_code;
    return DRIVER_DONE;
}

void repl_interrupt(struct repl *repl)
{
    repl->is_interrupted = true;
    driver_mark_interrupted(true);
}

void repl_end(struct repl *repl, struct guest_run *run)
{
    if (repl->has_lost_state)
        run->done.flags |= DONE_STATE_LOST;
    if (repl->is_interrupted)
        driver_mark_interrupted(false);
    repl->has_lost_state = repl->is_interrupted = false;
    pipes_close_theirs(&repl->driver.process.next);
}
