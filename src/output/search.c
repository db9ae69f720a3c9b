/* The server's side of a search. search_main.c is the child's. */
#include "output/search.h"

#include "base/command.h"
#include "base/fd.h"
#include "output/internal.h"
#include "output/search_wire.h"

/* Well above the limit on CPU time, which a busy machine does not bring closer. */
#define WALL_MS 30000

struct search {
    struct command *command;
    search_fn *on_done;
    void *data;
};

static unsigned searches_running;

static void search_free(struct search *search)
{
    searches_running--;
    free(search);
}

static void explain_failure(const struct command_result *result, struct error *err)
{
    /* Signals count too: the limit on CPU time is one, and regcomp() can overflow its stack. */
    if (result->timed_out || result->exit_code > 128 || result->exit_code == SEARCH_EXIT_NO_MEMORY)
        fail(err, -ETIME,
             "The pattern is too costly: a search may use %d seconds and %s of memory. Use a "
             "simpler one, without back-references or nested repetition, or a later `line`.",
             SEARCH_CPU_SECONDS, size_text(SEARCH_MAX_MEMORY).text);
    else if (result->exit_code == SEARCH_EXIT_BAD_PATTERN)
        fail(err, -EINVAL,
             "The pattern is not a POSIX extended regular expression: %s. Put a backslash before "
             "any of ( [ { * + ? | that is meant literally; (?...) groups do not exist.",
             buf_str(&result->err));
    else
        fail(err, -EIO, "The search failed with status %d. Read by `line` instead.",
             result->exit_code);
}

static void on_child_done(void *data, struct command_result *result)
{
    struct search search = *(struct search *)data;
    struct search_reply reply;

    search_free(data);
    if (result->exit_code != 0 || result->out.len < sizeof reply) {
        struct error err;

        explain_failure(result, &err);
        search.on_done(search.data, NULL, &err);
        return;
    }

    memcpy(&reply, result->out.data, sizeof reply);
    buf_drop_front(&result->out, sizeof reply);
    struct page page = {
        .text = result->out,
        .next_line = reply.next_line,
        .notice = reply.notice[0] ? reply.notice : NULL,
    };
    search.on_done(search.data, &page, NULL);
}

static int request_file(const struct output *output, const struct search_query *query)
{
    cleanup_buf struct buf bytes = { 0 };
    struct search_request request = {
        .line = output_line_number(output, query->line),
        .max_matches = query->max_matches ?: UINT64_MAX,
        .context = query->context,
        .budget = MIN(query->budget, OUTPUT_MAX_BUDGET),
    };

    memcpy(request.pattern, query->pattern, strlen(query->pattern) + 1);
    buf_add(&bytes, &request, sizeof request);
    saved_export(&output->saved, &bytes);
    return memfd_with("search", bytes.data, bytes.len);
}

int search_start(uv_loop_t *loop, const struct output *output, const struct search_query *query,
                 search_fn *on_done, void *data, struct search **ret, struct error *err)
{
    if (strlen(query->pattern) > SEARCH_MAX_PATTERN)
        return fail(err, -E2BIG, "The pattern is longer than %d bytes. Search for part of it.",
                    SEARCH_MAX_PATTERN);
    if (strchr(query->pattern, '\n'))
        return fail(err, -EINVAL,
                    "The pattern holds a newline, but lines are matched one at a time. Search for "
                    "one line, with `context`.");
    if (searches_running == SEARCH_MAX_RUNNING)
        return fail(err, -EBUSY, "%d searches are running already. Try again when one has ended.",
                    SEARCH_MAX_RUNNING);

    cleanup_fd int request = request_file(output, query);
    if (request < 0)
        return fail(err, request, "Cannot prepare the search: %s", strerror(-request));

    int fds[] = { request, -1, -1, [SEARCH_FILE_FD] = output->saved.fd };
    struct child_spec spec = {
        .path = CHILD_SELF,
        .argv = (const char *const[]){ "codecell", "__search", NULL },
        .fds = fds,
        .fd_count = ARRAY_LEN(fds),
    };
    cleanup_free struct search *search = xnew(struct search);
    *search = (struct search){ .on_done = on_done, .data = data };
    int r = command_start(loop, &spec, WALL_MS,
                          sizeof(struct search_reply) + OUTPUT_MAX_BUDGET * UTF8_MAX_BYTES,
                          on_child_done, search, &search->command);
    if (r < 0)
        return fail(err, r, "Cannot start the search: %s", strerror(-r));

    searches_running++;
    *ret = take_ptr(search);
    return 0;
}

void search_cancel(struct search *search)
{
    if (!search)
        return;
    command_abandon(search->command);
    search_free(search);
}
