/* The kinds of repository that people have, and the files in them that code may not touch. */
#include "e2e/git_support.h"

#include "e2e/canaries.h"

TestSuite(git_layouts, .timeout = 120);

static void expect_work_crosses(struct client *client)
{
    expect_stdout(in_sandbox(client, STATUS "; echo 1 >a.txt; git stash -q; git switch -qc topic"),
                  "");
    in_sandbox(client, "git stash pop -q; git commit -qam second; echo c >c.txt; git add c.txt");
    expect_on_host("git log -1 --format=%s topic; git status -sb", "second\n## topic\nA  c.txt\n");
    on_host("git commit -qm third");
    expect_stdout(sh(client, "git log -1 --format=%s; " STATUS), "third\n");
    expect_sound();
}

Test(git_layouts, sha_256)
{
    make_repository("--object-format=sha256");
    expect_work_crosses(serve());
}

Test(git_layouts, a_split_index_of_version_4)
{
    make_repository("");
    on_host("git config core.splitIndex true; git update-index --index-version 4 --split-index");
    expect_work_crosses(serve());
}

Test(git_layouts, a_sparse_checkout)
{
    put_file(in_workspace("far/away.txt"), "far\n");
    make_repository("");
    on_host("git sparse-checkout set --cone --sparse-index near");
    expect_work_crosses(serve());
    expect_on_host("git ls-files -t far; git show HEAD:far/away.txt", "S far/away.txt\nfar\n");
    expect_no_file("far");
}

Test(git_layouts, one_that_is_shared_with_a_group)
{
    make_repository("--shared=group");
    expect_work_crosses(serve());
    expect_on_host(
        "find .git/refs .git/logs .git/index ! -perm -g+w; find .git/objects -type d ! -perm -g+ws",
        "");
}

Test(git_layouts, no_commit_yet)
{
    set_up_person();
    on_host("git init -q");
    expect_fields(in_sandbox(serve(), "touch a; git add a; git commit -qm first"),
                  "{'git': [{'ref': 'refs/heads/main', 'old': null}]}");
    expect_on_host(LOG "; " STATUS, "first\n");
}

static const char *move_repository_out(void)
{
    on_host("mkdir '%s'; mv .git *.txt '%s'", scratch_path("first"), scratch_path("first"));
    return scratch_path("first");
}

Test(git_layouts, a_linked_worktree_leaves_the_others_alone)
{
    make_repository("");

    const char *first = move_repository_out();
    on_host("git -C '%s' worktree add -qb linked \"$PWD\"; git -C '%s' worktree add -q ../third",
            first, first);

    struct client *client = serve();
    expect_work_crosses(client);
    expect_fields(sh(client, "git worktree prune; git switch third"), "{'status': 'error'}");
    expect_notice(in_sandbox(client, "git update-ref refs/heads/main HEAD"), "another worktree");
    expect_text(
        on_host("git worktree list | wc -l; cd '%s'; git status -sb; cd ../third; git status "
                "-sb",
                first),
        "3\n## main\n## third\n");
}

Test(git_layouts, a_shallow_clone_that_code_deepens)
{
    make_repository("");
    on_host("for n in 1 2 3; do git commit -qm $n --allow-empty; done");
    on_host("git clone -q --depth 1 'file://%s' .; git clone -q --bare '%s' whole.git;"
            "echo whole.git >>.git/info/exclude",
            move_repository_out(), scratch_path("first"));

    struct client *client = serve();
    expect_work_crosses(client);
    in_sandbox(client, "git fetch -q --deepen 1 \"file://$PWD/whole.git\" main");
    expect_on_host(LOG " main", "3\n2\n");
    expect_sound();
    in_sandbox(client, "git fetch -q --unshallow \"file://$PWD/whole.git\" main");
    expect_on_host(LOG " main; git rev-parse --is-shallow-repository", "3\n2\n1\nfirst\nfalse\n");
    expect_sound();
}

Test(git_layouts, lfs)
{
    require_program("git-lfs");
    make_repository("");
    on_host("git lfs install; git lfs track '*.bin'; echo old >old.bin; git add -A; git commit -qm "
            "lfs");

    struct client *client = serve();
    expect_stdout(in_sandbox(client,
                             "rm old.bin; git restore old.bin; cat old.bin; echo new >new.bin;"
                             "git add new.bin; git commit -qm new; " STATUS),
                  "old\n");
    expect_on_host("rm new.bin; git restore new.bin; cat new.bin; git show :new.bin | wc -l",
                   "new\n3\n");
    expect_stdout(in_sandbox(client, "rm new.bin; git restore new.bin; cat new.bin"), "new\n");
}

Test(git_layouts, a_submodule_is_read_only_and_says_so)
{
    make_repository("");
    on_host("git clone -q . '%s'; git -c protocol.file.allow=always submodule -q add '%s' sub;"
            "git commit -qm sub",
            scratch_path("sub"), scratch_path("sub"));

    struct client *client = serve();
    expect_work_crosses(client);
    expect_stdout(sh(client, "git -C sub log --format=%s"), "first\n");
    expect_notice(sh(client, "cd sub; git commit -m no --allow-empty"), "can only read submodules");
}

Test(git_layouts, a_reftable_is_read_only_and_says_so)
{
    require("git init -h | grep -q ref-format");
    make_repository("--ref-format=reftable");

    struct client *client = serve();
    expect_notice(sh(client, "git commit -m no --allow-empty"), "reftable");
    on_host("git commit -qm second --allow-empty");
    expect_stdout(sh(client, LOG "; " STATUS), "second\nfirst\n");
}

Test(git_layouts, a_package_of_a_larger_repository)
{
    put_file(in_workspace("web/main.js"), "1\n");
    make_repository("");
    on_host("echo unsaved >a.txt; touch untracked");

    struct client *client = serve(.env = LIST(fmt("CLAUDE_PROJECT_DIR=%s", in_workspace("web"))));
    in_sandbox(client,
               "echo 2 >main.js; git stash -q; git stash pop -q; git add -A; git commit -qm web");
    expect_on_host("git show --name-only --format=%s; " STATUS,
                   "web\n\nweb/main.js\n M a.txt\n?? untracked\n");
}

Test(git_layouts, grep_looks_in_files_that_code_may_only_read)
{
    put_file(in_workspace("web/.envrc"), "a\n");
    make_repository("");
    on_host("echo a >>b.txt");

    struct client *client = serve(.env = LIST(fmt("CLAUDE_PROJECT_DIR=%s", in_workspace("web"))));
    expect_stdout(sh(client, "type -t git"), "file\n");
    for (const char *const *session = LIST("{}", IN_SESSION, IN_SESSION); *session; session++)
        expect_stdout(sh(client,
                         "set -eu; git --no-pager -C .. grep -lw a;"
                         "git commit -qam ' grep ' --allow-empty; git show --name-only --format=",
                         *session),
                      "a.txt\nb.txt\nweb/.envrc\n");
}

Test(git_layouts, what_root_writes_in_anothers_repository_is_theirs)
{
    if (geteuid() != 0)
        cr_skip_test("only root can");
    make_repository("");
    on_host("chown -R 4321:4321 .");
    in_sandbox(
        serve(),
        "git switch -qc a/b; echo 1 >a.txt; git commit -qam second; echo 2 >a.txt; git stash");
    expect_on_host(
        "git -c safe.directory='*' --git-dir .git log --format=%s; find .git ! -uid 4321",
        "second\nfirst\n");
}

Test(git_layouts, hidden_and_protected_files_look_unchanged_and_are_not_committed)
{
    put_file(in_workspace(".env"), "A=1\n");
    put_file(in_workspace(".vscode/tasks.json"), "{}\n");
    make_repository("");
    put_canary(in_workspace(".env"));
    put_canary(in_workspace("sub/.env.local"));
    put_canary(in_workspace("sub/.claude/settings.local.json"));

    struct client *client = serve();
    expect_stdout(in_sandbox(client, STATUS
                             "; git diff; echo 1 >a.txt; git stash -qu; git stash pop -q;"
                             "git add -A; git commit -qam second; git reset -q --hard; " STATUS),
                  "");
    expect_on_host("git show --name-only --format=; git ls-files -v .env; " STATUS,
                   "a.txt\nH .env\n M .env\n?? sub/\n");
    expect_intact(in_workspace(".env"));
}

Test(git_layouts, a_switch_says_which_files_it_could_not_update)
{
    put_file(in_workspace(".vscode/tasks.json"), "old\n");
    make_repository("");
    on_host("git switch -qc other; echo new | tee a.txt >.vscode/tasks.json; git commit -qam new;"
            "git switch -q main");

    struct client *client = serve();
    const struct reply *reply = in_sandbox(client, "git switch -q other; " STATUS);
    expect_stdout(reply, "");
    expect_notice(reply, "could not update these files");
    expect_notice(reply, ".vscode/tasks.json");
    expect_notice(reply, "git restore");
    expect_on_host("git status -sb", "## other\n M .vscode/tasks.json\n");

    expect_text(notices_of(in_sandbox(client, "git switch -q main; git merge -q --no-ff other;"
                                              "git reset -q --hard @^")),
                "");
    expect_on_host("git status -sb; cat a.txt", "## main\na\n");
}

Test(git_layouts, nor_does_it_advise_discarding_the_persons_edit)
{
    put_file(in_workspace(".envrc"), "old\n");
    make_repository("");
    on_host("git branch old; echo new >.envrc; git commit -qam new; echo unsaved >.envrc");
    expect_notice(in_sandbox(serve(), "git switch -q old"), "must not be discarded");
}

Test(git_layouts, a_protected_file_that_a_switch_brings_is_not_committed_as_deleted)
{
    static const char to_other[] = "git switch -q other; while [ -e .vscode ]; do sleep 0.02; done;"
                                   "echo 1 >a.txt";
    struct client *client;

    make_repository("");
    on_host("git switch -qc other; mkdir .vscode; echo 1 >.vscode/a; git add -A; git commit -qm 2;"
            "git switch -q main");
    client = serve();

    const struct reply *reply = in_sandbox(client, fmt("%s; git commit -qam 3", to_other));
    expect_notice(reply, ".vscode/a (protected)");
    expect_ok(undo(client, run_of(reply)));
    expect_on_host("git status -sb; " LOG " other", "## main\n2\nfirst\n");

    in_sandbox(client, fmt("%s; git add -A", to_other));
    in_sandbox(client, "git commit -qam 3");
    expect_on_host("git show --name-status --format=; " STATUS, "M\ta.txt\n D .vscode/a\n");
}

Test(git_layouts, one_that_the_person_has_removed_can_be)
{
    put_file(in_workspace(".envrc"), "1\n");
    put_file(in_workspace(".mcp.json"), "2\n");
    make_repository("");
    on_host("rm .envrc; git rm -q .mcp.json");
    in_sandbox(serve(), "git commit -qam second");
    expect_on_host("git ls-tree --name-only HEAD; " STATUS, "a.txt\nb.txt\n");
}
