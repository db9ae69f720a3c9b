#include "branch/proposal.h"

#include "base/beneath.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/schema.h"
#include "branch/bases.h"
#include "branch/overlay.h"
#include "changeset/scope.h"

#define MAX_ENTRIES 400000
#define CHUNK (64 * KIB)

struct walk {
    const struct branch_dir *dir;
    const struct branch_rules *rules;
    const struct proposal_scope *scope;
    size_t entries;
    struct proposal *proposal;
    struct error *err;
};

/* What an entry inherits from its parents. */
struct inherited {
    const char *guarded; /* the outermost that is protected or hidden, or NULL */
    bool is_covered;     /* the overlay has removed whatever it does not have here */
    int64_t since;       /* without a base, what changed after this is a conflict */
    int64_t moved;       /* the latest time at which one of them may have been put where it is */
    int64_t parent_mtime;
};

/* One path on both sides. */
struct pair {
    const char *path;
    struct stat ours, theirs; /* the branch's and the workspace's */
    bool has_base;
    struct base base; /* zeroed if there is none */
};

static bool have_same_bytes(int a, int b)
{
    cleanup_free char *chunks = xmalloc(2 * CHUNK);

    for (;;) {
        ssize_t len = read(a, chunks, CHUNK);

        if (len < 0 || read(b, chunks + CHUNK, CHUNK) != len ||
            memcmp(chunks, chunks + CHUNK, len) != 0)
            return false;
        if (len == 0)
            return true;
    }
}

/* Set-id and sticky bits are never applied. */
static mode_t applied_mode(const struct stat *st)
{
    return st->st_mode & (S_IFMT | ACCESSPERMS);
}

static bool are_identical(const struct walk *walk, const struct pair *pair)
{
    int files = walk->dir->files;

    if (applied_mode(&pair->ours) != applied_mode(&pair->theirs) ||
        pair->ours.st_size != pair->theirs.st_size)
        return false;
    if (S_ISLNK(pair->ours.st_mode)) {
        cleanup_buf struct buf ours = { 0 }, theirs = { 0 };

        return read_bytes_beneath(files, pair->path, S_IFLNK, PATH_MAX, &ours) == 0 &&
               read_bytes_beneath(walk->scope->root, pair->path, S_IFLNK, PATH_MAX, &theirs) == 0 &&
               streq(ours.data, theirs.data);
    }

    cleanup_fd int ours = open_regular_beneath(files, pair->path);
    cleanup_fd int theirs = open_regular_beneath(walk->scope->root, pair->path);
    return have_same_bytes(ours, theirs);
}

static bool has_base_contents(const struct pair *pair, int root, const struct stat *st)
{
    return pair->base.digest && pair->base.digest == base_digest(root, pair->path, st);
}

static bool is_conflict(const struct walk *walk, const struct pair *pair,
                        const struct inherited *above)
{
    const struct stat *theirs = &pair->theirs;

    if (pair->has_base || walk->dir->kind == BRANCH_COPY)
        return pair->base.stamp != base_stamp(theirs) &&
               !has_base_contents(pair, walk->scope->root, theirs);
    return theirs->st_mode && !S_ISDIR(theirs->st_mode) &&
           MAX(timespec_us(theirs->st_ctim), above->moved) > above->since;
}

static const char *const sqlite_journals[] = { "-wal", "-journal" };

static bool is_change(const struct walk *walk, const struct pair *pair,
                      const struct inherited *above);

static int look_up(const struct walk *walk, struct pair *pair)
{
    pair->has_base = base_find(walk->dir->bases, pair->path, &pair->base);
    return status_beneath(walk->dir->files, pair->path, &pair->ours)
               ?: status_beneath(walk->scope->root, pair->path, &pair->theirs);
}

static bool has_written_journal(const struct walk *walk, const char *database,
                                const struct inherited *above)
{
    ARRAY_FOREACH(ending, sqlite_journals) {
        cleanup_free char *path = xasprintf("%s%s", database, *ending);
        struct pair journal = { .path = path };

        if (look_up(walk, &journal) == 0 && S_ISREG(journal.ours.st_mode) && journal.ours.st_size &&
            is_change(walk, &journal, above))
            return true;
    }
    return false;
}

/* A copy may have taken the workspace's database since, and then only the times tell. */
static bool is_stale_journal(const struct walk *walk, const struct pair *pair,
                             const struct inherited *above)
{
    ARRAY_FOREACH(ending, sqlite_journals) {
        if (!ends_with(pair->path, *ending))
            continue;

        cleanup_free char *path = xstrndup(pair->path, strlen(pair->path) - strlen(*ending));
        struct pair database = { .path = path };

        /* A reader leaves an empty one, which does no harm. */
        return !(S_ISREG(pair->ours.st_mode) && !pair->ours.st_size) &&
               look_up(walk, &database) == 0 && S_ISREG(database.theirs.st_mode) &&
               (is_conflict(walk, &database, above) ||
                (S_ISREG(pair->ours.st_mode) &&
                 timespec_ns(database.theirs.st_mtim) > timespec_ns(pair->ours.st_mtim)));
    }
    return false;
}

static bool is_change(const struct walk *walk, const struct pair *pair,
                      const struct inherited *above)
{
    mode_t ours = pair->ours.st_mode, theirs = pair->theirs.st_mode;

    /* Its changes are in its journal, which would corrupt any other version. */
    if (S_ISREG(ours) && !above->guarded && is_conflict(walk, pair, above) &&
        has_written_journal(walk, pair->path, above))
        return !are_identical(walk, pair);
    if ((walk->dir->kind == BRANCH_COPY || pair->base.copy_stamp) &&
        pair->base.copy_stamp == base_stamp(&pair->ours))
        return false;
    if (!ours)
        return is_file_or_link(theirs) || S_ISDIR(theirs);
    if (S_ISDIR(ours))
        return !S_ISDIR(theirs);
    /* Comparing with a hidden file would tell the code whether it had guessed the contents. */
    return !has_base_contents(pair, walk->dir->files, &pair->ours) &&
           (above->guarded || !are_identical(walk, pair));
}

/* A file that went with its directory may have no base of its own, and then any new status counts
 * as a conflict: even the one it gets when an interrupted apply is rolled back. */
static void add_missing_base(const struct walk *walk, const struct pair *pair,
                             const struct inherited *above)
{
    struct base base = {
        .stamp = base_stamp(&pair->theirs),
        .digest = base_digest(walk->scope->root, pair->path, &pair->theirs),
        .since = above->since,
        .noted = above->since,
    };
    struct stat now;

    if (status_beneath(walk->scope->root, pair->path, &now) == 0 && base_stamp(&now) == base.stamp)
        base_add(walk->dir->bases, pair->path, &base);
}

static void count(struct proposal *proposal, const struct edit *edit, int step)
{
    bool comes = is_file_or_link(edit->mode), goes = is_file_or_link(edit->expected.mode);

    if (comes || goes)
        *(!goes ? &proposal->created : comes ? &proposal->modified : &proposal->deleted) += step;
}

static bool is_absent_or_ignored(const struct walk *walk, const char *path, const struct stat *st)
{
    return !st->st_mode || ignore_has(walk->scope->ignore, path, S_ISDIR(st->st_mode));
}

static void add_change(struct walk *walk, const struct pair *pair, const struct inherited *above)
{
    struct proposal *proposal = walk->proposal;
    const struct stat *theirs = &pair->theirs;
    /* A rule may be for directories alone. */
    bool is_ignored = is_absent_or_ignored(walk, pair->path, theirs) &&
                      is_absent_or_ignored(walk, pair->path, &pair->ours);

    if (above->guarded) {
        struct strv *guarded = &proposal->guarded;

        if (!guarded->len || !streq(guarded->items[guarded->len - 1], above->guarded))
            strv_add(guarded, above->guarded);
        proposal->has_guarded_source |= !is_ignored;
        return;
    }

    struct tree_entry expected = tree_entry_of(theirs);
    struct edit *edit =
        edits_add(&proposal->edits, pair->path, applied_mode(&pair->ours), &expected);
    edit->is_ignored = is_ignored;
    count(proposal, edit, 1);
    if (is_conflict(walk, pair, above) || is_stale_journal(walk, pair, above))
        strv_add(is_ignored ? &proposal->ignored_conflicts : &proposal->conflicts, pair->path);
    else if (is_file_or_link(theirs->st_mode) && !pair->has_base)
        add_missing_base(walk, pair, above);
}

static int cannot_read(struct walk *walk, const char *path, int r)
{
    if (r == -E2BIG)
        return fail(walk->err, r, "the branch has over %d entries. Remove some, or discard it",
                    MAX_ENTRIES);
    return fail(walk->err, r, "cannot read %s: %s. Run chmod or rm on it in the branch",
                quoted(path).text, strerror(-r));
}

static int read_pair(struct walk *walk, struct pair *pair)
{
    int r = look_up(walk, pair);
    mode_t mode = pair->ours.st_mode;

    if (mode && !is_file_or_link(mode) && !S_ISDIR(mode)) {
        if (!overlay_is_whiteout(&pair->ours))
            strv_add(&walk->proposal->special, pair->path);
        pair->ours.st_mode = 0;
    }
    return ++walk->entries > MAX_ENTRIES ? -E2BIG : r;
}

/* A directory that was new to both sides has replaced nothing, however the overlay marks it. */
static bool is_cover(const struct walk *walk, const struct pair *pair)
{
    if (walk->dir->kind != BRANCH_OVERLAY)
        return false;
    return !S_ISDIR(pair->ours.st_mode) || (overlay_is_opaque(walk->dir->files, pair->path) &&
                                            !(pair->has_base && pair->base.stamp == STAMP_ABSENT));
}

static int walk_dir(struct walk *walk, const struct pair *pair, const struct inherited *above);

static int walk_entry(struct walk *walk, const char *path, struct inherited above)
{
    struct pair pair = { .path = path };

    int r = read_pair(walk, &pair);
    if (r < 0)
        return cannot_read(walk, path, r);
    if (!above.guarded && (branch_rules_match(walk->rules, path, pair.ours.st_mode) ||
                           branch_rules_match(walk->rules, path, pair.theirs.st_mode)))
        above.guarded = path;
    if (path_within(path, walk->scope->only)) {
        if (is_change(walk, &pair, &above))
            add_change(walk, &pair, &above);
    } else if (S_ISDIR(pair.ours.st_mode) && is_file_or_link(pair.theirs.st_mode)) {
        return fail(walk->err, -ENOTDIR,
                    "%s is a directory in the branch and a file in the workspace, so it cannot be "
                    "taken in parts. Give that path instead",
                    quoted(path).text);
    }
    if (!S_ISDIR(pair.ours.st_mode) && !S_ISDIR(pair.theirs.st_mode))
        return 0;

    /* Within what the branch has removed, a false alarm is cheap, and a move that is followed by an
     * edit must not be missed. */
    above.moved = MAX(above.moved, above.is_covered
                                       ? MIN(timespec_us(pair.theirs.st_ctim), above.parent_mtime)
                                       : dir_moved_at(&pair.theirs));
    if (S_ISDIR(pair.theirs.st_mode) && pair.base.stamp == S_IFDIR && pair.base.digest &&
        !has_base_contents(&pair, walk->scope->root, &pair.theirs))
        above.moved = INT64_MAX;
    above.parent_mtime = timespec_us(pair.theirs.st_mtim);
    if (!above.is_covered && is_cover(walk, &pair)) {
        above.is_covered = true;
        above.since = pair.has_base ? pair.base.since : above.since;
    }
    return walk_dir(walk, &pair, &above);
}

static int walk_dir(struct walk *walk, const struct pair *pair, const struct inherited *above)
{
    cleanup_strv struct strv names = { 0 };
    /* A copy that never had the directory has removed nothing from it. */
    bool may_have_removed = walk->dir->kind == BRANCH_COPY ? pair->has_base : above->is_covered;
    int r = 0;

    if (S_ISDIR(pair->ours.st_mode))
        r = list_beneath(walk->dir->files, pair->path, MAX_ENTRIES, &names);
    if (r == 0 && S_ISDIR(pair->theirs.st_mode) && may_have_removed)
        r = list_beneath(walk->scope->root, pair->path, MAX_ENTRIES, &names);
    if (r < 0)
        return cannot_read(walk, pair->path, r);

    strv_sort(&names);
    for (size_t i = 0; r == 0 && i < names.len; i++) {
        cleanup_free char *path = path_join(pair->path, names.items[i]);

        if (!path_is_cache(path) &&
            (path_within(path, walk->scope->only) || path_within(walk->scope->only, path)))
            r = walk_entry(walk, path, *above);
    }
    return r;
}

int proposal_find(const struct branch_dir *dir, const struct branch_rules *rules,
                  const struct proposal_scope *scope, struct proposal *proposal, struct error *err)
{
    struct walk walk = { dir, rules, scope, .proposal = proposal, .err = err };
    struct pair top = {
        .path = "", .ours.st_mode = S_IFDIR, .theirs.st_mode = S_IFDIR, .has_base = true
    };

    if (dir->kind == BRANCH_UNFINISHED)
        return 0;
    return walk_dir(&walk, &top, &(struct inherited){ .since = dir->created });
}

/* Both lists are in the order of the walk. */
void proposal_keep_users(struct proposal *proposal)
{
    struct edits *edits = &proposal->edits;
    char **next = proposal->ignored_conflicts.items, *kept = NULL;
    size_t left = 0;

    for (struct edit *edit = edits->items; next && edit < edits->items + edits->count; edit++) {
        if (*next && streq(edit->path, *next) && !(kept && path_within(*next, kept)))
            kept = *next;
        next += *next && streq(edit->path, *next);
        if (kept && path_within(edit->path, kept)) {
            count(proposal, edit, -1);
            free(edit->path);
        } else {
            edits->items[left++] = *edit;
        }
    }
    edits->count = next ? left : edits->count;
}

void proposal_rebase(const struct branch_dir *dir, int root, const char *path)
{
    struct stat ours, theirs;

    if (status_beneath(dir->files, path, &ours) < 0 || status_beneath(root, path, &theirs) < 0)
        return;
    /* Or it would go on hiding, and so removing, whatever the workspace has there later. */
    if (dir->kind == BRANCH_OVERLAY && overlay_uncover(dir->files, path, &ours)) {
        base_forget(dir->bases, path);
        return;
    }

    struct base base = {
        .stamp = base_stamp(&theirs),
        .digest = base_digest(root, path, &theirs),
        .copy_stamp = overlay_is_whiteout(&ours) ? STAMP_ABSENT : base_stamp(&ours),
        .since = (int64_t)wall_clock_us(),
        .noted = (int64_t)wall_clock_us(),
    };
    base_forget(dir->bases, path);
    base_add(dir->bases, path, &base);
}

void proposal_done(struct proposal *proposal)
{
    edits_done(&proposal->edits);
    strv_done(&proposal->conflicts);
    strv_done(&proposal->ignored_conflicts);
    strv_done(&proposal->guarded);
    strv_done(&proposal->special);
    *proposal = (struct proposal){ 0 };
}
