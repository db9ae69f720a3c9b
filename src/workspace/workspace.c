#include "workspace/workspace.h"

#include "base/clock.h"
#include "base/file_system.h"
#include "base/path.h"
#include "base/timer.h"
#include "git/gitdir.h"
#include "workspace/hard_links.h"
#include "workspace/links.h"
#include "workspace/planted.h"
#include "workspace/secrets.h"

#include <ctype.h>
#include <limits.h>
#include <sys/stat.h>

#define SLICE_MS 1

/* The index may see a file's new count of links before its new name. */
#define QUIET_LINKS_MS 100

struct workspace {
    struct workspace_options options;
    uv_loop_t *loop;
    char *root;
    bool is_writable;
    int folds_case; /* as dir_folds_case() */
    struct tree *tree;
    struct tree_listener listener;
    struct guards guards;
    struct planted planted;
    struct secrets secrets;
    struct hard_links hard_links;
    char *merged; /* the directories that are guarded whole for their crowds, or NULL */

    struct timer deferred, quiet;
    uint64_t announced_generation, seen_link_generation;
};

static void do_deferred(void *data);

static void schedule_deferred(struct workspace *workspace)
{
    const struct guards *guards = &workspace->guards;
    const struct guard *planted = TAILQ_FIRST(&guards->planted);
    bool is_due = guards->links_changed || guards->generation != workspace->announced_generation;
    /* With no delay at all, libuv would run one slice after another and poll nothing between. */
    double ms = is_due || !planted ? 1 : MAX(guards_grace_ms(guards, planted), 1);

    if ((is_due || planted) && timer_ms_left(&workspace->deferred) > ms)
        timer_start(&workspace->deferred, workspace->loop, ms, do_deferred, workspace);
}

static void announce(void *data)
{
    struct workspace *workspace = data;

    workspace->announced_generation = workspace->guards.generation;
    workspace->options.on_guards_changed(workspace->options.data);
}

static void do_deferred(void *data)
{
    struct workspace *workspace = data;
    struct guards *guards = &workspace->guards;

    planted_quarantine_due(&workspace->planted, now_ms() + SLICE_MS);
    links_follow(guards);
    if (guards->generation != workspace->announced_generation)
        announce(workspace);
    schedule_deferred(workspace);
}

bool workspace_settle(struct workspace *workspace)
{
    links_follow(&workspace->guards);

    bool is_settled = secrets_settle(&workspace->secrets);
    is_settled &= !workspace->is_writable || hard_links_settle(&workspace->hard_links);
    schedule_deferred(workspace);
    return is_settled;
}

static void on_quiet(void *data)
{
    workspace_settle(data);
}

static void on_settled(void *data)
{
    if (workspace_settle(data))
        announce(data);
}

static void find_out_about_case(struct workspace *workspace)
{
    struct rules *rules = &workspace->guards.rules, folded;

    workspace->folds_case = dir_folds_case(tree_root_fd(workspace->tree));
    if (workspace->folds_case <= 0)
        return;
    rules_copy(&folded, rules, true);
    rules_done(rules);
    *rules = folded;
}

static void on_change(struct tree_listener *listener, const char *path,
                      const struct tree_entry *before, const struct tree_entry *after)
{
    struct workspace *workspace = container_of(listener, struct workspace, listener);
    struct guards *guards = &workspace->guards;

    if (workspace->folds_case < 0 && !before && !strchr(path, '/') && strpbrk(path, LETTERS))
        find_out_about_case(workspace);
    if (!before)
        guards_note_present(guards, path, after->mode, after->inode);
    else if (!after)
        guards_note_absent(guards, path);
    else
        guards_note_written(guards, path);
    links_note_change(guards, path, (after ?: before)->mode);
    if (ends_with(path, ".git/logs/HEAD"))
        secrets_note_commit(&workspace->secrets);
    if (workspace->seen_link_generation != tree_link_generation(workspace->tree))
        timer_start(&workspace->quiet, workspace->loop, QUIET_LINKS_MS, on_quiet, workspace);
    workspace->seen_link_generation = tree_link_generation(workspace->tree);
    schedule_deferred(workspace);
}

/* Other guarded directories are indexed all the same, for the sockets and secrets in them. */
static bool should_index(void *data, const char *path)
{
    struct workspace *workspace = data;
    const struct guard *guard = guards_find_active(&workspace->guards, path);

    if ((guard && guard->match.lasting & GUARD_HIDDEN) ||
        (workspace->options.descend && !workspace->options.descend(workspace->options.data, path)))
        return false;
    if (!ends_with(path, ".git/objects"))
        return true;

    cleanup_free char *git = path_parent(path);
    guard = guards_find_active(&workspace->guards, git);
    return !guard || !guard_is_repository(guard);
}

static void init_rules(struct rules *rules, const struct profile *profile)
{
    rules_init(rules, &profile->workspace.protect, &profile->workspace.hide,
               &profile->workspace.unprotect);
}

int workspace_open(uv_loop_t *loop, const struct workspace_options *options, struct workspace **ret,
                   struct error *err)
{
    cleanup_free struct workspace *workspace = xnew(struct workspace);
    int r = tree_open(loop, options->root, should_index, workspace, &workspace->tree, err);
    if (r < 0)
        return r;

    struct guards *guards = &workspace->guards;
    workspace->options = *options;
    workspace->loop = loop;
    workspace->root = xstrdup(options->root);
    workspace->is_writable = options->profile->workspace.mode == WORKSPACE_WRITE;
    guards_init(guards, workspace->root, tree_root_fd(workspace->tree));
    guards->may_code_have_written = options->may_code_have_written;
    guards->data = options->data;
    init_rules(&guards->rules, options->profile);
    find_out_about_case(workspace);
    planted_init(&workspace->planted, guards, workspace->tree, options->quarantine);
    workspace->planted.on_between_runs = options->on_planted_between_runs;
    workspace->planted.data = options->data;
    workspace->secrets = (struct secrets){ loop, guards, on_settled, workspace };
    workspace->hard_links = (struct hard_links){
        loop, workspace->tree, guards, options->profile->limits.disk, on_settled, workspace,
    };
    workspace->listener.on_change = on_change;
    tree_listen(workspace->tree, &workspace->listener);
    *ret = take_ptr(workspace);
    return 0;
}

void workspace_quarantine_now(struct workspace *workspace)
{
    planted_quarantine_all(&workspace->planted);
}

void workspace_free(struct workspace *workspace)
{
    if (!workspace)
        return;
    planted_done(&workspace->planted);
    secrets_done(&workspace->secrets);
    hard_links_done(&workspace->hard_links);
    timer_done(&workspace->deferred);
    timer_done(&workspace->quiet);
    guards_done(&workspace->guards);
    tree_free(workspace->tree);
    free(workspace->merged);
    free(workspace->root);
    free(workspace);
}

struct tree *workspace_tree(struct workspace *workspace)
{
    return workspace->tree;
}

void workspace_protect(struct workspace *workspace, const char *host_path)
{
    links_guard_path(&workspace->guards, host_path, GUARD_READ_ONLY, RULE_SERVER);
    schedule_deferred(workspace);
}

void workspace_hide(struct workspace *workspace, const char *host_path)
{
    links_guard_path(&workspace->guards, host_path, GUARD_HIDDEN, RULE_FIRM);
    schedule_deferred(workspace);
}

int workspace_check_root(const struct workspace *workspace, struct error *err)
{
    struct stat indexed, present;

    if (fstat(tree_root_fd(workspace->tree), &indexed) == 0 &&
        stat(workspace->root, &present) == 0 && indexed.st_dev == present.st_dev &&
        indexed.st_ino == present.st_ino)
        return 0;
    return fail(err, -ESTALE,
                "the workspace %s has been removed or replaced since codecell started. Restart "
                "the codecell server",
                workspace->root);
}

void workspace_recheck(struct workspace *workspace)
{
    links_recheck(&workspace->guards);
    if (workspace->is_writable)
        tree_recheck(workspace->tree);
}

/* A file system that folds case may do so for more letters than the rules do. */
static bool is_index_complete(const struct workspace *workspace)
{
    return !tree_shortfall(workspace->tree) && workspace->folds_case <= 0;
}

static void bring_up_to_date(struct workspace *workspace)
{
    guards_verify(&workspace->guards, is_index_complete(workspace));
    links_follow(&workspace->guards);
    schedule_deferred(workspace);
}

int workspace_guards(struct workspace *workspace, bool sees_links, struct mount_list *mounts,
                     struct error *err)
{
    cleanup_pathmap struct pathmap wanted = { 0 };
    struct guard *guard;

    int r = workspace_check_root(workspace, err);
    if (r < 0)
        return r;

    bring_up_to_date(workspace);
    RB_FOREACH(guard, guard_set, &workspace->guards.all) {
        if (guard->state != GUARD_ACTIVE)
            continue;

        cleanup_free char *dir = path_parent(guard->path);
        mounts_want(&wanted, dir, guard->match.kinds & GUARD_MARKER ? GUARD_READ_ONLY : 0);
        mounts_want(&wanted, guard->path, guard_mount(guard));
        if (guard->match.kinds & GUARD_SECRET && S_ISREG(guard->mode) &&
            guard_mount(guard) != GUARD_HIDDEN)
            strv_add(&mounts->lifted, guard->path);
    }
    if (workspace->folds_case > 0)
        mounts_want_spellings(&wanted);
    if (sees_links)
        hard_links_want(&workspace->hard_links, &wanted, &mounts->lifted);
    mounts_list(&wanted, PATH_MAX - strlen(workspace->root) - 1, mounts);
    free(workspace->merged);
    workspace->merged = mounts->merged.count ? xstrdup(mentions_text(&mounts->merged)) : NULL;
    return 0;
}

struct rule_snapshot *workspace_rules(struct workspace *workspace)
{
    bring_up_to_date(workspace);
    return rule_snapshot_new(&workspace->guards.rules);
}

void workspace_caveats(const struct workspace *workspace, struct strv *notices)
{
    const char *remote = tree_remote_file_system(workspace->tree);

    if (remote)
        strv_addf(
            notices,
            "The workspace has a %s file system, on which inotify misses edits made from "
            "elsewhere, so it is rescanned for each call. A protected or hidden file that is "
            "made or replaced from elsewhere is exposed until the next rescan, and undo cannot "
            "tell whether a program there has a file open.",
            remote);
    if (workspace->folds_case > 0)
        strv_add(
            notices,
            "The workspace's file system is case-insensitive. Protected and hidden names are "
            "matched in any case, but code may still reach a file under a spelling that has no "
            "guard. Keep secrets elsewhere, and use the `review` profile to stop writes.");
    if (workspace->merged)
        strv_addf(
            notices,
            "More than %d paths need a guard, so these directories are guarded whole: %s. The "
            "user can list paths that need none in workspace.unprotect.",
            MAX_MOUNTS, workspace->merged);
}

bool workspace_has_hard_links(const struct workspace *workspace)
{
    return hard_links_any(&workspace->hard_links);
}

char *workspace_unshare(struct workspace *workspace, const char *output)
{
    return hard_links_unshare(&workspace->hard_links, output);
}

bool workspace_anticipate(struct workspace *workspace, const char *code)
{
    return hard_links_anticipate(&workspace->hard_links, code);
}

uint64_t workspace_guard_generation(const struct workspace *workspace)
{
    return workspace->guards.generation;
}

void workspace_git_dirs(const struct workspace *workspace, struct strv *dirs)
{
    gitdir_confirmed(workspace->root, tree_root_fd(workspace->tree), dirs);
}

static bool is_in_word(char c)
{
    return c && (isalnum((unsigned char)c) || strchr("._-/", c));
}

const char *workspace_secret_named_in(struct workspace *workspace, const char *code)
{
    for (const char *end = code; (end = strstr(end, ".env"));) {
        const char *start = end;

        while (start > code && is_in_word(start[-1]))
            start--;
        while (is_in_word(*end))
            end++;

        cleanup_free char *word = xstrndup(start, end - start);
        struct guard *guard =
            guards_find_active(&workspace->guards, after_prefix(word, "./") ?: word);
        if (guard && S_ISREG(guard->mode) && guard_mount(guard) == GUARD_HIDDEN)
            return guard->path;
    }
    return NULL;
}

void workspace_open_secrets(struct workspace *workspace, struct strv *paths)
{
    struct guard *guard;

    RB_FOREACH(guard, guard_set, &workspace->guards.all)
        if (guard->match.kinds & GUARD_SECRET && guard_mount(guard) != GUARD_HIDDEN)
            strv_add(paths, guard->path);
}

void workspace_environments(struct workspace *workspace, struct strv *dirs)
{
    struct guard *guard;

    RB_FOREACH(guard, guard_set, &workspace->guards.all) {
        if (guard->state == GUARD_ACTIVE && guard->match.kinds & GUARD_MARKER) {
            cleanup_free char *marker = path_join(workspace->root, guard->path);

            strv_push(dirs, path_parent(marker));
        }
    }
}

bool workspace_git_is_writable(const struct profile *profile)
{
    cleanup(rules_done) struct rules rules = { 0 };

    init_rules(&rules, profile);
    return profile->workspace.mode == WORKSPACE_WRITE &&
           !rules_match(&rules, ".git", S_IFDIR).kinds;
}

struct workspace_run *workspace_begin_run(struct workspace *workspace)
{
    bring_up_to_date(workspace);

    struct workspace_run *run = planted_begin_run(&workspace->planted);
    schedule_deferred(workspace);
    return run;
}

void workspace_end_run(struct workspace *workspace, struct workspace_run *run, struct strv *notices)
{
    /* Code can blind the index, by filling it or with chmod, but not keep a plain name from this.
     */
    if (!is_index_complete(workspace)) {
        planted_quarantine_all(&workspace->planted); /* under the spellings that the index has */
        PATHMAP_FOREACH(struct rule, rule, &workspace->guards.rules.paths)
            quarantine_unlock_parents(&workspace->planted.quarantine, pathmap_path(rule));
        guards_verify(&workspace->guards, false);
    }
    planted_end_run(&workspace->planted, run, notices);
    schedule_deferred(workspace);
}
