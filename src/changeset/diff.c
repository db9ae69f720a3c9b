#include "changeset/diff.h"

#include "base/utf8.h"
#include "changeset/lines.h"

#include <sys/stat.h>

#define CONTEXT 3
#define MAX_LINE_CHARS 2000
#define LAST_LINE_CHARS 200

bool diff_is_full(const struct diff *diff)
{
    return diff->cut > 0 || diff->omitted > 0;
}

/* False, with nothing added, if it does not fit. */
static bool emit(struct diff *diff, const struct buf *piece)
{
    size_t chars = utf8_count(buf_str(piece), piece->len);

    if (diff->chars + chars + MIN(LAST_LINE_CHARS, diff->max_chars / 2) > diff->max_chars)
        return false;
    buf_add(&diff->text, buf_str(piece), piece->len);
    diff->chars += chars;
    return true;
}

static bool emit_line(struct diff *diff, char sign, const struct line *line)
{
    cleanup_buf struct buf piece = { 0 };
    bool ends = line->text[line->len - 1] == '\n';
    size_t len = line->len - ends, shown = diff->has_whole_lines ? len : MIN(len, MAX_LINE_CHARS);

    buf_add_char(&piece, sign);
    for (const char *at = line->text, *end = at + shown; at < end;) {
        const char *tab = memchr(at, '\t', end - at);

        utf8_add_printable(&piece, at, (tab ?: end) - at);
        if (tab)
            buf_add_char(&piece, '\t');
        at = tab ? tab + 1 : end;
    }
    if (shown < len)
        buf_printf(&piece, "[... %zu more bytes]", len - shown);
    buf_add_str(&piece, ends ? "\n" : "\n\\ No newline at end of file\n");
    return emit(diff, &piece);
}

/* A place in both files. */
struct cursor {
    size_t old, new;
};

static bool is_changed(const struct lines *lines, size_t at)
{
    return at < lines->count && lines->items[at].changed;
}

/* Moves past up to `max` lines that both files have, and returns how many. */
static size_t skip_common(const struct lines *old, const struct lines *new, struct cursor *at,
                          size_t max)
{
    size_t count = 0;

    for (; count < max && at->old < old->count && !is_changed(old, at->old) &&
           !is_changed(new, at->new);
         count++)
        *at = (struct cursor){ at->old + 1, at->new + 1 };
    return count;
}

/* Changes share a hunk while their contexts would touch. */
static struct cursor end_of_hunk(const struct lines *old, const struct lines *new, struct cursor at)
{
    struct cursor end = at;

    while (is_changed(old, at.old) || is_changed(new, at.new)) {
        while (is_changed(old, at.old))
            at.old++;
        while (is_changed(new, at.new))
            at.new += 1;
        skip_common(old, new, &at, CONTEXT);
        end = at;
        skip_common(old, new, &at, CONTEXT);
    }
    return end;
}

static void add_range(struct buf *out, size_t start, size_t end)
{
    if (end - start == 1)
        buf_printf(out, "%zu", end);
    else
        buf_printf(out, "%zu,%zu", start + (end > start), end - start);
}

static bool emit_hunk(struct diff *diff, const struct lines *old, const struct lines *new,
                      struct cursor at, struct cursor end)
{
    cleanup_buf struct buf head = { 0 };

    buf_add_str(&head, "@@ -");
    add_range(&head, at.old, end.old);
    buf_add_str(&head, " +");
    add_range(&head, at.new, end.new);
    buf_add_str(&head, " @@\n");

    bool fits = emit(diff, &head);
    while (fits && (at.old < end.old || at.new < end.new)) {
        if (is_changed(old, at.old)) {
            fits = emit_line(diff, '-', &old->items[at.old++]);
        } else if (is_changed(new, at.new)) {
            fits = emit_line(diff, '+', &new->items[at.new]);
            at.new += 1;
        } else {
            fits = emit_line(diff, ' ', &old->items[at.old++]);
            at.new += 1;
        }
    }
    return fits;
}

static bool emit_hunks(struct diff *diff, const struct diff_side *before,
                       const struct diff_side *after)
{
    cleanup(lines_done) struct lines old = lines_split(before->bytes, before->len);
    cleanup(lines_done) struct lines new = lines_split(after->bytes, after->len);

    lines_mark_changes(&old, &new);
    for (struct cursor at = { 0 };;) {
        size_t context = skip_common(&old, &new, &at, SIZE_MAX);

        if (at.old == old.count && at.new == new.count)
            return true;
        context = MIN(context, CONTEXT);

        struct cursor start = { at.old - context, at.new - context };
        at = end_of_hunk(&old, &new, at);
        if (!emit_hunk(diff, &old, &new, start, at))
            return false;
    }
}

static bool is_text(const struct diff_side *side)
{
    return side->len == 0 || (side->bytes && !memchr(side->bytes, '\0', side->len));
}

static bool same_bytes(const struct diff_side *a, const struct diff_side *b)
{
    return a->len == b->len &&
           (a->len == 0 || (a->bytes && b->bytes && memcmp(a->bytes, b->bytes, a->len) == 0));
}

static unsigned shown_mode(mode_t mode)
{
    return S_ISLNK(mode) ? S_IFLNK : mode;
}

static void describe(struct buf *out, const char *name, const struct diff_side *before,
                     const struct diff_side *after)
{
    buf_printf(out, "diff --git a/%s b/%s\n", name, name);
    if (!before->mode)
        buf_printf(out, "new file mode %06o\n", shown_mode(after->mode));
    else if (!after->mode)
        buf_printf(out, "deleted file mode %06o\n", shown_mode(before->mode));
    else if (before->mode != after->mode)
        buf_printf(out, "old mode %06o\nnew mode %06o\n", shown_mode(before->mode),
                   shown_mode(after->mode));

    if (same_bytes(before, after))
        return;
    if (!is_text(before) || !is_text(after)) {
        bool was_read = (before->bytes || !before->len) && (after->bytes || !after->len);

        buf_printf(out, "%s (%zu bytes before, %zu after)\n",
                   was_read ? "Binary files differ" : "Contents not shown", before->len,
                   after->len);
        return;
    }
    buf_printf(out, "--- %s%s\n", before->mode ? "a/" : "", before->mode ? name : "/dev/null");
    buf_printf(out, "+++ %s%s\n", after->mode ? "b/" : "", after->mode ? name : "/dev/null");
}

void diff_add(struct diff *diff, const char *path, const struct diff_side *before,
              const struct diff_side *after)
{
    cleanup_buf struct buf name = { 0 }, head = { 0 };

    if (before->mode == after->mode && same_bytes(before, after))
        return;
    utf8_add_printable(&name, path, strlen(path));
    describe(&head, buf_str(&name), before, after);
    if (diff_is_full(diff) || !emit(diff, &head))
        diff->omitted++;
    else if (is_text(before) && is_text(after) && !emit_hunks(diff, before, after))
        diff->cut++;
}

char *diff_finish(struct diff *diff, const char *advice)
{
    if (diff->omitted)
        buf_printf(&diff->text, "[Cut short: %zu more file%s not shown. %s]\n", diff->omitted,
                   diff->omitted == 1 ? " is" : "s are", advice);
    else if (diff->cut)
        buf_printf(&diff->text, "[Cut short: the rest of this file is not shown. %s]\n", advice);
    return buf_take(&diff->text);
}
