#include "git/process.h"

#include "base/fd.h"
#include "base/strv.h"
#include "base/utf8.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MAX_OUTPUT (1024 * MIB)
#define MAX_COMPLAINT 300

/* In a process group of its own, so that a signal for ours lets it finish what it was given. */
static int spawn(const struct repository *repository, const char *const *args, const int fds[4],
                 pid_t *ret)
{
    cleanup_strv struct strv argv = { 0 }, env = { 0 };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    strv_add(&env, "GIT_DIR=.", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "LC_ALL=C",
             "PATH=/usr/bin:/bin");
    if (repository->env)
        strv_add_array(&env, repository->env);
    strv_add(&argv, repository->program);
    strv_add_array(&argv, args);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addfchdir_np(&actions, repository->dir);
    for (int i = 0; i < 4; i++)
        posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    posix_spawn_file_actions_addclosefrom_np(&actions, 4);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

    int r = posix_spawn(ret, repository->program, &actions, &attributes, argv.items, env.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

static void close_pipe(int (*ends)[2])
{
    close_fd(&(*ends)[0]);
    close_fd(&(*ends)[1]);
}

int git_start(const struct repository *repository, const char *const *args, struct git *ret,
              struct error *err)
{
    cleanup(close_pipe) int in[2] = { -1, -1 }, out[2] = { -1, -1 };
    cleanup_fd int errors = memfd_create("git-errors", MFD_CLOEXEC);
    pid_t pid;

    if (errors < 0 || pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot start git");

    FILE *input = fdopen(in[1], "w");
    if (!input)
        return fail_errno(err, "cannot start git");
    take_fd(&in[1]);

    int r = spawn(repository, args, (int[]){ in[0], out[1], errors, repository->lock }, &pid);
    if (r < 0) {
        fclose(input);
        return fail(err, r, "cannot start %s: %s", repository->program, strerror(-r));
    }
    *ret = (struct git){ pid, args[0], input, take_fd(&out[0]), take_fd(&errors) };
    return 0;
}

static int complain(const struct git *git, int how, struct error *err)
{
    cleanup_buf struct buf text = { 0 };
    char raw[MAX_COMPLAINT + 1] = { 0 };

    if (pread(git->errors, raw, MAX_COMPLAINT, 0) > 0)
        utf8_add_printable(&text, raw, strcspn(raw, "\n"));
    else
        buf_add_str(&text, WIFSIGNALED(how) ? strsignal(WTERMSIG(how)) : "no reason given");
    return fail(err, -EIO, "git %s failed (%s)", git->command, buf_str(&text));
}

int git_finish(struct git *git, struct buf *out, struct error *err)
{
    cleanup_buf struct buf ignored = { 0 };
    bool is_whole = !ferror(git->input);
    int how = -1;

    is_whole &= fclose(git->input) == 0;
    is_whole &= read_all(git->output, MAX_OUTPUT, out ?: &ignored) == 0;
    close_fd(&git->output);
    TEMP_FAILURE_RETRY(waitpid(git->pid, &how, 0));

    int r = is_whole && how == 0 ? 0 : complain(git, how, err);
    close_fd(&git->errors);
    *git = (struct git){ 0 };
    return r;
}

int git_run(const struct repository *repository, const char *const *args, const char *input,
            struct buf *out, struct error *err)
{
    struct git git = { 0 };

    int r = git_start(repository, args, &git, err);
    if (!git.input)
        return r;
    fputs(input ?: "", git.input);
    return git_finish(&git, out, err);
}

int git_run_on_files(const struct repository *repository, const char *const *args, int input,
                     int output, struct error *err)
{
    cleanup_fd int errors = memfd_create("git-errors", MFD_CLOEXEC);
    struct git git = { .command = args[0], .errors = errors };
    int how = -1;

    int r = errors < 0 ? -errno
                       : spawn(repository, args, (int[]){ input, output, errors, repository->lock },
                               &git.pid);
    if (r < 0)
        return fail(err, r, "cannot start %s: %s", repository->program, strerror(-r));
    TEMP_FAILURE_RETRY(waitpid(git.pid, &how, 0));
    return how == 0 ? 0 : complain(&git, how, err);
}
