#include "exec/session.h"

#include "base/clock.h"

#include <errno.h>

static const struct context *context_of(const struct sessions *table)
{
    return table->runners->context;
}

static void session_free(struct session *session)
{
    TAILQ_REMOVE(&session->table->all, session, link);
    runner_free(session->runner);
    timer_done(&session->expiry);
    free(session->name);
    free(session->branch);
    free(session);
}

void sessions_init(struct sessions *table, const struct runner_options *runners)
{
    table->runners = runners;
    TAILQ_INIT(&table->all);
}

void sessions_done(struct sessions *table)
{
    while (!TAILQ_EMPTY(&table->all))
        session_free(TAILQ_FIRST(&table->all));
}

struct session *sessions_find(const struct sessions *table, uint64_t conversation, const char *name)
{
    struct session *session;

    TAILQ_FOREACH(session, &table->all, link)
        if (session->name && session->conversation == conversation && streq(session->name, name))
            return session;
    return NULL;
}

static void on_expired(void *data)
{
    session_free(data);
}

static void begin_idling(struct session *session)
{
    const struct context *context = context_of(session->table);

    session->used_at = now_ms();
    timer_start(&session->expiry, context->loop, context->profile->limits.idle * 1e3, on_expired,
                session);
}

bool sessions_note_idle(struct sessions *table, const struct runner *runner)
{
    struct session *session;

    TAILQ_FOREACH(session, &table->all, link)
        if (session->runner == runner)
            break;
    if (!session)
        return false;
    if (session->name)
        begin_idling(session);
    else
        session_free(session);
    return true;
}

void sessions_describe(const struct sessions *table, uint64_t conversation, struct buf *out)
{
    const struct session *session;
    const char *separator = "";

    TAILQ_FOREACH(session, &table->all, link) {
        if (!session->name || session->conversation != conversation)
            continue;
        if (runner_current(session->runner))
            buf_printf(out, "%s%s (running)", separator, session->name);
        else
            buf_printf(out, "%s%s (idle %.0f s)", separator, session->name,
                       session_idle_seconds(session));
        separator = ", ";
    }
    if (!*separator)
        buf_add_str(out, "none");
}

/* No client says when a conversation is over, and none can close another's sessions. */
static bool make_room(struct sessions *table, uint64_t conversation)
{
    struct session *session, *idlest = NULL;

    TAILQ_FOREACH(session, &table->all, link)
        if (session->conversation != conversation && !runner_current(session->runner) &&
            (!idlest || session->used_at < idlest->used_at))
            idlest = session;
    if (!idlest)
        return false;
    session_free(idlest);
    return true;
}

int sessions_create(struct sessions *table, const struct run_request *request, struct session **ret,
                    struct error *err)
{
    unsigned count = 0, cap = context_of(table)->profile->limits.sessions;
    struct session *session;

    TAILQ_FOREACH(session, &table->all, link)
        count += session->name != NULL;
    if (count >= cap && !make_room(table, request->conversation)) {
        cleanup_buf struct buf open = { 0 };

        sessions_describe(table, request->conversation, &open);
        return fail(err, -ENOSPC,
                    "the profile allows %u sessions at once. Reuse one, or close one with the "
                    "`sessions` tool. Open now: %s",
                    cap, open.data);
    }

    session = xnew(struct session);
    session->name = xstrdup(request->session);
    session->conversation = request->conversation;
    session->branch = xstrdup_or_null(request->branch);
    session->table = table;
    session->runner = runner_new(table->runners);
    TAILQ_INSERT_TAIL(&table->all, session, link);
    begin_idling(session);
    *ret = session;
    return 0;
}

void session_start(struct session *session, struct run *run)
{
    timer_stop(&session->expiry);
    session->run_count++;
    runner_begin(session->runner, run);
}

void session_close(struct session *session)
{
    if (!runner_current(session->runner)) {
        session_free(session);
        return;
    }
    free(take_ptr(session->name));
    runner_abort(session->runner);
}

double session_idle_seconds(const struct session *session)
{
    return runner_current(session->runner) ? 0 : (now_ms() - session->used_at) / 1e3;
}
