/* What code can reach, and what it is told. */
#include "e2e/network_rig.h"

#define POSTGRES "ls -d /usr/lib/postgresql/*/bin | tail -n 1"

TestSuite(network, .timeout = 120);

Test(network, without_a_list_or_grants_there_is_no_proxy_and_a_failure_says_so)
{
    struct client *client = serve(.profile = "{'grants': false}");

    expect_stdout(sh(client, "env | grep -ci _proxy=; grep -c : /proc/net/tcp; true"), "0\n0\n");
    expect_notice(py(client, "import socket; socket.gethostbyname('site.test')"),
                  "This profile has no network");
}

Test(network, a_client_that_ignores_the_proxy_is_told_of_it)
{
    expect_notice(py(serve_networked(), "import socket; socket.gethostbyname('site.test')"),
                  "honours $HTTPS_PROXY");
}

Test(network, a_bad_entry_names_the_file_the_line_and_the_cause)
{
    const char *path = put_file(scratch_path("bad.json"),
                                "{\"network\": {\"allow\": [\"a.test\",\n\"https://b.test\"]}}");

    cr_expect(strstr(cli("profile", path).err, "bad.json:2: network.allow has"));
    cr_expect(strstr(cli("profile", path).err, "no scheme"));
    cr_expect(strstr(cli("run", "--allow-host", "127.1", "-c", "1").err, "four numbers"));
}

Test(network, curl_git_urllib_and_requests_need_no_setting_up)
{
    require("command -v curl && command -v git && python3 -c 'import requests'");
    host_shell(
        "cd '%s' && git init -q r && cd r && git -c user.name=t -c user.email=t@a.test commit "
        "-q --allow-empty -m first && git update-server-info",
        servers()->dir);

    expect_stdout(sh(serve_networked(.via_proxy = true),
                     "set -e; for url in http://site.test https://site.test; do\n"
                     "  curl -fsS $url/page; curl -fsS --proxytunnel $url/page\n"
                     "  python3 -c \"import requests, urllib.request as u; print("
                     "requests.get('$url/page').text, u.urlopen('$url/page').read().decode())\"\n"
                     "  dir=$(mktemp -d); git clone -q $url/r/.git $dir\n"
                     "  git -C $dir log --format=%s\n"
                     "done"),
                  "servedservedserved served\nfirst\nservedservedserved served\nfirst\n");
}

Test(network, a_denial_names_the_host_and_the_command_in_every_run)
{
    struct client *client = serve_networked();

    for (int i = 0; i < 2; i++) {
        const struct reply *reply =
            py(client, "from probe import *; print(ask(head('CONNECT Other.Test.:443 HTTP/1.1')))",
               IN_SESSION);

        expect_field_has(reply, "stdout", "403 Forbidden");
        expect_field_has(reply, "stdout", "`codecell allow other.test`.");
        expect_notice(reply, "other.test:443 was denied");
    }
}

Test(network, an_unlisted_port_of_the_host_is_out_of_reach)
{
    int port = servers()->proxy;
    const struct reply *reply =
        probe(serve_networked(),
              fmt("assert socket.socket().connect_ex(('127.0.0.1', %1$d))\n"
                  "for host in '127.0.0.1', 'localhost', '[::ffff:127.0.0.1]':\n"
                  "    assert statuses(ask(head(f'GET http://{host}:%1$d/ HTTP/1.1'))) == [403]\n"
                  "socket.create_server(('127.0.0.1', %1$d))",
                  port));

    expect_notice(reply, fmt("`codecell allow 127.0.0.1:%d`", port));
    cr_expect_str_empty(servers_log());
}

Test(network, a_listed_name_may_lead_to_loopback_only_where_that_is_listed)
{
    struct client *client = serve_networked(.allow = fmt(", '*.localhost:%d', '*.localhost:%d'",
                                                         servers()->web, servers()->proxy));

    probe(client, "assert 'served' in ask(head(f'GET http://a.localhost:{WEB}/page HTTP/1.1'))");
    expect_notice(
        probe(client, fmt("ask(head('GET http://a.localhost:%d/ HTTP/1.1'))", servers()->proxy)),
        "resolves to the loopback address 127.0.0.1");
    cr_expect_str_eq(servers_log(), "GET /page HTTP/1.1\n");
}

Test(network, an_allowed_host_that_is_down_is_no_denial)
{
    int port = closed_port();
    struct client *client = serve_networked(.allow = fmt(", '127.0.0.1:%d'", port));

    expect_notice(probe(client, fmt("assert statuses(ask(head('CONNECT 127.0.0.1:%d HTTP/1.1'))) "
                                    "== [502]",
                                    port)),
                  "is allowed, but could not be reached: connection refused");
    expect_notice(sh(client, fmt("cat </dev/tcp/127.0.0.1/%d", port)), "connection refused");
}

Test(network, localhost_is_forwarded_on_both_addresses_with_half_close)
{
    struct client *client =
        serve(.flags = LIST("--allow-host", fmt("localhost:%d", servers()->echo)));

    expect_fields(py(client, fmt("import os, socket\n"
                                 "has_v6 = os.path.exists('/proc/net/if_inet6')\n"
                                 "for host in ['localhost', '127.0.0.1'] + ['::1'] * has_v6:\n"
                                 "    s = socket.create_connection((host, %d))\n"
                                 "    s.sendall(b'there'); s.shutdown(socket.SHUT_WR)\n"
                                 "    assert s.makefile().read() == 'hi there bye'",
                                 servers()->echo)),
                  "{'status': 'ok'}");
}

Test(network, low_ports_are_forwarded_too)
{
    skip_if_nested("its /proc does not list the host's listeners");

    expect_stdout(sh(serve(.flags = LIST("--allow-host", "127.0.0.1")),
                     "grep -cE ':(0050|01BB) 0+:0000 0A' /proc/net/tcp"),
                  "2\n");
}

Test(network, what_code_sent_to_a_service_just_before_it_ended_arrives)
{
    sh(serve_networked(), "echo log farewell >/dev/tcp/127.0.0.1/$ECHO");
    cr_expect(eventually(strstr(servers_log(), "log farewell")));
}

Test(network, psql_reaches_postgresql)
{
    const char *dir = scratch_path("database");
    const char *as_user = geteuid() ? "" : "setpriv --reuid=65534 --regid=65534 --clear-groups";
    int port = closed_port();

    require("test -x \"$(" POSTGRES ")/initdb\" && command -v psql");
    /* Another loopback address, since closed_port() holds the port on the usual one. */
    host_shell("chmod a+x '%1$s' && mkdir -m 777 '%2$s' && cd '%2$s' && bin=$(" POSTGRES ") && "
               "%3$s $bin/initdb -N -A trust -U me data >/dev/null && "
               "{ timeout 100 %3$s $bin/postgres -D data -h 127.0.0.2 -p %4$d -k '' >log 2>&1 & "
               "echo $! >pid; }",
               scratch_dir(), dir, as_user, port);
    cr_expect(eventually(strstr(get_file(fmt("%s/log", dir)) ?: "", "ready to accept")));

    expect_stdout(
        sh(serve(.flags = LIST("--allow-host", fmt("127.0.0.2:%d", port))),
           fmt("$(" POSTGRES ")/psql -h 127.0.0.2 -p %d -U me postgres -Atc 'select 6*7'", port)),
        "42\n");
    host_shell("kill $(cat '%s/pid')", dir);
    cr_expect(eventually(!get_file(fmt("%s/data/postmaster.pid", dir))));
}

Test(network, the_users_proxy_gets_the_credentials_and_the_code_does_not)
{
    struct client *client = serve_networked(.via_proxy = true, .allow = ", 'locked.test'");
    const struct reply *reply =
        probe(client, "assert 'served' in ask(head('GET http://site.test/page HTTP/1.1'))\n"
                      "assert statuses(ask(head('CONNECT other.test:443 HTTP/1.1'))) == [403]\n"
                      "for line in 'GET http://locked.test/', 'CONNECT locked.test:443':\n"
                      "    print(answer := ask(head(line + ' HTTP/1.1')))\n"
                      "    assert statuses(answer) == [502]\n"
                      "print(os.environ)");

    cr_expect(strstr(servers_log(), "GET http://site.test/page HTTP/1.1\n"
                                    "credentials Basic bWU6c0BjcmV0\n"));
    cr_expect_not(strstr(servers_log(), "other.test"));
    cr_expect_not(strstr(reply->line, "cret") || strstr(reply->line, "bWU6"), "%s", reply->line);
    expect_notice(reply, "HTTPS_PROXY failed: it answered with status 407");
}

Test(network, a_proxy_of_another_kind_is_not_gone_around)
{
    struct client *client =
        serve_networked(.allow = ", 'site.test'",
                        .env = LIST(fmt("https_proxy=socks5://127.0.0.1:%d", closed_port())));

    expect_notice(probe(client, "ask(head('CONNECT site.test:443 HTTP/1.1'))"),
                  "only an http:// proxy");
}

Test(network, nodes_own_clients_use_the_proxy)
{
    require_program("node");
    put_file(fmt("%s/word", servers()->dir), "far");
    put_file(in_workspace("get.mjs"),
             "import http from 'http'; import https from 'https';\n"
             "const get = (url) => new Promise((done, fail) => (url[4] == 's' ? https : http)\n"
             "    .get(url, (r) => r.on('data', (text) => done(`${text}`))).on('error', fail));\n"
             "const near = http.createServer((_, r) => r.end('near')).listen(8123, '127.0.0.1');\n"
             "for (const url of ['https://site.test/word', 'http://site.test/word', "
             "'http://127.0.0.1:8123/'])\n"
             "  console.log(await (await fetch(url)).text(), await get(url));\n"
             "await fetch('https://other.test/').catch(() => console.log('denied'));\n"
             "process.exit();");

    const struct reply *reply = sh(serve_networked(.via_proxy = true), "node get.mjs");
    expect_stdout(reply, "far far\nfar far\nnear near\ndenied\n");
    expect_notice(reply, "`codecell allow other.test`");
}

Test(network, the_jvm_uses_the_proxy)
{
    require_program("javac");
    put_file(fmt("%s/word", servers()->dir), "far\n");
    put_file(in_workspace("Get.java"),
             "class Get { public static void main(String[] urls) throws Exception {\n"
             "  for (var url : urls) "
             "java.net.URI.create(url).toURL().openStream().transferTo(System.out); } }");
    expect_stdout(
        sh(serve_networked(.via_proxy = true),
           "keytool -importcert -noprompt -file ca.pem -keystore /tmp/ca -storepass secret "
           "&>/dev/null\n"
           "java -Djavax.net.ssl.trustStore=/tmp/ca -Djavax.net.ssl.trustStorePassword=secret "
           "Get.java http{,s}://site.test/word",
           "{'timeout': 100}"),
        "far\nfar\n");
}

Test(network, the_jvm_announces_nothing_until_a_host_is_allowed)
{
    require_program("javac");
    put_file(in_workspace("Get.java"),
             "class Get { public static void main(String[] urls) throws Exception {\n"
             "  java.net.URI.create(\"http://a.test/page\").toURL().openStream()"
             ".transferTo(System.out); } }");

    struct client *client =
        serve(.env = LIST(fmt("http_proxy=http://127.0.0.1:%d", servers()->proxy)));
    expect_lacks(sh(client, "java -version")->text, "Picked up");
    expect_notice(sh(client, "java Get.java"), "A JVM uses the proxy only");
    expect_notice(sh(client, "java $MAVEN_OPTS Get.java"), "`codecell allow a.test`");
    cli("allow", "a.test");
    expect_stdout(sh(client, "java Get.java"), "served");
}
