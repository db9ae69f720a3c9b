/* Comparing, applying and discarding branches, and the review profile. */
#include "branches.h"

#define REVIEW LIST("--profile", "review")

TestSuite(branches_apply, .timeout = 120);

TestBothKinds(branches_apply, lands_every_sort_of_change_and_can_be_undone)
{
    in_project("mkdir -p d/e to-file redone; touch d/e/x to-file/x redone/old to-dir tool;"
               "echo base >f");
    struct client *client = serve(.env = env);

    expect_ok(sh(client,
                 "set -e; echo new >f; mv d moved; chmod 750 tool; ln -s f link; mkdir empty;"
                 "rm -r to-file to-dir redone; echo >to-file; mkdir to-dir redone; echo >to-dir/y;"
                 "echo >redone/new",
                 ON_A));
    const struct reply *applied = act(client, "apply", "a");
    expect_fields(applied, "{'applied': 'a', 'created': 5, 'modified': 2, 'deleted': 4}");
    expect_file("f", "new\n");
    in_project("test -f moved/e/x -a ! -e d -a -L link -a -d empty -a -f to-file -a -f to-dir/y "
               "-a $(stat -c %%a tool) = 750 -a $(ls redone) = new -a -O f");
    expect_fields(act(client, "list", ""), "{'branches': []}");

    expect_ok(call_tool(client, "history",
                        fmt("{'action': 'undo', 'run': '%s'}", field_text(applied, "run"))));
    expect_file("f", "base\n");
    in_project("test -f d/e/x -a ! -e moved -a ! -L link -a -f to-dir -a -f redone/old");
}

TestBothKinds(branches_apply, refuses_each_sort_of_conflict_also_after_a_restart)
{
    static const struct {
        const char *branch, *workspace, *path;
    } cases[] = {
        { "echo b >f", "echo w >f", "f" },     { "echo b >f", "rm f", "f" },
        { "rm f", "echo w >f", "f" },          { "echo b >new", "echo w >new", "new" },
        { "chmod +x f", "echo w >f", "f" },    { "rm -r d", "echo w >d/x", "d/x" },
        { "sed -i s/0/b/ f", "rm f", "f" },    { "echo b >d/x", "rm -r d", "d/x" },
        { "echo b >new", "mkdir new", "new" }, { "echo b >f", "rm f; ln -s d/x f", "f" },
    };

    ARRAY_FOREACH(c, cases) {
        in_project("rm -rf ./*; mkdir d; echo 0 >f; echo 0 >d/x");
        struct client *client = serve(.env = env);
        expect_ok(sh(client, fmt("touch also; %s", c->branch), ON_A));
        shut_down(client);
        in_project("%s", c->workspace);

        client = serve(.env = env);
        expect_ok(sh(client, "true", ON_A));
        expect_refusal(act(client, "apply", "a"), fmt("both have changed %s.", c->path));
        expect_no_file("also");
        expect_ok(act(client, "discard", "a"));
        shut_down(client);
    }
}

TestBothKinds(branches_apply, sees_no_conflict_where_nothing_would_be_lost)
{
    in_project("for f in same touched reverted earlier theirs; do echo 0 >$f; done");
    struct client *client = serve(.env = env);

    expect_ok(sh(client,
                 "echo 1 >same; echo 1 >touched; echo 0 >reverted; touch scratch;"
                 "mkdir out __pycache__; touch out/a; echo a >__pycache__/m.pyc",
                 ON_A));
    expect_ok(sh(client, "rm scratch", ON_A));
    in_project("echo 1 >same; echo 0 >t; mv t touched; echo 2 >reverted; echo 2 >earlier;"
               "echo 2 >theirs; echo 2 >scratch; mkdir out __pycache__; touch out/b;"
               "echo b >__pycache__/m.pyc");
    expect_ok(sh(client, "echo 3 >>earlier; echo 3 >>scratch", ON_A));

    expect_fields(act(client, "apply", "a"), "{'created': 1, 'modified': 3, 'deleted': 0}");
    expect_stdout(
        sh(client, "cat same touched reverted earlier scratch theirs __pycache__/*; ls out"),
        "1\n1\n2\n2\n3\n2\n3\n2\nb\na\nb\n");
}

TestBothKinds(branches_apply, counts_an_edit_between_a_runs_read_and_its_write)
{
    put("f", "0");
    struct client *client = serve(.env = env);
    int run = start_sh(client,
                       "old=$(cat f); touch ~/read; until [ -e ~/go ]; do sleep 0.02; done;"
                       "printf ${old}b >f",
                       ON_A);

    /* File times are coarse: it writes until the file's is plainly after the read. */
    expect_ok(sh(client,
                 "until [ -e ~/read ]; do sleep 0.02; done; seen=$(date +%s%N);"
                 "until printf w >f; (($(date -r f +%s%N) > seen)); do :; done; touch ~/go"));
    expect_ok(await_reply(client, run));
    expect_refusal(act(client, "apply", "a"), "both have changed f.");
}

TestBothKinds(branches_apply, keeps_a_file_added_to_a_directory_that_the_branch_removed)
{
    put("d/old", "");
    struct client *client = serve(.env = env);

    expect_ok(sh(client, "rm -r d", ON_A));
    put("d/new", "mine");
    /* An overlay records the removal of the directory as a whole, and a copy file by file. */
    if (is_overlay("a"))
        expect_refusal(act(client, "apply", "a"), "both have changed d/new.");
    else
        expect_notice(act(client, "apply", "a"), "directories stay, as they hold other files: d");
    expect_file("d/new", "mine");
}

TestBothKinds(branches_apply, takes_a_touched_file_in_a_removed_directory_once_compared)
{
    in_project("mkdir d; for n in $(seq 50); do echo $n >d/$n; done");
    struct client *client = serve(.env = env);

    expect_ok(sh(client, "rm -r d", ON_A));
    expect_ok(act(client, "diff", "a"));
    in_project("touch d/*");
    expect_fields(act(client, "apply", "a"), "{'deleted': 50}");
}

TestBothKinds(branches_apply, of_one_branch_puts_its_rival_in_conflict_until_forced)
{
    put("f", "base");
    struct client *client = serve(.env = env);

    expect_ok(sh(client, "printf a >f", "{'branch': 'a', 'session': 's'}"));
    expect_ok(sh(client, "printf b >f", ON_B));
    expect_ok(act(client, "apply", "b"));
    expect_fields(act(client, "list", ""), "{'branches': [{'branch': 'a', 'conflicts': 1}]}");
    expect_refusal(
        call_tool(client, "branches", "{'action': 'apply', 'branch': 'a', 'force': true}"),
        "conflict");
    cr_expect(strstr(cli("branch", "apply", "a").err, "--force"));
    expect_fields(sh(client, "true", "{'session': 's'}"), "{'new_session': null, 'branch': 'a'}");
    expect_file("f", "b");

    cr_expect_eq(cli("branch", "apply", "a", "--force").status, 0);
    expect_file("f", "a");
    expect_fields(sh(client, "true", "{'session': 's'}"), "{'new_session': true, 'branch': null}");
}

TestBothKinds(branches_apply, never_lands_a_protected_path)
{
    struct client *client = serve(.env = env);

    expect_field_has(sh(client, "mkdir .vscode; touch .vscode/tasks.json .env fine", ON_A),
                     "notices/0", "protected");
    expect_refusal(act(client, "apply", "a"), "protected paths: .env, .vscode.");
    expect_no_file("fine");

    put(".env", "canary");
    cr_expect_null(strstr(act(client, "diff", "a")->line, "canary"));

    struct cli_result applied = cli("branch", "apply", "a", "--force");
    cr_expect(strstr(applied.out, "Left out, because they are protected: .env, .vscode."), "%s%s",
              applied.out, applied.err);
    expect_file("fine", "");
    expect_file(".env", "canary");
    in_project("test ! -e .vscode");
}

TestBothKinds(branches_apply, follows_no_symlink_and_opens_no_fifo)
{
    skip_if_nested("its FIFOs never reach the host");

    const char *outside = put_file(scratch_path("outside/f"), "canary");
    put("d/f", "0");
    struct client *client = serve(.env = env);

    expect_ok(sh(client, fmt("ln -s '%s' link; mkfifo pipe; touch tool", outside), ON_A));
    host_shell("chmod 6755 %s/files/tool", folder_of("a"));
    cr_expect_null(strstr(act(client, "diff", "a")->line, "canary"));
    expect_field_has(act(client, "apply", "a"), "notices/0", "pipe");
    in_project("test -L link -a ! -e pipe -a $(stat -c %%a tool) = 755");

    expect_ok(sh(client, "printf b >d/f", ON_B));
    in_project("rm -r d; ln -s '%s' d", scratch_path("outside"));
    expect_refusal(act(client, "apply", "b"), "conflict");

    /* An overlay holds d itself as well, which then takes the symlink's place. */
    bool holds_directory = is_overlay("b");
    struct cli_result forced = cli("branch", "apply", "b", "--force");
    cr_expect_eq(forced.status, holds_directory ? 0 : 1, "%s", forced.err);
    if (holds_directory)
        expect_file("d/f", "b");
    else
        expect_contains(forced.err, "d (not a directory)");
    cr_expect_str_eq(get_file(outside), "canary");
}

TestBothKinds(branches_apply, and_discard_wait_for_the_models_runs_but_not_for_a_persons)
{
    struct client *client = serve(.env = env), *other = serve(.env = env);
    const char *mark = sleep_mark();
    const struct reply *run =
        sh(client, fmt("touch f; sleep %s", mark), "{'branch': 'a', 'wait': 0}");

    cr_assert(eventually(is_sleeping(mark)));
    expect_refusal(act(client, "apply", "a"), "stop_run");
    expect_refusal(act(client, "discard", "a"), field_text(run, "run"));
    expect_refusal(act(other, "discard", "a"), "still going");

    cr_expect(strstr(cli("branch", "apply", "a").out, "has been ended"));
    expect_file("f", "");
    cr_expect(eventually(!is_sleeping(mark)));
    expect_fields(sh(client, "ls", ON_A), "{'stdout': 'f\\n', 'files': null}");
}

TestBothKinds(branches_apply, is_foretold_by_a_diff_within_the_budget)
{
    put("a.txt", "one\ntwo\n");
    struct client *client = serve(.env = env, .profile = "{'output': {'max_chars': 1000}}");

    expect_ok(sh(client,
                 "printf 'one\\n\\033[2J\\n' >a.txt; printf '\\0' >b.bin; mkdir empty __pycache__;"
                 "touch __pycache__/m.pyc; seq 5000 >long",
                 ON_A));
    const struct reply *diff = act(client, "diff", "a");
    expect_field_has(diff, "diff", "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+");
    expect_field_has(diff, "diff", "To see the rest");
    expect_field_has(diff, "notices/0", "Empty directories created: empty.");
    expect_field_lacks(diff, "diff", "pycache");
    cr_expect_leq(strlen(diff->text), 1000);

    const char *whole = cli("branch", "diff", "a").out;
    cr_expect(after_prefix(whole, "diff --git") && strstr(whole, "\n+5000\n"), "%s", whole);
    cr_expect_null(strchr(whole, '\033'));
}

TestBothKinds(branches_apply, under_review_is_for_a_person)
{
    struct client *client = serve(.env = env, .flags = REVIEW);

    expect_fields(sh(client, "printf x >new", "{'session': 's'}"), "{'branch': 'review'}");
    expect_ok(sh(client, "touch other", ON_A));
    expect_refusal(act(client, "apply", "review"), "codecell branch apply review");
    expect_refusal(act(client, "apply", "a"), "only a person");
    expect_refusal(act(serve(.env = env), "apply", "review"), "only a person");
    expect_no_file("new");

    cr_expect(strstr(cli("branch", "list").out, "review: 1 created"));
    cr_expect_eq(cli("branch", "apply", "review").status, 0);
    expect_file("new", "x");
    expect_fields(sh(client, "cat new", "{'session': 's'}"),
                  "{'stdout': 'x', 'new_session': true}");
    expect_fields(act(client, "diff", "review"), "{'diff': ''}");
}

TestBothKinds(branches_apply, remembers_what_the_branchs_own_profile_guarded)
{
    struct client *client =
        serve(.env = env,
              .profile =
                  "{'extends': 'review', 'workspace': {'protect': ['ci'], 'hide': ['*.key']}}");

    expect_ok(sh(client, "mkdir ci; touch ci/deploy new.key fine"));
    cr_expect_eq(cli("branch", "apply", "review").status, 0);
    in_project("test $(ls) = fine");
}

Test(branches_apply, names_the_branches_there_are_when_given_another)
{
    struct client *client = serve();

    expect_ok(sh(client, "true", ON_A));
    expect_refusal(act(client, "diff", "b"), "Branches now: a.");
    expect_refusal(act(client, "apply", ""), "needs the name of a branch");
    cr_expect_eq(cli("branch", "apply").status, 1);
    cr_expect_eq(cli("branch", "merge", "a").status, 125);
    cr_expect_eq(cli("branch", "discard", "a", "--force").status, 125);
}

#define SQLITE "import sqlite3; db = sqlite3.connect('app.db', isolation_level=None); "
#define ON_HOST(code) PYTHON " -c \"" SQLITE code "\""

static struct client *with_a_row_on_each_side(const char *const *env)
{
    in_project(ON_HOST("db.executescript('pragma journal_mode=wal; create table t(a)')"));
    struct client *client = serve(.env = env);

    /* The session keeps it open, so its row is in the log alone. */
    expect_ok(py(client, SQLITE "db.execute('insert into t values (1)')",
                 "{'branch': 'a', 'session': 's'}"));
    in_project(ON_HOST("db.execute('insert into t values (2)'); db.close()"));
    return client;
}

static void expect_rows(const char *rows)
{
    in_project(ON_HOST("assert db.execute('select a from t').fetchall() == %s; db.close()"), rows);
}

TestBothKinds(branches_apply, takes_a_database_and_its_log_as_one)
{
    struct client *client = with_a_row_on_each_side(env);

    expect_refusal(act(client, "apply", "a"), "both have changed app.db");
    expect_rows("[(2,)]");
    cr_expect_eq(cli("branch", "apply", "a", "--force").status, 0);

    const char *run =
        json_at(call_tool(client, "history", "{'action': 'list'}")->fields, "runs/0/run")
            ->valuestring;
    expect_ok(call_tool(client, "history", fmt("{'action': 'undo', 'run': '%s'}", run)));
    expect_rows("[(2,)]");
}

TestBothKinds(branches_apply, puts_no_log_beside_an_ignored_database_that_stays)
{
    put(".gitignore", "app.db*\n");
    expect_ok(act(with_a_row_on_each_side(env), "apply", "a"));
    expect_rows("[(2,)]");
}

TestBothKinds(branches_apply, leaves_a_database_that_the_branch_only_read)
{
    in_project(ON_HOST("db.executescript('pragma journal_mode=wal; create table t(a)')"));
    struct client *client = serve(.env = env);

    expect_ok(py(client, SQLITE "db.execute('select * from t').fetchall()",
                 "{'branch': 'a', 'session': 's'}"));
    in_project(ON_HOST("db.execute('insert into t values (2)'); db.close()"));
    expect_ok(act(client, "apply", "a"));
    expect_rows("[(2,)]");
}

TestBothKinds(branches_apply, leaves_a_database_whose_log_is_the_users)
{
    in_project(ON_HOST(
        "db.executescript('pragma journal_mode=wal; create table t(a)'); import os; os._exit(0)"));
    struct client *client = serve(.env = env);

    expect_ok(sh(client, "test -s app.db-wal && touch f", ON_A));
    in_project(ON_HOST("db.execute('insert into t values (2)'); db.close()"));
    expect_fields(act(client, "apply", "a"), "{'created': 1, 'modified': 0}");
    expect_rows("[(2,)]");
}

Test(branches_apply, is_still_tied_to_the_diff_once_the_model_has_started_over)
{
    struct client *client = serve(.flags = LIST("--profile", "review"));

    expect_ok(sh(client, "printf read >f"));
    cr_expect_eq(cli("branch", "diff", "review").status, 0);
    expect_ok(act(client, "discard", "review"));
    expect_ok(sh(client, "printf '%03000d' 7 >f"));
    expect_contains(cli("branch", "apply", "review").err, "has changed since you read its diff");
    expect_contains(cli("branch", "diff", "review").out, "007\n");
    cr_expect_eq(cli("branch", "apply", "review").status, 0);

    expect_ok(sh(client, "printf unread >f"));
    cr_expect_eq(cli("branch", "apply", "review").status, 0);
}

Test(branches_apply, sees_a_directory_that_was_moved_into_place_and_then_edited)
{
    in_project("mkdir d other; touch d/old other/thesis other/junk");
    struct client *client = serve();

    expect_ok(sh(client, "rm -r d", ON_A));
    require_overlay("a");
    in_project("mv d d.old; mv other d; rm d/junk");
    expect_refusal(act(client, "apply", "a"), "d/thesis");
}

TestBothKinds(branches_apply, of_one_path_leaves_that_path_to_the_workspace)
{
    put("gone", "old");
    struct client *client = serve(.env = env);

    expect_ok(sh(client, "rm gone; mkdir t; touch t/f; mv t new", ON_A));
    cr_expect_eq(cli("branch", "apply", "a", "--path", "gone").status, 0);
    cr_expect_eq(cli("branch", "apply", "a", "--path", "new").status, 0);
    in_project("touch gone new/mine");
    expect_fields(act(client, "diff", "a"), "{'created': 0, 'modified': 0, 'deleted': 0}");
    expect_ok(sh(client, "rm new/f", ON_A));
    expect_fields(act(client, "apply", "a"), "{'created': 0, 'modified': 0, 'deleted': 1}");
}
