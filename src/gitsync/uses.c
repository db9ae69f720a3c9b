#include "gitsync/internal.h"

#include "base/fd.h"

bool git_use_sync(struct git_use *use, struct git_view *view)
{
    git_use_cancel_sync(use);
    if (!view || !view->is_made || !view->views->place.common)
        return true;
    if (!use->view) {
        use->view = view;
        use->state = USER_LEAVING;
        LIST_INSERT_HEAD(&view->uses, use, link);
    }
    git_views_settle(view->views);
    return view_sync(view, use);
}

static void set_state(struct git_use *use, enum user_state state, const char *run)
{
    use->state = state;
    use->run = run;
    if (use->view)
        gitsync_user_set(&use->user, use->view->path, state, run ?: "");
}

void git_use_begin_run(struct git_use *use, const char *run)
{
    use->passes_at_start = use->view ? use->view->passes : 0;
    set_state(use, USER_RUNNING, run);
}

void git_use_stop_run(struct git_use *use, enum user_state state)
{
    set_state(use, state, use->run);
}

void git_use_end_run(struct git_use *use, struct gitsync_report *report)
{
    struct git_view *view = use->view;
    const char *run = use->run;

    set_state(use, use->state, NULL);
    if (!view || !run || (!view->has_report && view->passes == use->passes_at_start))
        return;

    cleanup_fd int state = open(view->views->state, O_PATH | O_DIRECTORY | O_CLOEXEC);
    gitsync_report_take(state, view->name, report);
    gitsync_report_take(state, run, report);
    view->has_report = false;
    if (view->failure)
        strv_addf(&report->warnings,
                  "git in the sandbox is out of step with the user's repository: %s.",
                  view->failure);
    free(take_ptr(view->failure));
}

void git_use_done(struct git_use *use)
{
    struct git_view *view = take_ptr(use->view);

    git_use_cancel_sync(use);
    close_fd(&use->user.file);
    use->run = NULL;
    if (!view)
        return;
    LIST_REMOVE(use, link);
    if (view->outcome & (GITSYNC_HAS_LOCKS | GITSYNC_HAS_WORKTREES))
        view_mark_dirty(view, NULL);
}
