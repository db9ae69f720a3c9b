/* For tests of the runtimes that have an image, which run under tests/runtimes/with. */
#pragma once

#include "support/client.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#define TEST_IMAGE "localhost/codecell-test:1"
#define ADMIN_KUBECTL "kubectl --kubeconfig \"$TEST_ADMIN_KUBECONFIG\" --namespace codecell "

static inline bool is_under(const char *runtime)
{
    return streq(test_runtime() ?: "", runtime);
}

static inline void require_image(void)
{
    if (!is_under("container") && !is_under("kubernetes"))
        cr_skip_test("needs tests/runtimes/with");
}

static inline void require_engine(void)
{
    if (!is_under("container"))
        cr_skip_test("needs tests/runtimes/with and an engine");
}

static inline void require_cluster(void)
{
    if (!is_under("kubernetes"))
        cr_skip_test("needs tests/runtimes/with kubernetes");
}

static inline const char *engine_name(void)
{
    return json_at(json_of(get_file(getenv("TEST_PROFILE"))), "container/engine")->valuestring;
}

/* Whether the server, as a member of the group `docker`, cannot enter its containers. */
static inline bool has_fixed_guards(void)
{
    return is_under("container") && geteuid() != 0 &&
           streq(getenv("DOCKER_HOST") ?: "", "unix:///run/docker.sock");
}

/* What a shell command prints on the host, whether or not it succeeds. */
static inline const char *output_of(const char *command)
{
    host_shell("{ %s; } >'%s' 2>&1 || true", command, scratch_path("output"));
    return get_file(scratch_path("output"));
}

/* A member of a run's record in the audit log. */
static inline const char *logged(const struct reply *reply, const char *key)
{
    const cJSON *record = json_of(cli("log", "--json", field_text(reply, "run")).out);

    cr_assert(json_get_string(record, key), "the audit log has no %s", key);
    return json_get_string(record, key);
}

static inline bool sandbox_exists(const char *name)
{
    return strstr(output_of(is_under("kubernetes")
                                ? "kubectl get pods --namespace codecell"
                                : fmt("%s ps --all --format '{{.Names}}'", engine_name())),
                  name);
}

/* A session that has a variable, and a run in it that has written `half` and sleeps. */
struct busy_session {
    struct client *client;
    const char *name, *node, *mark;
    int call;
};

static inline struct busy_session start_busy_session(struct client *client)
{
    const struct reply *first = expect_ok(sh(client, "kept=yes", IN_SESSION));
    struct busy_session busy = { client, logged(first, "sandbox"),
                                 is_under("kubernetes") ? logged(first, "node") : NULL,
                                 sleep_mark() };

    busy.call =
        start_sh(client, fmt("echo >half; trap '' INT TERM; sleep %1$s; sleep %1$s", busy.mark),
                 "{'session': 'a', 'timeout': 100, 'wait': 100}");
    cr_assert(eventually(is_sleeping(busy.mark)));
    return busy;
}

/* The call is answered once, nothing is left, and the next works. */
static inline void expect_loss(struct busy_session busy, const char *cause)
{
    const struct reply *reply = await_reply(busy.client, busy.call);

    expect_fields(reply, "{'status': 'error', 'state_lost': true}");
    expect_notice(reply, cause);
    if (is_under("kubernetes")) {
        expect_notice(reply, "None of its changes to files were kept");
        expect_no_file("half");
    }
    expect_stdout(sh(busy.client, "echo \"[$kept]\"", IN_SESSION), "[]\n");
    cr_expect_null(take_message(busy.client, fmt("{'id': %d}", busy.call)));
    cr_expect(eventually(!is_sleeping(busy.mark)));
    cr_expect(eventually(!sandbox_exists(busy.name)));
}
