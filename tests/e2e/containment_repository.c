/* A server that was started in a subdirectory of a repository. */
#include "canaries.h"

TestSuite(containment_repository, .timeout = 120);

#define GIT "git -c user.name=test -c user.email=test@localhost -c init.defaultBranch=main"

static struct client *serve_in_package(const char *const *flags)
{
    put_canary(in_workspace("shared/lib.js"));
    put_file(in_workspace("apps/web/main.js"), "");
    put_file(in_workspace("dist/tracked.js"), "tracked\n");
    put_file(in_workspace(".gitignore"), "node_modules\ndist\n*.key\n");
    in_project("[ -d .git ] || { " GIT " init -q && git add -A && git add -f dist && " GIT
               " commit -qm first; }");
    return serve(.flags = flags,
                 .env = LIST(fmt("CLAUDE_PROJECT_DIR=%s", in_workspace("apps/web"))));
}

Test(containment_repository, the_rest_is_read_only)
{
    struct client *client = serve_in_package(NULL);

    expect_read_only(client, in_workspace("shared/lib.js"), NULL);
    expect_stdout(sh(client, "rm forged; echo 1 >main.js; git log --format=%s; git status --short"),
                  "first\n M main.js\n");
    expect_stdout(sh(client, "touch new; git status --short .", "{'branch': 'a'}"),
                  " M main.js\n?? new\n");
    expect_notice(sh(client, "touch ../../new"), "The rest of the repository is read-only");
}

Test(containment_repository, secrets_and_what_git_ignores_are_hidden_there)
{
    static const char *const hidden[] = { ".env",          "apps/api/.env.production",
                                          "deploy.key",    "apps/api/dist/a",
                                          "dist/built.js", "apps/vendor/a.key",
                                          "a.mine" };
    struct client *client = serve_in_package(NULL);

    shut_down(client);
    ARRAY_FOREACH(path, hidden)
        put_canary(in_workspace(*path));
    put_file(in_workspace("node_modules/a/dist/index.js"), "dependency\n");
    put_file(in_workspace("apps/web/own.key"), "own\n");
    put_file(in_home(".gitconfig"), "[includeIf \"gitdir:/\"]\npath = work.git\n");
    put_file(in_home("work.git"), "[core]\nexcludesFile = ~/excludes\n");
    put_file(in_home("excludes"), "*.mine\n");

    client = serve_in_package(NULL);
    ARRAY_FOREACH(path, hidden)
        expect_unreadable(client, in_workspace(*path), NULL);
    expect_stdout(sh(client, "cat own.key ../../{node_modules/a/dist/index.js,dist/tracked.js}"),
                  "own\ndependency\ntracked\n");
}

Test(containment_repository, so_is_what_comes_to_be_ignored_later)
{
    skip_if_nested("its sessions end then");

    struct client *client = serve_in_package(NULL);
    put_canary(in_workspace("shared/notes/private.txt"));
    expect_stdout(sh(client, "cat ../../shared/notes/private.txt", IN_SESSION), CANARY);
    put_file(in_workspace("shared/.gitignore"), "private.*\n");
    expect_unreadable(client, in_workspace("shared/notes/private.txt"), IN_SESSION);
    expect_unreadable(client, put_canary(in_workspace("new.key")), IN_SESSION);

    /* Code's own rules reach no further than its workspace. */
    expect_ok(sh(client, "echo '!*' >.gitignore"));
    expect_unreadable(client, in_workspace("new.key"), NULL);
}

Test(containment_repository, rules_that_are_too_many_to_follow_refuse_the_call)
{
    shut_down(serve_in_package(NULL));
    in_project("{ seq 3000; echo lib.js.map; } >shared/.gitignore");
    expect_text_has(sh(serve_in_package(NULL), "true"), "--workspace DIR");
}

Test(containment_repository, none_of_it_is_seen_with_an_explicit_workspace)
{
    expect_unreadable(serve_in_package(LIST("--workspace", in_workspace("apps/web"))),
                      in_workspace("shared/lib.js"), NULL);
}

Test(containment_repository, nor_is_one_that_holds_the_home)
{
    const char *notes = put_canary(in_home("notes"));

    put_file(in_home("app/a"), "");
    host_shell("cd '%s' && " GIT " init -q", in_home(""));
    expect_unreadable(serve(.env = LIST(fmt("CLAUDE_PROJECT_DIR=%s", in_home("app")),
                                        fmt("XDG_CONFIG_HOME=%s", scratch_path("config")))),
                      notes, NULL);
}
