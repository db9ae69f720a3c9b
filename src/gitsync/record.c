#include "gitsync/record.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/utf8.h"
#include "git/refs.h"
#include "gitsync/request.h"

#define MAX_BYTES (256 * MIB)
#define MAX_REPORT_BYTES (256 * KIB)
#define MAX_MOVES 100
#define SHORT_ID_LEN 12
#define POSTPONED_PATH GITSYNC_RECORDS "/%s.postponed"

/* Both are lists of items of three NUL-terminated words, the first of which begins with one of
 * these. */
enum item_tag {
    ITEM_REF = 'r', /* a name, and its old and new values */
    ITEM_INDEX = 'i',
    ITEM_OMITTED = 'o',
    ITEM_BRANCH = 'b',
    ITEM_WARNING = 'w',
    ITEM_ADVICE = 'a',
    ITEM_HAS_RECORD = 'h',
};

void gitsync_changes_done(struct gitsync_changes *changes)
{
    git_changes_done(&changes->refs);
    git_changes_done(&changes->index);
}

static void add_item(struct buf *items, enum item_tag tag, const char *text,
                     const struct git_change *change)
{
    const struct git_change *values = change ?: &(struct git_change){ 0 };

    buf_printf(items, "%c%s%c%s%c%s%c", tag, text, '\0', values->old ?: "", '\0', values->new ?: "",
               '\0');
}

static int append(int state, const char *dir, const char *id, const struct buf *items, size_t max)
{
    cleanup_free char *path = path_join(dir, id);
    struct stat st;

    if (!items->len)
        return 0;
    mkdirat(state, dir, 0700);

    cleanup_fd int file = openat(state, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || fstat(file, &st) < 0)
        return -errno;
    return (size_t)st.st_size > max ? -EFBIG : write_all(file, items->data, items->len);
}

/* An item that a full disk has cut short is left out. */
static bool take_item(const char **at, const char *end, const char *words[3])
{
    for (int i = 0; i < 3; i++) {
        const char *word_end = *at < end ? memchr(*at, '\0', end - *at) : NULL;

        if (!word_end)
            return false;
        words[i] = **at ? *at : NULL;
        *at = word_end + 1;
    }
    return words[0];
}

/* In a record, a ref that has not moved says where the run stood. */
static void merge_change(struct pathmap *changes, const char *const words[3], bool keeps_unmoved)
{
    struct git_change *change = git_changes_put(changes, words[0] + 1, words[1], words[2]);

    if (git_values_equal(change->old, change->new) && !keeps_unmoved)
        git_changes_remove(changes, change);
}

int gitsync_record_add(int state, const char *id, const struct gitsync_changes *changes)
{
    cleanup_buf struct buf items = { 0 };

    PATHMAP_FOREACH(const struct git_change, change, &changes->refs)
        add_item(&items, ITEM_REF, pathmap_path(change), change);
    PATHMAP_FOREACH(const struct git_change, change, &changes->index)
        add_item(&items, ITEM_INDEX, pathmap_path(change), change);
    return append(state, GITSYNC_RECORDS, id, &items, MAX_BYTES - MIN(items.len, MAX_BYTES));
}

int gitsync_record_read(int state, const char *id, struct gitsync_changes *changes)
{
    cleanup_free char *path = path_join(GITSYNC_RECORDS, id);
    cleanup_buf struct buf items = { 0 };
    const char *words[3];

    int r = read_file(state, path, MAX_BYTES, &items);
    for (const char *at = items.data; r == 0 && take_item(&at, items.data + items.len, words);)
        merge_change(*words[0] == ITEM_REF ? &changes->refs : &changes->index, words,
                     *words[0] == ITEM_REF);
    return r;
}

void gitsync_record_set_postponed(int state, const char *id, bool is_postponed)
{
    cleanup_free char *path = xasprintf(POSTPONED_PATH, id);

    if (!is_postponed) {
        unlinkat(state, path, 0);
        return;
    }
    mkdirat(state, GITSYNC_RECORDS, 0700);
    mknodat(state, path, S_IFREG | 0600, 0);
}

bool gitsync_record_is_postponed(int state, const char *id)
{
    cleanup_free char *path = xasprintf(POSTPONED_PATH, id);

    return faccessat(state, path, F_OK, 0) == 0;
}

void gitsync_report_add(int state, const char *id, const struct gitsync_report *report)
{
    cleanup_buf struct buf items = { 0 };
    size_t count = 0;

    STRV_FOREACH(text, &report->warnings)
        add_item(&items, ITEM_WARNING, text, NULL);
    STRV_FOREACH(text, &report->advice)
        add_item(&items, ITEM_ADVICE, text, NULL);
    if (report->has_record)
        add_item(&items, ITEM_HAS_RECORD, "", NULL);
    if (pathmap_find(&report->moves, "HEAD"))
        add_item(&items, ITEM_BRANCH, report->branch ?: "", NULL);
    PATHMAP_FOREACH(const struct git_change, move, &report->moves)
        if (++count <= MAX_MOVES)
            add_item(&items, ITEM_REF, pathmap_path(move), move);

    cleanup_free char *omitted = xasprintf("%zu", count - MAX_MOVES);
    if (count > MAX_MOVES)
        add_item(&items, ITEM_OMITTED, omitted, NULL);
    append(state, GITSYNC_REPORTS, id, &items, MAX_REPORT_BYTES);
}

void gitsync_report_take(int state, const char *id, struct gitsync_report *report)
{
    cleanup_free char *path = path_join(GITSYNC_REPORTS, id);
    cleanup_buf struct buf items = { 0 };
    const char *words[3];

    if (read_file(state, path, MAX_BYTES, &items) < 0)
        return;
    unlinkat(state, path, 0);
    for (const char *at = items.data; take_item(&at, items.data + items.len, words);) {
        enum item_tag tag = (unsigned char)*words[0];
        const char *text = words[0] + 1;

        if (tag == ITEM_REF) {
            merge_change(&report->moves, words, streq(text, "HEAD"));
        } else if (tag == ITEM_WARNING || tag == ITEM_ADVICE) {
            strv_add_once(tag == ITEM_WARNING ? &report->warnings : &report->advice, text);
        } else if (tag == ITEM_BRANCH) {
            free(report->branch);
            report->branch = *text ? xstrdup(text) : NULL;
        }
        report->omitted += tag == ITEM_OMITTED ? strtoull(text, NULL, 10) : 0;
        report->has_record |= tag == ITEM_HAS_RECORD;
    }
}

void gitsync_report_done(struct gitsync_report *report)
{
    git_changes_done(&report->moves);
    free(report->branch);
    strv_done(&report->warnings);
    strv_done(&report->advice);
    *report = (struct gitsync_report){ 0 };
}

static void add_value(struct buf *text, const char *value)
{
    if (!value || git_ref_target(value))
        buf_add_str(text, value ?: "none");
    else
        buf_printf(text, "%.*s", SHORT_ID_LEN, git_ref_tip(value));
}

char *gitsync_move_text(const struct git_change *move)
{
    cleanup_buf struct buf text = { 0 };

    buf_printf(&text, "%s ", pathmap_path(move));
    add_value(&text, move->old);
    buf_add_str(&text, " -> ");
    add_value(&text, move->new);
    return utf8_printable(text.data);
}
