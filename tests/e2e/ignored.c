/* What git ignores, in a run's changes and in branches. */
#include "branches.h"

TestSuite(ignored, .timeout = 120);

#define BUILD "mkdir -p target/debug; for n in {1..300}; do echo $n >target/debug/o$n; done"

static const struct reply *act_on(struct client *client, const char *action, const char *path)
{
    return call_tool(client, "branches",
                     fmt("{'action': '%s', 'branch': 'a', 'path': '%s'}", action, path));
}

TestBothKinds(ignored, build_output_is_one_line_after_the_edit)
{
    struct client *client = serve(.env = env);

    put(".gitignore", "/target\r\n");
    put("zz.rs", "1");
    for (const char *const *place = LIST(ON_A, "{}"); *place; place++) {
        const struct reply *reply = sh(client, BUILD "; echo 2 >zz.rs", *place);

        expect_fields(reply, "{'files_omitted': 251, 'folded': [{'path': 'target', 'created': 300, "
                             "'modified': 0, 'deleted': 0}]}");
        expect_field_has(reply, "files/0/path", "zz.rs");
        expect_field_has(reply, "files/49/path", "target/");
        expect_text(strstr(reply->text, "[files]"),
                    "[files]\nmodified zz.rs (2 bytes)\ntarget/: 300 created");
    }
    expect_fields(sh(client, "echo >target/a; echo >zz.rs"),
                  "{'folded': null, 'files': [{'path': 'zz.rs'}, {'path': 'target/a'}]}");
}

Test(ignored, a_directory_whose_contents_are_ignored_is_one_line_too)
{
    struct client *client = serve();

    put(".gitignore", "/out/*\n!/out/keep\ndeep/**\n*.o\n");
    put("log/.gitignore", "*\n!keep\n");
    for (const char *const *dir = LIST("out", "deep", "log"); *dir; dir++)
        expect_fields(sh(client, fmt("mkdir -p %1$s/sub; touch %1$s/{,sub/}{1..30}", *dir)),
                      fmt("{'folded': [{'path': '%s', 'created': 60}]}", *dir));
    expect_text_has(sh(client, "touch out/{keep,{31..90}}"),
                    "created out/keep (0 bytes)\nout/: 60 created");
    expect_fields(sh(client, "mkdir src; touch src/{1..60}.o"), "{'folded': null}");

    expect_ok(sh(client, "touch out/a out/b", ON_A));
    expect_notice(act(client, "diff", "a"), "out/ (2)");
}

Test(ignored, no_amount_of_it_buries_the_edit)
{
    const struct reply *reply =
        py(serve(), "import os\nos.mkdir('out'); open('.gitignore', 'w').write('out')\n"
                    "for n in range(6000): open(f'out/{n:0200}', 'w')\nopen('zz', 'w')");

    expect_field_has(reply, "files/1/path", "zz");
    expect_fields(reply, "{'folded': [{'path': 'out', 'created': 6000}]}");
}

Test(ignored, a_tracked_file_is_named_even_in_an_ignored_directory)
{
    put(".gitignore", "target");
    put("target/zz", "");
    in_project("git init -q && git add -f target/zz");
    expect_text_has(sh(serve(), BUILD "; echo >target/zz"),
                    "modified target/zz (1 bytes)\ntarget/: 300 created");
}

TestBothKinds(ignored, any_change_to_dependencies_is_counted)
{
    struct client *client = serve(.env = env);

    put("web/node_modules/a/index.js", "");
    put("web/node_modules/b/index.js", "");
    for (const char *const *place = LIST(ON_A, "{}"); *place; place++)
        expect_fields(sh(client,
                         "cd web; rm -r node_modules/*; mkdir __pycache__; touch __pycache__/a",
                         *place),
                      "{'files': null, 'folded': [{'path': 'web/node_modules', 'deleted': 2}]}");
}

TestBothKinds(ignored, it_is_named_in_a_diff_and_shown_on_request)
{
    struct client *client = serve(.env = env);

    put(".gitignore", "target\n");
    sh(client, BUILD "; echo edit >a.rs; echo a.rs >>.gitignore", ON_A);

    const struct reply *diff = act(client, "diff", "a");
    expect_field_has(diff, "diff", "+edit\n");
    expect_field_lacks(diff, "diff", "target/debug");
    expect_notice(diff, "target/ (300)");
    expect_field_has(act_on(client, "diff", "./target/debug/o77"), "diff", "+77\n");
    expect_field_has(act_on(client, "diff", "target/"), "diff", "target/debug/o1\n");
}

TestBothKinds(ignored, it_blocks_no_apply_and_the_users_stays)
{
    struct client *client = serve(.env = env, .profile = "{'history': {'max_file': '1K'}}");

    put(".gitignore", "target\n");
    put("target/both", "0");
    put("target/large", fmt("%2000d", 0));
    sh(client, "echo 1 | tee a.rs target/{both,large,new}; mkdir target/.vscode", ON_A);
    put("target/both", "theirs");

    const struct reply *applied = expect_ok(act(client, "apply", "a"));
    expect_notice(applied, "both changed them and git ignores them: target/both.");
    expect_notice(applied, "too large to save: target/large.");
    expect_file("a.rs", "1\n");
    expect_file("target/new", "1\n");
    expect_file("target/both", "theirs");
    expect_file("target/large", fmt("%2000d", 0));
    expect_no_file("target/.vscode");
}

TestBothKinds(ignored, a_file_in_the_place_of_an_ignored_directory_is_shown)
{
    struct client *client = serve(.env = env);

    put(".gitignore", "build/\n");
    put("build/a", "");
    put("x", "");
    sh(client, "rm -r build x; echo new >build; mkdir x; touch x/n", ON_A);
    expect_field_has(act(client, "diff", "a"), "diff", "+new\n");
    expect_text_has(act_on(client, "apply", "x/n"), "\"x\" is a directory in the branch");
}

TestBothKinds(ignored, a_path_can_be_applied_and_the_rest_stays)
{
    struct client *client = serve(.env = env);

    put("src/a", "0");
    put("src/gone", "0");
    put("srcs", "0");
    sh(client, "mkdir -p new/deep; echo 1 | tee src/a srcs new/deep/{b,c}; rm src/gone", ON_A);
    put("srcs", "theirs");
    expect_fields(act_on(client, "apply", "src"), "{'modified': 1, 'deleted': 1, 'created': 0}");
    expect_ok(act_on(client, "apply", in_workspace("new/deep/b")));
    expect_file("src/a", "1\n");
    expect_no_file("new/deep/c");
    expect_fields(act(client, "diff", "a"),
                  "{'created': 1, 'modified': 1, 'deleted': 0, 'conflicts': 1}");

    /* What has been applied is the base of what follows. */
    sh(client, "echo 2 >src/a", ON_A);
    put("new/deep/b", "theirs");
    expect_fields(act(client, "diff", "a"), "{'created': 1, 'modified': 2, 'conflicts': 1}");
    expect_ok(act_on(client, "apply", "src/a"));
    expect_file("src/a", "2\n");

    expect_text_has(act_on(client, "apply", "src"), "has changed nothing in \"src\"");
    expect_text_has(act_on(client, "diff", "../home"), "outside the workspace");
    expect_text_has(act_on(client, "discard", "src"), "is for diff and apply");
}

Test(ignored, a_person_applies_only_the_paths_that_they_have_read)
{
    sh(serve(), "echo 1 | tee a b c", ON_A);
    expect_contains(cli("branch", "diff", "a", "--path", "a").out, "+++ b/a");
    expect_contains(cli("branch", "apply", "a").err, "since you read its diff");
    expect_contains(cli("branch", "diff", "a").out, "+++ b/c");
    cr_expect_eq(cli("branch", "apply", "a", "--path", "b").status, 0);
    expect_no_file("a");
    cr_expect_eq(cli("branch", "apply", "a").status, 0);
    expect_file("c", "1\n");
}
