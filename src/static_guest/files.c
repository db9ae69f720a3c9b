/* A thread does as the server's replica asks. It never works while the server's does. */
#include "static_guest/static_guest.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/path.h"
#include "protocol/sync.h"

#include <pthread.h>

/* Large, and quick to make again. */
static const char *const unkept_in_home[] = {
    "/.codecell/home/.cache/go-build", "/.codecell/home/.cache/pip",    "/.codecell/home/.cache/uv",
    "/.codecell/home/.cache/yarn",     "/.codecell/home/.npm/_cacache", "/.codecell/home/.npm/_logs"
};

static struct sync files;
static struct strv replaced;
static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;

static enum sync_view view_of(maybe_unused struct sync *sync, const char *path,
                              maybe_unused const struct stat *st)
{
    ARRAY_FOREACH(dir, unkept_in_home)
        if (path_within(path, *dir))
            return SYNC_ABSENT;
    return SYNC_AS_IT_IS;
}

/* A directory whose owner may write to it for the moment. */
struct opened_dir {
    int fd;
    mode_t mode; /* to give it back, or 0 */
};

static void close_dir(struct opened_dir *dir)
{
    if (dir->mode)
        chmod(fd_path(dir->fd).text, dir->mode & ALLPERMS);
    close_fd(&dir->fd);
}

static int put(const struct sync_record *record, const char *path);

/* A background job may have removed it, or put something else there. */
static struct opened_dir open_parent(const char *path, bool creates)
{
    cleanup_free char *parent = path_parent(path);
    const char *relative;
    int root = sync_locate(&files, parent, &relative);
    struct opened_dir dir = { open_beneath(root, relative, O_PATH | O_DIRECTORY, 0) };
    struct stat st;

    if (dir.fd < 0 && creates && *relative &&
        put(&(struct sync_record){ SYNC_PUT, S_IFDIR | 0755 }, parent) == 0)
        dir.fd = open_beneath(root, relative, O_PATH | O_DIRECTORY, 0);
    if (fstat(dir.fd, &st) == 0 && (st.st_mode & S_IRWXU) != S_IRWXU &&
        chmod(fd_path(dir.fd).text, st.st_mode | S_IRWXU) == 0)
        dir.mode = st.st_mode;
    return dir;
}

static int make_dir(int parent, const char *name, mode_t mode)
{
    cleanup_fd int dir = open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);

    if (dir < 0 && (dir = path_remove_tree(parent, name)) == 0)
        dir = mkdirat(parent, name, 0700) < 0 ? -errno
                                              : open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);
    if (dir < 0)
        return dir;
    return chmod(fd_path(dir).text, (mode & ACCESSPERMS) | S_IRUSR | S_IXUSR) < 0 ? -errno : 0;
}

/* In place if that is how the host's changed, since a session may have it open. */
static int open_to_write(int parent, const char *name, const struct sync_record *record)
{
    struct stat st;

    if (S_ISREG(record->mode) && record->is_same_file &&
        fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) &&
        st.st_nlink == 1) {
        int fd = open_beneath(parent, name, O_WRONLY, 0);
        if (fd >= 0)
            return fd;
    }
    path_remove_tree(parent, name);
    return S_ISLNK(record->mode) ? memfd_with("link", "", 0)
                                 : open_beneath(parent, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
}

/* One that was cut short will be sent again. */
static int make_file(int parent, const char *name, const struct sync_record *record)
{
    cleanup_fd int fd = parent < 0 ? parent : open_to_write(parent, name, record);
    bool is_link = S_ISLNK(record->mode);
    char target[PATH_MAX] = "";

    int r = sync_read_bytes(&files, record, fd);
    if (fd < 0 || (r < 0 && r != -ESTALE))
        return MIN(fd, 0) ?: r;
    if (is_link
            ? pread(fd, target, sizeof target - 1, 0) < 0 || symlinkat(target, parent, name) < 0
            : ftruncate(fd, (off_t)record->size) < 0 || fchmod(fd, record->mode & ACCESSPERMS) < 0)
        return -errno;

    struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, timespec_of_ns(record->mtime_ns) };
    utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);
    return 0;
}

static int put(const struct sync_record *record, const char *path)
{
    cleanup(close_dir) struct opened_dir parent = open_parent(path, record->mode);
    const char *name = path_name(path);
    struct stat st;

    if (replaced.len < SYNC_MAX_REPLACED &&
        fstatat(parent.fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) &&
        !sync_is_as_known(pathmap_find(&files.files, path), &st))
        strv_add(&replaced, path);
    if (!S_ISDIR(record->mode))
        sync_forget(&files, path);
    if (!record->mode)
        return parent.fd < 0 ? 0 : path_remove_tree(parent.fd, name);

    int r = !S_ISDIR(record->mode) ? make_file(parent.fd, name, record)
            : parent.fd < 0        ? parent.fd
                                   : make_dir(parent.fd, name, record->mode);
    if (r == 0 && fstatat(parent.fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0)
        sync_note(&files, path, &st);
    return r;
}

static int add_root(const char *path)
{
    int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (dir < 0)
        return -errno;
    *pathmap_put(int, &files.roots, path) = dir;
    return 0;
}

static void *serve(maybe_unused void *data)
{
    static char path[PATH_MAX], failed_at[PATH_MAX];
    struct sync_record record;
    int failure = 0;

    while (sync_read(&files, &record, path) == 0) {
        pthread_mutex_lock(&busy);

        int r = record.op == SYNC_PUT    ? put(&record, path)
                : record.op == SYNC_ROOT ? add_root(path)
                                         : 0;
        if (r < 0 && !failure) {
            failure = -r;
            memcpy(failed_at, path, sizeof path);
        }
        if (record.op == SYNC_PULL)
            PATHMAP_FOREACH(int, root, &files.roots)
                sync_send_changes(&files, pathmap_path(root));
        if (record.op == SYNC_PULL || record.op == SYNC_END) {
            STRV_FOREACH(lost, &replaced)
                sync_write(&files, (struct sync_record){ SYNC_REPLACED }, lost);
            strv_done(&replaced);
            sync_write(&files, (struct sync_record){ SYNC_END, .size = failure }, failed_at);
            fflush(files.out);
        }
        pthread_mutex_unlock(&busy);
    }
    _exit(EXIT_SUCCESS);
}

int files_start(int socket)
{
    pthread_t thread;

    files.view_of = view_of;
    return sync_open(&files, socket) ?: -pthread_create(&thread, NULL, serve, NULL);
}

static uint64_t bytes_beneath(int parent, const char *name, unsigned depth)
{
    cleanup_fd int dir = open_beneath(parent, name, O_PATH | O_DIRECTORY, 0);
    cleanup_dir DIR *entries = dir < 0 || depth > PATH_MAX / 2 ? NULL : dir_open(dir, "");
    uint64_t bytes = 0;
    struct stat st;

    for (const char *child; entries && (child = dir_next(entries));)
        if (fstatat(dir, child, &st, AT_SYMLINK_NOFOLLOW) == 0)
            bytes += S_ISDIR(st.st_mode) ? bytes_beneath(dir, child, depth + 1)
                                         : (uint64_t)MIN(st.st_size, st.st_blocks * 512);
    return bytes;
}

uint64_t files_growth(void)
{
    uint64_t now = 0, agreed = 0;

    if (pthread_mutex_trylock(&busy) != 0)
        return 0;
    PATHMAP_FOREACH(int, root, &files.roots)
        now += bytes_beneath(*root, "", 0);
    PATHMAP_FOREACH(struct sync_status, status, &files.files)
        agreed += S_ISDIR(status->mode) ? 0 : status->size;
    pthread_mutex_unlock(&busy);
    return now - MIN(agreed, now);
}
