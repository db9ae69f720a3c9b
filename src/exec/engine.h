/* Accepts runs, and queues each until its session or a sandbox is free. The one door into this
 * directory. */
#pragma once

#include "exec/session.h"

#define ENGINE_MAX_QUEUED_RUNS 1024
#define ENGINE_MAX_QUEUED_BYTES (64 * MIB)

struct engine;

/* Takes over the context. */
struct engine *engine_new(struct context *context);

/* Kills every sandbox. No run may have a watcher left. The loop must then run dry. */
void engine_free(struct engine *engine);

struct context *engine_context(const struct engine *engine);

/* From now on a sandbox is kept ready. */
void engine_warm_up(struct engine *engine);

/* The run is the engine's, and has not ended yet. It stays while it has a watcher; otherwise it
 * may be dropped on any later turn of the loop once it has ended. */
int engine_submit(struct engine *engine, const struct run_request *request, struct run **ret,
                  struct error *err);

/* NULL if there never was one, or it has been dropped. */
struct run *engine_find_run(const struct engine *engine, const char *id);

/* The runs that are kept, from the most recently ended or used. Pass NULL for the first. */
struct run *engine_next_run(const struct engine *engine, const struct run *previous);

/* Makes it the last to be dropped, as when it has just been asked for. */
void engine_keep_run(struct engine *engine, struct run *run);

/* Finds one of a conversation's open sessions, or goes through them from the oldest. */
struct session *engine_find_session(const struct engine *engine, uint64_t conversation,
                                    const char *name);
struct session *engine_next_session(const struct engine *engine, uint64_t conversation,
                                    const struct session *previous);

/* Appends their names and how long each has been idle, for an error message. */
void engine_describe_sessions(const struct engine *engine, uint64_t conversation, struct buf *out);

/* The run that a queued one must wait for in its session, or NULL. */
const struct run *engine_run_ahead(const struct engine *engine, const struct run *run);

/* For a run that waits for a sandbox: adds the ids of those that have one, newest first. */
void engine_list_obstacles(const struct engine *engine, const struct run *run, struct strv *ids);

/* Before a run is shown as `running`: notes that, and brings its changed files up to date. */
void engine_peek_run(struct run *run);

int engine_feed(struct engine *engine, struct run *run, const char *bytes, size_t len, bool is_last,
                struct error *err);

/* For a question that a watcher of the run has asked. The run may have ended since. */
void engine_answer(struct engine *engine, struct run *run, const struct host *target,
                   enum answer answer);

/* These two end a queued run, and tell its watchers, before they return. */
void engine_stop(struct engine *engine, struct run *run);
void engine_close_session(struct engine *engine, struct session *session);

/* As runner_progress(). */
const char *engine_run_progress(const struct run *run);
