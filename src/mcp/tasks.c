#include "mcp/tasks.h"

#include "base/clock.h"

#include <math.h>

#define POLL_INTERVAL_MS 1000

enum task_status {
    WORKING,
    COMPLETED,
    CANCELLED,
};

struct task {
    struct tasks *tasks;
    TAILQ_ENTRY(task) link;
    char id[27];
    enum task_status status;
    char *message, *result; /* the result is printed, which takes far less room than a tree */
    cJSON *input_requests;
    time_t created_at, updated_at;
    double started_ms, ended_ms;
    task_stop_fn *stop;
    void *data;
};

void tasks_init(struct tasks *tasks)
{
    *tasks = (struct tasks){ 0 };
    TAILQ_INIT(&tasks->all);
}

static void task_free(struct task *task)
{
    struct tasks *tasks = task->tasks;

    TAILQ_REMOVE(&tasks->all, task, link);
    tasks->count--;
    tasks->result_bytes -= task->result ? strlen(task->result) : 0;
    free(task->message);
    free(task->result);
    free(task);
}

void tasks_done(struct tasks *tasks)
{
    for (struct task *task; (task = TAILQ_FIRST(&tasks->all));) {
        task_cancel(task);
        task_free(task);
    }
}

static bool drop_oldest_ended(struct tasks *tasks)
{
    struct task *task, *oldest = NULL;

    TAILQ_FOREACH(task, &tasks->all, link)
        if (task->status != WORKING && (!oldest || task->ended_ms < oldest->ended_ms))
            oldest = task;
    if (!oldest)
        return false;
    task_free(oldest);
    return true;
}

struct task *tasks_add(struct tasks *tasks, task_stop_fn *stop, void *data)
{
    if (tasks->count == TASKS_MAX && !drop_oldest_ended(tasks))
        return NULL;

    struct task *task = xnew(struct task);
    *task = (struct task){ .tasks = tasks, .started_ms = now_ms(), .stop = stop, .data = data };
    task->created_at = task->updated_at = time(NULL);
    random_id(task->id, sizeof task->id);
    TAILQ_INSERT_TAIL(&tasks->all, task, link);
    tasks->count++;
    return task;
}

struct task *tasks_find(struct tasks *tasks, const char *id, double now)
{
    struct task *task, *next, *found = NULL;

    TAILQ_FOREACH_SAFE(task, &tasks->all, link, next) {
        if (task->status != WORKING && now - task->ended_ms > TASK_RETENTION_MS)
            task_free(task);
        else if (streq(task->id, id))
            found = task;
    }
    return found;
}

void task_set_message(struct task *task, const char *message)
{
    free(task->message);
    task->message = xstrdup_or_null(message);
    task->updated_at = time(NULL);
}

void task_require_input(struct task *task, cJSON *requests)
{
    cJSON_Delete(task->input_requests);
    task->input_requests = requests;
    task->updated_at = time(NULL);
}

static void end(struct task *task, enum task_status status)
{
    task->status = status;
    task->ended_ms = now_ms();
    task_set_message(task, NULL);
    task_require_input(task, NULL);
}

void task_complete(struct task *task, cJSON *result)
{
    struct tasks *tasks = task->tasks;

    cJSON_AddStringToObject(result, "resultType", "complete");
    task->result = json_print(result);
    cJSON_Delete(result);

    /* While it still counts as working, so that it is not the one to go. */
    tasks->result_bytes += strlen(task->result);
    while (tasks->result_bytes > TASKS_MAX_RESULT_BYTES && drop_oldest_ended(tasks))
        continue;
    end(task, COMPLETED);
}

void task_cancel(struct task *task)
{
    if (task->status != WORKING)
        return;
    task->stop(task->data);
    end(task, CANCELLED);
}

cJSON *task_describe(const struct task *task)
{
    static const char *const statuses[] = {
        [WORKING] = "working", [COMPLETED] = "completed", [CANCELLED] = "cancelled"
    };
    double worked_ms = (task->status == WORKING ? now_ms() : task->ended_ms) - task->started_ms;
    cJSON *fields = cJSON_CreateObject();

    cJSON_AddStringToObject(fields, "taskId", task->id);
    cJSON_AddStringToObject(fields, "status",
                            task->input_requests ? "input_required" : statuses[task->status]);
    if (task->input_requests)
        cJSON_AddItemToObject(fields, "inputRequests", cJSON_Duplicate(task->input_requests, true));
    if (task->message)
        cJSON_AddStringToObject(fields, "statusMessage", task->message);
    cJSON_AddStringToObject(fields, "createdAt", utc_text(task->created_at).text);
    cJSON_AddStringToObject(fields, "lastUpdatedAt", utc_text(task->updated_at).text);
    /* Clients count this from the task's creation, so it grows while the work goes on. */
    cJSON_AddNumberToObject(fields, "ttlMs", floor(worked_ms) + TASK_RETENTION_MS);
    cJSON_AddNumberToObject(fields, "pollIntervalMs", POLL_INTERVAL_MS);
    if (task->result)
        cJSON_AddRawToObject(fields, "result", task->result);
    return fields;
}
