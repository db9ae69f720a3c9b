#include "sandbox/launch.h"

#include "base/fd.h"
#include "sandbox/drop_root.h"

#include <stdio.h>

#define FIRST_EXTRA_FD 3

void launch_done(struct launch *launch)
{
    strv_done(&launch->staged);
    strv_done(&launch->command);
    while (launch->fd_count > 0)
        close(launch->fds[--launch->fd_count]);
}

void launch_add_fd(struct launch *launch, int fd)
{
    if (fd >= 0 && launch->fd_count == LAUNCH_MAX_FDS) {
        close(fd);
        fd = -EMFILE;
    }
    if (fd < 0) {
        launch->error = launch->error ?: fd;
        return;
    }
    strv_addf(&launch->command, "%zu", FIRST_EXTRA_FD + launch->fd_count);
    launch->fds[launch->fd_count++] = fd;
}

void launch_add_source(struct launch *launch, const struct mount *mount)
{
    if (!launch->plan->identity.drops_root || mount->access == ACCESS_PUBLIC) {
        strv_add(&launch->command, mount->source);
        return;
    }
    strv_addf(&launch->command, STAGING_DIR "/%zu", launch->staged.len / 2);
    strv_add(&launch->staged, mount->access == ACCESS_AS_OWNER ? "-o" : "-r", mount->source);
}

int launch_start(uv_loop_t *loop, const struct launch *launch, const struct resource_group *group,
                 int stream, int diagnostics, child_exit_fn *on_exit, void *data,
                 struct child **ret)
{
    cleanup_strv struct strv argv = { 0 }, group_words = { 0 };
    const struct identity *identity = &launch->plan->identity;
    int fds[FIRST_EXTRA_FD + LAUNCH_MAX_FDS] = { stream, -1, diagnostics };
    size_t fd_count = FIRST_EXTRA_FD + launch->fd_count;

    if (launch->error)
        return launch->error;
    memcpy(fds + FIRST_EXTRA_FD, launch->fds, launch->fd_count * sizeof *fds);

    strv_add(&argv, "codecell", "__launch");
    resource_group_describe(group, &group_words);
    STRV_FOREACH(word, &group_words)
        strv_add(&argv, "-c", word);
    if (identity->drops_root) {
        strv_add_all(&argv, &launch->staged);
        strv_addf(&argv, "-u%u:%u", identity->host_uid, identity->host_gid);
    }
    strv_add(&argv, "--");
    strv_add_all(&argv, &launch->command);

    /* No environment: bubblewrap's own would show inside, in /proc/1/environ. */
    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = (const char *const *)argv.items,
        .fds = fds,
        .fd_count = fd_count,
    };
    return child_start(loop, &spec, on_exit, data, ret);
}

static int prepare_and_execute(int argc, char **argv, struct error *err)
{
    cleanup_strv struct strv group_words = { 0 };
    cleanup_free struct staged_mount *mounts = xcalloc(argc, sizeof *mounts);
    struct identity identity = { 0 };
    size_t mount_count = 0;

    for (int option; (option = getopt(argc, argv, "+c:r:o:u:")) != -1;) {
        if (option == 'c')
            strv_add(&group_words, optarg);
        else if (option == 'r' || option == 'o')
            mounts[mount_count++] =
                (struct staged_mount){ .path = optarg, .as_owner = option == 'o' };
        else if (option == 'u' &&
                 sscanf(optarg, "%u:%u", &identity.host_uid, &identity.host_gid) == 2)
            identity.drops_root = true;
        else
            return fail(err, -EINVAL, "__launch is for codecell's own use");
    }
    if (optind == argc)
        return fail(err, -EINVAL, "__launch is for codecell's own use");

    int r = resource_group_enter(&group_words, err);
    if (r == 0 && identity.drops_root)
        r = drop_root(&identity, mounts, mount_count, err);
    if (r < 0)
        return r;

    execv(argv[optind], argv + optind);
    return fail_errno(err, "cannot execute %s", argv[optind]);
}

int launch_main(int argc, char **argv)
{
    struct error err;

    prepare_and_execute(argc, argv, &err);
    fprintf(stderr, "%s\n", err.text);
    return LAUNCH_FAILED;
}
