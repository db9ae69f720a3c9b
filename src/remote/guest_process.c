#include "remote/guest_process.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/pidfd.h"
#include "base/procfs.h"
#include "base/static_guest.h"

/* Anyone can copy a command line, but code can make no namespace to lead, and another user cannot
 * be this one. */
static bool is_guest(int proc, const char *pid, const char *name, uid_t user)
{
    cleanup_free char *line_path = xasprintf("%s/cmdline", pid);
    cleanup_free char *status_path = xasprintf("%s/status", pid);
    cleanup_buf struct buf status = { 0 };
    char line[128] = "";

    if (procfs_read(proc, line_path, line, sizeof line) < 0 || !streq(line, STATIC_GUEST) ||
        !streq(line + sizeof STATIC_GUEST, name) || read_file(proc, status_path, MIB, &status) < 0)
        return false;
    return procfs_value(buf_str(&status), "Uid:") == user &&
           procfs_leads_namespace(buf_str(&status));
}

int guest_process_find(const char *name, uid_t user, pid_t *ret)
{
    cleanup_dir DIR *proc = dir_open(AT_FDCWD, "/proc");
    cleanup_fd int found = -1;

    for (const char *entry; proc && (entry = dir_next(proc));) {
        pid_t pid = (pid_t)strtol(entry, NULL, 10);

        if (pid <= 0 || !is_guest(dirfd(proc), entry, name, user))
            continue;
        /* Again, since the id may have changed hands before the pidfd was taken. */
        if (found >= 0 || (found = pidfd_of(pid)) < 0 || !is_guest(dirfd(proc), entry, name, user))
            return -ESRCH;
        *ret = pid;
    }
    return found < 0 ? -ESRCH : take_fd(&found);
}
