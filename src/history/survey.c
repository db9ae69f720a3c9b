#include "history/survey.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"
#include "history/survey_files.h"

#include <limits.h>

#define MAX_PATHS 500000
#define MAX_DEPTH 256

/* Settles a path that has nothing to read or list. False for any other. */
static bool settle_bare(struct survey *survey, const char *path, const struct stat *st,
                        uint64_t serial)
{
    enum scope scope = scope_of_entry(survey->bounds, path, st->st_mode);

    if (scope == SCOPE_OUTSIDE || !(is_file_or_link(st->st_mode) || S_ISDIR(st->st_mode)))
        ledger_set(survey->ledger, path, &(struct known){ 0 }, serial);
    else if (scope == SCOPE_EXCLUDED)
        survey_set_gap(survey, path, st, GAP_EXCLUDED, serial);
    else
        return false;
    return true;
}

static bool is_listed(const struct content *content)
{
    return S_ISDIR(content->mode) && !content->gap;
}

static void set_listed(struct survey *survey, const char *path, mode_t mode, uint64_t serial)
{
    ledger_set(survey->ledger, path, &(struct known){ { .mode = mode } }, serial);
}

static int compare_to_name(const void *name, const void *item)
{
    return strcmp(name, *(char *const *)item);
}

static void forget_missing(struct survey *survey, const char *dir, const struct strv *names,
                           uint64_t serial)
{
    struct pathmap *paths = &survey->ledger->paths;
    const struct known *known =
        *dir ? pathmap_next(pathmap_find(paths, dir)) : pathmap_first(paths);

    while (known && path_within(pathmap_path(known), dir)) {
        cleanup_free char *path = xstrdup(pathmap_path(known));

        known = S_ISDIR(known->content.mode) ? pathmap_beyond(paths, path) : pathmap_next(known);
        if (!names->len || !bsearch(path_name(path), names->items, names->len, sizeof *names->items,
                                    compare_to_name))
            ledger_set(survey->ledger, path, &(struct known){ 0 }, serial);
    }
}

static void scan_dir(struct survey *survey, const char *path, const struct stat *st,
                     uint64_t serial, unsigned depth);

static void scan_entry(struct survey *survey, int dir, const char *path, uint64_t serial,
                       unsigned depth)
{
    const struct known *old = ledger_get(survey->ledger, path);
    struct stat st;

    if (fstatat(dir, path_name(path), &st, AT_SYMLINK_NOFOLLOW) < 0)
        st = (struct stat){ .st_mode = errno == ENOENT ? 0 : S_IFREG };
    if (settle_bare(survey, path, &st, serial))
        return;
    if (old->content.gap == GAP_EXCLUDED)
        serial = SERIAL_NOBODY;
    if (S_ISDIR(st.st_mode))
        scan_dir(survey, path, &st, serial, depth + 1);
    else if (old->stamp != status_stamp(&st))
        survey_put_off(survey, path, &st, serial, NULL);
}

static void scan_dir(struct survey *survey, const char *path, const struct stat *st,
                     uint64_t serial, unsigned depth)
{
    bool was_listed = !*path || is_listed(&ledger_get(survey->ledger, path)->content);
    size_t count = survey->ledger->paths.count + survey->unread.count;
    cleanup_strv struct strv names = { 0 };
    cleanup_fd int dir = open_beneath(survey->root, path, O_PATH | O_DIRECTORY, 0);
    int r = -EACCES;

    if (dir >= 0 && survey_may_read(survey, st) && faccessat(dir, ".", R_OK | X_OK, 0) == 0 &&
        depth < MAX_DEPTH && strlen(path) < PATH_MAX - NAME_MAX - 2)
        r = dir_list(dir, "", was_listed ? MAX_PATHS : MAX_PATHS - MIN(count, MAX_PATHS), &names);

    /* What was known of one that has been closed stands. */
    if (r < 0 && !was_listed)
        survey_set_gap(survey, path, st, r == -E2BIG ? GAP_NO_ROOM : GAP_UNREADABLE, serial);
    else if (*path)
        set_listed(survey, path, st->st_mode, serial);
    if (r < 0)
        return;

    strv_sort(&names);
    forget_missing(survey, path, &names, serial);
    for (size_t i = 0; i < names.len && !survey_is_cancelled(survey); i++) {
        cleanup_free char *child = path_join(path, names.items[i]);

        scan_entry(survey, dir, child, serial, depth);
    }
}

static bool begin(struct survey *survey, struct stat *root)
{
    if (fstat(survey->root, root) < 0)
        return false;
    survey->owner = root->st_uid;
    return true;
}

bool survey_all(struct survey *survey)
{
    struct stat root;

    if (!begin(survey, &root))
        return false;
    scan_dir(survey, "", &root, SERIAL_EVERYBODY, 0);
    survey_read_unread(survey);
    return !survey_is_cancelled(survey);
}

/* The index reports the entries of a directory that it can list, each by itself. */
static void settle_dir(struct survey *survey, const char *path, const struct stat *st,
                       uint64_t serial)
{
    const struct content *old = &ledger_get(survey->ledger, path)->content;
    bool is_open = st->st_uid == survey->owner && (st->st_mode & S_IRWXU) == S_IRWXU;
    bool was_open = (old->mode & S_IRWXU) == S_IRWXU;

    if (is_listed(old) ? was_open : !old->gap && is_open && survey->ledger->paths.count < MAX_PATHS)
        set_listed(survey, path, st->st_mode, serial);
    else
        scan_dir(survey, path, st, old->gap == GAP_EXCLUDED ? SERIAL_NOBODY : serial, 0);
}

static bool has_listed_parent(struct survey *survey, const char *path, uint64_t serial)
{
    const struct known *above = pathmap_above(&survey->ledger->paths, path);
    const char *rest = path_within(path, above ? pathmap_path(above) : "");

    if (above && S_ISDIR(above->content.mode) && above->content.gap &&
        above->content.gap != GAP_EXCLUDED)
        ledger_note_unsaved(survey->ledger, path, above->content.gap, serial);
    return !strchr(rest, '/') && (!above || is_listed(&above->content));
}

static void settle(struct survey *survey, const struct sighting *sighting, bool as_heard)
{
    const char *path = pathmap_path(sighting);
    uint64_t serial = sighting->serial;
    struct stat st;

    if (!has_listed_parent(survey, path, serial))
        return;
    if (sighting->is_captured)
        st = *sighting->status;
    else if (status_beneath(survey->root, path, &st) < 0)
        st.st_mode = S_IFREG;

    if (settle_bare(survey, path, &st, serial))
        return;
    if (S_ISDIR(st.st_mode))
        settle_dir(survey, path, &st, serial);
    else if (!survey_save_captured(survey, sighting))
        survey_put_off(survey, path, &st, serial, as_heard ? &sighting->heard : NULL);
}

void survey_sightings(struct survey *survey, const struct pathmap *sightings, bool as_heard)
{
    struct stat root;

    if (!begin(survey, &root))
        return;
    PATHMAP_FOREACH(const struct sighting, sighting, sightings)
        settle(survey, sighting, as_heard);
    survey_read_unread(survey);
}
