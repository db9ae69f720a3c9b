#include "history/entry.h"

#include "base/strv.h"
#include "base/utf8.h"

#include <bsd/string.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define TITLE_CHARS 60
#define REF_CHARACTERS ALPHANUMERIC "_+-"

void entries_done(struct entries *entries)
{
    free(entries->items);
    *entries = (struct entries){ 0 };
}

const struct entry *entries_find(const struct entries *entries, const char *name,
                                 bool is_checkpoint)
{
    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = &entries->items[i];

        if ((entry->kind == ENTRY_CHECKPOINT) == is_checkpoint && streq(entry->name, name))
            return entry;
    }
    return NULL;
}

void entry_count_one(struct entry *entry, const struct delta *delta)
{
    bool was_file = delta->before.mode && !S_ISDIR(delta->before.mode);
    bool is_file = delta->after.mode && !S_ISDIR(delta->after.mode);

    if (delta->after.skip == SKIP_EXCLUDED)
        return;
    entry->created += is_file && !was_file;
    entry->modified += is_file && was_file;
    entry->deleted += was_file && !is_file;
    entry->unsaved += delta->before.skip || delta->after.skip;
}

void entry_count(struct entry *entry, const struct pathmap *deltas)
{
    entry->created = entry->modified = entry->deleted = entry->unsaved = 0;
    PATHMAP_FOREACH(const struct delta, delta, deltas)
        entry_count_one(entry, delta);
}

void entry_set_title(struct entry *entry, const char *text)
{
    cleanup_buf struct buf line = { 0 };

    text += strspn(text, " \t\r\n");
    size_t len = strnlen(text, ENTRY_TITLE_SIZE);
    len = (const char *)(memchr(text, '\n', len) ?: text + len) - text;
    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;
    utf8_add_printable(&line, text, len);

    size_t shown = utf8_prefix(buf_str(&line), line.len, TITLE_CHARS);
    snprintf(entry->title, sizeof entry->title, "%.*s%s", (int)shown, buf_str(&line),
             shown < line.len ? "..." : "");
}

static void replace(char *text, char from, char to)
{
    while ((text = strchr(text, from)))
        *text = to;
}

static const char *ref_prefix(enum entry_kind kind)
{
    return kind == ENTRY_CHECKPOINT ? "refs/checkpoints/" : "refs/entries/";
}

char *entry_ref(const struct entry *entry)
{
    char *ref = xasprintf("%s%s", ref_prefix(entry->kind), entry->name);

    /* git has rules about dots. */
    replace(ref, '.', '+');
    return ref;
}

char *entry_message(const struct entry *entry)
{
    return xasprintf("%u %" PRIu64 " %u %zu %zu %zu %zu %s", entry->kind, entry->time_us,
                     entry->flags, entry->created, entry->modified, entry->deleted, entry->unsaved,
                     entry->title);
}

char *entry_line(const struct entry *entry)
{
    cleanup_free char *ref = entry_ref(entry), *message = entry_message(entry);

    return xasprintf("%s %s", ref, message);
}

static bool parse_line(char *line, struct entry *ret)
{
    const char *ref = strsep(&line, " ");
    uint64_t numbers[7];

    ARRAY_FOREACH(number, numbers) {
        char *field = strsep(&line, " "), *end;

        if (!field || !isdigit((unsigned char)*field))
            return false;
        *number = strtoull(field, &end, 10);
        if (*end)
            return false;
    }

    const char *name =
        numbers[0] < ENTRY_KIND_COUNT ? after_prefix(ref, ref_prefix(numbers[0])) : 0;
    if (!name || !*name || name[strspn(name, REF_CHARACTERS)] || strlen(name) >= ENTRY_NAME_SIZE)
        return false;
    *ret = (struct entry){
        .kind = numbers[0],
        .time_us = numbers[1],
        .flags = numbers[2],
        .created = numbers[3],
        .modified = numbers[4],
        .deleted = numbers[5],
        .unsaved = numbers[6],
    };
    strlcpy(ret->name, name, sizeof ret->name);
    replace(ret->name, '+', '.');
    entry_set_title(ret, line ?: "");
    return true;
}

static int newest_first(const void *a, const void *b)
{
    uint64_t first = ((const struct entry *)a)->time_us,
             second = ((const struct entry *)b)->time_us;

    return (first < second) - (first > second);
}

void entries_parse(const char *text, struct entries *ret)
{
    cleanup_strv struct strv lines = { 0 };

    strv_split(&lines, text, "\n");
    *ret = (struct entries){ xcalloc(lines.len + 1, sizeof *ret->items) };
    STRV_FOREACH(line, &lines)
        ret->count += parse_line(line, &ret->items[ret->count]);
    qsort(ret->items, ret->count, sizeof *ret->items, newest_first);
}
