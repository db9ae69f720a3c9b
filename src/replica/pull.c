#include "replica/pull.h"

#include "base/fd.h"
#include "base/mentions.h"
#include "base/path.h"
#include "changeset/record.h"

#define MAX_RECORDS 2000000
#define MAX_NAME_BYTES (256 * MIB)

struct pull_tally {
    uint64_t records, name_bytes;
    uint64_t bytes, replaced_bytes, known_bytes;
    struct mentions unread;
};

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

/* Removals come last, so until the end all that the guest has could yet make room. */
static bool has_room(const struct transfer *transfer, struct pull_tally *tally, uint64_t size)
{
    if (size > transfer->max_growth - MIN(tally->bytes, transfer->max_growth) &&
        !tally->known_bytes)
        PATHMAP_FOREACH(const struct sync_status, known, &transfer->sync.files)
            tally->known_bytes += S_ISDIR(known->mode) ? 0 : known->size;
    return size <= transfer->max_growth + tally->known_bytes - tally->bytes;
}

static int receive_one(struct pull *pull, struct pull_tally *tally, struct sync_record record,
                       const char *path)
{
    struct sync *sync = &pull->transfer->sync;
    const struct sync_status *known = pathmap_find(&sync->files, path);

    tally->name_bytes += record.path_len;
    if (!is_well_formed(&record, path) || pathmap_find(&pull->paths, path))
        return -EPIPE;
    if (++tally->records > MAX_RECORDS || tally->name_bytes > MAX_NAME_BYTES)
        return -E2BIG;
    if (record.op == SYNC_UNREAD) {
        mention(&tally->unread, transfer_shown_path(pull->transfer, path), NULL);
        return 0;
    }
    if (!is_file_or_link(record.mode))
        record.size = 0;
    if (!has_room(pull->transfer, tally, record.size))
        return -EDQUOT;
    tally->bytes += record.size;
    tally->replaced_bytes += known && !S_ISDIR(known->mode) ? known->size : 0;
    if (record.size && pull->spool < 0 && (pull->spool = open_spool(pull->transfer)) < 0)
        return pull->spool;

    off_t offset = lseek(pull->spool, 0, SEEK_CUR);
    int r = sync_read_bytes(sync, &record, pull->spool);
    /* A background job is writing it, so it will come again. */
    if (r < 0)
        return r == -ESTALE ? 0 : r;

    struct pulled *pulled = pathmap_put(struct pulled, &pull->paths, path);
    *pulled = (struct pulled){ record, offset };
    pulled->record.mode &= S_IFMT | ACCESSPERMS;
    if (known)
        pulled->was =
            (struct tree_entry){ known->mode, known->inode, known->size, known->mtime_ns };
    return 0;
}

static int receive(struct pull *pull, struct pull_tally *tally)
{
    struct sync *sync = &pull->transfer->sync;
    struct sync_record record;
    char path[PATH_MAX];

    sync_write(sync, (struct sync_record){ SYNC_PULL }, "");

    int r = fflush(sync->out) == 0 ? 0 : -EPIPE;
    while (r == 0 && (r = sync_read(sync, &record, path)) == 0 && record.op != SYNC_END)
        r = receive_one(pull, tally, record, path);
    return r ?: tally->bytes > pull->transfer->max_growth + tally->replaced_bytes ? -EDQUOT : 0;
}

void transfer_pull(struct transfer *transfer)
{
    struct pull pull = { transfer, .spool = -1 };
    struct pull_tally tally = { 0 };

    int r = transfer->status = receive(&pull, &tally);
    if (r == 0)
        pull_land(&pull);
    else
        fail(&transfer->error, r, "the sandbox's changes could not be fetched: %s",
             r == -EPIPE    ? "the connection was lost"
             : r == -E2BIG  ? "they are to more than two million paths"
             : r == -EDQUOT ? "they are over the disk limit"
                            : strerror(-r));
    if (tally.unread.count)
        strv_addf(&transfer->lost,
                  "These paths were not kept, since their owner may not read them: %s.",
                  mentions_text(&tally.unread));
    mentions_done(&tally.unread);
    close_fd(&pull.spool);
    pathmap_done(&pull.paths);
}
