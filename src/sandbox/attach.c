#include "sandbox/attach.h"

#include "base/beneath.h"
#include "base/path.h"
#include "sandbox/drop_root.h"
#include "sandbox/mount_api.h"
#include "sandbox/seed.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* Shared with the children that fetch. */
struct fetched {
    struct error err;
    int copies[];
};

static bool has_source(const struct mount *mount)
{
    return mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE || mount->kind == MOUNT_PRIVATE;
}

/* An ordinary user may copy mounts only in a namespace that it owns, and some systems let it make
 * no user namespace. So the host's are copied within the sandbox's. */
static int enter(int namespace, int sandbox)
{
    if (namespace >= 0)
        return identity_join(namespace, CLONE_NEWNS);
    if (identity_is_real_root())
        return 0;

    cleanup_fd int owner = ioctl(sandbox, NS_GET_USERNS);
    return owner < 0 || setns(owner, CLONE_NEWUSER) < 0 ? -1 : unshare(CLONE_NEWNS);
}

static int copy_source(const struct mount *mount, const struct identity *identity,
                       struct error *err)
{
    struct staged_mount staged = { mount->source, mount->access == ACCESS_AS_OWNER, -1 };
    /* A copy of a shared mount would pass the guards back to the host. */
    struct mount_attr attributes = {
        .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                    (mount->kind == MOUNT_READ ? MOUNT_ATTR_RDONLY : 0),
        .propagation = MS_SLAVE,
    };

    int r = staged_mount_copy(&staged, identity, err);
    if (r == 0 && mount_change(staged.copy, attributes) < 0)
        r = fail_errno(err, "cannot mount %s", mount->target);
    return r < 0 ? r : staged.copy;
}

static int fetch_from(int namespace, int sandbox, const struct attachment *attachments,
                      size_t count, const struct identity *identity, struct fetched *fetched)
{
    if (enter(namespace, sandbox) < 0)
        return fail_errno(&fetched->err, "cannot enter the namespace that has the mounts");
    for (size_t i = 0; i < count; i++) {
        const struct mount *mount = &attachments[i].mount;

        if (!has_source(mount) || mount->namespace != namespace)
            continue;
        fetched->copies[i] = copy_source(mount, identity, &fetched->err);
        if (fetched->copies[i] < 0 && !mount->is_optional)
            return fetched->copies[i];
    }
    return 0;
}

int attach_fetch(struct attachment *attachments, size_t count, const struct identity *identity,
                 int sandbox, struct error *err)
{
    struct fetched *fetched = mmap(NULL, sizeof *fetched + count * sizeof(int),
                                   PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (fetched == MAP_FAILED)
        return fail_errno(err, "cannot copy the mounts");

    for (size_t i = 0; i < count; i++) {
        int namespace = attachments[i].mount.namespace, status = 0;

        /* In a child that shares our descriptors: there is no way back from a user namespace. */
        if (has_source(&attachments[i].mount) && fetched->copies[i] == 0) {
            fail(&fetched->err, 0, "cannot copy the mounts");

            pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
            if (child == 0)
                _exit(fetch_from(namespace, sandbox, attachments, count, identity, fetched) < 0);
            if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
                return fail(err, -EIO, "%s", fetched->err.text);
        }
        attachments[i].copy = fetched->copies[i] > 0 ? fetched->copies[i] : -1;
    }
    return 0;
}

static int plant(int home, const char *place, const struct attachment *attachment)
{
    const struct mount *mount = &attachment->mount;
    struct stat st;

    if (!has_source(mount)) {
        mode_t mode = mount->kind == MOUNT_SYMLINK  ? S_IFLNK
                      : mount->kind == MOUNT_SCRIPT ? S_IFREG | 0755
                                                    : S_IFREG | 0644;

        return seed_put(home, place, mode, mount->source) ?: -EEXIST;
    }
    if (fstat(attachment->copy, &st) < 0)
        return -errno;
    if (S_ISDIR(st.st_mode))
        return seed_open_dir(home, place);

    int r = seed_put(home, place, S_IFREG | 0644, "");
    if (r == -EEXIST && status_beneath(home, place, &st) == 0 && S_ISREG(st.st_mode) &&
        (st.st_size == 0 || !mount->is_optional))
        r = 0;
    return r ?: open_beneath(home, place, O_PATH, 0);
}

int attach_prepare(int root, const char *home, const struct attachment *attachment)
{
    const char *place = path_within(attachment->mount.target, home);

    if (has_source(&attachment->mount) && attachment->copy < 0)
        return -EEXIST;
    if (!place)
        return open_beneath(root, attachment->mount.target + 1, O_PATH, 0);

    cleanup_fd int dir = open_beneath(root, home + 1, O_PATH | O_DIRECTORY, 0);
    return dir < 0 ? dir : plant(dir, place, attachment);
}
