#include "history/survey.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/path.h"

#include <limits.h>

#define MAX_PATHS 500000
#define MAX_DEPTH 256
#define MAX_CAPTURED 16

/* A file that changed this recently could change again and keep its timestamps. */
#define RACY_NS (50 * 1000000LL)
#define RACY_COARSE_NS (2000 * 1000000LL)

struct unread {
    uint64_t serial, size;
    const struct tree_entry *heard; /* or NULL */
};

static bool has_bytes(const struct stat *st)
{
    return S_ISREG(st->st_mode) || S_ISLNK(st->st_mode);
}

static int read_small(int fd, const struct stat *st, struct buf *bytes)
{
    int r = read_all(fd, SMALL_FILE, bytes);

    return r < 0 || bytes->len == (size_t)st->st_size ? r : -EAGAIN;
}

static bool capture(struct sighting *sighting, int root)
{
    const char *path = pathmap_path(sighting);

    sighting->status = xnew(struct stat);
    if (!S_ISREG(sighting->heard.mode) && !S_ISLNK(sighting->heard.mode))
        return status_beneath(root, path, sighting->status) == 0 && !has_bytes(sighting->status);
    if (sighting->heard.size > SMALL_FILE)
        return false;

    cleanup_fd int fd = blob_open(root, path, sighting->status);
    return fd >= 0 && read_small(fd, sighting->status, &sighting->bytes) == 0;
}

bool sightings_capture(struct pathmap *sightings, int root, size_t *bytes)
{
    bool all = true;

    if (sightings->count > MAX_CAPTURED)
        return false;
    PATHMAP_FOREACH(struct sighting, sighting, sightings) {
        sighting->is_captured = capture(sighting, root);
        all &= sighting->is_captured;
        *bytes += sighting->bytes.capacity;
    }
    return all;
}

void sightings_done(struct pathmap *sightings)
{
    PATHMAP_FOREACH(struct sighting, sighting, sightings) {
        free(sighting->status);
        buf_done(&sighting->bytes);
    }
    pathmap_done(sightings);
}

static bool is_cancelled(const struct survey *survey)
{
    return vault_has_failed(survey->vault) || (survey->cancelled && *survey->cancelled);
}

/* Stands for the bytes of a file that is not saved. */
static struct oid identity_of(const struct stat *st)
{
    uint64_t fields[] = { st->st_ino, st->st_size, timespec_ns(st->st_mtim) };

    return oid_of(fields, sizeof fields);
}

static uint64_t stamp_of(const struct stat *st)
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

    return age > (st->st_ctim.tv_nsec ? RACY_NS : RACY_COARSE_NS) ? stamp_of(st) : 0;
}

/* Root reads only what code could, or moving a file would bring its bytes into a diff. */
static bool may_read(const struct survey *survey, const struct stat *st)
{
    mode_t needed = S_ISDIR(st->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;

    return geteuid() != 0 || st->st_uid == survey->owner || (st->st_mode & needed) == needed;
}

static void set_gap(struct survey *survey, const char *path, const struct stat *st, enum gap gap,
                    uint64_t serial)
{
    struct content content = { .mode = st->st_mode, .gap = gap };

    if (has_bytes(st) && gap != GAP_EXCLUDED) {
        content.size = st->st_size;
        content.oid = identity_of(st);
    }
    ledger_set(survey->ledger, path, &(struct known){ content }, serial);
}

static enum gap gap_for(const struct survey *survey, const char *path, const struct stat *st)
{
    const struct content *old = &ledger_get(survey->ledger, path)->content;
    uint64_t size = st->st_size, freed = content_has_blob(old) ? old->size : 0;

    if (!may_read(survey, st))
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
    st.st_mode = has_bytes(&st) ? st.st_mode : S_IFREG;
    set_gap(survey, path, &st, gap, unread->serial);
}

/* Small files first, which gets the most of them into the room there is. */
static void read_unread(struct survey *survey)
{
    for (uint64_t limit = SMALL_FILE; survey->unread.count > 0 && !is_cancelled(survey);
         limit = limit > UINT64_MAX / 4 ? UINT64_MAX : limit * 4) {
        for (struct unread *unread = pathmap_first(&survey->unread), *next;
             unread && !is_cancelled(survey); unread = next) {
            next = pathmap_next(unread);
            if (unread->size > limit)
                continue;
            read_one(survey, unread);
            pathmap_remove(&survey->unread, unread);
        }
    }
    pathmap_done(&survey->unread);
}

static void put_off(struct survey *survey, const char *path, const struct stat *st, uint64_t serial,
                    const struct tree_entry *heard)
{
    const struct content *old = &ledger_get(survey->ledger, path)->content;

    /* Now, for the room that its entries free. */
    if (S_ISDIR(old->mode))
        ledger_set(survey->ledger, path, &(struct known){ 0 }, serial);
    *pathmap_put(struct unread, &survey->unread, path) =
        (struct unread){ serial, st->st_size, heard };
}

/* Settles a path that has nothing to read or list. False for any other. */
static bool settle_bare(struct survey *survey, const char *path, const struct stat *st,
                        uint64_t serial)
{
    enum scope scope = scope_of_entry(survey->bounds, path, st->st_mode);

    if (scope == SCOPE_OUTSIDE || !(has_bytes(st) || S_ISDIR(st->st_mode)))
        ledger_set(survey->ledger, path, &(struct known){ 0 }, serial);
    else if (scope == SCOPE_EXCLUDED)
        set_gap(survey, path, st, GAP_EXCLUDED, serial);
    else
        return false;
    return true;
}

static bool is_listed(const struct content *content)
{
    return S_ISDIR(content->mode) && !content->gap;
}

static void set_listed(struct survey *survey, const char *path, mode_t mode, uint64_t serial)
{
    ledger_set(survey->ledger, path, &(struct known){ { .mode = mode } }, serial);
}

static int compare_to_name(const void *name, const void *item)
{
    return strcmp(name, *(char *const *)item);
}

static void forget_missing(struct survey *survey, const char *dir, const struct strv *names,
                           uint64_t serial)
{
    struct pathmap *paths = &survey->ledger->paths;
    const struct known *known =
        *dir ? pathmap_next(pathmap_find(paths, dir)) : pathmap_first(paths);

    while (known && path_within(pathmap_path(known), dir)) {
        cleanup_free char *path = xstrdup(pathmap_path(known));

        known = S_ISDIR(known->content.mode) ? pathmap_beyond(paths, path) : pathmap_next(known);
        if (!names->len || !bsearch(path_name(path), names->items, names->len, sizeof *names->items,
                                    compare_to_name))
            ledger_set(survey->ledger, path, &(struct known){ 0 }, serial);
    }
}

static void scan_dir(struct survey *survey, const char *path, const struct stat *st,
                     uint64_t serial, unsigned depth);

static void scan_entry(struct survey *survey, int dir, const char *path, uint64_t serial,
                       unsigned depth)
{
    const struct known *old = ledger_get(survey->ledger, path);
    struct stat st;

    if (fstatat(dir, path_name(path), &st, AT_SYMLINK_NOFOLLOW) < 0)
        st = (struct stat){ .st_mode = errno == ENOENT ? 0 : S_IFREG };
    if (settle_bare(survey, path, &st, serial))
        return;
    if (old->content.gap == GAP_EXCLUDED)
        serial = SERIAL_NOBODY;
    if (S_ISDIR(st.st_mode))
        scan_dir(survey, path, &st, serial, depth + 1);
    else if (old->stamp != stamp_of(&st))
        put_off(survey, path, &st, serial, NULL);
}

static void scan_dir(struct survey *survey, const char *path, const struct stat *st,
                     uint64_t serial, unsigned depth)
{
    bool was_listed = !*path || is_listed(&ledger_get(survey->ledger, path)->content);
    size_t count = survey->ledger->paths.count + survey->unread.count;
    cleanup_strv struct strv names = { 0 };
    cleanup_fd int dir = open_beneath(survey->root, path, O_PATH | O_DIRECTORY, 0);
    int r = -EACCES;

    if (dir >= 0 && may_read(survey, st) && faccessat(dir, ".", R_OK | X_OK, 0) == 0 &&
        depth < MAX_DEPTH && strlen(path) < PATH_MAX - NAME_MAX - 2)
        r = dir_list(dir, "", was_listed ? MAX_PATHS : MAX_PATHS - MIN(count, MAX_PATHS), &names);

    /* What was known of one that has been closed stands. */
    if (r < 0 && !was_listed)
        set_gap(survey, path, st, r == -E2BIG ? GAP_NO_ROOM : GAP_UNREADABLE, serial);
    else if (*path)
        set_listed(survey, path, st->st_mode, serial);
    if (r < 0)
        return;

    strv_sort(&names);
    forget_missing(survey, path, &names, serial);
    for (size_t i = 0; i < names.len && !is_cancelled(survey); i++) {
        cleanup_free char *child = path_join(path, names.items[i]);

        scan_entry(survey, dir, child, serial, depth);
    }
}

static bool begin(struct survey *survey, struct stat *root)
{
    if (fstat(survey->root, root) < 0)
        return false;
    survey->owner = root->st_uid;
    return true;
}

bool survey_all(struct survey *survey)
{
    struct stat root;

    if (!begin(survey, &root))
        return false;
    scan_dir(survey, "", &root, SERIAL_EVERYBODY, 0);
    read_unread(survey);
    return !is_cancelled(survey);
}

/* The index reports the entries of a directory that it can list, each by itself. */
static void settle_dir(struct survey *survey, const char *path, const struct stat *st,
                       uint64_t serial)
{
    const struct content *old = &ledger_get(survey->ledger, path)->content;
    bool is_open = st->st_uid == survey->owner && (st->st_mode & S_IRWXU) == S_IRWXU;
    bool was_open = (old->mode & S_IRWXU) == S_IRWXU;

    if (is_listed(old) ? was_open : !old->gap && is_open && survey->ledger->paths.count < MAX_PATHS)
        set_listed(survey, path, st->st_mode, serial);
    else
        scan_dir(survey, path, st, old->gap == GAP_EXCLUDED ? SERIAL_NOBODY : serial, 0);
}

static bool has_listed_parent(struct survey *survey, const char *path, uint64_t serial)
{
    const struct known *above = pathmap_above(&survey->ledger->paths, path);
    const char *rest = path_within(path, above ? pathmap_path(above) : "");

    if (above && S_ISDIR(above->content.mode) && above->content.gap &&
        above->content.gap != GAP_EXCLUDED)
        ledger_note_unsaved(survey->ledger, path, above->content.gap, serial);
    return !strchr(rest, '/') && (!above || is_listed(&above->content));
}

static void settle(struct survey *survey, const struct sighting *sighting, bool as_heard)
{
    const char *path = pathmap_path(sighting);
    uint64_t serial = sighting->serial;
    struct stat st;

    if (!has_listed_parent(survey, path, serial))
        return;
    if (sighting->is_captured)
        st = *sighting->status;
    else if (status_beneath(survey->root, path, &st) < 0)
        st.st_mode = S_IFREG;

    if (settle_bare(survey, path, &st, serial))
        return;
    if (S_ISDIR(st.st_mode))
        settle_dir(survey, path, &st, serial);
    else if (sighting->is_captured && !gap_for(survey, path, &st))
        save_bytes(survey, path, &st, &sighting->bytes, 0, serial);
    else
        put_off(survey, path, &st, serial, as_heard ? &sighting->heard : NULL);
}

void survey_sightings(struct survey *survey, const struct pathmap *sightings, bool as_heard)
{
    struct stat root;

    if (!begin(survey, &root))
        return;
    PATHMAP_FOREACH(const struct sighting, sighting, sightings)
        settle(survey, sighting, as_heard);
    read_unread(survey);
}
