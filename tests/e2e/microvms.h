/* For tests of the microvm runtime, which run under tests/runtimes/with. */
#pragma once

#include "e2e/images.h"

/* An emulated machine takes seconds to boot, and more beside others. */
#define PATIENT "'wait': 120, 'timeout': 120"
#define FRESH "{" PATIENT "}"
#define SESSION "{'session': 'a', " PATIENT "}"

#define AS_GUESTS_ROOT "{'microvm': {'root': true}}"

static inline void require_microvm(void)
{
    if (!is_under("microvm"))
        cr_skip_test("needs tests/runtimes/with microvm");
}

static inline bool uses_9p(void)
{
    return strstr(get_file(getenv("TEST_PROFILE")), "9p");
}

struct jail_processes {
    pid_t monitor, file_server; /* the same under 9p */
};

/* Those of a new session, which are told from the spare's by a file that it keeps open. */
static inline struct jail_processes start_machine(struct client *client)
{
    struct process_list all;
    struct jail_processes found;

    expect_ok(sh(client, "kept=yes; exec 9>~/held; sleep 200 &", SESSION));
    all = descendants(server_pid(client), "qemu");
    for (size_t i = 0; i < all.count; i++) {
        pid_t jail = (pid_t)strtol(output_of(fmt("ps -o ppid= %d", all.pids[i])), NULL, 10);

        found.monitor = all.pids[i];
        found.file_server = uses_9p() ? found.monitor : descendants(jail, "virtiofsd").pids[0];
        if (strstr(output_of(fmt("ls -l /proc/%d/fd", found.file_server)), "/held"))
            return found;
    }
    cr_assert_fail("no file server has the session's file");
    return found;
}
