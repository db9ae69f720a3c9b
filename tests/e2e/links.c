/* What the static guest carries over its stream, in a container, a pod or a microVM. */
#include "e2e/bridge.h"
#include "e2e/images.h"
#include "e2e/network_rig.h"
#include "e2e/publishing.h"

static void require_static_guest(void)
{
    if (!getenv("TEST_PROFILE"))
        cr_skip_test("needs tests/runtimes/with");
}

TestSuite(links, .init = require_static_guest, .timeout = 120);

Test(links, connections_go_both_ways_at_once_and_whole)
{
    int port = free_port();
    struct client *client = serve_networked(.network = fmt(", 'publish': [%d]", port));

    host_shell("head -c 30M /dev/urandom >'%s/big'", servers()->dir);
    expect_stdout(sh(client,
                     "for n in $(seq 8); do curl -fsS 127.0.0.1:$WEB/big | cksum & done | sort -u;"
                     "curl -fsS --noproxy '' -o big 127.0.0.1:$WEB/big",
                     IN_SESSION),
                  output_of(fmt("cksum <'%s/big'", servers()->dir)));
    expect_notice(sh(client, "curl -s http://unlisted.test", IN_SESSION),
                  "codecell allow unlisted.test");
    expect_notice(start_site(client, port, "127.0.0.1"), "is published");
    host_shell("curl -fsS --noproxy '*' localhost:%d/big | cmp - '%s/big'", port, servers()->dir);
}

Test(links, code_calls_the_tools_of_other_servers)
{
    struct client *client = serve_shop("");

    expect_stdout(py(client, IMPORT "print(tools.shop.add_up(a=2))", IN_SESSION), "{'sum': 3}\n");
    expect_stdout(sh(client, "codecell-tool shop.say '{\"words\": \"hi\"}'", IN_SESSION), "hi\n");
}
