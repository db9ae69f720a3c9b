/* Turns what a program meant for a terminal into plain, valid UTF-8. The result is the same however
 * the bytes are split. */
#pragma once

#include "base/buf.h"

/* A longer line is data, not a progress bar: nothing erases it, and a carriage return ends it. */
#define CLEAN_MAX_REDRAWN (16 * KIB)

/* An escape sequence that is not over after this many bytes was none. */
#define CLEAN_MAX_ESCAPE (4 * KIB)

/* Zeroed is ready. */
struct cleaner {
    enum {
        IN_TEXT,
        IN_ESCAPE,
        IN_INTERMEDIATES,
        IN_CSI,
        IN_STRING
    } state;
    unsigned escape_len, parameter;
    struct buf held; /* the text of a control string, given back if that never ends */

    char partial[4]; /* an unfinished character */
    unsigned partial_len;

    /* The cursor's moves erase nothing until something is drawn in the place. */
    bool returned;
    unsigned backspaces;

    bool is_carriage_return; /* that is how it returned, rather than by a code for terminals */
    struct buf erased;       /* by one, from the present line; or the first that was data */
    bool has_lost_data;
    bool was_redrawn; /* before that too */

    size_t untouched;
};

/* Appends to `text`, whose last line it may first shorten. Returns how many of the bytes that were
 * there it left alone. Between calls the caller may drop the front of `text`, as long as more than
 * CLEAN_MAX_REDRAWN bytes stay. */
size_t cleaner_feed(struct cleaner *cleaner, const char *bytes, size_t len, struct buf *text);

/* As cleaner_feed(), for the end of the input. */
size_t cleaner_finish(struct cleaner *cleaner, struct buf *text);

/* The first data that a carriage return has erased from `text`, or NULL. */
const char *cleaner_lost_data(const struct cleaner *cleaner, const struct buf *text);

void cleaner_done(struct cleaner *cleaner);
