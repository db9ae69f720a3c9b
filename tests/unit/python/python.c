/* The Pythons here are empty files in the layouts that installers make; none could be run. */
#include "python/python.h"

#include "base/path.h"
#include "support/scratch.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM "sys/bin/python3.11"
#define UV "home/.local/share/uv/python"
#define PYENV "home/.pyenv"

static struct python found;

/* Paths in this file are relative to the scratch directory. */
static void put(const char *path, const char *text)
{
    put_file(scratch_path(path), text);
}

static void put_link(const char *path, const char *target)
{
    cleanup_free char *dir = path_parent(path);

    cr_assert_eq(path_make_dirs(dir), 0);
    unlink(path);
    cr_assert_eq(symlink(target, path), 0);
}

static void put_program(const char *path)
{
    put(path, "");
    cr_assert_eq(chmod(path, 0755), 0);
}

static void install(const char *root, const char *version)
{
    put_program(fmt("%s/bin/python%s", root, version));
    put_link(fmt("%s/bin/python3", root), fmt("python%s", version));
    put_link(fmt("%s/bin/python", root), "python3");
    put(fmt("%s/lib/python%s/os.py", root, version), "");
}

static void make_venv(const char *root, const char *base_bin, const char *version)
{
    put(fmt("%s/pyvenv.cfg", root),
        fmt("home = %s\r\nversion = %s.1\r\n", scratch_path(base_bin), version));
    put_link(fmt("%s/bin/python", root), scratch_path(fmt("%s/python3", base_bin)));
    put(fmt("%s/lib/python%s/site-packages/a.py", root, version), "");
}

static void make_copied_venv(const char *root, const char *base_bin, const char *version)
{
    make_venv(root, base_bin, version);
    cr_assert_eq(unlink(fmt("%s/bin/python", root)), 0);
    put_program(fmt("%s/bin/python", root));
}

static void put_on_path(const char *dir)
{
    setenv("PATH", fmt("%s:%s", scratch_path(dir), scratch_path("sys/bin")), 1);
}

static void make_machine(void)
{
    cr_assert_eq(chdir(scratch_dir()), 0);
    clearenv();
    setenv("HOME", scratch_path("home"), 1);
    setenv("PATH", scratch_path("sys/bin"), 1);
    install("sys", "3.11");
    put("home/.ssh/key", "secret");
    put("home/work/README", "");
}

static void forget(void)
{
    python_done(&found);
}

TestSuite(python_find, .timeout = 120, .init = make_machine, .fini = forget);

static const char *relative(const char *path)
{
    return path_within(path, scratch_dir()) ?: path;
}

/* The path of what was found, or the error. */
static const char *find(const char *requested)
{
    struct error err;

    forget();
    if (python_find(requested, scratch_path("home/work"), &found, &err) < 0)
        return fmt("%s", err.text);
    return fmt("%s", relative(found.path));
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The prefixes, and the links with an @, in order. */
static void expect_exposed(const char *expected)
{
    cleanup_strv struct strv paths = { 0 };

    STRV_FOREACH(prefix, &found.prefixes)
        strv_add(&paths, relative(prefix));
    for (size_t i = 0; i < found.link_count; i++)
        strv_addf(&paths, "%s@", relative(found.links[i].path));
    if (paths.items)
        qsort(paths.items, paths.len, sizeof *paths.items, compare_strings);

    cleanup_free char *got = strv_join(&paths, " ");
    cr_expect_str_eq(got, expected, "%s\nis not: %s", got, expected);
}

static void expect_passed_over(const char *reason)
{
    cr_assert_str_eq(find(NULL), SYSTEM, "%s", reason);
    cr_expect(strstr(found.warning ?: "", reason), "%s\nlacks: %s", found.warning, reason);
    expect_exposed("sys");
}

static void remove_venv(void)
{
    cr_assert_eq(path_remove_tree(AT_FDCWD, "home/work/.venv"), 0);
}

Test(python_find, each_source_outranks_the_one_before)
{
    cr_expect_str_eq(find(NULL), SYSTEM);
    cr_expect(!found.environment && !found.warning);

    install("conda", "3.12");
    put("conda/conda-meta/history", "");
    setenv("CONDA_PREFIX", scratch_path("conda"), 1);
    cr_expect_str_eq(find(NULL), "conda/bin/python3.12");
    cr_expect(found.is_conda && streq(relative(found.environment), "conda"));

    make_venv("active", "sys/bin", "3.11");
    setenv("VIRTUAL_ENV", scratch_path("active"), 1);
    cr_expect_str_eq(find(NULL), "active/bin/python");
    expect_exposed("active sys");

    make_venv("home/work/.venv", "sys/bin", "3.11");
    cr_expect_str_eq(find(NULL), "home/work/.venv/bin/python");
    cr_expect_str_eq(relative(found.environment), "home/work/.venv");
    expect_exposed("sys");

    cr_expect_str_eq(find("python3.11"), SYSTEM);
    cr_expect_str_eq(find("active"), "active/bin/python");
    cr_expect_str_eq(find("~/../sys/bin/python"), SYSTEM);
}

Test(python_find, a_requested_one_has_no_fallback)
{
    install("old", "3.8");
    cr_expect(strstr(find("old/bin/python"), "older than Python 3.9"));
    cr_expect(strstr(find("gone/python"), "gone does not exist"));
    cr_expect(strstr(find("python4"), "no Python called python4"));
}

Test(python_find, old_pythons_and_wrappers_in_path_are_passed_over)
{
    install("old", "3.8");
    put_on_path("old/bin");
    expect_passed_over("older than Python 3.9");

    put_program("wrapper/bin/python3");
    put_on_path("wrapper/bin");
    expect_passed_over("no standard library");

    setenv("PATH", "sys/bin", 1);
    cr_expect(strstr(find(NULL), "no Python 3.9 or later was found"));
}

Test(python_find, links_to_a_base_are_recreated_not_mounted)
{
    install(UV "/cpython-3.12.4", "3.12");
    put_link(UV "/cpython-3.12", "cpython-3.12.4");
    put_link("home/.local/bin/python3", scratch_path(UV "/cpython-3.12/bin/python3.12"));
    put_on_path("home/.local/bin");
    cr_expect_str_eq(find(NULL), UV "/cpython-3.12.4/bin/python3.12");
    expect_exposed(UV "/cpython-3.12.4");

    make_venv("home/work/.venv", "home/.local/bin", "3.12");
    cr_expect_str_eq(find(NULL), "home/work/.venv/bin/python");
    expect_exposed("home/.local/bin/python3@ " UV "/cpython-3.12.4 " UV "/cpython-3.12@");

    make_copied_venv("home/work/.venv", UV "/cpython-3.12/bin", "3.12");
    cr_expect_str_eq(find(NULL), "home/work/.venv/bin/python");
    expect_exposed(UV "/cpython-3.12.4 " UV "/cpython-3.12@");
    cr_expect_str_eq(found.links[0].target, "cpython-3.12.4");
}

Test(python_find, a_broken_venv_falls_through_with_a_warning)
{
    make_venv("home/work/.venv", "gone\033/bin", "3.11");
    expect_passed_over("gone\\x1b does not exist");
    make_copied_venv("home/work/.venv", "gone/bin", "3.11");
    expect_passed_over("no longer in");
    remove_venv();
    make_venv("home/work/.venv", "sys/bin", "3.10");
    expect_passed_over("made for Python 3.10 but now leads to 3.11");
    put_link("home/work/.venv/bin/python", "python");
    expect_passed_over("too many symlinks");
}

Test(python_find, a_planted_config_mounts_nothing)
{
    static const char *const homes[] = { "home", "home/.ssh", "home/bin", "home/other/bin", "." };

    put_program("home/bin/python3");
    put_program("home/other/bin/python3");
    put_link("home/other/lib", scratch_path("sys/lib"));
    ARRAY_FOREACH(home, homes) {
        make_copied_venv("home/work/.venv", *home, "3.11");
        expect_passed_over(".venv/bin/python cannot be used");
    }

    put_link("home/work/.venv/bin/python", scratch_path(SYSTEM));
    put_link("home/shortcut", "other");
    put("home/work/.venv/pyvenv.cfg", fmt("home = %s\n", scratch_path("home/shortcut/bin")));
    cr_expect_str_eq(find(NULL), "home/work/.venv/bin/python");
    expect_exposed("sys");
}

Test(python_find, a_config_must_be_a_small_regular_file)
{
    static const char config[] = "home/work/.venv/pyvenv.cfg";

    make_venv("home/work/.venv", "sys/bin", "3.11");
    put(config, fmt("%100000s", ""));
    expect_passed_over("not a small, readable, regular file");
    put_link(config, scratch_path("home/.ssh/key"));
    expect_passed_over("not a small, readable, regular file");
    cr_assert(unlink(config) == 0 && mkfifo(config, 0600) == 0);
    expect_passed_over("not a small, readable, regular file");
}

Test(python_find, a_planted_link_mounts_nothing)
{
    make_venv("home/other/.venv", "sys/bin", "3.11");
    install("home/.local/state/codecell/home/py", "3.12");

    const char *const cases[][2] = {
        { scratch_path("home/.ssh/key"), "is not the bin/python of an installation" },
        { scratch_path("home/.ssh/../../" SYSTEM), "in the middle" },
        { fmt("/proc/self/cwd/%s", SYSTEM), "leads into /proc" },
        { scratch_path("home/.local/state/codecell/home/py/bin/python"), "leads into" },
    };
    make_venv("home/work/.venv", "sys/bin", "3.11");
    ARRAY_FOREACH(c, cases) {
        put_link("home/work/.venv/bin/python", (*c)[0]);
        expect_passed_over((*c)[1]);
    }

    remove_venv();
    put_link("home/work/.venv", "../other/.venv");
    expect_passed_over("name it with --python");
    cr_expect_str_eq(find("home/other/.venv"), "home/other/.venv/bin/python");
}

Test(python_find, a_general_directory_gives_up_only_pythons_own_files)
{
    static const char *const roots[] = { "home", "home/.local", "home/software", "pyproject" };

    put("pyproject/.git/HEAD", "");
    ARRAY_FOREACH(root, roots) {
        install(*root, "3.12");
        put(fmt("%s/lib/libpython3.12.so.1.0", *root), "");
        put(fmt("%s/lib/secret", *root), "");
        make_venv("home/work/.venv", fmt("%s/bin", *root), "3.12");
        cr_expect_str_eq(find(NULL), "home/work/.venv/bin/python");
        expect_exposed(
            fmt("%s/bin/python3.12 %s/bin/python3@ %s/lib/libpython3.12.so.1.0 %s/lib/python3.12",
                *root, *root, *root, *root));
    }
}

Test(python_find, what_lies_beside_an_installation_stays_out)
{
    install("home/miniforge", "3.12");
    put("home/miniforge/conda-meta/history", "");
    put("home/miniforge/.condarc", "token");
    put("home/miniforge/envs/other/a", "");
    put("home/miniforge/go/VERSION", "");
    put_link("home/miniforge/share", "../.ssh");
    cr_expect_str_eq(find("~/miniforge"), "home/miniforge/bin/python3.12");
    expect_exposed("home/miniforge/bin home/miniforge/conda-meta home/miniforge/go "
                   "home/miniforge/lib home/miniforge/share@");
}

Test(python_find, a_pixi_project_has_its_own)
{
    install("home/work/.pixi/envs/default", "3.12");
    put("home/work/.pixi/envs/default/conda-meta/history", "");
    cr_expect_str_eq(find(NULL), "home/work/.pixi/envs/default/bin/python3.12");
    cr_expect(found.is_conda);
}

Test(python_find, homebrew_brings_its_libraries)
{
    install(".linuxbrew/Cellar/python@3.12/3.12.4", "3.12");
    put_link(".linuxbrew/opt/python@3.12", "../Cellar/python@3.12/3.12.4");
    put(".linuxbrew/var/db", "");
    make_venv("home/work/.venv", ".linuxbrew/opt/python@3.12/bin", "3.12");
    cr_expect_str_eq(find(NULL), "home/work/.venv/bin/python");
    expect_exposed(".linuxbrew/Cellar .linuxbrew/opt");
}

static void install_pyenv(void)
{
    install(PYENV "/versions/3.10.2", "3.10");
    install(PYENV "/versions/3.12.9", "3.12");
    install(PYENV "/versions/3.12.10", "3.12");
    put_program(PYENV "/shims/python3");
    put_on_path(PYENV "/shims");
}

Test(python_find, pyenv_chooses_as_it_would_itself)
{
    install_pyenv();
    cr_expect_str_eq(find(NULL), SYSTEM);

    put("home/dotfiles/version", "3.10.2\n");
    put_link(PYENV "/version", "../dotfiles/version");
    cr_expect_str_eq(find(NULL), PYENV "/versions/3.10.2/bin/python3.10");

    put("home/.python-version", "# pinned\r\n3.7\r\n3.12\r\n");
    cr_expect_str_eq(find(NULL), PYENV "/versions/3.12.10/bin/python3.12");
    expect_exposed(PYENV "/versions/3.12.10");

    put("home/work/.python-version", "system\n");
    cr_expect_str_eq(find(NULL), SYSTEM);
    cr_expect_null(found.warning);

    setenv("PYENV_VERSION", "3.12.9:3.10.2", 1);
    cr_expect_str_eq(find(NULL), PYENV "/versions/3.12.9/bin/python3.12");
}

Test(python_find, a_pyenv_virtualenv_is_followed)
{
    install_pyenv();
    make_venv(PYENV "/versions/3.10.2/envs/tools", PYENV "/versions/3.10.2/bin", "3.10");
    put_link(PYENV "/versions/3.10.2/envs/tools/bin/python3", "python");
    put_link(PYENV "/versions/tools", "3.10.2/envs/tools");
    put("home/work/.python-version", "tools\n");
    cr_expect_str_eq(find(NULL), PYENV "/versions/3.10.2/envs/tools/bin/python3");
    expect_exposed(PYENV "/versions/3.10.2/bin " PYENV "/versions/3.10.2/envs/tools " PYENV
                         "/versions/3.10.2/lib");
}

Test(python_find, a_planted_version_names_only_what_is_installed)
{
    const char *const versions[] = { "../../other", "..", "3.1", scratch_path("home/other") };

    install_pyenv();
    install("home/other", "3.12");
    ARRAY_FOREACH(version, versions) {
        put("home/work/.python-version", *version);
        expect_passed_over("no python3 is installed");
    }
    put_link("home/work/.python-version", "../.ssh/key");
    cr_expect_str_eq(find(NULL), SYSTEM);
    cr_expect_null(found.warning);
}

Test(python_find, asdf_is_followed_and_other_shims_are_passed_over)
{
    install("home/.asdf/installs/python/3.13.1", "3.13");
    put_program("home/.asdf/shims/python3");
    put("home/.tool-versions", "python 3.13.1\n");
    put("home/work/.tool-versions", "nodejs 22\npython-launcher 1\n");
    put_on_path("home/.asdf/shims");
    cr_expect_str_eq(find(NULL), "home/.asdf/installs/python/3.13.1/bin/python3.13");

    put_program("mise/shims/python3");
    put_on_path("mise/shims");
    expect_passed_over("it is a shim");
}

Test(python_find, a_new_environment_or_package_is_noticed)
{
    find(NULL);
    put("home/work/result.csv", "");
    cr_expect(python_is_current(&found));
    make_venv("home/work/.venv", "sys/bin", "3.11");
    cr_expect_not(python_is_current(&found));

    find(NULL);
    cr_expect(python_is_current(&found));
    /* On a coarse clock the directory's time changes only with the next tick. */
    for (int i = 0; i < 100000 && python_is_current(&found); i++)
        put(fmt("home/work/.venv/lib/python3.11/site-packages/p%d.py", i), "");
    cr_expect_not(python_is_current(&found));
}
