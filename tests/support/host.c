#include "support/host.h"

#include "support/reply.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/strv.h"

#include <netinet/in.h>
#include <seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

const char *codecell_path(void)
{
    const char *path = env_value("CODECELL");

    cr_assert(path && path[0] == '/', "set CODECELL to the binary's absolute path");
    return path;
}

static const char *in_directory(const char *directory, const char *name)
{
    const char *path = scratch_path(directory);

    cr_assert_eq(path_make_dirs(path), 0, "%s", path);
    return *name ? fmt("%s/%s", path, name) : path;
}

const char *in_workspace(const char *name)
{
    return in_directory("my project", name);
}

const char *in_home(const char *name)
{
    return in_directory("home", name);
}

static void set_default(struct strv *env, const char *name, const char *value)
{
    const char *prefix = fmt("%s=", name);

    STRV_FOREACH(entry, env)
        if (after_prefix(entry, prefix))
            return;
    if (value)
        strv_addf(env, "%s%s", prefix, value);
}

static void fill_environment(struct strv *env, const char *const *extra)
{
    static const char *const passed_on[] = { "ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS",
                                             "TSAN_OPTIONS", "CODECELL_CGROUPS" };
    /* A directory that holds another version of bubblewrap to test with. */
    const char *bwrap_dir = env_value("TEST_BWRAP_DIR");
    cleanup_strv struct strv named = { 0 };

    if (extra)
        strv_add_array(env, extra);
    strv_split(&named, env_value("TEST_PASS") ?: "", " ");
    STRV_FOREACH(name, &named)
        set_default(env, name, getenv(name));
    set_default(env, "PATH", bwrap_dir ? fmt("%s:/usr/bin:/bin", bwrap_dir) : "/usr/bin:/bin");
    set_default(env, "HOME", in_home(""));
    ARRAY_FOREACH(name, passed_on)
        set_default(env, *name, env_value(*name));
}

const char *test_runtime(void)
{
    const char *profile = env_value("TEST_PROFILE");

    return profile ? json_get_string(json_of(get_file(profile)), "runtime")
                   : env_value("TEST_RUNTIME");
}

/* Before the test's own options, so that those win. */
static void add_runtime(struct strv *argv)
{
    const char *word = argv->items[1] ?: "serve";
    size_t at = *word == '-' || !argv->items[1] ? 1 : 2;

    if (env_value("TEST_PROFILE") && !exists(in_home(DEFAULT_PROFILE)))
        put_file(in_home(DEFAULT_PROFILE), get_file(getenv("TEST_PROFILE")));
    if (!env_value("TEST_RUNTIME") || streq(word, "--version") ||
        (at == 2 && !streq(word, "serve") && !streq(word, "run") && !streq(word, "doctor")))
        return;
    strv_addf(argv, "--runtime=%s", test_runtime());

    char *option = argv->items[argv->len - 1];
    memmove(argv->items + at + 1, argv->items + at, (argv->len - 1 - at) * sizeof *argv->items);
    argv->items[at] = option;
}

static pid_t spawn_in(const char *dir, const char *const *args, const char *const *env,
                      const int fds[3])
{
    cleanup_strv struct strv argv = { 0 }, environment = { 0 };
    cleanup(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    cleanup(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    sigset_t all;
    pid_t pid;

    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++)
        posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    posix_spawn_file_actions_addchdir_np(&actions, in_workspace(dir));

    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    strv_add(&argv, codecell_path());
    if (args)
        strv_add_array(&argv, args);
    add_runtime(&argv);
    fill_environment(&environment, env);

    int r = posix_spawn(&pid, argv.items[0], &actions, &attributes, argv.items, environment.items);
    cr_assert_eq(r, 0, "%s: %s", codecell_path(), strerror(r));
    return pid;
}

pid_t spawn_codecell(const char *const *args, const char *const *env, const int fds[3])
{
    return spawn_in("", args, env, fds);
}

int await_process(pid_t pid)
{
    int status;

    /* One command may start a dozen containers or pods in turn, as `doctor` does. */
    if (holds_within((getenv("TEST_PROFILE") ? 6 : 1) * PATIENCE_MS,
                     waitpid(pid, &status, WNOHANG) == pid))
        return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return -1;
}

bool shows_a_crash(int status, const char *errors)
{
    static const int faults[] = { SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP };

    ARRAY_FOREACH(fault, faults)
        if (status == 128 + *fault)
            return true;
    return strstr(errors, "Sanitizer") || strstr(errors, ": runtime error: ");
}

struct cli_result cli_run(const struct cli_options *options)
{
    const char *input = options->input ? put_file(scratch_path("cli.in"), options->input) : NULL;
    cleanup_fd int in = open(input ?: "/dev/null", O_RDONLY | O_CLOEXEC);
    cleanup_fd int out = open(put_file(scratch_path("cli.out"), ""), O_WRONLY | O_CLOEXEC);
    cleanup_fd int err = open(put_file(scratch_path("cli.err"), ""), O_WRONLY | O_CLOEXEC);
    pid_t pid = spawn_in(options->dir ?: "", options->args, options->env, (int[]){ in, out, err });
    struct cli_result result = { .status = await_process(pid) };

    result.out = get_file(scratch_path("cli.out"));
    result.err = get_file(scratch_path("cli.err"));
    cr_assert_geq(result.status, 0, "codecell did not end: %s", result.err);
    /* `run` passes on the status of code that crashed, so only the report counts here. */
    cr_assert_not(shows_a_crash(0, result.err), "codecell crashed: %s", result.err);
    return result;
}

void wrap_servers(const char *body)
{
    const char *script = fmt("set -- '%s' \"$@\"\n%s", codecell_path(), body);

    setenv("CODECELL", put_script(scratch_path("wrapper"), script), true);
}

void refuse_syscall(int number)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    cr_assert_eq(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), number, 0), 0);
    cr_assert_eq(seccomp_load(filter), 0);
    seccomp_release(filter);
}

int closed_port(void)
{
    struct sockaddr_in local = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t len = sizeof local;

    cr_assert_geq(fd, 0);
    cr_assert_eq(bind(fd, (struct sockaddr *)&local, len), 0);
    cr_assert_eq(getsockname(fd, (struct sockaddr *)&local, &len), 0);
    return ntohs(local.sin_port);
}
