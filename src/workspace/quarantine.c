#include "workspace/quarantine.h"

#include "base/beneath.h"
#include "base/dir.h"
#include "base/open_files.h"
#include "base/path.h"
#include "base/strv.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#define MAX_DEPTH 32
#define MEASURE_ONLY (-1)

/* What a walk has met so far. */
struct tree_size {
    uint64_t bytes;
    unsigned files, depth;
    bool is_open;
    struct buf *contents; /* gets all names, modes and bytes, unless it is NULL */
};

/* Makes sure of the owner's `rights` on an O_PATH descriptor. */
static void unlock(int fd, mode_t rights)
{
    struct stat st;

    if (fstat(fd, &st) == 0 && (st.st_mode & rights) != rights)
        chmod(fd_path(fd).text, (st.st_mode & ALLPERMS) | rights);
}

/* Opens the parent of `path`, as far as it exists unlocking the way. */
static int open_parent(const struct quarantine *quarantine, const char *path)
{
    cleanup_free char *parent = path_parent(path);
    cleanup_strv struct strv names = { 0 };
    cleanup_fd int dir = fcntl(quarantine->root_fd, F_DUPFD_CLOEXEC, 0);

    if (dir < 0)
        return -errno;
    unlock(dir, S_IRUSR | S_IXUSR);
    strv_split(&names, parent, "/");
    STRV_FOREACH(name, &names) {
        cleanup_fd int above = dir;

        dir = open_beneath(above, name, O_PATH | O_DIRECTORY, 0);
        if (dir < 0)
            break;
        unlock(dir, S_IRUSR | S_IXUSR);
    }
    return take_fd(&dir);
}

void quarantine_unlock_parents(const struct quarantine *quarantine, const char *path)
{
    int parent = open_parent(quarantine, path);

    close_fd(&parent);
}

/* Moves `stored`, or else what is at `path`, to a harmless name beside `path`. */
static int put_beside(const struct quarantine *quarantine, const char *stored, const char *path,
                      char **ret)
{
    cleanup_fd int parent = open_parent(quarantine, path);
    if (parent < 0)
        return parent;

    char id[9];
    random_id(id, sizeof id);
    cleanup_free char *name = xasprintf("%.200s.quarantined-%s", path_name(path), id);
    unlock(parent, S_IWUSR);
    if (renameat(stored ? AT_FDCWD : parent, stored ?: path_name(path), parent, name) < 0)
        return -errno;

    cleanup_free char *dir = path_parent(path);
    *ret = path_join(dir, name);
    return 0;
}

int quarantine_disarm(const struct quarantine *quarantine, const char *path, char **ret)
{
    return put_beside(quarantine, NULL, path, ret);
}

static int copy_link(int link, int to, const char *name)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(link, "", target, sizeof target - 1);

    if (len < 0)
        return -errno;
    target[len] = '\0';
    return symlinkat(target, to, name) < 0 ? -errno : 0;
}

static int copy_file(int file, const struct stat *st, int to, const char *name)
{
    cleanup_buf struct buf bytes = { 0 };

    unlock(file, S_IRUSR);
    cleanup_fd int in = reopen_regular(file);
    int r = in < 0 ? in : read_all(in, st->st_size, &bytes);
    if (r < 0)
        return r;

    cleanup_fd int out =
        open_beneath(to, name, O_WRONLY | O_CREAT | O_EXCL, (st->st_mode & S_IRWXU) | S_IRUSR);
    r = out < 0 ? out : write_all(out, bytes.data, bytes.len);
    return r ?: fsync(out) < 0 ? -errno : 0; /* the original is removed next */
}

static int copy(int from, const char *name, int to, const char *new_name, struct tree_size *tally);

static int copy_dir(int dir, int to, const char *name, struct tree_size *tally)
{
    cleanup_fd int made = MEASURE_ONLY;

    if (to != MEASURE_ONLY) {
        made = mkdirat(to, name, 0700) < 0 ? -errno : open_beneath(to, name, O_PATH, 0);
        if (made < 0)
            return made;
    }

    unlock(dir, S_IRWXU);
    cleanup_dir DIR *entries = dir_open(dir, "");
    if (!entries)
        return -errno;

    int r = 0;
    tally->depth++;
    for (const char *entry; r == 0 && (entry = dir_next(entries));)
        r = copy(dir, entry, made, entry, tally);
    tally->depth--;
    return r ?: -errno;
}

static int inspect(int dir, const char *name, int handle, const struct stat *st,
                   struct tree_size *tally)
{
    if (S_ISREG(st->st_mode)) {
        unlock(handle, S_IRUSR);
        cleanup_fd int file = reopen_regular(handle);
        tally->is_open |= file_is_open_elsewhere(file) > 0;
    }
    if (!tally->contents)
        return 0;
    buf_printf(tally->contents, "%u %o %jd %s/", tally->depth, st->st_mode, (intmax_t)st->st_size,
               tally->depth ? name : "");
    return is_file_or_link(st->st_mode)
               ? read_bytes_beneath(dir, name, st->st_mode, QUARANTINE_MAX_BYTES, tally->contents)
               : 0;
}

/* -EFBIG once past a cap. Sockets and FIFOs hold nothing, and are left out. */
static int copy(int from, const char *name, int to, const char *new_name, struct tree_size *tally)
{
    cleanup_fd int fd = openat(from, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    tally->bytes += MAX(st.st_size, st.st_blocks * 512);
    if (tally->bytes > QUARANTINE_MAX_BYTES || ++tally->files > QUARANTINE_MAX_FILES ||
        tally->depth > MAX_DEPTH)
        return -EFBIG;

    if (to == MEASURE_ONLY && inspect(from, name, fd, &st, tally) < 0)
        tally->is_open = true; /* for all that is known */
    if (S_ISDIR(st.st_mode))
        return copy_dir(fd, to, new_name, tally);
    if (to != MEASURE_ONLY && S_ISLNK(st.st_mode))
        return copy_link(fd, to, new_name);
    if (to != MEASURE_ONLY && S_ISREG(st.st_mode))
        return copy_file(fd, &st, to, new_name);
    return 0;
}

static int measure(int dir, const char *name, struct tree_size *tally)
{
    return copy(dir, name, MEASURE_ONLY, name, tally);
}

static int measure_stored(const char *stored, struct tree_size *tally)
{
    cleanup_free char *parent = path_parent(stored);
    cleanup_fd int dir = open(parent, O_PATH | O_CLOEXEC);

    return measure(dir, path_name(stored), tally);
}

static int move(int from, const char *name, const char *destination, bool may_copy)
{
    cleanup_free char *parent = path_parent(destination);
    int r = path_make_dirs(parent);
    if (r < 0)
        return r;

    cleanup_fd int to = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (to < 0)
        return -errno;
    if (renameat(from, name, to, path_name(destination)) == 0)
        return 0;
    if (errno != EXDEV || !may_copy)
        return errno == EXDEV ? -ETXTBSY : -errno;

    r = copy(from, name, to, path_name(destination), &(struct tree_size){ 0 });
    if (r == 0)
        path_remove_tree(from, name); /* whatever resists is copied, and disarmed */
    return r;
}

/* The start of a slot's name, which sorts by age. */
static struct stamp {
    char text[32];
} stamp_of(time_t when)
{
    struct stamp stamp = { "" };
    struct tm utc;

    if (gmtime_r(&when, &utc))
        strftime(stamp.text, sizeof stamp.text, "%Y%m%dT%H%M%SZ", &utc);
    return stamp;
}

static void remove_slot(const struct quarantine *quarantine, const char *stored)
{
    const char *slot_end = strchrnul(stored + strlen(quarantine->dir) + 1, '/');
    cleanup_free char *slot = xstrndup(stored, slot_end - stored);

    path_remove_tree(AT_FDCWD, slot);
}

static void list_slots(const struct quarantine *quarantine, struct strv *slots)
{
    cleanup_strv struct strv names = { 0 };

    dir_list(AT_FDCWD, quarantine->dir, SIZE_MAX, &names);
    STRV_FOREACH(name, &names)
        if (strspn(name, DIGITS) == 8 && name[8] == 'T')
            strv_add(slots, name);
}

int quarantine_store(const struct quarantine *quarantine, const char *disarmed, const char *path,
                     char **ret)
{
    cleanup_strv struct strv slots = { 0 };
    struct tree_size size = { 0 };

    list_slots(quarantine, &slots);
    if (slots.len >= QUARANTINE_MAX_SLOTS)
        return -EDQUOT;

    cleanup_fd int parent = open_parent(quarantine, disarmed);
    int r = parent < 0 ? parent : measure(parent, path_name(disarmed), &size);
    if (r < 0)
        return r;

    char id[9];
    random_id(id, sizeof id);
    cleanup_free char *stored =
        xasprintf("%s/%s-%s/%s", quarantine->dir, stamp_of(time(NULL)).text, id, path);
    r = move(parent, path_name(disarmed), stored, !size.is_open);
    if (r < 0)
        remove_slot(quarantine, stored);
    else
        *ret = take_ptr(stored);
    return r;
}

char *quarantine_return_if_outgrown(const struct quarantine *quarantine, const char *stored,
                                    const char *path)
{
    char *returned = NULL;

    /* Its directory may have gone; the root has not. */
    if (measure_stored(stored, &(struct tree_size){ 0 }) == -EFBIG &&
        (put_beside(quarantine, stored, path, &returned) == 0 ||
         put_beside(quarantine, stored, path_name(path), &returned) == 0))
        remove_slot(quarantine, stored);
    return returned;
}

bool quarantine_drop_repeat(const struct quarantine *quarantine, const char *earlier,
                            const char *later)
{
    cleanup_buf struct buf first = { 0 }, second = { 0 };
    struct tree_size sizes[] = { { .contents = &first }, { .contents = &second } };

    if (measure_stored(earlier, &sizes[0]) < 0 || measure_stored(later, &sizes[1]) < 0 ||
        sizes[0].is_open || sizes[1].is_open || first.len != second.len ||
        memcmp(buf_str(&first), buf_str(&second), first.len) != 0)
        return false;
    remove_slot(quarantine, earlier);
    return true;
}

unsigned quarantine_prune(const struct quarantine *quarantine)
{
    struct stamp oldest = stamp_of(time(NULL) - (time_t)QUARANTINE_MAX_DAYS * 24 * 60 * 60);
    cleanup_strv struct strv slots = { 0 };
    unsigned removed = 0;

    list_slots(quarantine, &slots);
    STRV_FOREACH(name, &slots) {
        cleanup_free char *slot = path_join(quarantine->dir, name);

        removed += strcmp(name, oldest.text) < 0 && path_remove_tree(AT_FDCWD, slot) == 0;
    }
    return removed;
}
