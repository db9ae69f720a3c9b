#include "history/object_store.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "changeset/record.h"

#include <inttypes.h>
#include <sys/file.h>

/* A commit is made here and named afterwards, so that input cut short replaces no entry. */
#define SCRATCH_REF "refs/scratch"

/* Speed matters more than size: the files are read while a run waits. */
static const char config[] = "[core]\nrepositoryformatversion = 0\nbare = true\ncompression = 1\n"
                             "bigFileThreshold = 1m\n"
                             "[fastimport]\nunpackLimit = 0\n"
                             "[pack]\nwindow = 0\nthreads = 1\n"
                             "[repack]\nwriteBitmaps = false\n"
                             "[gc]\nauto = 0\n";

static int provide_file(int dir, const char *name, const char *text)
{
    cleanup_buf struct buf found = { 0 };
    char draft[16] = "tmp_";

    if (read_file(dir, name, strlen(text), &found) == 0 && streq(buf_str(&found), text))
        return 0;
    random_id(draft + strlen(draft), sizeof draft - strlen(draft));

    cleanup_fd int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : write_all(fd, text, strlen(text));
    if (r == 0 && (fsync(fd) < 0 || renameat(dir, draft, dir, name) < 0))
        r = -errno;
    unlinkat(dir, draft, 0);
    return r;
}

static int provide_layout(int dir)
{
    static const char *const dirs[] = { "objects", "objects/pack", "refs", "ledgers" };

    ARRAY_FOREACH(name, dirs)
        if (mkdirat(dir, *name, 0700) < 0 && errno != EEXIST)
            return -errno;
    return provide_file(dir, "config", config)
               ?: provide_file(dir, "HEAD", "ref: refs/heads/none\n");
}

static int open_repository(struct repository *repository)
{
    int r = path_make_dirs(repository->path);
    if (r < 0)
        return r;

    repository->dir = open(repository->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (repository->dir < 0)
        return -errno;
    repository->lock = openat(repository->dir, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (repository->lock < 0)
        return -errno;
    TEMP_FAILURE_RETRY(flock(repository->lock, LOCK_SH));
    return provide_layout(repository->dir);
}

int object_store_open(struct object_store *store, const char *program, const char *dir,
                      struct error *err)
{
    *store = (struct object_store){ { xstrdup(program), path_join(dir, OBJECT_STORE_NAME), -1, -1 },
                                    .turn = -1 };

    int r = open_repository(&store->repository);
    if (r < 0) {
        fail(err, r, "cannot create %s: %s", store->repository.path, strerror(-r));
        object_store_close(store);
        return r;
    }
    store->turn = openat(store->repository.dir, "turn", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return 0;
}

void object_store_close(struct object_store *store)
{
    struct error ignored;

    object_store_end_reading(store);
    object_store_flush(store, &ignored);
    close_fd(&store->turn);
    close_fd(&store->repository.dir);
    close_fd(&store->repository.lock);
    free(store->repository.program);
    free(store->repository.path);
}

void object_store_lock(struct object_store *store)
{
    TEMP_FAILURE_RETRY(flock(store->repository.lock, LOCK_SH));
}

void object_store_unlock(struct object_store *store)
{
    flock(store->repository.lock, LOCK_UN);
}

bool object_store_lock_alone(struct object_store *store, double timeout_ms)
{
    double deadline = now_ms() + timeout_ms;

    object_store_unlock(store);
    while (flock(store->repository.lock, LOCK_EX | LOCK_NB) < 0) {
        if (now_ms() >= deadline) {
            object_store_lock(store);
            return false;
        }
        usleep(2000);
    }
    return true;
}

bool object_store_take_turn(struct object_store *store)
{
    store->has_turn =
        store->has_turn || flock(store->turn, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    return store->has_turn;
}

/* A byte at a time, since what follows it is another's to read. */
static bool read_line(int fd, char *line, size_t size)
{
    for (size_t len = 0; len < size && TEMP_FAILURE_RETRY(read(fd, &line[len], 1)) == 1; len++) {
        if (line[len] == '\n') {
            line[len] = '\0';
            return true;
        }
    }
    return false;
}

static bool find(struct object_store *store, const char *name, const char *type, struct oid *ret)
{
    struct git *finder = &store->finder;
    struct error ignored;
    char line[256];

    if (!finder->pid &&
        git_start(&store->repository, GIT_ARGS("cat-file", "--batch-check"), finder, &ignored) < 0)
        return false;
    fprintf(finder->input, "%s\n", name);
    fflush(finder->input);
    return read_line(finder->output, line, sizeof line) && strstr(line, type) &&
           oid_parse(line, ret);
}

bool object_store_has(struct object_store *store, const struct oid *oid)
{
    return find(store, oid_text(oid).text, " blob ", &(struct oid){ 0 });
}

/* NULL once it has failed. */
static FILE *writer(struct object_store *store)
{
    if (!store->writer.pid && !object_store_has_failed(store)) {
        git_start(&store->repository, GIT_ARGS("fast-import", "--quiet", "--force", "--depth=0"),
                  &store->writer, &store->trouble);
        store->writing_since = now_ms();

        /* A pack is named by its contents, and git fails if another process is writing the same. */
        char unique[17];
        random_id(unique, sizeof unique);
        if (store->writer.pid)
            fprintf(store->writer.input, "blob\ndata %zu\n%s\n", strlen(unique), unique);
    }
    return object_store_has_failed(store) ? NULL : store->writer.input;
}

static void put_data(FILE *out, const char *bytes, size_t len)
{
    fprintf(out, "data %zu\n", len);
    fwrite(bytes, 1, len, out);
    fputc('\n', out);
}

void object_store_add_bytes(struct object_store *store, const struct buf *bytes)
{
    FILE *out = writer(store);

    if (!out)
        return;
    fputs("blob\n", out);
    put_data(out, buf_str(bytes), bytes->len);
}

int object_store_add_file(struct object_store *store, int fd, uint64_t size, struct oid *ret)
{
    FILE *out = writer(store);

    if (!out)
        return -EIO;
    fprintf(out, "blob\ndata %" PRIu64 "\n", size);
    return blob_copy(fd, size, out, ret);
}

/* Under its own name: git would refuse or rewrite some of the workspace's. */
static void hold_blob(FILE *out, const struct content *content)
{
    struct oid_text hex = oid_text(&content->oid);

    if (content_has_blob(content))
        fprintf(out, "M 100644 %s blobs/%.2s/%s\n", hex.text, hex.text, hex.text + 2);
}

static FILE *begin_commit(struct object_store *store, const struct entry *entry)
{
    cleanup_free char *message = entry_message(entry);
    FILE *out = writer(store);

    if (!out)
        return NULL;
    fprintf(out, "commit " SCRATCH_REF "\nmark :1\ncommitter codecell <> %" PRIu64 " +0000\n",
            entry->time_us / 1000000);
    put_data(out, message, strlen(message));
    return out;
}

/* A record at a time, first to measure it. The values are of struct delta, or else only what
 * follows. */
static void put_manifest(FILE *out, const struct pathmap *paths, bool are_deltas)
{
    cleanup_buf struct buf record = { 0 };
    size_t len = 0;

    for (int writes = 0; writes < 2; writes++) {
        if (writes)
            fprintf(out, "M 100644 inline manifest\ndata %zu\n", len);
        PATHMAP_FOREACH(const void, value, paths) {
            struct delta delta = are_deltas
                                     ? *(const struct delta *)value
                                     : (struct delta){ .after = *(const struct content *)value };

            buf_set_len(&record, 0);
            record_add(&record, &(struct record){ RECORD_PATH, 0, delta, pathmap_path(value) });
            len += writes ? fwrite(record.data, 1, record.len, out) : record.len;
        }
    }
    fputc('\n', out);
}

static void end_commit(FILE *out, const char *ref)
{
    fprintf(out, "reset %s\nfrom :1\n\nreset " SCRATCH_REF "\n\n", ref);
}

void object_store_add_deltas(struct object_store *store, const char *ref, const struct entry *entry,
                             const struct pathmap *deltas)
{
    FILE *out = begin_commit(store, entry);

    if (!out)
        return;
    PATHMAP_FOREACH(const struct delta, delta, deltas) {
        hold_blob(out, &delta->before);
        hold_blob(out, &delta->after);
    }
    put_manifest(out, deltas, true);
    end_commit(out, ref);
}

void object_store_add_checkpoint(struct object_store *store, const struct entry *entry,
                                 const struct pathmap *contents, const struct entry *base,
                                 struct cache_changes *changes)
{
    cleanup_free char *ref = entry_ref(entry), *base_ref = entry_ref(base ?: entry),
                      *base_tree = xasprintf("%s^{tree}", base_ref);
    const struct oid *blobs = (const struct oid *)buf_str(&changes->blobs);
    size_t count = changes->blobs.len / sizeof *blobs;
    struct oid tree;
    bool has_base = base && find(store, base_tree, " tree ", &tree);
    FILE *out = begin_commit(store, entry);

    if (!out)
        return;
    if (has_base)
        fprintf(out, "M 040000 %s \"\"\n", oid_text(&tree).text);
    if (!has_base || changes->count) {
        qsort((void *)blobs, count, sizeof *blobs, oid_compare);
        for (size_t i = 0; i < count; i++) {
            struct oid_text hex = oid_text(&blobs[i]);

            fprintf(out, "D blobs/%.2s/%s\n", hex.text, hex.text + 2);
        }
        PATHMAP_FOREACH(const struct content, content, contents)
            if (!has_base || bsearch(&content->oid, blobs, count, sizeof *blobs, oid_compare))
                hold_blob(out, content);
        put_manifest(out, contents, false);
    }
    end_commit(out, ref);
}

void object_store_push(struct object_store *store)
{
    if (store->writer.pid)
        fflush(store->writer.input);
}

bool object_store_has_failed(const struct object_store *store)
{
    return store->writer.pid ? ferror(store->writer.input) : *store->trouble.text;
}

int object_store_flush(struct object_store *store, struct error *err)
{
    int r = store->writer.pid ? git_finish(&store->writer, NULL, err) : 0;

    if (store->has_turn)
        flock(store->turn, LOCK_UN);
    store->has_turn = false;
    return r == 0 && object_store_has_failed(store) ? fail(err, -EIO, "%s", store->trouble.text)
                                                    : r;
}

int object_store_list(struct object_store *store, struct entries *ret, struct error *err)
{
    cleanup_buf struct buf text = { 0 };

    int r = git_run(&store->repository, GIT_ARGS("for-each-ref", "--format=%(refname) %(subject)"),
                    NULL, &text, err);
    if (r == 0)
        entries_parse(buf_str(&text), ret);
    store->is_damaged |= r < 0;
    return r;
}

static int damaged(struct object_store *store, const char *name, struct error *err)
{
    store->is_damaged = true;
    return fail(err, -EIO, "the history is damaged: cannot read %s in %s", name,
                store->repository.path);
}

/* Leaves the reader at the first of the blob's bytes. */
static int request(struct object_store *store, const char *name, uint64_t *ret_size,
                   struct error *err)
{
    struct git *reader = &store->reader;
    char line[256];

    int r = reader->pid
                ? 0
                : git_start(&store->repository, GIT_ARGS("cat-file", "--batch"), reader, err);
    if (r < 0)
        return r;
    if (store->reader_is_midway)
        read_line(reader->output, line, 1);
    fprintf(reader->input, "%s\n", name);
    fflush(reader->input);

    const char *type = read_line(reader->output, line, sizeof line) ? strchr(line, ' ') : NULL;
    const char *size = type ? after_prefix(type, " blob ") : NULL;
    if (!size) {
        object_store_end_reading(store);
        return damaged(store, name, err);
    }
    store->reader_is_midway = true;
    *ret_size = strtoull(size, NULL, 10);
    return 0;
}

static int read_named(struct object_store *store, const char *name, struct buf *out,
                      struct error *err)
{
    uint64_t left = 0;

    int r = request(store, name, &left, err);
    while (r == 0 && left > 0) {
        size_t wanted = MIN(left, MIB);
        ssize_t got =
            TEMP_FAILURE_RETRY(read(store->reader.output, buf_reserve(out, wanted), wanted));

        if (got <= 0)
            return damaged(store, name, err);
        buf_set_len(out, out->len + got);
        left -= got;
    }
    return r;
}

int object_store_read_deltas(struct object_store *store, const struct entry *entry,
                             struct pathmap *deltas, struct error *err)
{
    cleanup_free char *ref = entry_ref(entry), *name = xasprintf("%s:manifest", ref);
    cleanup_buf struct buf manifest = { 0 };
    struct record record;
    size_t offset = 0;

    int r = read_named(store, name, &manifest, err);
    if (r < 0)
        return r;
    while (record_next(&manifest, &offset, &record) && record.tag == RECORD_PATH)
        *pathmap_put(struct delta, deltas, record.text) = record.delta;
    return offset == manifest.len ? 0 : damaged(store, name, err);
}

int object_store_read_blob(struct object_store *store, const struct content *content,
                           struct buf *out, struct error *err)
{
    return read_named(store, oid_text(&content->oid).text, out, err);
}

int object_store_open_blob(struct object_store *store, const struct content *content,
                           struct error *err)
{
    struct oid_text name = oid_text(&content->oid);
    uint64_t size = 0;

    int r = request(store, name.text, &size, err);
    if (r < 0)
        return r;
    if (size != content->size)
        return damaged(store, name.text, err);

    int fd = fcntl(store->reader.output, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? fail_errno(err, "cannot read from git") : fd;
}

void object_store_end_reading(struct object_store *store)
{
    struct error ignored;

    if (store->reader.pid)
        store->is_damaged |= git_finish(&store->reader, NULL, &ignored) < 0;
    if (store->finder.pid)
        git_finish(&store->finder, NULL, &ignored);
    store->reader_is_midway = false;
}

static bool thin(struct content *content, blob_filter_fn *keeps, void *data, enum skip_reason skip)
{
    if (!content_has_blob(content) || keeps(data, content))
        return false;
    content->skip = skip;
    return true;
}

bool object_store_thin_entry(struct object_store *store, const struct entry *entry,
                             blob_filter_fn *keeps, void *data, enum skip_reason skip)
{
    cleanup_pathmap struct pathmap deltas = { 0 };
    cleanup_free char *ref = entry_ref(entry);
    struct entry thinned = *entry;
    bool has_lost = false, is_of_use = entry->flags & ENTRY_GIT;
    struct error ignored;

    if (object_store_read_deltas(store, entry, &deltas, &ignored) < 0)
        return skip != SKIP_UNREADABLE;
    PATHMAP_FOREACH(struct delta, delta, &deltas) {
        has_lost |= thin(&delta->before, keeps, data, skip);
        has_lost |= thin(&delta->after, keeps, data, skip);
        is_of_use |= content_has_blob(&delta->before) ||
                     (!delta->before.mode && content_has_blob(&delta->after));
    }
    entry_count(&thinned, &deltas);
    if (has_lost ? is_of_use : skip == SKIP_UNREADABLE)
        object_store_add_deltas(store, ref, &thinned, &deltas);
    return is_of_use || !has_lost;
}
