#include "gitsync/request.h"

#include "base/child.h"
#include "base/fd.h"

#include <sys/wait.h>

void gitsync_request_add(struct strv *request, enum gitsync_field field, const char *value)
{
    strv_addf(request, "%c%s", field, value);
}

void gitsync_request_add_all(struct strv *request, enum gitsync_field field,
                             const struct strv *values)
{
    STRV_FOREACH(value, values)
        gitsync_request_add(request, field, value);
}

const char *gitsync_request_get(const struct strv *request, enum gitsync_field field)
{
    STRV_FOREACH(word, request)
        if (*word == (char)field)
            return word + 1;
    return NULL;
}

void gitsync_request_list(const struct strv *request, enum gitsync_field field, struct strv *values)
{
    STRV_FOREACH(word, request)
        if (*word == (char)field)
            strv_add(values, word + 1);
}

int gitsync_request_run(const struct strv *request, struct error *err)
{
    cleanup_fd int input = strv_to_file(request), errors = memfd_with("errors", "", 0);
    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = (const char *const[]){ "codecell", "__git", NULL },
        .fds = (const int[]){ input, -1, errors },
        .fd_count = 3,
    };
    char why[sizeof err->text] = "";
    int how = -1;
    pid_t pid;

    int r = input < 0 ? input : errors < 0 ? errors : child_spawn(&spec, &pid);
    if (r < 0)
        return fail(err, r, "cannot start the helper for git: %s", strerror(-r));
    TEMP_FAILURE_RETRY(waitpid(pid, &how, 0));
    if (how == 0)
        return 0;
    return fail(err, -EIO, "%s",
                pread(errors, why, sizeof why - 1, 0) > 0 ? why : "the helper for git was killed");
}
