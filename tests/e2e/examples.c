/* What examples/ and mcp.json promise. These tests run from the top of the checkout. */
#include "images.h"

#define REQUESTS "examples/requests.jsonl"

static const char *checkout_file(const char *path)
{
    const char *text = get_file(path);

    cr_assert_not_null(text, "no %s: run the tests from the top of the checkout", path);
    return text;
}

TestSuite(examples, .timeout = 120);

/* Returns what the script printed. It must succeed, and leave the sample projects as they were.
 * `variable` is "NAME=value", or empty. */
static const char *run_example(const char *command, const char *variable)
{
    const char *before = scratch_path("before"), *out = scratch_path("out");

    host_shell("cp -R examples/projects '%s'", before);
    host_shell("env -i PATH=/usr/bin:/bin HOME='%s' CODECELL='%s' %s " PYTHON
               " -B examples/%s >'%s' "
               "|| { cat '%s' >&2; false; }",
               in_home(""), codecell_path(), variable, command, out, out);
    host_shell("diff -r examples/projects '%s' >&2", before);
    return get_file(out);
}

static void expect_in_order(const char *text, const char *const *parts)
{
    for (const char *rest = text; *parts; parts++) {
        rest = strstr(rest, *parts);
        cr_assert_not_null(rest, "no %s at its place in\n%s", *parts, text);
    }
}

Test(examples, the_exchange_shows_each_outcome)
{
    expect_in_order(run_example("exchange.py", ""),
                    LIST("execute_code", "28\n", "IndexError", "Read-only file system", "omitted",
                         "error: a needle\n", "status=timeout", "started\n"));
}

Test(examples, a_csv_is_explored_through_to_a_plot)
{
    const char *plot = scratch_path("plot.png");

    require_modules("pandas matplotlib");
    expect_in_order(run_example(fmt("explore_csv.py '%s'", plot), ""),
                    LIST("AttributeError", "32197.5", "created clean.csv", "image/png"));
    cr_expect(after_prefix(get_file(plot) ?: "", "\x89PNG"));
}

Test(examples, a_failing_suite_is_repaired)
{
    require_modules("pytest");
    expect_in_order(run_example("repair_tests.py", ""),
                    LIST("1 failed, 2 passed", "modified invoice.py", "3 passed"));
}

Test(examples, a_page_is_compared_before_and_after_a_change)
{
    require_program("chromium");
    require_modules("PIL");
    expect_in_order(run_example("web_page.py", ""),
                    LIST("Total: 42 euros", "modified style.css", "pixels, at 40,", "image/png"));
}

static void expect_the_race_to_be_settled(const char *variable)
{
    expect_in_order(run_example("race-fixes/race.py", variable),
                    LIST("the workspace: FAILED", "sort-a-copy: FAILED", "sort-in-place: FAILED",
                         "mean-of-middles: OK", "+    ordered = sorted(values)",
                         "Applied branch mean-of-middles", "the workspace: OK"));
}

Test(examples, the_race_is_settled_in_overlays)
{
    expect_the_race_to_be_settled("");
}

Test(examples, the_race_is_settled_in_copies)
{
    expect_the_race_to_be_settled("CODECELL_OVERLAY=off");
}

Test(examples, the_race_is_settled_in_pods)
{
    require_cluster();
    put_file(in_home(DEFAULT_PROFILE), get_file(getenv("TEST_PROFILE")));
    expect_the_race_to_be_settled("PATH=\"$PATH\" KUBECONFIG=\"$KUBECONFIG\"");
}

/* The reply to request `id` among lines of output. */
static const struct reply *reply_in(const char *output, int id)
{
    for (const char *end; (end = strchr(output, '\n')); output = end + 1) {
        const struct reply *reply = reply_parse(output, end - output);

        if (json_includes(reply->message, json_of(fmt("{'id': %d}", id))))
            return reply;
    }
    cr_assert_fail("no reply to request %d", id);
    return NULL;
}

static void expect_answers_to_the_requests(const char *output)
{
    cr_expect_not_null(json_at(reply_in(output, 1)->result, "tools/0/name"));
    expect_fields(reply_in(output, 2), "{'status': 'ok', 'result': '28'}");
    expect_fields(reply_in(output, 3), "{'error': {'type': 'IndexError'}}");
    expect_field_has(reply_in(output, 4), "stderr", "cannot touch");
    expect_field_has(reply_in(output, 5), "stdout", "error: a needle");
    expect_fields(reply_in(output, 6), "{'status': 'timeout'}");
}

Test(examples, the_requests_work_as_standard_input)
{
    struct cli_result result = cli_with(.input = checkout_file(REQUESTS));

    cr_expect_eq(result.status, 0, "%s", result.err);
    expect_answers_to_the_requests(result.out);
}

Test(examples, mcp_json_starts_the_server_in_a_built_checkout)
{
    const cJSON *entry = json_at(json_of(checkout_file("mcp.json")), "mcpServers/codecell"), *word;
    const char *command = json_get_string(entry, "command"), *out = scratch_path("out");

    cJSON_ArrayForEach(word, json_get(entry, "args"))
        command = fmt("%s '%s'", command, word->valuestring);
    host_shell("install -D '%s' '%s'", codecell_path(), in_workspace("build/codecell"));
    host_shell("(cd '%s' && env -i PATH=/usr/bin:/bin HOME='%s' %s) <" REQUESTS " >'%s'",
               in_workspace(""), in_home(""), command, out);
    expect_answers_to_the_requests(get_file(out));
}

Test(examples, client_entries_are_what_config_prints)
{
    static const char *const files[] = { "claude.json", "vscode.json", "cursor.json",
                                         "codex.toml",  "gemini.json", "opencode.json" };
    cleanup_free char *binary = realpath(codecell_path(), NULL);

    ARRAY_FOREACH(file, files) {
        const char *printed = cli("config", fmt("%.*s", (int)strcspn(*file, "."), *file)).out;
        const char *path = strstr(printed, binary);

        cr_assert_not_null(path, "%s", printed);
        cr_expect_str_eq(
            checkout_file(fmt("examples/clients/%s", *file)),
            fmt("%.*scodecell%s", (int)(path - printed), printed, path + strlen(binary)));
    }
}
