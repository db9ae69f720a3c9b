/* Everyday git from the sandbox, and what the person then finds. */
#include "e2e/git_support.h"

#include "e2e/network_rig.h"

TestSuite(git, .timeout = 120);

Test(git, a_commit_reaches_the_person_under_their_name)
{
    struct client *client = serve_repository();
    const char *old = on_host("git rev-parse HEAD | tr -d '\\n'");

    expect_fields(in_sandbox(client, "echo c >c.txt; git add c.txt"), "{'git': null}");
    expect_on_host(STATUS, "A  c.txt\n");

    const struct reply *reply = in_sandbox(client, "git commit -qm second");
    expect_fields(reply, fmt("{'git': [{'ref': 'refs/heads/main', 'old': '%s', 'new': '%s'}]}", old,
                             on_host("git rev-parse HEAD | tr -d '\\n'")));
    expect_text_has(reply, "[git]");
    expect_text(notices_of(reply), "");
    expect_on_host("git log --format='%s %an %ce'; " STATUS,
                   "second Test test@a.test\nfirst Test test@a.test\n");
    expect_contains(on_host("git reflog -1 main"), run_of(reply));

    in_sandbox(client, "git commit -q --amend -m better; git tag -a v1 -m one; git notes add -m n");
    expect_on_host(LOG "; git describe; git notes show", "better\nfirst\nv1\nn\n");
    expect_fields(in_sandbox(client, "git log; git status; git gc -q"), "{'git': null}");
    expect_sound();
}

Test(git, the_stash_is_shared_across_calls_and_with_the_person)
{
    struct client *client = serve_repository();

    on_host("echo theirs >b.txt; git stash push -qm theirs");
    expect_stdout(in_sandbox(client, "echo mine >a.txt; touch new; git stash -qum mine; cat a.txt"),
                  "a\n");
    expect_on_host("git stash list --format=%gs", "On main: mine\nOn main: theirs\n");
    expect_stdout(in_sandbox(client, "git stash pop -q; " STATUS), " M a.txt\n?? new\n");
    expect_stdout(
        in_sandbox(client, "git restore a.txt; git clean -qf; git stash pop -q; cat b.txt"),
        "theirs\n");
    expect_on_host("git stash list; " STATUS, " M b.txt\n");
    expect_sound();
}

Test(git, a_file_that_was_edited_after_staging_is_clean_once_restored)
{
    struct client *client = serve_repository();

    in_sandbox(client, "echo 1 >a.txt; git commit -qam second; echo longer >a.txt");
    in_sandbox(client, "git restore a.txt");
    expect_on_host(STATUS, "");
}

Test(git, packed_refs_can_be_moved_removed_and_replaced_by_a_directory)
{
    struct client *client = serve_repository();

    on_host("git branch a; git branch b/c; git tag -a gone -m 1; git tag -a v1 -m 1; git gc -q");
    expect_text(
        notices_of(in_sandbox(client, "git branch -m a a/b; git branch -D b/c; git branch b;"
                                      "git tag -d gone; git commit -qm 2 --allow-empty")),
        "");
    expect_on_host("git for-each-ref --format='%(refname:short) %(*subject)' refs/heads refs/tags;"
                   "git describe | cut -c-4",
                   "a/b \nb \nmain \nv1 first\nv1-1\n");
    in_sandbox(client, "git reset -q --hard HEAD~");
    expect_on_host("git log -1 --format=%s ORIG_HEAD; git log -1 --format=%s @{1}", "2\n2\n");
    expect_sound();
}

Test(git, a_live_session_sees_the_persons_commits_and_builds_on_them)
{
    struct client *client = serve_repository();

    expect_stdout(sh(client, LOG, IN_SESSION), "first\n");
    on_host("git switch -qc theirs; echo 2 >a.txt; git commit -qam second; git gc -q;"
            "echo 2 >b.txt; git add b.txt");
    expect_stdout(
        sh(client, "git branch --show-current; " STATUS "; git commit -qm third; " LOG, IN_SESSION),
        "theirs\nM  b.txt\nthird\nsecond\nfirst\n");
    expect_on_host(LOG " theirs; " STATUS, "third\nsecond\nfirst\n");
    expect_stdout(sh(client, "git switch -q -; git branch --show-current", IN_SESSION), "main\n");
}

Test(git, a_commit_that_the_person_makes_meanwhile_is_not_overwritten)
{
    struct client *client = serve_repository();
    int id = start_sh(client, "git commit -qm mine --allow-empty; git branch other; touch made;"
                              "until [ -e go ]; do sleep 0.02; done");

    cr_assert(eventually(exists(in_workspace("made"))));
    on_host("git commit -qm theirs --allow-empty; touch go");
    expect_notice(await_reply(client, id), "the user has moved them");
    expect_on_host(LOG "; git for-each-ref --format='%(subject)' refs/codecell refs/heads/other",
                   "theirs\nfirst\nmine\nmine\n");
    expect_stdout(sh(client, LOG), "theirs\nfirst\n");
}

Test(git, what_both_stage_at_once_is_merged_by_path)
{
    struct client *client = serve_repository();
    int id = start_sh(client, "echo 1 >a.txt; echo 1 >c.txt; git add -A; touch made;"
                              "until [ -e go ]; do sleep 0.02; done; rm made go");

    cr_assert(eventually(exists(in_workspace("made"))));
    on_host("echo 2 >a.txt; echo 2 >b.txt; git add a.txt b.txt; touch go");
    expect_notice(await_reply(client, id), "staged anew meanwhile");
    expect_on_host("git show :a.txt :b.txt :c.txt", "2\n2\n1\n");
}

Test(git, two_servers_commit_in_turn)
{
    struct client *one = serve_repository(), *other = serve(.profile = "{}");

    for (int i = 0; i < 4; i++)
        expect_ok(
            sh(i % 2 ? one : other, fmt("echo %d >a.txt; git commit -qam %d", i, i), IN_SESSION));
    expect_on_host(LOG "; " STATUS, "3\n2\n1\n0\nfirst\n");
}

Test(git, a_background_jobs_commit_crosses_between_calls)
{
    struct client *client = serve_repository();

    expect_ok(sh(client,
                 "(until [ -e go ]; do sleep 0.02; done; git commit -qm job --allow-empty) &",
                 IN_SESSION));
    on_host("touch go");
    cr_expect(eventually(streq(run_on_host(LOG), "job\nfirst\n")));
    expect_fields(sh(client, "true", IN_SESSION), "{'git': [{'ref': 'refs/heads/main'}]}");
}

Test(git, an_unfinished_merge_shows_as_one_and_either_side_can_finish_it)
{
    struct client *client = serve_repository();

    make_conflict();
    for (int by_person = 0; by_person < 2; by_person++) {
        const char *finish = "echo both >a.txt; git add a.txt; git merge --continue";

        sh(client, "git merge side");
        in_sandbox(client, "git merge --abort");
        expect_notice(sh(client, "git merge side"), "is unfinished");
        expect_contains(on_host("git status"), "You have unmerged paths");
        if (by_person)
            run_on_host(finish);
        else
            in_sandbox(client, finish);
        expect_on_host("git log -1 --format=%p | wc -w; ls .git | grep MERGE_ || :; " STATUS,
                       "2\n");
        expect_stdout(in_sandbox(client, "ls .git | grep MERGE_ || :; git reset -q --hard @^"), "");
    }
}

Test(git, a_rebase_with_conflicts_goes_on_in_later_calls)
{
    struct client *client = serve_repository();

    make_conflict();
    on_host("echo unsaved >b.txt");
    expect_notice(sh(client, "git rebase -i --autostash side"), "A rebase is unfinished");
    expect_contains(on_host("git status"), "unfinished-rebase");
    expect_contains(on_host("git log -p --glob='refs/codecell/*autostash*' -m"), "+unsaved");
    shut_down(client);

    in_sandbox(serve(), "echo both >a.txt; git add a.txt; git rebase --continue");
    expect_on_host(LOG "; git status -sb; git for-each-ref 'refs/codecell/unfinished*'",
                   "main\nside\nfirst\n## main\n M b.txt\n");
    expect_sound();
}

Test(git, the_person_can_leave_a_rebase_of_codes_and_code_can_finish_theirs)
{
    struct client *client = serve_repository();

    make_conflict();
    sh(client, "git rebase side");
    on_host("git checkout -qf main");

    const struct reply *reply = sh(client, "git status -sb; ls .git | grep rebase; :");
    expect_stdout(reply, "## main\n");
    expect_notice(reply, "has been given up");

    on_host("! git rebase side 2>&1");
    in_sandbox(client, "echo both >a.txt; git add a.txt; git rebase --continue");
    expect_on_host(LOG "; ls .git | grep rebase || :; git status -sb",
                   "main\nside\nfirst\n## main\n");
}

Test(git, a_cherry_pick_and_a_bisect_go_on_in_later_calls)
{
    struct client *client = serve_repository();

    make_conflict();
    sh(client, "git cherry-pick side");
    expect_contains(on_host("git status"), "currently cherry-picking");
    in_sandbox(client, "echo both >a.txt; git add a.txt; git cherry-pick --continue");

    in_sandbox(client, "for n in $(seq 8); do echo $n >n; git add n; git commit -qm n$n; done;"
                       "git bisect start HEAD HEAD~7");
    expect_contains(on_host("git status"), "unfinished-bisect");
    expect_stdout(in_sandbox(client, "git bisect run sh -c '[ $(cat n) -lt 6 ]' >/dev/null;"
                                     "git log -1 --format=%s bisect/bad"),
                  "n6\n");
    in_sandbox(client, "git bisect reset");
    expect_on_host("git status -sb; git for-each-ref refs/bisect", "## main\n");
}

Test(git, a_worktree_in_tmp_lasts_as_long_as_its_sandbox_and_its_commits_longer)
{
    struct client *client = serve_repository();

    expect_ok(sh(client, "git worktree add -qb try /tmp/try", IN_SESSION));
    in_sandbox(client, "git commit -qm second --allow-empty");
    expect_ok(sh(client, "cd /tmp/try && echo 1 >a.txt && git commit -qam tried", IN_SESSION));
    expect_on_host(LOG " try; git worktree list | wc -l; " STATUS, "tried\nfirst\n1\n");
    shut_down(client);

    client = serve();
    for (int i = 0; i < 2; i++)
        expect_stdout(in_sandbox(client, "git worktree add -q /tmp/try try; cat /tmp/try/a.txt"),
                      "1\n");
}

Test(git, a_fetch_from_an_allowed_host_reaches_the_person)
{
    make_repository("");
    on_host("git clone -q . '%s/r'; git remote add origin http://me:token@site.test/r/.git;"
            "cd '%s/r'; mkdir d; for n in $(seq 150); do echo $n >d/$n; done; git add d;"
            "git commit -qm more; git tag v2; git gc -q; git update-server-info",
            servers()->dir, servers()->dir);

    struct client *client = serve_networked(.via_proxy = true);
    in_sandbox(client, "git fetch -q");
    expect_on_host(LOG " origin/main; git tag", "more\nfirst\nv2\n");
    in_sandbox(client, "git merge -q origin/main");
    expect_on_host(LOG "; cat d/150", "more\nfirst\n150\n");
    expect_sound();
}

Test(git, the_projects_hooks_run_inside)
{
    put_script(in_workspace(".husky/commit-msg"), "echo from husky >>\"$1\"");

    struct client *client = serve_repository();
    put_script(
        in_workspace(".git/hooks/pre-commit"),
        fmt("! ls '%s' 2>/dev/null && ! git diff --cached | grep -q bad", scratch_path("printed")));
    expect_fields(sh(client, "echo bad >a.txt; git commit -qam no"), "{'exit_code': 1}");
    in_sandbox(client, "echo good >a.txt; git commit -qam yes");
    on_host("git config core.hooksPath .husky");
    in_sandbox(client, "git commit -qm again --allow-empty");
    expect_on_host(LOG, "again from husky\nyes\nfirst\n");
}

Test(git, no_editor_pager_or_prompt_waits)
{
    struct client *client;

    make_repository("");
    on_host("for where in --global --local; do for key in core.editor core.pager pager.log "
            "sequence.editor core.askPass; do git config $where $key 'sleep 100'; done; "
            "git config $where commit.gpgSign true; done");
    client = serve(.env = LIST("EDITOR=sleep 100", "GIT_EDITOR=sleep 100", "PAGER=sleep 100"));
    expect_stdout(in_sandbox(client, "git commit -q --amend; git rebase -qi --root; git -p log "
                                     "--format=%s; ! git commit --allow-empty;"
                                     "! echo url=https://a.test | git credential fill"),
                  "first\n");
}

Test(git, the_persons_settings_hold_inside)
{
    make_repository("");
    put_file(in_home(".config/git/ignore"), "*.mine\n");
    put_file(in_home("work.git"), "\xef\xbb\xbf[user]\r\n\temail = work@a.test\r\n");
    on_host(
        "git config --global alias.last 'log -1 --format=%%ae'; echo '*.local' >>.git/info/exclude;"
        "git config --global core.autocrlf input;"
        "git config --global \"includeIf.gitdir:$PWD/.path\" '~/work.git'");
    expect_stdout(in_sandbox(serve(), "touch a.mine a.local; printf 'x\\r\\n' >c.txt; git add -A;"
                                      "git commit -qm c; git last; git ls-files; git show :c.txt"),
                  "work@a.test\na.txt\nb.txt\nc.txt\nx\n");
}

Test(git, a_setting_of_codes_stays_inside_and_the_persons_come_in)
{
    struct client *client = serve_repository();

    expect_notice(in_sandbox(client, "git remote add mine /tmp/none"), "stay in the sandbox");
    on_host("git remote add theirs /tmp/none");
    expect_stdout(sh(client, "git remote"), "mine\ntheirs\n");
    expect_on_host("git remote", "theirs\n");
}

Test(git, pictures_that_a_switch_writes_are_not_shown)
{
    struct client *client = serve_repository();

    cr_expect_eq(in_sandbox(client, "echo R0lGODlhAQABAAAAACwAAAAAAQABAAACADs= | base64 -d >a.gif;"
                                    "git add a.gif; git commit -qm a")
                     ->images,
                 1);
    in_sandbox(client, "git switch -q --detach HEAD~");
    cr_expect_eq(in_sandbox(client, "git switch -q main")->images, 0);
}

Test(git, removing_a_remote_leaves_the_persons_repository_sound)
{
    struct client *client = serve_repository();

    on_host("git remote add origin .; git fetch -q; git remote set-head origin main");
    expect_notice(in_sandbox(client, "git remote remove origin"), "a remote's HEAD");
    expect_sound();
}

Test(git, a_profile_can_keep_git_read_only_and_a_silent_stash_is_explained)
{
    make_repository("");

    struct client *client = serve(.profile = "{'workspace': {'git': 'read'}}");
    const char *before = run_on_host("echo 1 >a.txt; " GIT_STATE);
    expect_notice(sh(client, "git stash; cat a.txt"), "git can only read under this profile");
    expect_fields(sh(client, "git tag v1"), "{'status': 'error'}");
    expect_on_host(GIT_STATE, before);
    on_host("git commit -qam second");
    expect_stdout(sh(client, LOG), "second\nfirst\n");
}

Test(git, a_repository_that_code_makes_goes_on_working)
{
    set_up_person();

    struct client *client = serve();
    expect_ok(sh(client, "git init -q && echo a >a.txt && git add a.txt && git commit -qm first",
                 IN_SESSION));
    expect_ok(sh(client, "echo 2 >a.txt && git commit -qam second", IN_SESSION));
    in_sandbox(client, "echo 3 >a.txt; git commit -qam third");
    expect_on_host(LOG "; " STATUS, "third\nsecond\nfirst\n");
}

Test(git, a_file_that_the_person_has_git_skip_is_skipped_beside_a_protected_one)
{
    put_file(in_workspace(".vscode/settings.json"), "{}");
    struct client *client = serve_repository();

    on_host("git update-index --skip-worktree a.txt; echo local >a.txt");
    in_sandbox(client, "git reset -q --hard; echo c >b.txt; git commit -qam second");
    expect_on_host("cat a.txt; git show HEAD:a.txt; git ls-files -t a.txt", "local\na\nS a.txt\n");

    on_host("git update-index --no-skip-worktree a.txt");
    in_sandbox(client, "git commit -qam third");
    expect_on_host("git show HEAD:a.txt", "local\n");
}

Test(git, a_branch_that_the_person_has_begun_to_rebase_meanwhile_stays)
{
    make_repository("");
    on_host("git commit -qm second --allow-empty");
    struct client *client = serve();
    int id = start_sh(client, "git commit -qm mine --allow-empty; touch made;"
                              "until [ -e go ]; do sleep 0.02; done");

    cr_assert(eventually(exists(in_workspace("made"))));
    on_host("GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~ 2>&1;"
            "git commit -q --amend --allow-empty -m theirs; touch go");
    expect_notice(await_reply(client, id), "refs/heads/main");
    expect_on_host("git rebase --continue >/dev/null 2>&1; git log --format=%s main",
                   "theirs\nfirst\n");
}
