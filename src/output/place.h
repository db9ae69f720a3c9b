/* Places in cleaned text, and the counting that finds them. */
#pragma once

#include "base/utf8.h"

struct place {
    uint64_t offset; /* bytes before it */
    uint64_t line;   /* from 1 */
    uint64_t column; /* characters before it in its line */
};

#define PLACE_START ((struct place){ .line = 1 })

/* By line and column, which are known even where the offset is not. */
static inline bool place_is_before(struct place a, struct place b)
{
    return a.line != b.line ? a.line < b.line : a.column < b.column;
}

/* The line of the character before `place`, or 0 at the start. */
static inline uint64_t place_last_line(struct place place)
{
    return place.line - (place.column == 0);
}

size_t count_newlines(const char *text, size_t len);

/* The length of `text` without a character that its end cuts short. */
size_t whole_characters(const char *text, size_t len);

/* Where `text` ends, if it begins at `start`. Either end may lie inside a character. */
struct place place_after(struct place start, const char *text, size_t len);

/* How many bytes of `text`, which begins at `start`, lie before the line and column of `target`. A
 * column past the end of its line means the newline. */
size_t place_find(struct place start, const char *text, size_t len, struct place target);
