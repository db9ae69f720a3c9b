#include "base/schema.h"
#include "tools/await.h"
#include "tools/observation.h"
#include "tools/reply.h"

#include <bsd/string.h>

/* A part of one stream's saved output. */
struct output_selection {
    enum stream stream;
    struct search_query query; /* but for its pattern, which must move with this */
    uint64_t column;
    char pattern[SEARCH_MAX_PATTERN + 1];
};

struct searching {
    struct toolbox *toolbox;
    struct tool_call *call;
    char run_id[sizeof((struct run *)0)->id]; /* the run may be dropped meanwhile */
    enum stream stream;
    struct search *search;
};

static void on_searched(void *data, const struct page *page, const struct error *err)
{
    cleanup_free struct searching *searching = data;
    struct tool_call *call = searching->call;
    const struct run *run = engine_find_run(searching->toolbox->engine, searching->run_id);

    if (page && run)
        call->reply(call,
                    observation_page_result(searching->toolbox, run, searching->stream, page));
    else
        reply_refusal(call, "%s", page ? "the run has just been dropped to make room" : err->text);
}

static void on_search_cancelled(struct tool_call *call)
{
    cleanup_free struct searching *searching = call->tool_data;

    search_cancel(searching->search);
}

static void reply_with_matches(struct toolbox *toolbox, struct tool_call *call, struct run *run,
                               const void *request)
{
    const struct output_selection *selection = request;
    cleanup_free struct searching *searching = xnew(struct searching);
    struct search_query query = selection->query;
    struct error err;

    *searching =
        (struct searching){ .toolbox = toolbox, .call = call, .stream = selection->stream };
    memcpy(searching->run_id, run->id, sizeof run->id);
    query.pattern = selection->pattern;
    if (search_start(toolbox->context->loop, run->streams[selection->stream], &query, on_searched,
                     searching, &searching->search, &err) < 0) {
        reply_refusal(call, "%s", err.text);
        return;
    }
    call->cancel = on_search_cancelled;
    call->tool_data = take_ptr(searching);
}

static void reply_with_lines(struct toolbox *toolbox, struct tool_call *call, struct run *run,
                             const void *request)
{
    const struct output_selection *selection = request;
    cleanup(page_done) struct page page = { 0 };

    output_read_from(run->streams[selection->stream], selection->query.line, selection->column,
                     selection->query.max_matches, selection->query.budget, &page);
    call->reply(call, observation_page_result(toolbox, run, selection->stream, &page));
}

static void read_selection(struct toolbox *toolbox, struct tool_call *call, struct run *run,
                           const cJSON *arguments)
{
    const char *pattern = json_get_string(arguments, "pattern");
    struct output_selection selection = {
        .query.line = (int64_t)number_argument(arguments, "line", 1) ?: 1,
        .query.max_matches = (uint64_t)number_argument(arguments, "lines", 0),
        .query.context = (unsigned)number_argument(arguments, "context", 0),
        .query.budget =
            observation_page_budget(toolbox, (size_t)number_argument(arguments, "max_output", 0)),
        .column = (uint64_t)number_argument(arguments, "column", 0),
    };
    struct await_options options = {
        .seconds = number_argument(arguments, "wait", 0),
        .then = pattern ? reply_with_matches : reply_with_lines,
        .request = &selection,
        .request_size = sizeof selection,
    };

    stream_by_name(json_get_string(arguments, "stream") ?: "stdout", &selection.stream);
    strlcpy(selection.pattern, pattern ?: "", sizeof selection.pattern);
    await_run(toolbox, call, run, &options);
}

void read_output_tool(struct toolbox *toolbox, struct tool_call *call, const cJSON *arguments)
{
    struct run *run = run_argument(toolbox, call, arguments);
    const char *since = json_get_string(arguments, "since");
    struct view view = {
        .max_output = (size_t)number_argument(arguments, "max_output", 0),
        .wants_cursor = since,
    };

    if (!run)
        return;
    if (json_get(arguments, "line") || json_get(arguments, "lines") ||
        json_get(arguments, "column") || json_get(arguments, "pattern"))
        read_selection(toolbox, call, run, arguments);
    else if (since && !observation_parse_cursor(since, &view.since))
        reply_refusal(call, "`since` must be the `cursor` of an earlier result, not %s",
                      quoted(since).text);
    else
        await_observation(toolbox, call, run, number_argument(arguments, "wait", 0), &view);
}
