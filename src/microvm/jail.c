#include "microvm/jail.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/utf8.h"
#include "guest/setgid.h"
#include "protocol/frame.h"

#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#define MAX_LINE_BYTES 300
#define RECENT_MS 5000

/* Above the descriptors that the children are to have. */
#define FIRST_SPARE_FD 10

static int console[2];

static _Noreturn void die(const char *what)
{
    fprintf(stderr, "cannot %s: %s\n", what, strerror(errno));
    _exit(EXIT_FAILURE);
}

static int set_aside(int fd)
{
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);

    if (moved < 0)
        die("connect the parts of a virtual machine");
    close(fd);
    return moved;
}

/* The server mounts its guards between the two, so the machine never sees the view without them. */
static uint64_t await_guards(int stream)
{
    struct frame_header header = { .type = FRAME_HELLO };
    uint64_t max_file_bytes;

    if (write_all(stream, &header, sizeof header) < 0 ||
        recv(stream, &header, sizeof header, MSG_WAITALL) != sizeof header ||
        recv(stream, &max_file_bytes, sizeof max_file_bytes, MSG_WAITALL) != sizeof max_file_bytes)
        _exit(EXIT_SUCCESS);
    return max_file_bytes;
}

static void limit_files(uint64_t max_bytes)
{
    struct rlimit limit;

    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, max_bytes);
    if (setrlimit(RLIMIT_FSIZE, &limit) < 0)
        die("limit the size of files");
    signal(SIGXFSZ, SIG_IGN);
}

/* A file server takes only a socket that listens. This one has a name in the jail's network alone.
 */
static void connect_files(int *listener, int *connected)
{
    struct sockaddr_un address = { AF_UNIX };

    *listener = set_aside(socket(AF_UNIX, SOCK_STREAM, 0));
    *connected = set_aside(socket(AF_UNIX, SOCK_STREAM, 0));
    if (bind(*listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(*listener, 1) < 0 ||
        connect(*connected, (struct sockaddr *)&address, sizeof address) < 0)
        die("connect the file server");
}

static pid_t fork_with(int stream, int files)
{
    pid_t child = fork();
    sigset_t none;

    if (child < 0)
        die("start a process");
    if (child > 0)
        return child;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(console[1], STDOUT_FILENO);
    dup2(console[1], STDERR_FILENO);
    dup2(stream, (int)strtol(JAIL_STREAM_FD, NULL, 10));
    dup2(files, (int)strtol(JAIL_FILES_FD, NULL, 10));
    return 0;
}

static void start_monitor(char **command, int stream, int files)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

    pid_t child = fork_with(stream, files);
    if (child == JAIL_MONITOR_PID)
        return;
    errno = EAGAIN;
    if (child)
        die("start a thread");
    if (files >= 0 && (chroot(JAIL_MONITOR_ROOT) < 0 || chdir("/") < 0))
        die("shut the monitor in, as virtiofs needs. Set \"microvm.files\" to \"9p\"");
    if (syscall(SYS_capset, &header, none) == 0)
        execv(command[0], command);
    die("execute the monitor");
}

static void start_file_server(char **command, int listener)
{
    if (fork_with(-1, listener) != 0)
        return;
    execv(command[0], command);
    die("execute the file server");
}

/* So that reading ends with what has been said, though the other child still has the pipe. */
static void on_child_exit(maybe_unused int number)
{
    fcntl(console[0], F_SETFL, O_NONBLOCK);
}

/* They all write to the console, the guest too. Of what was said last, the first is the cause. */
static int report_end(void)
{
    cleanup_buf struct buf cause = { 0 };
    FILE *said = fdopen(console[0], "r");
    char line[MAX_LINE_BYTES];
    double said_at = 0;
    int status = 0;

    while (said && fgets(line, sizeof line, said)) {
        bool is_panic = strstr(line, "Kernel panic") && !strstr(line, "kill init");

        if (strstr(line, "warning: ") || (!is_panic && now_ms() - said_at < RECENT_MS))
            continue;
        buf_set_len(&cause, 0);
        utf8_add_printable(&cause, line, strcspn(line, "\r\n"));
        said_at = now_ms();
    }

    pid_t child = wait(&status);
    if (WIFSIGNALED(status))
        fprintf(stderr, "%s was killed by signal %d",
                child == JAIL_MONITOR_PID ? "QEMU" : "virtiofsd", WTERMSIG(status));
    else if (now_ms() - said_at < RECENT_MS)
        fprintf(stderr, "its console last said \"%s\"", buf_str(&cause));
    return EXIT_FAILURE;
}

int jail_main(maybe_unused int argc, char **argv)
{
    char **file_server = argv + 1, **monitor = file_server;
    int stream = set_aside(STDIN_FILENO), listener = -1, files = -1;
    struct rlimit descriptors;
    sigset_t children;

    while (!streq(*monitor, JAIL_SEPARATOR))
        monitor++;
    *monitor++ = NULL;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_SETMASK, &children, NULL);
    if (open("/dev/null", O_RDONLY) != STDIN_FILENO || pipe(console) < 0)
        die("make a console");
    console[0] = set_aside(console[0]);
    console[1] = set_aside(console[1]);
    if (setgid_supervise() < 0)
        die("load the filter against setgid files");

    /* A file server holds one for each file that the guest's kernel remembers. */
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);

    uint64_t max_file_bytes = await_guards(stream);
    if (*file_server) {
        /* Before the limit, since the memory that these two share is a file too. */
        connect_files(&listener, &files);
        start_monitor(monitor, stream, files);
    }
    limit_files(max_file_bytes);
    if (*file_server)
        start_file_server(file_server, listener);
    else
        start_monitor(monitor, stream, -1);
    close_fd(&listener);
    close_fd(&files);

    sigaction(
        SIGCHLD,
        &(struct sigaction){ .sa_handler = on_child_exit, .sa_flags = SA_RESTART | SA_NOCLDSTOP },
        NULL);
    sigprocmask(SIG_UNBLOCK, &children, NULL);
    return report_end();
}
