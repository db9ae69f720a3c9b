#include "branch/mount_helper.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/pass.h"
#include "base/path.h"
#include "base/pidfd.h"
#include "branch/copy.h"
#include "branch/locks.h"
#include "branch/overlay.h"

#include <signal.h>
#include <sys/prctl.h>

enum mount_helper_argument {
    HELPER_BRANCHES_DIR = 1,
    HELPER_NAME,
    HELPER_ROOT,
    HELPER_PROFILE,
    HELPER_NEW_KIND, /* "overlay" if it works, or "copy" */
    HELPER_ARGC,
};

#define HELPER_SOCKET 0
#define HELPER_RULES 3
#define HELPER_EVICT_SIGNAL SIGUSR1

/* The first packet is the path of the view with some of these descriptors: only the first for a
 * copy. A packet without any is the reason for the end. */
enum mount_helper_fd {
    HELPER_FD_VIEW,
    HELPER_FD_OVERLAY,
    HELPER_FD_MOUNTS,
    HELPER_FD_COUNT,
};

struct mount_helper {
    struct child *child;
    int socket;
    uv_poll_t poll;
    int fds[HELPER_FD_COUNT];
    char path[PATH_MAX];
    struct branch_view view;
    const struct mount_helper_events *events;
    void *data;
};

static void on_readable(uv_poll_t *poll, maybe_unused int status, maybe_unused int events)
{
    struct mount_helper *helper = poll->data;
    char text[sizeof helper->path] = "";
    size_t count = HELPER_FD_COUNT;

    ssize_t len = pass_receive(helper->socket, text, sizeof text - 1, helper->fds, &count);
    if (len == -EAGAIN)
        return;
    if (count == 0) {
        const char *reason = len > 0 ? text : "the process that held the branch has died";

        uv_poll_stop(poll);
        helper->events->on_end(helper->data, len == -EMFILE ? strerror(EMFILE) : reason);
        return;
    }

    memcpy(helper->path, text, sizeof text);
    helper->view = (struct branch_view){
        .path = helper->path,
        .namespace = helper->fds[HELPER_FD_MOUNTS],
        .root = helper->fds[HELPER_FD_VIEW],
    };
    helper->events->on_open(helper->data, &helper->view, helper->fds[HELPER_FD_OVERLAY]);
}

/* Its socket tells the rest. */
static void on_exited(void *data, maybe_unused int exit_code)
{
    struct mount_helper *helper = data;

    helper->child = NULL;
}

int mount_helper_start(uv_loop_t *loop, const struct branches_options *options,
                       const char *branches_dir, const char *name, const struct buf *rules,
                       const struct mount_helper_events *events, void *data,
                       struct mount_helper **ret)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;

    cleanup_fd int ours = pair[0], theirs = pair[1];
    cleanup_fd int rules_file = memfd_with("rules", rules->data, rules->len);
    if (rules_file < 0)
        return rules_file;

    const char *argv[1 + HELPER_ARGC + 1] = {
        "codecell",
        "__branch",
        [1 + HELPER_BRANCHES_DIR] = branches_dir,
        [1 + HELPER_NAME] = name,
        [1 + HELPER_ROOT] = options->root,
        [1 + HELPER_PROFILE] = options->profile->name,
        [1 + HELPER_NEW_KIND] =
            overlay_is_wanted() && !options->forgoes_overlays ? "overlay" : "copy",
    };
    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = argv,
        .fds = (const int[]){ [HELPER_SOCKET] = theirs, -1, STDERR_FILENO, rules_file },
        .fd_count = HELPER_RULES + 1,
    };
    cleanup_free struct mount_helper *helper = xnew(struct mount_helper);
    int r = child_start(loop, &spec, on_exited, helper, &helper->child)
                ?: uv_poll_init(loop, &helper->poll, ours);
    if (r < 0) {
        child_abandon(helper->child);
        return r;
    }

    ARRAY_FOREACH(fd, helper->fds)
        *fd = -1;
    helper->socket = take_fd(&ours);
    helper->events = events;
    helper->data = data;
    helper->poll.data = helper;
    uv_poll_start(&helper->poll, UV_READABLE, on_readable);
    *ret = take_ptr(helper);
    return 0;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void mount_helper_free(struct mount_helper *helper)
{
    if (!helper)
        return;
    /* These first, so that the work of unmounting falls to the child. */
    ARRAY_FOREACH(fd, helper->fds)
        close_fd(fd);
    child_abandon(helper->child);
    uv_close((uv_handle_t *)&helper->poll, on_closed);
    close(helper->socket);
}

void mount_helper_evict(int process)
{
    pidfd_signal(process, HELPER_EVICT_SIGNAL);
}

/* From here on, in the helper. */

struct helper_setup {
    char **argv;
    struct identity identity;
    struct buf rules;
    struct branch_dir dir;
};

static int save_rules(struct helper_setup *setup, struct error *err)
{
    return branch_dir_save_rules(&setup->dir, setup->argv[HELPER_PROFILE], &setup->rules, err);
}

static int create(struct helper_setup *setup, struct error *err)
{
    const struct identity *identity = &setup->identity;
    const char *root = setup->argv[HELPER_ROOT];
    struct branch_dir *dir = &setup->dir;
    struct stat st;

    int r = branch_dir_prepare(dir, err) ?: save_rules(setup, err);
    if (r < 0)
        return r;
    if (stat(root, &st) < 0 ||
        fchownat(dir->fd, BRANCH_DIR_FILES, identity->host_uid, identity->host_gid, 0) < 0 ||
        fchmodat(dir->fd, BRANCH_DIR_FILES, (st.st_mode & ACCESSPERMS) | S_IRWXU, 0) < 0)
        return fail_errno(err, "cannot set up %s", dir->path);

    if (streq(setup->argv[HELPER_NEW_KIND], "overlay") && overlay_works(dir, root, identity))
        return branch_dir_finish(dir, BRANCH_OVERLAY, err);
    return copy_update(dir, root, identity, err) ?: branch_dir_finish(dir, BRANCH_COPY, err);
}

static int bring_up_to_date(struct helper_setup *setup, struct error *err)
{
    struct branch_dir *dir = &setup->dir;
    struct error ignored;
    int r;

    if (dir->kind == BRANCH_UNFINISHED) {
        r = create(setup, err);
        if (r < 0) {
            branch_dir_remove(dir, &ignored);
            branch_dir_sweep(setup->argv[HELPER_BRANCHES_DIR]);
        }
        return r;
    }

    r = save_rules(setup, err);
    if (r == 0 && dir->kind == BRANCH_COPY && !branch_dir_is_busy(dir))
        r = copy_update(dir, setup->argv[HELPER_ROOT], &setup->identity, err);
    return r;
}

/* Two mounts on one upper directory would give stale reads and errors. */
static int join_or_mount(const struct helper_setup *setup, struct error *err)
{
    for (;;) {
        cleanup_fd int other = branch_dir_find_helper(&setup->dir);
        if (other == -ESRCH)
            return overlay_mount(&setup->dir, setup->argv[HELPER_ROOT], &setup->identity, err);

        int r = other < 0 ? other : overlay_join(other, &setup->identity);
        if (r == 0)
            return 0;
        if (r != -ESRCH)
            return fail(
                err, r,
                "another codecell has the branch open, and its mount cannot be shared (%s), "
                "as between containers. Use another branch, or close that server",
                strerror(-r));
    }
}

static int send_view(const struct helper_setup *setup, struct error *err)
{
    bool is_overlay = setup->dir.kind == BRANCH_OVERLAY;
    cleanup_free char *path =
        path_join(setup->dir.path, is_overlay ? BRANCH_DIR_VIEW : BRANCH_DIR_FILES);
    cleanup_fd int view = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    cleanup_fd int overlay = is_overlay ? overlay_open_handle(view) : -1;
    cleanup_fd int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    const int fds[HELPER_FD_COUNT] = { view, overlay, mounts };
    size_t count = is_overlay ? HELPER_FD_COUNT : 1;

    if (pass_send(HELPER_SOCKET, path, strlen(path), fds, count, 0) < 0)
        return fail_errno(err, "cannot open %s", path);
    return 0;
}

static int open_branch(struct helper_setup *setup, struct error *err)
{
    struct branch_dir *dir = &setup->dir;

    int r = read_all(HELPER_RULES, SIZE_MAX - 1, &setup->rules);
    if (r < 0)
        return fail(err, r, "__branch is for codecell's own use");

    r = branch_dir_lock(dir, setup->argv[HELPER_BRANCHES_DIR], setup->argv[HELPER_NAME], err)
            ?: branch_dir_read(dir, err)
            ?: bring_up_to_date(setup, err);
    if (r == 0 && dir->kind == BRANCH_OVERLAY)
        r = join_or_mount(setup, err);
    if (r == 0 && branch_dir_add_helper(dir) < 0)
        r = fail_errno(err, "cannot lock %s", dir->path);
    if (r < 0)
        return r;

    branch_dir_unlock(dir);
    return send_view(setup, err);
}

int mount_helper_main(int argc, char **argv)
{
    struct error err;
    sigset_t evict;
    char byte;

    if (argc != HELPER_ARGC) {
        log_error("__branch is for codecell's own use");
        return EXIT_FAILURE;
    }
    sigemptyset(&evict);
    sigaddset(&evict, HELPER_EVICT_SIGNAL);
    sigprocmask(SIG_BLOCK, &evict, NULL);
    umask(0);

    /* The second test is for a server that died before the first took effect. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || recv(HELPER_SOCKET, &byte, 1, MSG_DONTWAIT) == 0)
        return EXIT_FAILURE;

    struct helper_setup setup = {
        .argv = argv,
        .identity = identity_for(argv[HELPER_ROOT]),
        .dir = BRANCH_DIR_INIT,
    };
    if (open_branch(&setup, &err) == 0) {
        TEMP_FAILURE_RETRY(sigwaitinfo(&evict, NULL));
        fail(&err, 0, "the branch has been applied or discarded");
    } else {
        branch_dir_done(&setup.dir);
    }
    pass_send(HELPER_SOCKET, err.text, strlen(err.text), NULL, 0, 0);

    /* It stays a mount helper until the server, having ended the branch's sandboxes, kills it. */
    TEMP_FAILURE_RETRY(recv(HELPER_SOCKET, &byte, 1, 0));
    _exit(EXIT_SUCCESS);
}
