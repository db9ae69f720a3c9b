/* Moves the real refs, each only from the value that code moved it from, and keeps under KEPT_REFS
 * whatever commit would otherwise be left without a name. */
#include "gitsync/helper.h"

#include "base/clock.h"

#define DATE_LEN 10
#define MAX_KEPT_NAME 150
#define MAX_ANCESTRY_QUESTIONS 16 /* each takes a process */
#define MAX_WORKTREES 5000
#define MARKERS "markers"

/* Without slashes, so that none can stand in another's way. */
static char *kept_name(const char *name, const char *line)
{
    cleanup_free char *label =
        xstrdup(strlen(name) > MAX_KEPT_NAME ? "ref" : after_prefix(name, "refs/") ?: name);

    for (char *slash = label; (slash = strchr(slash, '/'));)
        *slash = '-';
    return xasprintf(KEPT_REFS "%.*s/%s-%s", DATE_LEN, utc_text(time(NULL)).text, label,
                     git_id_of(line).text);
}

void refs_keep(struct git_helper *helper, const char *name, const char *line)
{
    cleanup_free char *kept = kept_name(name, line);

    if (plumbing_type(helper, line))
        git_changes_put(&helper->keeps, kept, ANY_VALUE, git_id_of(line).text);
}

/* Keeps the lines of `value` that `other` lacks. */
static void keep_difference(struct git_helper *helper, const char *name, const char *value,
                            const char *other)
{
    GIT_FOREACH_LINE(line, value)
        if (!strstr(other ?: "", git_id_of(line).text))
            refs_keep(helper, name, line);
}

void refs_refuse(struct git_helper *helper, const char *name, const char *why)
{
    struct git_change *change = pathmap_find(&helper->wanted.refs, name);

    if (!change)
        return;

    cleanup_free char *commit = xasprintf("the run had %.12s", git_ref_tip(change->new) ?: "");
    mention(pathmap_put(struct mentions, &helper->refused, why), name,
            *git_id_of(change->new).text ? commit : NULL);
    keep_difference(helper, name, change->new, change->old);
    helper->has_refused_head |= !after_prefix(name, "refs/");
    git_changes_remove(&helper->wanted.refs, change);
}

int refs_write_keeps(struct git_helper *helper)
{
    int r = ref_files_unpack(helper, &helper->keeps);

    PATHMAP_FOREACH(const struct git_change, keep, &helper->keeps)
        r = r ?: ref_files_write(helper, keep, NULL);
    git_changes_done(&helper->keeps);
    return r < 0 ? -EAGAIN : 0;
}

void refs_expire(struct git_helper *helper)
{
    double days = strtod(helper_field(helper, FIELD_MAX_DAYS), NULL);
    struct utc_text oldest = utc_text(time(NULL) - (time_t)(days * 24 * 3600));

    for (size_t i = 0; i < helper->real.refs.count; i++) {
        const char *name = helper->real.refs.items[i].name, *date = after_prefix(name, KEPT_REFS);

        if (date && strspn(date, DIGITS "-") == DATE_LEN && date[DATE_LEN] == '/' &&
            strncmp(date, oldest.text, DATE_LEN) < 0)
            git_changes_put(&helper->keeps, name, ANY_VALUE, NULL);
    }
    refs_write_keeps(helper);
}

/* A branch's commits are safe only on that branch: any other change may yet fail. */
static void keep_branch_tips(struct git_helper *helper)
{
    size_t questions = 0;

    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.refs)
        if (after_prefix(pathmap_path(change), "refs/heads/") && change->old &&
            (!change->new || ++questions > MAX_ANCESTRY_QUESTIONS ||
             plumbing_run(helper, GIT_ARGS("merge-base", "--is-ancestor", change->old, change->new),
                          NULL, NULL) < 0))
            refs_keep(helper, pathmap_path(change), change->old);
}

static int keep_other_tips(struct git_helper *helper)
{
    cleanup_buf struct buf olds = { 0 }, news = { 0 }, dropped = { 0 };
    cleanup_pathmap struct pathmap commits = { 0 };
    bool leaves_detached = false;

    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.refs) {
        const char *name = pathmap_path(change);

        if (after_prefix(name, "refs/tags/") || streq(name, GIT_STASH)) {
            keep_difference(helper, name, change->old, change->new);
        } else if (!after_prefix(name, "refs/heads/") &&
                   plumbing_type(helper, change->old) == 'c') {
            buf_printf(&olds, "%s\n", git_id_of(change->old).text);
            if (plumbing_type(helper, change->new) == 'c')
                buf_printf(&news, "^%s\n", git_id_of(change->new).text);
            leaves_detached |= !after_prefix(name, "refs/");
        }
    }
    if (!olds.len)
        return 0;
    buf_add_str(&olds, buf_str(&news));

    int r = plumbing_run(
        helper, GIT_ARGS("rev-list", "--stdin", leaves_detached ? "--not" : NULL, "--branches"),
        &olds, &dropped);
    GIT_FOREACH_LINE(line, dropped.data)
        pathmap_put(bool, &commits, git_id_of(line).text);
    PATHMAP_FOREACH(const struct git_change, change, &helper->wanted.refs)
        if (r < 0 || pathmap_find(&commits, git_id_of(change->old).text))
            refs_keep(helper, pathmap_path(change), change->old ?: "");
    return r == -EAGAIN ? r : 0;
}

static void note_made(struct git_helper *helper, struct git_change *change)
{
    const char *name = pathmap_path(change);

    git_changes_put(&helper->made.refs, name, change->old, change->new);
    git_refs_set(&helper->real.refs, name, change->new);
    git_changes_remove(&helper->wanted.refs, change);
}

/* All are tried, so that `made` has each removal that has taken effect. */
static int write_refs(struct git_helper *helper, bool are_removals)
{
    int postponed = 0;

    for (struct git_change *change = pathmap_first(&helper->wanted.refs), *next; change;
         change = next) {
        cleanup_free char *name = xstrdup(pathmap_path(change));

        next = pathmap_next(change);
        if (!after_prefix(name, "refs/") || are_removals != !change->new)
            continue;

        cleanup_free char *heir =
            are_removals && after_prefix(name, "refs/heads/") ? kept_name(name, change->old) : NULL;
        int r = ref_files_write(helper, change, heir);
        if (r == 0)
            note_made(helper, change);
        else if (r == -EAGAIN)
            postponed = r;
        else
            refs_refuse(helper, name, helper->err.text);
        helper->doubts_real_refs |= r < 0;
    }
    git_refs_sort(&helper->real.refs);
    return postponed;
}

/* Removals go first, to make way for a/b in the place of a. */
int refs_carry(struct git_helper *helper)
{
    keep_branch_tips(helper);
    return keep_other_tips(helper) ?: refs_write_keeps(helper)
           ?: ref_files_unpack(helper, &helper->wanted.refs) ?: write_refs(helper, true)
           ?: write_refs(helper, false);
}

static const char *short_name(const char *head)
{
    return after_prefix(head, "refs/heads/") ?: head;
}

/* `git status` and `git branch` tell a detached HEAD by the last name that this log has. So during
 * an operation of code's that is one which says so. */
static void log_switch(struct git_helper *helper, const struct git_change *change, const char *from)
{
    const char *operation = git_ref_target(change->new) ? NULL : mirror_operation(helper);
    const char *to = git_refs_resolve(&helper->real.refs, "HEAD");
    cleanup_free char *marker =
        operation ? xasprintf(KEPT_REFS "unfinished-%.*s", (int)strcspn(operation, " "), operation)
                  : NULL;
    cleanup_free char *key = path_join(MARKERS, marker ?: "");

    PATHMAP_FOREACH(uint64_t, stamp, &helper->stamps) {
        const char *old = path_within(pathmap_path(stamp), MARKERS);

        if (old && *stamp)
            git_changes_put(&helper->keeps, old, ANY_VALUE, NULL);
        *stamp = old ? 0 : *stamp;
    }
    if (marker) {
        git_changes_put(&helper->keeps, marker, ANY_VALUE, to);
        stamp_set(helper, key, 1);
    }

    cleanup_free char *message =
        xasprintf("checkout: moving from %s to %s", short_name(change->old),
                  marker ?: short_name(change->new));
    if (to)
        ref_files_log(helper, "HEAD", from ?: to, to, message);
}

int refs_carry_heads(struct git_helper *helper)
{
    const struct git_ref_files *files = &helper->real.files;

    for (struct git_change *change; (change = pathmap_first(&helper->wanted.refs));) {
        const char *name = pathmap_path(change);
        cleanup_free char *from = xstrdup_or_null(git_refs_resolve(&helper->real.refs, "HEAD"));
        cleanup_free char *path = git_ref_path(files, name);
        uint64_t stamp = file_stamp(files->common, path);
        cleanup_free char *present = git_ref_read(files, name);
        cleanup_free char *text = change->new ? git_ref_text(change->new) : NULL;
        bool is_head = streq(name, "HEAD");

        int r = git_values_equal(present, change->old)
                    ? file_replace_text(helper, &helper->real, path, text,
                                        (struct replacement){ .stamp = stamp })
                    : fail(&helper->err, -EAGAIN, "another git was moving %s", name);
        if (r < 0)
            return r;
        note_made(helper, change);
        git_refs_sort(&helper->real.refs);
        if (is_head)
            log_switch(helper, pathmap_find(&helper->made.refs, "HEAD"), from);
    }
    return 0;
}

static void add_taken(const struct git_helper *helper, const char *dir, struct strv *names)
{
    static const char *const files[] = { "HEAD", "rebase-merge/head-name", "rebase-apply/head-name",
                                         "BISECT_START" };

    ARRAY_FOREACH(name, files) {
        cleanup_free char *path = path_join(dir, *name);
        cleanup_buf struct buf text = { 0 };

        read_file_beneath(helper->real.files.common, path, PATH_MAX, &text);

        const char *branch = short_name(after_prefix(buf_str(&text), "ref: ") ?: buf_str(&text));
        if (text.len)
            strv_addf(names, "refs/heads/%.*s", (int)strcspn(branch, "\n"), branch);
    }
}

void refs_list_taken(const struct git_helper *helper, bool with_own, struct strv *names)
{
    const struct git_ref_files *files = &helper->real.files;
    cleanup_strv struct strv worktrees = { 0 };

    if (with_own)
        add_taken(helper, files->own, names);
    /* A bare repository has a HEAD too, but no index. */
    if (*files->own && file_stamp(files->common, "index"))
        add_taken(helper, "", names);
    list_beneath(files->common, "worktrees", MAX_WORKTREES, &worktrees);
    STRV_FOREACH(name, &worktrees) {
        cleanup_free char *dir = path_join("worktrees", name);

        if (!path_within(files->own, dir))
            add_taken(helper, dir, names);
    }
}
