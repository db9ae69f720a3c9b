/* Matches lines against a pattern, and prints them as grep -n does within a budget. Only for the
 * search process: it may take any amount of time, sets the locale, and exits if memory runs out. */
#pragma once

#include "base/error.h"
#include "output/place.h"
#include "output/search_wire.h"

/* Unbroken text: the part before the gap, or the part after it. */
struct stretch {
    struct buf text;
    size_t skip; /* bytes at the start that must not be used */
    struct place from;
    bool ends_at_gap;
};

struct grep_result {
    struct buf text; /* the caller's */
    uint64_t matches;
    uint64_t next_line; /* of the first match that is not shown, or 0 */
};

/* -EINVAL for a pattern that is not valid, and -ENOMEM for one that is too large. */
int grep_stretches(const struct search_request *request, const struct stretch *head,
                   const struct stretch *tail, struct grep_result *ret, struct error *err);
