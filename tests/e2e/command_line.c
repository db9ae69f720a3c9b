#include "base/version.h"
#include "support/client.h"

#include <sys/stat.h>

TestSuite(command_line, .timeout = 120);

static void expect_run(struct cli_result result, int status, const char *out)
{
    cr_expect_eq(result.status, status, "status %d: %s", result.status, result.err);
    cr_expect_str_eq(result.out, out);
}

static void expect_unable(struct cli_result result, const char *part)
{
    expect_run(result, 125, "");
    cr_expect(strstr(result.err, part), "wanted %s in %s", part, result.err);
}

Test(command_line, run_takes_code_from_a_flag_a_file_or_standard_input)
{
    put_file(in_workspace("job.py"), "\xef\xbb\xbfprint('a', end='')\r\n6 * 7\r\n");
    put_file(in_workspace("job.sh"), "echo $((6 * 7)); exit 3\n");

    expect_run(cli("run", "job.py"), 0, "a\n42\n");
    expect_run(cli("run", "job.sh"), 3, "42\n");
    expect_run(cli("run", "-lsh", "--code=echo hi"), 0, "hi\n");
    expect_run(cli_with(.args = LIST("run", "-"), .input = "print(1)"), 0, "1\n");
    expect_run(cli_with(.args = LIST("run", "-c", "int(input()) + 1"), .input = "41\n"), 0, "42\n");
}

Test(command_line, run_exits_as_the_code_did)
{
    struct cli_result failed = cli("run", "-c", "1 / 0");

    expect_run(failed, 1, "");
    cr_expect(strstr(failed.err, "ZeroDivisionError"));
    expect_run(cli("run", "-l", "bash", "-c", "kill -TERM $$"), 143, "");
    cr_expect(json_includes(json_of(cli("run", "--json", "-c", "6 * 7").out),
                            json_of("{'status': 'ok', 'result': '42'}")));
}

Test(command_line, run_that_times_out_prints_what_there_was)
{
    struct cli_result result;
    int seconds = 1;

    /* On a busy machine the time may be up before the code has begun. */
    do
        result = cli("run", "-l", "bash", "-t", fmt("%d", seconds), "-c", "echo so far; sleep 20");
    while (!*result.out && (seconds *= 2) <= 8);
    expect_run(result, 124, "so far\n");
}

Test(command_line, run_says_where_it_saved_an_image)
{
    static const char code[] =
        "import base64\n"
        "class Dot:\n"
        "    def _repr_png_(self):\n"
        "        return "
        "base64.b64decode('iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+"
        "kcQAAAABJRU5ErkJggg==')\n"
        "Dot()";
    const char *tmp = fmt("TMPDIR=%s", in_home(""));
    const cJSON *observation =
        json_of(cli_with(.args = LIST("run", "--json", "-c", code), .env = LIST(tmp)).out);

    cr_expect(after_prefix(get_file(cJSON_GetStringValue(json_at(observation, "images/0/path"))),
                           "\x89PNG"));
    cr_expect(strstr(cli_with(.args = LIST("run", "-c", code), .env = LIST(tmp)).err,
                     fmt("saved as %s", in_home("codecell-"))));
}

Test(command_line, mistakes_get_their_cause_and_a_fix)
{
    put_file(in_workspace("latin1.py"), "print('\xe9')");
    put_file(in_workspace("p.json"), "{\n\"limits\": {\"memroy\": \"1G\"}}");

    expect_unable(cli("rnu"), "Did you mean run?");
    expect_unable(cli("--profle", "strict"), "Did you mean --profile?");
    expect_unable(cli("--wait", "soon"), "seconds");
    expect_unable(cli("--workspace", "/no/such"), "/no/such");
    expect_unable(cli("run"), "-c CODE");
    expect_unable(cli("run", "-c"), "needs a value");
    expect_unable(cli("run", "missing.py"), "missing.py");
    expect_unable(cli("run", "latin1.py"), "UTF-8");
    expect_unable(cli("run", "-l", "cobol", "-c", "1"), "bash");
    expect_unable(cli("run", "-t", "-1", "-c", "1"), "seconds");
    expect_unable(cli("--profile", "p.json"), "p.json:2");
    expect_unable(cli("config", "emacs"), "claude");
}

Test(command_line, the_workspace_is_the_flag_then_the_variable_then_here)
{
    const char *variable = fmt("CLAUDE_PROJECT_DIR=%s", in_home("variable"));

    mkdir(in_home("flag"), 0755);
    mkdir(in_home("variable"), 0755);
    expect_stdout(sh(serve(), "pwd"), fmt("%s\n", in_workspace("")));
    expect_stdout(sh(serve(.env = LIST(variable)), "pwd"), fmt("%s\n", in_home("variable")));
    expect_stdout(sh(serve(.env = LIST(variable), .flags = LIST("--workspace", "~/flag")), "pwd"),
                  fmt("%s\n", in_home("flag")));
}

Test(command_line, finding_nothing_in_a_subdirectory_points_to_the_workspace)
{
    const char *const *commands[] = {
        LIST("stop"), LIST("log"), LIST("history"), LIST("undo", "r1"), LIST("branch", "list"),
    };
    const char *pointer = fmt("lies within the workspace %s.", in_workspace(""));

    in_project("mkdir -p src/deep");
    cr_expect_null(strstr(cli_with(.args = LIST("log"), .dir = "src").err, "lies within"));
    cr_assert_eq(cli("run", "-c", "1").status, 0);
    ARRAY_FOREACH(command, commands) {
        const char *said = cli_with(.args = *command, .dir = "src/deep").err;

        cr_expect(strstr(said, pointer), "%s: %s", **command, said);
        cr_expect_null(strstr(said, "Error:"), "%s", said);
        cr_expect_null(strstr(cli_with(.args = *command).err, "lies within"));
    }
    cr_expect_null(strstr(cli_with(.args = LIST("stop", "--workspace", "."), .dir = "src").err,
                          "lies within"));
}

Test(command_line, a_conflict_in_a_nested_workspace_does_not_point_to_the_outer)
{
    require_program("git");
    in_project("mkdir inner");
    cli("run", "-c", "1");

    const char *const *write = LIST("run", "--json", "-l", "bash", "-c", "echo 1 >f");
    const char *run = json_get_string(json_of(cli_with(.args = write, .dir = "inner").out), "run");
    put_file(in_workspace("inner/f"), "2");

    const char *said = cli_with(.args = LIST("undo", run), .dir = "inner").err;
    cr_expect(strstr(said, "edited since") && !strstr(said, "lies within"), "%s", said);
}

Test(command_line, help_and_version)
{
    expect_run(cli("--version"), 0, "codecell " CODECELL_VERSION "\n");
    cr_expect(strstr(cli("--help").out, "usage:"));
    cr_expect_str_eq(cli("run", "-h").out, cli("--help").out);
}

Test(command_line, config_repeats_the_options_with_absolute_paths)
{
    const cJSON *entry = json_at(json_of(cli("config", "claude", "--profile", "./p.json").out),
                                 "mcpServers/codecell");

    cr_expect_eq(access(json_get_string(entry, "command"), X_OK), 0);
    cr_expect(json_includes(entry,
                            json_of(fmt("{'args': ['--profile', '%s']}", in_workspace("p.json")))));
    cr_expect(strstr(cli("config", "codex").out, "args = [\"--text-only\"]"));
}

Test(command_line, profile_prints_one_that_reads_back_the_same)
{
    const char *printed = cli("profile", "strict").out;

    cr_expect(strstr(cli("profile").out, "strict"));
    put_file(in_workspace("copy.json"), printed);
    cr_expect_str_eq(cli("profile", "copy.json").out, printed);
}

Test(command_line, doctor_tries_each_protection_and_names_the_means)
{
    struct cli_result result =
        cli_with(.args = LIST("doctor", "--json"), .env = LIST("CODECELL_CGROUPS=off"));

    cr_expect_eq(result.status, 0, "%s", result.out);
    cr_expect(strstr(result.out, "{\"name\":\"memory\",\"ok\":true,\"means\":\"watchdog\""), "%s",
              result.out);
    result = cli("doctor", "--profile", "strict");
    cr_expect_eq(result.status, 0, "%s", result.out);
}

Test(command_line, doctor_fails_with_the_fix)
{
    struct cli_result result = cli_with(.args = LIST("doctor"), .env = LIST("PATH=/no/such"));

    cr_expect_eq(result.status, 1);
    cr_expect(strstr(result.out, "apt install bubblewrap"), "%s", result.out);
    cr_expect(strstr(cli("doctor", "--apparmor").out, "userns,"));
}

Test(command_line, run_passes_on_input_of_any_length_as_it_is_read)
{
    host_shell("cd '%s' && export HOME='%s' && "
               "head -c 40M /dev/zero | '%s' run -l bash -c 'wc -c' >../count && "
               "yes | '%s' run -l bash -c 'head -1' >>../count",
               in_workspace(""), in_home(""), codecell_path(), codecell_path());
    cr_expect_str_eq(get_file(scratch_path("count")), "41943040\ny\n");
}

Test(command_line, a_workspace_keeps_the_name_it_was_given_through_a_symlink)
{
    put_file(in_workspace("file"), "found");
    cr_assert_eq(symlink(in_workspace(""), scratch_path("link")), 0);

    struct client *client = serve(.flags = LIST("--workspace", scratch_path("link/")));
    expect_stdout(sh(client, fmt("cat '%s'", scratch_path("link/file"))), "found");
}

Test(command_line, mounts_that_could_not_do_as_they_say_are_refused)
{
    put_file(in_workspace("data/out/file"), "");

    expect_refusal(sh(serve(.profile = "{'mounts': [{'path': '/etc'}]}"), "true"), "its own");
    expect_refusal(sh(serve(.profile = "{'mounts': [{'path': 'my project/data'},"
                                       " {'path': 'my project/data/out', 'write': true}]}"),
                      "true"),
                   "at odds");
}

Test(command_line, output_that_cannot_be_written_is_a_failure)
{
    in_project("env -i PATH=/usr/bin:/bin HOME='%s' '%s' run -c 'print(1)' >/dev/full 2>../said; "
               "test $? = 125",
               in_home(""), codecell_path());
    expect_contains(get_file(scratch_path("said")), "cannot write the output");
}
