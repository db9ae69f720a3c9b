/* The indexes of the workspace, the home and a branch, taken together. */
#include "exec/site.h"

bool site_is_syncing(const struct site_waiter *waiter)
{
    return waiter->workspace.tree || waiter->home.tree || waiter->branch_tree.tree;
}

static void on_tree_current(struct site_waiter *waiter, struct tree_waiter *done)
{
    done->tree = NULL;
    if (!site_is_syncing(waiter))
        waiter->on_current(waiter);
}

static void on_workspace_current(struct tree_waiter *done)
{
    on_tree_current(container_of(done, struct site_waiter, workspace), done);
}

static void on_home_current(struct tree_waiter *done)
{
    on_tree_current(container_of(done, struct site_waiter, home), done);
}

static void on_branch_current(struct tree_waiter *done)
{
    on_tree_current(container_of(done, struct site_waiter, branch_tree), done);
}

bool site_sync(struct site *site, struct site_waiter *waiter)
{
    site_cancel_sync(waiter);
    waiter->workspace.on_current = on_workspace_current;
    waiter->home.on_current = on_home_current;
    waiter->branch_tree.on_current = on_branch_current;
    if (waiter->branch)
        tree_sync(branch_tree(waiter->branch), &waiter->branch_tree);
    if (site->workspace)
        tree_sync(workspace_tree(site->workspace), &waiter->workspace);
    tree_sync(site->home_tree, &waiter->home);
    return !site_is_syncing(waiter);
}

void site_cancel_sync(struct site_waiter *waiter)
{
    tree_cancel_sync(&waiter->workspace);
    tree_cancel_sync(&waiter->home);
    tree_cancel_sync(&waiter->branch_tree);
}

/* The index of where writes to the workspace end up, or NULL if there can be none. */
static const struct tree *written_tree(const struct site *site, struct branch *branch)
{
    if (branch)
        return branch_tree(branch);
    return site->profile->workspace.mode == WORKSPACE_WRITE ? workspace_tree(site->workspace)
                                                            : NULL;
}

uint64_t site_bytes(const struct site *site, struct branch *branch)
{
    const struct tree *written = written_tree(site, branch);

    return tree_bytes(site->home_tree) + (written ? tree_bytes(written) : 0);
}

uint64_t site_largest_file(const struct site *site, struct branch *branch)
{
    uint64_t largest = tree_largest_file(site->home_tree);

    if (site->workspace)
        largest = MAX(largest, tree_largest_file(workspace_tree(site->workspace)));
    return branch ? MAX(largest, tree_largest_file(branch_tree(branch))) : largest;
}

bool site_is_partly_indexed(const struct site *site, struct branch *branch)
{
    const struct tree *written = written_tree(site, branch);

    return tree_shortfall(site->home_tree) || (written && tree_shortfall(written));
}

int site_root_fd(const struct site *site, const struct branch *branch)
{
    return branch ? branch_view(branch)->root : tree_root_fd(workspace_tree(site->workspace));
}
