#include "exec/run_notices.h"

#include "base/beneath.h"
#include "base/path.h"
#include "base/utf8.h"
#include "history/history.h"

#include <limits.h>

/* The name comes from the code, which must not learn what a hidden directory holds. */
static bool has_module(struct context *context, int root, const char *dir, const char *name)
{
    static const char *const endings[] = { ".py", "/__init__.py" };

    ARRAY_FOREACH(ending, endings) {
        cleanup_free char *path = xasprintf("%s/%s%s", dir, name, *ending);
        cleanup_free char *spelt = path_join(context->root, path),
                          *absolute = path_normalise(spelt);
        cleanup_fd int fd = open_beneath(root, path, O_PATH, 0);

        if (fd >= 0 && !context_hides(context, absolute))
            return true;
    }
    return false;
}

static void explain_module(struct context *context, const struct branch *branch, struct run *run,
                           const char *evidence)
{
    static const char *const dirs[] = { ".", "src" };
    const char *start = strstr(evidence, NO_MODULE_NAMED);

    if (!start)
        return;
    start += strlen(NO_MODULE_NAMED);
    start += strspn(start, " '");

    cleanup_free char *name = xstrndup(start, MIN(strspn(start, ALPHANUMERIC "_"), NAME_MAX));
    ARRAY_FOREACH(dir, dirs) {
        if (!*name || !has_module(context, context_root_fd(context, branch), *dir, name))
            continue;
        run->lacks_own_module = true;
        /* With a dot after it, the package was found and lacks that part. */
        if (start[strlen(name)] != '.')
            run_notice(run,
                       "%s is in the workspace but not on Python's path. From the workspace's "
                       "root, set PYTHONPATH=%s:$PYTHONPATH for a command, or call "
                       "sys.path.insert(0, \"%s\").",
                       name, *dir, *dir);
        return;
    }
}

void run_notices_explain(struct context *context, const struct branch *branch, struct run *run)
{
    bool has_failed = run->status == RUN_ERROR;
    bool has_links = context->workspace && !branch && workspace_has_hard_links(context->workspace);
    cleanup_buf struct buf evidence = { 0 };

    if (has_failed || has_links)
        run_gather_evidence(run, &evidence);
    if (has_failed)
        context->software.failed_at = now_ms();
    if (has_failed && context->workspace)
        explain_module(context, branch, run, buf_str(&evidence));
    run->is_explained =
        python_layers_report(context, has_failed ? buf_str(&evidence) : NULL, &run->notices);

    cleanup_free char *notice =
        has_links ? workspace_unshare(context->workspace, buf_str(&evidence)) : NULL;
    if (notice)
        run_notice_safety(run, "%s", notice);
    run->is_explained |= notice != NULL;
}

void run_notices_anticipate(struct context *context, struct run *run)
{
    const char *code = buf_str(&run->code);

    free(take_ptr(context->sibling));
    run->names_parent = strstr(code, "..");
    run->has_crlf =
        streq(run_language_name(run), "bash") && after_prefix(code + strcspn(code, "\r\n"), "\r\n");
    if (run->has_crlf)
        run_notice(run,
                   "The code has Windows (CRLF) line ends, and Bash takes each carriage return "
                   "for part of a word. Use LF: `sed -i 's/\\r$//' FILE` converts a file.");

    const char *secret =
        context->workspace ? workspace_secret_named_in(context->workspace, code) : NULL;
    if (secret)
        run_notice(
            run,
            "%s is hidden, so code and its builds get none of it. Pass what it should hold in "
            "variables, or the user can list it in the profile's workspace.unprotect.",
            secret);
    /* Where it cannot write, it fails and prints nothing by which to explain that. */
    if (context->git_views && strstr(code, "git ") && strstr(code, " stash") &&
        git_views_limitation(context->git_views))
        run_notice(run, "%s", git_views_limitation(context->git_views));
}

static void warn_of_workspace(struct context *context, struct run *run)
{
    cleanup_strv struct strv caveats = { 0 };
    struct error why;

    workspace_caveats(context->workspace, &caveats);
    STRV_FOREACH(caveat, &caveats) {
        if (run->started_at && !strv_contains(&context->warned.of_workspace, caveat))
            run_notice_safety(run, "%s", caveat);
    }
    if (run->started_at) {
        strv_done(&context->warned.of_workspace);
        strv_add_all(&context->warned.of_workspace, &caveats);
    }
    if (context->sibling && run->names_parent) {
        cleanup_free char *shown = utf8_printable(context->sibling);

        run_notice_loss(run,
                        "%s is outside the workspace, so it exists only in the sandbox: the user "
                        "cannot see it, and undo does not cover it. Put what they need in the "
                        "workspace, or commit it.",
                        shown);
        free(take_ptr(context->sibling));
    }
    if (context->stands_in)
        run_notice(run,
                   "%s is too wide to be a workspace, so the private empty directory %s stands in. "
                   "Start codecell with --workspace DIR to work on a project.",
                   context->asked_root, context->root);
    /* No new sandbox starts then, but one that is up keeps the directory wherever it goes. */
    if (run->started_at && workspace_check_root(context->workspace, &why) < 0)
        run_notice_loss(run, "This ran in the old directory: %s.", why.text);
}

/* Where the profile turns the history off, the user knows. */
static bool was_meant_to_be_recorded(const struct context *context, const struct run *run)
{
    return context->history && context->profile->workspace.history && run->files.count &&
           !run->branch;
}

void run_notices_warn(struct context *context, struct run *run)
{
    struct warnings *given = &context->warned;

    if (context->workspace)
        warn_of_workspace(context, run);
    if (run->started_at)
        software_warn(context, &run->notices);
    if (context->granted.problem) {
        run_notice(run, "%s. Tell the user.", context->granted.problem);
        free(take_ptr(context->granted.problem));
    }
    if (given->must_tell_of_top && run->started_at) {
        run_notice(run, "A pod has only the workspace, without the repository around it, so git "
                        "does not work here. The user can start codecell at its top.");
        given->must_tell_of_top = false;
    }
    if (!given->of_python && context->python.warning && run->started_at) {
        run_notice(run, "Using %s: %s", context->python.path, context->python.warning);
        given->of_python = true;
    }
    if (!given->of_history && was_meant_to_be_recorded(context, run) &&
        history_why_off(context->history)) {
        run_notice_loss(run, "No run can be undone, as %s.", history_why_off(context->history));
        given->of_history = true;
    }
}
