#include "profile/profile.h"

#include "base/embedded.h"
#include "base/fd.h"
#include "profile/layer.h"
#include "support/scratch.h"
#include "support/text.h"

#include <criterion/criterion.h>
#include <sys/stat.h>

#define GIB ((uint64_t)1 << 30)

static struct profile *loaded;

static void enter_scratch(void)
{
    setenv("HOME", scratch_dir(), 1);
    unsetenv("XDG_CONFIG_HOME");
    cr_assert_eq(chdir(scratch_dir()), 0);
}

static void unload(void)
{
    profile_free(take_ptr(loaded));
}

TestSuite(profile, .timeout = 120, .init = enter_scratch, .fini = unload);

static const char *put(const char *name, const char *json)
{
    return put_file(scratch_path(name), requote(json, '\'', '"'));
}

static const char *put_named(const char *name, const char *json)
{
    return put(fmt(".config/codecell/profiles/%s.json", name), json);
}

/* Valid until the next call. */
static const struct profile *load(const char *name)
{
    struct error err;

    unload();
    cr_assert_eq(profile_load(name, &loaded, &err), 0, "%s", err.text);
    return loaded;
}

static const struct profile *load_text(const char *json)
{
    return load(put("p.json", json));
}

static void expect_refusal(const char *name, const char *words)
{
    struct profile *profile;
    struct error err;

    cr_assert_lt(profile_load(name, &profile, &err), 0, "expected: %s", words);
    cr_expect(strstr(requote(err.text, '"', '\''), words), "%s\nlacks: %s", err.text, words);
}

Test(profile, the_default_guards_the_workspace)
{
    const struct profile *p = load(NULL);

    cr_expect_str_eq(p->name, "default");
    cr_expect_eq(p->workspace.mode, WORKSPACE_WRITE);
    for (const char *const *name =
             (const char *const[]){ ".git", ".mcp.json", ".claude", ".cursor", ".codex", ".gemini",
                                    ".vscode", ".idea", ".envrc", ".venv", "opencode.json", NULL };
         *name; name++)
        cr_expect(strv_contains(&p->workspace.protect, *name), "%s", *name);
    cr_expect_str_eq(joined(&p->workspace.hide, " "), ".env .env.local");
    cr_expect(p->limits.timeout == 30 && p->limits.max_timeout == 3600 && p->limits.idle == 3600);
    cr_expect(p->limits.disk == 8 * GIB && p->limits.sessions == 16 && p->limits.sandboxes == 32);
    cr_expect(p->sandbox.subprocesses && p->sandbox.sockets && p->output.structured);
    cr_expect(p->output.max_chars == 20000 && !p->python.path && p->files.len == 0);
}

Test(profile, built_in_limits_grow_with_the_machine_and_a_users_do_not)
{
    uint64_t half = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 2 / MIB * MIB;
    unsigned cpus = sysconf(_SC_NPROCESSORS_ONLN);
    const struct limits *limits = &load("default")->limits;

    cr_expect_eq(limits->memory, MAX(half, 4 * GIB));
    cr_expect_eq(limits->cpus, MAX(cpus, 2));
    cr_expect_eq(limits->processes, MAX(256 * cpus, 512));
    cr_expect_eq(load("gpu")->limits.memory, MAX(half, 16 * GIB));

    limits =
        &load(put_file(scratch_path("p.json"), "{\"limits\": {\"memory\": \"1G\", \"cpus\": 1}}"))
             ->limits;
    cr_expect(limits->memory == GIB && limits->cpus == 1);
}

Test(profile, one_that_confines_closely_gets_no_toolchains_unless_it_asks)
{
    static const struct {
        const char *json;
        bool has_all;
    } cases[] = {
        { "{}", true },
        { "{'workspace': {'mode': 'read'}}", true },
        { "{'workspace': {'mode': 'none'}}", false },
        { "{'sandbox': {'sockets': false}}", false },
        { "{'sandbox': {'subprocesses': false}}", false },
        { "{'extends': 'strict', 'workspace': {'mode': 'write'}, 'sandbox': {'sockets': true, "
          "'subprocesses': true}}",
          false },
        { "{'workspace': {'mode': 'none'}, 'toolchains': true}", true },
    };

    ARRAY_FOREACH(c, cases)
        cr_expect_eq(
            load(put_file(scratch_path("p.json"), requote(c->json, '\'', '"')))->toolchains.are_all,
            c->has_all, "%s", c->json);
}

Test(profile, strict_takes_away_the_workspace_processes_and_sockets)
{
    const struct profile *p = load("strict");

    cr_expect_eq(p->workspace.mode, WORKSPACE_NONE);
    cr_expect(!p->sandbox.subprocesses && !p->sandbox.sockets);
}

Test(profile, objects_merge_and_lists_replace)
{
    put("base.json", "{'description': 'd', 'limits': {'cpus': 0.5}, 'mounts': [{'path': '/a'}],"
                     " 'env': {'set': {'A': '1', 'B': '2'}, 'pass': ['X']}}");
    const struct profile *p = load_text(
        "{'extends': 'base.json', 'limits': {'idle': 9}, 'mounts': [{'path': '/b', 'write': true}],"
        " 'env': {'set': {'B': '3', 'a': ''}, 'pass': ['Y']}}");

    cr_expect(p->limits.cpus == 0.5 && p->limits.idle == 9 && p->limits.timeout == 30);
    cr_expect_str_eq(joined(&p->env.set, " "), "A=1 B=3 a=");
    cr_expect_str_eq(joined(&p->env.pass, " "), "Y");
    cr_expect(p->mount_count == 1 && streq(p->mounts[0].path, "/b") && p->mounts[0].write);
    cr_expect_str_eq(joined(&p->files, " "),
                     fmt("%s %s", scratch_path("p.json"), scratch_path("base.json")));
    cr_expect_null(json_get(p->resolved, "description"));
}

Test(profile, only_unprotect_takes_a_pattern_away)
{
    const struct profile *p =
        load(put("base.json", "{'workspace': {'protect': [], 'hide': ['./keys/', '/a//b', 'keys'],"
                              " 'unprotect': ['.git/', '.env']}}"));

    cr_expect(strv_contains(&p->workspace.protect, ".envrc") &&
              !strv_contains(&p->workspace.protect, ".git"));
    cr_expect_str_eq(joined(&p->workspace.hide, " "), ".env.local keys a/b");
    cr_expect_str_eq(joined(&p->workspace.unprotect, " "), ".git .env");

    p = load_text("{'extends': './base.json', 'workspace': {'protect': ['.git']}}");
    cr_expect(strv_contains(&p->workspace.protect, ".git"));
    cr_expect_str_eq(joined(&p->workspace.unprotect, " "), ".env");
}

Test(profile, the_resolved_form_loads_as_itself)
{
    const struct profile *p = load_text(
        "{'extends': 'strict', 'version': 1, '$schema': 'x', 'mounts': [{'path': 'data'}],"
        " 'workspace': {'unprotect': ['.env', '.git'], 'protect': ['.env']}}");
    cleanup_json cJSON *first = cJSON_Duplicate(p->resolved, true);
    cleanup_free char *printed = json_print(first);

    p = load(put_file(scratch_path("elsewhere/again.json"), printed));
    cr_expect(cJSON_Compare(first, p->resolved, true));
    cr_expect(strv_contains(&p->workspace.protect, ".env") &&
              !strv_contains(&p->workspace.hide, ".env"));
}

Test(profile, paths_start_from_the_file_that_gives_them)
{
    put("team/base.json", "{'mounts': [{'path': '../data/'}, {'path': '~/sets'}], 'python': "
                          "{'path': 'env/bin/python'}}");
    const struct profile *p = load(put("mine/p.json", "{'extends': '../team/base.json'}"));

    cr_expect_str_eq(p->mounts[0].path, scratch_path("data"));
    cr_expect_str_eq(p->mounts[1].path, scratch_path("sets"));
    cr_expect_str_eq(p->python.path, scratch_path("team/env/bin/python"));
    cr_expect_str_eq(load_text("{'python': {'path': 'python3.12'}}")->python.path, "python3.12");
}

Test(profile, a_lower_maximum_lowers_the_inherited_timeout)
{
    cr_expect_eq(load_text("{'limits': {'max_timeout': 2.5}}")->limits.timeout, 2.5);
    cr_expect_eq(load_text("{'limits': {'max_timeout': 60}}")->limits.timeout, 30);
}

Test(profile, sizes_are_read_as_people_write_them)
{
    static const struct {
        const char *json;
        uint64_t bytes;
    } cases[] = {
        { "'512M'", GIB / 2 },   { "'1.5G'", 3 * GIB / 2 }, { "'4GiB'", 4 * GIB },
        { "'512 MB'", GIB / 2 }, { "'2g'", 2 * GIB },       { "'1T'", 1024 * GIB },
        { "1073741824", GIB },   { "'1073741824'", GIB },   { "'065536k'", GIB / 16 },
    };
    static const char *const bad[] = { "''",      "'G'",     "'-1G'", "'1,5G'",
                                       "'1e3M'",  "'0x10G'", "'1.G'", "'4 gigs'",
                                       "'9999T'", "-1",      "1e30" };

    ARRAY_FOREACH(c, cases)
        cr_expect_eq(load_text(fmt("{'limits': {'memory': %s}}", c->json))->limits.memory, c->bytes,
                     "%s", c->json);
    ARRAY_FOREACH(json, bad)
        expect_refusal(put("p.json", fmt("{'limits': {'disk': %s}}", *json)),
                       "limits.disk must be a size");
}

Test(profile, errors_name_the_file_the_line_and_the_cause)
{
    static const char *const cases[][2] = {
        { "{'limits': {\n'memroy': '1G'}}",
          ":2: unknown key 'memroy' in limits; did you mean 'memory'?" },
        { "{\r\n\r\n'memory': '1G'}",
          ":3: unknown key 'memory'; 'memory' belongs inside 'limits'" },
        { "{'limits.cpus': 1}", ":1: unknown key 'limits.cpus'; 'cpus' belongs inside 'limits'" },
        { "{'workspace': {'mounts': []}}",
          ":1: unknown key 'mounts' in workspace; 'mounts' belongs at the top level" },
        { "{'sandbox': {'colour': 1}}",
          ":1: unknown key 'colour' in sandbox; the keys are subprocesses, sockets" },
        { "{'env': {},\n'env': {}}", ":2: env is given twice" },
        { "{'limits': {'cpus': '2'}}", ":1: limits.cpus must be a number, not '2'" },
        { "{'limits': {'memory': 512}}",
          ":1: limits.memory must be at least '16M', not 512 bytes" },
        { "{'limits': {'max_timeout': 5,\n'timeout': 9}}",
          ":2: limits.timeout is 9 seconds, above" },
        { "{'output': {'max_chars': 499}}",
          ":1: output.max_chars must be at least 500 characters" },
        { "{'workspace': {'mode': 'rw'}}",
          ":1: workspace.mode must be 'write', 'read', 'none' or 'branch'" },
        { "{'workspace': {'hide': 'a'}}", ":1: workspace.hide must be a list, not 'a'" },
        { "{'workspace': {'hide': ['a',\n'b/../c']}}", ":2: workspace.hide has 'b/../c', but" },
        { "{'workspace': {'hide': ['~/.ssh']}}", ":1: workspace.hide has '~/.ssh', but" },
        { "{'workspace': {'hide': ['!a']}}", ":1: workspace.hide has '!a', but exceptions go in" },
        { "{'workspace': {'hide': ['a\\u0000']}}", ":1: workspace.hide[0] holds a NUL" },
        { "{'workspace': {'protect': ['./']}}",
          ":1: workspace.protect has './', which names nothing" },
        { "{'mounts': [\n{'write': true}]}", ":2: mounts[0] needs 'path'" },
        { "{'mounts': [{'path': ''}]}", ":1: mounts[0].path must not be empty" },
        { "{'mounts': [{'path': '$HOME/a'}]}", ":1: mounts.path is '$HOME/a', but" },
        { "{'env': {'set': {'A=B': ''}}}", ":1: a key in env.set must be a variable" },
        { "{'env': {'pass': ['AWS_*']}}", ":1: env.pass[0] must be a variable" },
        { "{'future': 1,\n'version': 2}", ":2: this profile is of version 2" },
        { "{\n'extends': 'strcit'}",
          ":2: there is no profile named 'strcit'; did you mean 'strict'?" },
        { "{\n'extends': 'gone.json'}", ":2: cannot read the profile" },
        { "{ // a comment\n'limits': {},,}", ":2:13: not valid JSON" },
        { "/* one\n two */ {'limits': {'memory': 1,},}", ":2: limits.memory" },
        { "[]", ":1: the top level must be an object, not a list" },
        { " \n", ": is empty" },
    };

    ARRAY_FOREACH(c, cases)
        expect_refusal(put("p.json", (*c)[0]), fmt("/p.json%s", (*c)[1]));
    expect_refusal(put("p.json", fmt("{'workspace': {'hide': ['%s/work/key']}}", scratch_dir())),
                   "starts at the workspace root");
}

static void put_utf16(const char *path, const uint16_t *units, bool big_endian)
{
    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);

    for (; *units; units++) {
        uint16_t unit = big_endian ? htobe16(*units) : htole16(*units);

        cr_assert_eq(write_all(fd, &unit, sizeof unit), 0);
    }
}

Test(profile, files_saved_on_windows_read_the_same)
{
    static const uint16_t units[] = u"\ufeff{\"env\":\r\n{\"set\": {\"A\": \"é😀\"}}}\r\n";

    cr_expect_str_eq(
        joined(&load_text("\xef\xbb\xbf{'env':\r\n{'set': {'A': 'é😀'}}}\r\n")->env.set, " "),
        "A=é😀");
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        put_utf16("p.json", units, big_endian);
        cr_expect_str_eq(joined(&load("p.json")->env.set, " "), "A=é😀");
    }
    put_utf16("p.json", units + 1, false);
    expect_refusal("p.json", "save it as UTF-8");
    put_utf16("p.json", (const uint16_t[]){ 0xfeff, 0xd800, '{', 0 }, false);
    expect_refusal("p.json", "cannot be read as UTF-16");
}

Test(profile, only_a_small_regular_file_is_read)
{
    cr_assert_eq(mkfifo("fifo.json", 0600), 0);
    expect_refusal("fifo.json", "is a pipe");
    expect_refusal("./", "is a directory");
    expect_refusal("gone.json", "No such file");
    expect_refusal(put("p.json", fmt("%*s", (int)LAYER_MAX_BYTES + 1, "{}")),
                   "larger than the limit of 256K");
}

Test(profile, extends_cannot_go_on_for_ever)
{
    put("b.json", "{'extends': './a.json'}");
    expect_refusal(put("a.json", "{'extends': 'b.json'}"), "b.json:1: 'extends' leads in a circle");

    put("0.json", "{}");
    for (int i = 1; i <= 16; i++)
        put(fmt("%d.json", i), fmt("{'extends': '%d.json'}", i - 1));
    cr_expect_eq(load("15.json")->files.len, 16);
    expect_refusal("16.json", "more than 16 files");
}

Test(profile, a_users_profile_builds_on_the_built_in_one_of_its_name)
{
    put_named("strict", "{'limits': {'cpus': 1}}");
    put_named("default", "{'extends': 'team'}");
    put_named("team", "{'mounts': [{'path': '/data'}]}");

    cr_expect_eq(load(NULL)->mount_count, 1);
    cr_expect_eq(load("team")->mount_count, 1);
    cr_expect_eq(load_text("{}")->mount_count, 1);

    const struct profile *p = load("strict");
    cr_expect(p->limits.cpus == 1 && p->workspace.mode == WORKSPACE_NONE && p->mount_count == 0);
}

Test(profile, a_name_is_never_looked_up_in_the_working_directory)
{
    put("default.json", "broken");
    put("mine.json", "{}");
    cr_expect_eq(load("default")->files.len, 0);
    expect_refusal("mine", "there is no profile named 'mine'; give one of");
}

Test(profile, the_default_is_valid_and_normal_as_it_stands)
{
    const struct embedded *file = embedded_find("profiles/default.json");
    cleanup_json cJSON *as_it_stands = json_embedded(file->path);
    cleanup(layer_done) struct layer layer = { 0 };
    struct error err;

    cr_assert_eq(layer_parse(&layer, file->path, file->text, file->len, &err), 0, "%s", err.text);
    cr_expect(cJSON_Compare(layer.json, as_it_stands, true));
}

Test(profile, the_list_has_built_in_ones_first_and_each_loads)
{
    cleanup_strv struct strv names = { 0 };

    put_named("strict", "{}");
    put_named("b", "{}");
    put_named("a", "{}");
    put(".config/codecell/profiles/notes.txt", "");
    profile_list(&names);
    cr_expect(ends_with(joined(&names, " "), " strict a b"), "%s", joined(&names, " "));
    STRV_FOREACH(name, &names)
        cr_expect_str_eq(load(name)->name, name);
}
