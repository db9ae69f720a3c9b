/* An MCP client that drives the real binary. The one header an end-to-end test needs:
 *
 *     struct client *client = serve(.profile = "{'limits': {'timeout': 1}}");
 *     expect_stdout(sh(client, "echo hi"), "hi\n");
 *     expect_fields(py(client, "6 * 7", IN_SESSION), "{'result': '42'}");
 *
 * Nothing needs freeing. Servers are closed when the test ends; if one has crashed, hangs or leaves
 * a sanitizer's report, the test aborts in its teardown, which fails the run. */
#pragma once

#include "support/host.h"
#include "support/machine.h"
#include "support/processes.h"
#include "support/reply.h"

#define MODERN_REVISION "2026-07-28"
#define IN_SESSION "{'session': 'a'}"

struct client;

struct client_options {
    const char *const *flags; /* LIST("--wait", "1") */
    const char *const *env;   /* LIST("NAME=value") */
    const char *profile;      /* JSON, saved outside the workspace and passed as --profile */
    const char *revision;     /* MODERN_REVISION if NULL; any other begins with `initialize` */
    const char *capabilities; /* the client's, as JSON */
    bool socket;              /* one socket for stdin and stdout, rather than two pipes */
};

#define serve(...) client_start(&(struct client_options){ __VA_ARGS__ })
struct client *client_start(const struct client_options *options);

/* Running code. An optional last argument holds more of the tool's arguments, as a JSON object.
 * The start_ forms return an id for await_reply(). */
#define py(client, ...) run_code(client, NULL, (const char *[2]){ __VA_ARGS__ })
#define sh(client, ...) run_code(client, "bash", (const char *[2]){ __VA_ARGS__ })
#define start_py(client, ...) start_code(client, NULL, (const char *[2]){ __VA_ARGS__ })
#define start_sh(client, ...) start_code(client, "bash", (const char *[2]){ __VA_ARGS__ })
const struct reply *run_code(struct client *client, const char *language,
                             const char *code_and_arguments[2]);
int start_code(struct client *client, const char *language, const char *code_and_arguments[2]);

/* Any tool, and any method. `arguments` and `params` are JSON objects, or NULL. */
const struct reply *call_tool(struct client *client, const char *name, const char *arguments);
int start_tool(struct client *client, const char *name, const char *arguments);
const struct reply *rpc(struct client *client, const char *method, const char *params);
int start_rpc(struct client *client, const char *method, const char *params);
void send_notification(struct client *client, const char *method, const char *params);
void send_cancel(struct client *client, int id);

/* The test fails if the reply does not come. */
const struct reply *await_reply(struct client *client, int id);

/* The oldest message not yet taken, whatever it is; waits for one. */
const struct reply *await_message(struct client *client);

/* Takes the oldest message so far that includes `wanted` (see json_includes); NULL if none does. */
const struct reply *take_message(struct client *client, const char *wanted);

/* A request in the client's revision, with no newline. `id` is JSON and is sent as it is. */
const char *request_line(struct client *client, const char *id, const char *method,
                         const char *params);

/* Replies are collected meanwhile, so that neither side can block the other. */
void send_bytes(struct client *client, const void *bytes, size_t len);
void send_line(struct client *client, const char *line);

/* The reply to `initialize`; NULL in the modern revision. */
const struct reply *client_greeting(const struct client *client);

pid_t server_pid(const struct client *client);
const char *server_stderr(const struct client *client);

/* A size in /proc/PID/status, such as "VmHWM", in bytes. */
size_t server_memory(const struct client *client, const char *name);

/* Closes the server's standard input, or the far end of its standard output. */
void close_input(struct client *client);
void close_output(struct client *client);

/* Collects messages until the server ends, and returns its exit status (128+N for signal N). */
int await_exit(struct client *client);

/* Closes its input and expects a clean exit; or kills it. Both wait for its end. */
void shut_down(struct client *client);
void kill_server(struct client *client);

/* Defines a test that runs twice: with overlays where the machine has them, and with copies. Its
 * body gets the server's environment as `env`. */
#define TestBothKinds(suite, name)                                                                 \
    static void name(const char *const *env);                                                      \
    Test(suite, name##_in_an_overlay)                                                              \
    {                                                                                              \
        name(NULL);                                                                                \
    }                                                                                              \
    Test(suite, name##_in_a_copy)                                                                  \
    {                                                                                              \
        name(LIST("CODECELL_OVERLAY=off"));                                                        \
    }                                                                                              \
    static void name(const char *const *env)

/* `arguments` are the tool's, or NULL. */
void expect_both_languages_work(struct client *client, const char *arguments);
