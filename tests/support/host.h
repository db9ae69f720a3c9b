/* The machine as an end-to-end test sees it: an empty workspace, an empty home, and the binary
 * named by $CODECELL. Whatever is returned lasts as long as the test. */
#pragma once

#include "base/clock.h"
#include "support/scratch.h"
#include "support/text.h"

#include <criterion/criterion.h>
#include <unistd.h>

/* How long anything is waited for. Only a failing test waits this long. */
#define PATIENCE_MS 30000

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Whether the condition comes to hold. */
#define eventually(condition) holds_within(PATIENCE_MS, condition)
#define holds_within(ms, condition)                                                                \
    ({                                                                                             \
        double deadline_ = now_ms() + (ms);                                                        \
        bool holds_;                                                                               \
        while (!(holds_ = (condition)) && now_ms() < deadline_)                                    \
            usleep(10000);                                                                         \
        holds_;                                                                                    \
    })

const char *codecell_path(void);

#define DEFAULT_PROFILE ".config/codecell/profiles/default.json"

/* $TEST_RUNTIME, which every server is then started with; or that of $TEST_PROFILE, which is then
 * the user's default profile, as under tests/runtimes/with; or NULL for the default. */
const char *test_runtime(void);

/* For a test of what only the default runtime does, or that looks at the host's processes. */
#define skip_if_nested(why)                                                                        \
    do {                                                                                           \
        if (test_runtime())                                                                        \
            cr_skip_test("%s: %s", test_runtime(), why);                                           \
    } while (0)

/* The workspace has a space in its name. in_workspace("") is the directory itself. */
const char *in_workspace(const char *name);
const char *in_home(const char *name);

/* host_shell() in the workspace. */
#define in_project(...) host_shell("cd '%s' && %s", in_workspace(""), fmt(__VA_ARGS__))
#define fingerprint() fingerprint_of(in_workspace(""))

/* By name within the workspace. */
#define expect_file(name, text)                                                                    \
    expect_of_text(get_file(in_workspace(name)) ?: "(no file)", streq(text_, wanted_),             \
                   fmt("%s to hold", name), text)
#define expect_no_file(name) cr_expect_not(exists(in_workspace(name)), "%s exists", name)

/* A port on 127.0.0.1 that is taken for the rest of the test, and refuses connections. */
int closed_port(void);

/* Makes it fail with EPERM, for this process and the servers that it starts. */
void refuse_syscall(int number);

/* Servers started from now on go through this script, in which "$@" is the server's command. */
void wrap_servers(const char *body);

/* Starts the binary in the workspace, on descriptors 0 to 2 of `fds`. Its environment is HOME,
 * PATH=/usr/bin:/bin and any sanitizer options; `env` ("NAME=value") adds and overrides. */
pid_t spawn_codecell(const char *const *args, const char *const *env, const int fds[3]);

/* Its exit status, 128+N for signal N; or -1, having killed it, if it does not end. */
int await_process(pid_t pid);

/* Whether an exit status or the text of standard error tells of a crash or a sanitizer's report. */
bool shows_a_crash(int status, const char *errors);

struct cli_options {
    const char *const *args, *const *env;
    const char *dir;   /* to start in, within the workspace; NULL for its root */
    const char *input; /* standard input, as a file; /dev/null if NULL */
};

struct cli_result {
    int status;
    const char *out, *err;
};

/* Runs the binary to its end; the test fails if it crashes.
 *     cli("run", "-c", "print(1)")
 *     cli_with(.args = LIST("run", "-"), .input = "print(1)") */
#define cli(...) cli_with(.args = LIST(__VA_ARGS__))
#define cli_with(...) cli_run(&(struct cli_options){ __VA_ARGS__ })
struct cli_result cli_run(const struct cli_options *options);
