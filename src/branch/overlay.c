#include "branch/overlay.h"

#include "base/beneath.h"
#include "base/path.h"

#include <sys/wait.h>
#include <sys/xattr.h>

#define OPAQUE "user.overlay.opaque"

int overlay_mount(const struct branch_dir *dir, const char *root, const struct identity *identity,
                  struct error *err)
{
    int r = overlay_unshare(identity);
    if (r < 0)
        return fail(err, r, "cannot make a namespace for the branch: %s", strerror(-r));
    if (chdir(dir->path) < 0)
        return fail_errno(err, "cannot enter %s", dir->path);

    cleanup_fd int lower = overlay_open_lower(root, BRANCH_DIR_VIEW, identity, err);
    if (lower < 0)
        return lower;

    cleanup_fd int files = open_beneath(AT_FDCWD, BRANCH_DIR_FILES, O_PATH, 0);
    cleanup_fd int work = open_beneath(AT_FDCWD, BRANCH_DIR_WORK, O_PATH, 0);
    r = MIN(files, work) < 0 ? MIN(files, work)
                             : overlay_attach(BRANCH_DIR_VIEW, files, lower, work);
    return r < 0 ? fail(err, r, "cannot mount the branch as an overlay: %s", strerror(-r)) : 0;
}

bool overlay_works(const struct branch_dir *dir, const char *root, const struct identity *identity)
{
    struct error ignored;
    int status;

    if (!overlay_suits(root, dir->lock, identity))
        return false;

    pid_t child = fork();
    if (child == 0)
        _exit(overlay_mount(dir, root, identity, &ignored) < 0);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool overlay_is_whiteout(const struct stat *st)
{
    return S_ISCHR(st->st_mode) && st->st_rdev == 0;
}

bool overlay_is_opaque(int files, const char *path)
{
    cleanup_fd int dir = open_beneath(files, path, O_RDONLY | O_DIRECTORY, 0);
    char value;

    return dir >= 0 && fgetxattr(dir, OPAQUE, &value, 1) == 1 && value == 'y';
}

bool overlay_uncover(int files, const char *path, const struct stat *st)
{
    bool is_whiteout = overlay_is_whiteout(st);
    cleanup_free char *parent = path_parent(path);
    cleanup_fd int dir =
        open_beneath(files, is_whiteout ? parent : path, O_RDONLY | O_DIRECTORY, 0);

    return (is_whiteout ? unlinkat(dir, path_name(path), 0) : fremovexattr(dir, OPAQUE)) == 0;
}
