#include "history/snapshot.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/path.h"

#include <limits.h>

#define MAX_PATHS 500000
#define MAX_DEPTH 256

/* What is to be noted of one path. */
struct observation {
    const char *path;
    struct tree_entry status;
    uint64_t serial;
    int64_t seen_ns;
    struct dirty_path *dirty; /* or NULL */
    bool is_listed;           /* by the index, with all the others */
};

static bool is_cancelled(const struct snapshot *snapshot)
{
    return snapshot->cancelled && *snapshot->cancelled;
}

static void set_bare(struct snapshot *snapshot, const char *path, mode_t mode,
                     enum skip_reason skip, uint64_t serial)
{
    stat_cache_set(snapshot->cache, path,
                   &(struct stat_cache_entry){ { .mode = mode, .skip = skip } }, serial);
}

static void note_file(struct snapshot *snapshot, const struct observation *seen)
{
    const struct content *old = &stat_cache_get(snapshot->cache, seen->path)->content;
    bool is_too_large = seen->status.size > snapshot->backlog->caps->max_file;
    struct content unread =
        content_unread(&seen->status, is_too_large ? SKIP_TOO_LARGE : SKIP_UNREAD);
    struct dirty_path *dirty = seen->dirty;

    if (!is_too_large && dirty && backlog_save_captured(snapshot->backlog, dirty))
        return;
    /* An unsaved file that is as it was has not changed, but there may be room for it now. */
    if (old->skip && content_is_alike(old, &unread))
        unread = *old;
    else
        stat_cache_set(snapshot->cache, seen->path, &(struct stat_cache_entry){ unread },
                       seen->serial);
    if (is_too_large ||
        (seen->is_listed && unread.skip == SKIP_UNREAD &&
         backlog_defer(snapshot->backlog, seen->path, seen->status.size, seen->seen_ns)))
        return;

    struct version version = {
        .path = xstrdup(seen->path),
        .unread = unread,
        .status = seen->status,
        .seen_ns = seen->seen_ns,
        .class = file_class_of(seen->path, seen->status.size),
        .pin = dirty ? take_fd(&dirty->pin) : -1,
        .by_host = dirty && dirty->by_host,
        .by_run = dirty && !dirty->by_host,
    };
    if (!dirty && version.class == CLASS_DATA)
        version.pin = pin_open(snapshot->root, seen->path, &seen->status);
    backlog_add(snapshot->backlog, &version);
}

/* Settles a path that has nothing to read or list. False for any other. */
static bool settle_bare(struct snapshot *snapshot, const char *path, mode_t mode, uint64_t serial)
{
    enum scope scope = scope_of_entry(snapshot->rules, path, mode);

    if (scope == SCOPE_OUTSIDE || !(is_file_or_link(mode) || S_ISDIR(mode)))
        set_bare(snapshot, path, 0, SKIP_NONE, serial);
    else if (scope == SCOPE_EXCLUDED)
        set_bare(snapshot, path, mode, SKIP_EXCLUDED, serial);
    else
        return false;
    return true;
}

static bool is_listed(const struct content *content)
{
    return S_ISDIR(content->mode) && !content->skip;
}

static int compare_to_name(const void *name, const void *item)
{
    return strcmp(name, *(char *const *)item);
}

static void forget_missing(struct snapshot *snapshot, const char *dir, const struct strv *names,
                           uint64_t serial)
{
    struct pathmap *paths = &snapshot->cache->paths;
    const struct stat_cache_entry *cached =
        *dir ? pathmap_next(pathmap_find(paths, dir)) : pathmap_first(paths);

    while (cached && path_within(pathmap_path(cached), dir)) {
        cleanup_free char *path = xstrdup(pathmap_path(cached));

        cached = S_ISDIR(cached->content.mode) ? pathmap_beyond(paths, path) : pathmap_next(cached);
        if (!names->len || !bsearch(path_name(path), names->items, names->len, sizeof *names->items,
                                    compare_to_name))
            set_bare(snapshot, path, 0, SKIP_NONE, serial);
    }
}

static void scan_dir(struct snapshot *snapshot, const char *path, const struct stat *st,
                     uint64_t serial, unsigned depth);
static void scan_listed_dir(struct snapshot *snapshot, const char *path,
                            const struct listed_entry *dir, unsigned depth);

/* `listed` is NULL for one that has just been looked at on the disk. */
static void scan_entry(struct snapshot *snapshot, struct observation *seen, const struct stat *st,
                       const struct listed_entry *listed, unsigned depth)
{
    const struct stat_cache_entry *old = stat_cache_get(snapshot->cache, seen->path);

    if (settle_bare(snapshot, seen->path, seen->status.mode, seen->serial))
        return;
    if (old->content.skip == SKIP_EXCLUDED)
        seen->serial = SERIAL_NOBODY;
    if (!S_ISDIR(seen->status.mode)) {
        if (old->stamp != status_stamp(&seen->status))
            note_file(snapshot, seen);
    } else if (listed) {
        scan_listed_dir(snapshot, seen->path, listed, depth + 1);
    } else {
        scan_dir(snapshot, seen->path, st, seen->serial, depth + 1);
    }
}

static void scan_on_disk(struct snapshot *snapshot, int dir, const char *path, uint64_t serial,
                         unsigned depth)
{
    int64_t now = wall_clock_ns();
    struct stat st;

    if (fstatat(dir, path_name(path), &st, AT_SYMLINK_NOFOLLOW) < 0)
        st = (struct stat){ .st_mode = errno == ENOENT ? 0 : S_IFREG };
    scan_entry(snapshot, &(struct observation){ path, tree_entry_of(&st), serial, now }, &st, NULL,
               depth);
}

static bool is_within_caps(const char *path, unsigned depth)
{
    return depth < MAX_DEPTH && strlen(path) < PATH_MAX - NAME_MAX - 2;
}

/* A directory with anything unusual about it is left to scan_dir(). */
static void scan_listed_dir(struct snapshot *snapshot, const char *path,
                            const struct listed_entry *dir, unsigned depth)
{
    cleanup_strv struct strv names = { 0 };
    struct stat st;

    LISTED_FOREACH(entry, dir)
        strv_add(&names, entry->name);
    if (!dir->is_whole || !is_within_caps(path, depth) ||
        snapshot->cache->paths.count + names.len > MAX_PATHS ||
        stat_cache_get(snapshot->cache, path)->content.skip) {
        if (status_beneath(snapshot->root, path, &st) == 0 && S_ISDIR(st.st_mode))
            scan_dir(snapshot, path, &st, SERIAL_EVERYBODY, depth);
        return;
    }
    if (*path)
        set_bare(snapshot, path, dir->status.mode, SKIP_NONE, SERIAL_EVERYBODY);
    forget_missing(snapshot, path, &names, SERIAL_EVERYBODY);
    LISTED_FOREACH(entry, dir) {
        cleanup_free char *child = path_join(path, entry->name);

        if (!is_cancelled(snapshot))
            scan_entry(snapshot,
                       &(struct observation){ child, entry->status, SERIAL_EVERYBODY,
                                              snapshot->listed_ns, .is_listed = true },
                       NULL, entry, depth);
    }
    /* Or they would all pile up. None of them names bytes that git has yet to write. */
    if (snapshot->cache->unwritten.len > MIB && !snapshot->backlog->store->writer.pid)
        stat_cache_append(snapshot->cache);
}

static void scan_dir(struct snapshot *snapshot, const char *path, const struct stat *st,
                     uint64_t serial, unsigned depth)
{
    bool was_listed = !*path || is_listed(&stat_cache_get(snapshot->cache, path)->content);
    size_t count = snapshot->cache->paths.count;
    cleanup_strv struct strv names = { 0 };
    cleanup_fd int dir = open_beneath(snapshot->root, path, O_PATH | O_DIRECTORY, 0);
    int r = dir < 0 ? dir : -EACCES;

    if (dir >= 0 && sandbox_may_read(st, snapshot->owner) &&
        faccessat(dir, ".", R_OK | X_OK, 0) == 0 && is_within_caps(path, depth))
        r = dir_list(dir, "", was_listed ? MAX_PATHS : MAX_PATHS - MIN(count, MAX_PATHS), &names);

    /* Its files would seem to be created by whatever wrote to them, and undo would remove them. */
    if (!*path && (r != -EACCES || !count))
        snapshot->root_error = MIN(r, 0);
    /* What was known of one that has been closed stands. */
    if (r < 0 && !was_listed)
        set_bare(snapshot, path, st->st_mode, r == -E2BIG ? SKIP_NO_ROOM : SKIP_UNREADABLE, serial);
    else if (*path)
        set_bare(snapshot, path, st->st_mode, SKIP_NONE, serial);
    if (r < 0)
        return;

    strv_sort(&names);
    forget_missing(snapshot, path, &names, serial);
    for (size_t i = 0; i < names.len && !is_cancelled(snapshot); i++) {
        cleanup_free char *child = path_join(path, names.items[i]);

        scan_on_disk(snapshot, dir, child, serial, depth);
    }
}

static bool begin(struct snapshot *snapshot, struct stat *root)
{
    snapshot->cache = snapshot->backlog->cache;
    snapshot->root = snapshot->backlog->root;
    if (fstat(snapshot->root, root) < 0)
        return false;
    snapshot->owner = root->st_uid;
    return true;
}

bool snapshot_all(struct snapshot *snapshot, const struct buf *listing, int64_t seen_ns)
{
    struct stat root;

    if (!begin(snapshot, &root))
        return false;
    snapshot->listed_ns = seen_ns;
    if (listing->len)
        scan_listed_dir(snapshot, "", (const struct listed_entry *)listing->data, 0);
    else
        scan_dir(snapshot, "", &root, SERIAL_EVERYBODY, 0);
    return !is_cancelled(snapshot) && !snapshot->root_error;
}

/* The index reports the entries of a directory that it can list, each by itself. */
static void settle_dir(struct snapshot *snapshot, const struct observation *seen)
{
    const struct content *old = &stat_cache_get(snapshot->cache, seen->path)->content;
    mode_t mode = seen->status.mode;
    struct stat st;

    /* If it has gone since, so has its owner. */
    if (status_beneath(snapshot->root, seen->path, &st) < 0 || st.st_ino != seen->status.inode)
        st = (struct stat){ .st_uid = snapshot->owner };
    st.st_mode = mode;

    bool is_open = st.st_uid == snapshot->owner && (mode & S_IRWXU) == S_IRWXU;
    bool was_open = (old->mode & S_IRWXU) == S_IRWXU;
    if (is_listed(old) ? was_open
                       : !(S_ISDIR(old->mode) && old->skip) && is_open &&
                             snapshot->cache->paths.count < MAX_PATHS)
        set_bare(snapshot, seen->path, mode, SKIP_NONE, seen->serial);
    else
        scan_dir(snapshot, seen->path, &st,
                 old->skip == SKIP_EXCLUDED ? SERIAL_NOBODY : seen->serial, 0);
}

static bool has_listed_parent(struct snapshot *snapshot, const char *path, uint64_t serial)
{
    const struct stat_cache_entry *above = pathmap_above(&snapshot->cache->paths, path);
    const char *rest = path_within(path, above ? pathmap_path(above) : "");

    if (above && S_ISDIR(above->content.mode) && above->content.skip &&
        above->content.skip != SKIP_EXCLUDED)
        stat_cache_note_unsaved(snapshot->cache, path, above->content.skip, serial);
    return !strchr(rest, '/') && (!above || is_listed(&above->content));
}

static void settle(struct snapshot *snapshot, const struct observation *seen)
{
    if (!has_listed_parent(snapshot, seen->path, seen->serial) ||
        settle_bare(snapshot, seen->path, seen->status.mode, seen->serial))
        return;
    if (S_ISDIR(seen->status.mode))
        settle_dir(snapshot, seen);
    else
        note_file(snapshot, seen);
}

void snapshot_dirty_paths(struct snapshot *snapshot, struct pathmap *dirty_paths, int64_t seen_ns)
{
    struct stat root;

    if (!begin(snapshot, &root))
        return;
    /* What has gone comes first, for the room that it frees. */
    for (int pass = 0; pass < 2; pass++) {
        PATHMAP_FOREACH(struct dirty_path, dirty, dirty_paths) {
            if (!dirty->status.mode != !pass)
                continue;
            settle(snapshot, &(struct observation){ pathmap_path(dirty), dirty->status,
                                                    dirty->serial, seen_ns, dirty });
            dirty->is_settled = true;
        }
    }
    /* A version that was throttled may be needed now. */
    snapshot->backlog->is_sorted &= !dirty_paths->count;
}

void snapshot_paths(struct snapshot *snapshot, const struct pathmap *paths, bool trusts_stamps)
{
    struct stat st;

    if (!begin(snapshot, &st))
        return;
    PATHMAP_FOREACH(const void, value, paths) {
        const char *path = pathmap_path(value);
        int64_t now = wall_clock_ns();

        if (status_beneath(snapshot->root, path, &st) < 0)
            st.st_mode = S_IFREG;

        struct observation seen = { path, tree_entry_of(&st), SERIAL_EVERYBODY, now };
        if (!trusts_stamps ||
            stat_cache_get(snapshot->cache, path)->stamp != status_stamp(&seen.status))
            settle(snapshot, &seen);
    }
}

void snapshot_known(struct snapshot *snapshot)
{
    cleanup_pathmap struct pathmap doubtful = { 0 };
    cleanup_free char *parent = NULL;
    cleanup_fd int dir = -1;
    struct stat st;

    if (!begin(snapshot, &st))
        return;
    PATHMAP_FOREACH(const struct stat_cache_entry, cached, &snapshot->cache->paths) {
        const char *path = pathmap_path(cached), *name = path_name(path);

        if (is_listed(&cached->content))
            continue;
        if (!parent || strncmp(parent, path, name - path) != 0 || parent[name - path]) {
            free(parent);
            parent = xstrndup(path, name - path);
            close_fd(&dir);
            dir = open_beneath(snapshot->root, parent, O_PATH | O_DIRECTORY, 0);
        }
        /* The index tells of what has gone. */
        if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;

        struct tree_entry status = tree_entry_of(&st);
        if (cached->stamp != status_stamp(&status))
            pathmap_put(bool, &doubtful, path);
    }
    snapshot_paths(snapshot, &doubtful, true);
}
