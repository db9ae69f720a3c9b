#include "base/fd.h"
#include "base/suggest.h"
#include "base/version.h"
#include "branch/branch.h"
#include "bridge/supervisor.h"
#include "cli/cli.h"
#include "cli/options.h"
#include "gitsync/request.h"
#include "guest/guest.h"
#include "guest/tool_command.h"
#include "layer/layers.h"
#include "output/search.h"
#include "remote/helper.h"
#include "sandbox/guard.h"
#include "sandbox/launch.h"
#include "sandbox/runtime.h"
#include "sandbox/sockets.h"

#include <stdio.h>
#include <sys/stat.h>

static const struct subcommand {
    const char *name;
    int (*main)(int argc, char **argv);
} commands[] = {
    { "serve", serve_main },
    { "run", run_main },
    { "doctor", doctor_main },
    { "config", config_main },
    { "setup", setup_main },
    { "allow", allow_main },
    { "profile", profile_main },
    { "history", history_main },
    { "undo", undo_main },
    { "branch", branch_main },
    { "log", log_main },
    { "stop", stop_main },
    /* The roles in which codecell starts itself. */
    { "__launch", launch_main },
    { "__guest", guest_main },
    { "__runtime", runtime_main },
    { "__guard", guard_main },
    { "__search", search_main },
    { "__sockets", sockets_main },
    { "__branch", mount_helper_main },
    { "__layers", layers_main },
    { "__system", system_main },
    { "__git", gitsync_main },
    { "__tool_server", supervisor_main },
    { "__container", container_helper_main },
    { "__pod", pod_helper_main },
    { "__tool", tool_command_main },
};

/* Otherwise the next file opened would take the number, and with it whatever we print. */
static void fill_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            exit(EXIT_UNABLE);
}

static void refuse_command(const char *word)
{
    const char *names[ARRAY_LEN(commands) + 1] = { 0 };

    for (size_t i = 0; commands[i].name[0] != '_'; i++)
        names[i] = commands[i].name;

    const char *near = suggest(word, names);
    usage_error("unknown command '%s'%s%s%s", word, near ? ". Did you mean " : "", near ?: "",
                near ? "?" : "");
}

/* A reader that has gone, as `head` does, wanted no more. */
static int check_output(int status)
{
    struct stat st;

    if ((fflush(stdout) == 0 && !ferror(stdout)) || fstat(STDOUT_FILENO, &st) < 0 ||
        S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode))
        return status;
    log_error("cannot write the output. Is its disk full?");
    return status ?: EXIT_UNABLE;
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "-";

    fill_standard_descriptors();
    ARRAY_FOREACH(command, commands)
        if (streq(word, command->name))
            return check_output(command->main(argc - 1, argv + 1));

    if (streq(word, "--version") || streq(word, "-V"))
        puts("codecell " CODECELL_VERSION);
    else if (streq(word, "help"))
        print_help();
    else if (*word == '-')
        return serve_main(argc, argv);
    else
        refuse_command(word);
    return EXIT_SUCCESS;
}
