#include "../workspace/fixture.h"
#include "base/beneath.h"
#include "base/clock.h"
#include "history/history.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

TestSuite(history_transaction, .timeout = 120);

#define OLD_STATE                                                                                  \
    "mkdir -p gone/deep turns locked && echo 1 >gone/deep/f && echo 2 >turns/f && echo 3 >edited " \
    "&& echo 4 >file && echo 5 >locked/f && chmod 555 locked gone/deep"
#define NEW_STATE                                                                                  \
    "mkdir -p file locked && echo a >turns && echo b >edited && ln -s x file/link && "             \
    "echo c >locked/f && chmod 555 locked file"

static const char *const paths[] = { "gone", "gone/deep", "gone/deep/f", "turns",   "turns/f",
                                     "file", "file/link", "edited",      "locked/f" };

static const char *root, *source, *state;
static struct profile *profile;
static struct rule_snapshot *rules;

static void reset(void)
{
    host_shell("cd '%s' && chmod -R u+w . && rm -rf ./* && " OLD_STATE, root);
}

static void set_up(void)
{
    struct error err;

    root = enter_project();
    source = scratch_path("source");
    state = scratch_path("state");
    host_shell("mkdir '%s' && cd '%s' && " NEW_STATE, source, source);
    reset();
    open_workspace("", "", "");
    sync_tree(workspace_tree(workspace));
    cr_assert_eq(profile_load(NULL, &profile, &err), 0, "%s", err.text);
    rules = workspace_rules(workspace);
}

static void tear_down(void)
{
    rule_snapshot_unref(rules);
    profile_free(profile);
    close_workspace();
}

static struct edits all_edits(void)
{
    struct edits edits = { 0 };

    ARRAY_FOREACH(path, paths) {
        struct stat old, new;

        if (lstat(*path, &old) < 0)
            old = (struct stat){ 0 };
        edits_add(
            &edits, *path, lstat(fmt("%s/%s", source, *path), &new) < 0 ? 0 : new.st_mode,
            &(struct tree_entry){ old.st_mode, old.st_ino, old.st_size, timespec_ns(old.st_mtim) });
    }
    return edits;
}

static void on_applied(void *data, const struct history_answer *answer)
{
    const struct transaction_result *result = &answer->result;

    *(const char **)data = fmt("%s", result->status < 0 ? result->error.text : "applied");
}

static const char *apply(struct edits edits, bool force)
{
    struct history *history = history_new(
        uv_default_loop(), &(struct history_options){ root, state, workspace, .profile = profile });
    cleanup_fd int dir = open(source, O_PATH);
    const char *outcome = NULL;

    history_submit(history, &(struct history_request){ HISTORY_APPLY, "test", .edits = edits, dir,
                                                       force, .on_done = on_applied, &outcome });
    history_free(history);
    RUN_LOOP_UNTIL(outcome);
    return outcome;
}

#define TransactionTest(name) Test(history_transaction, name, .init = set_up, .fini = tear_down)

TransactionTest(applies_every_kind_of_edit_without_a_history)
{
    profile->workspace.history = false;
    expect_text(apply(all_edits(), false), "applied");
    expect_text(fingerprint_of(root), fingerprint_of(source));
}

TransactionTest(one_conflict_stops_all_unless_forced)
{
    struct edits edits = all_edits(), again = all_edits();

    profile->workspace.history = false;
    put_file(fmt("%s/edited", root), "typed since");
    const char *before = fingerprint_of(root);
    expect_contains(apply(edits, false), "edited since: edited");
    expect_text(fingerprint_of(root), before);
    expect_text(apply(again, true), "applied");
    expect_text(fingerprint_of(root), fingerprint_of(source));
}

TransactionTest(refuses_what_is_guarded_or_outside_even_if_forced)
{
    static const char *const refused[] = { ".git/hooks/x", ".env", "../out", "/abs", "a//b", "" };
    const char *before = fingerprint_of(root);

    profile->workspace.history = false;
    ARRAY_FOREACH(path, refused) {
        struct edits edits = all_edits();

        edits_add(&edits, *path, S_IFDIR | 0755, NULL);
        expect_contains(apply(edits, true), "these paths");
    }
    expect_text(fingerprint_of(root), before);
}

static int open_source(void *data, const struct step *step, maybe_unused struct error *err)
{
    struct stat st;

    return open_bytes_beneath(*(int *)data, pathmap_path(step), &st);
}

static int apply_directly(void)
{
    cleanup_fd int dir = open(source, O_PATH);
    struct transaction transaction = { tree_root_fd(workspace_tree(workspace)), rules,
                                       .open_source = open_source, .data = &dir };
    struct transaction_result result = { 0 };

    ARRAY_FOREACH(path, paths) {
        struct step *step = pathmap_put(struct step, &transaction.steps, *path);

        step->check = CHECK_NOTHING;
        content_beneath(dir, *path, NULL, &step->want);
    }
    if (transaction_begin(&transaction, state, &result.error) < 0 ||
        transaction_plan(&transaction, &result) < 0)
        return -1;
    return transaction_commit(&transaction, &result.error);
}

static int recover(void)
{
    struct error err;

    return transaction_recover(tree_root_fd(workspace_tree(workspace)), state, &err);
}

static bool changes_something(long call)
{
#ifdef SYS_renameat
    if (call == SYS_renameat)
        return true;
#endif
#ifdef SYS_chmod
    if (call == SYS_chmod)
        return true;
#endif
    return call == SYS_renameat2 || call == SYS_unlinkat || call == SYS_mkdirat ||
           call == SYS_write || call == SYS_symlinkat || call == SYS_fchmodat;
}

/* Kills it as it is about to make its nth change. False if it ended first. */
static bool kill_at_change(int (*work)(void), int nth)
{
    struct __ptrace_syscall_info info;
    pid_t pid = fork();
    int how;

    if (pid == 0)
        _exit(ptrace(PTRACE_TRACEME) < 0 || raise(SIGSTOP) != 0 || work() < 0);
    if (waitpid(pid, &how, 0) != pid || !WIFSTOPPED(how))
        cr_skip_test("ptrace is not allowed");
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
    while (nth > 0) {
        ptrace(PTRACE_SYSCALL, pid, 0, 0);
        if (waitpid(pid, &how, 0) == pid && !WIFSTOPPED(how)) {
            cr_assert_eq(how, 0);
            return false;
        }
        ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info);
        nth -= info.op == PTRACE_SYSCALL_INFO_ENTRY && changes_something((long)info.entry.nr);
    }
    kill(pid, SIGKILL);
    waitpid(pid, &how, 0);
    return true;
}

TransactionTest(a_kill_at_any_point_leaves_the_old_state_or_the_new)
{
    const char *old = fingerprint_of(root), *new = fingerprint_of(source);
    int olds = 0, news = 0;

    for (int nth = 1; kill_at_change(apply_directly, nth); nth++) {
        /* Recovery is cut off too, a little later each time. */
        for (int again = 1; kill_at_change(recover, again); again++)
            continue;

        const char *found = fingerprint_of(root);
        cr_assert(streq(found, old) || streq(found, new), "killed at %d:\n%s", nth, found);
        cr_assert(!transaction_has_journal(state));
        olds += streq(found, old);
        news += streq(found, new);
        reset();
    }
    cr_expect(olds > 10 && news > 3, "%d and %d", olds, news);
}

TransactionTest(recovery_keeps_an_edit_made_after_the_kill)
{
    for (int nth = 1; !streq(get_file("edited") ?: "", "b\n"); nth++) {
        cr_assert_eq(recover(), 0);
        cr_assert(kill_at_change(apply_directly, nth));
    }
    put_file(fmt("%s/edited", root), "typed since");
    cr_assert_eq(recover(), 0);
    expect_text(get_file("edited"), "typed since");
    expect_text(get_file("gone/deep/f"), "1\n");
    host_shell("grep -rqx --include='*.old' 3 '%s'", root);
}
