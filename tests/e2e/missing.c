/* A program, a path or a port that the sandbox lacks gets one notice. */
#include "support/client.h"

TestSuite(missing, .timeout = 120);

static void expect_only_notice(const struct reply *reply, const char *part)
{
    expect_notice(reply, part);
    cr_expect_null(json_at(reply->fields, "notices/1"), "%s", reply->line);
}

Test(missing, a_program_however_it_was_started)
{
    struct client *client = serve();

    for (const char *const *code =
             LIST("no-such; no-such", "sh -c no-such", "env no-such",
                  "make -f <(printf 'a:\\n\\tno-such')",
                  "python3 -c 'import subprocess; subprocess.run(\"no-such\")'");
         *code; code++)
        expect_only_notice(sh(client, *code), "no-such is not on PATH, which is the one");
    expect_only_notice(sh(serve(.profile = "{'toolchains': false}"), "no-such"), "\"toolchains\"");
    expect_fields(sh(client, "echo 'cat: not found'; cat no-such"), "{'notices': null}");
}

Test(missing, a_path_is_explained_alike_whether_or_not_it_exists)
{
    struct client *client = serve();
    const char *code = "open(os.path.expanduser('~/My Data/a.csv'))";
    const char *before = notices_of(py(client, fmt("import os; %s", code)));

    expect_contains(before, fmt("%s is outside what the sandbox sees", in_home("My Data/a.csv")));
    expect_contains(before, fmt("`codecell allow --path '%s'`", in_home("My Data")));
    put_file(in_home("My Data/a.csv"), "");
    expect_text(notices_of(py(client, fmt("import os; %s", code))), before);

    expect_only_notice(sh(client, "cat /srv/a /srv/b"), "/srv/a is outside");
    expect_only_notice(sh(client, "python3 /srv/a.py"), "/srv/a.py is outside");
    expect_only_notice(sh(client, "cat ~/a.csv"), "\"mounts\"");
    expect_only_notice(sh(client, "cat /tmp/a"), "starts empty");
    expect_fields(sh(client, "cat /usr/no-such ./no-such"), "{'notices': null}");
}

Test(missing, a_directory_of_secrets_is_never_suggested)
{
    struct client *client = serve();

    for (const char *const *path = LIST("~/.ssh/id_ed25519", "/run/docker.sock"); *path; path++)
        expect_only_notice(sh(client, fmt("cat %s", *path)), "It may hold secrets");
}

Test(missing, a_symlink_out_of_the_workspace)
{
    in_project("mkdir in && ln -s in/data data && ln -s /srv/disk in/data");
    expect_only_notice(sh(serve(), "cat data/a.csv"),
                       "A symlink leads out of the workspace: /srv/disk/a.csv");
}

Test(missing, a_port)
{
    struct client *client = serve();
    int port = closed_port();

    expect_only_notice(sh(client, fmt("curl -sS http://localhost:%d/", port)),
                       fmt("`codecell allow localhost:%d`.", port));
    expect_only_notice(py(client,
                          fmt("import socket; socket.create_connection(('127.0.0.1', %d))", port),
                          IN_SESSION),
                       "this session");
}
