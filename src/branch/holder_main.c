#include "base/fd.h"
#include "base/pass.h"
#include "base/path.h"
#include "branch/branch.h"
#include "branch/copy.h"
#include "branch/holder_wire.h"
#include "branch/locks.h"
#include "branch/overlay.h"

#include <sys/prctl.h>

struct opening {
    char **argv;
    struct identity identity;
    struct buf fence;
    struct folder folder;
};

static int save_fence(struct opening *opening, struct error *err)
{
    return folder_save_fence(&opening->folder, opening->argv[HOLDER_PROFILE], &opening->fence, err);
}

static int create(struct opening *opening, struct error *err)
{
    const struct identity *identity = &opening->identity;
    const char *root = opening->argv[HOLDER_ROOT];
    struct folder *folder = &opening->folder;
    struct stat st;

    int r = folder_prepare(folder, err) ?: save_fence(opening, err);
    if (r < 0)
        return r;
    if (stat(root, &st) < 0 ||
        fchownat(folder->dir, FOLDER_FILES, identity->host_uid, identity->host_gid, 0) < 0 ||
        fchmodat(folder->dir, FOLDER_FILES, (st.st_mode & ACCESSPERMS) | S_IRWXU, 0) < 0)
        return fail_errno(err, "cannot set up %s", folder->path);

    if (streq(opening->argv[HOLDER_NEW_KIND], "overlay") && overlay_works(folder, root, identity))
        return folder_finish(folder, BRANCH_OVERLAY, err);
    return copy_update(folder, root, identity, err) ?: folder_finish(folder, BRANCH_COPY, err);
}

static int bring_up_to_date(struct opening *opening, struct error *err)
{
    struct folder *folder = &opening->folder;
    struct error ignored;
    int r;

    if (folder->kind == BRANCH_UNFINISHED) {
        r = create(opening, err);
        if (r < 0) {
            folder_remove(folder, &ignored);
            folder_sweep(opening->argv[HOLDER_SHELF]);
        }
        return r;
    }

    r = save_fence(opening, err);
    if (r == 0 && folder->kind == BRANCH_COPY && !folder_is_busy(folder))
        r = copy_update(folder, opening->argv[HOLDER_ROOT], &opening->identity, err);
    return r;
}

/* Two mounts on one upper directory would give stale reads and errors. */
static int join_or_mount(const struct opening *opening, struct error *err)
{
    for (;;) {
        cleanup_fd int other = folder_find_holder(&opening->folder);
        if (other == -ESRCH)
            return overlay_mount(&opening->folder, opening->argv[HOLDER_ROOT], &opening->identity,
                                 err);

        int r = other < 0 ? other : overlay_join(other, &opening->identity);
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

static int send_view(const struct opening *opening, struct error *err)
{
    bool is_overlay = opening->folder.kind == BRANCH_OVERLAY;
    cleanup_free char *path =
        path_join(opening->folder.path, is_overlay ? FOLDER_VIEW : FOLDER_FILES);
    cleanup_fd int view = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    cleanup_fd int overlay = is_overlay ? overlay_open_handle(view) : -1;
    cleanup_fd int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    cleanup_fd int users = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    const int fds[HOLDER_FD_COUNT] = { view, overlay, mounts, users };
    size_t count = !is_overlay ? 1 : HOLDER_FD_COUNT - opening->identity.drops_root;

    if (pass_send(HOLDER_SOCKET, path, strlen(path), fds, count, 0) < 0)
        return fail_errno(err, "cannot open %s", path);
    return 0;
}

static int open_branch(struct opening *opening, struct error *err)
{
    struct folder *folder = &opening->folder;

    int r = read_all(HOLDER_FENCE, SIZE_MAX - 1, &opening->fence);
    if (r < 0)
        return fail(err, r, "__branch is for codecell's own use");

    r = folder_enter(folder, opening->argv[HOLDER_SHELF], opening->argv[HOLDER_NAME], err)
            ?: folder_read(folder, err)
            ?: bring_up_to_date(opening, err);
    if (r == 0 && folder->kind == BRANCH_OVERLAY)
        r = join_or_mount(opening, err);
    if (r == 0 && folder_add_holder(folder) < 0)
        r = fail_errno(err, "cannot lock %s", folder->path);
    if (r < 0)
        return r;

    folder_leave_gate(folder);
    return send_view(opening, err);
}

int branch_holder_main(int argc, char **argv)
{
    struct error err;
    sigset_t evict;
    char byte;

    if (argc != HOLDER_ARGC) {
        log_error("__branch is for codecell's own use");
        return EXIT_FAILURE;
    }
    sigemptyset(&evict);
    sigaddset(&evict, HOLDER_EVICT_SIGNAL);
    sigprocmask(SIG_BLOCK, &evict, NULL);
    umask(0);

    /* The second test is for a server that died before the first took effect. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || recv(HOLDER_SOCKET, &byte, 1, MSG_DONTWAIT) == 0)
        return EXIT_FAILURE;

    struct opening opening = {
        .argv = argv,
        .identity = identity_for(argv[HOLDER_ROOT]),
        .folder = FOLDER_INIT,
    };
    if (open_branch(&opening, &err) == 0) {
        TEMP_FAILURE_RETRY(sigwaitinfo(&evict, NULL));
        fail(&err, 0, "the branch has been applied or discarded");
    } else {
        folder_done(&opening.folder);
    }
    pass_send(HOLDER_SOCKET, err.text, strlen(err.text), NULL, 0, 0);

    /* It stays a holder until the server, having ended the branch's sandboxes, kills it. */
    TEMP_FAILURE_RETRY(recv(HOLDER_SOCKET, &byte, 1, 0));
    _exit(EXIT_SUCCESS);
}
