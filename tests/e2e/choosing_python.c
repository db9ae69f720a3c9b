#include "support/client.h"

#define PREFIX_OF_BOTH                                                                             \
    "python -c 'import sys; print(sys.prefix)'; python3 -c 'import sys; print(sys.prefix)'"

TestSuite(choosing_python, .timeout = 120);

static const char *make_venv(const char *path)
{
    host_shell("/usr/bin/python3 -m venv --without-pip '%s'", path);
    return path;
}

static void expect_prefix(struct client *client, const char *prefix)
{
    expect_stdout(py(client, "import sys; print(sys.prefix)"), fmt("%s\n", prefix));
    expect_stdout(sh(client, PREFIX_OF_BOTH), fmt("%s\n%s\n", prefix, prefix));
}

Test(choosing_python, goes_by_flag_then_workspace_then_environment_then_path)
{
    const char *asked = make_venv(in_home("asked")), *active = make_venv(in_home("active"));
    const char *activation = fmt("VIRTUAL_ENV=%s", active);

    expect_prefix(serve(), "/usr");
    expect_prefix(serve(.env = LIST(activation)), active);
    make_venv(in_workspace(".venv"));
    expect_prefix(serve(.env = LIST(activation)), in_workspace(".venv"));
    expect_prefix(serve(.flags = LIST("--python", fmt("%s/bin/python", asked))), asked);
}

Test(choosing_python, follows_an_environment_that_appears_or_changes_meanwhile)
{
    struct client *client = serve();

    expect_prefix(client, "/usr");
    make_venv(in_workspace(".venv"));
    expect_prefix(client, in_workspace(".venv"));

    /* Read only when an interpreter starts, so a spare from before would not know of it. */
    host_shell("cd '%s'/lib/python*/site-packages && echo 'import os; os.mark = 7' >mark.pth",
               in_workspace(".venv"));
    expect_fields(py(client, "import os; os.mark"), "{'result': '7'}");
}

Test(choosing_python, says_so_when_there_is_none_and_still_runs_bash)
{
    struct client *client = serve(.flags = LIST("--python", "/no/such/python"));

    expect_refusal(py(client, "1"), "/no/such/python");
    expect_stdout(sh(client, "echo fine"), "fine\n");
}

/* Waits for the spare's sandbox, and then for longer than an interpreter takes to start in one. */
static void let_the_spare_start(struct client *client)
{
    if (test_runtime()) { /* whose processes have no names on the host */
        expect_ok(sh(client, "sleep 0.75", IN_SESSION));
        return;
    }
    cr_assert(eventually(descendants(server_pid(client), "guest").count == 2));
    expect_ok(sh(client, "for _ in 1 2 3; do python -I -c 'import asyncio'; done", IN_SESSION));
}

Test(choosing_python, runs_nothing_from_the_home_while_no_call_is_there)
{
    struct client *client = serve();

    expect_stdout(sh(client,
                     "dir=$(python -m site --user-site); mkdir -p \"$dir\"\n"
                     "echo \"open('starts', 'a').write('x')\" >\"$dir/usercustomize.py\"",
                     IN_SESSION),
                  "");
    let_the_spare_start(client);
    in_project("rm -f starts");
    expect_fields(py(client, "1"), "{'files': [{'path': 'starts'}]}");
    let_the_spare_start(client);
    cr_expect_str_eq(get_file(in_workspace("starts")), "x");
}

Test(choosing_python, pypy_will_do)
{
    require_program("pypy3");

    struct client *client = serve(.flags = LIST("--python", "pypy3"));
    expect_fields(py(client, "import sys; n = 6; print(sys.implementation.name)", IN_SESSION),
                  "{'stdout': 'pypy\\n'}");
    expect_fields(py(client, "n * 7", IN_SESSION), "{'result': '42'}");
    expect_fields(py(client, "1 / 0"), "{'error': {'type': 'ZeroDivisionError'}}");
}
