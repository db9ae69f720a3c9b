#include "history/scope.h"

#include "base/path.h"
#include "base/utf8.h"
#include "history/landing.h"

#include <sys/stat.h>

#define MAX_MENTIONS 5
#define MAX_MENTIONED_BYTES 100

bool path_is_cache(const char *path)
{
    static const char *const names[] = { "__pycache__", ".pytest_cache", ".mypy_cache",
                                         ".ruff_cache" };

    for (const char *part = path; *part; part += *part == '/') {
        ARRAY_FOREACH(name, names)
            if (path_within(part, *name))
                return true;
        part += strcspn(part, "/");
    }
    return false;
}

enum scope scope_of_entry(const struct bounds *bounds, const char *path, mode_t mode)
{
    if (path_is_cache(path_name(path)))
        return SCOPE_OUTSIDE;
    return streq(path, ".git") || bounds_name(bounds, path, S_ISLNK(mode)) ? SCOPE_EXCLUDED
                                                                           : SCOPE_INSIDE;
}

enum scope scope_of(const struct bounds *bounds, const char *path, mode_t mode)
{
    if (after_prefix(path, ".git/") || path_is_cache(path) || bounds_enclose(bounds, path))
        return SCOPE_OUTSIDE;
    return scope_of_entry(bounds, path, mode);
}

void mention(struct mentions *mentions, const char *path, const char *remark)
{
    size_t len = strlen(path), skipped = len - MIN(len, MAX_MENTIONED_BYTES);

    if (++mentions->count > MAX_MENTIONS)
        return;
    buf_printf(&mentions->text, "%s%s", mentions->count > 1 ? ", " : "", skipped ? "..." : "");
    utf8_add_printable(&mentions->text, path + skipped, len - skipped);
    if (remark)
        buf_printf(&mentions->text, " (%s)", remark);
}

const char *mentions_text(struct mentions *mentions)
{
    if (mentions->count > MAX_MENTIONS)
        buf_printf(&mentions->text, " and %zu more", mentions->count - MAX_MENTIONS);
    return buf_str(&mentions->text);
}

void mentions_done(struct mentions *mentions)
{
    buf_done(&mentions->text);
}
