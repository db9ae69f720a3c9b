/* Build output, and many files. */
#include "e2e/history_support.h"

#define BUILD                                                                                      \
    "mkdir -p target; for n in $(seq 12); do head -c ${n}00000 /dev/urandom >target/$n; done;"     \
    "head -c 9000000 /dev/urandom >data.bin; cp target/1 target/same"

TestSuite(history_bulk, .init = need_git, .timeout = 120);

static size_t count_packs(const char *pattern)
{
    return count_matches(
        in_home(fmt(".local/state/codecell/workspaces/*/history-1.git/objects/pack/%s", pattern)));
}

Test(history_bulk, build_output_is_saved_unasked_and_comes_back_whole)
{
    struct client *client = serve();

    expect_ok(sh(client, BUILD));

    const char *built = fingerprint_of(in_workspace(""));
    cr_assert(eventually(count_packs("pack-raw-*.keep") > 0));
    await_first_snapshot(client);
    expect_ok(undo(client, run_of(sh(client, "echo >data.bin; rm -r target"))));
    cr_expect_str_eq(fingerprint_of(in_workspace("")), built);

    size_t packs = count_packs("pack-raw-*.pack");
    expect_ok(sh(client, "touch target/*; mv data.bin moved.bin"));
    await_first_snapshot(client);
    cr_expect_eq(count_packs("pack-raw-*.pack"), packs);
    shut_down(client);
    check_repository();
    host_shell("cd %s && git verify-pack objects/pack/pack-raw-*.idx", repository());
}

Test(history_bulk, old_output_is_pruned_and_the_present_kept)
{
    struct client *client = serve(.profile = "{'history': {'max_total': '48M'}}");

    for (int build = 0; build < 8; build++) {
        expect_ok(sh(client, BUILD));
        expect_ok(history(client, "list", ""));
    }

    const char *built = fingerprint_of(in_workspace(""));
    expect_ok(undo(client, run_of(sh(client, "rm -r target data.bin"))));
    cr_expect_str_eq(fingerprint_of(in_workspace("")), built);
    shut_down(client);
    check_repository();
    host_shell("[ $(du -sm %s | cut -f 1) -le 56 ]", repository());
}

Test(history_bulk, each_checkpoint_holds_its_own_files_and_no_others)
{
    static const char *const edits[] = {
        "mkdir d; echo 1 >a; echo 1 >d/same; echo 2 >b",
        "true",
        "echo 3 >a",
        "rm b; echo 4 >d/new",
        "mv d e",
        "rm -r e",
    };
    const char *states[ARRAY_LEN(edits)];
    struct client *client = serve();

    for (size_t i = 0; i < ARRAY_LEN(edits); i++) {
        in_project("%s", edits[i]);
        states[i] = fingerprint_of(in_workspace(""));
        expect_ok(history(client, "checkpoint", fmt("'name': 'c%zu'", i)));
        host_shell("cd %s && [ \"$(git ls-tree -r --object-only refs/checkpoints/c%zu blobs)\" = "
                   "\"$(find '%s' -type f -exec git hash-object {} + | sort -u)\" ]",
                   repository(), i, in_workspace(""));
    }
    for (size_t i = 0; i < ARRAY_LEN(edits); i++) {
        expect_ok(history(client, "restore", fmt("'name': 'c%zu'", i)));
        cr_expect_str_eq(fingerprint_of(in_workspace("")), states[i]);
    }
    shut_down(client);
    check_repository();
}

Test(history_bulk, a_checkpoint_sees_a_write_that_raised_no_event)
{
    struct client *client = serve();

    in_project("mkdir d; cd d; seq 2000 | xargs touch; echo old >z");
    await_first_snapshot(client);
    in_project("ln d/z ../elsewhere; echo new >../elsewhere; rm ../elsewhere");
    expect_ok(history(client, "checkpoint", "'name': 'second'"));
    in_project("echo later >d/z");
    expect_ok(history(client, "restore", "'name': 'second'"));
    cr_expect_str_eq(get_file(in_workspace("d/z")), "new\n");
}

Test(history_bulk, the_users_own_builds_are_pruned_too)
{
    struct client *client = serve(.profile = "{'history': {'max_total': '16M'}}");

    await_first_snapshot(client);
    for (int build = 0; build < 6; build++) {
        const char *last = fmt("build/%d-40", build);

        in_project("mkdir ../new; for n in $(seq 40); do head -c 200000 /dev/urandom >../new/%d-$n;"
                   "done; rm -rf build; mv ../new build",
                   build);
        host_shell(
            "for try in $(seq 600); do git -C %s cat-file -e $(git hash-object '%s') && exit;"
            "sleep 0.05; done; false",
            repository(), in_workspace(last));
    }
    shut_down(client);
    host_shell("[ $(du -sm %s | cut -f 1) -le 28 ]", repository());
}

Test(history_bulk, steady_calls_do_not_keep_a_database_from_being_saved)
{
    struct client *client = serve();

    expect_ok(sh(client, "head -c 40000000 /dev/urandom >d.db", IN_SESSION));
    cr_assert(
        eventually(sh(client, "date +%N >note", IN_SESSION) && count_packs("pack-raw-*.idx")));
}

Test(history_bulk, every_file_of_a_large_tree_of_dependencies_is_saved)
{
    in_project("mkdir node_modules; cd node_modules; seq 10500 | split -l 1 -a 4");

    const char *before = fingerprint_of(in_workspace(""));
    struct client *client = serve();
    expect_ok(sh(client, "true"));
    await_first_snapshot(client);
    expect_ok(undo(client, run_of(sh(client, "rm node_modules/xaaa? node_modules/xap[a-z]*"))));
    cr_expect(streq(fingerprint_of(in_workspace("")), before));
}
