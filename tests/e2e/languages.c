/* Languages that a profile adds. */
#include "support/client.h"

TestSuite(languages, .timeout = 120);

#define run_as(client, language, ...) run_code(client, language, (const char *[2]){ __VA_ARGS__ })

#define OWN_LANGUAGES                                                                              \
    "{'languages': {'echo': {'command': ['cat']},"                                                 \
    " 'lines': {'command': ['grep', '-Hc', '', '{file}', '-'], 'suffix': '.txt'},"                 \
    " 'cobol': {'command': ['no-such-program'], 'aliases': ['cbl']}}}"

static struct client *polyglot_with(const char *program)
{
    require_program(program);
    return serve(.flags = LIST("--profile", "polyglot"));
}

static void expect_listed(struct client *client, const char *wanted)
{
    const struct reply *tools = rpc(client, "tools/list", NULL);
    const cJSON *listed = json_at(tools->result, "tools/0/inputSchema/properties/language/enum");

    cr_expect(json_includes(listed, json_of(wanted)), "%s", tools->line);
    cr_expect_null(strstr(tools->line, "x-unavailable"));
}

Test(languages, javascript_reads_its_input_and_changes_files)
{
    const struct reply *reply =
        run_as(polyglot_with("node"), "javascript",
               "const fs = require('fs'), path = 'out.txt';\n"
               "fs.writeFileSync(path, fs.readFileSync(0)); console.log(require.main === module)",
               "{'stdin': 'abc'}");

    expect_stdout(reply, "true\n");
    expect_fields(reply, "{'files': [{'path': 'out.txt', 'change': 'created', 'bytes': 3}]}");
}

Test(languages, javascript_finds_the_workspaces_modules_by_require_or_import)
{
    struct client *client = polyglot_with("node");

    put_file(in_workspace("node_modules/six/index.js"), "module.exports = 6");
    put_file(in_workspace("seven.mjs"), "export default 7");
    expect_stdout(run_as(client, "js", "console.log(require('six'))"), "6\n");
    expect_stdout(run_as(client, "node",
                         "import six from 'six'; import fs from 'fs';\n"
                         "const seven = await import('./seven.mjs');\n"
                         "console.log(six * seven.default, `${fs.readFileSync(0)}`)",
                         "{'stdin': 'in'}"),
                  "42 in\n");
    expect_stdout(run_as(client, "js", "console.log(await require('six'))"), "6\n");
    expect_fields(run_as(client, "js", "await 0; process.exit(3)"), "{'exit_code': 3}");
}

Test(languages, a_timeout_ends_a_script_and_spares_the_session)
{
    struct client *client = polyglot_with("node");

    sh(client, "mkdir sub; cd sub; export SHADE=teal", IN_SESSION);
    expect_fields(run_as(client, "js", "await 0; for (;;);", "{'session': 'a', 'timeout': 1}"),
                  "{'status': 'timeout'}");
    expect_stdout(
        run_as(client, "js", "console.log(process.env.SHADE, process.cwd().slice(-4))", IN_SESSION),
        "teal /sub\n");
}

Test(languages, sql_prints_tables_and_stops_at_an_error)
{
    struct client *client = polyglot_with("sqlite3");
    const struct reply *reply = run_as(client, "sql", "select 42 as n;\nselect x;\nselect 43;");

    expect_fields(reply, "{'status': 'error', 'stdout': 'n \\n--\\n42\\n'}");
    expect_field_has(reply, "stderr", "no such column: x");
    expect_fields(run_as(client, "sqlite",
                         ".open a.db\ncreate table t(a);\n"
                         ".import /dev/stdin t",
                         "{'stdin': '5\\n6\\n'}"),
                  "{'status': 'ok', 'files': [{'path': 'a.db', 'change': 'created'}]}");
    expect_field_has(run_as(client, "sql", ".open a.db\nselect sum(a) from t;"), "stdout", "11");
}

Test(languages, the_command_line_goes_by_the_suffix_and_the_log_names_the_language)
{
    const char *profile = put_file(scratch_path("own.json"), json_text(OWN_LANGUAGES));

    put_file(in_workspace("two.txt"), "a\nb\n");
    cr_expect_not_null(strstr(cli("run", "--profile", profile, "two.txt").out, "code.txt:2\n"));
    cr_expect_not_null(strstr(cli("log", "--json").out, "\"language\":\"lines\""));
}

Test(languages, a_profiles_own_gets_the_file_last_or_in_its_place)
{
    struct client *client = serve(.profile = OWN_LANGUAGES);

    expect_stdout(run_as(client, "echo", "$(exit) 'é\"\n"), "$(exit) 'é\"\n");
    expect_stdout(run_as(client, "lines", "a\nb\n", "{'stdin': 'c\\n'}"),
                  "/run/code.txt:2\n(standard input):1\n");
}

Test(languages, one_that_is_not_installed_is_unlisted_and_refused_with_the_fix)
{
    struct client *client = serve(.profile = OWN_LANGUAGES);

    expect_listed(client, "['python', 'bash', 'echo', 'lines']");
    expect_refusal(run_as(client, "cobol", "x"), "no-such-program is not installed");
    expect_refusal(run_as(client, "cbl", "x"), "install it");
}

Test(languages, none_runs_without_subprocesses)
{
    struct client *client =
        serve(.profile = "{'extends': 'strict', 'languages': {'echo': {'command': ['cat']}}}");

    expect_listed(client, "['python']");
    expect_refusal(run_as(client, "echo", "x"), "allows no subprocesses");
}

Test(languages, polyglots_tools_are_listed_within_12_kb)
{
    cr_expect_leq(strlen(rpc(polyglot_with("node"), "tools/list", NULL)->line), 12 * KIB);
}
