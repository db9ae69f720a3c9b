/* The process that provides a set of layers. It does whatever may take long, and dies with its
 * server. */
#include "base/beneath.h"
#include "base/dir.h"
#include "base/lock_holder.h"
#include "base/path.h"
#include "layer/layers.h"
#include "layer/manifest.h"
#include "layer/mirror.h"
#include "layer/overlay_fs.h"
#include "layer/provide.h"
#include "layer/request.h"
#include "sandbox/mount_api.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* The bytes of the lock file. */
enum {
    BYTE_ALIVE,
    BYTE_HAS_NAMESPACE,
};

/* What a line of the manifest begins with. */
#define ENTRY_SEED 's'        /* a mount point, or a file */
#define ENTRY_COPY 'c'        /* a cache with copies in it */
#define ENTRY_ENVIRONMENT 'e' /* a layer */

struct layer_job {
    struct provider provider;
    struct strv request, manifest, report;
    bool is_alone; /* no other helper, and so no live sandbox, uses this set */
    int fds[PASS_MAX_FDS];
    size_t fd_count;
};

static int make_namespace(const struct identity *identity)
{
    int r = overlay_unshare(identity);

    if (r == 0 &&
        syscall(SYS_mount, "tmpfs", VIEWS_DIR, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        return -errno;
    return r;
}

static bool has_given_namespace(void)
{
    struct stat st;

    return fstat(LAYER_FD_NAMESPACE, &st) == 0 && !S_ISCHR(st.st_mode);
}

/* Two mounts on one upper directory would give stale reads, and would not share locks. */
static bool enter_namespace(const struct provider *provider)
{
    int status;

    if (has_given_namespace())
        return identity_join(LAYER_FD_NAMESPACE, CLONE_NEWNS) == 0;
    for (;;) {
        cleanup_fd int other = lock_holder(provider->lock, BYTE_HAS_NAMESPACE);
        if (other == -ESRCH)
            break;

        int r = other < 0 ? other : overlay_join(other, &provider->identity);
        if (r != -ESRCH)
            return r == 0;
    }

    pid_t child = fork();
    if (child == 0)
        _exit(make_namespace(&provider->identity) < 0);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0 &&
           make_namespace(&provider->identity) == 0;
}

static int set_up(struct layer_job *job, char **argv, struct error *err)
{
    struct provider *provider = &job->provider;
    cleanup_free char *dir = manifest_dir(argv[LAYER_ARG_HOME], argv[LAYER_ARG_NAME]);
    cleanup_free char *lock = path_join(dir, "lock");

    provider->identity = identity_for(argv[LAYER_ARG_WORKSPACE]);
    provider->home_path = argv[LAYER_ARG_HOME];
    path_make_dirs(dir);
    provider->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (provider->lock < 0 || flock(provider->lock, LOCK_EX) < 0)
        return fail_errno(err, "cannot lock %s", lock);

    cleanup_fd int other = lock_holder(provider->lock, BYTE_ALIVE);
    job->is_alone = other == -ESRCH && !has_given_namespace();
    provider->may_overlay = streq(argv[LAYER_ARG_MEANS], "overlay") && enter_namespace(provider);

    /* Only now, since an overlay takes directories of its own namespace. */
    provider->home = open(provider->home_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    provider->own_dir = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (provider->home < 0 || provider->own_dir < 0)
        return fail_errno(err, "cannot open %s", provider->home_path);
    if (job->is_alone)
        path_remove_tree(provider->own_dir, "work");
    mkdirat(provider->own_dir, "work", 0700);

    job->fd_count = LAYER_ANSWER_REPORT + 1;
    lock_announce(provider->lock, BYTE_ALIVE);
    if (provider->may_overlay) {
        lock_announce(provider->lock, BYTE_HAS_NAMESPACE);
        job->fds[job->fd_count++] = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    }
    return 0;
}

static bool is_asked_for(const struct layer_job *job, const char *place)
{
    for (size_t at = LAYER_FIELD_PLACE; at < job->request.len; at += LAYER_FIELD_COUNT)
        if (streq(job->request.items[at], place))
            return true;
    return false;
}

static void remove_environment(int home, const char *place)
{
    cleanup_free char *above = path_parent(place), *copy = xasprintf("%s-copy", path_name(place));
    cleanup_fd int dir = open_beneath(home, above, O_PATH | O_DIRECTORY, 0);

    path_remove_tree(dir, path_name(place));
    path_remove_tree(dir, copy);
}

/* While another server may want it, a seed goes only with what it stands for. */
static bool is_obsolete(const struct layer_job *job, const char *entry, const char *users_home)
{
    cleanup_free char *original = path_join(users_home, entry + 1);
    struct stat st;

    if (is_asked_for(job, entry + 1))
        return *entry == ENTRY_COPY && job->provider.may_overlay && job->is_alone;
    return job->is_alone || (*entry != ENTRY_ENVIRONMENT && lstat(original, &st) < 0);
}

static void remove_obsolete(struct layer_job *job, const char *users_home)
{
    cleanup_strv struct strv entries = { 0 };

    manifest_read(job->provider.own_dir, &entries);
    STRV_FOREACH(entry, &entries) {
        if (!*entry || !is_obsolete(job, entry, users_home))
            strv_add(&job->manifest, entry);
        else if (*entry == ENTRY_ENVIRONMENT)
            remove_environment(job->provider.home, entry + 1);
        else
            mirror_remove(job->provider.home, entry + 1);
    }
}

static void note_provision(struct layer_job *job, const struct provision *provision)
{
    const struct share *share = &provision->share;
    int entry = share->kind == SHARE_ENVIRONMENT ? ENTRY_ENVIRONMENT
                : share->means == MEANS_COPY     ? ENTRY_COPY
                                                 : ENTRY_SEED;

    strv_addf(&job->report, "%d%s", share->means, share->view ?: "");
    if (*provision->place)
        strv_addf(&job->manifest, "%c%s", entry, provision->place);
    if (share->means == MEANS_OVERLAY) {
        cleanup_fd int view = open(share->view, O_PATH | O_CLOEXEC);

        job->fds[job->fd_count++] = overlay_open_handle(view);
        job->provider.may_overlay = job->fd_count < ARRAY_LEN(job->fds);
    }
}

static int provide_all(struct layer_job *job, struct error *err)
{
    const char *parent = NULL; /* the last that was provided; parents come first */
    int r = 0;

    for (size_t at = 0; at + LAYER_FIELD_COUNT <= job->request.len; at += LAYER_FIELD_COUNT) {
        char **fields = job->request.items + at;
        const char *kind = fields[LAYER_FIELD_KIND];
        struct provision provision = {
            .share = { *kind - '0', fields[LAYER_FIELD_SOURCE], .is_public = strchr(kind, 'p'),
                       .is_needed = strchr(kind, 'n') },
            .path = fields[LAYER_FIELD_PATH],
            .place = fields[LAYER_FIELD_PLACE],
        };

        if (share_is_dir(&provision.share) && parent && path_within(provision.path, parent))
            provision.share.means = MEANS_PARENT;
        else if (share_is_dir(&provision.share) && r == 0)
            r = provide(&job->provider, &provision);
        if (provision.share.means != MEANS_NONE && provision.share.means != MEANS_PARENT)
            parent = provision.path;
        note_provision(job, &provision);
        free(provision.share.view);
    }
    strv_sort(&job->manifest);
    r = manifest_write(job->provider.own_dir, &job->manifest) ?: r;
    return r < 0 ? fail(err, r, "cannot write in %s: %s", job->provider.home_path, strerror(-r))
                 : 0;
}

static int answer(struct layer_job *job, char **argv, struct error *err)
{
    if (strv_from_file(&job->request, LAYER_FD_SHARES) < 0 ||
        strv_from_file(&job->provider.hidden, LAYER_FD_HIDDEN) < 0)
        return fail(err, -E2BIG, "there is too much of it");

    int r = set_up(job, argv, err);
    if (r < 0)
        return r;
    remove_obsolete(job, argv[LAYER_ARG_USERS_HOME]);
    r = provide_all(job, err);
    flock(job->provider.lock, LOCK_UN);
    if (r < 0)
        return r;

    strv_add_all(&job->report, &job->provider.endpoints);
    job->fds[LAYER_ANSWER_REPORT] = strv_to_file(&job->report);
    r = pass_send(LAYER_FD_SOCKET, "", 1, job->fds, job->fd_count, 0);
    return r < 0 ? fail(err, r, "cannot pass the mounts on: %s", strerror(-r)) : 0;
}

int layers_main(int argc, char **argv)
{
    static struct layer_job job;
    struct error err;
    char byte;

    if (argc != LAYER_ARGC) {
        log_error("__layers is for codecell's own use");
        return EXIT_FAILURE;
    }
    /* The second test is for a server that died before the first took effect. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || recv(LAYER_FD_SOCKET, &byte, 1, MSG_DONTWAIT) == 0)
        return EXIT_FAILURE;
    umask(022);
    if (answer(&job, argv, &err) < 0)
        pass_send(LAYER_FD_SOCKET, err.text, strlen(err.text), NULL, 0, 0);
    TEMP_FAILURE_RETRY(recv(LAYER_FD_SOCKET, &byte, 1, 0));
    _exit(EXIT_SUCCESS);
}
