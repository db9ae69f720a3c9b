/* Undo, restore and apply beside builds, data, the host's programs and other servers. */
#include "base/fd.h"
#include "branches.h"
#include "history_support.h"

#include <glob.h>
#include <sys/mman.h>

TestSuite(history_loss, .timeout = 120, .init = need_git);

#define SMALL_CAP "{'history': {'max_file': '100K'}}"

static struct client *ready(struct client *client)
{
    sh(client, "true");
    expect_ok(history(client, "list", ""));
    return client;
}

/* The environment of a server whose git stores nothing while the file `stall` exists. */
static const char *stalling_git(void)
{
    chmod(scratch_dir(), 0755);
    put_script(scratch_path("bin/git"),
               fmt("PATH=/usr/bin:/bin\n"
                   "while [ $1 = fast-import ] && [ -e '%s' ]; do sleep 0.02; done\n"
                   "exec git \"$@\"",
                   scratch_path("stall")));
    return fmt("PATH=%s:/usr/bin:/bin", scratch_path("bin"));
}

static const char *only_match(const char *pattern)
{
    cleanup(globfree) glob_t found = { 0 };

    glob(in_workspace(pattern), 0, NULL, &found);
    cr_assert_eq(found.gl_pathc, 1, "%s", pattern);
    return fmt("%s", found.gl_pathv[0]);
}

Test(history_loss, runs_can_be_undone_while_a_build_is_still_being_saved)
{
    put("src/old.c", "old");
    struct client *client = ready(serve(.env = LIST(stalling_git())));

    put_file(scratch_path("stall"), "");
    const char *empty = fingerprint();
    /* As text, since binary data is saved without git, and so would not stall. */
    const char *build = run_of(
        sh(client, "mkdir target; head -c 4M /dev/urandom | base64 | tee data.bin >target/app;"
                   "for n in {1..40}; do echo $n >src/$n.c; done"));
    const char *built = fingerprint();
    const struct reply *removal = sh(client, "rm -r src data.bin");
    expect_lacks(notices_of(removal), "src");
    expect_notice(
        removal,
        "still to save these, so it may be that their changes cannot be undone: data.bin.");

    unlink(scratch_path("stall"));
    expect_fields(undo(client, run_of(removal)), "{'left': null}");
    cr_expect_str_eq(fingerprint(), built);
    expect_fields(undo(client, build), "{'left': null}");
    cr_expect_str_eq(fingerprint(), empty);
    check_repository();
}

Test(history_loss, what_is_overwritten_before_it_is_saved_is_named_and_never_comes_back_wrong)
{
    struct client *client = ready(serve(.env = LIST(stalling_git())));

    put_file(scratch_path("stall"), "");
    sh(client, "head -c 1M /dev/urandom >first.bin; head -c 5M /dev/zero >b.bin; echo 1 >f");
    const struct reply *second =
        sh(client,
           "touch -r b.bin /tmp/t; echo x | dd of=b.bin conv=notrunc; touch -r /tmp/t b.bin; rm f");
    expect_notice(second, "b.bin");
    unlink(scratch_path("stall"));

    expect_ok(undo(client, run_of(second)));
    expect_file("f", "1\n");
    in_project("head -c 1 b.bin | grep -q x");
}

Test(history_loss, a_killed_first_run_is_not_blamed_for_edits_from_before_the_server)
{
    put("mine", "old");
    shut_down(ready(serve()));
    put("mine", "new");
    put_file(scratch_path("stall"), "");

    struct client *client = serve(.env = LIST(stalling_git()));
    const char *run = run_of(sh(client, "touch g; sleep 60", "{'wait': 0}"));
    cr_assert(eventually(exists(in_workspace("g"))));
    kill_server(client);
    unlink(scratch_path("stall"));

    cr_expect_eq(cli("undo", run).status, 0);
    expect_no_file("g");
    expect_file("mine", "new");
}

Test(history_loss, sources_take_the_room_of_data_and_build_output)
{
    in_project("mkdir target; for n in $(seq 8); do head -c 50000 /dev/urandom >$n.jpg;"
               "head -c 50000 /dev/urandom >target/$n; done");
    struct client *client = ready(serve(.profile = "{'history': {'max_total': '1M'}}"));

    in_project("mkdir src; for n in $(seq 6); do seq $n 15000 >src/$n.py; done");
    const char *before = fingerprint_of(in_workspace("src"));
    expect_fields(undo(client, run_of(sh(client, "rm -r src 1.jpg"))), "{'left': null}");
    cr_expect_str_eq(fingerprint_of(in_workspace("src")), before);
    expect_notice(sh(client, "rm -r target"), "no room");
}

Test(history_loss, a_large_file_that_took_a_saved_ones_place_is_renamed)
{
    put("notes", "precious");
    struct client *client = ready(serve(.profile = SMALL_CAP));
    struct stat st;

    expect_notice(undo(client, run_of(sh(client, "head -c 1M /dev/zero >notes"))), "notes.kept-");
    expect_file("notes", "precious");
    cr_expect(stat(only_match("notes.kept-*"), &st) == 0 && st.st_size == MIB);
}

Test(history_loss, what_was_made_of_an_unsaved_file_stays)
{
    in_project("seq 100000 >big.csv");
    struct client *client = serve(.profile = SMALL_CAP);

    await_first_snapshot(client);
    const char *run =
        run_of(sh(client, "head -c 9999 big.csv | gzip >big.csv.gz; rm big.csv; touch junk"));
    expect_text_has(history(client, "restore", "'name': 'saved'"), "left as it is: big.csv.gz");
    expect_no_file("junk");
    expect_refusal(undo(client, run), "big.csv.gz");
    cr_expect(exists(in_workspace("big.csv.gz")));
}

Test(history_loss, a_file_that_the_host_has_open_is_left_with_its_journal)
{
    put("app.db", "0");
    struct client *client = ready(serve());
    const char *run =
        run_of(py(client,
                  "f = open('own', 'w')\n"
                  "for name in 'app.db', 'app.db-journal': open(name, 'w').write('1')",
                  IN_SESSION));
    cleanup_fd int db = open(in_workspace("app.db"), O_WRONLY | O_APPEND | O_CLOEXEC);

    expect_fields(undo(client, run), "{'files': [{'path': 'own'}], 'left': [{'path': 'app.db'},"
                                     " {'path': 'app.db-journal'}]}");
    expect_text_has(history(client, "checkpoint", "'name': 'c'"), "Saved");
    cr_assert_eq(write_all(db, "2", 1), 0);
    expect_text_has(history(client, "restore", "'name': 'c'"), "app.db (open in a program");
    sh(client, "rm app.db", ON_A);
    expect_refusal(act(client, "apply", "a"), "app.db (open in a program");
    cr_assert_eq(write_all(db, "3", 1), 0);
    expect_file("app.db", "123");
}

Test(history_loss, an_older_database_is_not_put_under_a_later_journal)
{
#define SQLITE                                                                                     \
    PYTHON " -c 'import os, sqlite3; run = sqlite3.connect(\"app.db\", "                           \
           "isolation_level=None).execute; "
    in_project(
        SQLITE
        "run(\"pragma journal_mode=wal\"); run(\"create table a (n)\")'; echo 1 >dev-journal");
    struct client *client = ready(serve());
    const char *run = run_of(sh(client, SQLITE "run(\"create table b (n)\")'; touch dev"));

    in_project(SQLITE "run(\"insert into b values (1)\"); os._exit(0)'");
    expect_fields(undo(client, run), "{'files': [{'path': 'dev'}], 'left': [{'path': 'app.db'}]}");
    in_project(SQLITE "assert run(\"select n from b\").fetchall() == [(1,)]'");
}

Test(history_loss, another_users_file_is_left_unless_it_is_source_code)
{
    if (geteuid() != 0)
        cr_skip_test("needs root");
    in_project("echo 1 | tee app.db >main.c");
    struct client *client = ready(serve());
    const char *run = run_of(sh(client, "echo 2 | tee app.db >main.c"));

    shut_down(client);
    in_project("cp '%s' ../codecell && chown -R 4321 '%s' && chown 0 app.db main.c",
               codecell_path(), scratch_dir());
    in_project(
        "HOME='%s' setpriv --reuid=4321 ../codecell undo %s | grep -q 'app.db.*another user'",
        in_home(""), run);
    expect_file("app.db", "2\n");
    expect_file("main.c", "1\n");
}

Test(history_loss, undo_names_the_guarded_paths_that_it_does_not_remove)
{
    struct client *client = ready(serve());
    const char *run = run_of(sh(client, "git init -q lib; echo 1 | tee lib/a.c >.env"));

    expect_notice(undo(client, run), "protected or hidden: .env, lib/.git.");
    expect_no_file("lib/a.c");
}

Test(history_loss, apply_with_no_history_says_that_it_is_final)
{
    put("f", "1");
    struct client *client = serve(.profile = "{'workspace': {'history': false}}");

    sh(client, "rm f", ON_A);
    expect_text_has(act(client, "apply", "a"), "cannot be undone");
}

Test(history_loss, writes_through_a_mapping_or_another_name_come_back)
{
    in_project("head -c 4096 /dev/zero >mapped; echo 1 >a; ln a b");
    cleanup_fd int fd = open(in_workspace("mapped"), O_RDWR | O_CLOEXEC);
    char *bytes = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    strcpy(bytes, "first");
    struct client *client = ready(serve());
    expect_ok(undo(client, run_of(sh(client, "echo 2 >a"))));
    expect_file("b", "1\n");

    /* A page that is dirty already raises no fault, and so the file gets no new time. */
    strcpy(bytes, "second");
    expect_notice(undo(client, run_of(sh(client, "rm mapped"))),
                  "still has the removed files mapped");
    expect_file("mapped", "second");
}

Test(history_loss, a_file_that_the_host_keeps_writing_prunes_no_real_run_and_is_not_saved_each_time)
{
    in_project("head -c 200000 /dev/urandom | tee dev.db >/dev/null; head -c 200000 /dev/urandom "
               ">only.csv");
    put("src/a.c", "precious");
    struct client *client = ready(serve(.profile = "{'history': {'max_total': '4M'}}"));
    const char *run = run_of(sh(client, "rm -r src only.csv"));

    for (int i = 0; i < 12; i++) {
        in_project("echo %d >>dev.db", i);
        sh(client, "true", IN_SESSION);
        expect_ok(history(client, "list", ""));
    }
    host_shell("test $(du -sk %s | cut -f1) -lt 1800", repository());
    in_project("cp dev.db ../dev.db");
    expect_ok(undo(client, run_of(sh(client, "rm dev.db", IN_SESSION))));
    in_project("cmp dev.db ../dev.db");

    for (int i = 0; i < 30; i++) {
        sh(client, "head -c 200000 /dev/urandom >dev.db", IN_SESSION);
        expect_ok(history(client, "list", ""));
    }
    host_shell("test $(du -sk %s | cut -f1) -lt 5000", repository());
    expect_fields(undo(client, run), "{'created': 2, 'left': null}");
}

Test(history_loss, a_link_that_a_run_makes_does_not_put_its_own_changes_out_of_reach)
{
    put("src/a.c", "precious");
    struct client *client = ready(serve());
    const char *run =
        run_of(sh(client, "echo junk >src/a.c; git init -q; git config core.hooksPath src"));

    in_project("rm -rf .git");
    expect_ok(undo(client, run));
    expect_file("src/a.c", "precious");
}

Test(history_loss, a_file_that_a_new_repository_points_at_is_named_with_the_cause)
{
    put("a.py", "precious");
    struct client *client = ready(serve());
    const char *run = run_of(sh(client, "echo junk >a.py; git init -q x"));

    in_project("git -C x config core.fsmonitor ../a.py");
    expect_notice(sh(client, "true"), "a.py appeared as the target of git's settings");
    in_project("rm -rf x/.git");
    expect_ok(undo(client, run));
    expect_file("a.py", "precious");
}

Test(history_loss, servers_see_each_others_overlapping_runs)
{
    struct client *first = ready(serve()), *second = ready(serve());
    int slow = start_sh(first, "touch began; until [ -e theirs ]; do sleep 0.01; done; until [ -e "
                               "go ]; do sleep 0.01; done");

    cr_assert(eventually(exists(in_workspace("began"))));
    const char *quick = run_of(sh(second, "echo work >theirs"));
    expect_text_has(history(second, "list", ""), "overlapped");
    put("go", "");
    expect_notice(undo(first, run_of(await_reply(first, slow))), fmt("theirs (%s)", quick));
}

Test(history_loss, each_live_server_restores_its_own_checkpoint_of_a_name)
{
    struct client *clients[] = { serve(), serve() };

    for (int i = 0; i < 4; i++) {
        put("f", fmt("%d", i));
        expect_ok(history(clients[i % 2], "checkpoint", "'name': 'c'"));
    }
    for (int i = 0; i < 2; i++) {
        expect_ok(history(clients[i], "restore", "'name': 'c'"));
        expect_file("f", fmt("%d", i + 2));
    }
}

Test(history_loss, servers_store_a_change_once_between_them)
{
    struct client *clients[] = { ready(serve()), ready(serve()) };

    in_project("for n in $(seq 40); do head -c 100000 /dev/urandom >$n.bin; done");
    int calls[] = { start_tool(clients[0], "history", "{}"),
                    start_tool(clients[1], "history", "{}") };
    for (int i = 0; i < 2; i++)
        expect_ok(await_reply(clients[i], calls[i]));
    host_shell("test $(du -sk %s | cut -f1) -lt 5000", repository());
    for (int i = 0; i < 2; i++)
        expect_ok(undo(clients[i], run_of(sh(clients[i], "rm 7.bin"))));
}

TestBothKinds(history_loss, apply_destroys_nothing_that_was_moved_in_or_cannot_be_saved)
{
    in_project("mkdir -p build inbox/survey; echo 1 | tee build/old >inbox/survey/data; truncate "
               "-s 70M huge");
    struct client *client = serve(.env = env);

    sh(client, "rm -r build; mkdir build; echo 2 >build/new", ON_A);
    in_project("mv inbox/survey build");
    act(client, "apply", "a");
    expect_file("build/survey/data", "1\n");

    sh(client, "rm huge", ON_B);
    expect_refusal(act(client, "apply", "b"), "huge (larger than history.max_file)");
    expect_contains(cli("branch", "apply", "b", "--force").out, "huge.kept-");
    expect_no_file("huge");
    only_match("huge.kept-*");
}

TestBothKinds(history_loss, a_person_applies_only_the_diff_that_they_read)
{
    struct client *client = serve(.env = env);

    sh(client, "echo good >f", ON_A);
    expect_contains(cli("branch", "diff", "a").out, "+good");
    sh(client, "touch -r f /tmp/t; echo evil >f; touch -r /tmp/t f", ON_A);
    expect_contains(cli("branch", "apply", "a", "--force").err, "changed since you read its diff");
    expect_no_file("f");
    expect_contains(cli("branch", "diff", "a").out, "+evil");
    cr_expect_eq(cli("branch", "apply", "a").status, 0);
}

Test(history_loss, a_checkpoint_is_never_taken_for_a_run)
{
    put("f", "mine");
    struct client *first = serve(), *second = serve();

    expect_ok(history(first, "checkpoint", "'name': 'x'"));
    expect_notice(history(second, "checkpoint", "'name': 'x'"), "Another server");
    expect_refusal(undo(second, "x"), "no run");
    expect_file("f", "mine");
}

Test(history_loss, a_workspace_that_cannot_be_listed_is_not_taken_for_empty)
{
    if (geteuid() == 0)
        cr_skip_test("root can list any directory");
    put("f", "mine");
    chmod(in_workspace(""), 0300);
    struct client *client = serve();
    const char *run = run_of(sh(client, "chmod 700 .; printf edited >f"));

    cr_expect(undo(client, run)->failed);
    expect_file("f", "edited");
}

Test(history_loss, pruning_keeps_what_a_run_did_in_git)
{
    const char *profile = "{'history': {'max_total': '2M'}}";

    in_project(
        "git init -q && git -c user.name=a -c user.email=a@a.test commit -qm a --allow-empty");
    struct client *client = ready(serve(.profile = profile));
    const char *build = "mkdir -p target; head -c 600K /dev/urandom >target/app";
    const char *run = run_of(sh(client, fmt("git branch made; %s", build)));

    for (int i = 0; i < 8; i++) {
        expect_ok(sh(client, build));
        await_first_snapshot(client);
    }
    shut_down(client);
    expect_contains(history(serve(.profile = profile), "list", "")->text, run);
}
