#include "output/redraw.h"

#include "base/utf8.h"

#define SEPARATORS " \t,;:|"

/* A bar changes these as its numbers grow. */
static const char units[] = " b k m g kb mb gb kib mib gib byte bytes ms s h it eta ";

/* Beyond ASCII all count but the blocks that bars and spinners are drawn from: Latin-1's signs,
 * U+2000 to U+2FFF, and emoji. */
static bool starts_letter(const char *at)
{
    return (unsigned char)*at < 0x80 ? (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z'
                                     : !utf8_continues(*at) && !strchr("\xc2\xe2\xf0", *at);
}

/* Moves to the next word, and returns its length, or 0 at the end. */
static size_t find_word(const char **at)
{
    size_t len = 0;

    while (**at && !starts_letter(*at))
        (*at)++;
    while (starts_letter(*at + len) || (len && utf8_continues((*at)[len])))
        len++;
    return len;
}

static bool is_unit(const char *word, size_t len)
{
    char spaced[8] = " ";

    if (len + 3 > sizeof spaced)
        return false;
    memcpy(spaced + 1, word, len);
    spaced[len + 1] = ' ';
    return strcasestr(units, spaced);
}

bool redraw_loses_data(const char *old, const char *new, bool is_only_redraw)
{
    const char *start = old;

    /* A separator after a lone return shows that it ended a field, even a numeric one. */
    if (is_only_redraw && strchr(SEPARATORS, *new) && !strchr(SEPARATORS, *old) &&
        !strchr(old, '%'))
        return true;
    /* It was rubbed out on purpose, or is one of git's bars, which write over each other. */
    if ((!new[strspn(new, " ")] && strlen(new) >= utf8_count(old, strlen(old))) ||
        strstr(old, "% (") || after_prefix(old, "Rebasing ("))
        return false;

    for (size_t len, other; (len = find_word(&old)); old += len) {
        if (old > start && is_unit(old, len))
            continue;
        while ((other = find_word(&new)) && (other != len || memcmp(old, new, len) != 0))
            new += other;
        if (!other)
            return true;
        new += other;
    }
    return false;
}
