/* Every run from when it is accepted, until it has ended and its room is needed. */
#pragma once

#include "base/timer.h"
#include "exec/run.h"

TAILQ_HEAD(run_list, run);

struct archive {
    struct run_list runs; /* in the order in which they will be dropped */

    /* The rest is private. */
    uv_loop_t *loop;
    size_t count;
    struct output_store *store;
    struct timer tidying;
};

void archive_init(struct archive *archive, uv_loop_t *loop, const char *state_dir);
void archive_done(struct archive *archive);

/* The run is the archive's. */
struct run *archive_add(struct archive *archive, const struct run_request *request);
/* From the next turn of the loop on, it may be dropped. */
void archive_note_end(struct archive *archive, struct run *run);

/* NULL if there never was one, or it has been dropped. */
struct run *archive_find(const struct archive *archive, const char *id);
/* Makes it the last to be dropped, as when it has just been asked for. */
void archive_keep_longer(struct archive *archive, struct run *run);
