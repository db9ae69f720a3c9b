#include "protocol/sync.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/dir.h"
#include "base/path.h"

#define CHUNK_BYTES (64 * KIB)
#define MAX_TICK_MS 20

int sync_open(struct sync *sync, int fd)
{
    cleanup_fd int in = fd, out = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if ((sync->in = fdopen(in, "r")))
        take_fd(&in);
    if ((sync->out = fdopen(out, "w")))
        take_fd(&out);
    return sync->in && sync->out ? 0 : -EMFILE;
}

void sync_done(struct sync *sync)
{
    if (sync->in)
        fclose(sync->in);
    if (sync->out)
        fclose(sync->out);
    PATHMAP_FOREACH(int, root, &sync->roots)
        close_fd(root);
    pathmap_done(&sync->roots);
    pathmap_done(&sync->files);
}

int sync_locate(const struct sync *sync, const char *path, const char **relative)
{
    const int *root = pathmap_find(&sync->roots, path) ?: pathmap_above(&sync->roots, path);

    *relative = root ? path_within(path, pathmap_path(root)) : "";
    return root ? *root : -ENOENT;
}

void sync_write(struct sync *sync, struct sync_record record, const char *path)
{
    record.path_len = strlen(path);
    fwrite(&record, sizeof record, 1, sync->out);
    fputs(path, sync->out);
}

int sync_read(struct sync *sync, struct sync_record *record, char path[static PATH_MAX])
{
    if (fread(record, sizeof *record, 1, sync->in) != 1 || record->path_len >= PATH_MAX ||
        fread(path, 1, record->path_len, sync->in) != record->path_len)
        return -EPIPE;
    path[record->path_len] = '\0';
    return strlen(path) == record->path_len ? 0 : -EPIPE;
}

int sync_read_bytes(struct sync *sync, const struct sync_record *record, int to)
{
    char chunk[CHUNK_BYTES];
    int r = 0;

    if (!is_file_or_link(record->mode))
        return 0;
    for (uint64_t left = record->size, len; left > 0; left -= len) {
        len = MIN(left, sizeof chunk);
        if (fread(chunk, 1, len, sync->in) != len)
            return -EPIPE;
        if (r == 0 && to >= 0)
            r = write_all(to, chunk, len);
    }

    int is_whole = fgetc(sync->in);
    return is_whole == EOF ? -EPIPE : r ?: is_whole ? 0 : -ESTALE;
}

static void send_bytes(struct sync *sync, int from, uint64_t size)
{
    char chunk[CHUNK_BYTES];
    bool is_whole = true;

    while (size > 0 && !ferror(sync->out)) {
        ssize_t got = is_whole ? read(from, chunk, MIN(size, sizeof chunk)) : 0;

        if (got <= 0) {
            is_whole = false;
            got = (ssize_t)MIN(size, sizeof chunk);
            memset(chunk, 0, got);
        }
        fwrite(chunk, 1, got, sync->out);
        size -= got;
    }
    fputc(is_whole, sync->out);
}

void sync_note(struct sync *sync, const char *path, const struct stat *st)
{
    *pathmap_put(struct sync_status, &sync->files, path) = (struct sync_status){
        st->st_mode,
        sync->pass,
        st->st_ino,
        st->st_size,
        timespec_ns(st->st_mtim),
        timespec_ns(st->st_ctim),
    };
}

void sync_forget(struct sync *sync, const char *path)
{
    const struct sync_status *end = pathmap_beyond(&sync->files, path);

    for (struct sync_status *at = pathmap_from(&sync->files, path), *next; at != end; at = next) {
        next = pathmap_next(at);
        pathmap_remove(&sync->files, at);
    }
}

bool sync_is_as_known(const struct sync_status *known, const struct stat *st)
{
    return known && known->mode == st->st_mode &&
           (S_ISDIR(st->st_mode) ||
            (known->inode == st->st_ino && known->size == (uint64_t)st->st_size &&
             known->mtime_ns == timespec_ns(st->st_mtim) &&
             known->ctime_ns == timespec_ns(st->st_ctim)));
}

/* A second write within the same tick would leave the status as it is. */
static void await_next_tick(const struct stat *st)
{
    struct timespec now;

    for (int waited = 0; waited < MAX_TICK_MS; waited++) {
        clock_gettime(CLOCK_REALTIME_COARSE, &now);

        int64_t ahead = timespec_ns(st->st_ctim) - timespec_ns(now);
        if (ahead < 0 || ahead > MAX_TICK_MS * INT64_C(1000000))
            return;
        usleep(1000);
    }
}

/* Takes over `fd`, and returns a copy of it. */
static int copy_if_unchanged(int fd, const struct stat *st)
{
    cleanup_fd int file = fd, copy = memfd_with("copy", "", 0);
    struct stat after;

    if (copy_bytes(file, copy, st->st_size) < 0 || fstat(file, &after) < 0 ||
        timespec_ns(after.st_ctim) != timespec_ns(st->st_ctim) || lseek(copy, 0, SEEK_SET) < 0)
        return -ENOENT;
    return take_fd(&copy);
}

static void send_entry(struct sync *sync, int dir, const char *name, const char *path,
                       const struct stat *st, enum sync_view view)
{
    bool has_bytes = !S_ISDIR(st->st_mode) && view != SYNC_EMPTY;
    struct stat opened = *st;

    if (has_bytes)
        await_next_tick(st);

    cleanup_fd int fd = has_bytes ? open_bytes_beneath(dir, name, &opened) : -1;
    struct sync_record record = { SYNC_PUT, opened.st_mode, .mtime_ns = timespec_ns(st->st_mtim) };

    if (view == SYNC_IF_UNCHANGED)
        fd = copy_if_unchanged(take_fd(&fd), st);
    /* Only a write to a clean page of a mapping changes the file's times. */
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);

    const struct sync_status *known = pathmap_find(&sync->files, path);
    record.is_same_file = known && known->inode == st->st_ino;
    /* What was judged must be what is read. The other is found by a later pass. */
    if (opened.st_ino != st->st_ino || (has_bytes && fd == -ENOENT))
        return;
    if (has_bytes && fd < 0)
        record.op = SYNC_UNREAD;
    if (view == SYNC_EMPTY && !S_ISDIR(st->st_mode))
        record.mode = S_IFREG | 0444;
    if (view != SYNC_AS_IT_IS)
        record.mode &= ~0222;
    record.size = fd < 0 ? 0 : opened.st_size;
    sync_write(sync, record, path);
    if (record.op == SYNC_PUT && is_file_or_link(record.mode))
        send_bytes(sync, fd, record.size);
    sync_note(sync, path, st);
}

/* What cannot be looked at has not therefore gone. */
static void keep_beneath(struct sync *sync, const char *path)
{
    const struct sync_status *end = pathmap_beyond(&sync->files, path);

    for (struct sync_status *at = pathmap_from(&sync->files, path); at != end;
         at = pathmap_next(at))
        at->pass = sync->pass;
}

static bool means_absence(int error)
{
    return error == ENOENT || error == ENOTDIR || error == ELOOP;
}

static void visit(struct sync *sync, int dir, const char *name, const char *path);

static void visit_contents(struct sync *sync, int dir, const char *name, const char *path,
                           bool has_changed)
{
    cleanup_fd int own = open_beneath(dir, name, O_PATH | O_DIRECTORY, 0);
    cleanup_strv struct strv names = { 0 };

    int r = own < 0 ? own : dir_list(own, "", SIZE_MAX, &names);
    if (r < 0 && !means_absence(-r)) {
        keep_beneath(sync, path);
        if (has_changed)
            sync_write(sync, (struct sync_record){ SYNC_UNREAD }, path);
    }
    STRV_FOREACH(child, &names) {
        cleanup_free char *child_path = path_join(path, child);

        visit(sync, own, child, child_path);
    }
}

static void visit(struct sync *sync, int dir, const char *name, const char *path)
{
    const int *root = pathmap_find(&sync->roots, path);
    struct stat st;

    if (root) {
        dir = *root;
        name = "";
    }
    if (ferror(sync->out) || strlen(path) >= PATH_MAX)
        return;
    if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0) {
        if (!means_absence(errno))
            keep_beneath(sync, path);
        return;
    }
    if (!S_ISDIR(st.st_mode) && !is_file_or_link(st.st_mode))
        return;

    struct sync_status *known = pathmap_find(&sync->files, path);
    bool has_changed = !sync_is_as_known(known, &st);
    if (!has_changed && !S_ISDIR(st.st_mode)) {
        known->pass = sync->pass;
        return;
    }

    enum sync_view view = sync->view_of(sync, path, &st);
    if (view == SYNC_ABSENT)
        return;
    if (known)
        known->pass = sync->pass;
    if (has_changed && (!root || pathmap_above(&sync->roots, path)))
        send_entry(sync, dir, name, path, &st, view);
    if (S_ISDIR(st.st_mode) && view != SYNC_EMPTY)
        visit_contents(sync, dir, name, path, has_changed);
}

void sync_send_changes(struct sync *sync, const char *path)
{
    const char *relative;
    int root = sync_locate(sync, path, &relative);
    cleanup_free char *parent = path_parent(relative);
    cleanup_fd int dir = root < 0 ? root : open_beneath(root, parent, O_PATH | O_DIRECTORY, 0);

    sync->pass++;
    if (dir >= 0)
        visit(sync, dir, path_name(relative), path);
    else if (!means_absence(-dir))
        return;

    const struct sync_status *end = pathmap_beyond(&sync->files, path);
    for (struct sync_status *at = pathmap_from(&sync->files, path), *next; at != end; at = next) {
        next = pathmap_next(at);
        if (at->pass != sync->pass) {
            sync_write(sync, (struct sync_record){ SYNC_PUT }, pathmap_path(at));
            pathmap_remove(&sync->files, at);
        }
    }
}
