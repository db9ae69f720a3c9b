#include "history/backlog_save.h"

#include "base/beneath.h"
#include "base/open_files.h"
#include "history/backlog_entries.h"
#include "history/raw_pack.h"
#include "history/room.h"

/* A file of the host's is throttled once it has been saved this often in an hour, and has taken
 * this share of the history. */
#define RATE_WINDOW_MS (3600 * 1000)
#define RATE_SAVES 3
#define RATE_SHARE 8
#define MAX_RATES 10000

struct save_rate {
    double since;
    unsigned saves;
    uint64_t bytes;
};

bool backlog_should_throttle(struct backlog *backlog, const char *path)
{
    const struct save_rate *rate = pathmap_find(&backlog->rates, path);

    return rate && now_ms() - rate->since < RATE_WINDOW_MS && rate->saves >= RATE_SAVES &&
           rate->bytes > backlog->caps->max_total / RATE_SHARE;
}

static void count_save(struct backlog *backlog, const char *path, uint64_t size)
{
    if (backlog->rates.count >= MAX_RATES)
        pathmap_done(&backlog->rates);

    struct save_rate *rate = pathmap_put(struct save_rate, &backlog->rates, path);
    if (!rate->saves || now_ms() - rate->since >= RATE_WINDOW_MS)
        *rate = (struct save_rate){ now_ms() };
    rate->saves++;
    rate->bytes += size;
}

bool version_is_present(const struct backlog *backlog, const struct version *version)
{
    return content_equal(&stat_cache_get(backlog->cache, version->path)->content, &version->unread);
}

static void skip(struct backlog *backlog, const struct version *version, enum skip_reason reason)
{
    if (version->unread.skip != reason)
        version_resolve(backlog, version,
                        &(struct stat_cache_entry){ content_unread(&version->status, reason) });
}

/* A new ctime can mean a write that kept the size and the mtime. A pinned file gets one as well
 * when it is removed. */
static bool is_intact(const struct backlog *backlog, const struct version *version,
                      const struct stat *st)
{
    struct tree_entry now = tree_entry_of(st);
    const struct tree_entry *then = &version->status;
    struct stat named;

    if (now.inode != then->inode || now.size != then->size || now.mtime_ns != then->mtime_ns)
        return false;
    return now.ctime_ns == then->ctime_ns || now.ctime_ns <= version->seen_ns ||
           (version->pin >= 0 && status_beneath(backlog->root, version->path, &named) == 0 &&
            (named.st_ino != now.inode || now.mode != then->mode));
}

static bool is_readable(const struct backlog *backlog, mode_t mode, uid_t owner)
{
    struct stat root;

    return fstat(backlog->root, &root) == 0 &&
           sandbox_may_read(&(struct stat){ .st_mode = mode, .st_uid = owner }, root.st_uid);
}

static bool has_room(struct backlog *backlog, enum file_class class, uint64_t size, uint64_t freed)
{
    uint64_t room = present_room(backlog->caps),
             wanted = backlog->cache->saved_bytes + size - freed;

    if (size <= freed || wanted <= room)
        return true;
    /* Those that follow are worth no more, and so need not try. */
    backlog->is_full =
        backlog->is_full || !room_make(backlog->cache, class, size, wanted - room, room / 16);
    return !backlog->is_full;
}

static void note_saving(struct backlog *backlog, const struct version *version, int fd)
{
    if (version->status.size > SMALL_FILE && !class_is_source(version->class) &&
        (version->by_host || file_is_being_written(fd)))
        count_save(backlog, version->path, version->status.size);
}

static int store(struct backlog *backlog, const struct version *version, int fd, struct oid *ret)
{
    uint64_t size = version->status.size;

    /* Hashing is much cheaper than storing, and a file may only have been touched or moved, or
     * saved by another process. git itself passes over a small one that it has. */
    if (size > SMALL_FILE && blob_copy(fd, size, NULL, ret) == 0 &&
        object_store_has(backlog->store, ret))
        return 0;
    if (lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    note_saving(backlog, version, fd);
    return object_store_add_file(backlog->store, fd, size, ret);
}

static int open_bytes(const struct backlog *backlog, const struct version *version, struct stat *st)
{
    return version->pin >= 0 && fstat(version->pin, st) == 0
               ? reopen_regular(version->pin)
               : open_bytes_beneath(backlog->root, version->path, st);
}

/* -1 if it is not to be saved. `ret` gets all but the name of its bytes. */
static int open_version(struct backlog *backlog, const struct version *version, uint64_t room,
                        struct stat_cache_entry *ret)
{
    struct stat st = { 0 };

    if (!version_is_needed(backlog, version))
        return -1;

    cleanup_fd int fd = open_bytes(backlog, version, &st);
    *ret = (struct stat_cache_entry){ { version->status.size, .mode = version->status.mode },
                                      trusted_stamp(&st) };
    if (fd == -EACCES || fd == -EPERM || (fd >= 0 && !is_readable(backlog, st.st_mode, st.st_uid)))
        skip(backlog, version, SKIP_UNREADABLE);
    else if (fd < 0 || !is_intact(backlog, version, &st))
        return -1;
    else if (version_is_present(backlog, version) && !has_room(backlog, version->class, room, 0))
        skip(backlog, version, SKIP_NO_ROOM);
    else
        return take_fd(&fd);
    return -1;
}

static bool is_still_intact(const struct backlog *backlog, const struct version *version, int fd)
{
    struct stat st;

    return S_ISLNK(version->status.mode) ||
           (fstat(fd, &st) == 0 && is_intact(backlog, version, &st));
}

void version_save(struct backlog *backlog, const struct version *version, bool ignores_room)
{
    struct stat_cache_entry saved;
    cleanup_fd int fd =
        open_version(backlog, version, ignores_room ? 0 : version->status.size, &saved);

    if (fd >= 0 && store(backlog, version, fd, &saved.content.oid) == 0 &&
        is_still_intact(backlog, version, fd))
        version_resolve(backlog, version, &saved);
}

/* What a build leaves: large files among its output, and binary ones that code wrote elsewhere.
 * These come in bulk and are the first to be pruned, so they are not worth compressing. */
bool version_is_bulk(const struct backlog *backlog, const struct version *version)
{
    char start[4 * KIB];
    struct stat st;

    if (version->status.size <= SMALL_FILE || version->is_throttled)
        return false;
    if (version->class != CLASS_DATA || !version->by_run)
        return version->class == CLASS_OUTPUT;

    cleanup_fd int fd = open_bytes(backlog, version, &st);
    return read(fd, start, sizeof start) == sizeof start && memchr(start, '\0', sizeof start);
}

static int save_in_pack(struct backlog *backlog, const atomic_bool *yields, size_t *ret_count)
{
    struct raw_pack *pack = raw_pack_new(backlog->store->repository.dir, yields);
    struct bulk_file {
        const struct version *version;
        struct raw_file *raw;
        struct stat_cache_entry saved;
    } files[RAW_PACK_MAX_FILES], *end = files;
    uint64_t bytes = 0;

    for (*ret_count = 0; *ret_count < backlog->count && !raw_pack_is_full(pack); ++*ret_count) {
        const struct version *version = &backlog->versions[backlog->count - 1 - *ret_count];

        if (*ret_count > 0 && !version_is_bulk(backlog, version))
            break;
        /* Both a scan and an event may have added it, and it must take room only once. */
        if (end > files && streq(version->path, end[-1].version->path) &&
            content_equal(&version->unread, &end[-1].version->unread))
            continue;

        int fd = open_version(backlog, version, bytes + version->status.size, &end->saved);
        if (fd < 0)
            continue;
        bytes += version->status.size;
        end->version = version;
        end++->raw = raw_pack_add(pack, fd, version->status.size);
    }

    int r = raw_pack_read(pack);
    for (struct bulk_file *file = files; r == 0 && file < end; file++) {
        file->saved.content.oid = file->raw->oid;
        if (!is_still_intact(backlog, file->version, file->raw->fd))
            file->version = NULL;
        file->raw->is_wanted = file->version && !object_store_has(backlog->store, &file->raw->oid);
    }
    r = r ?: raw_pack_write(pack);
    for (struct bulk_file *file = files; r == 0 && file < end; file++) {
        if (!file->version)
            continue;
        if (file->raw->is_wanted)
            note_saving(backlog, file->version, file->raw->fd);
        backlog->store->has_grown |= file->raw->is_wanted;
        version_resolve(backlog, file->version, &file->saved);
    }
    raw_pack_free(pack);
    return r;
}

/* It gives way to other work, but not twice in a row, or steady calls would keep it from ending. */
int backlog_save_bulk(struct backlog *backlog, enum urgency urgency, size_t *ret_count)
{
    /* A run's own job must not be held up for it. */
    if (urgency == URGENCY_SOURCES)
        return -ECANCELED;

    bool yields = urgency == URGENCY_NONE && !backlog->has_yielded;
    int r = save_in_pack(backlog, yields ? backlog->yields : NULL, ret_count);
    backlog->has_yielded = r == -ECANCELED;
    return r == -ETIMEDOUT ? save_in_pack(backlog, NULL, ret_count) : r;
}

bool backlog_save_captured(struct backlog *backlog, const struct dirty_path *dirty)
{
    const char *path = pathmap_path(dirty);
    const struct buf *bytes = &dirty->bytes;
    const struct content *old = &stat_cache_get(backlog->cache, path)->content;

    backlog->is_full &= !class_is_source(dirty->class);
    if (!dirty->is_captured || (dirty->may_throttle && backlog_should_throttle(backlog, path)) ||
        !is_readable(backlog, dirty->status.mode, dirty->owner) ||
        !has_room(backlog, dirty->class, bytes->len, content_has_blob(old) ? old->size : 0))
        return false;

    struct content new = { bytes->len, oid_of(buf_str(bytes), bytes->len), dirty->status.mode };
    if (!content_equal(old, &new) &&
        (bytes->len <= SMALL_FILE || !object_store_has(backlog->store, &new.oid))) {
        if (dirty->may_throttle)
            count_save(backlog, path, bytes->len);
        object_store_add_bytes(backlog->store, bytes);
    }
    stat_cache_set(backlog->cache, path, &(struct stat_cache_entry){ new, dirty->stamp },
                   dirty->serial);
    return true;
}
