/* `codecell setup`, with no client installed. tests/agents has the real ones. */
#include "support/client.h"

#include <sys/stat.h>

#define GEMINI ".gemini/settings.json"
#define CLAUDE ".claude/settings.json"
#define CODEX ".codex/config.toml"
#define OPENCODE ".config/opencode/opencode.json"

static const char *const clients[] = {
    "claude", "codex", "gemini", "opencode", "vscode", "cursor"
};

TestSuite(setup, .timeout = 120);

static const char *settings(const char *name)
{
    return get_file(in_home(name)) ?: "(no file)";
}

static const char *all_settings(void)
{
    host_shell("cd '%s' && find . -path ./home/.local -prune -o -type f ! -name '[a-z]*std*' "
               "\\( -path './home/*' -o -path './my*' \\) -exec cksum {} + | sort >sums",
               scratch_dir());
    return get_file(scratch_path("sums"));
}

#define expect_setup(...)                                                                          \
    ({                                                                                             \
        struct cli_result result_ = cli("setup", __VA_ARGS__);                                     \
        cr_expect_eq(result_.status, 0, "%s", result_.err);                                        \
        result_.out;                                                                               \
    })

static void expect_json(const char *name, const char *wanted)
{
    cr_expect(json_includes(json_of(settings(name)), json_of(wanted)), "%s", settings(name));
}

Test(setup, twice_is_once_and_removal_leaves_nothing)
{
    in_workspace("");
    in_home("");

    const char *before = all_settings();
    ARRAY_FOREACH(client, clients) {
        for (const char *const *scope = LIST("--project", "--"); *scope; scope++) {
            expect_contains(expect_setup(*client, "--exclusive", *scope), "\"--client\"");

            const char *once = all_settings();
            cr_expect_str_neq(once, before);
            expect_contains(expect_setup(*client, "--exclusive", *scope), "already");
            expect_text(all_settings(), once);
            expect_contains(expect_setup(*client, "--remove", *scope), "no longer has");
            expect_text(all_settings(), before);
            expect_contains(expect_setup(*client, "--remove", *scope), "does not have");
        }
    }
}

Test(setup, the_entry_starts_a_server_with_the_options_given)
{
    put_file(in_workspace("p \"1\".json"), "{\"limits\": {\"timeout\": 7}}");
    expect_setup("claude", "--profile", "./p \"1\".json");

    const cJSON *entry = json_at(json_of(settings(".claude.json")), "mcpServers/codecell");
    cleanup_strv struct strv args = { 0 };
    json_get_strings(json_get(entry, "args"), &args);
    cr_expect_eq(access(json_get_string(entry, "command"), X_OK), 0);

    const char *tools =
        rpc(serve(.flags = (const char *const *)args.items), "tools/list", NULL)->line;
    expect_contains(tools, "Default: 7,");
    expect_contains(tools, "alwaysLoad");
    expect_json(CLAUDE, "{'permissions': {'allow': ['mcp__codecell'], 'deny': null, "
                        "'ask': ['Bash(*codecell allow *)']}}");
}

Test(setup, files_as_people_save_them_come_back_byte_for_byte)
{
    static const struct {
        const char *client, *file, *text;
    } cases[] = {
        { "gemini", GEMINI,
          "{\"theme\": \"dark\", \"mcpServers\": {\"other\": {\"command\": \"x\"}}}" },
        { "gemini", GEMINI,
          "\xef\xbb\xbf{\r\n\t// mine\r\n\t\"url\": \"http://a/*b*/\" // last\r\n}\r\n" },
        { "gemini", GEMINI, "{}" },
        { "opencode", OPENCODE "c",
          "{\n  \"mcp\": { /* none */ },\n  \"permission\": \"ask\",\n}\n" },
        { "opencode", OPENCODE,
          "{\"permission\": {\"bash\": {\n  \"ls *\": \"allow\" // safe\n}}}" },
        { "claude", CLAUDE,
          "{\n    \"permissions\": {\n        \"deny\": [\"Bash\"],\n        \"allow\": []\n    "
          "}\n}\n" },
        { "codex", CODEX,
          "# mine\nmodel = 'm' # why\n\n[features] # on\nshell_tool = true # too\n\n[[a.b]]\nc = "
          "1\n[[a.b]]\nc = 2\n" },
        { "codex", CODEX,
          "features.x = true\r\ntext = "
          "\"\"\"\r\n[mcp_servers.codecell]\r\n\"\"\"\r\n[mcp_servers]\r\nother.command = "
          "\"x\"\r\n" },
        { "codex", CODEX,
          "[mcp_servers.\"codecell\"]\ncommand = '/old/codecell'\nenv_vars = [\n  'MINE', # "
          "why\n]\n[mcp_servers.codecell.env]\nA = \"b\"\n" },
    };

    ARRAY_FOREACH(saved, cases) {
        put_file(in_home(saved->file), saved->text);
        expect_setup(saved->client);
        expect_setup(saved->client, "--exclusive");
        expect_contains(settings(saved->file), "codecell");
        if (streq(saved->file, CODEX))
            host_shell(PYTHON
                       " -c \"import tomllib; s = tomllib.load(open('%s', 'rb')); "
                       "assert s['mcp_servers']['codecell']['args'] == ['--client', 'codex']; "
                       "assert s['features']['shell_tool'] is False\"",
                       in_home(CODEX));
        expect_setup(saved->client, "--remove");
        expect_text(settings(saved->file), saved->text);
        unlink(in_home(saved->file));
    }
}

Test(setup, what_the_person_changes_afterwards_survives_removal)
{
    expect_setup("claude", "--exclusive");
    host_shell("sed -i 's/\"Bash\"$/\"Bash\", \"WebFetch\"/' '%s' && "
               "sed -i 's/\"--client\"/\"--text-only\", &/' '%s'",
               in_home(CLAUDE), in_home(".claude.json"));
    expect_setup("claude", "--remove");
    expect_json(CLAUDE, "{'permissions': {'deny': ['WebFetch'], 'allow': null, 'ask': null}}");
    expect_lacks(settings(".claude.json"), "codecell");
}

Test(setup, an_earlier_entry_keeps_its_options_and_comes_back)
{
    const char *before = json_text("{'mcpServers': {'codecell': {'command': '/old/codecell', "
                                   "'args': ['--profile', 'strict'], 'timeout': 5}}}");

    put_file(in_home(GEMINI), before);
    expect_contains(expect_setup("gemini"), "in place of \"/old/codecell\"");
    expect_setup("gemini", "--exclusive");
    expect_json(GEMINI, "{'mcpServers': {'codecell': {'timeout': 5, 'trust': true, "
                        "'args': ['--profile', 'strict', '--client', 'gemini']}}}");
    expect_setup("gemini", "--wait", "9");
    expect_json(GEMINI,
                "{'mcpServers': {'codecell': {'args': ['--wait', '9', '--client', 'gemini']}}}");

    expect_contains(expect_setup("gemini", "--remove"), "run this again");
    expect_text(settings(GEMINI), before);
    expect_setup("gemini", "--remove");
    expect_text(settings(GEMINI), "{}");
}

Test(setup, a_file_that_cannot_be_edited_is_left_alone_with_the_entry_printed)
{
    static const struct {
        const char *client, *file, *text, *cause;
    } cases[] = {
        { "gemini", GEMINI, "{\n\"a\": 1\n\"b\": 2}", "line 3 has a missing comma" },
        { "gemini", GEMINI, "\xff\xfe{}", "UTF-16" },
        { "gemini", GEMINI, "{\"mcpServers\": []}", "mcpServers is not an object" },
        { "gemini", GEMINI, "[]", "is not an object" },
        { "claude", CLAUDE, "{\"permissions\": {\"allow\": \"all\"}}", "is not a list" },
        { "codex", CODEX, "a = 1\nb = yes\n", "line 2 is not valid TOML" },
        { "codex", CODEX, "a = 1\na = 2\n", "line 2 repeats a key" },
        { "codex", CODEX, "mcp_servers = { a = { command = 'a' } }\n", "not a [table] of its own" },
    };

    ARRAY_FOREACH(saved, cases) {
        put_file(in_home(saved->file), saved->text);

        const char *before = all_settings();
        struct cli_result result = cli("setup", saved->client);
        cr_expect_eq(result.status, 125);
        expect_contains(result.err, saved->cause);
        expect_contains(result.out, "\"--client\"");
        expect_text(all_settings(), before);
        unlink(in_home(saved->file));
    }
}

Test(setup, bad_options_are_refused_before_anything_is_written)
{
    expect_contains(cli("setup", "emacs").err, "claude, codex");
    expect_contains(cli("setup", "gemini", "--profile", "strikt").err, "strict");
    expect_contains(cli("setup", "gemini", "--wait", "soon").err, "number of seconds");
    expect_contains(cli("setup", "gemini", "--project", "--workspace", "~").err, "not a project");
    cr_expect_not(exists(in_home(GEMINI)));
}

Test(setup, a_symlink_and_a_files_mode_are_kept)
{
    const char *real = put_file(scratch_path("dotfiles/gemini.json"), "{}\n");
    struct stat st;

    host_shell("mkdir '%s' && ln -s '%s' '%s' && chmod 640 '%s'", in_home(".gemini"), real,
               in_home(GEMINI), real);
    expect_setup("gemini");
    expect_contains(get_file(real), "codecell");
    cr_expect(stat(real, &st) == 0 && (st.st_mode & 0777) == 0640);
}

Test(setup, a_project_gets_no_approval_and_nothing_private)
{
    ARRAY_FOREACH(client, clients)
        cr_expect_eq(cli_with(.args = LIST("setup", *client, "--project", "--exclusive"),
                              .env = LIST("OTEL_SERVICE_NAME=private"))
                         .status,
                     0);
    in_project("[ $(grep -rl -e --client . | wc -l) = 6 ] && "
               "! grep -rE 'private|trust|approv|mcp__codecell|: \"allow\"|\"allow\":' .");
    host_shell("[ \"$(ls -A '%s')\" = .local ]", in_home(""));
}

Test(setup, variables_are_passed_on_by_name_and_no_secret_is_written)
{
    const char *profile = put_file(scratch_path("p.json"), "{\"env\": {\"pass\": [\"MY_TOKEN\"]}}");
    const char *const *env = LIST("MY_TOKEN=hunter2", "OTEL_EXPORTER_OTLP_HEADERS=k=hunter2",
                                  "HTTPS_PROXY=http://me:hunter2@proxy.test",
                                  "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318");

    ARRAY_FOREACH(client, clients)
        cli_with(.args = LIST("setup", *client, "--profile", profile), .env = env);
    for (const char *const *name =
             LIST("XDG_STATE_HOME", "VIRTUAL_ENV", "CARGO_HOME", "MY_TOKEN", "HTTPS_PROXY");
         *name; name++)
        expect_contains(settings(CODEX), fmt("\"%s\"", *name));
    expect_json(GEMINI, "{'mcpServers': {'codecell': {'env': {'MY_TOKEN': '$MY_TOKEN'}}}}");
    expect_contains(settings(".claude.json"), "\"http://127.0.0.1:4318\"");
    host_shell("! grep -r hunter2 '%s'", in_home(""));
}

Test(setup, exclusive_says_what_still_acts_outside)
{
    expect_contains(expect_setup("opencode", "--exclusive"), "still act outside the sandbox: read");
    expect_setup("opencode");
    expect_json(OPENCODE, "{'permission': {'bash': 'deny'}}");
    expect_contains(expect_setup("cursor", "--exclusive"), "No setting is known");
}

Test(setup, the_clients_own_command_and_directory_are_used)
{
    const char *const *env =
        LIST(fmt("PATH=%s:%s:/usr/bin:/bin", in_workspace(""), scratch_path("bin")),
             fmt("CODEX_HOME=%s", scratch_path("codex")));

    put_script(in_workspace("codex"), "touch planted");
    put_script(scratch_path("bin/codex"),
               fmt("echo \"$1 $2 $3\" >>'%s'; exit 1", scratch_path("ran")));
    expect_contains(cli_with(.args = LIST("setup", "codex"), .env = env).out, "which failed");
    expect_contains(get_file(scratch_path("codex/config.toml")), "[mcp_servers.codecell]");
    cli_with(.args = LIST("setup", "codex"), .env = env);
    cli_with(.args = LIST("setup", "codex", "--remove"), .env = env);
    expect_text(get_file(scratch_path("ran")), "mcp add codecell\nmcp remove codecell\n");
    expect_no_file("planted");
}

Test(setup, opencodes_last_rule_is_ours_and_none_is_loosened)
{
    put_file(in_home(OPENCODE), json_text("{'permission': {'bash': 'ask', '*': 'allow'}}"));
    expect_setup("opencode", "--exclusive");
    expect_text(json_get(json_of(settings(OPENCODE)), "permission")->child->prev->string, "bash*");
    expect_setup("opencode", "--remove");

    put_file(in_home(OPENCODE), json_text("{'permission': 'deny'}"));
    expect_setup("opencode");
    expect_lacks(settings(OPENCODE), "bash");
}

Test(setup, removal_without_a_record_says_if_the_shell_stays_off)
{
    expect_setup("claude", "--exclusive");
    expect_setup("gemini", "--exclusive");
    host_shell("rm -r '%s'", in_home(".local/state"));
    expect_contains(expect_setup("claude", "--remove"), "still turned off");
    expect_lacks(expect_setup("gemini", "--remove"), "still turned off");
    cr_expect_not(exists(in_home(".gemini/policies")));
}

Test(setup, a_wrapper_stays_and_an_entry_that_is_off_is_named)
{
    put_file(in_home(CODEX), "[mcp_servers.codecell]\ncommand = 'ssh'\nargs = ['big', 'codecell']\n"
                             "enabled = false\n");
    expect_contains(expect_setup("codex"), "switched off");
    expect_contains(settings(CODEX), "command = 'ssh'\nargs = ['big', 'codecell']\n");
}

Test(setup, what_the_person_does_with_our_files_is_kept)
{
    const char *rules = in_home(".codex/rules/codecell.rules"), *moved = scratch_path("moved");

    expect_setup("codex");
    host_shell("echo '# mine' >>'%s' && mv '%s' '%s' && ln -s '%s' '%s'", rules, in_home(CODEX),
               moved, moved, in_home(CODEX));
    expect_setup("codex");
    expect_setup("codex", "--remove");
    expect_contains(get_file(rules), "# mine");
    expect_text(settings(CODEX), "");
}

Test(setup, root_keeps_a_files_owner_and_others_write_all_or_nothing)
{
    const char *path = put_file(in_home(CLAUDE), "{}");
    struct stat st;

    if (geteuid() == 0) {
        cr_assert_eq(chown(path, 1234, 1234), 0);
        expect_setup("claude");
        cr_expect(stat(path, &st) == 0 && st.st_uid == 1234);
    } else {
        chmod(path, 0444);
        expect_contains(cli("setup", "claude").err, "Permission denied");
        cr_expect_not(exists(in_home(".claude.json")));
    }
}

Test(setup, removal_keeps_comments_and_the_project_and_prints_what_it_cannot_put_back)
{
    expect_setup("claude", "--project");
    expect_setup("claude", "--project", "--remove");
    host_shell("test -d '%s/my project'", scratch_dir());

    expect_setup("vscode", "--project");
    in_project("sed -i 's|\"servers\": {|& /* mine */|' .vscode/mcp.json");
    expect_setup("vscode", "--project", "--remove");
    expect_contains(get_file(in_workspace(".vscode/mcp.json")) ?: "", "/* mine */");

    put_file(in_home(OPENCODE), "{\"permission\": {\"bash\": {\"git push*\": \"deny\"}}}");
    expect_setup("opencode", "--exclusive");
    host_shell("mv '%1$s' '%1$sc'", in_home(OPENCODE));
    expect_contains(expect_setup("opencode", "--remove"), "{\"git push*\": \"deny\"}");
}

Test(setup, running_it_again_loosens_nothing_that_the_person_has_tightened)
{
    const char *rules = ".codex/rules/codecell.rules";

    expect_setup("codex");
    host_shell("sed -i s/prompt/forbidden/ '%s' && sed -i 's/\"approve\"/\"prompt\"/' '%s'",
               in_home(rules), in_home(CODEX));
    expect_setup("codex");
    expect_contains(settings(rules), "forbidden");
    expect_contains(settings(CODEX), "\"prompt\"");

    put_file(in_home(OPENCODE), "{\"permission\": {\"bash\": {\"*\": \"deny\"}}}");
    expect_setup("opencode");
    expect_lacks(settings(OPENCODE), "ask");
}

Test(setup, each_directory_of_settings_is_removed_from_alone)
{
    const char *setup =
        fmt("env -i PATH=/usr/bin:/bin HOME='%s' CLAUDE_CONFIG_DIR=\"$PWD/$dir\" '%s' setup claude",
            in_home(""), codecell_path());

    in_project(
        "for dir in work own; do %1$s --exclusive >/dev/null; done; %1$s --remove >/dev/null",
        setup);
    expect_contains(get_file(in_workspace("work/settings.json")) ?: "", "\"Bash\"");
    expect_no_file("own/settings.json");
}
