#include "base/open_files.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file_system.h"
#include "base/path.h"
#include "base/procfs.h"
#include "base/static_guest.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>

#define MAX_WALK_MS 1000
#define MAX_NAMES (1 << 20)
#define MAX_MAPS_BYTES (16 * MIB)
#define DELETED " (deleted)"
#define GVISOR_ROOT "/root" /* where gVisor's processes have the sandbox's files */

static int try_lease(int fd, int kind)
{
    /* An open() during the lease would raise SIGIO, which kills. */
    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, kind) < 0)
        return errno == EAGAIN && !remote_file_system(fd) ? 1 : -errno;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return 0;
}

int file_is_open_elsewhere(int fd)
{
    return try_lease(fd, F_WRLCK);
}

bool file_is_being_written(int fd)
{
    return try_lease(fd, F_RDLCK) > 0;
}

/* Which code cannot pretend to do. */
static bool leads_namespace(long pid)
{
    cleanup_free char *path = xasprintf("/proc/%ld/status", pid);
    cleanup_buf struct buf status = { 0 };

    read_file(AT_FDCWD, path, MIB, &status);
    return procfs_leads_namespace(buf_str(&status));
}

enum file_holder {
    HOLDER_HOST,
    HOLDER_CHILD,
    HOLDER_OF_COPY, /* in a pod on this machine, whose files have the same paths */
};

/* An engine's processes are not our descendants, so a container's are known by its process 1. */
static enum file_holder holder_at(long pid)
{
    char path[64], stat[KIB], own_name[32];

    snprintf(own_name, sizeof own_name, SANDBOX_NAME_START, getpid());
    for (unsigned depth = 0; pid > 1 && pid != getpid() && depth < 1000; depth++) {
        char line[64] = "";

        snprintf(path, sizeof path, "/proc/%ld/cmdline", pid);
        procfs_read(AT_FDCWD, path, line, sizeof line);

        const char *role = streq(line, STATIC_GUEST) ? line + sizeof STATIC_GUEST : "";
        snprintf(path, sizeof path, "/proc/%ld/stat", pid);
        procfs_read(AT_FDCWD, path, stat, sizeof stat);
        if (after_prefix(role, own_name))
            return HOLDER_CHILD;
        if (streq(role, "__pod") && leads_namespace(pid))
            return HOLDER_OF_COPY;
        pid = (long)procfs_stat_field(stat, STAT_PARENT);
    }
    return pid == getpid() ? HOLDER_CHILD : HOLDER_HOST;
}

static bool runs_gvisor(int process)
{
    char line[KIB] = "";

    procfs_read(process, "cmdline", line, sizeof line);
    return after_prefix(line, "runsc-") &&
           memmem(line, sizeof line, GVISOR_BUNDLE, strlen(GVISOR_BUNDLE));
}

static void note_use(const char *root, const char *path, unsigned use, struct pathmap *uses)
{
    const char *inside = path_within(path, root);

    if (!inside || !*inside)
        return;
    if (!ends_with(inside, DELETED)) {
        *pathmap_put(unsigned, uses, inside) |= use | USE_OPEN;
    } else if (use & USE_MAPS) {
        cleanup_free char *name = xstrndup(inside, strlen(inside) - strlen(DELETED));

        *pathmap_put(unsigned, uses, name) |= USE_MAPS_OLD;
    }
}

static void list_descriptors(int process, const char *root, struct pathmap *uses)
{
    cleanup_fd int dir = openat(process, "fd", O_PATH | O_CLOEXEC);
    cleanup_strv struct strv names = { 0 };

    procfs_list_numbers(dir, ".", MAX_NAMES, &names);
    STRV_FOREACH(name, &names) {
        char path[PATH_MAX];
        ssize_t len = readlinkat(dir, name, path, sizeof path - 1);
        struct stat link;

        path[MAX(len, 0)] = '\0';
        /* One made with O_PATH has no rights. */
        if (path_within(path, root) && fstatat(dir, name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
            link.st_mode & S_IRWXU)
            note_use(root, path, link.st_mode & S_IWUSR ? USE_WRITES : 0, uses);
    }
}

static void list_mappings(int process, const char *root, struct pathmap *uses)
{
    cleanup_buf struct buf maps = { 0 };

    read_file(process, "maps", MAX_MAPS_BYTES, &maps);
    for (char *rest = maps.data, *line; (line = strsep(&rest, "\n"));) {
        const char *rights = strchr(line, ' '), *path = strchr(line, '/');

        if (path && rights && strnlen(rights, 5) == 5)
            note_use(root, path, rights[2] == 'w' && rights[4] == 's' ? USE_WRITES | USE_MAPS : 0,
                     uses);
    }
}

void open_files_list(const char *root, struct pathmap *files)
{
    cleanup_free char *gvisor_root = xasprintf(GVISOR_ROOT "%s", root);
    cleanup_strv struct strv pids = { 0 };
    double deadline = now_ms() + MAX_WALK_MS;

    procfs_list_numbers(AT_FDCWD, "/proc", MAX_NAMES, &pids);
    for (size_t i = 0; i < pids.len && now_ms() < deadline; i++) {
        cleanup_free char *dir = path_join("/proc", pids.items[i]);
        cleanup_fd int process = open(dir, O_PATH | O_CLOEXEC);
        cleanup_pathmap struct pathmap uses = { 0 };
        long pid = strtol(pids.items[i], NULL, 10);

        if (pid == getpid())
            continue;
        list_descriptors(process, root, &uses);
        list_mappings(process, root, &uses);

        /* It caches files open, so that says nothing of their use, and must hold up no undo. */
        bool is_gvisor = runs_gvisor(process);
        if (is_gvisor) {
            list_descriptors(process, gvisor_root, &uses);
            list_mappings(process, gvisor_root, &uses);
        }

        enum file_holder holder = uses.count ? holder_at(pid) : HOLDER_OF_COPY;
        if (holder == HOLDER_OF_COPY)
            continue;

        char name[32];
        procfs_read(process, "comm", name, sizeof name);
        bool is_child = holder == HOLDER_CHILD || is_gvisor, is_peer = streq(name, "codecell\n");
        PATHMAP_FOREACH(unsigned, use, &uses) {
            struct open_file *file = pathmap_put(struct open_file, files, pathmap_path(use));

            *(is_child ? &file->by_children : &file->by_host) |=
                is_peer && *use == USE_OPEN ? USE_BRIEFLY : *use;
        }
    }
}
