#include "git/patterns.h"

#include "base/path.h"
#include "base/utf8.h"

#include <fnmatch.h>
#include <limits.h>

#define MAX_PATTERNS 2000
#define SPECIAL "*?[\\"

struct pattern {
    struct strv parts; /* between the slashes */
    bool is_negated, is_for_dirs, is_anchored;
};

static void add_line(struct patterns *patterns, char *line)
{
    size_t len = strlen(line);

    if (len > 0 && line[len - 1] == '\r')
        len--;
    while (len > 0 && line[len - 1] == ' ' && (len < 2 || line[len - 2] != '\\'))
        len--;
    line[len] = '\0';
    if (*line == '#' || len > PATH_MAX)
        return;

    struct pattern pattern = { .is_negated = *line == '!', .is_for_dirs = ends_with(line, "/") };
    line += pattern.is_negated;
    strv_split(&pattern.parts, line, "/");
    if (!pattern.parts.len)
        return;
    STRV_FOREACH(part, &pattern.parts)
        if (after_prefix(part, "**") && !part[strspn(part, "*")])
            part[strlen("**")] = '\0';
    pattern.is_anchored = *line == '/' || pattern.parts.len > 1;
    /* What is inside, and not the directory itself. */
    if (pattern.is_anchored && streq(pattern.parts.items[pattern.parts.len - 1], "**"))
        strv_add(&pattern.parts, "*");
    patterns->items = xreallocarray(patterns->items, patterns->count + 1, sizeof pattern);
    patterns->items[patterns->count++] = pattern;
}

bool patterns_add(struct patterns *patterns, const char *text)
{
    cleanup_strv struct strv lines = { 0 };

    strv_split(&lines, after_prefix(text, UTF8_BYTE_ORDER_MARK) ?: text, "\n");
    STRV_FOREACH(line, &lines) {
        if (patterns->count == MAX_PATTERNS)
            return false;
        add_line(patterns, line);
    }
    return true;
}

void patterns_done(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        strv_done(&patterns->items[i].parts);
    free(patterns->items);
    *patterns = (struct patterns){ 0 };
}

/* Most are a name or an ending, and every changed file meets them all. */
static bool fits(const char *part, const char *name)
{
    const char *literal = part + (*part == '*');

    if (strpbrk(literal, SPECIAL))
        return fnmatch(part, name, 0) == 0;
    return literal == part ? streq(part, name) : ends_with(name, literal);
}

/* Going back only to the latest "**" is enough, and keeps the time bounded. */
static bool fits_whole(char *const *parts, char *const *names)
{
    char *const *after_stars = NULL, *const *retry = NULL;

    while (*names) {
        if (*parts && streq(*parts, "**")) {
            after_stars = ++parts;
            retry = names;
        } else if (*parts && fits(*parts, *names)) {
            parts++;
            names++;
        } else if (after_stars) {
            parts = after_stars;
            names = ++retry;
        } else {
            return false;
        }
    }
    return !*parts;
}

enum pattern_verdict patterns_match(const struct patterns *patterns, const char *path, bool is_dir)
{
    cleanup_strv struct strv names = { 0 };
    const char *name = path_name(path);

    for (size_t i = patterns->count; *name && i-- > 0;) {
        const struct pattern *pattern = &patterns->items[i];
        const struct strv *parts = &pattern->parts;

        if ((pattern->is_for_dirs && !is_dir) || !fits(parts->items[parts->len - 1], name))
            continue;
        if (pattern->is_anchored && !names.len)
            strv_split(&names, path, "/");
        if (!pattern->is_anchored || fits_whole(parts->items, names.items))
            return pattern->is_negated ? VERDICT_INCLUDED : VERDICT_IGNORED;
    }
    return VERDICT_NONE;
}

bool patterns_are_everything(const struct patterns *patterns)
{
    const struct pattern *only = patterns->items;

    return patterns->count == 1 && !only->is_negated && !only->is_for_dirs &&
           only->parts.len == 1 && streq(only->parts.items[0], "*");
}
