/* A transaction's journal lists its steps, and the journal's name tells the phase. */
#include "changeset/transaction.h"
#include "base/beneath.h"
#include "base/dir.h"
#include "base/path.h"
#include "changeset/record.h"

#include <bsd/string.h>

/* The number is the version of the stored format. */
#define JOURNAL_DIR "landing-1"
#define STAGING "staging"
#define SWAPPING "swapping"
#define DONE "done"

#define MAX_JOURNAL (1024 * MIB)

static void conclude(struct transaction *transaction, bool is_committed)
{
    steps_clear_up(transaction, is_committed);
    unlinkat(transaction->journal_dir, is_committed ? DONE : STAGING, 0);
}

static int enter_phase(const struct transaction *transaction, const char *from, const char *to,
                       struct error *err)
{
    if (renameat(transaction->journal_dir, from, transaction->journal_dir, to) < 0)
        return fail_errno(err, "cannot write the journal in the state directory");
    fsync(transaction->journal_dir);
    return 0;
}

static int take_back(struct transaction *transaction, struct error *err)
{
    int r = steps_swap_back(transaction, err) ?: enter_phase(transaction, SWAPPING, STAGING, err);

    if (r < 0)
        return fail(err, -ENOTRECOVERABLE,
                    "the workspace is halfway through a change that could not be taken back: %s. "
                    "Put that right and run `codecell history`, which tries again",
                    err->text);
    conclude(transaction, false);
    return 0;
}

static int write_journal(const struct transaction *transaction, struct error *err)
{
    cleanup_buf struct buf bytes = { 0 };
    cleanup_fd int fd = open_beneath(transaction->journal_dir, STAGING, O_WRONLY | O_CREAT, 0600);

    record_add(&bytes, &(struct record){ RECORD_BEGIN, .text = transaction->token });
    PATHMAP_FOREACH(const struct step, step, &transaction->steps) {
        /* Of what was found, recovery needs only a directory's mode, and whether to keep it. */
        struct content found = {
            .mode = !step->found || S_ISDIR(step->found) ? step->found : S_IFREG,
            .skip = step->unsaved,
        };

        record_add(&bytes,
                   &(struct record){
                       RECORD_PATH, step->anchor_len, { found, step->want }, pathmap_path(step) });
    }

    int r = fd < 0 ? fd : write_all(fd, bytes.data, bytes.len) ?: fsync(fd) < 0 ? -errno : 0;
    if (r == 0)
        return 0;
    unlinkat(transaction->journal_dir, STAGING, 0);
    return fail(err, r, "cannot write the journal in the state directory: %s", strerror(-r));
}

int transaction_commit(struct transaction *transaction, struct error *err)
{
    random_id(transaction->token, sizeof transaction->token);

    int r = write_journal(transaction, err);
    if (r < 0)
        return r;

    r = steps_stage(transaction, err) ?: enter_phase(transaction, STAGING, SWAPPING, err);
    if (r < 0) {
        conclude(transaction, false);
        return r;
    }

    r = steps_swap(transaction, err) ?: enter_phase(transaction, SWAPPING, DONE, err);
    if (r < 0)
        return take_back(transaction, err) ?: r;
    conclude(transaction, true);
    return 0;
}

/* One that is cut short was still being written, and nothing had been done. */
static int read_journal(struct transaction *transaction, const char *phase)
{
    cleanup_buf struct buf bytes = { 0 };
    struct record record;

    int r = read_file(transaction->journal_dir, phase, MAX_JOURNAL, &bytes);
    for (size_t offset = 0, number = 0; r == 0 && record_next(&bytes, &offset, &record);) {
        if (record.tag == RECORD_PATH)
            *pathmap_put(struct step, &transaction->steps, record.text) = (struct step){
                .want = record.delta.after,
                .unsaved = record.delta.before.skip,
                .found = record.delta.before.mode,
                .anchor_len = MIN(record.number, strlen(record.text)),
                .number = number++,
            };
        else
            strlcpy(transaction->token, record.text, sizeof transaction->token);
    }
    return r;
}

static const char *phase_in(int journal_dir)
{
    static const char *const phases[] = { STAGING, SWAPPING, DONE };

    ARRAY_FOREACH(phase, phases)
        if (faccessat(journal_dir, *phase, F_OK, 0) == 0)
            return *phase;
    return NULL;
}

static int recover(int root, int journal_dir, struct error *err)
{
    struct transaction earlier = { .root = root, .journal_dir = journal_dir };
    const char *phase = phase_in(journal_dir);

    if (!phase)
        return 0;

    int r = read_journal(&earlier, phase);
    if (r < 0)
        fail(err, r, "cannot read the journal in the state directory: %s", strerror(-r));
    else if (streq(phase, SWAPPING))
        r = take_back(&earlier, err);
    else
        conclude(&earlier, streq(phase, DONE));
    if (earlier.kept.count)
        log_error("these were kept from a change that was cut off: %s",
                  mentions_text(&earlier.kept));
    mentions_done(&earlier.kept);
    pathmap_done(&earlier.steps);
    return r;
}

int transaction_begin(struct transaction *transaction, const char *dir, struct error *err)
{
    cleanup_free char *path = path_join(dir, JOURNAL_DIR);

    transaction->journal_dir = path_make_dirs(path) ?: dir_open_locked(AT_FDCWD, path, LOCK_EX);
    if (transaction->journal_dir < 0)
        return fail(err, transaction->journal_dir, "cannot use %s: %s", path,
                    strerror(-transaction->journal_dir));
    return recover(transaction->root, transaction->journal_dir, err);
}

void transaction_end(struct transaction *transaction)
{
    close_fd(&transaction->journal_dir);
    pathmap_done(&transaction->steps);
    mentions_done(&transaction->kept);
}

void transaction_result_done(struct transaction_result *result)
{
    change_list_done(&result->files);
    pathmap_done(&result->left);
    strv_done(&result->notices);
}

int transaction_recover(int root, const char *dir, struct error *err)
{
    cleanup_free char *path = path_join(dir, JOURNAL_DIR);
    cleanup_fd int journal_dir = dir_open_locked(AT_FDCWD, path, LOCK_EX);

    return journal_dir < 0 ? 0 : recover(root, journal_dir, err);
}

bool transaction_has_journal(const char *dir)
{
    cleanup_free char *path = path_join(dir, JOURNAL_DIR);
    cleanup_fd int journal_dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return journal_dir >= 0 && phase_in(journal_dir);
}

struct edit *edits_add(struct edits *edits, const char *path, mode_t mode,
                       const struct tree_entry *expected)
{
    /* It doubles at each power of two. */
    if ((edits->count & (edits->count - 1)) == 0)
        edits->items = xreallocarray(edits->items, MAX(2 * edits->count, 1), sizeof *edits->items);
    edits->items[edits->count++] =
        (struct edit){ xstrdup(path), mode, expected ? *expected : (struct tree_entry){ 0 } };
    return &edits->items[edits->count - 1];
}

void edits_done(struct edits *edits)
{
    for (size_t i = 0; i < edits->count; i++)
        free(edits->items[i].path);
    free(edits->items);
    *edits = (struct edits){ 0 };
}
