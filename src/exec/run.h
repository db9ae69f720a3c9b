/* One execution of one piece of code: what was asked, and all that is known of how it went. */
#pragma once

#include "base/strv.h"
#include "exec/notices.h"
#include "exec/run_images.h"
#include "gitsync/record.h"
#include "index/changes.h"
#include "limits/usage.h"
#include "net/host.h"
#include "output/output.h"
#include "profile/profile.h"
#include "protocol/frame.h"

#define RUN_MAX_FILES 50

enum run_status {
    RUN_RUNNING, /* or waiting to */
    RUN_OK,
    RUN_ERROR,
    RUN_TIMEOUT,
    RUN_CANCELLED,
    RUN_MEMORY_LIMIT,
    RUN_PROCESS_LIMIT,
    RUN_DISK_LIMIT,
};

enum stream {
    STREAM_STDOUT,
    STREAM_STDERR,
    STREAM_RESULT,
    STREAM_TRACEBACK,
    STREAM_COUNT,
};

struct run_request {
    enum run_kind kind;
    enum kernel kernel;
    const struct profile_language *script; /* the code is in this, for Bash to start; or NULL */
    const char *code;
    const char *path;        /* of the file that it is from, which outlasts the run; or NULL */
    const char *input;       /* or NULL */
    bool interactive;        /* more input may follow */
    double timeout;          /* seconds */
    const char *session;     /* or NULL */
    uint64_t conversation;   /* within which the session has that name */
    const char *branch;      /* or NULL */
    const char *traceparent; /* or NULL */
};

/* How much of a run's output someone has seen. */
struct run_cursor {
    uint64_t out, err;
    size_t images;
};

/* What a person said when asked about a host. */
enum answer {
    ANSWER_NONE,
    ANSWER_NO,
    ANSWER_ONCE,
    ANSWER_ALWAYS,
};

struct run_watcher {
    /* The watcher has been taken off the list. */
    void (*on_ended)(struct run_watcher *watcher);
    /* False if it cannot ask the person now; may be NULL. The answer goes to engine_answer(), and
     * a watcher that leaves first must give ANSWER_NONE. */
    bool (*ask)(struct run_watcher *watcher, const struct host *target);
    /* No connection waits for that answer any longer. */
    void (*on_question_closed)(struct run_watcher *watcher);
    LIST_ENTRY(run_watcher) link;
};

/* The facts of how a run ended, from which its status is decided. */
struct exit_info {
    enum run_status stopped_as; /* if the server stopped it for the clock or a caller */
    enum breach breach;
    bool ran_short_of_memory; /* though evicting checkpoints may have cured that */
    bool has_report;          /* from the guest */
    struct frame_done report;
    bool sandbox_has_gone;
    bool lacks_threads; /* its session was restored from a checkpoint that could not hold them */
};

struct run {
    char id[11];
    uint32_t number; /* in frames */
    enum run_kind kind;
    enum kernel kernel;
    const struct profile_language *script;
    const char *path;
    double timeout;
    char *session, *branch, *traceparent;
    uint64_t conversation;
    struct buf code, input;            /* until they are sent */
    uint64_t input_bytes, input_taken; /* ever given, and passed on to the code */
    bool input_has_ended;

    enum run_status status;
    struct exit_info exit_info;
    char *refusal;          /* why it could not be run at all */
    double started_at;      /* now_ms(); 0 while it waits */
    double left_running_at; /* when it first answered `running`, or 0 */
    double wall_ms;         /* once it has ended */
    int exit_code;          /* -1 if unknown */
    struct usage usage;
    struct output *streams[STREAM_COUNT];
    struct buf error_type, error_message; /* raw, and cut short */
    struct run_images images;
    struct change_list files;
    struct gitsync_report git;
    struct notices notices;
    struct strv hosts_allowed, hosts_denied; /* host:port */
    size_t hosts_omitted;                    /* connections to any others */
    bool new_session, state_lost;
    bool serves_port; /* as a notice says */
    bool lacks_own_module, has_crlf, is_explained;
    bool names_parent; /* its code has ".." */
    struct run_cursor delivered;

    LIST_HEAD(, run_watcher) watchers;
    struct runner *runner; /* that has it in hand, or NULL */
    uint64_t runner_id;    /* of the one that has or had it */
    bool awaits_output;    /* and is then in a runner's list, though it may have ended */
    LIST_ENTRY(run) output_link;
    TAILQ_ENTRY(run) link, queue_link;
};

struct run *run_new(const struct run_request *request, struct output_store *store);
void run_free(struct run *run);

#define run_notice(run, ...) notices_add(&(run)->notices, NOTICE_ADVICE, __VA_ARGS__)
#define run_notice_safety(run, ...) notices_add(&(run)->notices, NOTICE_SAFETY, __VA_ARGS__)
#define run_notice_loss(run, ...) notices_add(&(run)->notices, NOTICE_LOSS, __VA_ARGS__)

/* Notes a connection that was allowed or denied, up to a cap. */
void run_note_host(struct run *run, const char *target, bool allowed);

/* Says that no more output will come. */
void run_close_output(struct run *run);

/* Adds an excerpt of each stream, in which to look for the symptoms of a failure. */
void run_gather_evidence(const struct run *run, struct buf *evidence);

double run_wall_ms(const struct run *run);
struct run_cursor run_cursor(const struct run *run);

const char *run_language_name(const struct run *run);
const char *run_status_name(enum run_status status);
const char *stream_name(enum stream stream);
bool stream_by_name(const char *name, enum stream *ret);
