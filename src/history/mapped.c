#include "history/mapped.h"

#include "base/clock.h"
#include "base/open_files.h"
#include "base/timer.h"

#define REST_FACTOR 50
#define BURST_MS 30 /* of looking, before it must rest */
#define MIN_DELAY_MS 8
#define MAX_PATHS 1000

struct mapped {
    uv_loop_t *loop;
    char *root;
    struct pathmap paths; /* of bool: whether it still is */
    struct timer timer;
    double rested_at;
    bool is_looking, is_wanted, is_freed;

    /* The other thread's, while it is looking. */
    uv_work_t work;
    struct pathmap found;
    double took_ms;
};

struct mapped *mapped_new(uv_loop_t *loop, const char *root)
{
    struct mapped *mapped = xnew(struct mapped);

    mapped->loop = loop;
    mapped->root = xstrdup(root);
    return mapped;
}

void mapped_free(struct mapped *mapped)
{
    if (!mapped)
        return;
    mapped->is_freed = true;
    timer_done(&mapped->timer);
    if (mapped->is_looking)
        return;
    pathmap_done(&mapped->paths);
    free(mapped->root);
    free(mapped);
}

static void look_off_loop(uv_work_t *work)
{
    struct mapped *mapped = container_of(work, struct mapped, work);
    double began = now_ms();

    open_files_list(mapped->root, &mapped->found);
    mapped->took_ms = now_ms() - began;
}

static void on_looked(uv_work_t *work, maybe_unused int status)
{
    struct mapped *mapped = container_of(work, struct mapped, work);

    PATHMAP_FOREACH(bool, is_mapped, &mapped->paths)
        *is_mapped = false;
    PATHMAP_FOREACH(struct open_file, file, &mapped->found)
        if ((file->by_host | file->by_children) & USE_MAPS && mapped->paths.count < MAX_PATHS)
            *pathmap_put(bool, &mapped->paths, pathmap_path(file)) = true;
    pathmap_done(&mapped->found);
    mapped->rested_at =
        MAX(mapped->rested_at, now_ms() - REST_FACTOR * BURST_MS) + REST_FACTOR * mapped->took_ms;
    mapped->is_looking = false;
    if (mapped->is_freed)
        mapped_free(mapped);
    else if (mapped->is_wanted)
        mapped_refresh(mapped);
}

static void look(void *data)
{
    struct mapped *mapped = data;

    mapped->is_looking = true;
    mapped->is_wanted = false;
    uv_queue_work(mapped->loop, &mapped->work, look_off_loop, on_looked);
}

void mapped_refresh(struct mapped *mapped)
{
    mapped->is_wanted = true;
    /* Not at once, when a short run or its reply needs the cores. */
    if (!mapped->is_looking && !timer_is_running(&mapped->timer))
        timer_start(&mapped->timer, mapped->loop, MAX(mapped->rested_at - now_ms(), MIN_DELAY_MS),
                    look, mapped);
}

void mapped_list(struct mapped *mapped, struct strv *paths)
{
    for (bool *is_mapped = pathmap_first(&mapped->paths), *next; is_mapped; is_mapped = next) {
        next = pathmap_next(is_mapped);
        strv_add(paths, pathmap_path(is_mapped));
        if (!*is_mapped)
            pathmap_remove(&mapped->paths, is_mapped);
    }
}
