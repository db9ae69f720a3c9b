#include "history/survey_files.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/hash.h"

/* A file that changed this recently could change again and keep its timestamps. */
#define RACY_NS (50 * 1000000LL)
#define RACY_COARSE_NS (2000 * 1000000LL)

struct unread {
    uint64_t serial, size;
    const struct tree_entry *heard; /* or NULL */
};

bool survey_is_cancelled(const struct survey *survey)
{
    return vault_has_failed(survey->vault) || (survey->cancelled && *survey->cancelled);
}

/* Stands for the bytes of a file that is not saved. */
static struct oid identity_of(const struct stat *st)
{
    uint64_t fields[] = { st->st_ino, st->st_size, timespec_ns(st->st_mtim) };

    return oid_of(fields, sizeof fields);
}

uint64_t status_stamp(const struct stat *st)
{
    uint64_t fields[] = { st->st_ino, st->st_size, st->st_mode, timespec_ns(st->st_mtim),
                          timespec_ns(st->st_ctim) };
    uint64_t stamp = 0;

    ARRAY_FOREACH(field, fields)
        stamp = hash_mix(stamp, *field);
    return stamp ?: 1;
}

/* To be asked before the bytes are read. */
static uint64_t trusted_stamp(const struct stat *st)
{
    int64_t age = wall_clock_ns() - timespec_ns(st->st_ctim);

    return age > (st->st_ctim.tv_nsec ? RACY_NS : RACY_COARSE_NS) ? status_stamp(st) : 0;
}

/* Root reads only what code could, or moving a file would bring its bytes into a diff. */
bool survey_may_read(const struct survey *survey, const struct stat *st)
{
    mode_t needed = S_ISDIR(st->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;

    return geteuid() != 0 || st->st_uid == survey->owner || (st->st_mode & needed) == needed;
}

void survey_set_gap(struct survey *survey, const char *path, const struct stat *st, enum gap gap,
                    uint64_t serial)
{
    struct content content = { .mode = st->st_mode, .gap = gap };

    if (is_file_or_link(st->st_mode) && gap != GAP_EXCLUDED) {
        content.size = st->st_size;
        content.oid = identity_of(st);
    }
    ledger_set(survey->ledger, path, &(struct known){ content }, serial);
}

static enum gap gap_for(const struct survey *survey, const char *path, const struct stat *st)
{
    const struct content *old = &ledger_get(survey->ledger, path)->content;
    uint64_t size = st->st_size, freed = content_has_blob(old) ? old->size : 0;

    if (!survey_may_read(survey, st))
        return GAP_UNREADABLE;
    if (size > survey->caps->max_file)
        return GAP_TOO_LARGE;
    if (size > freed && survey->ledger->saved_bytes + size - freed > survey_room(survey->caps))
        return GAP_NO_ROOM;
    return GAP_NONE;
}

static bool holds(const struct content *content, const struct oid *oid)
{
    return content_has_blob(content) && memcmp(&content->oid, oid, sizeof *oid) == 0;
}

static void save_bytes(struct survey *survey, const char *path, const struct stat *st,
                       const struct buf *bytes, uint64_t stamp, uint64_t serial)
{
    struct content new = { bytes->len, oid_of(buf_str(bytes), bytes->len), st->st_mode };

    if (!holds(&ledger_get(survey->ledger, path)->content, &new.oid))
        vault_add_bytes(survey->vault, bytes);
    ledger_set(survey->ledger, path, &(struct known){ new, stamp }, serial);
}

bool survey_save_captured(struct survey *survey, const struct sighting *sighting)
{
    const char *path = pathmap_path(sighting);

    if (!sighting->is_captured || gap_for(survey, path, sighting->status))
        return false;
    save_bytes(survey, path, sighting->status, &sighting->bytes, 0, sighting->serial);
    return true;
}

static int save_file(struct survey *survey, const char *path, int fd, const struct stat *st,
                     uint64_t serial)
{
    const struct content *old = &ledger_get(survey->ledger, path)->content;
    struct known new = { { st->st_size, .mode = st->st_mode }, trusted_stamp(st) };
    cleanup_buf struct buf bytes = { 0 };

    if (new.content.size <= SMALL_FILE && read_small(fd, st, &bytes) == 0) {
        save_bytes(survey, path, st, &bytes, new.stamp, serial);
        return 0;
    }

    /* Hashing is much cheaper than storing, and many a file has only been touched. */
    bool is_same =
        old->size == new.content.size &&blob_pour(fd, old->size, NULL, &new.content.oid) == 0 &&
        holds(old, &new.content.oid);
    if (!is_same && (lseek(fd, 0, SEEK_SET) < 0 ||
                     vault_add_file(survey->vault, fd, new.content.size, &new.content.oid) < 0))
        return -EIO;
    ledger_set(survey->ledger, path, &new, serial);
    return 0;
}

static bool is_as_heard(const struct stat *st, const struct tree_entry *heard)
{
    return !heard || (st->st_ino == heard->inode && (uint64_t)st->st_size == heard->size &&
                      timespec_ns(st->st_mtim) == heard->mtime_ns);
}

static void read_one(struct survey *survey, const struct unread *unread)
{
    const char *path = pathmap_path(unread);
    struct stat st = { .st_mode = S_IFREG };
    cleanup_fd int fd = blob_open(survey->root, path, &st);
    enum gap gap = GAP_OVERTAKEN;

    if (fd == -EACCES || fd == -EPERM)
        gap = GAP_UNREADABLE;
    else if (fd >= 0 && is_as_heard(&st, unread->heard))
        gap = gap_for(survey, path, &st);
    if (!gap && save_file(survey, path, fd, &st, unread->serial) < 0)
        gap = GAP_OVERTAKEN;
    if (!gap)
        return;

    /* A scan that finds an unsaved file as it was has found no change. */
    const struct content *old = &ledger_get(survey->ledger, path)->content;
    struct oid identity = identity_of(&st);
    if (old->gap && old->mode == st.st_mode && memcmp(&old->oid, &identity, sizeof identity) == 0)
        return;
    st.st_mode = is_file_or_link(st.st_mode) ? st.st_mode : S_IFREG;
    survey_set_gap(survey, path, &st, gap, unread->serial);
}

/* Small files first, which gets the most of them into the room there is. */
void survey_read_unread(struct survey *survey)
{
    for (uint64_t limit = SMALL_FILE; survey->unread.count > 0 && !survey_is_cancelled(survey);
         limit = limit > UINT64_MAX / 4 ? UINT64_MAX : limit * 4) {
        for (struct unread *unread = pathmap_first(&survey->unread), *next;
             unread && !survey_is_cancelled(survey); unread = next) {
            next = pathmap_next(unread);
            if (unread->size > limit)
                continue;
            read_one(survey, unread);
            pathmap_remove(&survey->unread, unread);
        }
    }
    pathmap_done(&survey->unread);
}

void survey_put_off(struct survey *survey, const char *path, const struct stat *st, uint64_t serial,
                    const struct tree_entry *heard)
{
    const struct content *old = &ledger_get(survey->ledger, path)->content;

    /* Now, for the room that its entries free. */
    if (S_ISDIR(old->mode))
        ledger_set(survey->ledger, path, &(struct known){ 0 }, serial);
    *pathmap_put(struct unread, &survey->unread, path) =
        (struct unread){ serial, st->st_size, heard };
}
