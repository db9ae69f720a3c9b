#include "guest/setgid.h"

#include "base/fd.h"

#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define NONE (-1)
#define FCHMODAT2 452 /* on every architecture, and newer than some headers */

/* Where each has its arguments. */
static const struct mode_call {
    int number;
    int dir, path, mode;
} calls[] = {
#ifdef SYS_chmod
    { SYS_chmod, NONE, 0, 1 },
#endif
    { SYS_fchmod, 0, NONE, 1 },
    { SYS_fchmodat, 0, 1, 2 },
    { FCHMODAT2, 0, 1, 2 },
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

/* By hand, since the static guest has no libseccomp. The other filters end a call through another
 * ABI. */
static int load(uint32_t action)
{
    const unsigned low_half = BYTE_ORDER == BIG_ENDIAN ? sizeof(uint32_t) : 0;
    struct sock_filter code[5 * ARRAY_LEN(calls) + 1], *at = code;

    ARRAY_FOREACH(call, calls) {
        *at++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                             offsetof(struct seccomp_data, nr));
        *at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call->number, 0, 3);
        *at++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                                             offsetof(struct seccomp_data, args) +
                                                 call->mode * sizeof(uint64_t) + low_half);
        *at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, S_ISGID, 0, 1);
        *at++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
    }
    *at = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

    bool notifies = action == SECCOMP_RET_USER_NOTIF;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    int r = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                         notifies ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0,
                         &(struct sock_fprog){ ARRAY_LEN(code), code });
    if (r >= 0 && notifies)
        listener = r;
    return r < 0 ? -errno : 0;
}

/* The thread comes first, so that the filter is not its own. There can be only one listener, which
 * keeps code from having another, but a container's runtime may have taken it. */
int setgid_supervise(void)
{
    pthread_t thread;

    pthread_barrier_init(&both_ready, NULL, 2);

    bool has_thread = pthread_create(&thread, NULL, serve, NULL) == 0;
    bool is_served = has_thread && load(SECCOMP_RET_USER_NOTIF) == 0;
    if (has_thread)
        pthread_barrier_wait(&both_ready);
    return is_served ? 0 : load(SECCOMP_RET_ERRNO | EPERM);
}
