#include "sandbox/bwrap.h"

#include "base/fd.h"
#include "base/path.h"
#include "protocol/frame.h"

#include <inttypes.h>
#include <sys/stat.h>

const char *const bwrap_size_probe[] = {
    "bwrap", "--size", "4096", "--tmpfs", "/", "--version", NULL,
};

int bwrap_find(const char *untrusted, struct bwrap *bwrap, struct error *err)
{
    cleanup_free char *path = path_find_program("bwrap", untrusted);
    struct stat st;

    if (!path || stat(path, &st) < 0)
        return fail(err, -ENOENT,
                    "bubblewrap (bwrap) is not on PATH. Install it with `sudo apt install "
                    "bubblewrap`, or your distribution's equivalent");
    if (st.st_mode & S_ISUID)
        return fail(err, -EPERM,
                    "%s is setuid, a mode that has had privilege flaws and that bubblewrap has "
                    "dropped. Clear it with `sudo chmod u-s %s`",
                    path, path);
    bwrap->path = take_ptr(path);
    return 0;
}

static void add_filter(struct launch *launch, const struct buf *program)
{
    if (!program->len)
        return;
    strv_add(&launch->command, "--add-seccomp-fd");
    launch_add_fd(launch, memfd_with("seccomp", program->data, program->len));
}

static void add_isolation(const struct plan *plan, const struct filters *filters,
                          struct launch *launch)
{
    struct strv *command = &launch->command;

    /* --unshare-all would go on without a user namespace if it could not have one. */
    strv_add(command, "--unshare-all", "--unshare-user", "--uid");
    strv_addf(command, "%u", plan->jail ? 0 : plan->identity.uid);
    strv_add(command, "--gid");
    strv_addf(command, "%u", plan->jail ? 0 : plan->identity.gid);
    strv_add(command, "--cap-drop", "ALL");
    /* A file server shuts itself into the view, which it will do only as user 0. */
    if (plan->jail)
        strv_add(command, "--cap-add", "CAP_SYS_CHROOT", "--cap-add", "CAP_SETPCAP");
    if (!plan->keeps_hostname)
        strv_add(command, "--hostname", SANDBOX_HOSTNAME);
    /* No controlling terminal to type into. */
    strv_add(command, "--new-session");
    /* When the guest goes, the kernel kills everything else. */
    strv_add(command, "--as-pid-1", "--die-with-parent");

    add_filter(launch, &filters->deny);
    add_filter(launch, &filters->allow);
}

static void add_file(struct launch *launch, const char *how, const char *mode, int fd,
                     const char *target)
{
    strv_add(&launch->command, "--perms", mode, how);
    launch_add_fd(launch, fd);
    strv_add(&launch->command, target);
}

static void add_text(struct launch *launch, const struct mount *mount, const char *target)
{
    struct embedded file = plan_mount_text(mount);

    add_file(launch, mount->outer == OUTER_SNAPSHOT ? "--ro-bind-data" : "--file",
             mount->kind == MOUNT_SCRIPT ? "0555" : "0444", memfd_with("text", file.text, file.len),
             target);
}

static void add_mount(const struct bwrap *bwrap, const struct plan *plan, const struct mount *mount,
                      struct launch *launch)
{
    cleanup_free char *target = xasprintf("%s%s", plan_view(plan), mount->target);
    struct strv *command = &launch->command;

    if (mount->is_late) {
        if (mount->outer == OUTER_EMPTY)
            strv_add(command, "--dir", target);
        return;
    }
    switch (mount->kind) {
    case MOUNT_READ:
    case MOUNT_SNAPSHOT:
    case MOUNT_WRITE:
    case MOUNT_PRIVATE:
        strv_add(command, mount->kind == MOUNT_READ || mount->kind == MOUNT_SNAPSHOT ? "--ro-bind"
                                                                                     : "--bind");
        launch_add_source(launch, mount);
        strv_add(command, target);
        break;
    case MOUNT_DEVICE:
        strv_add(command, "--dev-bind", mount->source, target);
        break;
    case MOUNT_SCRATCH:
        if (bwrap->can_size_tmpfs) {
            strv_add(command, "--size");
            strv_addf(command, "%" PRIu64, plan_disk_ceiling(plan));
        }
        strv_add(command, "--tmpfs", target);
        break;
    case MOUNT_SYMLINK:
        if (mount->outer != OUTER_SNAPSHOT)
            strv_add(command, "--symlink", mount->source, target);
        break;
    case MOUNT_EMBEDDED:
    case MOUNT_TEXT:
    case MOUNT_SCRIPT:
        add_text(launch, mount, target);
        break;
    }
}

static void add_own_files(const struct plan *plan, struct launch *launch)
{
    cleanup_free char *guest = xasprintf("%s" GUEST_BINARY, plan_view(plan));
    int self = open(CHILD_SELF, O_RDONLY | O_CLOEXEC);

    /* A copy: code gets no handle on the real file, and an upgrade cannot change the protocol. */
    add_file(launch, "--file", "0555", self < 0 ? -errno : self, guest);
    add_file(launch, "--file", "0444", memfd_with("empty", "", 0), SANDBOX_EMPTY_FILE);
    strv_add(&launch->command, "--dir", SANDBOX_EMPTY_DIR, "--dir", SANDBOX_PIN_DIR);
    strv_add(&launch->command, "--chmod", "0", SANDBOX_SEALED_DIR);
}

void bwrap_command(const struct bwrap *bwrap, const struct plan *plan,
                   const struct filters *filters, struct launch *launch)
{
    struct strv *command = &launch->command;

    strv_add(command, bwrap->path);
    add_isolation(plan, filters, launch);
    strv_add(command, "--proc", "/proc", "--dev", "/dev");
    for (const struct plan *part = plan; part; part = part->jail)
        for (size_t i = 0; i < part->mount_count; i++)
            add_mount(bwrap, part, &part->mounts[i], launch);
    add_own_files(plan, launch);
    /* Both are in memory, and have no limit of their own. */
    strv_add(command, "--remount-ro", "/dev", "--remount-ro", "/");
    strv_add(command, "--chdir", "/", "--");
    strv_add_all(command, &plan->command);
}
