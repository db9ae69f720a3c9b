#include "history/dirty_paths.h"

#include "base/beneath.h"
#include "base/file_system.h"
#include "base/hash.h"

#include <sys/resource.h>

#define CAPTURE_MS 10
#define MIN_CAPTURED 16 /* small files, however late: on a busy machine the time goes to others */
#define MAX_CAPTURED_FILE (4 * MIB)
#define MAX_CAPTURED_OUTPUT 16 /* files */
#define MAX_PINS 256

#define RACY_NS (50 * 1000000LL)
#define RACY_COARSE_NS (2000 * 1000000LL)

static atomic_uint pins; /* descriptors are the process's, and so is this count */

int pin_open(int root, const char *path, const struct tree_entry *status)
{
    struct rlimit limit;
    struct stat st;

    if (!S_ISREG(status->mode) || pins >= MAX_PINS || getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        pins >= limit.rlim_cur / 16)
        return -1;

    cleanup_fd int pin = open_beneath(root, path, O_PATH, 0);
    if (fstat(pin, &st) < 0 || st.st_ino != status->inode || remote_file_system(pin))
        return -1;
    pins++;
    return take_fd(&pin);
}

void pin_close(int *pin)
{
    pins -= *pin >= 0;
    close_fd(pin);
}

uint64_t status_stamp(const struct tree_entry *status)
{
    uint64_t fields[] = { status->inode, status->size, status->mode, status->mtime_ns,
                          status->ctime_ns };
    uint64_t stamp = 0;

    ARRAY_FOREACH(field, fields)
        stamp = hash_mix(stamp, *field);
    return stamp ?: 1;
}

uint64_t trusted_stamp(const struct stat *st)
{
    int64_t age = wall_clock_ns() - timespec_ns(st->st_ctim);
    struct tree_entry status = tree_entry_of(st);

    return age > (st->st_ctim.tv_nsec ? RACY_NS : RACY_COARSE_NS) ? status_stamp(&status) : 0;
}

struct dirty_path *dirty_paths_put(struct pathmap *dirty_paths, const char *path,
                                   const struct tree_entry *status, uint64_t serial)
{
    struct dirty_path *dirty = pathmap_put(struct dirty_path, dirty_paths, path);

    *dirty = (struct dirty_path){ serial, .pin = -1 };
    if (status)
        dirty->status = *status;
    dirty->class = file_class_of(path, dirty->status.size);
    return dirty;
}

static void capture(struct dirty_path *dirty, int root)
{
    struct stat st;
    cleanup_fd int fd = open_bytes_beneath(root, pathmap_path(dirty), &st);

    if (fd < 0)
        return;
    dirty->stamp = trusted_stamp(&st);

    ssize_t len = (ssize_t)MIN((size_t)st.st_size, MAX_CAPTURED_FILE);
    if (read(fd, buf_reserve(&dirty->bytes, len + 1), len + 1) != st.st_size) {
        buf_done(&dirty->bytes);
        return;
    }
    buf_set_len(&dirty->bytes, len);
    dirty->status = tree_entry_of(&st);
    dirty->owner = st.st_uid;
    dirty->is_captured = true;
}

size_t dirty_paths_capture(struct pathmap *dirty_paths, int root, size_t max_bytes)
{
    double deadline = now_ms() + CAPTURE_MS;
    size_t bytes = 0, outputs = 0, small = 0;

    for (enum file_class class = CLASS_CODE; class <= CLASS_OUTPUT; class ++) {
        PATHMAP_FOREACH(struct dirty_path, dirty, dirty_paths) {
            uint64_t size = dirty->status.size;

            if (dirty->class != class || dirty->is_excluded || !is_file_or_link(dirty->status.mode))
                continue;
            if (class == CLASS_OUTPUT && ++outputs > MAX_CAPTURED_OUTPUT)
                break;
            if (size <= (class == CLASS_OUTPUT ? SMALL_FILE : MAX_CAPTURED_FILE) &&
                bytes + size <= max_bytes &&
                ((size <= SMALL_FILE && small++ < MIN_CAPTURED) || now_ms() < deadline))
                capture(dirty, root);
            bytes += dirty->bytes.capacity;
            dirty->may_throttle = class == CLASS_DATA && size > SMALL_FILE && dirty->by_host;
            if (!dirty->is_captured || dirty->may_throttle)
                dirty->pin = pin_open(root, pathmap_path(dirty), &dirty->status);
        }
    }
    return bytes;
}

void dirty_paths_done(struct pathmap *dirty_paths)
{
    PATHMAP_FOREACH(struct dirty_path, dirty, dirty_paths) {
        buf_done(&dirty->bytes);
        pin_close(&dirty->pin);
    }
    pathmap_done(dirty_paths);
}
