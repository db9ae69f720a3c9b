#include "e2e/network_rig.h"

#include "base/fd.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>

/* Our end of the socket stays open, so that theirs ends when this process does. */
static void start_servers(struct servers *started)
{
    cleanup(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    const char *argv[] = { PYTHON, "tests/e2e/network_servers.py", started->dir, NULL };
    char line[64] = { 0 };
    int ends[2];

    posix_spawn_file_actions_init(&actions);
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    cr_assert_eq(posix_spawn(NULL, PYTHON, &actions, NULL, (char **)argv,
                             (char *[]){ "PATH=/usr/bin:/bin", NULL }),
                 0);
    close(ends[1]);

    cr_assert_gt(read(ends[0], line, sizeof line - 1), 0, "the servers did not start");
    cr_assert_eq(sscanf(line, "%d %d %d %d", &started->web, &started->secure, &started->echo,
                        &started->proxy),
                 4, "%s", line);
}

const struct servers *servers(void)
{
    static struct servers started;

    if (!started.dir) {
        require_program("openssl");
        started.dir = scratch_path("served");
        host_shell("mkdir '%s'", started.dir);
        start_servers(&started);
        put_file(in_workspace("ca.pem"), get_file(scratch_path("served/ca.pem")));
        put_file(in_workspace("probe.py"), get_file("tests/e2e/network_probe.py"));
    }
    return &started;
}

const char *servers_log(void)
{
    return get_file(fmt("%s/log", servers()->dir));
}

static const char *variables(void)
{
    const struct servers *at = servers();
    const char *text = fmt("'WEB': '%d', 'SECURE': '%d', 'ECHO': '%d', "
                           "'PIP_INDEX_URL': 'https://site.test/simple', "
                           "'UV_DEFAULT_INDEX': 'https://site.test/simple', "
                           "'npm_config_registry': 'https://site.test/npm'",
                           at->web, at->secure, at->echo);

    for (const char *const *name = LIST("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                                        "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS");
         *name; name++)
        text = fmt("%s, '%s': '%s'", text, *name, in_workspace("ca.pem"));
    return text;
}

struct client *rig_start(const struct rig_options *options)
{
    const struct servers *at = servers();
    const char *proxy = fmt("http://me:s%%40cret@127.0.0.1:%d/", at->proxy);
    const char *const *via_proxy = LIST(fmt("HTTPS_PROXY=%s", proxy), fmt("http_proxy=%s", proxy));

    /* Always the same file, since each profile has a home of its own. */
    const char *path =
        put_file(scratch_path("networked.json"),
                 json_text(fmt("{'env': {'set': {%s}}, 'network': {'allow': ['127.0.0.1:%d', "
                               "'127.0.0.1:%d', '127.0.0.1:%d'%s%s]%s}%s}",
                               variables(), at->web, at->secure, at->echo,
                               options->via_proxy ? ", 'site.test'" : "", options->allow ?: "",
                               options->network ?: "", options->profile ?: "")));

    return serve(.flags = LIST("--profile", path),
                 .env = options->via_proxy ? via_proxy : options->env);
}

const struct reply *probe(struct client *client, const char *code)
{
    return expect_fields(py(client, fmt("from probe import *\n%s", code)), "{'status': 'ok'}");
}
