/* A commit is a way to plant a file: the person's next checkout, rebase or bisect would write it.
 * So each version of a protected path that a branch, the stash, HEAD or the index gains must be the
 * person's own: in their working file, their index, or the history of their branches. That history
 * has itself passed here. A link to a nested repository counts too, as `git status` enters it. */
#include "gitsync/helper.h"

#define MAX_SEARCHED_PATHS 2000
#define DIFF_TREE                                                                                  \
    "diff-tree", "--stdin", "-r", "-z", "--raw", "--root", "--no-commit-id", "--no-renames",       \
        "--ignore-submodules=none"

/* The versions in doubt are kept under "PATH/ID MODE", in which a deletion has a mode of 0, and
 * the name of what it deletes. */
struct doubt {
    unsigned mode;
};

static char *key_for(const char *path, const char *id, unsigned mode)
{
    /* A submodule that the person has may point anywhere. */
    return xasprintf("%s/%s %o", path, mode == GIT_MODE_LINK ? "" : id, mode);
}

/* A working file vouches only if code cannot have written it. To compare a hidden one would let
 * code try guesses at it. */
static void doubt(struct git_helper *helper, struct pathmap *doubts, const char *path,
                  const char *id, unsigned mode)
{
    if (mode != GIT_MODE_LINK && !path_is_protected(helper, path, mode ?: S_IFREG))
        return;
    if (mode && path_within(path, helper->prefix) && path_is_guarded(helper, path) &&
        !path_is_hidden(helper, path) && working_file_is(helper, path, id, mode))
        return;

    cleanup_free char *key = key_for(path, id, mode);
    pathmap_put(struct doubt, doubts, key)->mode = mode;
}

static void clear(maybe_unused struct git_helper *helper, struct pathmap *doubts, const char *path,
                  const char *id, unsigned mode)
{
    cleanup_free char *key = key_for(path, id, mode);
    struct doubt *known = pathmap_find(doubts, key);

    if (known)
        pathmap_remove(doubts, known);
}

static int visit_commits(struct git_helper *helper, const struct buf *revisions,
                         const struct strv *list, const struct strv *diff, version_fn *visit,
                         struct pathmap *doubts)
{
    cleanup_buf struct buf commits = { 0 };

    int r = plumbing_run(helper, (const char *const *)list->items, revisions, &commits);
    if (r == 0 && visit == doubt)
        r = shallow_fix(helper, &commits);
    return r < 0 || !commits.len ? r
                                 : plumbing_visit_changes(helper, (const char *const *)diff->items,
                                                          &commits, visit, doubts);
}

static void add_tips(struct buf *revisions, const char *sign, const char *value)
{
    GIT_FOREACH_LINE(line, value)
        if (*git_id_of(line).text)
            buf_printf(revisions, "%s%s\n", sign, git_id_of(line).text);
}

/* But for their branches, which git is asked for. */
static void add_persons_tips(const struct git_helper *helper, struct buf *revisions,
                             const char *sign)
{
    add_tips(revisions, sign, git_refs_resolve(&helper->real.refs, "HEAD"));
    add_tips(revisions, sign, git_refs_get(&helper->real.refs, "MERGE_HEAD"));
    add_tips(revisions, sign, git_refs_get(&helper->real.refs, GIT_STASH));
}

static void list_paths(const struct pathmap *doubts, struct strv *paths)
{
    PATHMAP_FOREACH(const struct doubt, version, doubts)
        strv_push(paths, path_parent(pathmap_path(version)));
    strv_sort(paths);
}

/* That a file is absent is not enough: a switch may have written it, and the quarantine taken it.
 * It must be in the person's HEAD. The helper's own index is empty, so all of that differs. */
static int clear_removed(struct git_helper *helper, const struct strv *paths,
                         struct pathmap *doubts)
{
    const char *head = git_refs_resolve(&helper->real.refs, "HEAD");
    cleanup_strv struct strv diff = { 0 };

    if (!head || !paths->len || paths->len > MAX_SEARCHED_PATHS)
        return 0;
    strv_add(&diff, "diff-index", "--cached", "-z", "--raw", head, "--");
    strv_add_all(&diff, paths);
    return plumbing_visit_changes(helper, (const char *const *)diff.items, NULL, clear, doubts);
}

static int clear_by_index(struct git_helper *helper, const struct strv *paths,
                          struct pathmap *doubts)
{
    cleanup_git_changes struct pathmap staged = { 0 };
    cleanup_strv struct strv removed = { 0 };

    int r = index_read(helper, &helper->real);
    if (r < 0)
        return r;
    STRV_FOREACH(path, paths)
        git_changes_put(&staged, path, NULL, NULL);
    git_index_look_up(&helper->real.index, &staged);
    PATHMAP_FOREACH(const struct git_change, entry, &staged) {
        if (!entry->new || (path_within(pathmap_path(entry), helper->prefix) &&
                            !file_stamp(helper->top, pathmap_path(entry))))
            strv_add(&removed, pathmap_path(entry));
        GIT_FOREACH_LINE(line, entry->new)
            clear(helper, doubts, pathmap_path(entry), git_id_of(line).text,
                  git_index_line_parse(line).mode);
    }
    return clear_removed(helper, &removed, doubts);
}

/* `tips` are further commits that have passed. */
static int clear_the_persons(struct git_helper *helper, struct pathmap *doubts, const char *tips)
{
    cleanup_strv struct strv paths = { 0 }, list = { 0 }, diff = { 0 };
    cleanup_buf struct buf revisions = { 0 };

    list_paths(doubts, &paths);

    int r = doubts->count ? clear_by_index(helper, &paths, doubts) : 0;
    if (r < 0 || !doubts->count || paths.len > MAX_SEARCHED_PATHS)
        return r;
    add_persons_tips(helper, &revisions, "");
    buf_add_str(&revisions, tips);
    strv_add(&list, "rev-list", "--ignore-missing", "--full-history", "--stdin", "--branches",
             "--");
    strv_add(&diff, DIFF_TREE, "-m", "--");
    strv_add_all(&list, &paths);
    strv_add_all(&diff, &paths);
    return visit_commits(helper, &revisions, &list, &diff, clear, doubts);
}

static void mention_doubts(const struct git_helper *helper, const struct pathmap *doubts,
                           struct mentions *paths)
{
    PATHMAP_FOREACH(const struct doubt, version, doubts) {
        cleanup_free char *path = path_parent(pathmap_path(version));
        const struct doubt *next = pathmap_next(version);

        if (next && path_within(pathmap_path(next), path))
            continue;
        mention(paths, path,
                version->mode == GIT_MODE_LINK       ? "a nested repository"
                : !path_within(path, helper->prefix) ? "outside the workspace"
                                                     : "protected");
    }
}

static int doubt_new_commits(struct git_helper *helper, const struct buf *revisions,
                             bool knows_branches, struct pathmap *doubts)
{
    cleanup_strv struct strv list = { 0 }, diff = { 0 };

    pathmap_done(doubts);
    strv_add(&list, "rev-list", "--ignore-missing", "--stdin", knows_branches ? "--not" : NULL,
             "--branches");
    strv_add(&diff, DIFF_TREE, "-c");
    return visit_commits(helper, revisions, &list, &diff, doubt, doubts);
}

static int attempt(struct git_batch *batch, char *const *names, size_t count)
{
    struct git_helper *helper = batch->helper;
    cleanup_pathmap struct pathmap doubts = { 0 };
    cleanup_mentions struct mentions paths = { 0 };
    cleanup_buf struct buf revisions = { 0 };

    for (size_t i = 0; i < count; i++) {
        const struct git_change *change = pathmap_find(&helper->wanted.refs, names[i]);

        add_tips(&revisions, "", change->new);
        if (after_prefix(names[i], "refs/heads/"))
            add_tips(&revisions, "^", git_refs_get(&helper->real.refs, names[i]));
    }
    add_persons_tips(helper, &revisions, "^");

    /* Reading thousands of branches is slow, and seldom needed. */
    bool is_shallow = file_stamp(helper->real.files.common, "shallow");
    int r = is_shallow ? 0 : doubt_new_commits(helper, &revisions, false, &doubts);
    if (r == 0 && (is_shallow || doubts.count))
        r = doubt_new_commits(helper, &revisions, true, &doubts)
                ?: clear_the_persons(helper, &doubts, "");
    if (r < 0 || !doubts.count)
        return r;
    mention_doubts(helper, &doubts, &paths);
    return fail(
        &helper->err, -EPERM,
        "new commits change what only the user may commit, namely %s. If the run has "
        "pulled, rebased or switched, undo it, and leave that to the user or switch in a call "
        "of its own. Otherwise commit again without those",
        mentions_text(&paths));
}

static void refuse(struct git_batch *batch, const char *name, const char *why)
{
    refs_refuse(batch->helper, name, why);
}

static bool is_vetted(const char *name)
{
    return !after_prefix(name, "refs/") || after_prefix(name, "refs/heads/") ||
           after_prefix(name, "refs/notes/") || streq(name, GIT_STASH);
}

int vet_refs(struct git_helper *helper)
{
    cleanup_strv struct strv names = { 0 };

    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.refs)
        if (is_vetted(pathmap_path(change)) && *git_id_of(change->new).text)
            strv_add(&names, pathmap_path(change));
    return batch_run(&(struct git_batch){ helper, attempt, refuse }, names.items, names.len);
}

/* What a switch has put in the index is in the commit that it went to, and what it has taken out is
 * not. Each entry is "MODE TYPE ID\tPATH". */
static int clear_by_head(struct git_helper *helper, struct pathmap *doubts)
{
    const char *head = git_refs_resolve(&helper->private.refs, "HEAD");
    cleanup_pathmap struct pathmap present = { 0 };
    cleanup_buf struct buf listing = { 0 };

    int r =
        doubts->count && head
            ? plumbing_run(helper, GIT_ARGS("ls-tree", "-rz", "--full-tree", head), NULL, &listing)
            : 0;
    for (const char *at = listing.data; at < listing.data + listing.len; at += strlen(at) + 1) {
        const char *path = strchr(at, '\t') + 1;

        if (pathmap_find(&helper->wanted.index, path)) {
            pathmap_put(bool, &present, path);
            clear(helper, doubts, path, git_id_of(path - 1 - 2 * helper->real.files.id_len).text,
                  strtoul(at, NULL, 8));
        }
    }
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.index)
        if (r == 0 && !pathmap_find(&present, pathmap_path(change)))
            clear(helper, doubts, pathmap_path(change), git_id_of(change->old).text, 0);
    return r;
}

/* Outside the workspace code sees what git tracks, so tracking an ignored file would reveal it. */
static bool would_reveal(const struct git_helper *helper, const struct git_change *change)
{
    const char *path = pathmap_path(change);
    struct git_index_line line = git_index_line_parse(change->new ?: "");

    return !change->old && !path_within(path, helper->prefix) && file_stamp(helper->top, path) &&
           !working_file_is(helper, path, line.id.text, line.mode);
}

int vet_index(struct git_helper *helper)
{
    cleanup_pathmap struct pathmap doubts = { 0 };
    cleanup_mentions struct mentions paths = { 0 };
    cleanup_buf struct buf tips = { 0 };

    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.index) {
        if (!change->new)
            doubt(helper, &doubts, pathmap_path(change), git_id_of(change->old).text, 0);
        GIT_FOREACH_LINE(line, change->new)
            doubt(helper, &doubts, pathmap_path(change), git_id_of(line).text,
                  git_index_line_parse(line).mode);
    }
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.refs)
        add_tips(&tips, "", is_vetted(pathmap_path(change)) ? change->new : NULL);

    int r = (helper->head_has_passed ? clear_by_head(helper, &doubts) : 0)
                ?: clear_the_persons(helper, &doubts, buf_str(&tips));
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.index) {
        cleanup_free char *key = key_for(pathmap_path(change), "", 0);

        if (would_reveal(helper, change))
            pathmap_put(struct doubt, &doubts, key);
    }
    if (r < 0 || !doubts.count)
        return r;

    PATHMAP_FOREACH(const struct doubt, version, &doubts) {
        cleanup_free char *path = path_parent(pathmap_path(version));
        struct git_change *change = pathmap_find(&helper->wanted.index, path);

        if (change)
            git_changes_remove(&helper->wanted.index, change);
    }
    mention_doubts(helper, &doubts, &paths);
    helper_warn(helper, "Only the user may stage these, so git's index has them as before: %s.",
                mentions_text(&paths));
    helper->has_refused_index = true;
    return 0;
}
