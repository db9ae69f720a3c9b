#include "exec/run.h"

#include "base/clock.h"

#define EVIDENCE_CHARS 4000
#define MAX_HOSTS 32

struct run *run_new(const struct run_request *request, struct output_store *store)
{
    static uint32_t last_number;
    struct run *run = xnew(struct run);

    run->id[0] = 'r';
    random_id(run->id + 1, sizeof run->id - 1);
    run->number = ++last_number ?: ++last_number;
    run->kind = request->kind;
    run->kernel = request->kernel;
    run->script = request->script;
    run->path = request->path;
    run->timeout = request->timeout;
    run->session = xstrdup_or_null(request->session);
    run->conversation = request->conversation;
    run->branch = xstrdup_or_null(request->branch);
    run->traceparent = xstrdup_or_null(request->traceparent);
    buf_add_str(&run->code, request->code);
    buf_add_str(&run->input, request->input ?: "");
    run->input_bytes = run->input.len;
    run->input_has_ended = !request->interactive;
    run->exit_code = -1;
    ARRAY_FOREACH(stream, run->streams)
        *stream = output_new(store);
    return run;
}

void run_free(struct run *run)
{
    run_close_output(run);
    ARRAY_FOREACH(stream, run->streams)
        output_free(*stream);
    free(run->session);
    free(run->branch);
    free(run->traceparent);
    free(run->refusal);
    buf_done(&run->code);
    buf_done(&run->input);
    buf_done(&run->error_type);
    buf_done(&run->error_message);
    run_images_done(&run->images);
    change_list_done(&run->files);
    gitsync_report_done(&run->git);
    notices_done(&run->notices);
    strv_done(&run->hosts_allowed);
    strv_done(&run->hosts_denied);
    free(run);
}

void run_note_host(struct run *run, const char *target, bool allowed)
{
    struct strv *hosts = allowed ? &run->hosts_allowed : &run->hosts_denied;

    if (hosts->len < MAX_HOSTS)
        strv_add_once(hosts, target);
    else
        run->hosts_omitted += !strv_contains(hosts, target);
}

void run_close_output(struct run *run)
{
    if (run->awaits_output)
        LIST_REMOVE(run, output_link);
    run->awaits_output = false;
    ARRAY_FOREACH(stream, run->streams)
        output_finish(*stream);
}

void run_gather_evidence(const struct run *run, struct buf *evidence)
{
    ARRAY_FOREACH(stream, run->streams) {
        cleanup(excerpt_done) struct excerpt excerpt = { 0 };

        output_excerpt(*stream, 0, EVIDENCE_CHARS, NULL, &excerpt);
        buf_add(evidence, excerpt.text.data, excerpt.text.len);
    }
}

double run_wall_ms(const struct run *run)
{
    return run->status == RUN_RUNNING && run->started_at ? now_ms() - run->started_at
                                                         : run->wall_ms;
}

struct run_cursor run_cursor(const struct run *run)
{
    return (struct run_cursor){
        .out = output_position(run->streams[STREAM_STDOUT]),
        .err = output_position(run->streams[STREAM_STDERR]),
        .images = run->images.count,
    };
}

const char *run_language_name(const struct run *run)
{
    return run->script ? run->script->name : kernel_name(run->kernel);
}

const char *run_status_name(enum run_status status)
{
    static const char *const names[] = {
        [RUN_RUNNING] = "running",
        [RUN_OK] = "ok",
        [RUN_ERROR] = "error",
        [RUN_TIMEOUT] = "timeout",
        [RUN_CANCELLED] = "cancelled",
        [RUN_MEMORY_LIMIT] = "memory_limit",
        [RUN_PROCESS_LIMIT] = "process_limit",
        [RUN_DISK_LIMIT] = "disk_limit",
    };

    return names[status];
}

const char *stream_name(enum stream stream)
{
    static const char *const names[] = { "stdout", "stderr", "result", "traceback" };

    return names[stream];
}

bool stream_by_name(const char *name, enum stream *ret)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        if (streq(name, stream_name(stream))) {
            *ret = stream;
            return true;
        }
    }
    return false;
}
