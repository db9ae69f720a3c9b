/* One stream of one run: raw bytes in; cleaned text out, as an excerpt or by line. Memory does not
 * grow with the volume. Characters are Unicode code points, and lines count from 1. */
#pragma once

#include "base/buf.h"

/* The largest budget that an excerpt honours, in characters. */
#define OUTPUT_MAX_BUDGET 500000

/* Where outputs are saved, under a cap for each and a cap for all. Nothing in it outlasts the
 * process, however that ends. */
struct output_store;

/* `dir` is created, and used, only once some output is too large for memory. */
struct output_store *output_store_new(const char *dir);

/* Its outputs must have been freed. */
void output_store_free(struct output_store *store);

/* Whether the store is past its cap on disk, memory or descriptors. Its owner then frees outputs,
 * oldest first; meanwhile those that grow keep less. */
bool output_store_is_full(const struct output_store *store);

struct output;

/* Cheap: makes no system call. */
struct output *output_new(struct output_store *store);
void output_free(struct output *output);

void output_write(struct output *output, const void *bytes, size_t len);

/* Says that no more will come, which settles an unfinished character or escape sequence and frees
 * most of the memory. Later writes are ignored. */
void output_finish(struct output *output);

/* A place in the cleaned text, for reading only what is newer. 0 is the start. An unfinished last
 * line that is redrawn after this place counts as newer. Any value is safe to pass back. Positions
 * are not sizes: output_count() says whether anything is newer. */
uint64_t output_position(const struct output *output);

/* The characters from `since` on, counted no further than `limit`. */
size_t output_count(const struct output *output, uint64_t since, size_t limit);

/* Appends the last line that is not blank, finished or not, cut to `max_chars`. */
void output_latest_line(const struct output *output, size_t max_chars, struct buf *out);

/* The first text that a carriage return has erased although it was no progress bar, or NULL. */
const char *output_lost_data(const struct output *output);

struct line_range {
    uint64_t first, last;
};

struct excerpt {
    struct buf text;
    bool truncated;
    uint64_t total_bytes;       /* as written, before cleaning */
    uint64_t total_lines;       /* an unfinished last line counts */
    struct line_range *omitted; /* the lines not shown whole, in order */
    size_t omitted_count;
};

#define EXCERPT_MAX_RANGES 16

/* The text from `since` on in at most `budget` characters, markers included. What does not fit
 * keeps its head, its tail and the error lines between. The first marker names the call that reads
 * the rest: `how` is its start, such as `read_output run=r7k2 stream=stderr`, or NULL for none. */
void output_excerpt(const struct output *output, uint64_t since, size_t budget, const char *how,
                    struct excerpt *ret);
void excerpt_done(struct excerpt *excerpt);

/* Cleans and fits a text that is not a stream, such as a result or a traceback. */
void output_fit_text(const char *bytes, size_t len, size_t budget, struct buf *out);

struct page {
    struct buf text;
    uint64_t next_line;   /* where to go on; 0 when there is no later line */
    uint64_t rest_column; /* where the page's one line goes on if it was cut short, or 0 */
    char *notice;         /* a sentence on what could not be shown, or NULL */
};

/* Up to `count` lines (0 for no limit) from `line` (negative from the end), within `budget`. Only
 * a first line that is longer than that is cut short. It starts at `column`, counted in characters
 * from 1 (0 means 1), which markers and notices name as the argument `column`. */
void output_read_from(const struct output *output, int64_t line, uint64_t column, uint64_t count,
                      size_t budget, struct page *ret);
void page_done(struct page *page);
