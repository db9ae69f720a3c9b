#include "git/index_format.h"

#include "base/path.h"

#define MAX_NAME_LEN 0xfff /* that the flags can give */

struct index_writer {
    const struct git_index_edits *edits;
    size_t id_len;
    struct buf *out;
    uint32_t count;
    bool has_extended_flags;
};

static void put_number(char *at, uint32_t number)
{
    number = htobe32(number);
    memcpy(at, &number, sizeof number);
}

/* `start` is its status and its object's name. */
static void add_entry(struct index_writer *writer, const char *start, const char *path,
                      unsigned stage, unsigned flags)
{
    const struct git_index_edits *edits = writer->edits;
    size_t path_len = strlen(path), len = STATUS_LEN + writer->id_len;
    char *entry = buf_reserve(writer->out, len + 4 + path_len + 8);

    if (stage == 0 && edits->is_skipped && edits->is_skipped(edits->data, path))
        flags |= GIT_SKIP_WORKTREE;

    int more = (flags & GIT_SKIP_WORKTREE ? FLAG_SKIP_WORKTREE : 0) |
               (flags & GIT_INTENT_TO_ADD ? FLAG_INTENT_TO_ADD : 0);
    memset(mempcpy(entry, start, len), 0, 4 + path_len + 8);
    if (edits->owner) {
        put_number(entry + OWNER_AT, edits->owner->st_uid);
        put_number(entry + OWNER_AT + 4, edits->owner->st_gid);
    }
    entry[len] =
        (char)((flags & GIT_ASSUME_UNCHANGED ? FLAG_ASSUME_VALID : 0) | (more ? FLAG_EXTENDED : 0) |
               (stage & 3) << STAGE_SHIFT | MIN(path_len, MAX_NAME_LEN) >> 8);
    entry[len + 1] = (char)MIN(path_len, MAX_NAME_LEN);
    entry[len + 2] = (char)more;
    len = fields_len(entry, writer->id_len);
    memcpy(entry + len, path, path_len + 1);
    buf_set_len(writer->out, writer->out->len + roundup(len + path_len + 1, 8));
    writer->has_extended_flags |= more;
    writer->count++;
}

static void add_value(struct index_writer *writer, const char *path, const char *value)
{
    const struct git_index_edits *edits = writer->edits;

    GIT_FOREACH_LINE(text, value) {
        struct git_index_line line = git_index_line_parse(text);
        char start[STATUS_LEN + GIT_SHA256_LEN];
        struct stat st;

        if (line.stage || line.flags & GIT_INTENT_TO_ADD || !edits->status ||
            !edits->status(edits->data, path, line.id.text, &st))
            st = (struct stat){ 0 };

        const uint64_t numbers[] = {
            st.st_ctim.tv_sec, st.st_ctim.tv_nsec, st.st_mtim.tv_sec, st.st_mtim.tv_nsec,
            st.st_dev,         st.st_ino,          line.mode,         st.st_uid,
            st.st_gid,         st.st_size,
        };
        for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
            put_number(start + 4 * i, numbers[i]);
        for (size_t i = 0; i < writer->id_len; i++)
            start[STATUS_LEN + i] = (char)strtoul(
                (char[]){ line.id.text[2 * i], line.id.text[2 * i + 1], '\0' }, NULL, 16);
        add_entry(writer, start, path, line.stage, line.flags);
    }
}

/* A node is a name, a NUL, "ENTRIES SUBTREES\n" and, unless it has -1 entries, an object's name.
 * Its subtrees follow. Returns the end of them, or NULL if it is malformed. */
static const char *add_tree(struct index_writer *writer, const struct pathmap *changes,
                            const char *parent, const char *at, const char *end)
{
    const char *counts = memchr(at, '\0', end - at);
    const char *id = counts ? memchr(counts, '\n', end - counts) : NULL;
    char *rest;

    if (!id || (parent && !*at) || strlen(parent ?: "") > PATH_MAX)
        return NULL;
    id++;

    cleanup_free char *dir = path_join(parent ?: "", at);
    const struct git_change *change = pathmap_from(changes, dir);
    long entries = strtol(counts + 1, &rest, 10), subtrees = strtol(rest, NULL, 10);
    size_t id_len = entries < 0 ? 0 : writer->id_len;
    if ((size_t)(end - id) < id_len)
        return NULL;
    if (change && (!*dir || path_within(pathmap_path(change), dir)))
        buf_printf(writer->out, "%s%c-1 %ld\n", at, '\0', subtrees);
    else
        buf_add(writer->out, at, id + id_len - at);
    for (at = id + id_len; at && subtrees > 0; subtrees--)
        at = add_tree(writer, changes, dir, at, end);
    return at;
}

static void add_trees(struct index_writer *writer, const struct pathmap *changes, const char *at,
                      const char *end)
{
    struct buf *out = writer->out;
    size_t start = out->len;

    while (at < end && memcmp(at, "TREE", 4) != 0)
        at += 8 + number_at(at + 4);
    if (at == end)
        return;
    buf_add(out, at, 8);
    if (add_tree(writer, changes, NULL, at + 8, at + 8 + number_at(at + 4)))
        put_number(out->data + start + 4, out->len - start - 8);
    else
        buf_set_len(out, start);
}

void git_index_write(const struct git_index *index, const struct git_index_edits *edits,
                     struct buf *out)
{
    const struct pathmap *changes = edits->changes ?: &(struct pathmap){ 0 };
    cleanup_free const struct git_change **sorted = in_index_order(changes);
    struct index_writer writer = { edits, index->id_len, out };
    struct git_index_reader reader;

    buf_reserve(out, index->bytes.len + 64 * KIB);
    buf_add(out, (char[HEADER_LEN]){ "DIRC" }, HEADER_LEN);
    git_index_begin(&reader, index);
    for (const struct git_change **next = sorted; reader.fields || *next;) {
        int order = !*next ? -1 : !reader.fields ? 1 : strcmp(reader.path, pathmap_path(*next));

        if (order > 0) {
            add_value(&writer, pathmap_path(*next), (*next)->new);
            next++;
            continue;
        }
        if (order < 0)
            add_entry(&writer, reader.fields, reader.path, stage_of(reader.fields, index->id_len),
                      flags_of(reader.fields, index->id_len));
        git_index_advance(&reader);
    }
    put_number(out->data + 4, writer.has_extended_flags ? 3 : 2);
    put_number(out->data + 8, writer.count);
    add_trees(&writer, changes, reader.at, reader.end);

    uint8_t checksum[GIT_SHA256_LEN];
    git_digest(out->data, out->len, index->id_len, checksum);
    buf_add(out, checksum, index->id_len);
}
