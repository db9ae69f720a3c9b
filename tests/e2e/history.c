#include "history_support.h"

#include <sys/stat.h>

TestSuite(history, .timeout = 120, .init = need_git);

Test(history, undo_keeps_unrelated_edits_and_can_be_undone)
{
    in_project("mkdir src; printf a >src/a; printf old >notes");
    struct client *client = serve();
    const char *run = run_of(sh(client, "rm -r src; printf junk >junk"));

    put_file(in_workspace("notes"), "typed since");
    const struct reply *undone = expect_fields(undo(client, run), "{'created': 1, 'deleted': 1}");
    expect_file("src/a", "a");
    expect_file("notes", "typed since");
    expect_no_file("junk");

    expect_ok(undo(client, run_of(undone)));
    expect_no_file("src");
    expect_file("junk", "junk");
    check_repository();
}

Test(history, an_edit_made_just_before_a_run_is_what_comes_back)
{
    struct client *client = serve();

    for (int i = 0; i < 5; i++) {
        put_file(in_workspace("f"), fmt("user %d", i));
        expect_ok(undo(client, run_of(sh(client, "printf model >f", IN_SESSION))));
        expect_file("f", fmt("user %d", i));
    }
}

Test(history, undo_changes_nothing_if_a_file_was_edited_since)
{
    in_project("printf 1 >a; printf 1 >b");
    struct client *client = serve();
    const char *run = run_of(sh(client, "printf 2 >a; printf 2 >b"));

    put_file(in_workspace("b"), "3");
    expect_refusal(undo(client, run), "edited since: b");
    expect_file("a", "2");
    expect_file("b", "3");

    expect_ok(history(client, "undo", fmt("'run': '%s', 'path': './a'", run)));
    expect_file("a", "1");
    put_file(in_workspace("b"), "2");
    expect_ok(undo(client, run));
    expect_file("b", "1");
    expect_text_has(undo(client, run), "No file needed to change");
}

Test(history, undoing_one_path_brings_back_its_directories)
{
    in_project("mkdir -p a/b c; chmod 750 a; printf 1 >a/b/f; printf 2 >a/g; printf 3 >c/h");
    struct client *client = serve();
    const char *run = run_of(sh(client, "rm -r a c"));

    expect_refusal(history(client, "undo", fmt("'run': '%s', 'path': 'a/x'", run)),
                   "did not change");
    expect_ok(history(client, "undo", fmt("'run': '%s', 'path': '%s'", run, in_workspace("a/b/"))));
    cr_expect(strstr(fingerprint(), "./a d 750"));
    expect_file("a/b/f", "1");
    expect_no_file("a/g");
    expect_no_file("c");
}

Test(history, a_directory_stays_for_later_files_but_not_for_caches)
{
    struct client *client = serve();
    const char *run = run_of(sh(client, "mkdir -p used cached/__pycache__; touch used/f cached/f"
                                        " cached/__pycache__/f.pyc"));

    put_file(in_workspace("used/mine"), "x");
    expect_text_has(undo(client, run), "directories stay, as they hold other files: used");
    expect_file("used/mine", "x");
    expect_no_file("used/f");
    expect_no_file("cached");
}

Test(history, brings_back_exactly_what_git_add_would_not)
{
    in_project("git init -q . && mkdir -p p/empty p/ro && cd p && git init -q nested &&"
               "echo '*' >.gitignore && echo '* text eol=crlf' >.gitattributes &&"
               "printf 'a\\r\\nb\\n\\0' >data && chmod 640 data && ln -s /no/where link &&"
               "head -c 3000000 /dev/urandom >big && touch ro/f && chmod 555 ro &&"
               "touch \"$(printf 'new\\nline \\377')\" '\"q' ./-n .GIT 'git~1'");
    const char *before = fingerprint();
    struct client *client = serve();

    await_first_snapshot(client);
    const char *run = run_of(sh(client, "chmod u+w p/ro; rm -rf p; ln -s /tmp p"));
    expect_ok(undo(client, run));
    cr_expect_str_eq(fingerprint(), before);
    check_repository();
}

Test(history, never_stores_what_is_hidden)
{
    in_project("mkdir keys; echo CANARY >.env; echo CANARY >keys/k; echo CANARY >real;"
               "ln -s real .env.local; echo plain >f");
    struct client *client = serve(.profile = "{'workspace': {'hide': ['keys']}}");

    run_of(sh(client, "echo changed >f"));
    in_project("echo CANARY2 | tee .env real >keys/new");
    expect_ok(history(client, "checkpoint", "'name': 'c'"));
    in_project("echo mine >.env");
    expect_ok(history(client, "restore", "'name': 'c'"));
    expect_file(".env", "mine\n");

    host_shell("cd %s && git cat-file --batch-all-objects --batch >'%s'", repository(),
               scratch_path("all"));
    host_shell("grep -q plain '%s' && ! grep -q CANARY '%s'", scratch_path("all"),
               scratch_path("all"));
}

Test(history, what_a_later_profile_hides_is_neither_shown_nor_changed)
{
    in_project("echo CANARY >secret");
    struct client *client = serve();
    const char *run = run_of(sh(client, "echo other >secret; echo x >f"));

    shut_down(client);
    client = serve(.profile = "{'workspace': {'hide': ['secret']}}");
    cr_expect_null(
        strstr(expect_ok(history(client, "diff", fmt("'run': '%s'", run)))->line, "CANARY"));
    expect_refusal(undo(client, run), "protected or hidden: secret");

    expect_ok(history(client, "checkpoint", "'name': 'c'"));
    expect_ok(history(serve(), "restore", "'name': 'c'"));
    expect_file("secret", "other\n");
}

Test(history, root_saves_only_what_code_could_read_and_gives_files_to_the_owner)
{
    struct stat st;

    if (geteuid() != 0)
        cr_skip_test("needs root");
    in_project("mkdir d; echo x >d/f; chown -R 4321:4321 .; echo CANARY >roots; chmod 600 roots");
    struct client *client = serve();
    const char *run = run_of(expect_text_has(sh(client, "rm -r d; mv roots moved"), "unreadable"));

    cr_expect_null(strstr(history(client, "diff", fmt("'run': '%s'", run))->line, "CANARY"));
    expect_ok(history(client, "undo", fmt("'run': '%s', 'path': 'd'", run)));
    cr_expect(stat(in_workspace("d/f"), &st) == 0 && st.st_uid == 4321 && st.st_gid == 4321);
}

Test(history, undo_follows_no_symlink)
{
    in_project("mkdir d '%s'; printf 1 >d/f", scratch_path("outside"));
    struct client *client = serve();
    const char *run = run_of(sh(client, "rm d/f"));

    run_of(sh(client, fmt("rmdir d; ln -s '%s' d", scratch_path("outside"))));
    expect_refusal(undo(client, run), "not a directory");
    cr_expect_null(get_file(scratch_path("outside/f")));
}

Test(history, a_file_over_the_cap_is_named_and_does_not_block_the_undo)
{
    in_project("head -c 5000 /dev/zero >big");
    struct client *client = serve(.profile = "{'history': {'max_file': '4K'}}");
    const struct reply *reply = sh(client, "printf small >big; touch f");

    expect_field_has(reply, "notices/0", "cannot be undone: big (larger than history.max_file)");
    expect_fields(undo(client, run_of(reply)),
                  "{'files': [{'path': 'f', 'change': 'deleted'}],"
                  " 'left': [{'path': 'big', 'reason': 'larger than history.max_file'}]}");
    expect_file("big", "small");
    expect_no_file("f");
    expect_refusal(undo(client, run_of(reply)), "not saved: big");
    cr_expect_eq(cli("undo", run_of(sh(client, "touch f; truncate -s 70M huge"))).status, 1);

    /* One that the history has seen, but that is gone by the end of the run, is no loss. */
    int id = start_sh(client, "head -c 5000 /dev/zero >part; mv part tmp;"
                              "while [ -e tmp ]; do sleep 0.02; done");
    cr_assert(eventually(exists(in_workspace("tmp"))));
    expect_text_has(history(client, "checkpoint", "'name': 'c'"), "tmp");
    in_project("rm tmp");
    expect_fields(await_reply(client, id), "{'notices': null}");
}

Test(history, a_workspace_over_the_cap_has_its_small_files_saved)
{
    in_project("for n in 1 2 3; do head -c 600000 /dev/urandom >a$n; done; printf 1 >z");
    struct client *client = serve(.profile = "{'history': {'max_total': '1M'}}");

    await_first_snapshot(client);
    expect_ok(undo(client, run_of(sh(client, "rm z a1"))));
    expect_text_has(sh(client, "rm a3"), "a3 (no room within history.max_total)");
    expect_text_has(history(client, "checkpoint", "'name': 'c'"), "Not saved");
    expect_text_has(sh(client, "head -c 900000 /dev/urandom >new"), "outgrown history.max_total");
}

Test(history, prunes_the_oldest_runs_past_the_cap)
{
    in_project("printf kept >still");
    struct client *client = serve(.profile = "{'history': {'max_total': '2M'}}");
    const char *first = NULL, *last = NULL;

    expect_ok(history(client, "checkpoint", "'name': 'c'"));
    for (int i = 0; i < 20; i++) {
        last = run_of(sh(client, "head -c 300000 /dev/urandom >data"));
        /* As a git that was killed would leave. */
        if (!first)
            host_shell("cd %s && mkdir -p refs/entries && touch refs/entries/left.lock",
                       repository());
        first = first ?: last;
    }
    shut_down(client);
    host_shell("test $(du -sk %s | cut -f1) -lt 2600", repository());
    host_shell("cd %s && test ! -e refs/entries/left.lock", repository());
    check_repository();

    client = serve(.profile = "{'history': {'max_total': '2M'}}");
    expect_refusal(undo(client, first), "pruned");
    expect_ok(undo(client, last));
    expect_ok(undo(client, run_of(sh(client, "rm still data"))));
    expect_ok(history(client, "restore", "'name': 'c'"));
    expect_file("still", "kept");
}

Test(history, forgets_runs_past_their_age)
{
    struct client *client = serve(.profile = "{'history': {'max_days': 0.00001}}");
    const char *run = run_of(sh(client, "touch f"));

    cr_expect(eventually(!strstr(history(client, "list", "")->text, run)));
    expect_refusal(undo(client, run), "pruned");
}

Test(history, many_runs_leave_few_packs)
{
    struct client *client = serve();
    const char *first = run_of(sh(client, "touch first", IN_SESSION));

    for (int i = 0; i < 45; i++) {
        run_of(sh(client, fmt("echo %d >f", i), IN_SESSION));
        expect_ok(history(client, "list", ""));
    }
    expect_ok(undo(client, first));
    shut_down(client);
    host_shell("test $(ls %s/objects/pack/*.pack | wc -l) -le 33", repository());
}

Test(history, lists_and_shows_only_runs_that_changed_something)
{
    in_project("printf 'one\\ntwo\\n' >f");
    struct client *client = serve();
    const char *idle = run_of(sh(client, "touch tmp; rm tmp"));
    const char *run = run_of(sh(client, "\n sed -i s/two/2/ f # \x1b[2J\nseq 100000 >g"));

    expect_fields(history(client, "list", ""),
                  fmt("{'runs': [{'run': '%s', 'created': 1, 'modified': 1,"
                      "'code': 'sed -i s/two/2/ f # \\\\x1b[2J'}], 'checkpoints': []}",
                      run));
    expect_refusal(undo(client, idle), "only runs that changed files");
    expect_refusal(history(client, "undo", ""), "needs a `run`");

    const struct reply *diff = history(client, "diff", fmt("'run': '%s'", run));
    expect_field_has(diff, "diff", "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n");
    expect_text_has(diff, "Cut short");
    cr_expect_leq(strlen(diff->text), 20000);
    expect_field_lacks(history(client, "diff", fmt("'run': '%s', 'path': 'f'", run)), "diff",
                       "b/g");
}

Test(history, says_when_runs_overlapped)
{
    struct client *client = serve();
    int slow = start_sh(client, "touch began; until [ -e quick ]; do sleep 0.01; done");

    cr_assert(eventually(get_file(in_workspace("began"))));
    const char *quick = run_of(sh(client, "touch quick"));
    await_reply(client, slow);
    expect_text_has(undo(client, quick), "Other runs went on at the same time");
    expect_no_file("quick");
    expect_file("began", "");
}

Test(history, undoing_a_job_names_the_work_of_other_runs_which_can_be_had_again)
{
    in_project("printf bug >fixed");
    struct client *client = serve();
    const struct reply *job =
        sh(client, "touch began; until [ -e go ]; do sleep 0.01; done; touch ended", "{'wait': 0}");

    cr_assert(eventually(get_file(in_workspace("began"))));
    const char *fix = run_of(sh(client, "printf fix >fixed"));
    put_file(in_workspace("go"), "");
    call_tool(client, "read_output", fmt("{'run': '%s', 'wait': 30}", field_text(job, "run")));

    const struct reply *undone = undo(client, field_text(job, "run"));
    expect_notice(undone, fmt("the runs named: fixed (%s).", fix));
    expect_file("fixed", "bug");
    expect_ok(history(client, "undo", fmt("'run': '%s', 'path': 'fixed'", run_of(undone))));
    expect_file("fixed", "fix");
    expect_no_file("ended");
}

Test(history, the_command_line_sees_a_live_servers_run_and_prints_only_text)
{
    struct client *client = serve();
    const char *run = run_of(sh(client, "printf '\\e[2J' >$'\\e]0;x\\xff' # \x1b[2J"));
    struct cli_result list = cli("history"), diff = cli("history", run);

    cr_expect(strstr(list.out, run), "%s%s", list.out, list.err);
    cr_expect(strstr(diff.out, "+\\x1b[2J"), "%s%s", diff.out, diff.err);
    cr_expect(!strchr(list.out, '\x1b') && !strchr(diff.out, '\x1b'));
    cr_expect_eq(cli("undo", run, "\x1b]0;x\xff").status, 0);
    cr_expect_str_empty(fingerprint());
    cr_expect_eq(cli("undo", "nonesuch").status, 125);
    cr_expect_eq(cli("undo").status, 125);
}

Test(history, python_sees_a_module_that_was_put_back_within_the_second)
{
    struct client *client = serve();

    run_of(sh(client, "echo 'x = 1' >m.py"));
    expect_ok(
        undo(client, run_of(sh(client, "echo 'x = 2' >m.py; python3 -m compileall -q m.py"))));
    expect_stdout(py(client, "import m; print(m.x)"), "1\n");
}

Test(history, a_restore_loses_nothing)
{
    in_project("printf 1 >f");
    struct client *client = serve();

    expect_fields(history(client, "checkpoint", "'name': '..a.lock'"), "{'files': 1}");
    in_project("printf 2 >f; mkdir d; printf new >d/g");
    const char *later = fingerprint();
    const struct reply *restored = history(client, "restore", "'name': '..a.lock'");
    expect_file("f", "1");
    expect_no_file("d");

    expect_ok(undo(client, run_of(restored)));
    cr_expect_str_eq(fingerprint(), later);
    expect_refusal(history(client, "restore", "'name': 'x'"), "Saved now: ..a.lock");
}

Test(history, a_checkpoint_brings_back_files_along_with_memory)
{
    struct client *client = serve();
    const char *both = "'name': 'c', 'session': 'a'";

    expect_refusal(history(client, "checkpoint", both), "there is no session");
    py(client, "x = 1; open('f', 'w').write('1')", IN_SESSION);
    expect_ok(history(client, "checkpoint", both));
    for (int i = 0; i < 2; i++) {
        expect_fields(py(client, "open('f', 'w').write('2'); x += 1; x", IN_SESSION),
                      "{'result': '2'}");
        expect_ok(history(client, "restore", both));
        expect_file("f", "1");
    }
}

Test(history, files_stay_when_memory_cannot_be_restored)
{
    struct client *client = serve();

    expect_ok(history(client, "checkpoint", "'name': 'c'"));
    py(client, "open('f', 'w').write('1')", IN_SESSION);
    expect_refusal(history(client, "restore", "'name': 'c', 'session': 'a'"), "checkpoint");
    expect_file("f", "1");
}

Test(history, a_busy_session_is_not_restored_later_by_surprise)
{
    struct client *client = serve(.flags = LIST("--wait", "0.5"));

    py(client, "x = 1", "{'session': 'a', 'wait': 30}");
    expect_ok(history(client, "checkpoint", "'name': 'c', 'session': 'a'"));
    const char *busy = run_of(sh(client, "sleep 60", IN_SESSION));
    expect_refusal(history(client, "restore", "'name': 'c', 'session': 'a'"), busy);
}

static void expect_only_memory(struct client *client, const char *why)
{
    const char *run = run_of(py(client, "x = 1; open('f', 'w').write('1')", IN_SESSION));

    expect_refusal(undo(client, run), why);
    expect_text_has(history(client, "checkpoint", "'name': 'c', 'session': 'a'"),
                    "Files are left out");
    py(client, "x = 2", IN_SESSION);
    expect_ok(history(client, "restore", "'name': 'c', 'session': 'a'"));
    expect_fields(py(client, "x", IN_SESSION), "{'result': '1'}");
}

Test(history, all_else_works_when_it_is_off)
{
    struct client *client = serve(.profile = "{'workspace': {'history': false}}");

    cr_expect(strstr(rpc(client, "tools/list", NULL)->line, "runs cannot be undone"));
    cr_expect_null(strstr(sh(client, "touch g")->text, "undone"));
    expect_only_memory(client, "workspace.history");
    host_shell("test ! -e %s", repository());
}

Test(history, all_else_works_without_git_and_the_workspaces_own_is_never_run)
{
    /* Root starts bubblewrap as another user. */
    chmod(scratch_dir(), 0755);
    host_shell("mkdir '%s' && ln -s /usr/bin/bwrap /usr/bin/runsc /usr/bin/python3 '%s'",
               scratch_path("bin"), scratch_path("bin"));
    in_project("printf '#!/bin/sh\\n' >git; chmod +x git");

    struct client *client =
        serve(.env = LIST(fmt("PATH=%s:%s", in_workspace(""), scratch_path("bin"))));
    cr_expect_null(strstr(sh(client, "true")->text, "undone"));
    expect_text_has(sh(client, "touch g"), "No run can be undone, as the history needs git");
    cr_expect_null(strstr(sh(client, "touch h")->text, "undone"));
    expect_only_memory(client, "needs git");
}

Test(history, under_review_only_a_person_can_undo)
{
    struct client *client = serve();
    const char *run = run_of(sh(client, "touch f"));

    expect_ok(history(client, "checkpoint", "'name': 'c'"));
    client = serve(.profile = "{'workspace': {'mode': 'branch'}}");
    cr_expect(strstr(rpc(client, "tools/list", NULL)->line, "only the user can undo"));
    expect_refusal(undo(client, run), "only a person");
    expect_refusal(history(client, "restore", "'name': 'c'"), "only a person");
    expect_file("f", "");
    cr_expect_eq(cli("undo", run).status, 0);
    expect_no_file("f");
}
