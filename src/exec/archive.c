#include "exec/archive.h"

#define MAX_KEPT_RUNS 1000
#define MAX_KEPT_IMAGE_BYTES (2 * GALLERY_MAX_BYTES)
/* Long enough to stay off the path of back-to-back calls. */
#define TIDY_DELAY_MS 20

static void drop_run(struct archive *archive, struct run *run)
{
    TAILQ_REMOVE(&archive->runs, run, link);
    archive->count--;
    run_free(run);
}

static void forget_old_images(struct archive *archive)
{
    size_t bytes = 0;
    struct run *run;

    TAILQ_FOREACH_REVERSE(run, &archive->runs, run_list, link)
        if ((bytes += run->images.bytes) > MAX_KEPT_IMAGE_BYTES && run->status != RUN_RUNNING)
            gallery_forget(&run->images);
}

static void drop_old_runs(struct archive *archive)
{
    struct run *run, *next;

    TAILQ_FOREACH_SAFE(run, &archive->runs, link, next) {
        if (!next || (archive->count <= MAX_KEPT_RUNS && !output_store_is_full(archive->store)))
            return;
        if (run->status != RUN_RUNNING)
            drop_run(archive, run);
    }
}

static void tidy(void *data)
{
    drop_old_runs(data);
    forget_old_images(data);
}

void archive_keep_longer(struct archive *archive, struct run *run)
{
    TAILQ_REMOVE(&archive->runs, run, link);
    TAILQ_INSERT_TAIL(&archive->runs, run, link);
}

struct run *archive_find(const struct archive *archive, const char *id)
{
    struct run *run;

    TAILQ_FOREACH_REVERSE(run, &archive->runs, run_list, link)
        if (streq(run->id, id))
            return run;
    return NULL;
}

struct run *archive_add(struct archive *archive, const struct run_request *request)
{
    struct run *run = run_new(request, archive->store);

    TAILQ_INSERT_TAIL(&archive->runs, run, link);
    archive->count++;
    return run;
}

void archive_note_end(struct archive *archive, struct run *run)
{
    archive_keep_longer(archive, run);
    if (!timer_is_running(&archive->tidying))
        timer_start(&archive->tidying, archive->loop, TIDY_DELAY_MS, tidy, archive);
}

void archive_init(struct archive *archive, uv_loop_t *loop, const char *state_dir)
{
    *archive = (struct archive){ .loop = loop, .store = output_store_new(state_dir) };
    TAILQ_INIT(&archive->runs);
}

void archive_done(struct archive *archive)
{
    while (!TAILQ_EMPTY(&archive->runs))
        drop_run(archive, TAILQ_FIRST(&archive->runs));
    timer_done(&archive->tidying);
    output_store_free(archive->store);
}
