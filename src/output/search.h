/* Finds lines of a saved output by pattern, in a child process with limits on time and memory: a
 * pattern can cost any amount of both. */
#pragma once

#include "base/error.h"
#include "output/output.h"

#include <uv.h>

#define SEARCH_MAX_PATTERN 4096 /* as in the schema of read_output */

/* search_start() refuses more with -EBUSY. */
#define SEARCH_MAX_RUNNING 8

struct search_query {
    const char *pattern;  /* POSIX extended */
    int64_t line;         /* where to start; negative from the end */
    uint64_t max_matches; /* 0 for no limit */
    unsigned context;
    size_t budget;
};

struct search;

/* Gets numbered lines as grep -n prints them, or no page and why. Both are borrowed. */
typedef void search_fn(void *data, const struct page *page, const struct error *err);

/* The callback comes from the loop, and frees the search. `output` may be freed meanwhile. */
int search_start(uv_loop_t *loop, const struct output *output, const struct search_query *query,
                 search_fn *on_done, void *data, struct search **ret, struct error *err);

/* Drops the callback and frees the search. Accepts NULL. */
void search_cancel(struct search *search);

/* The child: `codecell __search`, with its request on standard input. */
int search_main(int argc, char **argv);
