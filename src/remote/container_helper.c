#include "remote/helper.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* A guest exits at the end of its stream, but its container may be only half made. */
#define LEAVE_MS 10000
#define REMOVE_MS 30000

/* Then the engine has seen the guest end, and has removed the container. */
static bool has_cleaned_up(int status)
{
    return WIFEXITED(status) && (WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == 128 + SIGKILL);
}

int container_helper_main(int argc, char **argv)
{
    cleanup_strv struct strv command = { 0 }, removal = { 0 };
    struct helper_child client;

    helper_begin(argc, 1, &command);

    int r = helper_spawn(
        &command, (const int[]){ HELPER_STREAM_FD, HELPER_STREAM_FD, STDERR_FILENO }, &client);
    if (r < 0) {
        fprintf(stderr, "%s\n", strerror(-r));
        return EXIT_FAILURE;
    }

    bool was_asked = helper_await(client.pidfd, -1) < 0;
    int status = helper_reap(&client, LEAVE_MS);
    if (has_cleaned_up(status))
        return EXIT_SUCCESS;

    /* Podman would ask it to stop first, and wait ten seconds for that. */
    static const char *const verbs[][2] = { { "kill" }, { "rm", "--force" } };
    ARRAY_FOREACH(verb, verbs) {
        strv_done(&removal);
        strv_add(&removal, *command.items, (*verb)[0], (*verb)[1]);
        strv_add(&removal, argv[1]);
        helper_spawn(&removal, (const int[]){ -1, -1, -1 }, &client);
        helper_reap(&client, REMOVE_MS);
    }
    if (was_asked || !WIFSIGNALED(status))
        return EXIT_FAILURE;
    fprintf(stderr, "%s, which ran the container %s, was killed by signal %d\n", *command.items,
            argv[1], WTERMSIG(status));
    return HELPER_EXPLAINED;
}
