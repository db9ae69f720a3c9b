/* The state of tasks, as the modern tasks extension has them: calls whose result a client polls
 * for. Times are those of now_ms(). */
#pragma once

#include "base/json.h"

#include <bsd/sys/queue.h>

#define TASKS_MAX 256
#define TASKS_MAX_RESULT_BYTES (64 * MIB)
#define TASK_RETENTION_MS (3600 * 1000) /* after it ends */

struct task;

struct tasks {
    TAILQ_HEAD(, task) all; /* oldest first */
    size_t count, result_bytes;
};

/* Ends a task's work. Nothing more may be said of the task, then or later. */
typedef void task_stop_fn(void *data);

void tasks_init(struct tasks *tasks);

/* Stops those that are still working. */
void tasks_done(struct tasks *tasks);

/* Makes room by dropping the oldest that has ended; NULL if all are working. */
struct task *tasks_add(struct tasks *tasks, task_stop_fn *stop, void *data);

/* NULL if it is unknown, or has expired by `now`. */
struct task *tasks_find(struct tasks *tasks, const char *id, double now);

void task_set_message(struct task *task, const char *message);

/* Takes ownership of its inputRequests, or with NULL says that it is working again. */
void task_require_input(struct task *task, cJSON *requests);

/* Takes ownership of a tool's result. */
void task_complete(struct task *task, cJSON *result);

/* Does nothing to one that has ended. */
void task_cancel(struct task *task);

/* Its fields on the wire, with the result if it has one. */
cJSON *task_describe(const struct task *task);
