#include "git/index.h"

#include "git/index_format.h"

#include <errno.h>
#include <strings.h>

/* In version 4 a path is given by how much to take off the last one, in groups of seven bits. */
static size_t read_cut(const char **at, const char *end)
{
    size_t cut = 0;

    for (unsigned char byte = 0x80; byte & 0x80 && *at < end && cut <= PATH_MAX; cut += byte >> 7) {
        byte = *(*at)++;
        cut = cut << 7 | (byte & 0x7f);
    }
    return cut;
}

void git_index_advance(struct git_index_reader *reader)
{
    const char *entry = reader->at, *end = reader->end, *previous = take_ptr(reader->fields);
    size_t id_len = reader->index->id_len;
    char *path = reader->path;

    if (reader->left == 0 || reader->is_broken)
        return;
    reader->left--;
    reader->is_broken = true;
    if ((size_t)(end - entry) < STATUS_LEN + id_len + 4)
        return;

    const char *at = entry + fields_len(entry, id_len);
    size_t before = strlen(path), cut = reader->is_packed ? read_cut(&at, end) : before;
    size_t added = at < end ? strnlen(at, end - at) : 0, kept = before - cut, same = 0;
    if (cut > before || at + added == end || kept + added >= sizeof reader->path)
        return;

    while (same < added && path[kept + same] == at[same])
        same++;

    int order = (unsigned char)at[same] - (unsigned char)path[kept + same];
    reader->is_in_order = order > 0 || (order == 0 && previous && stage_of(previous, id_len) > 0 &&
                                        stage_of(previous, id_len) < stage_of(entry, id_len));
    reader->shared = kept + same;
    memcpy(path + kept, at, added + 1);

    size_t len = at + added + 1 - entry;
    reader->at = entry + MIN(reader->is_packed ? len : roundup(len, 8), (size_t)(end - entry));
    reader->fields = entry;
    reader->is_broken = false;
}

void git_index_begin(struct git_index_reader *reader, const struct git_index *index)
{
    const char *bytes = buf_str(&index->bytes);
    size_t len = index->bytes.len;

    *reader = (struct git_index_reader){ index, bytes, bytes, .is_broken = len > 0 };
    if (len < HEADER_LEN + index->id_len || memcmp(bytes, "DIRC", 4) != 0 ||
        number_at(bytes + 4) < 2 || number_at(bytes + 4) > 4)
        return;
    reader->at = bytes + HEADER_LEN;
    reader->end = bytes + len - index->id_len;
    reader->left = number_at(bytes + 8);
    reader->is_packed = number_at(bytes + 4) == 4;
    reader->is_broken = false;
    git_index_advance(reader);
}

int git_index_check(const struct git_index *index)
{
    struct git_index_reader reader;
    bool is_in_order = true;
    size_t path_bytes = 0;

    for (git_index_begin(&reader, index); reader.fields && path_bytes <= GIT_INDEX_MAX_BYTES;
         git_index_advance(&reader)) {
        is_in_order &= reader.is_in_order;
        path_bytes += reader.is_packed ? strlen(reader.path) : 0;
    }
    if (reader.is_broken || reader.fields)
        return -EINVAL;
    for (const char *at = reader.at; at < reader.end; at += 8 + number_at(at + 4)) {
        if (reader.end - at < 8 || number_at(at + 4) > (size_t)(reader.end - at - 8))
            return -EINVAL;
        /* Only those that begin with a capital can be done without. */
        if (*at < 'A' || *at > 'Z')
            return -ENOTSUP;
    }
    return is_in_order ? 0 : -EINVAL;
}

bool git_index_has_clash(const struct git_index *index)
{
    struct git_index_reader reader;
    uint16_t lens[PATH_MAX]; /* of the files whose paths begin the one in hand */
    size_t count = 0;

    for (git_index_begin(&reader, index); reader.fields; git_index_advance(&reader)) {
        while (count && lens[count - 1] > reader.shared)
            count--;
        if (stage_of(reader.fields, index->id_len))
            continue;
        if (count && reader.path[lens[count - 1]] == '/')
            return true;
        lens[count++] = strlen(reader.path);
    }
    return false;
}

struct git_index_line git_index_line_parse(const char *line)
{
    struct git_index_line parsed = { git_id_of(line) };
    char *at = (char *)line + strlen(parsed.id.text);

    parsed.mode = strtoul(at, &at, 8);
    parsed.stage = strtoul(at, &at, 10);
    parsed.flags = strtoul(at, &at, 10);
    return parsed;
}

void git_index_line_add(struct buf *value, const struct git_index_line *line)
{
    buf_printf(value, "%s %o %u %u\n", line->id.text, line->mode, line->stage, line->flags);
}

unsigned git_index_flags(const struct git_index_reader *reader)
{
    return flags_of(reader->fields, reader->index->id_len);
}

/* Takes all the stages of the path, if that is the one in hand. NULL if it is not. */
static char *take_value(struct git_index_reader *reader, const char *path)
{
    size_t id_len = reader->index->id_len;
    struct buf value = { 0 };

    for (; reader->fields && streq(reader->path, path); git_index_advance(reader)) {
        const char *fields = reader->fields;
        struct git_index_line line = { git_id_from(fields + STATUS_LEN, id_len),
                                       number_at(fields + MODE_AT), stage_of(fields, id_len),
                                       flags_of(fields, id_len) };

        git_index_line_add(&value, &line);
    }
    return value.data;
}

static bool are_same_and_merged(const char *a, const char *b, size_t id_len)
{
    return stage_of(a, id_len) == 0 && memcmp(a + MODE_AT, b + MODE_AT, 4) == 0 &&
           memcmp(a + STATUS_LEN, b + STATUS_LEN, fields_len(a, id_len) - STATUS_LEN) == 0;
}

void git_index_compare(const struct git_index *old, const struct git_index *new,
                       struct pathmap *changes)
{
    struct git_index_reader a, b;

    git_index_begin(&a, old);
    git_index_begin(&b, new);
    while (a.fields || b.fields) {
        int order = !a.fields ? 1 : !b.fields ? -1 : strcmp(a.path, b.path);

        if (order == 0 && are_same_and_merged(a.fields, b.fields, old->id_len)) {
            git_index_advance(&a);
            git_index_advance(&b);
            continue;
        }

        cleanup_free char *path = xstrdup(order < 0 ? a.path : b.path);
        cleanup_free char *before = take_value(&a, path), *after = take_value(&b, path);
        if (!git_values_equal(before, after))
            git_changes_put(changes, path, before, after);
    }
}

void git_index_look_up(const struct git_index *index, struct pathmap *paths)
{
    cleanup_free const struct git_change **sorted = in_index_order(paths);
    struct git_index_reader reader;

    git_index_begin(&reader, index);
    for (size_t i = 0; sorted[i]; i++) {
        const char *path = pathmap_path(sorted[i]);

        while (reader.fields && strcmp(reader.path, path) < 0)
            git_index_advance(&reader);

        cleanup_free char *value = take_value(&reader, path);
        git_changes_put(paths, path, NULL, value);
    }
}

bool git_index_values_alike(const char *a, const char *b)
{
    for (; a && *a && b && *b; a = git_next_line(a), b = git_next_line(b)) {
        struct git_index_line x = git_index_line_parse(a), y = git_index_line_parse(b);

        if (!streq(x.id.text, y.id.text) || x.mode != y.mode || x.stage != y.stage ||
            (x.flags ^ y.flags) & GIT_INTENT_TO_ADD)
            return false;
    }
    return git_values_equal(a, b);
}

/* Windows takes these for the name too, and git refuses them everywhere. */
static bool is_called(const char *part, const char *name)
{
    if (strncasecmp(part, name, strlen(name)) != 0)
        return false;
    part += strlen(name);
    return strchr("/\\:", part[strspn(part, ". ")]);
}

static const char *next_part(const char *part)
{
    const char *separator = strpbrk(part, "/\\");

    return separator ? separator + 1 : NULL;
}

bool git_index_value_is_sound(const char *path, const char *value)
{
    bool is_module_list = false;

    for (const char *part = path; part; part = next_part(part)) {
        size_t dots = strspn(part, ".");
        bool follows_slash = part == path || part[-1] == '/';

        if ((follows_slash && dots <= 2 && strchr("/", part[dots])) || is_called(part, ".git") ||
            is_called(part, "git~1"))
            return false;
        is_module_list = is_called(part, ".gitmodules");
    }
    GIT_FOREACH_LINE(line, value) {
        unsigned mode = git_index_line_parse(line).mode;

        if (mode != (S_IFREG | 0644) && mode != (S_IFREG | 0755) && mode != GIT_MODE_LINK &&
            (mode != S_IFLNK || is_module_list))
            return false;
    }
    return true;
}
