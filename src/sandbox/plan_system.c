#include "sandbox/plan_system.h"

#include "base/beneath.h"
#include "base/path.h"
#include "sandbox/runtime.h"
#include "sandbox/seed.h"

#include <grp.h>
#include <inttypes.h>
#include <math.h>
#include <pwd.h>

#define CGROUP_DIR "/sys/fs/cgroup/"
#define CPU_PERIOD_US 100000

/* How many processors there are and how they are arranged, which libraries size their pools by. */
static const char *const hardware_paths[] = {
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/sys/kernel/mm/transparent_hugepage",
};

static const char *usable_name(const char *name)
{
    return name && *name && !strpbrk(name, ":\n") ? name : NULL;
}

const char *plan_user_name(void)
{
    static char *name;

    if (!name) {
        const struct passwd *account = getpwuid(geteuid());

        name = xstrdup(usable_name(account ? account->pw_name : getenv("USER")) ?: "sandbox");
    }
    return name;
}

static const char *group_name(void)
{
    static char *name;

    if (!name) {
        const struct group *group = getgrgid(getegid());

        name = xstrdup(usable_name(group ? group->gr_name : NULL) ?: plan_user_name());
    }
    return name;
}

static void add_made_up(struct plan *plan, const char *path, char *text)
{
    plan_add_mount(plan, MOUNT_TEXT, path, text);
    free(text);
}

void plan_add_accounts(struct plan *plan)
{
    uid_t uid = plan->runtime->shows_root ? 0 : plan->identity.uid;
    gid_t gid = plan->runtime->shows_root ? 0 : plan->identity.gid;
    const char *home = streq(plan->home, SANDBOX_HOME) ? NULL : usable_name(path_home_alias());

    add_made_up(plan, "/etc/passwd",
                xasprintf("%s:x:%u:%u:codecell:%s:/bin/bash\nroot:x:0:0::/root:/bin/false\n"
                          "nobody:x:65534:65534::/nonexistent:/bin/false\n",
                          plan_user_name(), uid, gid, home ?: SANDBOX_HOME));
    add_made_up(plan, "/etc/group",
                xasprintf("%s:x:%u:\nroot:x:0:\nnogroup:x:65534:\n", group_name(), gid));
    plan_add_mount(plan, MOUNT_TEXT, "/etc/nsswitch.conf",
                   "passwd: files\ngroup: files\nhosts: files\n");
}

void plan_add_hosts(struct plan *plan)
{
    char kept[HOST_NAME_MAX + 1] = "";

    if (plan->keeps_hostname)
        gethostname(kept, sizeof kept);

    cleanup_free char *hosts = xasprintf(
        "127.0.0.1 localhost " SANDBOX_HOSTNAME "%s%s\n::1 localhost\n", *kept ? " " : "", kept);
    plan_add_mount(plan, MOUNT_TEXT, "/etc/hosts", hosts);
}

/* Whatever enforces the limits, programs look for them here, under either version's names. */
static void add_limits(struct plan *plan)
{
    const struct limits *limits = &plan->limits;

    plan_add_mount(plan, MOUNT_TEXT, CGROUP_DIR "cgroup.controllers", "cpu memory pids\n");
    add_made_up(plan, CGROUP_DIR "cpu.max",
                xasprintf("%.0f %d\n", ceil(limits->cpus * CPU_PERIOD_US), CPU_PERIOD_US));
    add_made_up(plan, CGROUP_DIR "pids.max", xasprintf("%u\n", limits->processes));
    plan_add_mount(plan, MOUNT_TEXT, CGROUP_DIR "memory.high", "max\n");
    add_made_up(plan, CGROUP_DIR "memory.max", xasprintf("%" PRIu64 "\n", limits->memory));
    plan_add_mount(plan, MOUNT_SYMLINK, CGROUP_DIR "memory/memory.limit_in_bytes", "../memory.max");
    plan_add_mount(plan, MOUNT_SYMLINK, CGROUP_DIR "memory/memory.soft_limit_in_bytes",
                   "../memory.max");
}

/* The way through /var may be closed to the user that root becomes, and /sys is where root stages
 * its mounts. */
static void add_if_public(struct plan *plan, const char *path)
{
    bool needs_staging = path_within(path, "/var") || path_within(path, "/sys");
    struct stat st;

    if (stat(path, &st) == 0 && (!needs_staging || st.st_mode & S_IROTH))
        plan_add_host_path(plan, path, MOUNT_READ, needs_staging ? ACCESS_REACH : ACCESS_PUBLIC);
}

void plan_add_system(struct plan *plan, const struct plan_inputs *inputs)
{
    cleanup_strv struct strv paths = { 0 };

    plan_add_mount(plan, MOUNT_SCRATCH, "/tmp", "");
    plan_add_mount(plan, MOUNT_SCRATCH, "/run", "");
    plan_add_mount(plan, MOUNT_SCRATCH, "/dev/shm", "");
    if (plan->runtime->traits.has_image)
        return;
    if (inputs->system && inputs->system->etc)
        plan_add_mount(plan, MOUNT_SNAPSHOT, "/etc", inputs->system->etc)->access = ACCESS_REACH;

    system_list_live_paths(&paths);
    STRV_FOREACH(path, &paths)
        add_if_public(plan, path);
    ARRAY_FOREACH(path, hardware_paths)
        add_if_public(plan, *path);
    plan_add_accounts(plan);
    plan_add_hosts(plan);
    add_limits(plan);
}

static int make_mount_point(int snapshot, const char *path, const struct mount *mount)
{
    bool is_text = mount->kind == MOUNT_TEXT || mount->kind == MOUNT_SCRIPT;
    struct stat st = { 0 };

    if (mount->kind == MOUNT_SYMLINK) {
        int r = seed_put(snapshot, path, S_IFLNK, mount->source);
        return r == -EEXIST ? 0 : r;
    }
    if (!is_text && (stat(mount->source, &st) < 0 || S_ISDIR(st.st_mode))) {
        cleanup_fd int dir = seed_open_dir(snapshot, path);
        return MIN(dir, 0);
    }
    if (status_beneath(snapshot, path, &st) == 0 && S_ISLNK(st.st_mode))
        unlinkat(snapshot, path, 0);
    return S_ISREG(st.st_mode) ? 0 : seed_put(snapshot, path, S_IFREG | 0644, "");
}

int plan_furnish_snapshot(const struct plan *plan, struct error *err)
{
    const struct mount *etc = plan_mount_at(plan, "/etc");
    if (!etc || etc->kind != MOUNT_SNAPSHOT)
        return 0;

    cleanup_fd int snapshot = open(etc->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        int r = mount->outer != OUTER_SNAPSHOT
                    ? 0
                    : make_mount_point(snapshot, path_within(mount->target, "/etc"), mount);

        if (r < 0)
            return fail(err, r, "cannot make room for %s in %s: %s", mount->target, etc->source,
                        strerror(-r));
    }
    return 0;
}
