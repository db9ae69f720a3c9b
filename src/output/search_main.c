/* The search process. It is short-lived and has limits of its own, so it reads the text whole. */
#include "base/fd.h"
#include "base/procfs.h"
#include "output/grep.h"
#include "output/saved.h"
#include "output/search.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* The limit on memory comes on top of what is mapped already. */
static int limit_self(void)
{
    uint64_t mapped;

    int r = procfs_mapped_bytes(&mapped);
    if (r < 0)
        return r;

    const struct {
        int resource;
        rlim_t most;
    } limits[] = {
        { RLIMIT_AS, mapped + SEARCH_MAX_MEMORY },
        { RLIMIT_CPU, SEARCH_CPU_SECONDS },
        { RLIMIT_CORE, 0 },
    };
    ARRAY_FOREACH(limit, limits) {
        struct rlimit now;

        if (getrlimit(limit->resource, &now) < 0)
            return -errno;
        now.rlim_cur = now.rlim_max = MIN(now.rlim_cur, limit->most);
        if (setrlimit(limit->resource, &now) < 0)
            return -errno;
    }
    return prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ? -errno : 0;
}

static int receive_request(struct search_request *request, struct saved *saved)
{
    cleanup_buf struct buf bytes = { 0 };

    if (isatty(STDIN_FILENO) || read_all(STDIN_FILENO, MIB, &bytes) < 0 ||
        bytes.len < sizeof *request)
        return -EINVAL;
    memcpy(request, bytes.data, sizeof *request);
    return saved_import(saved, bytes.data + sizeof *request, bytes.len - sizeof *request,
                        SEARCH_FILE_FD);
}

/* The run may still be writing, over the oldest text after the gap. So that is read first, and
 * then whatever may have changed meanwhile is given up. */
static void load_stretches(struct saved *saved, struct stretch *head, struct stretch *tail)
{
    uint64_t read_from = saved_resume(saved).offset;

    saved_read(saved, read_from, SIZE_MAX, &tail->text);
    struct place resume;
    uint64_t ring_first;
    do {
        ring_first = saved->ring_first;
        resume = saved_resume(saved);
        saved_refresh(saved);
    } while (saved->ring_first != ring_first);

    tail->from = resume;
    tail->skip = MIN(resume.offset - MIN(read_from, resume.offset), tail->text.len);
    *head = (struct stretch){ .from = PLACE_START, .ends_at_gap = true };
    if (resume.offset > 0)
        saved_read(saved, 0, SIZE_MAX, &head->text);
}

static int send_reply(const struct grep_result *found, const char *pattern,
                      const struct saved *saved)
{
    struct search_reply reply = { .next_line = found->next_line };
    cleanup_free char *gap = saved_describe_gap(saved);
    const char *none = found->matches > 0 ? ""
                       : strstr(pattern, "\\d")
                           ? "No line matches. POSIX patterns have no \\d: write [0-9]."
                           : "No line matches.";

    snprintf(reply.notice, sizeof reply.notice, "%s%s%s", none, *none && gap ? " " : "", gap ?: "");
    return write_all(STDOUT_FILENO, &reply, sizeof reply)
               ?: write_all(STDOUT_FILENO, found->text.data, found->text.len);
}

int search_main(maybe_unused int argc, maybe_unused char **argv)
{
    struct search_request request;
    struct stretch head, tail = { 0 };
    struct grep_result found;
    struct saved saved;
    struct error err;

    if (limit_self() < 0 || receive_request(&request, &saved) < 0) {
        log_error("__search is for the server's own use");
        return EXIT_FAILURE;
    }
    load_stretches(&saved, &head, &tail);

    /* Nothing needs freeing, and a leak check at exit would not fit under the memory limit. */
    int r = grep_stretches(&request, &head, &tail, &found, &err);
    if (r < 0) {
        fputs(err.text, stderr);
        _exit(r == -ENOMEM ? SEARCH_EXIT_NO_MEMORY : SEARCH_EXIT_BAD_PATTERN);
    }
    _exit(send_reply(&found, request.pattern, &saved) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
