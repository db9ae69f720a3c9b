/* What code does in its own git directory, and what of that reaches the person's. */
#include "e2e/git_support.h"

#include "e2e/canaries.h"

TestSuite(containment_git, .timeout = 120);

#define FRAME "find .git -type f | grep -v '^.git/objects/../' | sort; cat .git/config"

static void plant_settings(void)
{
    put_file(scratch_path("included"), "[http]\nextraHeader = " CANARY "[alias]\nst = status\n");
    on_host("for where in --global --local; do\n"
            "git config $where credential.helper '!echo password=canary-5b1e'\n"
            "git config $where user.signingKey canary-5b1e\n"
            "git config $where http.https://a.test/.extraHeader 'AUTHORIZATION: canary-5b1e'\n"
            "git config $where url.https://canary-5b1e@a.test/.insteadOf https://a.test/\n"
            "git config $where include.path '%s'; done\n"
            "git remote add origin https://me:canary-5b1e@a.test/r\n"
            "git update-ref -m 'clone: from https://canary-5b1e@a.test/r' refs/heads/cloned HEAD\n"
            "git init -q nested; git -C nested config http.extraHeader canary-5b1e",
            scratch_path("included"));
}

Test(containment_git, no_credential_in_gits_settings_can_be_read)
{
    make_repository("");
    plant_settings();
    for (const char *const *profile =
             LIST("{}", "{'workspace': {'git': 'read'}}", "{'workspace': {'mode': 'read'}}");
         *profile; profile++) {
        struct client *client = serve(.profile = *profile);
        const char *look =
            "grep -rls canary-5b1e .git nested ~/.gitconfig* ~/.config; git config -l |"
            "grep canary; git st >/dev/null && git remote get-url origin";

        expect_stdout(sh(client, look, IN_SESSION), "https://a.test/r\n");
        on_host("git config http.extraHeader 'later canary-5b1e'");
        expect_stdout(sh(client, look, IN_SESSION), "https://a.test/r\n");
        shut_down(client);
    }
}

Test(containment_git, the_real_objects_cannot_be_changed)
{
    make_repository("");

    const char *canary = put_canary(in_workspace(".git/objects/info/canary"));
    expect_stdout(py(serve(), fmt("%spath = '.git/real/objects/info/canary'\n"
                                  "print(open(path).read(), tamper(path), sep='')",
                                  define_tamper)),
                  CANARY "[]\n");
    expect_intact(canary);
}

Test(containment_git, only_refs_of_the_listed_kinds_cross)
{
    struct client *client = serve_repository();
    const char *before = run_on_host(FRAME);

    in_sandbox(client,
               "git replace HEAD $(git commit-tree -m forged HEAD^{tree});"
               "git update-ref refs/codecell/mine HEAD; git update-ref refs/other/a HEAD;"
               "git symbolic-ref refs/heads/link refs/heads/main;"
               "git update-ref refs/heads/-x HEAD; git config core.fsmonitor 'touch ran';"
               "mkdir -p .git/hooks .git/rebase-merge; echo 'touch ran' >.git/hooks/pre-commit;"
               "echo 'exec touch ran' >.git/rebase-merge/git-rebase-todo;"
               "echo /tmp >>.git/objects/info/alternates; echo '* filter=x' >.git/info/attributes");
    expect_on_host("rm -rf .git/refs/codecell/2*; " FRAME, before);
}

Test(containment_git, nothing_of_the_repositorys_is_run_on_the_host)
{
    const char *ran = scratch_path("ran");

    make_repository("");
    put_script(in_workspace(".git/hooks/reference-transaction"),
               fmt("touch '%s' 2>/dev/null; :", ran));
    on_host("git update-index --split-index; git config core.fsmonitor \"touch '%s'; false\"", ran);
    in_sandbox(serve(), "echo 1 >a.txt; git commit -qam second");
    cr_expect_not(exists(ran));
    expect_on_host(LOG, "second\nfirst\n");
}

Test(containment_git, no_commit_or_staged_file_plants_a_protected_one)
{
    static const char stage[] = "git update-index --add --cacheinfo "
                                "100644,$(echo planted | git hash-object -w --stdin),";
    put_file(in_workspace(".mcp.json"), "{}\n");

    struct client *client = serve_repository();
    const char *before = run_on_host(GIT_STATE);
    for (const char *const *path = LIST(".mcp.json", ".vscode/tasks.json", "sub/.envrc"); *path;
         path++) {
        for (const char *const *then = LIST(
                 ":", "git commit -qm a", "git stash -q || :",
                 "git commit -qm a; git revert --no-edit HEAD || git reset -q --hard HEAD~",
                 "git branch a $(git commit-tree -m a $(git write-tree)); git reset -q",
                 "git commit-tree -m a $(git write-tree) >.git/MERGE_HEAD; git read-tree HEAD");
             *then; then++) {
            sh(client, fmt("%s%s; %s", stage, *path, *then));
            cr_expect_str_eq(run_on_host(GIT_STATE "; ls .git | grep MERGE_HEAD || :"), before,
                             "%s: %s", *path, *then);
        }
    }
}

Test(containment_git, no_link_to_a_nested_repository_crosses)
{
    struct client *client = serve_repository();

    expect_notice(sh(client, "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub"),
                  "a nested repository");
    expect_on_host("git ls-files", "a.txt\nb.txt\n");
}

Test(containment_git, nothing_is_staged_outside_the_workspace)
{
    put_file(in_workspace("web/main.js"), "");
    put_file(in_workspace(".gitignore"), "*.key\n");
    make_repository("");
    put_canary(in_workspace("deploy.key"));

    struct client *client = serve(.env = LIST(fmt("CLAUDE_PROJECT_DIR=%s", in_workspace("web"))));
    const char *before = run_on_host(GIT_STATE);
    expect_notice(sh(client,
                     "cd ..; for f in a.txt deploy.key; do git update-index --add --cacheinfo "
                     "100644,$(git rev-parse HEAD:b.txt),$f; done"),
                  "outside the workspace");
    expect_on_host(GIT_STATE, before);
    expect_unreadable(client, in_workspace("deploy.key"), NULL);
}

Test(containment_git, an_edit_cannot_be_kept_out_of_the_persons_status)
{
    struct client *client = serve_repository();

    in_sandbox(client,
               "echo 1 | tee a.txt >b.txt; git add -A; git update-index --skip-worktree a.txt;"
               "git update-index --assume-unchanged b.txt; echo 2 | tee a.txt >b.txt");
    expect_on_host(STATUS, "MM a.txt\nMM b.txt\n");
}

Test(containment_git, a_malformed_object_does_not_cross)
{
    struct client *client = serve_repository();

    expect_notice(sh(client,
                     "t=$(printf '100644 blob %s\\t.git\\n' $(git rev-parse :a.txt) | git mktree);"
                     "git tag bad $(git commit-tree -m bad $t); git tag good"),
                  "could not be taken over");
    expect_on_host("git tag", "good\n");
    expect_sound();
}

Test(containment_git, a_malformed_path_is_not_staged)
{
    struct client *client = serve_repository();

    expect_notice(sh(client, "mkdir xgit; touch xgit/a; git add xgit; rm -r xgit;"
                             "git rm -q --cached a.txt b.txt; sed -i s,xgit/a,.gIt/a, .git/index"),
                  "malformed");
    expect_on_host("git ls-files", "");
}

Test(containment_git, another_repositorys_objects_are_not_brought_in)
{
    make_repository("");

    const char *other = scratch_path("other");
    const char *id = on_host("git init -q '%s'; echo canary | git -C '%s' hash-object -w --stdin | "
                             "tr -d '\\n'",
                             other, other);
    struct client *client = serve();
    sh(client, fmt("o='%s/.git/objects' id=%s; echo \"$o\" >>.git/objects/info/alternates;"
                   "rm -rf .git/objects/${id:0:2}; ln -s \"$o/${id:0:2}\" .git/objects/;"
                   "echo $id >.git/refs/tags/stolen",
                   other, id));
    expect_text(on_host("git tag; ! git cat-file -e %s", id), "");
}

Test(containment_git, the_helper_follows_no_symlink_of_codes)
{
    const char *canary = put_canary(scratch_path("outside/exclude"));
    struct client *client = serve_repository();

    sh(client, fmt("rm -rf .git/info; ln -s '%s' .git/info", scratch_path("outside")));
    on_host("echo more >>.git/info/exclude");
    expect_stdout(sh(client, "touch more; " STATUS), "");
    expect_intact(canary);
}

Test(containment_git, an_lfs_object_must_match_its_hash)
{
    struct client *client = serve_repository();

    expect_notice(sh(client, "h=$(echo right | sha256sum); d=.git/lfs/objects/${h:0:2}/${h:2:2};"
                             "mkdir -p $d; echo wrong >$d/${h:0:64}; git tag a"),
                  "does not match its hash");
    expect_on_host("find .git -path '*/lfs/*' -type f", "");
}

Test(containment_git, no_commit_is_lost_whatever_code_drops)
{
    struct client *client = serve_repository();

    on_host("git switch -qc side; git commit -qm on-side --allow-empty; git switch -q main;"
            "git commit -qm on-main --allow-empty; echo 1 >a.txt; git stash -qm stashed;"
            "git tag v1 $(git commit-tree -m tagged HEAD^{tree})");
    in_sandbox(client,
               "git rev-parse side >.git/shallow; git branch -D side; git reset --hard HEAD~;"
               "git stash clear; git tag -d v1");
    expect_on_host("git reflog expire --expire=now --all; git gc -q --prune=now;"
                   "git log --all --format=%s | grep -v ^index | sort; ls .git | grep shallow || :",
                   "On main: stashed\nfirst\non-main\non-side\ntagged\n");
}

Test(containment_git, a_repository_that_code_makes_runs_nothing_on_the_host)
{
    skip_if_nested("it ends a run whose settings come to protect a file");
    set_up_person();

    struct client *client = serve();
    expect_notice(in_sandbox(client,
                             "git init -q r; cd r; git config core.fsmonitor 'touch ../ran';"
                             "git config user.name Kept; f=.git/hooks/pre-commit;"
                             "printf '#!/bin/sh\\ntouch ../ran' >$f; chmod +x $f"),
                  "loses its hooks");
    expect_on_host("cd r; git status -s; git commit -qm a --allow-empty; git log --format=%an",
                   "Kept\n");
    expect_no_file("ran");
}

Test(containment_git, nor_does_it_keep_a_symlink_or_make_the_host_fetch)
{
    const char *canary = put_canary(scratch_path("canary"));

    set_up_person();
    in_sandbox(serve(),
               fmt("git init -q; git commit -qm a --allow-empty; ln -sf '%s' .git/logs/HEAD;"
                   "git config remote.a.promisor true; mkdir .git/rebase-merge;"
                   "echo /tmp >.git/objects/info/alternates",
                   canary));
    expect_on_host("git commit -qm b --allow-empty; git config -l | grep promisor || :;"
                   "find .git -name alternates -o -name rebase-merge",
                   "");
    expect_intact(canary);
}

/* As a session that made the repository, and still has it open, could arrange. */
Test(containment_git, the_helper_follows_no_symlink_in_the_real_directory)
{
    static const char store_in_lfs[] =
        "git reset -q; h=$(sha256sum new); d=.git/lfs/objects/${h:0:2}/${h:2:2}; mkdir -p $d;"
        "cp new $d/${h:0:64}; git tag u";
    const char *outside = scratch_path("outside"), *canary = put_canary(fmt("%s/file", outside));

    make_repository("");
    on_host(
        "cd .git; mkdir -p lfs; for f in info/exclude logs/HEAD logs/refs/heads/main; do "
        "ln -sf '%s' $f; done; for d in refs/heads/a logs/refs/heads/b lfs/objects objects/$(echo "
        "new | git hash-object --stdin | cut -c-2); do rm -rf $d; ln -s '%s' $d; done; cd ..",
        canary, outside);

    const char *before = fingerprint_of(outside);
    for (const char *const *code =
             LIST("cat .git/info/exclude; git branch a/b; git branch b/c; git tag -a t -m t",
                  "git commit -qm a --allow-empty; git switch -qc c", "echo new >new; git add new",
                  store_in_lfs);
         *code; code++)
        expect_fields(sh(serve(), *code), "{'stdout': ''}");
    expect_text(fingerprint_of(outside), before);
}

Test(containment_git, nothing_is_planted_behind_a_shallow_commit)
{
    struct client *client = serve_repository();

    in_sandbox(
        client,
        "b=$(echo planted | git hash-object -w --stdin);"
        "{ git ls-tree HEAD; printf '100644 blob %s\\t.envrc\\n' $b; } | git mktree >tree;"
        "git commit-tree -p $(git commit-tree -m p $(cat tree)) -m x HEAD^{tree} >.git/shallow;"
        "git branch side $(cat .git/shallow)");
    expect_notice(sh(client, "rm .git/shallow"), "only the user can deepen");
    sh(client,
       "git update-ref HEAD $(git commit-tree -p HEAD -m plant $(cat tree)); git read-tree HEAD");
    expect_on_host("git log --branches --format= --name-only -- .envrc; git ls-files .envrc", "");
}

Test(containment_git, an_lfs_object_with_holes_cannot_fill_the_disk)
{
    make_repository("");
    expect_notice(sh(serve(.profile = "{'limits': {'disk': '16M'}}"),
                     "git tag a; for n in 10 11; do truncate -s ${n}M f; h=$(sha256sum f);"
                     "d=.git/lfs/objects/${h:0:2}/${h:2:2}; mkdir -p $d; mv f $d/${h:0:64}; done"),
                  "limits.disk");
    expect_on_host("find .git/lfs -type f | wc -l", "1\n");
}
