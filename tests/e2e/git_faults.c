/* Kills, locks and damage. */
#include "e2e/git_support.h"

#include <signal.h>

TestSuite(git_faults, .timeout = 300);

static bool has_helper(void)
{
    return system(fmt("flock -n '%s'/*/git-1 true", in_home(".local/state/codecell/workspaces")));
}

Test(git_faults, a_server_killed_at_any_moment_leaves_a_sound_repository)
{
    static const char work[] =
        "echo $RANDOM | tee a.txt >b.txt; git commit -qm more a.txt; git stash -q;"
        "git checkout -qB b$RANDOM; echo $RANDOM >c; git add c; touch done";
    uint64_t seed = 1;

    make_repository("");
    adopt_orphans();
    for (int round = 0; round < 12; round++) {
        struct client *client = serve();

        on_host("rm -f done; git commit -qm theirs%d --allow-empty", round);
        start_sh(client, work);
        if (round % 4)
            cr_assert(eventually(exists(in_workspace("done"))));
        usleep(seeded_random(&seed, round % 4 ? 30000 : 120000));
        kill_server(client);
        assert_nothing_is_left("the kill");
        expect_sound();
    }
    in_sandbox(serve(), "git commit -qm last --allow-empty");
    expect_on_host("git log --all --format=%s | grep -c theirs; git log -1 --format=%s",
                   "12\nlast\n");
}

Test(git_faults, a_commit_that_a_kill_kept_from_crossing_crosses_later)
{
    struct client *client = serve_repository();

    start_sh(client, "git commit -qm second --allow-empty; touch done; sleep 20");
    cr_assert(eventually(exists(in_workspace("done"))));
    kill_server(client);
    expect_stdout(sh(serve(), LOG), "second\nfirst\n");
    expect_on_host(LOG, "second\nfirst\n");
    cr_expect(eventually(!has_helper()));
}

Test(git_faults, a_lock_that_a_killed_run_leaves_is_removed)
{
    struct client *client = serve_repository();

    expect_fields(
        sh(client, "echo 1 >a.txt; GIT_EDITOR='sleep 20 #' git commit -a", "{'timeout': 1}"),
        "{'status': 'timeout'}");
    expect_sound();
    in_sandbox(client, "git commit -qam second");
    expect_on_host(LOG, "second\nfirst\n");
}

Test(git_faults, a_lock_of_the_persons_only_puts_the_change_off)
{
    struct client *client = serve_repository();

    for (const char *const *lock = LIST("index", "refs/heads/main"); *lock; lock++) {
        const char *before = run_on_host(LOG);

        on_host("touch -d yesterday .git/%s.lock", *lock);
        expect_notice(in_sandbox(client, "echo more >>a.txt; git commit -qam more"), ".lock");
        expect_on_host(LOG, before);
        on_host("rm .git/%s.lock", *lock);
        expect_fields(sh(client, "true"), "{'git': [{'ref': 'refs/heads/main'}]}");
        expect_on_host(LOG "; " STATUS, fmt("more\n%s", before));
    }
}

Test(git_faults, whatever_code_does_to_the_directory_git_goes_on_working)
{
    struct client *client = serve_repository();
    const char *before = run_on_host("git branch other; git tag v1; " GIT_STATE);

    for (const char *const *damage =
             LIST("rm -rf .git", "rm -rf .git/refs", "rm .git/packed-refs", "rm .git/index",
                  "echo junk >.git/index", "echo junk >.git/HEAD", "echo junk >.git/packed-refs",
                  "echo junk >.git/refs/heads/main", "rm .git/config", "rm -rf .git/objects",
                  "rm .git/index; mkfifo .git/index", "rm .git/HEAD; mkdir .git/HEAD",
                  "echo /tmp >.git/commondir", "truncate -s 20 .git/index");
         *damage; damage++) {
        sh(client, *damage);
        cr_expect_str_eq(run_on_host(GIT_STATE), before, "after %s", *damage);
        cr_expect_str_eq(field_text(sh(client, GIT_STATE), "stdout"), before, "after %s", *damage);
    }
    expect_sound();
}

Test(git_faults, the_state_directory_can_be_cleared)
{
    struct client *client = serve_repository();

    in_sandbox(client, "git commit -qm second --allow-empty");
    shut_down(client);
    cr_assert(eventually(!has_helper()));
    on_host("rm -rf '%s'/*/git-1", in_home(".local/state/codecell/workspaces"));
    expect_stdout(in_sandbox(serve(), "git commit -qm third --allow-empty; " LOG),
                  "third\nsecond\nfirst\n");
    expect_sound();
}

Test(git_faults, a_rename_that_fails_halfway_loses_neither_commits_nor_the_reflog)
{
    struct client *client = serve_repository();

    on_host(
        "git switch -qc work; git commit -qm amended --allow-empty;"
        "git commit -qm precious --amend --allow-empty; git switch -q main; git pack-refs --all;"
        "touch -d yesterday .git/refs/heads/new.lock");
    in_sandbox(client, "git branch -m work new");
    in_sandbox(client, "git branch -D new");
    expect_on_host(
        "rm .git/refs/heads/new.lock .git/logs/HEAD; git branch; git log --all -1 --format=%s "
        "--grep precious; git log --reflog --format=%s --grep amended",
        "* main\nprecious\namended\n");
}

Test(git_faults, a_lock_on_the_stash_keeps_its_entries_in_order)
{
    struct client *client = serve_repository();

    on_host("echo 1 >a.txt; git stash -qm one; echo 2 >a.txt; touch .git/refs/stash.lock");
    expect_notice(in_sandbox(client, "git stash -qm two"), "stash.lock");
    on_host("rm .git/refs/stash.lock");
    expect_stdout(sh(client, "git stash list --format=%gs; git stash pop -q; cat a.txt"),
                  "On main: two\nOn main: one\n2\n");
}

Test(git_faults, a_commit_does_not_cross_without_its_index)
{
    struct client *client = serve_repository();

    expect_notice(in_sandbox(client, "touch c; git add c; git commit -qm c; echo junk >.git/index"),
                  "index could not be read");
    expect_on_host(LOG "; " STATUS, "first\n?? c\n");
}

Test(git_faults, the_index_never_gets_a_file_in_the_place_of_a_directory)
{
    put_file(in_workspace("d/.envrc"), "");
    expect_notice(
        sh(serve_repository(),
           "git update-index --add --replace --cacheinfo 100644,$(git rev-parse :a.txt),d"),
        "a file and a directory");
    expect_on_host("git ls-files", "a.txt\nb.txt\nd/.envrc\n");
}
