#include "limits/limiter_scope.h"

#include "base/clock.h"
#include "base/command.h"
#include "base/fd.h"
#include "base/procfs.h"
#include "base/timer.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/vfs.h>

/* systemd answers in milliseconds. On a swamped machine a wait is better than the weaker means. */
#define TIMEOUT_MS 10000
#define POLL_MS 2

struct scope_request {
    uv_loop_t *loop;
    char unit[40];
    double deadline;
    struct command *busctl;
    struct timer poll;
    scope_fn *on_done;
    void *data;
};

/* Not from PATH, which may lead into the workspace. */
static const char *find_busctl(void)
{
    static const char *const places[] = { "/usr/bin/busctl", "/bin/busctl",
                                          "/run/current-system/sw/bin/busctl" };

    ARRAY_FOREACH(place, places)
        if (access(*place, X_OK) == 0)
            return *place;
    return NULL;
}

/* A bus that is lent to a container has no pid in it. Our pid would then name some other process to
 * systemd, which would move that one. */
static bool bus_is_local(const char *path)
{
    cleanup_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    struct ucred peer;
    socklen_t len = sizeof peer;

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 && peer.pid > 0;
}

/* Clients often start a server with next to no environment, so the usual place is tried too. */
static char *find_bus_option(void)
{
    cleanup_strv struct strv paths = { 0 };
    const char *runtime_dir = env_value("XDG_RUNTIME_DIR");

    if (geteuid() == 0) {
        strv_add(&paths, "/run/dbus/system_bus_socket");
    } else {
        if (runtime_dir)
            strv_addf(&paths, "%s/bus", runtime_dir);
        strv_addf(&paths, "/run/user/%u/bus", geteuid());
    }
    STRV_FOREACH(path, &paths)
        if (bus_is_local(path))
            return xasprintf("--address=unix:path=%s", path);
    return NULL;
}

static bool systemd_manages_v2(void)
{
    struct statfs fs;

    return access("/run/systemd/system", F_OK) == 0 && statfs("/sys/fs/cgroup", &fs) == 0 &&
           fs.f_type == CGROUP2_SUPER_MAGIC;
}

static void finish(struct scope_request *request)
{
    scope_fn *on_done = request->on_done;
    void *data = request->data;

    scope_request_abandon(request);
    on_done(data);
}

/* systemd answers once it has queued the job, and moves the process a moment later. */
static void await_move(void *data)
{
    struct scope_request *request = data;
    char memberships[4 * KIB];

    procfs_read(AT_FDCWD, "/proc/self/cgroup", memberships, sizeof memberships);
    if (strstr(memberships, request->unit) || now_ms() >= request->deadline)
        finish(request);
    else
        timer_start(&request->poll, request->loop, POLL_MS, await_move, request);
}

static void on_answer(void *data, struct command_result *result)
{
    struct scope_request *request = data;

    request->busctl = NULL;
    if (result->exit_code == 0)
        await_move(request);
    else
        finish(request);
}

static int call_systemd(struct scope_request *request, const char *busctl, const char *bus_option)
{
    cleanup_strv struct strv argv = { 0 };
    cleanup_free char *pid = xasprintf("%d", getpid());

    strv_add(&argv, "busctl", bus_option, "call", "org.freedesktop.systemd1",
             "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager");
    strv_add(&argv, "StartTransientUnit", "ssa(sv)a(sa(sv))", request->unit, "fail");
    strv_add(&argv, "4"); /* properties */
    strv_add(&argv, "PIDs", "au", "1", pid);
    strv_add(&argv, "Delegate", "b", "true");
    /* Between scopes, this and not the nice value decides. The user's own have 100. */
    strv_add(&argv, "CPUWeight", "t", "30");
    strv_add(&argv, "CollectMode", "s", "inactive-or-failed");
    strv_add(&argv, "0"); /* auxiliary units */

    struct child_spec spec = { .path = busctl, .argv = (const char *const *)argv.items };
    return command_start(request->loop, &spec, TIMEOUT_MS, KIB, on_answer, request,
                         &request->busctl);
}

struct scope_request *scope_request_start(uv_loop_t *loop, scope_fn *on_done, void *data)
{
    const char *busctl = systemd_manages_v2() ? find_busctl() : NULL;
    cleanup_free char *bus_option = busctl ? find_bus_option() : NULL;
    char id[13];

    if (!bus_option)
        return NULL;

    cleanup_free struct scope_request *request = xnew(struct scope_request);
    *request = (struct scope_request){
        .loop = loop, .deadline = now_ms() + TIMEOUT_MS, .on_done = on_done, .data = data
    };
    random_id(id, sizeof id);
    snprintf(request->unit, sizeof request->unit, "codecell-%s.scope", id);
    return call_systemd(request, busctl, bus_option) < 0 ? NULL : take_ptr(request);
}

void scope_request_abandon(struct scope_request *request)
{
    if (!request)
        return;
    command_abandon(request->busctl);
    timer_done(&request->poll);
    free(request);
}
