#include "branch/job.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/schema.h"
#include "branch/locks.h"
#include "branch/mount_helper.h"
#include "branch/review.h"
#include "branch/summary.h"

#include <poll.h>

#define WAIT_MS 10000
#define LOCK_RETRY_US 5000

static const char *const verbs[] = {
    [BRANCH_LIST] = "list",
    [BRANCH_DIFF] = "diff",
    [BRANCH_APPLY] = "apply",
    [BRANCH_DISCARD] = "discard",
};

bool branch_verb_parse(const char *name, enum branch_verb *ret)
{
    ARRAY_FOREACH(verb, verbs) {
        if (streq(*verb, name)) {
            *ret = (enum branch_verb)(verb - verbs);
            return true;
        }
    }
    return false;
}

static struct branch_summary *add_summary(struct branch_outcome *outcome, const char *name,
                                          const struct branch_dir *dir,
                                          const struct proposal *proposal)
{
    outcome->branches =
        xreallocarray(outcome->branches, outcome->count + 1, sizeof *outcome->branches);
    outcome->branches[outcome->count] = (struct branch_summary){
        .name = xstrdup(name),
        .created = proposal->created,
        .modified = proposal->modified,
        .deleted = proposal->deleted,
        .conflicts = proposal->conflicts.len,
        .is_busy = branch_dir_is_busy(dir),
    };
    return &outcome->branches[outcome->count++];
}

static void list_one(struct branch_job *job, const char *name)
{
    cleanup_branch_dir struct branch_dir dir = BRANCH_DIR_INIT;
    cleanup(branch_rules_done) struct branch_rules rules = { 0 };
    cleanup(proposal_done) struct proposal proposal = { 0 };
    struct error ignored;

    int r =
        branch_dir_open(&dir, job->branches_dir, name, &ignored) ?: branch_dir_read(&dir, &ignored);
    if (r == -ENOENT)
        return;
    if (r == 0)
        r = branch_dir_load_rules(&dir, &rules, &ignored)
                ?: proposal_find(&dir, &rules,
                                 &(struct proposal_scope){ job->root, job->ignore, "" }, &proposal,
                                 &ignored);
    add_summary(&job->outcome, name, &dir, &proposal)->is_unreadable = r < 0;
}

static int list(struct branch_job *job, struct error *err)
{
    cleanup_strv struct strv names = { 0 };

    int r = branch_dir_list(job->branches_dir, &names, err);
    if (r < 0)
        return r;
    STRV_FOREACH(name, &names)
        list_one(job, name);
    summarise_list(&job->outcome);
    return 0;
}

/* Only a name that is in the list ever becomes part of a path. */
static int open_named(struct branch_job *job, struct error *err)
{
    const char *name = job->request.name;
    cleanup_strv struct strv names = { 0 };

    int r = branch_dir_list(job->branches_dir, &names, err);
    if (r < 0)
        return r;
    if (name && strv_contains(&names, name))
        return branch_dir_open(&job->dir, job->branches_dir, name, err);

    cleanup_free char *all = names.len ? strv_join(&names, ", ") : xstrdup("none");
    if (!name)
        return fail(err, -EINVAL, "%s needs the name of a branch. Branches now: %s",
                    verbs[job->request.verb], all);
    return fail(err, -ENOENT, "there is no branch %s. Branches now: %s", quoted(name).text, all);
}

static int read_branch(struct branch_job *job, struct error *err)
{
    return branch_dir_read(&job->dir, err) ?: branch_dir_load_rules(&job->dir, &job->rules, err);
}

static void find_git_changes(struct branch_job *job)
{
    cleanup_free char *dir = path_parent(job->branches_dir);
    cleanup_buf struct buf text = { 0 };

    job->git_view = job->git_view ?: git_view_name(job->request.name, job->dir.created);
    if (job->only && !*job->only)
        git_view_read_pending(dir, job->git_view, &text);
    strv_done(&job->git_changes);
    strv_split(&job->git_changes, buf_str(&text), "\n");
}

static int find_proposal(struct branch_job *job, struct error *err)
{
    proposal_done(&job->proposal);
    find_git_changes(job);
    if (!job->only)
        return fail(err, -EINVAL,
                    "the path lies outside the workspace. Give it from the workspace's root");
    return proposal_find(&job->dir, &job->rules,
                         &(struct proposal_scope){ job->root, job->ignore, job->only },
                         &job->proposal, err);
}

static int diff(struct branch_job *job, struct error *err)
{
    cleanup_buf struct buf shown = { 0 };

    int r = read_branch(job, err) ?: find_proposal(job, err);
    if (r < 0)
        return r;

    add_summary(&job->outcome, job->request.name, &job->dir, &job->proposal);
    summarise_diff(job, &shown);
    if (job->request.by_person && review_save(job, &shown, err) < 0)
        strv_addf(&job->outcome.notices, "An apply cannot be tied to this diff: %s.", err->text);
    return 0;
}

static int await_lock(struct branch_job *job, struct error *err)
{
    double deadline = now_ms() + WAIT_MS;
    const char *name = job->request.name;
    int r;

    while ((r = branch_dir_try_lock(&job->dir)) == -EAGAIN && now_ms() < deadline)
        usleep(LOCK_RETRY_US);
    if (r == -EAGAIN)
        return fail(err, r, "the branch %s is being copied or applied. Try again shortly", name);
    if (r == -ENOENT)
        return fail(err, r, "the branch %s has just been applied or discarded", name);
    return r < 0 ? fail(err, r, "cannot lock %s: %s", job->dir.path, strerror(-r)) : 0;
}

static int check_idle(struct branch_job *job, struct error *err)
{
    if (!branch_dir_is_busy(&job->dir))
        return 0;
    if (!job->request.by_person)
        return fail(err, -EBUSY,
                    "a run on the branch %s is still going, perhaps from another client. Wait for "
                    "it to end",
                    job->request.name);
    strv_add(&job->outcome.notices, "A run on the branch was still going, and has been ended.");
    return 0;
}

/* Returns how many there were. With the lock held, no other can come. */
static int evict_helpers(struct branch_job *job, struct error *err)
{
    for (int count = 0;; count++) {
        cleanup_fd int helper = branch_dir_find_helper(&job->dir);
        struct pollfd end = { .fd = helper, .events = POLLIN };

        if (helper == -ESRCH)
            return count;
        if (helper >= 0)
            mount_helper_evict(helper);
        if (helper < 0 || TEMP_FAILURE_RETRY(poll(&end, 1, WAIT_MS)) <= 0)
            return fail(err, -EBUSY,
                        "a codecell that is suspended or in another container has the branch %s "
                        "open. Close it, and try again",
                        job->request.name);
    }
}

static int check_proposal(struct branch_job *job, struct error *err)
{
    return find_proposal(job, err) ?: review_check(job, err) ?: refuse_obstacles(job, err);
}

static int prepare_apply(struct branch_job *job, struct error *err)
{
    int r = await_lock(job, err) ?: read_branch(job, err);
    if (r < 0)
        return r;
    if (job->rules.needs_person && !job->request.by_person)
        return fail(err, -EPERM,
                    "only a person can apply this branch. Ask them to read `codecell branch diff "
                    "%s` and then run `codecell branch apply %s` in the workspace",
                    job->request.name, job->request.name);

    /* Once before, so that a refusal costs no session, and again when nothing can write. */
    r = check_idle(job, err) ?: check_proposal(job, err) ?: evict_helpers(job, err);
    if (r > 0)
        r = check_proposal(job, err);
    if (r < 0)
        return r;
    if (!job->request.force)
        proposal_keep_users(&job->proposal);
    add_summary(&job->outcome, job->request.name, &job->dir, &job->proposal);
    return 0;
}

static int prepare_discard(struct branch_job *job, struct error *err)
{
    int r = await_lock(job, err) ?: check_idle(job, err) ?: evict_helpers(job, err);
    if (r < 0)
        return r;

    add_summary(&job->outcome, job->request.name, &job->dir, &job->proposal);
    return 0;
}

int branch_job_prepare(struct branch_job *job)
{
    struct error *err = &job->outcome.error;

    switch (job->request.verb) {
    case BRANCH_DIFF:
        return open_named(job, err) ?: diff(job, err);
    case BRANCH_APPLY:
        return open_named(job, err) ?: prepare_apply(job, err);
    case BRANCH_DISCARD:
        return open_named(job, err) ?: prepare_discard(job, err);
    default:
        return list(job, err);
    }
}

int branch_job_remove_branch(struct branch_job *job)
{
    struct branch_outcome *outcome = &job->outcome;

    if (job->request.verb == BRANCH_APPLY && *job->only) {
        STRV_FOREACH(path, &job->applied)
            if (!strv_contains(&job->left, path))
                proposal_rebase(&job->dir, job->root, path);
        review_forget(job);
        branch_dir_unlock(&job->dir);
        summarise_apply(job);
        return 0;
    }

    int r = review_end(job, &outcome->error) ?: branch_dir_remove(&job->dir, &outcome->error);
    branch_dir_done(&job->dir);
    branch_dir_sweep(job->branches_dir);

    cleanup_free char *dir = path_parent(job->branches_dir);
    if (r == 0)
        git_view_remove(dir, job->request.name);
    if (job->request.verb == BRANCH_DISCARD) {
        outcome->headline = xasprintf("Discarded branch %s.", job->request.name);
        return r;
    }

    summarise_apply(job);
    if (r < 0)
        strv_addf(&outcome->notices, "The branch is still there: %s.", outcome->error.text);
    return 0;
}

void branch_job_done(struct branch_job *job)
{
    struct branch_outcome *outcome = &job->outcome;

    for (size_t i = 0; i < outcome->count; i++)
        free(outcome->branches[i].name);
    free(outcome->branches);
    free(outcome->diff);
    free(outcome->undo_id);
    free(outcome->headline);
    strv_done(&outcome->notices);
    proposal_done(&job->proposal);
    branch_dir_done(&job->dir);
    branch_rules_done(&job->rules);
    close_fd(&job->root);
    ignore_free(job->ignore);
    strv_done(&job->applied);
    strv_done(&job->left);
    strv_done(&job->git_changes);
    free(job->git_view);
    free(job->only);
    free(job->branches_dir);
}
