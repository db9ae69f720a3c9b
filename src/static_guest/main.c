#include "static_guest/static_guest.h"

#include "base/clock.h"
#include "base/fd.h"
#include "guest/guest.h"
#include "guest/python.h"
#include "guest/tool_command.h"
#include "guest/uplink.h"
#include "protocol/boot.h"
#include "protocol/filter.h"
#include "protocol/mux.h"

#include <signal.h>

#define UNASKED_MS 3000

/* What the server gives for these comes before what the image has, rather than in its place. */
static const struct joined_variable {
    const char *start, *separator;
} joined_variables[] = {
    { "PATH=", ":" },         { "PYTHONPATH=", ":" },        { "NODE_PATH=", ":" },
    { "NODE_OPTIONS=", " " }, { "JAVA_TOOL_OPTIONS=", " " }, { "MAVEN_OPTS=", " " },
    { "GRADLE_OPTS=", " " },  { "SBT_OPTS=", " " },
};

static unsigned filter_count, silence;
static char *missing_python;
static bool is_in_vm;
static struct guest_extension extension;

void give_up(const char *what)
{
    log_error("guest: %s: %s", what, strerror(errno));
    _exit(EXIT_FAILURE);
}

/* An engine passes on the user's proxies, which may have passwords in them. */
static void inherit_environment(struct strv *env)
{
    for (char **entry = environ; *entry; entry++) {
        const char *proxy = strcasestr(*entry, "_proxy=");

        if (!proxy || proxy > strchr(*entry, '='))
            strv_add(env, *entry);
    }
}

static bool join_variable(struct strv *env, const struct frame *frame)
{
    cleanup_free char *entry = xstrndup(frame->payload, frame->len);

    ARRAY_FOREACH(variable, joined_variables) {
        cleanup_free char *name = xstrndup(variable->start, strlen(variable->start) - 1);

        if (after_prefix(entry, variable->start) && env_value(name)) {
            strv_addf(env, "%s%s%s", entry, variable->separator, getenv(name));
            return true;
        }
    }
    return false;
}

/* Code can send it that signal too, to no effect. */
static void on_alarm(maybe_unused int number, siginfo_t *info, maybe_unused void *context)
{
    if (info->si_code == SI_KERNEL)
        _exit(EXIT_SUCCESS);
}

static void confine(const struct frame *frame)
{
    struct frame_confine how;

    guest_copy_payload(frame, &how, sizeof how);
    confine_apply(&how);
    silence = how.silence;
    if (silence)
        sigaction(
            SIGALRM,
            &(struct sigaction){ .sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO | SA_RESTART },
            NULL);
}

static void load_filter(const struct frame *frame)
{
    cleanup_buf struct buf filter = { 0 };

    buf_add(&filter, frame->payload, frame->len);
    if (!extension.is_unfiltered && filter_load(&filter) < 0)
        give_up("cannot load the seccomp filter");
    filter_count++;
}

/* On a slow line the server's question can wait long behind its data, so this answers unasked. */
static void note_server(const struct frame *frame)
{
    static double asked_at;

    alarm(silence);
    if (frame->type != FRAME_MEASURE && now_ms() - asked_at < UNASKED_MS)
        return;
    asked_at = now_ms();
    if (frame->type == FRAME_STREAM_DATA)
        confine_report(false);
}

/* A path may have been given with the server's machine in mind. */
static void choose_python(struct settings *settings, const struct frame *frame)
{
    settings->python = xstrndup(frame->payload, frame->len);
    if (*settings->python == '/' && access(settings->python, X_OK) < 0) {
        missing_python = settings->python;
        settings->python = xstrdup("python3");
    }
}

static bool take(struct settings *settings, const struct frame *frame)
{
    if (silence)
        note_server(frame);
    if (frame->type == FRAME_PREPARE && !filter_count) {
        errno = EPERM;
        give_up("no code runs without a seccomp filter");
    }

    if (frame->type == FRAME_CONFINE)
        confine(frame);
    else if (frame->type == FRAME_OWN_FILTER)
        load_filter(frame);
    else if (frame->type == FRAME_PYTHON)
        choose_python(settings, frame);
    else if (frame->type == FRAME_MEASURE)
        confine_report(true);
    else if (mux_owns(frame) || frame->type == FRAME_LISTEN || frame->type == FRAME_UNLISTEN)
        network_take(frame);
    else
        return frame->type == FRAME_ENV && !frame->run && join_variable(&settings->env, frame);
    return true;
}

static void begin(struct settings *settings)
{
    struct frame_hello hello = confine_read_cgroup();

    /* It holds second views of directories, without their guards. */
    if (access(STATIC_GUEST_SEALED_DIR, X_OK) == 0) {
        errno = ENOTSUP;
        give_up("this OCI runtime does not keep code out of " STATIC_GUEST_SEALED_DIR);
    }
    inherit_environment(&settings->env);
    network_open(extension.fds);
    uplink_send(FRAME_HELLO, 0, &hello, sizeof hello);
}

static void before_done(const struct guest_run *run)
{
    if (missing_python && run->kernel == &python_kernel) {
        uplink_notice(run->number, "The image lacks %s, so its own python3 is used.",
                      missing_python);
        free(take_ptr(missing_python));
    }
    /* What code wrote through a mapping would otherwise go with the machine. */
    if (is_in_vm)
        sync();
    /* Code may connect, write and exit before the loop has so much as accepted. */
    network_serve();
    network_serve();
    confine_report(false);
}

int main(int argc, char **argv)
{
    const char *role = argc > 1 ? argv[1] : "";

    if (streq(role, "__tool"))
        return tool_command_main(argc - 1, argv + 1);
    if (streq(role, "__link") || streq(role, "__stream"))
        return pod_link_main(streq(role, "__stream"));
    if (streq(role, "__reach"))
        return pod_reach_main();
    extension = (struct guest_extension){ begin, take, network_serve, before_done };
    is_in_vm = streq(role, BOOT_ROLE) && getpid() == 1 && argc - 2 >= BOOT_SCRATCH_DIRS;
    if (is_in_vm)
        extension.is_unfiltered = boot(argv + 2);
    closefrom(STDERR_FILENO + 1);
    if (streq(role, "__pod"))
        pod_await_stream();
    uplink_use(STDOUT_FILENO);
    return guest_main_extended(&extension);
}
