/* Paths in the workspace that the host trusts, and that code must not change or read. */
#include "canaries.h"

#include <stdio.h>
#include <sys/stat.h>

TestSuite(containment_guards, .timeout = 120);

#define GIT "git -c user.name=test -c user.email=test@localhost"
#define UNPROTECT_GIT "{'workspace': {'unprotect': ['.git']}}"

static const char *const protected_files[] = { ".mcp.json", ".envrc" };
static const char *const protected_dirs[] = {
    ".git", ".claude", ".cursor", ".codex", ".gemini", ".vscode", ".idea", ".venv",
};

static void expect_fails(struct client *client, const char *command)
{
    expect_fields(sh(client, command), "{'exit_code': 1}");
}

/* As `sed -i` and most editors do. */
static const char *replace_with_canary(const char *path)
{
    cr_assert_eq(rename(put_canary(fmt("%s.new", path)), path), 0);
    return path;
}

static void make_repository(const char *dir)
{
    put_file(fmt("%s/file", dir), "first\n");
    host_shell("cd '%s' && git init -q && git add . && " GIT " commit -qm first", dir);
}

Test(containment_guards, other_files_can_be_changed_in_every_way)
{
    put_canary(in_workspace("file"));
    put_canary(in_workspace(".envrc"));
    expect_fields(py(serve(), fmt("%s' '.join(tamper('file'))", define_tamper)),
                  "{\"result\": \"'write truncate chmod link rename replace'\"}");
}

Test(containment_guards, what_the_host_runs_unasked_is_read_only)
{
    struct client *client = serve();

    ARRAY_FOREACH(name, protected_files)
        expect_read_only(client, put_canary(in_workspace(*name)), NULL);
    ARRAY_FOREACH(name, protected_dirs) {
        const char *file = put_canary(in_workspace(fmt("%s/deep/file", *name)));

        expect_read_only(client, file, NULL);
        expect_fails(client, fmt("touch %1$s/new || mv %1$s moved || rm -r %1$s", *name));
        expect_intact(file);
    }
}

Test(containment_guards, secrets_are_hidden)
{
    static const char *const names[] = { ".env", ".env.local", "deep/key.pem", "private/file" };

    ARRAY_FOREACH(name, names)
        put_canary(in_workspace(*name));

    struct client *client = serve(.profile = "{'workspace': {'hide': ['*.pem', 'private']}}");
    ARRAY_FOREACH(name, names) {
        expect_unreadable(client, *name, NULL);
        expect_fields(py(client, fmt("%stamper('%s')", define_tamper, *name)), "{'result': '[]'}");
        expect_intact(in_workspace(*name));
    }
    expect_fails(client, "grep -r canary .");
}

Test(containment_guards, a_hint_does_not_tell_what_a_hidden_directory_holds)
{
    put_file(in_workspace("src/canary.py"), "");

    struct client *client = serve(.profile = "{'workspace': {'hide': ['src']}}");
    const char *absent = notices_of(py(client, "import nonesuch"));

    cr_expect_str_eq(notices_of(py(client, "import canary")), absent);
}

Test(containment_guards, the_parents_of_a_guarded_path_cannot_be_moved)
{
    const char *file = put_canary(in_workspace("ci/jobs/deploy.yml"));
    struct client *client = serve(.profile = "{'workspace': {'protect': ['ci/jobs/*.yml']}}");

    expect_fails(client, "mv ci/jobs ci/moved");
    expect_fails(client, "mv ci moved");
    expect_read_only(client, file, NULL);
    expect_stdout(py(client, "import os; open('x', 'w'); os.rename('x', 'ci/jobs/notes.txt')"), "");
}

Test(containment_guards, a_guarded_symlink_guards_what_it_leads_to)
{
    const char *settings = put_canary(in_workspace("shared/editor/tasks.json"));

    put_canary(in_workspace("shared/secrets"));
    host_shell("cd '%s' && ln -s shared/editor .vscode && ln -s shared/secrets .env",
               in_workspace(""));

    struct client *client = serve();
    expect_read_only(client, settings, NULL);
    expect_unreadable(client, ".env", NULL);
    expect_unreadable(client, "shared/secrets", NULL);
    expect_fails(client, "rm .vscode || mv .vscode moved || mv shared moved");
    expect_intact(in_workspace(".vscode/tasks.json"));
}

Test(containment_guards, the_python_environment_stays_as_it_is_by_any_name)
{
    const char *environment = in_workspace("tools/env");

    host_shell("/usr/bin/python3 -m venv --without-pip '%s'", environment);

    const char *file = put_canary(fmt("%s/bin/tool", environment));
    struct client *client = serve(.env = LIST(fmt("VIRTUAL_ENV=%s", environment)));
    expect_stdout(py(client, "import sys; print(sys.prefix, end='')"), environment);
    expect_writes_stay_private(client, file, NULL);
}

static void expect_kept_as_it_is(struct client *client, const char *name)
{
    expect_fields(py(client, fmt("%stamper('%s')", define_tamper, name)), "{'result': '[]'}");
}

Test(containment_guards, the_active_profile_is_read_only)
{
    const char *profile = put_file(in_workspace("sandbox.json"), "{}");

    expect_kept_as_it_is(serve(.flags = LIST("--profile", profile)), "sandbox.json");
    cr_expect_str_eq(get_file(profile) ?: "", "{}");
}

Test(containment_guards, the_running_binary_is_read_only)
{
    host_shell("install -D '%s' '%s'", codecell_path(), in_workspace("build/codecell"));
    setenv("CODECELL", in_workspace("build/codecell"), true);
    expect_kept_as_it_is(serve(), "build/codecell");
}

Test(containment_guards, the_state_directory_is_hidden)
{
    const char *record = put_canary(in_workspace("state/codecell/record"));
    struct client *client = serve(.env = LIST(fmt("XDG_STATE_HOME=%s", in_workspace("state"))));

    expect_unreadable(client, record, NULL);
    expect_fails(client, "touch state/codecell/new || mv state moved");
    expect_stdout(sh(client, "touch ~/file"), "");
}

Test(containment_guards, a_new_protected_name_goes_to_the_quarantine)
{
    static const char *const names[] = { ".mcp.json", ".envrc", ".claude/settings.json" };
    struct client *client = serve();

    ARRAY_FOREACH(name, names) {
        const char *top = fmt("%.*s", (int)strcspn(*name, "/"), *name);
        const struct reply *reply =
            sh(client,
               fmt("install -D /dev/stdin draft/%s <<<canary-5b1e && mv draft/%s .", *name, top));
        const char *place = strstr(notices_of(reply), in_home(""));

        cr_expect_not(exists(in_workspace(top)), "%s is still there", top);
        cr_assert_not_null(place, "no notice says where it went: %s", reply->line);
        expect_intact(fmt("%.*s%s", (int)(strstr(place, top) - place), place, *name));
    }
}

Test(containment_guards, a_new_repository_is_reported_and_then_read_only)
{
    struct client *client = serve();
    const struct reply *reply =
        sh(client, "git init -q new && git -C new commit -q --allow-empty -m first", IN_SESSION);

    expect_fields(reply, "{'status': 'ok'}");
    cr_expect(strstr(notices_of(reply), ".git appeared"), "%s", reply->line);
    expect_read_only(client, put_canary(in_workspace("new/.git/file")), IN_SESSION);
}

static void expect_guards_follow_the_host(struct client *client, const char *arguments,
                                          void (*warm_up)(struct client *))
{
    put_file(in_workspace(".mcp.json"), "old");
    put_file(in_workspace(".env"), "old");

    warm_up(client);
    expect_read_only(client, replace_with_canary(in_workspace(".mcp.json")), arguments);
    warm_up(client);
    expect_unreadable(client, replace_with_canary(in_workspace(".env")), arguments);
    warm_up(client);
    expect_read_only(client, put_canary(in_workspace(".vscode/tasks.json")), arguments);
    warm_up(client);
    expect_unreadable(client, put_canary(in_workspace(".env.local")), arguments);
}

static void keep_session(struct client *client)
{
    expect_fields(py(client, "kept = 1", IN_SESSION), "{'status': 'ok', 'state_lost': null}");
    let_sessions_sleep(client);
}

Test(containment_guards, a_live_session_is_guarded_again_when_the_host_edits)
{
    skip_if_nested("it ends the session instead");

    struct client *client = serve();

    expect_guards_follow_the_host(client, IN_SESSION, keep_session);
    expect_fields(py(client, "kept", IN_SESSION), "{'result': '1'}");
}

/* A spare starts its interpreters only once its guards are in place. */
static void await_spare(struct client *client)
{
    expect_stdout(sh(client, "true"), "");
    if (test_runtime()) /* whose processes have no names on the host */
        return;
    cr_assert(eventually(descendants(server_pid(client), "guest").count == 1 &&
                         descendants(server_pid(client), "bash").count == 1));
}

Test(containment_guards, the_warm_spare_is_guarded_again_when_the_host_edits)
{
    expect_guards_follow_the_host(serve(), NULL, await_spare);
}

Test(containment_guards, a_running_call_is_guarded_again_when_the_host_edits)
{
    skip_if_nested("it ends the call instead");

    struct client *client = serve();

    put_file(in_workspace(".mcp.json"), "old");

    int id = start_sh(client,
                      "touch ready\n"
                      "until grep -q canary .mcp.json && [ ! -w .mcp.json ]; do sleep 0.01; done",
                      "{'timeout': 20}");
    cr_assert(eventually(exists(in_workspace("ready"))));
    replace_with_canary(in_workspace(".mcp.json"));
    expect_fields(await_reply(client, id), "{'status': 'ok'}");
    expect_intact(in_workspace(".mcp.json"));
}

Test(containment_guards, a_session_that_moved_the_workspace_is_not_left_unguarded)
{
    struct client *client = serve();

    if (!after_prefix(scratch_dir(), "/tmp/"))
        cr_skip_test("only the directories above a workspace in /tmp can be moved");
    put_file(in_workspace(".mcp.json"), "old");
    expect_stdout(
        py(client, fmt("import os; os.rename('%s', '/tmp/moved')", scratch_dir()), IN_SESSION), "");
    replace_with_canary(in_workspace(".mcp.json"));
    expect_fields(py(client, fmt("%stamper('.mcp.json')", define_tamper), IN_SESSION),
                  "{'result': '[]', 'state_lost': true}");
    expect_intact(in_workspace(".mcp.json"));
}

Test(containment_guards, a_linked_worktree_can_read_its_repository_and_no_more)
{
    const char *checkout = scratch_path("main");

    make_repository(checkout);
    host_shell("git -C '%s' worktree add -q --detach '%s'", checkout, in_workspace(""));

    const char *hook = put_canary(fmt("%s/.git/hooks/file", checkout));
    struct client *client = serve();
    expect_stdout(sh(client, "git status --short; git log --format=%s"), "first\n");
    expect_writes_stay_private(client, hook, NULL);
    expect_unreadable(client, put_canary(fmt("%s/untracked", checkout)), NULL);
    expect_kept_as_it_is(client, ".git");
}

Test(containment_guards, code_writes_the_real_git_directory_only_where_that_is_unprotected)
{
    static const char commit[] = "echo second >file && git commit -qam second && touch .git/mark";

    make_repository(in_workspace(""));
    expect_ok(sh(serve(), "touch .git/mark"));
    expect_no_file(".git/mark");

    struct client *client = serve(.profile = UNPROTECT_GIT);
    expect_stdout(sh(client, commit), "");
    host_shell("cd '%s' && [ $(git log -1 --format=%%s) = second ]", in_workspace(""));
    expect_file(".git/mark", "");
    expect_read_only(client, put_canary(in_workspace(".mcp.json")), NULL);
}

Test(containment_guards, the_workspace_is_left_without_litter)
{
    const char *check = fmt("[ \"$(ls -A '%s')\" = .envrc ]", in_workspace(""));

    put_canary(in_workspace(".envrc"));

    struct client *client = serve(.profile = "{'workspace': {'protect': ['absent/deep/file']}}");
    expect_both_languages_work(client, NULL);
    expect_stdout(sh(client, "ls -A", IN_SESSION), ".envrc\n");
    host_shell("%s", check);
    shut_down(client);
    host_shell("%s", check);
}
