/* Code calls the tools of other MCP servers. */
#include "e2e/bridge.h"

#define SUM IMPORT "print(tools.shop.add_up(a=2))"
#define SUMMED "{'sum': 3}\n"

TestSuite(bridge, .timeout = 120);

Test(bridge, a_result_is_its_structure_else_its_json_else_its_text_in_both_eras)
{
    static const char *const manners[] = { "legacy", "modern", "banner" };

    ARRAY_FOREACH(manner, manners)
        expect_stdout(py(serve(.profile = shop_profile("", tool_entry(*manner, ""))),
                         IMPORT "print(tools.shop.add_up(a=2, b=3), tools.shop.say(words='[1]')[0],"
                                " ascii(tools.shop.say(words='é\\n\\0')),"
                                " tools.shop.echo(from_='x', n=2**70))"),
                      "{'sum': 5} 1 '\\xe9\\n\\x00' {'from': 'x', 'n': 1180591620717411303424}\n");
}

Test(bridge, a_server_starts_on_first_use_and_only_once)
{
    struct client *client = serve_shop("");

    expect_contains(rpc(client, "tools/list", NULL)->line, "MCP servers shop: ");
    expect_stdout(py(client, IMPORT "print(dir(tools))"), "['shop']\n");
    expect_text(received(), "");

    const char *code = IMPORT "print(tools.shop.about()['pid'])";
    expect_stdout(py(client, code), field_text(py(client, code, IN_SESSION), "stdout"));
}

Test(bridge, help_and_find_tools_tell_what_the_schemas_say)
{
    struct client *client = serve_shop("");

    expect_lacks(rpc(client, "tools/list", NULL)->line, "add_up");

    const struct reply *help = py(client, IMPORT "help(tools.shop.add_up)");
    expect_field_has(help, "stdout", "add_up(*, a: int, b=1)");
    expect_field_has(help, "stdout", "The first.");
    expect_field_has(py(client, IMPORT "help(tools.shop)"), "stdout", "add_up, chatter");

    const struct reply *found = py(client, IMPORT "find_tools('numbers')");
    expect_field_has(found, "result", "tools.shop.add_up(a, b?)\nAdds two numbers.\na: {");
    expect_field_lacks(found, "result", "say");
    expect_field_has(py(client, IMPORT "find_tools()"), "result", "say(words): Says it back.");
    expect_field_has(py(client, IMPORT "find_tools('refund')"), "result", "may not be called");
}

Test(bridge, a_mistake_is_a_tool_error_that_says_where_to_look)
{
    struct client *client = serve_shop("");

    expect_text(error_of(client, "tools.shop.fail()", NULL), "no such order");
    expect_contains(error_of(client, "tools.shop.nothing()", NULL), "find_tools");
    expect_contains(error_of(client, "tools.store.say()", NULL), "The profile has [\"shop\"]");
    expect_field_has(py(client, IMPORT "tools.shop.say('hi')"), "error/message", "by name: words");
    expect_notice(py(serve(), "import codecell"), "mcp.servers");
}

Test(bridge, calls_go_side_by_side_from_threads_and_tasks)
{
    expect_stdout(py(serve_shop(""), IMPORT
                     "import asyncio, concurrent.futures as futures\n"
                     "meet = tools.shop.meet\n"
                     "with futures.ThreadPoolExecutor(4) as pool:\n"
                     "    print(max(pool.map(lambda _: meet(count=4), range(4))))\n"
                     "print(max(await asyncio.gather(*[meet(count=12) for _ in range(8)])))\n"
                     "print(await tools.shop.say.aio(words='hi'), await meet(count=0))"),
                  "4\n8\nhi 8\n");
}

Test(bridge, await_changes_no_calls_value_however_it_is_written)
{
    expect_stdout(py(serve_shop(""),
                     IMPORT "import asyncio, functools\n"
                            "say = tools.shop.say\n"
                            "x = say(words='a')\n"
                            "print(x + '!')\n"
                            "tasks = [say(words='b')]\n"
                            "for x in asyncio.as_completed(tasks): print(await x)\n"
                            "tasks = []\n"
                            "for words in 'cd': tasks.append(tools.shop.echo(words=words))\n"
                            "print(*(r['words'] for r in await asyncio.gather(*tasks)))\n"
                            "loud = functools.wraps(say)(lambda **named: say(**named).upper())\n"
                            "print(await loud(words='e'))\n"
                            "print(await asyncio.to_thread(lambda: asyncio.run(say(words='f'))))"),
                  "a!\nb\nc d\nE\nf\n");
}

Test(bridge, none_leaves_an_optional_argument_out)
{
    expect_stdout(py(serve_shop(""), IMPORT "print(tools.shop.add_up(a=1, b=None))\n"
                                            "print(tools.shop.echo(from_=None))"),
                  "{'sum': 2}\n{'from': None}\n");
}

Test(bridge, a_relative_script_is_refused_with_the_fix)
{
    const char *entry = "{'command': '" PYTHON "', 'args': ['src/server.py']}";

    expect_contains(error_of(serve(.profile = shop_profile("", entry)), "tools.shop.say()", NULL),
                    "src/server.py must be written in full");
}

Test(bridge, calls_beyond_those_in_flight_wait_their_turn)
{
    expect_stdout(py(serve_shop(""),
                     IMPORT "import asyncio\n"
                            "calls = [tools.shop.meet(count=32) for _ in range(600)]\n"
                            "print(max(await asyncio.gather(*calls)))"),
                  "32\n");
}

Test(bridge, bash_has_a_command)
{
    struct client *client = serve_shop("");

    expect_stdout(sh(client, "codecell-tool shop.add_up '{\"a\": 2}'\n"
                             "printf '\\357\\273\\277{\\r\\n\"words\": \"a\\\\tb\"}\\r\\n' | "
                             "codecell-tool shop.say -\n"
                             "codecell-tool --find numbers | head -1"),
                  "{\"sum\": 3}\na\tb\ntools.shop.add_up(a, b?)\n");
    expect_fields(sh(client, "codecell-tool shop.fail"),
                  "{'exit_code': 1, 'stdout': '', 'stderr': 'codecell-tool: no such order\\n'}");
    expect_field_has(sh(client, "codecell-tool shop.say words=1"), "stderr", "one JSON object");
    expect_fields(sh(client, "codecell-tool"), "{'exit_code': 2}");
    expect_stdout(
        sh(client,
           "codecell-tool shop.picture 2>&1 | sed 's/.* as //' | xargs head -c4 | tail -c3"),
        "PNG");
}

Test(bridge, javascript_has_them_too)
{
    require_program("node");

    struct client *client =
        serve(.profile = shop_profile("'extends': 'polyglot',", tool_entry("modern", "")));
    const char *code =
        "const sums = await Promise.all([1, 2].map((a) => tools.shop.add_up({ a })));\n"
        "console.log(sums, await tools.shop.fail().catch((e) => e instanceof ToolError))";

    expect_stdout(run_code(client, "javascript", (const char *[]){ code, NULL }),
                  "[ { sum: 2 }, { sum: 3 } ] true\n");
    expect_stdout(sh(client, "node -e 'require(\"codecell\").tools.shop.say({words: \"hi\"})"
                             ".then(console.log)'"),
                  "hi\n");
    cr_expect_leq(strlen(rpc(client, "tools/list", NULL)->line), 12 * KIB);
}

Test(bridge, an_image_is_shown_when_it_is_displayed_and_not_before)
{
    struct client *client = serve_shop("");

    cr_expect_eq(py(client, IMPORT "shot = tools.shop.picture()")->images, 0);
    cr_expect_eq(py(client, IMPORT "display(tools.shop.picture())")->images, 1);
    cr_expect_eq(py(client, IMPORT "tools.shop.picture()")->images, 1);
}

Test(bridge, it_works_under_strict)
{
    expect_stdout(
        py(serve(.profile = shop_profile("'extends': 'strict',", tool_entry("legacy", ""))), SUM),
        SUMMED);
}

Test(bridge, each_call_is_audited_and_a_lasting_effect_is_told)
{
    struct client *client = serve_shop(", 'tools': ['say', 'ref*']");
    const struct reply *run = sh(client, "for tool in say say refund fail; do\n"
                                         "    codecell-tool shop.$tool \"$([ $tool = say ] && echo "
                                         "'{\"words\": \"pri''vate\"}' || echo {})\"\n"
                                         "done");
    const char *shown = cli("log", field_text(run, "run")).out;

    expect_notice(run, "\"shop.refund\", whose effects undo may not take back");
    expect_lacks(notices_of(run), "say");
    expect_contains(shown, "shop.say (2)");
    expect_contains(shown, "shop.fail, refused (1)");
    expect_contains(cli("log", "--json").out, "\"tool\":\"shop.refund\",\"allowed\":true");
    expect_lacks(cli("log", "--json").out, "private");
}

Test(bridge, a_servers_own_requests_are_answered_and_its_new_tools_are_seen)
{
    expect_stdout(py(serve_shop(""), IMPORT "tools.shop.pester(); print(tools.shop.late())"),
                  "new\n");
    expect_contains(received(), "\"id\":\"p\",\"result\":{}");
    expect_contains(received(), "\"id\":\"r\",\"error\":{\"code\":-32601");
}

Test(bridge, an_entry_takes_variables_as_in_mcp_json)
{
    const char *entry = tool_entry("legacy", ", 'env': {'A': '${GIVEN}-${ABSENT:-usual}'}");

    expect_stdout(py(serve(.profile = shop_profile("", entry), .env = LIST("GIVEN=x")),
                     IMPORT "print(tools.shop.about()['env']['A'])"),
                  "x-usual\n");
    expect_contains(error_of(serve(.profile = shop_profile("", entry)), "tools.shop.about()", NULL),
                    "needs $GIVEN");

    const char *remote = json_text(shop_profile("", "{'type': 'http', 'url': 'https://a.test/'}"));
    expect_contains(cli("--profile", put_file(scratch_path("remote.json"), remote)).err,
                    "not a stdio server");
}

Test(bridge, doctor_says_which_servers_would_start)
{
    const char *profile =
        json_text(fmt("{'mcp': {'servers': {'shop': %s, 'bare': {}}}}", tool_entry("legacy", "")));
    struct cli_result result =
        cli("doctor", "--profile", put_file(scratch_path("p.json"), profile));

    cr_expect_eq(result.status, 1);
    expect_contains(result.out, "shop would run " PYTHON);
    expect_contains(result.out, "bare would not be started: its entry has no \"command\"");
    expect_text(received(), "");
}
