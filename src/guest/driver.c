#include "guest/driver.h"

#include "base/fd.h"
#include "base/pass.h"
#include "guest/processes.h"
#include "guest/uplink.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define INTERRUPT_MARK GUEST_RUN_DIR "/interrupted"

/* More than the socket can hold, so that one call gets all that a dead driver left. */
#define MAX_PACKETS_AT_ONCE 1024

/* Returns the driver's end of the channel, or -errno. */
static int open_channel(struct driver *driver)
{
    cleanup_fd int code_file = memfd_create("code", MFD_CLOEXEC);
    int ends[2];

    if (code_file < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    driver->code_file = take_fd(&code_file);
    driver->channel = ends[0];
    return ends[1];
}

int driver_start(struct driver *driver, const struct settings *settings, struct spawn spawn)
{
    cleanup_fd int theirs = open_channel(driver);

    if (theirs < 0)
        return theirs;
    spawn.private_fds = (const int[]){ driver->code_file, theirs };
    spawn.private_fd_count = 2;

    int r = spawn_interpreter(settings, &spawn, &driver->process);
    if (r < 0)
        driver_forget(driver);
    return r;
}

void driver_tell(const struct driver *driver, const char *word)
{
    send(driver->channel, word, strlen(word), MSG_DONTWAIT | MSG_NOSIGNAL);
}

int driver_begin(struct driver *driver, const struct run_spec *spec, bool passes_pipes)
{
    cleanup_buf struct buf request = { 0 };

    ssize_t written = pwrite(driver->code_file, buf_str(&spec->code), spec->code.len, 0);
    if (written != (ssize_t)spec->code.len)
        return written < 0 ? -errno : -ENOMEM;

    buf_printf(&request, "%s %zu ", spec->in_session ? "session" : "script", spec->code.len);
    buf_add(&request, buf_str(&spec->variables), spec->variables.len);

    int r = pass_send(driver->channel, request.data, request.len, driver->process.next.theirs,
                      passes_pipes ? 3 : 0, MSG_DONTWAIT);
    driver->has_run = true;

    /* Without a driver to take it, the run ends as the process does, and shows what it said. */
    if (r < 0)
        close_fd(&driver->channel);
    return 0;
}

int driver_copy(const struct driver *original, struct driver *ret)
{
    cleanup_fd int theirs = open_channel(ret);

    if (theirs < 0)
        return theirs;

    int r = pass_send(original->channel, "copy", strlen("copy"),
                      (const int[]){ ret->code_file, theirs }, 2, MSG_DONTWAIT);
    if (r < 0)
        driver_forget(ret);
    return r;
}

static bool is_own_child(pid_t pid)
{
    siginfo_t info;

    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* The original has the last word, with an error number in place of an exit code. */
int driver_await_copy(struct driver *copy, uint32_t run)
{
    if (driver_receive(copy, run) != DRIVER_DONE)
        return copy->channel >= 0 ? -EINPROGRESS : -EPIPE;
    if (copy->last.exit_code && copy->last.exit_code != EINPROGRESS)
        return -(int)copy->last.exit_code;
    if (!copy->announced_pid || !is_own_child(copy->announced_pid))
        return -ECHILD;

    copy->process.pid = copy->announced_pid;
    copy->has_run = true;
    copy->last = (struct packet_done){ 0 };
    processes_add_interpreter(copy->process.pid);
    return 0;
}

enum driver_event driver_receive(struct driver *driver, uint32_t run)
{
    static char packet[PACKET_MAX_BYTES + 1]; /* one too long shows as that, not as cut */

    for (int i = 0; i < MAX_PACKETS_AT_ONCE && driver->channel >= 0; i++) {
        ssize_t len = recv(driver->channel, packet, sizeof packet, MSG_DONTWAIT);
        struct packet message;

        if (len < 0 && errno == EAGAIN)
            break;
        if (len <= 0) {
            close_fd(&driver->channel);
        } else if (!packet_parse(packet, len, &message)) {
            close_fd(&driver->channel);
            return DRIVER_GARBLED;
        } else if (message.kind == PACKET_COPY) {
            driver->announced_pid = message.copy;
        } else if (message.kind == PACKET_DONE) {
            driver->last = message.done;
            return DRIVER_DONE;
        } else if (run) {
            uplink_send(message.type, run, message.payload, message.len);
        }
    }
    return DRIVER_QUIET;
}

void driver_mark_interrupted(bool interrupted)
{
    if (interrupted)
        spawn_write_file(INTERRUPT_MARK, "", 0);
    else
        unlink(INTERRUPT_MARK);
}

void driver_prepare_next(struct driver *driver)
{
    char path[32];

    /* Starts the count of peak memory afresh; see proc_pid_clear_refs(5). */
    snprintf(path, sizeof path, "/proc/%d/clear_refs", driver->process.pid);
    write_control(AT_FDCWD, path, "5");
    pipes_open(&driver->process.next);
}

void driver_forget(struct driver *driver)
{
    pipes_close(&driver->process.next);
    close_fd(&driver->channel);
    close_fd(&driver->code_file);
    *driver = (struct driver)DRIVER_NONE;
}

void driver_dismiss(struct driver *driver)
{
    spawn_dismiss(&driver->process);
    driver_forget(driver);
}

struct driver driver_take(struct driver *driver)
{
    struct driver taken = *driver;

    *driver = (struct driver)DRIVER_NONE;
    return taken;
}
