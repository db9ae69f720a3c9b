/* An excerpt is a row of pieces (the head, error lines, the tail) with a marker in each gap. */
#include "base/utf8.h"
#include "output/internal.h"

#include <inttypes.h>

/* Of the room for text, error lines may take half. The head gets two fifths of what they leave. */
#define ERRORS_SHARE(room) ((room) / 2)
#define HEAD_SHARE(room) ((room)*2 / 5)

#define TYPICAL_MARKER 36 /* characters, for planning */
#define SHORT_LINE 200    /* bytes of a line that are dropped rather than shown cut */
#define LEAST_OF_ERROR 40 /* characters of an error line that are worth showing */

struct piece {
    const char *text; /* borrowed */
    size_t len;
    struct place from, to;
};

/* All that an excerpt can draw on. */
struct material {
    struct piece head, tail; /* each as long as the budget, unless the saved text is not */
    struct findings findings;
};

struct selection {
    struct piece pieces[FINDINGS_MAX];
    size_t count, chars;
    size_t groups; /* runs of adjacent pieces, each of which costs a marker */
};

/* From the most helpful to the shortest. */
enum marker_style {
    MARKER_WITH_CALL,
    MARKER_PLAIN,
    MARKER_ELLIPSIS
};

struct writer {
    struct excerpt *excerpt;
    enum marker_style style;
    const char *how;
    struct place at;
};

static struct piece piece_of(const char *text, size_t len, struct place from)
{
    return (struct piece){ text, len, from, place_after(from, text, len) };
}

static struct piece part_of(struct piece piece, size_t start, size_t end)
{
    return piece_of(piece.text + start, end - start, place_after(piece.from, piece.text, start));
}

static size_t chars_of(struct piece piece)
{
    return utf8_count(piece.text, piece.len);
}

static struct piece part_between(struct piece piece, struct place from, struct place to)
{
    size_t start = place_find(piece.from, piece.text, piece.len, from);
    size_t end = place_find(piece.from, piece.text, piece.len, to);

    return part_of(piece, start, MAX(start, end));
}

static bool is_worth_dropping(size_t fragment, size_t whole)
{
    return fragment < whole && fragment <= MAX(whole / 2, SHORT_LINE);
}

static struct piece cut_head(struct piece head, size_t chars)
{
    size_t len = utf8_prefix(head.text, head.len, chars);

    /* A line's own newline costs nothing: a marker would otherwise add one. */
    if (len > 0 && len < head.len && head.text[len - 1] != '\n' && head.text[len] == '\n')
        len++;

    const char *newline = memrchr(head.text, '\n', len);
    if (newline && is_worth_dropping(head.text + len - (newline + 1), len))
        len = newline + 1 - head.text;
    return part_of(head, 0, len);
}

static struct piece cut_tail(struct piece tail, size_t chars)
{
    size_t start = tail.len;

    while (start > 0 && chars > 0)
        chars -= !utf8_continues(tail.text[--start]);
    tail = part_of(tail, start, tail.len);

    const char *newline = memchr(tail.text, '\n', tail.len);
    if (tail.from.column > 0 && newline && is_worth_dropping(newline + 1 - tail.text, tail.len))
        return part_of(tail, newline + 1 - tail.text, tail.len);
    return tail;
}

static bool is_same_place(struct place a, struct place b)
{
    return a.line == b.line && a.column == b.column;
}

/* Adds the piece if it fits in `room`, and keeps the selection in the order of the text. */
static bool select_piece(struct selection *selection, struct piece piece, size_t room)
{
    size_t at = 0, groups = selection->groups + 1;

    while (at < selection->count && place_is_before(selection->pieces[at].from, piece.from))
        at++;
    groups -= at > 0 && is_same_place(selection->pieces[at - 1].to, piece.from);
    groups -= at < selection->count && is_same_place(piece.to, selection->pieces[at].from);

    size_t chars = selection->chars + chars_of(piece);
    if (groups >= EXCERPT_MAX_RANGES || chars + groups * TYPICAL_MARKER > room)
        return false;

    memmove(selection->pieces + at + 1, selection->pieces + at,
            (selection->count++ - at) * sizeof piece);
    selection->pieces[at] = piece;
    selection->chars = chars;
    selection->groups = groups;
    return true;
}

/* Selects what lies between `from` and `to` of a finding: all, its key line, or part of that. */
static void select_finding(struct selection *selection, const struct finding *finding,
                           struct place from, struct place to, size_t room)
{
    struct piece all =
        piece_of(finding->text.data, finding->text.len, (struct place){ .line = finding->line });
    struct piece key = part_of(all, finding->key_at, finding->key_at + finding->key_len);

    all = part_between(all, from, to);
    if (all.len == 0 || select_piece(selection, all, room))
        return;
    key = part_between(key, from, to);
    if (key.len == 0 || select_piece(selection, key, room))
        return;
    if (selection->count == 0 && room >= TYPICAL_MARKER + LEAST_OF_ERROR)
        select_piece(selection, cut_head(key, room - TYPICAL_MARKER), room);
}

static int compare_freshness(const void *a, const void *b)
{
    const struct finding *x = a, *y = b;

    if (x->staleness != y->staleness)
        return x->staleness < y->staleness ? -1 : 1;
    return (x->line > y->line) - (x->line < y->line);
}

static void describe_omission(struct buf *out, struct place from, struct place to)
{
    uint64_t last = place_last_line(to);

    if (from.line == to.line) {
        buf_printf(out, "%" PRIu64 " characters of line %" PRIu64, to.column - from.column, last);
    } else if (from.line == last) {
        buf_printf(out, "%sline %" PRIu64, from.column ? "the rest of " : "", last);
    } else if (!from.column && !to.column) {
        buf_printf(out, "lines %" PRIu64 "-%" PRIu64, from.line, last);
    } else {
        buf_printf(out, "line %" PRIu64, from.line);
        if (from.column)
            buf_printf(out, " column %" PRIu64, from.column + 1);
        buf_printf(out, " to line %" PRIu64, last);
        if (to.column)
            buf_printf(out, " column %" PRIu64, to.column);
    }
}

static void write_marker(struct writer *writer, struct place to)
{
    struct buf *out = &writer->excerpt->text;
    struct place from = writer->at;

    if (writer->style == MARKER_ELLIPSIS) {
        buf_add_str(out, "…");
        return;
    }
    if (out->len > 0 && from.column > 0)
        buf_add_char(out, '\n');
    buf_add_str(out, "[... ");
    describe_omission(out, from, to);
    buf_add_str(out, " omitted");
    if (writer->style == MARKER_WITH_CALL && writer->excerpt->omitted_count == 0) {
        buf_printf(out, "; %s line=%" PRIu64, writer->how, from.line);
        if (from.column)
            buf_printf(out, " column=%" PRIu64, from.column + 1);
    }
    buf_add_str(out, " ...]\n");
}

static void record_omission(struct excerpt *excerpt, uint64_t first, uint64_t last)
{
    size_t count = excerpt->omitted_count;

    if (count > 0 && first <= excerpt->omitted[count - 1].last + 1) {
        excerpt->omitted[count - 1].last = last;
        return;
    }
    excerpt->omitted = xreallocarray(excerpt->omitted, count + 1, sizeof *excerpt->omitted);
    excerpt->omitted[excerpt->omitted_count++] = (struct line_range){ first, last };
}

static void write_piece(struct writer *writer, struct piece piece)
{
    if (place_is_before(writer->at, piece.from)) {
        write_marker(writer, piece.from);
        record_omission(writer->excerpt, writer->at.line, place_last_line(piece.from));
    }
    buf_add(&writer->excerpt->text, piece.text, piece.len);
    writer->at = piece.to;
}

/* Writes an excerpt with about `room` characters besides its first marker. */
static void compose(struct writer *writer, const struct material *material, size_t room)
{
    struct selection errors = { 0 };

    /* Errors that even the shortest head and tail show need no room of their own. */
    size_t least = room - ERRORS_SHARE(room);
    struct piece head = cut_head(material->head, HEAD_SHARE(least));
    struct piece tail = cut_tail(material->tail, least - HEAD_SHARE(least));
    for (size_t i = 0; i < material->findings.count; i++)
        select_finding(&errors, &material->findings.items[i], head.to, tail.from,
                       ERRORS_SHARE(room));

    room -= errors.chars + errors.groups * TYPICAL_MARKER;
    head = cut_head(material->head, HEAD_SHARE(room));
    tail = cut_tail(material->tail, room - chars_of(head));

    writer->at = head.from;
    write_piece(writer, head);
    for (size_t i = 0; i < errors.count; i++) {
        struct piece error = part_between(errors.pieces[i], writer->at, tail.from);

        if (error.len > 0)
            write_piece(writer, error);
    }
    write_piece(writer, tail);
}

/* A marker's length depends on where the cuts fall, so this tries, and takes off the excess. Fails
 * if the markers would crowd out the text. */
static bool compose_within(struct writer *writer, const struct material *material, size_t budget)
{
    struct excerpt *excerpt = writer->excerpt;
    size_t least = writer->style == MARKER_ELLIPSIS ? 0 : budget / 4;
    size_t marker = writer->style == MARKER_ELLIPSIS ? 1 : TYPICAL_MARKER;

    if (writer->style == MARKER_WITH_CALL)
        marker += strlen(writer->how);
    for (size_t room = budget - MIN(budget, marker); room >= least;) {
        buf_set_len(&excerpt->text, 0);
        excerpt->omitted_count = 0;
        compose(writer, material, room);

        size_t chars = utf8_count(excerpt->text.data, excerpt->text.len);
        if (chars <= budget)
            return true;
        if (room == 0)
            break;
        room -= MIN(room, MAX(chars - budget, budget / 256));
    }
    buf_set_len(&excerpt->text, 0);
    return false;
}

static void truncate_excerpt(const struct output *output, struct piece head, size_t budget,
                             const char *how, struct excerpt *excerpt)
{
    const struct saved *saved = &output->saved;
    cleanup_buf struct buf tail_text = { 0 };
    struct material material = { .head = head };

    uint64_t start = saved_len(saved) - MIN(saved_len(saved), budget * UTF8_MAX_BYTES);
    struct place tail_from =
        saved_place_at(saved, MAX(start, MAX(head.from.offset, saved_resume(saved).offset)));
    saved_read(saved, tail_from.offset, SIZE_MAX, &tail_text);
    material.tail = piece_of(buf_str(&tail_text), tail_text.len, tail_from);

    struct findings *findings = &material.findings;
    output_findings(output, head.from, findings);
    if (findings->count > 0)
        qsort(findings->items, findings->count, sizeof *findings->items, compare_freshness);

    struct writer writer = { excerpt, how ? MARKER_WITH_CALL : MARKER_PLAIN, how };
    while (!compose_within(&writer, &material, budget) && writer.style < MARKER_ELLIPSIS)
        writer.style++;
    excerpt->truncated = true;
    findings_done(findings);
}

void output_excerpt(const struct output *output, uint64_t since, size_t budget, const char *how,
                    struct excerpt *ret)
{
    struct place from = output_resolve(output, since), end = saved_end(&output->saved);
    cleanup_buf struct buf text = { 0 };

    *ret =
        (struct excerpt){ .total_bytes = output->total_bytes, .total_lines = place_last_line(end) };
    budget = MIN(budget, OUTPUT_MAX_BUDGET);
    saved_read(&output->saved, from.offset, budget * UTF8_MAX_BYTES, &text);

    size_t len = utf8_prefix(text.data, text.len, budget);
    if (from.offset + len < end.offset) {
        truncate_excerpt(output, piece_of(buf_str(&text), len, from), budget, how, ret);
        return;
    }
    ret->text = text;
    text = (struct buf){ 0 };
}

void excerpt_done(struct excerpt *excerpt)
{
    buf_done(&excerpt->text);
    free(excerpt->omitted);
    *excerpt = (struct excerpt){ 0 };
}

void output_fit_text(const char *bytes, size_t len, size_t budget, struct buf *out)
{
    struct output output = { 0 };
    struct excerpt excerpt;

    /* Not through output_write(), so that all of it stays in memory. */
    saved_init(&output.saved, NULL);
    cleaner_feed(&output.cleaner, bytes, len, &output.saved.recent);
    cleaner_finish(&output.cleaner, &output.saved.recent);
    output_excerpt(&output, 0, budget, NULL, &excerpt);
    buf_add(out, excerpt.text.data, excerpt.text.len);

    excerpt_done(&excerpt);
    saved_done(&output.saved);
    cleaner_done(&output.cleaner);
}
