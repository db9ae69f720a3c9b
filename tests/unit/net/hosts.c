/* Hosts, addresses and rules, as pure functions: nothing here opens a connection. */
#include "egress/upstream.h"
#include "net/allow.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

TestSuite(egress_hosts, .timeout = 120);

static struct host parsed(const char *text)
{
    struct host host;

    cr_assert_null(host_parse(text, strlen(text), &host), "%s", text);
    return host;
}

Test(egress_hosts, each_host_has_one_form)
{
    static const char *const cases[][2] = {
        { "Example.ORG.", "example.org" },
        { "a_b.x-y.test.:65535", "a_b.x-y.test:65535" },
        { "1.2.3.4.:1", "1.2.3.4:1" },
        { "[::FFFF:7f00:1]:80", "127.0.0.1:80" },
        { "[0:0::1]", "[::1]" },
        { "1.2.3.4.test", "1.2.3.4.test" },
        { "0xg", "0xg" },
    };

    ARRAY_FOREACH(row, cases) {
        struct host host = parsed((*row)[0]);

        cr_expect_str_eq(fmt("%s", host_text(&host).text), (*row)[1]);
    }
}

Test(egress_hosts, odd_forms_are_refused)
{
    static const char *const cases[] = {
        "",
        ".",
        "a..test",
        "a.test..",
        "-a.test",
        "u@a.test",
        "a.test/",
        "a.test\\b",
        "a%2e.test",
        "a .test",
        "\xc3\xa9.test",
        "a.test:",
        "a.test:0",
        "a.test:080",
        "a.test:+80",
        "a.test:65536",
        "a.test:18446744073709551696",
        ":80",
        "127.1",
        "2130706433",
        "0x7f000001",
        "0177.0.0.1",
        "127.0.0.0x1",
        "1.2.3.256",
        "1.2.3.4.5",
        "::1",
        "[",
        "[::1",
        "[::1]x",
        "[]",
        "[1.2.3.4]",
        "[fe80::1%lo]",
    };
    struct host host;

    ARRAY_FOREACH(text, cases)
        cr_expect(host_parse(*text, strlen(*text), &host), "%s", *text);
    cr_expect(host_parse("a.test\0.b.test", 14, &host));
}

Test(egress_hosts, names_end_at_the_lengths_that_dns_allows)
{
    const char *label = fmt("a%062d", 0), *longest = fmt("%1$s.%1$s.%1$s.%1$.61s", label);
    struct host host;

    cr_expect_eq(parsed(fmt("%s.:65535", longest)).port, 65535);
    cr_expect(host_parse(fmt("%sa", longest), HOST_MAX_NAME + 1, &host));
    cr_expect(host_parse(fmt("%sa", label), 64, &host));
}

Test(egress_hosts, addresses_are_classed_up_to_the_edges_of_their_ranges)
{
    static const char *const classes[] = {
        [ADDRESS_PUBLIC] = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.32.0.0 "
                           "172.15.255.255 223.255.255.255 2600::1 64:ff9b::100:1 2002:100:1::",
        [ADDRESS_LOOPBACK] = "127.0.0.1 127.255.255.255 ::1 ::ffff:127.0.0.1",
        [ADDRESS_PRIVATE] = "10.0.0.0 100.64.0.0 100.127.255.255 172.16.0.0 172.31.255.255 "
                            "192.168.1.1 ::ffff:10.0.0.1 fc00:: fd00:ec2::254",
        [ADDRESS_LINK_LOCAL] = "169.254.0.1 fe80::1 febf::1",
        [ADDRESS_METADATA] = "169.254.169.254 ::ffff:a9fe:a9fe 168.63.129.16",
        [ADDRESS_RESERVED] = "0.0.0.0 192.0.0.192 198.19.0.1 224.0.0.1 255.255.255.255 :: ::7f00:1 "
                             "ff02::1 fec0::1 2001::1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::",
    };

    for (size_t class = 0; class < ARRAY_LEN(classes); class ++) {
        cleanup_strv struct strv texts = { 0 };
        struct address address;

        strv_split(&texts, classes[class], " ");
        STRV_FOREACH(text, &texts)
            cr_expect(address_parse(text, &address) && address_classify(&address) == class, "%s",
                      text);
    }
}

Test(egress_hosts, only_what_is_public_by_its_spelling_is_asked_about)
{
    static const struct {
        const char *text;
        bool is_public;
    } cases[] = {
        { "example.org", true },    { "local.example.org", true }, { "8.8.8.8", true },
        { "[2606:4700::1]", true }, { "localhost", false },        { "a.localhost", false },
        { "intranet", false },      { "db.internal", false },      { "printer.local", false },
        { "nas.home.arpa", false }, { "10.0.0.1", false },         { "169.254.169.254", false },
        { "[::1]", false },         { "[fd00::1]", false },        { "[::ffff:127.0.0.1]", false },
    };

    ARRAY_FOREACH(wanted, cases) {
        struct host host;

        cr_assert_null(host_parse(wanted->text, strlen(wanted->text), &host));
        cr_expect_eq(host_is_public(&host), wanted->is_public, "%s", wanted->text);
    }
}

Test(egress_hosts, an_entry_allows_what_it_names_and_no_more)
{
    static const struct {
        const char *entry, *target;
        bool allows;
    } cases[] = {
        { "A.test.", "a.test:80", true },
        { "a.test", "a.test:443", true },
        { "a.test", "a.test:22", false },
        { "a.test:22", "a.test:443", false },
        { "a.test", "b.a.test:80", false },
        { "*.a.test", "c.b.a.test:80", true },
        { "*.a.test", "a.test:80", false },
        { "*.a.test", "ba.test:80", false },
        { "*.a.test", "b.a.test.b.test:80", false },
        { "localhost:5", "[::1]:5", true },
        { "localhost:5", "127.0.0.1:5", true },
        { "localhost:5", "127.0.0.2:5", false },
    };

    ARRAY_FOREACH(row, cases) {
        cleanup(allow_list_done) struct allow_list list = { 0 };
        struct host target = parsed(row->target);

        cr_assert_eq(allow_list_add(&list, row->entry, &(struct error){ 0 }), 0);
        cr_expect_eq(allow_list_has(&list, &target), row->allows, "%s %s", row->entry, row->target);
    }
}

Test(egress_hosts, entries_that_would_mislead_are_refused)
{
    static const char *const cases[] = { "*",         "*.",        "a*.test", "*.*.test",
                                         "*.1.2.3.4", "0.0.0.0:5", "[::]",    "10.0.0.0/8" };

    ARRAY_FOREACH(entry, cases)
        cr_expect(allow_rule_parse(*entry, &(struct allow_rule){ 0 }), "%s", *entry);
}

Test(egress_hosts, a_private_address_is_admitted_only_if_listed_with_its_port)
{
    cleanup(allow_list_done) struct allow_list list = { 0 };
    struct host listed = parsed("10.0.0.1"), other = parsed("10.0.0.2");

    allow_list_add(&list, "10.0.0.1:443", &(struct error){ 0 });
    cr_expect(allow_list_admits(&list, &listed.address, ADDRESS_PRIVATE, 443));
    cr_expect_not(allow_list_admits(&list, &listed.address, ADDRESS_PRIVATE, 80));
    cr_expect_not(allow_list_admits(&list, &other.address, ADDRESS_PRIVATE, 443));
    cr_expect(allow_list_admits(&list, &other.address, ADDRESS_PUBLIC, 443));
}

Test(egress_hosts, only_the_users_own_index_may_have_an_unlisted_private_address)
{
    cleanup(allow_list_done) struct allow_list own_hosts = { 0 };
    struct host index, other, address;

    allow_list_add(&own_hosts, "index.test", &(struct error){ 0 });
    host_parse("index.test:443", strlen("index.test:443"), &index);
    host_parse("other.test:443", strlen("other.test:443"), &other);
    host_parse("10.0.0.1", strlen("10.0.0.1"), &address);
    cr_expect_not(allow_list_admits_own(&own_hosts, &other, &address.address, ADDRESS_PRIVATE));
    for (enum address_class class = ADDRESS_LOOPBACK; class <= ADDRESS_RESERVED; class ++)
        cr_expect_eq(allow_list_admits_own(&own_hosts, &index, &address.address, class),
                     class == ADDRESS_PRIVATE);
}

Test(egress_hosts, no_proxy_takes_domains_ports_and_ranges)
{
    static const struct {
        const char *entry, *target;
        bool covers;
    } cases[] = {
        { "*", "a.test:1", true },
        { "a.test", "b.a.test:1", true },
        { ".a.test", "a.test:1", true },
        { "a.test", "ba.test:1", false },
        { "a.test:2", "a.test:1", false },
        { "10.0.0.0/9", "10.127.0.1:1", true },
        { "10.0.0.0/9", "10.128.0.1:1", false },
        { "fd00::1", "[fd00::1]:1", true },
        { "10.0.0.0/99", "10.0.0.0:1", false },
        { "10.0.0.0/", "8.0.0.1:1", false },
    };

    ARRAY_FOREACH(row, cases) {
        struct host target = parsed(row->target);

        cr_expect_eq(upstream_is_exception(row->entry, &target), row->covers, "%s", row->entry);
    }
}

Test(egress_hosts, the_users_proxy_is_picked_by_kind_and_never_for_loopback)
{
    struct host far = parsed("a.test:443"), near = parsed("b.test:443"), own = parsed("[::1]:443");
    cleanup(upstreams_done) struct upstreams upstreams;

    clearenv();
    setenv("HTTPS_PROXY", "u:p@proxy.test:3128", 1);
    setenv("no_proxy", "c.test, b.test", 1);
    upstreams_read(&upstreams);

    const struct upstream *picked = upstreams_pick(&upstreams, &far, true);
    cr_assert(picked && !picked->problem);
    cr_expect_eq(picked->host.port, 3128);
    cr_expect_str_eq(picked->fields, "Proxy-Authorization: Basic dTpw\r\n");
    cr_expect_null(upstreams_pick(&upstreams, &far, false));
    cr_expect_null(upstreams_pick(&upstreams, &near, true));
    cr_expect_null(upstreams_pick(&upstreams, &own, true));
}
