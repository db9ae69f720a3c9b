/* A suite of its own, since no other test can run while a node is cut off. */
#include "e2e/images.h"

TestSuite(lost_node, .init = require_cluster, .timeout = 120);

Test(lost_node, the_call_is_answered_and_the_code_ends_by_itself)
{
    struct client *client =
        serve(.profile = "{'kubernetes': {'node_selector': {'kubernetes.io/hostname': 'node2'}}}");
    const char *mark = fmt("1%s", sleep_mark());
    int call = start_sh(client, fmt("echo >half; sleep %s", mark),
                        "{'session': 'a', 'timeout': 200, 'wait': 200}");

    cr_assert(eventually(is_sleeping(mark)));
    host_shell("$TEST_NODE cut node2");

    const struct reply *reply = await_reply(client, call);
    bool has_ended = eventually(!is_sleeping(mark)) || eventually(!is_sleeping(mark));
    host_shell("$TEST_NODE join node2");
    expect_fields(reply, "{'status': 'error', 'state_lost': true}");
    expect_notice(reply, "has not answered");
    expect_no_file("half");
    cr_expect(has_ended);
    cr_expect(eventually(!sandbox_exists(logged(reply, "sandbox"))));
}
