/* All that comes back is hostile. It is received whole before anything is changed, and then lands
 * as one transaction for the workspace, and one for the home. */
#include "replica/transfer.h"

#include "base/beneath.h"
#include "base/path.h"
#include "changeset/record.h"
#include "changeset/transaction.h"

#define MAX_RECORDS 2000000
#define MAX_NAME_BYTES (256 * MIB)

struct arrival {
    struct sync_record record;
    off_t offset;          /* of its bytes in the spool */
    struct tree_entry was; /* on the host, when the two sides last agreed */
    bool is_accepted;
};

struct pull {
    struct transfer *transfer;
    struct pathmap arrivals;
    int spool;
    uint64_t room, name_bytes;
    const struct landing_place *place; /* that is being landed in */
    struct mentions guarded, conflicts, unread, busy;
};

static const char *shown_path(const struct transfer *transfer, const char *path)
{
    return (transfer->workspace.path ? path_within(path, transfer->workspace.path) : NULL) ?: path;
}

static int open_spool(const struct transfer *transfer)
{
    cleanup_free char *path = path_join(transfer->home.journal_dir, "XXXXXX");

    int r = path_make_dirs(transfer->home.journal_dir);
    int fd = r < 0 ? r : mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd == -1 ? -errno : fd;
}

static bool is_well_formed(const struct sync_record *record, const char *path)
{
    return (record->op == SYNC_PUT || record->op == SYNC_UNREAD) && *path == '/' &&
           path_is_plain(path + 1) &&
           (!record->mode || S_ISDIR(record->mode) || is_file_or_link(record->mode)) &&
           (!S_ISLNK(record->mode) || record->size < PATH_MAX);
}

static int receive_one(struct pull *pull, struct sync_record record, const char *path)
{
    struct sync *sync = &pull->transfer->sync;
    const struct sync_status *known = pathmap_find(&sync->files, path);

    pull->name_bytes += record.path_len;
    if (!is_well_formed(&record, path) || pathmap_find(&pull->arrivals, path))
        return -EPIPE;
    if (pull->arrivals.count >= MAX_RECORDS || pull->name_bytes > MAX_NAME_BYTES)
        return -E2BIG;
    if (record.op == SYNC_UNREAD) {
        mention(&pull->unread, shown_path(pull->transfer, path), NULL);
        return 0;
    }
    if (!is_file_or_link(record.mode))
        record.size = 0;
    pull->room += known ? known->size : 0;
    if (record.size > pull->room)
        return -EDQUOT;
    pull->room -= record.size;
    if (record.size && pull->spool < 0 && (pull->spool = open_spool(pull->transfer)) < 0)
        return pull->spool;

    off_t offset = lseek(pull->spool, 0, SEEK_CUR);
    int r = sync_read_bytes(sync, &record, pull->spool);
    /* A background job is writing it, so it will come again. */
    if (r < 0)
        return r == -ESTALE ? 0 : r;

    struct arrival *arrival = pathmap_put(struct arrival, &pull->arrivals, path);
    *arrival = (struct arrival){ record, offset };
    arrival->record.mode &= S_IFMT | ACCESSPERMS;
    if (known)
        arrival->was =
            (struct tree_entry){ known->mode, known->inode, known->size, known->mtime_ns };
    return 0;
}

static int receive(struct pull *pull, struct error *err)
{
    struct sync *sync = &pull->transfer->sync;
    struct sync_record record;
    char path[PATH_MAX];

    sync_write(sync, (struct sync_record){ SYNC_PULL }, "");

    int r = fflush(sync->out) == 0 ? 0 : -EPIPE;
    for (size_t count = 0; r == 0 && (r = sync_read(sync, &record, path)) == 0; count++) {
        if (record.op == SYNC_END)
            return 0;
        r = count < 2 * MAX_RECORDS ? receive_one(pull, record, path) : -E2BIG;
    }
    return fail(err, r, "the sandbox's changes could not be fetched: %s",
                r == -EPIPE    ? "the connection was lost"
                : r == -E2BIG  ? "they are to more than two million paths"
                : r == -EDQUOT ? "they are over the disk limit"
                               : strerror(-r));
}

static bool is_conflict(int root, const char *relative, const struct arrival *arrival)
{
    struct stat st;

    if (status_beneath(root, relative, &st) < 0)
        return true;
    if (S_ISDIR(arrival->record.mode) && S_ISDIR(st.st_mode))
        return false;
    return !status_matches(&arrival->was, &st) && (arrival->record.mode || st.st_mode);
}

/* Whether what is to hold it will be a directory, or can be made one. */
static bool has_place(const struct pull *pull, int root, const char *relative,
                      const struct arrival *arrival)
{
    const struct arrival *above = pathmap_above(&pull->arrivals, pathmap_path(arrival));
    cleanup_free char *parent = path_parent(relative);
    struct stat st;

    if (!arrival->record.mode)
        return true;
    if (above && above->is_accepted)
        return S_ISDIR(above->record.mode);
    return status_beneath(root, parent, &st) == 0 && (!st.st_mode || S_ISDIR(st.st_mode));
}

static bool is_guarded(const struct pull *pull, const struct arrival *arrival)
{
    const struct transfer *transfer = pull->transfer;
    const char *path = pathmap_path(arrival), *relative;

    sync_locate(&transfer->sync, path, &relative);
    return !pull->place->is_writable || relative != path_within(path, pull->place->path) ||
           pathmap_find(&transfer->hidden, path) || pathmap_above(&transfer->hidden, path) ||
           transfer_guards(transfer, path, arrival->record.mode) ||
           transfer_guards(transfer, path, arrival->was.mode);
}

/* Once for all that lies in a directory. */
static void mention_topmost(struct pull *pull, struct mentions *mentions,
                            const struct arrival *arrival)
{
    const struct arrival *above = pathmap_above(&pull->arrivals, pathmap_path(arrival));

    if (!above || above->is_accepted)
        mention(mentions, shown_path(pull->transfer, pathmap_path(arrival)), NULL);
}

static int open_source(void *data, const struct step *step, struct error *err)
{
    const struct pull *pull = data;
    cleanup_free char *path = path_join(pull->place->path, pathmap_path(step));
    const struct arrival *arrival = pathmap_find(&pull->arrivals, path);

    if (!step->want.size)
        return memfd_with("empty", "", 0);

    int fd = fcntl(pull->spool, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return fail_errno(err, "cannot read what the sandbox sent");
    lseek(fd, arrival->offset, SEEK_SET);
    return fd;
}

static void add_step(struct pull *pull, struct transaction *transaction, const char *relative,
                     const struct arrival *arrival)
{
    struct step *step = pathmap_put(struct step, &transaction->steps, relative);
    const struct sync_record *record = &arrival->record;

    *step = (struct step){
        .want = { record->size, .mode = record->mode },
        .check = CHECK_STATUS,
        .status = arrival->was,
    };
    if (is_file_or_link(record->mode)) {
        step->mtime_ns = record->mtime_ns;
        lseek(pull->spool, arrival->offset, SEEK_SET);
        blob_copy(pull->spool, record->size, NULL, &step->want.oid);
    }
}

/* What the host does not have and may not get, such as a new repository, can stay where it is. */
static void choose(struct pull *pull, struct transaction *transaction, struct arrival *arrival)
{
    const char *path = pathmap_path(arrival), *relative = path_within(path, pull->place->path);
    struct transfer *transfer = pull->transfer;

    if (is_guarded(pull, arrival)) {
        mention_topmost(pull, &pull->guarded, arrival);
        if (!pathmap_find(&transfer->sync.files, path))
            return;
    } else if (is_conflict(transaction->root, relative, arrival) ||
               !has_place(pull, transaction->root, relative, arrival)) {
        mention_topmost(pull, &pull->conflicts, arrival);
    } else {
        arrival->is_accepted = true;
        add_step(pull, transaction, relative, arrival);
    }
    pathmap_put(struct sync_status, &transfer->sync.files, path)->mode = 0;
    pathmap_put(bool, &transfer->dirty, path);
}

/* Any other path stays distrusted, so that the next push puts the host's version in its place. */
static void note_if_landed(struct pull *pull, int root, const struct arrival *arrival)
{
    const char *path = pathmap_path(arrival);
    const struct sync_record *record = &arrival->record;
    struct transfer *transfer = pull->transfer;
    struct stat st;

    if (status_beneath(root, path_within(path, pull->place->path), &st) < 0 ||
        st.st_mode != record->mode ||
        (is_file_or_link(st.st_mode) &&
         ((uint64_t)st.st_size != record->size || timespec_ns(st.st_mtim) != record->mtime_ns)))
        return;
    if (st.st_mode)
        sync_note(&transfer->sync, path, &st);
    else
        pathmap_remove(&transfer->sync.files, pathmap_find(&transfer->sync.files, path));
    pathmap_remove(&transfer->dirty, pathmap_find(&transfer->dirty, path));
}

static void commit(struct pull *pull, struct transaction *transaction)
{
    cleanup(transaction_result_done) struct transaction_result result = { 0 };
    struct transfer *transfer = pull->transfer;

    if (transaction_begin(transaction, pull->place->journal_dir, &result.error) < 0 ||
        transaction_plan(transaction, &result) < 0 ||
        transaction_commit(transaction, &result.error) < 0) {
        strv_addf(&transfer->lost, "None of this run's changes to %s were kept: %s.",
                  pull->place == &transfer->home ? "the home" : "the workspace", result.error.text);
        return;
    }
    PATHMAP_FOREACH(const char *, why, &result.left)
        mention(&pull->busy, pathmap_path(why), *why);
    strv_add_all(&transfer->lost, &result.notices);
    if (transaction->kept.count)
        strv_addf(&transfer->lost, "These were being written meanwhile, and were kept too: %s.",
                  mentions_text(&transaction->kept));
}

static void land(struct pull *pull, const struct landing_place *place,
                 const struct rule_snapshot *rules)
{
    const int *root = pathmap_find(&pull->transfer->sync.roots, place->path);
    struct transaction transaction = {
        *root,
        rules,
        .may_leave = true,
        .open_source = open_source,
        .data = pull,
        .journal_dir = -1,
    };
    struct arrival *first = pathmap_from(&pull->arrivals, place->path);
    const struct arrival *end = pathmap_beyond(&pull->arrivals, place->path);

    pull->place = place;
    for (struct arrival *at = first; at != end; at = pathmap_next(at))
        if (!streq(pathmap_path(at), place->path))
            choose(pull, &transaction, at);
    if (transaction.steps.count)
        commit(pull, &transaction);
    for (const struct arrival *at = first; at != end; at = pathmap_next(at))
        if (at->is_accepted)
            note_if_landed(pull, *root, at);
    transaction_end(&transaction);
}

static void tell(struct strv *notices, struct mentions *paths, const char *start)
{
    if (paths->count)
        strv_addf(notices, "%s: %s.", start, mentions_text(paths));
    mentions_done(paths);
}

void transfer_pull(struct transfer *transfer)
{
    struct pull pull = { transfer, .spool = -1, .room = transfer->max_growth };

    transfer->status = receive(&pull, &transfer->error);
    if (transfer->status == 0 && transfer->workspace.path)
        land(&pull, &transfer->workspace, transfer->rules);
    if (transfer->status == 0)
        land(&pull, &transfer->home, NULL);

    tell(&transfer->left_out, &pull.guarded,
         transfer->workspace.is_writable
             ? "These paths are protected or hidden, so the changes to them were left out"
             : "The workspace is read-only, so the changes to these paths were left out");
    tell(&transfer->lost, &pull.conflicts,
         "These paths were also changed outside this sandbox meanwhile. That version was kept, and "
         "this run's dropped");
    tell(&transfer->lost, &pull.busy, "This run's changes to these paths were not kept");
    tell(&transfer->lost, &pull.unread,
         "These paths were not kept, since their owner may not read them");
    close_fd(&pull.spool);
    pathmap_done(&pull.arrivals);
}
