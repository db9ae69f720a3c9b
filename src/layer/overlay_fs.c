#include "layer/overlay_fs.h"

#include "base/beneath.h"
#include "base/path.h"
#include "sandbox/drop_root.h"
#include "sandbox/mount_api.h"

#include <sched.h>
#include <sys/utsname.h>
#include <sys/xattr.h>

bool overlay_is_wanted(void)
{
    return !streq(env_value("CODECELL_OVERLAY") ?: "", "off");
}

static int map_to_itself(const char *file, unsigned id)
{
    cleanup_free char *line = xasprintf("%u %u 1\n", id, id);

    return write_control(AT_FDCWD, file, line);
}

static int namespaces_for(const struct identity *identity)
{
    return CLONE_NEWNS | (identity->drops_root ? 0 : CLONE_NEWUSER);
}

int overlay_unshare(const struct identity *identity)
{
    if (unshare(namespaces_for(identity)) < 0)
        return -errno;
    if (!identity->drops_root) {
        int r = write_control(AT_FDCWD, "/proc/self/setgroups", "deny")
                    ?: map_to_itself("/proc/self/uid_map", identity->host_uid)
                    ?: map_to_itself("/proc/self/gid_map", identity->host_gid);
        if (r < 0)
            return r;
    }
    return syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ? -errno : 0;
}

int overlay_join(int helper, const struct identity *identity)
{
    return setns(helper, namespaces_for(identity)) < 0 ? -errno : 0;
}

bool overlay_would_miss_mounts(const char *lower)
{
    cleanup_buf struct buf table = { 0 }, field = { 0 };

    buf_add_char(&field, ' ');
    for (const char *at = lower; *at; at++)
        buf_printf(&field, strchr(" \t\n\\", *at) ? "\\%03o" : "%c", *at);
    buf_add_char(&field, '/');
    read_file(AT_FDCWD, "/proc/self/mounts", 16 * MIB, &table);
    return strstr(buf_str(&table), field.data);
}

/* A user namespace maps one user and one group, and the kernel copies up no file of another. */
static bool can_copy_up(const char *lower, const struct identity *identity)
{
    struct stat st;

    return identity->drops_root || (stat(lower, &st) == 0 && st.st_uid == identity->host_uid &&
                                    st.st_gid == identity->host_gid);
}

bool overlay_suits(const char *lower, int scratch_file, const struct identity *identity)
{
    /* Without extended attributes it would mount, and fail later to replace a directory. */
    return fsetxattr(scratch_file, "user.codecell", "", 0, 0) == 0 &&
           can_copy_up(lower, identity) && !overlay_would_miss_mounts(lower);
}

int overlay_open_lower(const char *path, const char *view, const struct identity *identity,
                       struct error *err)
{
    struct staged_mount mount = { .path = path, .as_owner = true, .copy = -1 };

    if (!identity->drops_root) {
        int lower = open_real_path(path);

        return lower < 0 ? fail(err, lower, "cannot open %s: %s", path, strerror(-lower)) : lower;
    }

    int r = staged_mount_copy(&mount, identity, err);
    cleanup_fd int lower = mount.copy;
    if (r == 0 && mount_attach(lower, AT_FDCWD, view) < 0)
        r = fail_errno(err, "cannot mount %s", path);
    return r < 0 ? r : take_fd(&lower);
}

static int mount_with(const char *view, const char *layers, const char *more_options)
{
    cleanup_free char *options =
        xasprintf("%s,userxattr,index=off,xino=off%s", layers, more_options);
    long r = syscall(SYS_mount, "overlay", view, "overlay", MS_NOSUID | MS_NODEV, options);

    return r < 0 ? -errno : 0;
}

int overlay_attach(const char *view, int top, int lower, int work)
{
    /* By descriptor, so that no path needs escaping. */
    cleanup_free char *layers =
        work < 0 ? xasprintf("lowerdir=%s:%s", fd_path(top).text, fd_path(lower).text)
                 : xasprintf("upperdir=%s,lowerdir=%s,workdir=%s", fd_path(top).text,
                             fd_path(lower).text, fd_path(work).text);

    if (work < 0)
        return mount_with(view, layers, "");

    /* Unless it is volatile, unmounting an overlay syncs the whole file system beneath it. But one
     * that has had a write error refuses that, and a volatile mount leaves a mark that forbids the
     * next. */
    path_remove_tree(work, "work");
    if (mount_with(view, layers, ",volatile") == 0)
        return 0;
    path_remove_tree(work, "work");
    return mount_with(view, layers, "");
}

int overlay_open_handle(int view)
{
    long handle = syscall(SYS_fspick, view, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);

    return handle < 0 ? -errno : (int)handle;
}

/* Reconfiguring a file system, even to no effect, drops the names that it has cached. */
void overlay_forget(int handle, bool is_read_only)
{
    /* Or this would be taken for a request to make it writable, and fail. */
    if (is_read_only)
        syscall(SYS_fsconfig, handle, FSCONFIG_SET_FLAG, "ro", NULL, 0);
    syscall(SYS_fsconfig, handle, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0);
}

bool overlay_reports_writes(void)
{
    struct utsname system;

    return uname(&system) == 0 && strverscmp(system.release, "6.8") >= 0;
}
