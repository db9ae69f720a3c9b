#include "limits/cgroup_home.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/procfs.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#define HOME_PREFIX "codecell-"
#define HOME_ID_LEN 12
#define SERVER_LEAF "server"

static const struct controller_name {
    enum controller controller;
    const char *name;
} controller_names[] = {
    { CONTROLLER_MEMORY, "memory" },
    { CONTROLLER_PIDS, "pids" },
    { CONTROLLER_CPU, "cpu" },
    { CONTROLLER_CPUACCT, "cpuacct" },
};

static void for_each_subdirectory(int dir, void (*visit)(int dir, const char *name))
{
    struct dirent **entries;
    int count = scandirat(dir, ".", &entries, NULL, NULL);

    if (count < 0)
        return;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_type == DT_DIR && entries[i]->d_name[0] != '.')
            visit(dir, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

/* The kernel refuses while a process is inside. */
static void remove_if_empty(int dir, const char *name)
{
    unlinkat(dir, name, AT_REMOVEDIR);
}

/* A lock tells a live server from a dead one whatever its pid namespace, and whoever has its pid.
 */
static void remove_if_abandoned(int dir, const char *name)
{
    const char *id = after_prefix(name, HOME_PREFIX);
    if (!id || strlen(id) != HOME_ID_LEN)
        return;

    cleanup_fd int home = dir_open_locked(dir, name, LOCK_EX | LOCK_NB);
    if (home < 0)
        return;
    for_each_subdirectory(home, remove_if_empty);
    remove_if_empty(dir, name);
}

static int try_make_home(struct cgroup_home *home, const char *parent)
{
    char id[HOME_ID_LEN + 1];

    random_id(id, sizeof id);
    cleanup_free char *path = xasprintf("%s/" HOME_PREFIX "%s", parent, id);
    if (mkdir(path, 0755) < 0)
        return -errno;

    /* Until it is locked, another server may take it for abandoned and remove it. */
    cleanup_fd int fd = dir_open_locked(AT_FDCWD, path, LOCK_EX | LOCK_NB);
    if (fd < 0 || access(path, F_OK) < 0) {
        rmdir(path);
        return is_shortage(fd) ? fd : -EAGAIN;
    }
    home->path = take_ptr(path);
    home->fd = take_fd(&fd);
    return 0;
}

static int make_home(struct cgroup_home *home, const char *parent)
{
    int r = -EAGAIN;

    for (int tries = 0; r == -EAGAIN && tries < 8; tries++)
        r = try_make_home(home, parent);
    return r;
}

/* Switches each on ('+') or off ('-') for the children of `dir`, and returns those that obeyed. */
static unsigned switch_controllers(int dir, const char *file, char sign, unsigned controllers)
{
    unsigned switched = 0;

    ARRAY_FOREACH(known, controller_names) {
        char word[16];

        snprintf(word, sizeof word, "%c%s", sign, known->name);
        if (controllers & known->controller && write_control(dir, file, word) == 0)
            switched |= known->controller;
    }
    return switched;
}

static bool is_self_or_descendant(pid_t pid)
{
    while (pid > 0 && pid != getpid()) {
        char path[32], stat[1024];

        snprintf(path, sizeof path, "/proc/%d/stat", pid);
        procfs_read(AT_FDCWD, path, stat, sizeof stat);
        pid = (pid_t)procfs_stat_field(stat, 4);
    }
    return pid > 0;
}

/* -EBUSY if the cgroup holds any process but the server and its descendants. */
static int list_own_processes(int dir, const char *file, struct strv *pids)
{
    int r = procfs_read_words(dir, file, pids);
    if (r < 0)
        return r;

    STRV_FOREACH(word, pids) {
        pid_t pid = (pid_t)strtol(word, NULL, 10); /* 0 is one in another pid namespace */

        if (pid == 0 || (!is_self_or_descendant(pid) && getpgid(pid) >= 0))
            return -EBUSY;
    }
    return 0;
}

static int move_own_processes(int dir, const char *from, const char *to)
{
    /* A child may fork while the others are moved. */
    for (int round = 0; round < 8; round++) {
        cleanup_strv struct strv pids = { 0 };

        int r = list_own_processes(dir, from, &pids);
        if (r < 0 || pids.len == 0)
            return r;
        STRV_FOREACH(pid, &pids) {
            r = write_control(dir, to, pid);
            if (r < 0 && r != -ESRCH)
                return r;
        }
    }
    return -EBUSY;
}

static void release_home(struct cgroup_home *home)
{
    if (home->moved_in) {
        switch_controllers(home->fd, "cgroup.subtree_control", '-', ~0U);
        switch_controllers(home->fd, "../cgroup.subtree_control", '-', ~0U);
        move_own_processes(home->fd, SERVER_LEAF "/cgroup.procs", "../cgroup.procs");
    }
    cleanup_fd int parent = openat(home->fd, "..", O_PATH | O_CLOEXEC);

    /* Unlocked it is abandoned, and goes along with any that were still emptying at the start. */
    close_fd(&home->fd);
    for_each_subdirectory(parent, remove_if_abandoned);
    rmdir(home->path);
    free(home->path);
}

/* In v2 only the root may both hold processes and hand controllers to its children. */
static int vacate_parent(struct cgroup_home *home)
{
    if (faccessat(home->fd, "../cgroup.type", F_OK, 0) < 0)
        return 0; /* which the root alone lacks */
    if (mkdirat(home->fd, SERVER_LEAF, 0755) < 0)
        return -errno;

    cleanup_strv struct strv pids = { 0 };
    int r = list_own_processes(home->fd, "../cgroup.procs", &pids);
    if (r < 0)
        return r;
    home->moved_in = true;
    return move_own_processes(home->fd, "../cgroup.procs", SERVER_LEAF "/cgroup.procs");
}

static int enable_v2_controllers(struct cgroup_home *home)
{
    cleanup_strv struct strv names = { 0 };
    unsigned offered = 0;

    int r = procfs_read_words(home->fd, "../cgroup.controllers", &names);
    if (r < 0)
        return r;
    ARRAY_FOREACH(known, controller_names)
        if (strv_contains(&names, known->name))
            offered |= known->controller;

    r = offered ? vacate_parent(home) : -ENOTSUP;
    if (r < 0)
        return r;
    switch_controllers(home->fd, "../cgroup.subtree_control", '+', offered);
    unsigned enabled = switch_controllers(home->fd, "cgroup.subtree_control", '+', offered);
    home->controllers = enabled | CONTROLLER_CPUACCT;
    return enabled ? 0 : -ENOTSUP;
}

/* `controller` is that of a v1 hierarchy, or 0 for v2. */
static int claim(struct cgroup_homes *homes, const char *parent, unsigned controller)
{
    for (size_t i = 0; i < homes->len; i++) {
        cleanup_free char *other = path_parent(homes->items[i].path);

        if (streq(other, parent)) { /* mounted together, as cpu and cpuacct often are */
            homes->items[i].controllers |= controller;
            return 0;
        }
    }

    struct cgroup_home home = { .controllers = controller, .v2 = controller == 0 };
    int r = make_home(&home, parent);
    if (!home.path)
        return r;

    cleanup_fd int dir = openat(home.fd, "..", O_PATH | O_CLOEXEC);
    for_each_subdirectory(dir, remove_if_abandoned);

    r = home.v2 ? enable_v2_controllers(&home) : 0;
    if (r < 0)
        release_home(&home);
    else
        homes->items[homes->len++] = home;
    return r;
}

int cgroup_homes_claim(struct cgroup_homes *homes)
{
    cleanup_buf struct buf memberships = { 0 }, mounts = { 0 };

    int r = read_file(AT_FDCWD, "/proc/self/cgroup", MIB, &memberships)
                ?: read_file(AT_FDCWD, "/proc/self/mountinfo", 16 * MIB, &mounts);
    cleanup_free char *v2 = cgroup_locate(buf_str(&memberships), buf_str(&mounts), NULL);
    if (v2)
        r = claim(homes, v2, 0);

    ARRAY_FOREACH(known, controller_names) {
        if (is_shortage(r) || cgroup_homes_find(homes, known->controller))
            continue;

        cleanup_free char *v1 = cgroup_locate(buf_str(&memberships), buf_str(&mounts), known->name);
        if (v1)
            r = claim(homes, v1, known->controller);
    }
    return is_shortage(r) ? r : 0;
}

void cgroup_homes_release(struct cgroup_homes *homes)
{
    while (homes->len > 0)
        release_home(&homes->items[--homes->len]);
}

const struct cgroup_home *cgroup_homes_find(const struct cgroup_homes *homes,
                                            enum controller controller)
{
    for (size_t i = 0; i < homes->len; i++)
        if (homes->items[i].controllers & controller)
            return &homes->items[i];
    return NULL;
}
