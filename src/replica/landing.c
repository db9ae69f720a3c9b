#include "replica/pull.h"

#include "base/beneath.h"
#include "base/path.h"
#include "changeset/transaction.h"
#include "workspace/quarantine.h"

/* For one run, so that it cannot use up the quarantine. */
#define MAX_SET_ASIDE 5

struct landing {
    struct pull *pull;
    struct pathmap *dropped; /* the sizes and times of files that were not accepted, in any place */
    const struct landing_place *place;
    struct transaction transaction;
    struct pulled *first, *end;
};

#define FOREACH_PULLED(at, landing)                                                                \
    for (struct pulled * (at) = (landing)->first; (at) != (landing)->end; (at) = pathmap_next(at))

static const char *relative_path(const struct landing *landing, const struct pulled *pulled)
{
    return path_within(pathmap_path(pulled), landing->place->path);
}

static bool is_guarded(const struct landing *landing, const struct pulled *pulled)
{
    const struct transfer *transfer = landing->pull->transfer;
    const char *path = pathmap_path(pulled), *from_root;

    sync_locate(&transfer->sync, path, &from_root);
    return !landing->place->is_writable || !*from_root ||
           from_root != relative_path(landing, pulled) || pathmap_find(&transfer->hidden, path) ||
           pathmap_above(&transfer->hidden, path) ||
           transfer_guards(transfer, path, pulled->record.mode) ||
           transfer_guards(transfer, path, pulled->was.mode);
}

static bool is_conflict(const struct landing *landing, const struct pulled *pulled)
{
    struct stat st;

    if (status_beneath(landing->transaction.root, relative_path(landing, pulled), &st) < 0)
        return true;
    if (S_ISDIR(pulled->record.mode) && S_ISDIR(st.st_mode))
        return false;
    return !status_matches(&pulled->was, &st) && (pulled->record.mode || st.st_mode);
}

/* Whether what is to hold it will be a directory, or can be made one. */
static bool has_place(const struct landing *landing, const struct pulled *pulled)
{
    const struct pulled *above = pathmap_above(&landing->pull->paths, pathmap_path(pulled));
    cleanup_free char *parent = path_parent(relative_path(landing, pulled));
    struct stat st;

    if (!pulled->record.mode)
        return true;
    if (above && above->fate == FATE_ACCEPTED)
        return S_ISDIR(above->record.mode);
    return status_beneath(landing->transaction.root, parent, &st) == 0 &&
           (!st.st_mode || S_ISDIR(st.st_mode));
}

/* A move keeps both, even from one volume to another. */
static char *likeness(uint64_t size, int64_t mtime_ns)
{
    return xasprintf("%ju %jd", (uintmax_t)size, (intmax_t)mtime_ns);
}

static void set_fate(struct landing *landing, struct pulled *pulled, enum arrival_fate fate)
{
    cleanup_free char *key = likeness(pulled->record.size, pulled->record.mtime_ns);

    pulled->fate = fate;
    if (S_ISREG(pulled->record.mode))
        pathmap_put(bool, landing->dropped, key);
}

static void judge(struct landing *landing, struct pulled *pulled)
{
    int spool = landing->pull->spool;

    if (is_guarded(landing, pulled)) {
        set_fate(landing, pulled, FATE_GUARDED);
    } else if (is_conflict(landing, pulled) || !has_place(landing, pulled)) {
        set_fate(landing, pulled, FATE_CONFLICT);
    } else if (is_file_or_link(pulled->record.mode)) {
        lseek(spool, pulled->offset, SEEK_SET);
        blob_copy(spool, pulled->record.size, NULL, &pulled->oid);
    }
}

static int open_bytes(const struct pull *pull, const struct pulled *pulled)
{
    int fd = pulled->record.size ? fcntl(pull->spool, F_DUPFD_CLOEXEC, 0)
                                 : open("/dev/null", O_RDONLY | O_CLOEXEC);

    lseek(fd, pulled->offset, SEEK_SET);
    return fd;
}

static int open_source(void *data, const struct step *step, struct error *err)
{
    const struct landing *landing = data;
    cleanup_free char *path = path_join(landing->place->path, pathmap_path(step));
    int fd = open_bytes(landing->pull, pathmap_find(&landing->pull->paths, path));

    return fd < 0 ? fail_errno(err, "cannot read what the sandbox sent") : fd;
}

static void make_steps(struct landing *landing)
{
    pathmap_done(&landing->transaction.steps);
    FOREACH_PULLED(at, landing)
    {
        const struct sync_record *record = &at->record;
        cleanup_free char *key = record->mode ? NULL : likeness(at->was.size, at->was.mtime_ns);

        if (at->fate == FATE_ACCEPTED && key && S_ISREG(at->was.mode) &&
            pathmap_find(landing->dropped, key))
            at->fate = FATE_HELD;
        if (at->fate == FATE_ACCEPTED)
            *pathmap_put(struct step, &landing->transaction.steps, relative_path(landing, at)) =
                (struct step){
                    .want = { record->size, at->oid, record->mode },
                    .mtime_ns = is_file_or_link(record->mode) ? record->mtime_ns : 0,
                    .check = CHECK_STATUS,
                    .status = at->was,
                };
    }
}

/* Again after each path that it leaves, since that can hold back a removal. */
static int plan(struct landing *landing, struct transaction_result *result)
{
    for (bool is_final = false; !is_final;) {
        transaction_result_done(result);
        *result = (struct transaction_result){ 0 };
        make_steps(landing);
        if (transaction_plan(&landing->transaction, result) < 0)
            return result->status;

        is_final = true;
        FOREACH_PULLED(at, landing)
        {
            if (at->fate == FATE_ACCEPTED &&
                pathmap_find(&result->left, relative_path(landing, at))) {
                set_fate(landing, at, FATE_IN_USE);
                is_final = false;
            }
        }
    }
    return 0;
}

static void commit(struct landing *landing)
{
    cleanup(transaction_result_done) struct transaction_result result = { 0 };
    struct transaction *transaction = &landing->transaction;
    struct transfer *transfer = landing->pull->transfer;

    if (transaction_begin(transaction, landing->place->journal_dir, &result.error) < 0 ||
        plan(landing, &result) < 0 || transaction_commit(transaction, &result.error) < 0) {
        strv_addf(&transfer->lost, "None of this run's changes to %s were kept: %s.",
                  landing->place == &transfer->home ? "the home" : "the workspace",
                  result.error.text);
        FOREACH_PULLED(at, landing)
        if (at->fate == FATE_ACCEPTED)
            set_fate(landing, at, FATE_FAILED);
        return;
    }
    strv_add_all(&transfer->lost, &result.notices);
    if (transaction->kept.count)
        strv_addf(&transfer->lost, "These were being written meanwhile, and were kept too: %s.",
                  mentions_text(&transaction->kept));
}

static bool has_landed(const struct landing *landing, const struct pulled *pulled, struct stat *st)
{
    const struct sync_record *record = &pulled->record;

    return pulled->fate == FATE_ACCEPTED &&
           status_beneath(landing->transaction.root, relative_path(landing, pulled), st) == 0 &&
           st->st_mode == record->mode &&
           (!is_file_or_link(st->st_mode) || ((uint64_t)st->st_size == record->size &&
                                              timespec_ns(st->st_mtim) == record->mtime_ns));
}

/* Where the two sides differ, the next push sends the host's. But what the host does not have and
 * may not get, such as a new repository, can stay where it is. */
static void note_outcome(struct landing *landing, const struct pulled *pulled)
{
    struct transfer *transfer = landing->pull->transfer;
    const char *path = pathmap_path(pulled);
    struct sync_status *known = pathmap_find(&transfer->sync.files, path);
    struct stat st;

    if (!has_landed(landing, pulled, &st)) {
        if (pulled->fate == FATE_GUARDED && !known)
            return;
        pathmap_put(struct sync_status, &transfer->sync.files, path)->mode = 0;
        pathmap_put(bool, &transfer->dirty, path);
    } else if (st.st_mode) {
        sync_note(&transfer->sync, path, &st);
    } else if (known) {
        pathmap_remove(&transfer->sync.files, known);
    }
}

static void land(struct pull *pull, const struct landing_place *place,
                 const struct rule_snapshot *rules, struct pathmap *dropped)
{
    const int *root = pathmap_find(&pull->transfer->sync.roots, place->path);
    struct landing landing = {
        pull,
        dropped,
        place,
        { *root, rules, .may_leave = true, .open_source = open_source, .data = &landing,
          .journal_dir = -1 },
        pathmap_from(&pull->paths, place->path),
        pathmap_beyond(&pull->paths, place->path),
    };
    bool has_work = false;

    FOREACH_PULLED(at, &landing)
    {
        judge(&landing, at);
        has_work |= at->fate == FATE_ACCEPTED;
    }
    if (has_work)
        commit(&landing);
    FOREACH_PULLED(at, &landing)
    note_outcome(&landing, at);
    transaction_end(&landing.transaction);
}

/* Returns where it went, which the caller frees; or NULL. */
static char *set_aside(const struct pull *pull, const struct pulled *pulled)
{
    const struct transfer *transfer = pull->transfer;
    const char *path = transfer_shown_path(transfer, pathmap_path(pulled));
    char name[13], *stored = NULL;

    if (!S_ISREG(pulled->record.mode) || pulled->record.size > QUARANTINE_MAX_BYTES ||
        *path == '/' || !transfer->quarantine || path_make_dirs(transfer->home.journal_dir) < 0)
        return NULL;
    random_id(name, sizeof name);

    cleanup_fd int dir = open(transfer->home.journal_dir, O_PATH | O_CLOEXEC);
    cleanup_fd int from = open_bytes(pull, pulled);
    cleanup_fd int to = open_beneath(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int r = copy_bytes(from, to, pulled->record.size);
    close_fd(&to);
    if (r < 0 || quarantine_store(&(struct quarantine){ transfer->quarantine, dir }, name, path,
                                  &stored) < 0)
        unlinkat(dir, name, 0);
    return stored;
}

static void tell(const struct pull *pull, enum arrival_fate fate, struct strv *notices,
                 const char *start)
{
    bool sets_aside = fate == FATE_CONFLICT || fate == FATE_IN_USE;
    cleanup_mentions struct mentions paths = { 0 };

    PATHMAP_FOREACH(const struct pulled, at, &pull->paths) {
        const struct pulled *above =
            at->fate == fate ? pathmap_above(&pull->paths, pathmap_path(at)) : NULL;
        if (at->fate != fate || (above && above->fate == fate))
            continue;

        cleanup_free char *stored =
            sets_aside && paths.count < MAX_SET_ASIDE ? set_aside(pull, at) : NULL;
        cleanup_free char *remark =
            stored ? xasprintf("the user can find this run's in %s", stored) : NULL;
        mention(&paths, transfer_shown_path(pull->transfer, pathmap_path(at)), remark);
    }
    if (paths.count)
        strv_addf(notices, "%s: %s.", start, mentions_text(&paths));
}

/* The home comes first, since a file of the user's may have been moved there. */
void pull_land(struct pull *pull)
{
    struct transfer *transfer = pull->transfer;
    cleanup_pathmap struct pathmap dropped = { 0 };

    land(pull, &transfer->home, NULL, &dropped);
    if (transfer->workspace.path)
        land(pull, &transfer->workspace, transfer->rules, &dropped);

    tell(pull, FATE_GUARDED, &transfer->left_out,
         transfer->workspace.is_writable
             ? "These paths are protected or hidden, so the changes to them were left out"
             : "The workspace is read-only, so the changes to these paths were left out");
    tell(
        pull, FATE_CONFLICT, &transfer->lost,
        "These paths were also changed outside this sandbox meanwhile, and stay as they are there");
    tell(pull, FATE_IN_USE, &transfer->lost,
         "These paths were not changed, as a program of the user's may be using them");
    tell(
        pull, FATE_HELD, &transfer->lost,
        "These files were not removed, as they seem to have been moved to where they could not go");
}
