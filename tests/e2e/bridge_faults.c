/* MCP servers that misbehave, and code that asks too much of them. */
#include "e2e/bridge.h"

#define CANCELLED "notifications/cancelled"

TestSuite(bridge_faults, .timeout = 120);

static void expect_it_works(struct client *client)
{
    expect_stdout(py(client, IMPORT "print(tools.shop.say(words='hi'))"), "hi\n");
}

Test(bridge_faults, a_timeout_cancels_downstream_and_keeps_the_session)
{
    struct client *client = serve_shop("");

    py(client, IMPORT "kept = tools.shop.say(words='1')", IN_SESSION);
    expect_fields(py(client, "tools.shop.hang()", "{'session': 'a', 'timeout': 1}"),
                  "{'status': 'timeout'}");
    cr_expect(eventually(strstr(received(), CANCELLED)));
    expect_fields(py(client, "kept", IN_SESSION), "{'result': '1'}");
}

Test(bridge_faults, a_cancellation_cancels_downstream_and_a_hang_delays_no_other_call)
{
    struct client *client = serve_shop("");
    int id = start_sh(client, "codecell-tool shop.hang");

    cr_assert(eventually(strstr(received(), "\"hang\"")));
    expect_it_works(client);
    expect_lacks(received(), CANCELLED);
    send_cancel(client, id);
    cr_expect(eventually(strstr(received(), CANCELLED)));
}

Test(bridge_faults, an_entrys_own_timeout_ends_the_call)
{
    expect_contains(error_of(serve_shop(", 'timeout': 200"), "tools.shop.hang()", NULL), "200 ms");
    cr_expect(eventually(strstr(received(), CANCELLED)));
}

Test(bridge_faults, a_server_that_dies_floods_or_says_too_much_is_started_again)
{
    struct client *client = serve_shop("");

    expect_contains(error_of(client, "tools.shop.die()", NULL), "exited with status 3");
    expect_it_works(client);
    expect_contains(error_of(client, "tools.shop.flood()", NULL), "floods");
    expect_it_works(client);
    expect_contains(error_of(client, "tools.shop.large(size=17 << 20)", NULL), "over 16M");
    expect_stdout(py(client, IMPORT "print(len(tools.shop.large(size=15 << 20)) >> 20)"), "15\n");
}

Test(bridge_faults, a_server_that_never_gets_going_says_how_and_delays_no_other)
{
    struct client *client =
        serve(.profile =
                  fmt("{'mcp': {'servers': {'mute': %s, 'junk': %s, 'endless': %s, 'shop': %s,"
                      " 'absent': {'command': 'no-such-program'}}}}",
                      tool_entry("mute", ""), tool_entry("junk", ""), tool_entry("endless", ""),
                      tool_entry("legacy", "")));
    int id = start_py(client, IMPORT "tools.mute.say()", "{'timeout': 60}");
    int other = start_py(client, IMPORT "tools.junk.say()", "{'timeout': 60}");

    expect_it_works(client);
    cr_expect_null(take_message(client, fmt("{'id': %d}", id)));
    expect_contains(error_of(client, "tools.endless.say()", NULL), "lists more than");
    expect_contains(error_of(client, "tools.absent.say()", NULL), "no-such-program is not on PATH");
    expect_field_has(await_reply(client, id), "error/message",
                     "did not list its tools within 20 s");
    expect_field_has(await_reply(client, other), "error/message", "not JSON-RPC");

    const struct reply *found = py(client, IMPORT "find_tools('numbers')");
    expect_field_has(found, "result", "tools.shop.add_up");
    expect_field_has(found, "result", "mute has yet to start");
}

Test(bridge_faults, a_stray_line_is_blamed_only_if_no_answer_follows)
{
    struct client *client = serve_shop("");

    expect_stdout(py(client, IMPORT "print(tools.shop.chatter(seconds=4))"), "xxxx\n");
    expect_contains(error_of(client, "tools.shop.chatter(seconds=600)", NULL), "not JSON-RPC");
}

Test(bridge_faults, a_server_that_stays_stuck_in_a_cancelled_call_is_started_again)
{
    struct client *client = serve(.profile = shop_profile("", tool_entry("serial", "")));

    expect_it_works(client);
    py(client, IMPORT "tools.shop.hang()", "{'timeout': 1}");
    expect_contains(error_of(client, "tools.shop.say(words='')", NULL), "has been stuck");
    expect_it_works(client);
}

Test(bridge_faults, late_answers_to_cancelled_calls_are_no_flood)
{
    expect_stdout(py(serve_shop(""), IMPORT
                     "import asyncio\n"
                     "pid = tools.shop.about()['pid']\n"
                     "calls = [tools.shop.chatter(seconds=2, size=12 << 20) for _ in range(3)]\n"
                     "try: await asyncio.wait_for(asyncio.gather(*calls), 1)\n"
                     "except asyncio.TimeoutError: print(tools.shop.chatter(seconds=4))\n"
                     "print(pid == tools.shop.about()['pid'])"),
                  "xxxx\nTrue\n");
}

Test(bridge_faults, an_error_without_an_id_reaches_the_only_call_in_full)
{
    const char *call = "tools.shop.reject(error={'message': 'x' * 1500 + '!', 'data': [7]})";

    expect_contains(error_of(serve_shop(""), call, NULL), "x! [7]");
}

Test(bridge_faults, requests_are_capped_in_size_and_number)
{
    struct client *client = serve_shop("");

    expect_contains(error_of(client, "tools.shop.say(words='x' * (5 << 20))", NULL), "may have 4M");
    expect_contains(error_of(client, "for _ in range(10001): dir(tools)", NULL), "10000 calls");
    expect_lacks(received(), "xxx");
    expect_it_works(client);
}

Test(bridge_faults, a_server_and_its_children_end_with_us_however_we_end)
{
    for (int is_killed = 0; is_killed < 2; is_killed++) {
        struct client *client = serve(.profile = shop_profile("", tool_entry("stubborn", "")));
        const char *printed = field_text(sh(client, "codecell-tool shop.about"), "stdout");
        pid_t pid = json_get(json_of(printed), "pid")->valueint;
        pid_t child = json_get(json_of(printed), "child")->valueint;

        cr_assert(is_alive(pid) && is_alive(child));
        (is_killed ? kill_server : shut_down)(client);
        cr_expect(eventually(!is_alive(pid) && !is_alive(child)));
    }
}
