/* What is particular to the container runtime. */
#include "e2e/images.h"

TestSuite(engines, .init = require_engine, .timeout = 120);

Test(engines, a_commit_is_the_users_and_reaches_the_repository)
{
    put_file(in_home(".gitconfig"), "[user]\nname = A User\nemail = a@example.org\n");
    in_project("git init -q . && echo 1 >a");
    expect_ok(sh(serve(), "git add a && git commit -qm first"));
    in_project("[ \"$(git log --format='%%s by %%an')\" = 'first by A User' ]");
}

Test(engines, files_belong_to_whoever_owns_the_workspace)
{
    struct stat made, workspace;

    expect_stdout(sh(serve(), "echo >made; mkdir -p a/b; mv made a/b"), "");
    cr_assert(stat(in_workspace("a/b/made"), &made) == 0 &&
              stat(in_workspace(""), &workspace) == 0);
    cr_expect_eq(made.st_uid, workspace.st_uid);
}

Test(engines, names_that_mean_something_to_an_engine_stay_names)
{
    const char *dir = in_workspace("a,ro=false \"b\":c=é");

    put_file(fmt("%s/.env", dir), "secret");
    put_file(fmt("%s/x,y/.envrc", dir), "mine");
    expect_stdout(sh(serve(.flags = LIST("--workspace", dir)),
                     "cat .env; echo >>x,y/.envrc || echo refused; echo ok >made"),
                  "refused\n");
    expect_text(get_file(fmt("%s/made", dir)), "ok\n");
}

Test(engines, a_replaced_protected_file_is_guarded_again)
{
    const char *path = put_file(in_workspace(".mcp.json"), "old");
    struct client *client = serve();

    expect_stdout(sh(client, "kept=yes; sleep 0.1", IN_SESSION), "");
    cr_assert_eq(rename(put_file(in_workspace("next"), "new"), path), 0);
    expect_fields(sh(client, "echo x >>.mcp.json; echo \"[$kept]\"", IN_SESSION),
                  has_fixed_guards() ? "{'stdout': '[]\\n', 'state_lost': true}"
                                     : "{'stdout': '[yes]\\n', 'state_lost': null}");
    expect_file(".mcp.json", "new");
}

Test(engines, a_profiles_mounts_are_there)
{
    put_file(scratch_path("data/in"), "1");
    put_file(scratch_path("results/keep"), "");
    expect_stdout(
        sh(serve(.profile = fmt("{'mounts': [{'path': '%s'}, {'path': '%s', 'write': true}]}",
                                scratch_path("data"), scratch_path("results"))),
           "cd ..; cp data/in results; touch data/no || echo refused"),
        "refused\n");
    expect_text(get_file(scratch_path("results/in")), "1");
}

Test(engines, an_oci_runtime_is_passed_on)
{
    const char *profile = "{'container': {'oci_runtime': 'runsc'}}";

    expect_refusal(sh(serve(.profile = "{'container': {'oci_runtime': 'no-such-runtime'}}"), ":"),
                   geteuid() == 0 ? "chown -R" : "no-such-runtime");
    if (access("/usr/bin/runsc", X_OK) < 0 || (geteuid() != 0 && !has_fixed_guards()))
        cr_skip_test("needs runsc, and an engine that root runs");

    put_file(in_workspace("a/.envrc"), "mine");
    host_shell("[ $(id -u) != 0 ] || chown -R 54321:54321 '%s'", in_workspace(""));

    const struct reply *reply =
        sh(serve(.profile = profile), "mv a b; echo x >>a/.envrc; echo >made; cat /proc/version");
    expect_field_has(reply, "stdout", "Linux version");
    expect_field_lacks(reply, "stdout", fmt("%.40s", get_file("/proc/version")));
    expect_file("a/.envrc", "mine");
    expect_file("made", "\n");
}

Test(engines, a_file_that_code_keeps_open_is_its_own)
{
    struct client *client = serve(.profile = "{'limits': {'disk': '8M'}}");
    const struct reply *reply =
        py(client, "log = open('log', 'w', 1); log.write('1\\n')", IN_SESSION);

    expect_ok(call_tool(client, "history",
                        fmt("{'action': 'undo', 'run': '%s'}", field_text(reply, "run"))));
    expect_no_file("log");
    expect_fields(py(client,
                     "files = [open(f'f{n}', 'wb', 0) for n in range(4)]\n"
                     "for file in files: file.write(bytes(4 << 20))",
                     IN_SESSION),
                  "{'status': 'disk_limit'}");
}

Test(engines, doctor_only_warns_of_an_image_with_one_language)
{
    struct cli_result bash = cli("doctor", "--image", "localhost/codecell-bash:1");
    struct cli_result python = cli("doctor", "--image", "localhost/codecell-python:1");

    cr_expect_eq(bash.status, 0, "%s", bash.out);
    expect_contains(bash.out, "no python3");
    expect_contains(bash.out, "ok    disk");
    cr_expect_eq(python.status, 0, "%s", python.out);
    expect_contains(python.out, "no bash");
}
