/* Decides which of the wanted changes the real repository gets, and has them made. */
#include "gitsync/helper.h"

#define TAKEN "another worktree has them checked out, or the user is rebasing them"

bool carry_allows(const char *name, const struct git_change *change)
{
    static const char *const kinds[] = { "refs/heads/", "refs/tags/", "refs/remotes/",
                                         "refs/notes/" };

    if (!after_prefix(name, "refs/") || streq(name, GIT_STASH))
        return true;
    /* git keeps a remote's HEAD itself. */
    if (after_prefix(name, "refs/remotes/") &&
        (git_ref_target(change->old) || git_ref_target(change->new)))
        return false;
    ARRAY_FOREACH(kind, kinds)
        if (after_prefix(name, *kind))
            return git_ref_name_is_sound(name);
    return false;
}

/* git refuses to make these, since other commands would take them for something else. */
static bool is_odd_branch(const char *name)
{
    const char *branch = after_prefix(name, "refs/heads/");

    return !branch || *branch == '-' || streq(branch, "HEAD");
}

static bool is_well_formed(const char *name, const struct git_change *change)
{
    if (streq(name, "HEAD"))
        return git_ref_target(change->new) ? !is_odd_branch(change->new)
                                           : *git_id_of(change->new).text;
    return (!change->new || *git_id_of(change->new).text) &&
           (!change->old || *git_id_of(change->old).text) &&
           !(change->new &&after_prefix(name, "refs/heads/") && is_odd_branch(name));
}

static bool has_objects(const struct git_helper *helper, const char *name, const char *value)
{
    bool may_be_any = after_prefix(name, "refs/tags/");

    GIT_FOREACH_LINE(line, git_ref_target(value) ? NULL : value)
        if (may_be_any ? !plumbing_type(helper, line) : plumbing_type(helper, line) != 'c')
            return false;
    return true;
}

static bool has_blobs(const struct git_helper *helper, const char *value)
{
    GIT_FOREACH_LINE(line, value)
        if (git_index_line_parse(line).mode != GIT_MODE_LINK && plumbing_type(helper, line) != 'b')
            return false;
    return true;
}

/* Whether the person has switched, or has moved the branch that they are on. */
static bool has_person_moved_head(const struct git_helper *helper)
{
    const char *head = git_refs_get(&helper->real.refs, "HEAD");
    const char *branch = git_ref_target(head) ?: "HEAD";
    const char *value = git_refs_get(&helper->real.refs, branch);

    return !git_values_equal(head, git_refs_get(&helper->base.refs, "HEAD")) ||
           (!git_values_equal(value, git_refs_get(&helper->base.refs, branch)) &&
            !git_values_equal(value, git_refs_get(&helper->private.refs, branch)));
}

/* git's checks fail on one that leads nowhere. */
static bool is_head_of_remote(const struct git_helper *helper, const char *name)
{
    const char *rest = after_prefix(name, "refs/remotes/") ?: "";
    cleanup_free char *head = xasprintf("refs/remotes/%.*s/HEAD", (int)strcspn(rest, "/"), rest);

    return git_values_equal(git_refs_get(&helper->real.refs, head), name);
}

/* As a/b is in the way of a, unless it is being removed. */
static bool is_name_taken(const struct git_helper *helper, const char *name)
{
    const struct git_refs *refs = &helper->real.refs;

    for (size_t i = git_refs_clash(refs, name) ? 0 : refs->count; i < refs->count; i++) {
        const char *other = refs->items[i].name;
        const struct git_change *change = pathmap_find(&helper->wanted.refs, other);

        if ((path_within(other, name) || path_within(name, other)) && !(change && !change->new))
            return true;
    }
    return false;
}

/* NULL if nothing in the real repository is against it. */
static const char *obstacle_to(const struct git_helper *helper, const struct git_change *change,
                               const struct strv *taken)
{
    const char *name = pathmap_path(change), *head = git_refs_get(&helper->real.refs, "HEAD");

    if (!git_values_equal(git_refs_get(&helper->real.refs, name), change->old))
        return MOVED_MEANWHILE;
    if (!change->new &&is_head_of_remote(helper, name))
        return "a remote's HEAD names them";
    if (change->new && !change->old && is_name_taken(helper, name))
        return NAME_IN_THE_WAY;
    if (git_values_equal(head, name))
        return NULL;
    return strv_contains(taken, streq(name, "HEAD") ? change->new : name) ? TAKEN : NULL;
}

static void drop_those_made(struct git_helper *helper)
{
    for (struct git_change *change = pathmap_first(&helper->wanted.refs), *next; change;
         change = next) {
        next = pathmap_next(change);
        if (git_values_equal(git_refs_get(&helper->real.refs, pathmap_path(change)), change->new))
            git_changes_remove(&helper->wanted.refs, change);
    }
}

static void screen_refs(struct git_helper *helper, const char *why_missing)
{
    const char *head = git_refs_get(&helper->real.refs, "HEAD");
    cleanup_free char *unsound = xasprintf("an object could not be taken over, as %s", why_missing);
    cleanup_strv struct strv taken = { 0 };
    bool has_moved_head = has_person_moved_head(helper);
    const char *why_head_stays = has_moved_head           ? MOVED_MEANWHILE
                                 : helper->has_lost_index ? "the run's index could not be read"
                                                          : NULL;

    refs_list_taken(helper, has_moved_head, &taken);
    for (struct git_change *change = pathmap_first(&helper->wanted.refs), *next; change;
         change = next) {
        cleanup_free char *name = xstrdup(pathmap_path(change));
        const char *why = !is_well_formed(name, change) ? "they are malformed, or symbolic"
                          : !has_objects(helper, name, change->new) ? unsound
                          : why_head_stays && (streq(name, "HEAD") || git_values_equal(head, name))
                              ? why_head_stays
                              : obstacle_to(helper, change, &taken);

        next = pathmap_next(change);
        if (why)
            refs_refuse(helper, name, why);
    }
}

static void screen_index(struct git_helper *helper)
{
    cleanup_mentions struct mentions paths = { 0 };

    for (struct git_change *change = pathmap_first(&helper->wanted.index), *next; change;
         change = next) {
        next = pathmap_next(change);
        if (!change->new || (git_index_value_is_sound(pathmap_path(change), change->new) &&
                             has_blobs(helper, change->new)))
            continue;
        mention(&paths, pathmap_path(change), NULL);
        git_changes_remove(&helper->wanted.index, change);
    }
    helper->has_refused_index |= paths.count;
    if (paths.count)
        helper_warn(
            helper,
            "These are malformed or lack their contents, so git's index has them as before: "
            "%s.",
            mentions_text(&paths));
}

static bool will_agree(const struct git_helper *helper, const char *name)
{
    return pathmap_find(&helper->wanted.refs, name) ||
           git_values_equal(git_refs_get(&helper->real.refs, name),
                            git_refs_get(&helper->private.refs, name));
}

static bool moves_head(const struct git_helper *helper)
{
    const char *head = git_refs_get(&helper->private.refs, "HEAD");

    return pathmap_find(&helper->wanted.refs, "HEAD") || pathmap_find(&helper->wanted.refs, head);
}

/* HEAD, its branch and the index go together. Otherwise the person's status would show the
 * difference between two commits as staged. */
static void hold_back_if_apart(struct git_helper *helper)
{
    static const char why[] = "HEAD could not follow the run";
    const char *head = git_refs_get(&helper->private.refs, "HEAD");
    cleanup_strv struct strv names = { 0 };

    if (will_agree(helper, "HEAD") && will_agree(helper, head))
        return;
    strv_add(&names, git_refs_get(&helper->real.refs, "HEAD"));
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.refs)
        if (!after_prefix(pathmap_path(change), "refs/"))
            strv_add(&names, pathmap_path(change));
    STRV_FOREACH(name, &names)
        refs_refuse(helper, name, why);
    if (helper->wanted.index.count && !helper->refused.count)
        helper_warn(helper, "What the run staged is unstaged again, as the user has moved HEAD.");
    helper->has_refused_index |= helper->wanted.index.count;
    git_changes_done(&helper->wanted.index);
}

static int await_index(struct git_helper *helper)
{
    cleanup_free char *path = git_ref_path(&helper->real.files, "index");

    return helper->wanted.index.count ? file_await_lock(helper, &helper->real, path) : 0;
}

int carry_changes(struct git_helper *helper)
{
    cleanup_strv struct strv autostashes = { 0 };
    bool is_moving_head = moves_head(helper);
    struct error why_missing;

    /* They hold the person's edits, and git keeps them by no ref. */
    mirror_list_autostashes(&helper->private, &autostashes);
    mirror_list_autostashes(&helper->real, &autostashes);
    drop_those_made(helper);
    helper->first_commit = git_id_of(git_refs_resolve(&helper->real.refs, "HEAD"));

    int r = await_index(helper) ?: objects_import(helper, &autostashes, &why_missing);
    if (r < 0)
        return r;
    STRV_FOREACH(id, &autostashes)
        refs_keep(helper, "autostash", id);
    screen_refs(helper, why_missing.text);
    screen_index(helper);
    if ((r = vet_refs(helper)) == 0 && is_moving_head)
        hold_back_if_apart(helper);
    /* What the index is checked against must have passed itself. */
    helper->head_has_passed = will_agree(helper, "HEAD") &&
                              will_agree(helper, git_refs_get(&helper->private.refs, "HEAD"));
    r = r ?: vet_index(helper) ?: stale_restage(helper) ?: refs_carry(helper);
    if (r == 0 && is_moving_head)
        hold_back_if_apart(helper);
    stale_note(helper);
    return r ?: refs_carry_heads(helper) ?: index_carry(helper) ?: refs_write_keeps(helper);
}

static void add_reversed(const struct pathmap *changes, struct pathmap *reversed, struct strv *ids)
{
    PATHMAP_FOREACH(const struct git_change, change, changes) {
        git_changes_put(reversed, pathmap_path(change), change->new, change->old);
        for (int i = 0; i < 2; i++)
            GIT_FOREACH_LINE(line, i ? change->old : change->new)
                if (*git_id_of(line).text)
                    strv_add(ids, git_id_of(line).text);
    }
}

static int check_undo(struct git_helper *helper, const struct gitsync_changes *record)
{
    cleanup_mentions struct mentions moved = { 0 }, gone = { 0 };
    cleanup_strv struct strv taken = { 0 };

    refs_list_taken(helper, false, &taken);
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.refs) {
        const char *why = obstacle_to(helper, change, &taken);

        if (why)
            mention(&moved, pathmap_path(change), streq(why, TAKEN) ? "in another worktree" : NULL);
        if (!has_objects(helper, pathmap_path(change), change->new))
            mention(&gone, pathmap_path(change), NULL);
    }
    /* The person's index and files are of the branch that they are on now. */
    const char *head = git_refs_get(&helper->real.refs, "HEAD");
    const struct git_change *then = pathmap_find(&record->refs, "HEAD");
    if (!pathmap_find(&helper->wanted.refs, "HEAD") &&
        (then ? !git_values_equal(head, then->old)
              : pathmap_find(&helper->wanted.refs, head ?: "") != NULL))
        mention(&moved, "HEAD", NULL);
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.index)
        if (!has_blobs(helper, change->new))
            mention(&gone, pathmap_path(change), "staged");

    if (moved.count)
        return fail(&helper->err, -EEXIST,
                    "these refs have moved since: %s. If later runs did that, undo those first",
                    mentions_text(&moved));
    if (gone.count)
        return fail(&helper->err, -ENODATA, "git has pruned what these held: %s",
                    mentions_text(&gone));
    return await_index(helper);
}

int carry_undo(struct git_helper *helper)
{
    cleanup(gitsync_changes_done) struct gitsync_changes record = { 0 };
    cleanup_strv struct strv ids = { 0 };

    int r = gitsync_record_read(helper->state, helper_field(helper, FIELD_UNDONE), &record);
    if (r < 0)
        return fail(&helper->err, r, "cannot read what the run did in git: %s", strerror(-r));
    add_reversed(&record.refs, &helper->wanted.refs, &ids);
    add_reversed(&record.index, &helper->wanted.index, &ids);
    drop_those_made(helper);

    struct git_change *head = pathmap_find(&helper->wanted.refs, "HEAD");
    if (head && git_values_equal(head->old, head->new))
        git_changes_remove(&helper->wanted.refs, head);
    r = plumbing_look_up(helper, &ids) ?: check_undo(helper, &record);
    if (r < 0 || helper->verb == GITSYNC_CHECK_UNDO)
        return r;
    if ((r = refs_carry(helper) ?: refs_carry_heads(helper) ?: index_carry(helper)) == 0)
        mirror_give_back(helper, helper_field(helper, FIELD_UNDONE));
    return r ?: refs_write_keeps(helper);
}
