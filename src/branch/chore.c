#include "branch/chore.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/schema.h"
#include "branch/holder.h"
#include "branch/locks.h"
#include "branch/wording.h"

#include <poll.h>

#define WAIT_MS 10000
#define GATE_RETRY_US 5000

static struct branch_summary *add_summary(struct branch_outcome *outcome, const char *name,
                                          const struct folder *folder,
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
        .is_busy = folder_is_busy(folder),
    };
    return &outcome->branches[outcome->count++];
}

static void list_one(struct chore *chore, const char *name)
{
    cleanup_folder struct folder folder = FOLDER_INIT;
    cleanup(fence_done) struct fence fence = { 0 };
    cleanup(proposal_done) struct proposal proposal = { 0 };
    struct error ignored;

    int r = folder_open(&folder, chore->shelf, name, &ignored) ?: folder_read(&folder, &ignored);
    if (r == -ENOENT)
        return;
    if (r == 0)
        r = folder_load_fence(&folder, &fence, &ignored)
                ?: proposal_find(&folder, &fence, chore->root, &proposal, &ignored);
    add_summary(&chore->outcome, name, &folder, &proposal)->is_unreadable = r < 0;
}

static int list(struct chore *chore, struct error *err)
{
    cleanup_strv struct strv names = { 0 };

    int r = folder_list(chore->shelf, &names, err);
    if (r < 0)
        return r;
    STRV_FOREACH(name, &names)
        list_one(chore, name);
    word_list(&chore->outcome);
    return 0;
}

/* Only a name that is on the shelf ever becomes part of a path. */
static int open_named(struct chore *chore, struct error *err)
{
    const char *name = chore->request.name;
    cleanup_strv struct strv names = { 0 };

    int r = folder_list(chore->shelf, &names, err);
    if (r < 0)
        return r;
    if (name && strv_contains(&names, name))
        return folder_open(&chore->folder, chore->shelf, name, err);

    cleanup_free char *all = names.len ? strv_join(&names, ", ") : xstrdup("none");
    if (!name)
        return fail(err, -EINVAL, "%s needs the name of a branch. Branches now: %s",
                    branch_verb_name(chore->request.verb), all);
    return fail(err, -ENOENT, "there is no branch %s. Branches now: %s", quoted(name).text, all);
}

static int read_branch(struct chore *chore, struct error *err)
{
    return folder_read(&chore->folder, err)
               ?: folder_load_fence(&chore->folder, &chore->fence, err);
}

static int find_proposal(struct chore *chore, struct error *err)
{
    proposal_done(&chore->proposal);
    return proposal_find(&chore->folder, &chore->fence, chore->root, &chore->proposal, err);
}

static int diff(struct chore *chore, struct error *err)
{
    int r = read_branch(chore, err) ?: find_proposal(chore, err);
    if (r < 0)
        return r;

    add_summary(&chore->outcome, chore->request.name, &chore->folder, &chore->proposal);
    word_diff(chore);
    return 0;
}

static int await_gate(struct chore *chore, struct error *err)
{
    double deadline = now_ms() + WAIT_MS;
    const char *name = chore->request.name;
    int r;

    while ((r = folder_try_gate(&chore->folder)) == -EAGAIN && now_ms() < deadline)
        usleep(GATE_RETRY_US);
    if (r == -EAGAIN)
        return fail(err, r, "the branch %s is being copied or applied. Try again shortly", name);
    if (r == -ENOENT)
        return fail(err, r, "the branch %s has just been applied or discarded", name);
    return r < 0 ? fail(err, r, "cannot lock %s: %s", chore->folder.path, strerror(-r)) : 0;
}

static int check_idle(struct chore *chore, struct error *err)
{
    if (!folder_is_busy(&chore->folder))
        return 0;
    if (!chore->request.by_person)
        return fail(err, -EBUSY,
                    "a run on the branch %s is still going, perhaps from another client. Wait for "
                    "it to end",
                    chore->request.name);
    strv_add(&chore->outcome.notices, "A run on the branch was still going, and has been ended.");
    return 0;
}

/* Returns how many there were. With the gate held, no other can come. */
static int evict_holders(struct chore *chore, struct error *err)
{
    for (int count = 0;; count++) {
        cleanup_fd int holder = folder_find_holder(&chore->folder);
        struct pollfd end = { .fd = holder, .events = POLLIN };

        if (holder == -ESRCH)
            return count;
        if (holder >= 0)
            holder_evict(holder);
        if (holder < 0 || TEMP_FAILURE_RETRY(poll(&end, 1, WAIT_MS)) <= 0)
            return fail(err, -EBUSY,
                        "a codecell that is suspended or in another container has the branch %s "
                        "open. Close it, and try again",
                        chore->request.name);
    }
}

static int check_proposal(struct chore *chore, struct error *err)
{
    return find_proposal(chore, err) ?: word_obstacles(chore, err);
}

static int prepare_apply(struct chore *chore, struct error *err)
{
    int r = await_gate(chore, err) ?: read_branch(chore, err);
    if (r < 0)
        return r;
    if (chore->fence.needs_person && !chore->request.by_person)
        return fail(err, -EPERM,
                    "only a person can apply this branch. Ask them to read `codecell branch diff "
                    "%s` and then run `codecell branch apply %s` in the workspace",
                    chore->request.name, chore->request.name);

    /* Once before, so that a refusal costs no session, and again when nothing can write. */
    r = check_idle(chore, err) ?: check_proposal(chore, err) ?: evict_holders(chore, err);
    if (r > 0)
        r = check_proposal(chore, err);
    if (r == 0)
        add_summary(&chore->outcome, chore->request.name, &chore->folder, &chore->proposal);
    return r;
}

static int prepare_discard(struct chore *chore, struct error *err)
{
    int r = await_gate(chore, err) ?: check_idle(chore, err) ?: evict_holders(chore, err);
    if (r < 0)
        return r;

    add_summary(&chore->outcome, chore->request.name, &chore->folder, &chore->proposal);
    return 0;
}

int chore_prepare(struct chore *chore)
{
    struct error *err = &chore->outcome.error;

    switch (chore->request.verb) {
    case BRANCH_DIFF:
        return open_named(chore, err) ?: diff(chore, err);
    case BRANCH_APPLY:
        return open_named(chore, err) ?: prepare_apply(chore, err);
    case BRANCH_DISCARD:
        return open_named(chore, err) ?: prepare_discard(chore, err);
    default:
        return list(chore, err);
    }
}

int chore_remove_branch(struct chore *chore)
{
    struct branch_outcome *outcome = &chore->outcome;

    int r = folder_remove(&chore->folder, &outcome->error);
    folder_done(&chore->folder);
    folder_sweep(chore->shelf);
    if (chore->request.verb == BRANCH_DISCARD) {
        outcome->headline = xasprintf("Discarded branch %s.", chore->request.name);
        return r;
    }

    word_apply(chore);
    if (r < 0)
        strv_addf(&outcome->notices, "The branch is still there: %s.", outcome->error.text);
    return 0;
}

void chore_done(struct chore *chore)
{
    struct branch_outcome *outcome = &chore->outcome;

    for (size_t i = 0; i < outcome->count; i++)
        free(outcome->branches[i].name);
    free(outcome->branches);
    free(outcome->diff);
    free(outcome->undo_id);
    free(outcome->headline);
    strv_done(&outcome->notices);
    proposal_done(&chore->proposal);
    folder_done(&chore->folder);
    fence_done(&chore->fence);
    close_fd(&chore->root);
    free(chore->shelf);
}
