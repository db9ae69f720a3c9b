/* Undo, and branches of the workspace, where a run has used git. */
#include "e2e/git_support.h"

#include "e2e/branches.h"

TestSuite(git_undo, .timeout = 120);

static struct client *serve_busy_repository(void)
{
    make_repository("");
    make_conflict();
    on_host("git tag -a v1 -m one; echo stashed >b.txt; git stash -q;"
            "echo staged >b.txt; git add b.txt; echo unsaved >>b.txt");

    struct client *client = serve();
    await_first_snapshot(client);
    return client;
}

Test(git_undo, takes_back_refs_and_the_index_with_the_files_and_can_be_undone)
{
    struct client *client = serve_busy_repository();
    const char *before = run_on_host(GIT_STATE "; cat *.txt");

    for (const char *const *code =
             LIST("git reset --hard HEAD~", "git branch -D side; git tag -d v1", "git stash clear",
                  "git commit -am all", "git checkout -f side", "git checkout -f --detach side",
                  "git stash -q; git merge side; :", "git stash -q; git rebase side; :",
                  "git rm -rf --cached .", "git branch -m other");
         *code; code++) {
        const char *run = run_of(sh(client, *code));
        const char *after = run_on_host(GIT_STATE "; cat *.txt");

        cr_expect_str_neq(after, before, "%s", *code);

        const struct reply *undone = expect_notice(undo(client, run), "In git this moved");
        expect_on_host(GIT_STATE "; cat *.txt", before);
        expect_stdout(sh(client, GIT_STATE "; cat *.txt"), before);

        const struct reply *redone = expect_ok(undo(client, field_text(undone, "run")));
        expect_on_host(GIT_STATE "; cat *.txt", after);
        expect_ok(undo(client, field_text(redone, "run")));
    }
    expect_sound();
}

Test(git_undo, is_refused_whole_once_the_person_has_built_on_the_run)
{
    struct client *client = serve_busy_repository();
    const char *run = run_of(sh(client, "echo 1 >c.txt; git add c.txt; git commit -qm mine"));
    const char *state = run_on_host("git commit -qm theirs --allow-empty; " GIT_STATE);

    expect_text_has(undo(client, run), "refs/heads/main");
    expect_on_host(GIT_STATE, state);
    expect_ok(history(client, "undo", fmt("'run': '%s', 'path': 'c.txt'", run)));
    expect_on_host("git log -1 --format=%s; ls", "theirs\na.txt\nb.txt\n");
}

Test(git_undo, does_not_switch_away_from_a_commit_that_the_person_has_made_since)
{
    struct client *client = serve_busy_repository();
    const char *run = run_of(sh(client, "git stash; git switch side"));

    on_host("git commit -qm theirs --allow-empty");
    expect_text_has(undo(client, run), "refs/heads/side");
    expect_on_host("git branch --show-current", "side\n");
}

Test(git_undo, gives_the_person_back_a_rebase_that_code_went_on_with)
{
    struct client *client = serve_busy_repository();

    on_host("git stash -q; ! git rebase side 2>&1");

    const struct reply *reply =
        sh(client, "echo both >a.txt; git add a.txt; git rebase --continue");
    expect_notice(reply, "the user's own rebase");
    expect_ok(undo(client, run_of(reply)));
    expect_on_host(STATUS "; git rebase --abort; git status -sb; " LOG,
                   "UU a.txt\n## main\nmain\nfirst\n");
}

Test(git_undo, removes_the_message_of_a_merge_only_with_the_merge)
{
    struct client *client = serve_busy_repository();

    on_host("git stash -q");
    expect_ok(undo(client, field_text(sh(client, "git merge side"), "run")));
    expect_no_file(".git/MERGE_MSG");

    on_host("! git merge side; echo theirs >.git/MERGE_MSG");
    expect_ok(undo(client, run_of(sh(client, "echo both >a.txt; git add a.txt"))));
    expect_file(".git/MERGE_MSG", "theirs\n");
}

Test(git_undo, works_from_the_command_line_and_after_git_has_pruned)
{
    struct client *client = serve_busy_repository();
    const char *before = run_on_host("git restore -SW .; " GIT_STATE);
    const char *run = run_of(sh(client, "git branch -D side; git tag -d v1; git stash clear;"
                                        "git reset --hard @^; git reflog expire --expire=now --all;"
                                        "git gc --prune=now"));

    shut_down(client);
    on_host("git reflog expire --expire=now --all; git gc -q --prune=now");
    cr_expect_eq(cli("undo", run).status, 0);
    expect_on_host(GIT_STATE, before);
}

Test(git_undo, kept_commits_go_after_the_profiles_days)
{
    make_repository("");
    on_host("git update-ref refs/codecell/2001-01-01/heads/old HEAD;"
            "git update-ref refs/codecell/$(date -u +%%F)/heads/new HEAD");
    in_sandbox(serve(), "true");
    expect_on_host("git for-each-ref --format='%(refname:lstrip=3)' refs/codecell", "heads/new\n");
}

Test(git_undo, so_do_objects_that_never_crossed)
{
    struct client *client = serve_repository();
    const char *id =
        field_text(in_sandbox(client, "echo unused | git hash-object -w --stdin"), "stdout");

    expect_ok(sh(client, fmt("git cat-file -e %s", id)));
    shut_down(client);
    on_host("find '%s'/*/git-1/private -exec touch -d 2001-01-01 {} +",
            in_home(".local/state/codecell/workspaces"));
    expect_stdout(sh(serve(), fmt("%s; ! git cat-file -e %s", LOG, id)), "first\n");
}

TestBothKinds(git_undo, a_branchs_commits_wait_until_it_is_applied)
{
    make_repository("");

    struct client *client = serve(.env = env);
    const char *before = run_on_host(GIT_STATE);
    expect_ok(sh(client, "echo 1 >a.txt; git commit -qam one", ON_A));
    expect_ok(sh(client, "echo 2 >b.txt; git commit -qam two", ON_B));
    expect_stdout(sh(client, "git tag t; " LOG, ON_A), "one\nfirst\n");
    expect_stdout(sh(client, LOG), "first\n");
    expect_on_host(GIT_STATE, before);

    expect_text_has(act(client, "diff", "a"), "refs/tags/t");
    expect_ok(act(client, "discard", "b"));
    const struct reply *applied = expect_ok(act(client, "apply", "a"));
    expect_on_host(LOG " --all; git tag; " STATUS, "one\nfirst\nt\n");
    expect_stdout(sh(client, LOG, ON_B), "one\nfirst\n");

    expect_ok(undo(client, field_text(applied, "run")));
    expect_on_host(GIT_STATE, before);
}

Test(git_undo, applying_a_branch_overwrites_no_commit_of_the_persons)
{
    struct client *client = serve_repository();

    expect_ok(sh(client, "echo 1 >a.txt; git commit -qam mine", ON_A));
    on_host("echo 2 >b.txt; git commit -qam theirs");
    expect_notice(act(client, "apply", "a"), "the user has moved them");
    expect_on_host(LOG "; " STATUS "; git for-each-ref --format='%(subject)' refs/codecell",
                   "theirs\nfirst\n M a.txt\nmine\n");
}

Test(git_undo, waits_for_changes_that_a_lock_put_off_and_then_takes_them_back)
{
    struct client *client = serve_busy_repository();
    const char *before = run_on_host(GIT_STATE);

    on_host("touch .git/index.lock");
    const char *run = run_of(sh(client, "git reset -q --hard HEAD~"));
    expect_ok(undo(client, run_of(sh(client, "touch unrelated"))));
    on_host("rm .git/index.lock");
    expect_refusal(undo(client, run), "have not reached");
    expect_ok(sh(client, "true"));
    expect_on_host(LOG, "first\n");
    expect_ok(undo(client, run));
    expect_on_host(GIT_STATE, before);
}

Test(git_undo, does_not_switch_to_a_branch_whose_name_is_taken)
{
    make_repository("");
    on_host("git switch -qc feat; echo feat >a.txt; git commit -qam feat");
    struct client *client = serve();
    const char *run = run_of(in_sandbox(client, "git switch -q main; git branch -D feat"));

    on_host("git branch feat/x");
    expect_refusal(undo(client, run), "refs/heads/feat");
    expect_on_host("git status -sb", "## main\n");
}

Test(git_undo, does_not_unstage_what_the_person_has_committed_since)
{
    struct client *client = serve_repository();

    put("a.txt", "new");
    const char *run = run_of(in_sandbox(client, "git add a.txt"));
    on_host("git commit -qm second");
    expect_refusal(undo(client, run), "have moved since");
    expect_on_host(STATUS, "");
}

Test(git_undo, a_branch_deleted_twice_keeps_its_whole_reflog)
{
    struct client *client = serve_busy_repository();

    expect_ok(undo(client, run_of(in_sandbox(client, "git branch -D side"))));
    in_sandbox(client, "git branch -D side");
    expect_on_host("cat .git/logs/refs/codecell/*/heads-side-* | grep -c 'commit: side'", "1\n");
}

Test(git_undo, gives_back_an_old_rebase_and_the_message_of_a_merge)
{
    struct client *client = serve_busy_repository();

    on_host("git stash -q; ! git merge side; echo mine >.git/MERGE_MSG");
    expect_ok(undo(client, run_of(in_sandbox(client, "git merge --abort"))));
    expect_file(".git/MERGE_MSG", "mine\n");

    on_host("git merge --abort; ! git rebase side 2>&1;"
            "find .git/rebase-merge -exec touch -d '400 days ago' {} +");
    const char *run = run_of(in_sandbox(client, "git rebase --abort"));
    shut_down(client);
    client = serve();
    expect_ok(sh(client, "true"));
    expect_ok(undo(client, run));
    expect_on_host("git rebase --abort; git status -sb", "## main\n");
}
