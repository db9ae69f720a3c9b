#include "guest/setgid.h"

#include "base/fd.h"

#include <limits.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define NONE (-1)

/* Where each has its arguments. */
static struct mode_call {
    const char *name;
    int dir, path, mode;
    int number;
} calls[] = {
    { "chmod", NONE, 0, 1 },
    { "fchmod", 0, NONE, 1 },
    { "fchmodat", 0, 1, 2 },
    { "fchmodat2", 0, 1, 2 },
};

static int listener = -1;

/* The thread waits for the listener. The guest waits for the thread, since a fork while that is
 * starting can copy a lock that it holds. */
static pthread_barrier_t both_ready;

/* As the caller would have resolved it. It may change its mind meanwhile, to no avail. */
static int open_target(const struct seccomp_notif *request, const struct mode_call *call)
{
    int dir = call->dir == NONE ? AT_FDCWD : (int)request->data.args[call->dir];
    char place[64], path[PATH_MAX] = "";

    snprintf(place, sizeof place, "/proc/%u/mem", request->pid);

    cleanup_fd int memory = call->path == NONE ? -1 : open(place, O_RDONLY | O_CLOEXEC);
    if (call->path != NONE &&
        pread(memory, path, sizeof path - 1, (off_t)request->data.args[call->path]) < 0)
        return -1;

    const char *own = after_prefix(path, "/proc/self/");
    snprintf(place, sizeof place,
             own               ? "/proc/%u"
             : dir == AT_FDCWD ? "/proc/%u/cwd"
                               : "/proc/%u/fd/%d",
             request->pid, dir);

    cleanup_fd int start = open(place, O_PATH | O_CLOEXEC);
    return *path ? openat(start, own ?: path, O_PATH | O_CLOEXEC) : take_fd(&start);
}

static int carry_out(const struct seccomp_notif *request)
{
    const struct mode_call *call = calls;
    struct stat st;

    while (call->number != request->data.nr)
        call++;

    cleanup_fd int target = open_target(request, call);
    if (target < 0 || fstat(target, &st) < 0 || !S_ISDIR(st.st_mode))
        return -EPERM;
    return chmod(fd_path(target).text, (mode_t)request->data.args[call->mode]) < 0 ? -errno : 0;
}

static void *serve(maybe_unused void *data)
{
    pthread_barrier_wait(&both_ready);
    while (listener >= 0) {
        struct seccomp_notif request = { 0 };

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) == 0)
            ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
                  &(struct seccomp_notif_resp){ .id = request.id, .error = carry_out(&request) });
    }
    return NULL;
}

static int load(uint32_t action)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int r = filter ? 0 : -ENOSYS;

    ARRAY_FOREACH(call, calls) {
        call->number = seccomp_syscall_resolve_name(call->name);
        if (r == 0 && call->number >= 0)
            r = seccomp_rule_add(filter, action, call->number, 1,
                                 SCMP_CMP(call->mode, SCMP_CMP_MASKED_EQ, S_ISGID, S_ISGID));
    }
    r = r ?: seccomp_load(filter);
    if (r == 0 && action == SCMP_ACT_NOTIFY)
        listener = seccomp_notify_fd(filter);
    seccomp_release(filter);
    return r;
}

/* The thread comes first, so that the filter is not its own. There can be only one listener, which
 * keeps code from having another, but a container's runtime may have taken it. */
int setgid_supervise(void)
{
    pthread_t thread;

    pthread_barrier_init(&both_ready, NULL, 2);

    bool has_thread = pthread_create(&thread, NULL, serve, NULL) == 0;
    bool is_served = has_thread && load(SCMP_ACT_NOTIFY) == 0;
    if (has_thread)
        pthread_barrier_wait(&both_ready);
    return is_served ? 0 : load(SCMP_ACT_ERRNO(EPERM));
}
