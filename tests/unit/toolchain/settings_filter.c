#include "toolchain/settings_filter.h"

#include "base/embedded.h"
#include "base/path.h"
#include "profile/layer.h"
#include "support/scratch.h"
#include "support/text.h"

TestSuite(settings_filter, .timeout = 120);

static const char *hosts;

/* With the keys that a built-in toolchain lists for its `index`th settings. */
static const char *filtered(const char *toolchain, int index, const char *text)
{
    cleanup_json cJSON *definition = json_embedded(fmt("profiles/toolchains/%s.json", toolchain));
    const cJSON *file = cJSON_GetArrayItem(json_get(definition, "settings"), index);
    cleanup(settings_findings_done) struct settings_findings findings = { 0 };
    cleanup_buf struct buf out = { 0 };

    settings_filter(json_get_string(file, "format"), text, json_get(file, "keys"), &out, &findings);
    hosts = joined(&findings.hosts, " ");
    return fmt("%s", buf_str(&out));
}

Test(settings_filter, every_built_in_toolchain_is_valid_and_in_the_manual)
{
    size_t count = 0;
    struct error err;

    for (const struct embedded *file = embedded_files; file->path; file++) {
        cleanup(layer_done) struct layer layer = { .kind = "toolchain" };
        const char *name = path_within(file->path, "profiles/toolchains");

        if (!name)
            continue;
        cr_expect_eq(layer_parse(&layer, file->path, file->text, file->len, &err), 0, "%s",
                     err.text);
        expect_contains(get_file("docs/toolchains.md"),
                        fmt("`%.*s`", (int)strcspn(name, "."), name));
        count++;
    }
    cr_expect_gt(count, 20);
}

Test(settings_filter, credentials_go_from_a_url_however_they_were_typed)
{
    static const char *const cases[][2] = {
        { "https://me:SECRET@a.test/simple", "https://a.test/simple" },
        { "https://SECRET@a.test:8443", "https://a.test:8443" },
        { "https://me@b.test:SE/C,R\"ET@a.test/x", "https://a.test/x" },
        { "https://me:SEC RET@a.test/x", "https://a.test/x" },
        { "https://me:SECRET/@a.test/x", "https://a.test/x" },
        { "https://me:1234/@a.test/x", "https://a.test/x" },
        { "https://a.test:1234/@scope/", "https://a.test:1234/@scope/" },
        { "https://a.test/x?token=SECRET", "https://a.test/x" },
        { "https://a.test/t/SECRET/channel", "https://a.test/channel" },
        { "https://a.test/SECRET0123456789/pypi/", "https://a.test/pypi/" },
        { "https://a.test/@scope/", "https://a.test/@scope/" },
        { "https://u:SECRET@a.test,https://u:SECRET@b.test|direct",
          "https://a.test,https://b.test|direct" },
        { "me:SECRET@a.test,SECRET@b.test|direct", "a.test,b.test|direct" },
        { "npm:@a/c@1.2", "npm:@a/c@1.2" },
        { "file:///srv/wheels", "file:///srv/wheels" },
    };

    ARRAY_FOREACH(c, cases)
        expect_text(filtered("node", 0, fmt("registry=%s", (*c)[0])),
                    fmt("registry=%s\n", (*c)[1]));
}

Test(settings_filter, ini)
{
    expect_text(
        filtered("python", 0,
                 "\xef\xbb\xbf[global]\r\n# token SECRET\r\nIndex_URL: https://a.test/ ; SECRET\r\n"
                 "proxy = http://SECRET\r\nextra-index-url =\r\n  https://u:SECRET@b.test\r\n"
                 "\thttps://c.test\r\n[other]\r\nkey =\r\n  https://SECRET.test\r\n"),
        "[global]\nIndex_URL: https://a.test/ \nextra-index-url =\n  "
        "https://b.test\n\thttps://c.test\n");
    expect_text(hosts, "a.test b.test c.test");
    expect_text(filtered("node", 0,
                         "@a:registry = https://a.test\n  "
                         "//a.test/:_authToken=SECRET\n_auth=SECRET\nfund=${SECRET}"),
                "@a:registry = https://a.test\n");
    expect_text(filtered("node", 1, "registry \"https://a.test\"\n\"//a.test/:_authToken\" SECRET"),
                "registry \"https://a.test\"\n");
}

Test(settings_filter, toml)
{
    expect_text(
        filtered("rust", 1,
                 "[env]\nA = '''\n[alias]\nb = 'SECRET'\n'''\n[registries.a]\ntoken = 'SECRET'\n"
                 "index = \"sparse+https://a.test/\"#SECRET\n[registries]\nb = { index = 'x', "
                 "token = 'SECRET' }\n"
                 "[alias]\nt = [\n  'test', # SECRET\n  "
                 "'-q',\n]\n[source.'https://SECRET@b.test']\nreplace-with = 'a'"),
        "[registries.a]\nindex = \"sparse+https://a.test/\"\n[alias]\nt = [\n  'test', \n  "
        "'-q',\n]\n"
        "[source.'https://b.test']\nreplace-with = 'a'\n");
    expect_text(filtered("uv", 0,
                         "[[index]]\nurl = 'https://a.test'\n[[index]]\nurl = "
                         "'https://b.test'\npassword = 'SECRET'"),
                "[[index]]\nurl = 'https://a.test'\n[[index]]\nurl = 'https://b.test'\n");
}

Test(settings_filter, a_wildcard_brings_no_key_from_further_down)
{
    expect_text(filtered("bun", 0,
                         "[install.scopes]\n'@a' = 'https://a.test'\n'@b'.password = 'SECRET'\n"
                         "[install.scopes.'@c']\nurl = 'https://c.test'\ntoken = 'SECRET'"),
                "[install.scopes]\n'@a' = 'https://a.test'\n"
                "[install.scopes.'@c']\nurl = 'https://c.test'\n");
    expect_text(filtered("mise", 0,
                         "[tools]\nnode = '22'\n'go:a.test/b' = '1'\n"
                         "[tools.'go:a.test/c'.install_env]\nKEY = 'SECRET'"),
                "[tools]\nnode = '22'\n'go:a.test/b' = '1'\n");
    expect_text(filtered("maven", 0,
                         "<settings><profiles><profile><properties><a.repositories.key>SECRET"
                         "</a.repositories.key></properties></profile></profiles></settings>"),
                "<settings></settings>\n");
}

Test(settings_filter, yaml)
{
    expect_text(
        filtered(
            "conda", 0,
            "channels:\n- https://a.test/t/SECRET/x\n- defaults\nproxy_servers:\n  solver: SECRET\n"
            "solver: |\n  offline: SECRET\nssl_verify: ~/ca.pem # SECRET\n"),
        "channels:\n- https://a.test/x\n- defaults\nssl_verify: ~/ca.pem \n");
    expect_text(filtered("node", 2,
                         "npmScopes:\n  a:\n    npmAuthToken: SECRET\n    npmRegistryServer: "
                         "\"https://a.test\"\n  b:\n    npmAuthToken: SECRET\n"),
                "npmScopes:\n  a:\n    npmRegistryServer: \"https://a.test\"\n");
}

Test(settings_filter, xml)
{
    expect_text(
        filtered("maven", 0,
                 "<?xml version='1.0'?><settings xmlns='SECRET'><!-- <offline>SECRET</offline> -->"
                 "<servers><server><id>a</id><password>SECRET</password></server></servers>\n"
                 "<mirrors><mirror><id>a</id><blocked/><url>https://u:SECRET@a.test/m2</url></"
                 "mirror></mirrors>"
                 "<profiles><profile><properties><key>SECRET</key></properties></profile></"
                 "profiles></settings>"),
        "<settings><mirrors><mirror><id>a</id>\n<url>https://a.test/m2</url>\n</mirror>\n</"
        "mirrors>\n</settings>\n");
    expect_text(hosts, "a.test");
}
