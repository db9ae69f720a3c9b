/* Installing from an index, which here is the test's own: it has tinypkg 1 and 2. */
#include "e2e/network_rig.h"

#define IMPORT "import tinypkg; tinypkg.VERSION"
#define PATIENTLY "{'timeout': 100}"

TestSuite(packages, .timeout = 120);

static void expect_success(struct client *client, const char *script)
{
    expect_fields(sh(client, script, PATIENTLY), "{'status': 'ok', 'files': null}");
}

static void expect_install_to_last(const char *command)
{
    struct client *client = serve_networked(.via_proxy = true);

    expect_notice(py(client, IMPORT, IN_SESSION), "pip install");
    expect_success(client, command);
    expect_fields(py(client, IMPORT, IN_SESSION), "{'result': '2'}");
    expect_fields(py(client, IMPORT), "{'result': '2'}");
    shut_down(client);
    expect_stdout(sh(serve_networked(), "tiny"), "tiny 2\n");
}

Test(packages, pip_installs_for_the_systems_python)
{
    require("python3 -m pip --version");
    expect_install_to_last("pip install tinypkg");
    cr_expect_neq(system("/usr/bin/python3 -c 'import tinypkg' 2>/dev/null"), 0);
}

Test(packages, pip_upgrades_over_the_projects_environment_and_leaves_it_alone)
{
    require("python3 -c 'import ensurepip'");
    host_shell("cd '%s' && /usr/bin/python3 -m venv .venv && .venv/bin/python -m pip install -q "
               "--no-index --disable-pip-version-check '%s'/simple/tinypkg/tinypkg-1-*",
               in_workspace(""), servers()->dir);
    struct client *client = serve_networked(.via_proxy = true);

    expect_success(client, "pip install --upgrade tinypkg");
    expect_fields(py(client, IMPORT), "{'result': '2'}");
    expect_stdout(sh(client, "tiny; pip uninstall -qy tinypkg; pip freeze", PATIENTLY), "tiny 2\n");
    in_project("[ \"$(.venv/bin/tiny)\" = 'tiny 1' ]");
}

Test(packages, pip_installs_over_an_environment_that_is_read_only)
{
    require("python3 -c 'import ensurepip'");
    host_shell("cd '%s' && /usr/bin/python3 -m venv .venv && .venv/bin/python -m pip install -q "
               "--no-index --disable-pip-version-check '%s'/simple/tinypkg/tinypkg-1-*",
               in_workspace(""), servers()->dir);
    struct client *client =
        serve_networked(.via_proxy = true, .profile = ", 'workspace': {'mode': 'read'}");

    expect_success(client, "pip install --upgrade tinypkg");
    expect_fields(py(client, IMPORT), "{'result': '2'}");
    expect_stdout(sh(client, "tiny; pip uninstall -qy tinypkg; tiny", PATIENTLY),
                  "tiny 2\ntiny 1\n");
}

Test(packages, pip_installs_for_a_project_whose_environment_has_none)
{
    require("python3 -m pip --version");
    host_shell("/usr/bin/python3 -m venv --without-pip '%s'", in_workspace(".venv"));
    expect_install_to_last("pip install tinypkg");
    expect_stdout(sh(serve_networked(), "python -m pip freeze", PATIENTLY), "tinypkg==2\n");
}

Test(packages, an_environment_that_code_makes_installs_into_itself)
{
    require("python3 -c 'import ensurepip'");
    host_shell("/usr/bin/python3 -m venv --without-pip '%s'", in_workspace(".venv"));
    expect_success(serve_networked(.via_proxy = true),
                   "python3 -m venv /tmp/v && /tmp/v/bin/pip install tinypkg && /tmp/v/bin/tiny && "
                   "! python3 -c 'import tinypkg'");
}

Test(packages, the_hint_for_a_missing_module_follows_the_profile)
{
    expect_notice(py(serve(), IMPORT), "--profile packages");
    expect_notice(py(serve(.flags = LIST("--profile", "packages")), IMPORT),
                  "Install a missing package with");
    expect_notice(py(serve(.flags = LIST("--profile", "strict")), IMPORT), "cannot run pip");
}

Test(packages, the_projects_own_module_gets_no_advice_to_install_it)
{
    struct client *client = serve();

    put_file(in_workspace("src/shop/__init__.py"), "");
    put_file(in_workspace("cart.py"), "");
    put_file(in_workspace("tests/uses.py"), "import cart");
    expect_notice(py(client, "import shop"), "PYTHONPATH=src:$PYTHONPATH ");
    expect_notice(sh(client, "python3 tests/uses.py"), "PYTHONPATH=.:$PYTHONPATH ");
    expect_notice(sh(client, "touch src/till.py; python3 -c 'import till'", "{'branch': 'b'}"),
                  "PYTHONPATH=src:$PYTHONPATH ");
    expect_ok(sh(client, "PYTHONPATH=. python3 tests/uses.py"));
    cr_expect_str_empty(notices_of(sh(client, "PYTHONPATH=src python3 -c 'import shop.till'")));
}

Test(packages, npm_installs)
{
    require_program("npm");
    expect_stdout(sh(serve_networked(.via_proxy = true),
                     "cd /tmp; npm install --silent --no-audit tinyjs && "
                     "npm install --silent --global tinyjs && node -p 'require(\"tinyjs\").n'",
                     PATIENTLY),
                  "7\n");
}
