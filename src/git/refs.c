#include "git/refs.h"

#include "base/beneath.h"
#include "base/path.h"

#define MAX_REF_BYTES (64 * KIB)
#define MAX_NAME_BYTES 1024

/* Those of a worktree's own that say where it stands. In order. */
static const char *const heads[] = { "CHERRY_PICK_HEAD", "HEAD", "MERGE_HEAD", "REVERT_HEAD" };

void git_refs_done(struct git_refs *refs)
{
    free(refs->items);
    strv_done(&refs->storage);
    *refs = (struct git_refs){ 0 };
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct git_ref *)a)->name, ((const struct git_ref *)b)->name);
}

static struct git_ref *find(const struct git_refs *refs, const char *name)
{
    return refs->sorted ? bsearch(&(struct git_ref){ name }, refs->items, refs->sorted,
                                  sizeof *refs->items, compare_names)
                        : NULL;
}

static void append(struct git_refs *refs, const char *name, const char *value)
{
    if (refs->count % KIB == 0)
        refs->items = xreallocarray(refs->items, refs->count + KIB, sizeof *refs->items);
    refs->sorted += refs->sorted == refs->count &&
                    (!refs->count || strcmp(refs->items[refs->count - 1].name, name) < 0);
    refs->items[refs->count++] = (struct git_ref){ name, value };
}

static const char *stored(struct git_refs *refs, const char *text)
{
    if (text)
        strv_add(&refs->storage, text);
    return text ? refs->storage.items[refs->storage.len - 1] : NULL;
}

void git_refs_set(struct git_refs *refs, const char *name, const char *value)
{
    struct git_ref *ref = find(refs, name);

    if (ref)
        ref->value = stored(refs, value);
    else if (value)
        append(refs, stored(refs, name), stored(refs, value));
}

void git_refs_sort(struct git_refs *refs)
{
    size_t kept = 0;

    if (refs->sorted < refs->count)
        qsort(refs->items, refs->count, sizeof *refs->items, compare_names);
    for (size_t i = 0; i < refs->count; i++) {
        bool is_repeat = refs->sorted < refs->count && kept > 0 &&
                         compare_names(&refs->items[kept - 1], &refs->items[i]) == 0;

        if (refs->items[i].value && !is_repeat)
            refs->items[kept++] = refs->items[i];
    }
    refs->count = refs->sorted = kept;
}

const char *git_refs_get(const struct git_refs *refs, const char *name)
{
    const struct git_ref *ref = find(refs, name);

    return ref ? ref->value : NULL;
}

bool git_refs_are_merging(const struct git_refs *refs)
{
    return git_refs_get(refs, "MERGE_HEAD") || git_refs_get(refs, "CHERRY_PICK_HEAD") ||
           git_refs_get(refs, "REVERT_HEAD");
}

static int compare_with_start(const void *start, const void *ref)
{
    return strncmp(start, ((const struct git_ref *)ref)->name, strlen(start));
}

bool git_refs_clash(const struct git_refs *refs, const char *name)
{
    cleanup_free char *path = xasprintf("%s/", name);

    if (refs->sorted &&
        bsearch(path, refs->items, refs->sorted, sizeof *refs->items, compare_with_start))
        return true;
    path[strlen(name)] = '\0';
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (find(refs, path))
            return true;
    }
    return false;
}

const char *git_ref_target(const char *value)
{
    return value && after_prefix(value, "refs/") ? value : NULL;
}

const char *git_ref_tip(const char *value)
{
    const char *last = NULL;

    GIT_FOREACH_LINE(line, value)
        last = line;
    return last;
}

const char *git_refs_resolve(const struct git_refs *refs, const char *name)
{
    const char *value = git_refs_get(refs, name);

    if (git_ref_target(value))
        value = git_refs_get(refs, value);
    return *git_id_of(value).text ? value : NULL;
}

void git_refs_compare(const struct git_refs *old, const struct git_refs *new,
                      struct pathmap *changes)
{
    for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
        int order = i == old->count   ? 1
                    : j == new->count ? -1
                                      : compare_names(&old->items[i], &new->items[j]);
        const char *name = order < 0 ? old->items[i].name : new->items[j].name;
        const char *before = order <= 0 ? old->items[i++].value : NULL;
        const char *after = order >= 0 ? new->items[j++].value : NULL;

        if (!git_values_equal(before, after))
            git_changes_put(changes, name, before, after);
    }
}

bool git_ref_name_is_sound(const char *name)
{
    static const char *const forbidden[] = { "..", "/.", "//", ".lock/", "@{" };

    for (const char *at = name; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr("~^:?*[\\\x7f", *at))
            return false;
    ARRAY_FOREACH(part, forbidden)
        if (strstr(name, *part))
            return false;
    return after_prefix(name, "refs/") && strlen(name) <= MAX_NAME_BYTES && !ends_with(name, "/") &&
           !ends_with(name, ".") && !ends_with(name, ".lock");
}

bool git_ref_is_packable(const struct git_ref *ref)
{
    return after_prefix(ref->name, "refs/") && !ref->value[strspn(ref->value, HEX_DIGITS)];
}

/* All zeros would have git remove the ref. */
static bool begins_with_id(const char *text, size_t id_len)
{
    return strspn(text, HEX_DIGITS) == 2 * id_len && strspn(text, "0") < 2 * id_len;
}

bool git_refs_parse_packed(struct git_refs *refs, struct buf *text, size_t id_len)
{
    char *rest = buf_take(text);

    strv_push(&refs->storage, rest);
    for (char *line; (line = strsep(&rest, "\n")) && refs->count <= GIT_MAX_REFS;) {
        if (strchr("#^", *line))
            continue;
        if (!begins_with_id(line, id_len) || !after_prefix(line + 2 * id_len, " refs/"))
            return false;
        line[2 * id_len] = '\0';
        append(refs, line + 2 * id_len + 1, line);
    }
    git_refs_sort(refs);
    return !rest;
}

void git_refs_load(struct git_refs *refs, struct buf *bytes)
{
    const char *at = bytes->data, *end = at + bytes->len;

    strv_push(&refs->storage, buf_take(bytes));
    for (const char *value; at < end && (value = at + strlen(at) + 1) < end;
         at = value + strlen(value) + 1)
        append(refs, at, value);
    git_refs_sort(refs);
}

void git_refs_save(const struct git_refs *refs, struct buf *bytes)
{
    for (size_t i = 0; i < refs->count; i++) {
        buf_add(bytes, refs->items[i].name, strlen(refs->items[i].name) + 1);
        buf_add(bytes, refs->items[i].value, strlen(refs->items[i].value) + 1);
    }
}

char *git_ref_path(const struct git_ref_files *files, const char *name)
{
    return xasprintf("%s%s", after_prefix(name, "refs/") ? "" : files->own, name);
}

char *git_ref_text(const char *value)
{
    return xasprintf("%s%s\n", git_ref_target(value) ? "ref: " : "", value);
}

char *git_ref_read(const struct git_ref_files *files, const char *name)
{
    cleanup_free char *path = git_ref_path(files, name);
    cleanup_strv struct strv words = { 0 };
    cleanup_buf struct buf text = { 0 };

    int r = read_file_beneath(files->common, path, MAX_REF_BYTES, &text);
    if (r == -ENOENT || r == -ENOTDIR || r == -EINVAL)
        return NULL;
    strv_split(&words, buf_str(&text), " \t\r\n");
    if (words.len == 2 && streq(words.items[0], "ref:") && git_ref_name_is_sound(words.items[1]))
        return xstrdup(words.items[1]);

    bool is_sound = r == 0 && (words.len == 1 || (words.len > 1 && streq(name, "MERGE_HEAD")));
    STRV_FOREACH(word, &words)
        is_sound &= begins_with_id(word, files->id_len) && !word[2 * files->id_len];
    return is_sound ? strv_join(&words, "\n") : xstrdup(GIT_BROKEN);
}

/* Each line of the value is one of the log's, from its second name on. */
static void read_stash(const struct git_ref_files *files, struct git_refs *refs, const char *tip)
{
    cleanup_buf struct buf log = { 0 }, value = { 0 };
    size_t skip = 2 * files->id_len + 1;

    if (!*git_id_of(tip).text) {
        git_refs_set(refs, GIT_STASH, tip ? GIT_BROKEN : NULL);
        return;
    }
    read_file_beneath(files->common, GIT_STASH_LOG, GIT_MAX_LIST_BYTES, &log);
    GIT_FOREACH_LINE(line, log.data) {
        if (strcspn(line, "\n") < 2 * skip || !begins_with_id(line + skip, files->id_len))
            continue;
        for (const char *at = line + skip; *at && *at != '\n'; at++)
            buf_add(&value, (unsigned char)*at < ' ' && *at != '\t' ? " " : at, 1);
        buf_add_char(&value, '\n');
    }
    if (!streq(git_id_of(git_ref_tip(value.data)).text, git_id_of(tip).text))
        buf_printf(&value, "%s unknown <unknown> 1 +0000\tunknown\n", git_id_of(tip).text);
    git_refs_set(refs, GIT_STASH, value.data);
}

static void read_heads(const struct git_ref_files *files, struct git_refs *refs)
{
    ARRAY_FOREACH(name, heads) {
        cleanup_free char *value = git_ref_read(files, *name);

        git_refs_set(refs, *name, value);
    }
}

static int read_loose(const struct git_ref_files *files, const char *dir, struct git_refs *refs,
                      size_t *names_left)
{
    cleanup_strv struct strv names = { 0 };

    int r = list_beneath(files->common, dir, *names_left, &names);
    *names_left -= MIN(names.len, *names_left);
    for (size_t i = 0; r == 0 && i < names.len; i++) {
        cleanup_free char *name = path_join(dir, names.items[i]);

        if (!git_ref_name_is_sound(name))
            continue;

        cleanup_free char *value = git_ref_read(files, name);
        if (value)
            git_refs_set(refs, name, value);
        else
            r = read_loose(files, name, refs, names_left);
    }
    return r == -ENOENT || r == -ENOTDIR || r == -ELOOP ? 0 : r;
}

/* The loose ones are read first: git packs a ref before it removes that ref's file. */
int git_refs_read(const struct git_ref_files *files, struct git_refs *refs)
{
    cleanup_git_refs struct git_refs loose = { 0 };
    cleanup_buf struct buf packed = { 0 };
    size_t names_left = GIT_MAX_REFS;

    read_heads(files, refs);

    int r = read_loose(files, "refs", &loose, &names_left);
    if (r == 0 && (r = read_file_beneath(files->common, "packed-refs", GIT_MAX_LIST_BYTES,
                                         &packed)) == -ENOENT)
        r = 0;
    if (r == 0 && !git_refs_parse_packed(refs, &packed, files->id_len))
        r = refs->count > GIT_MAX_REFS ? -E2BIG : -EINVAL;
    for (size_t i = 0; i < loose.count; i++)
        git_refs_set(refs, loose.items[i].name, loose.items[i].value);
    git_refs_sort(refs);
    read_stash(files, refs, git_refs_get(refs, GIT_STASH));
    return r;
}

int git_refs_read_some(const struct git_ref_files *files, const struct strv *names,
                       struct git_refs *refs)
{
    read_heads(files, refs);
    STRV_FOREACH(name, names) {
        cleanup_free char *value = git_ref_read(files, name);

        if (!value)
            return -ENOENT;
        if (streq(name, GIT_STASH))
            read_stash(files, refs, value);
        else if (git_ref_name_is_sound(name))
            git_refs_set(refs, name, value);
    }
    git_refs_sort(refs);
    return 0;
}
