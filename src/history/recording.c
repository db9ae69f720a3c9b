#include "history/recording.h"

#include "base/mentions.h"
#include "base/path.h"

#include <unistd.h>

/* Past this, only those that were not saved are noted, up to as many again. */
#define MAX_PATHS 100000

struct unsaved {
    enum skip_reason before, after;
    bool is_new;
};

static enum skip_reason reason_to_skip(const struct tree_entry *entry, const struct caps *caps)
{
    if (!entry || !S_ISREG(entry->mode))
        return SKIP_NONE;
    if (entry->size > caps->max_file)
        return SKIP_TOO_LARGE;
    return entry->mode & S_IRUSR || geteuid() == 0 ? SKIP_NONE : SKIP_UNREADABLE;
}

static int64_t saved_size(const struct tree_entry *entry, const struct caps *caps)
{
    return entry && S_ISREG(entry->mode) && !reason_to_skip(entry, caps) ? (int64_t)entry->size : 0;
}

bool recording_knows(const struct recording *recording, const char *path)
{
    return pathmap_find(&recording->paths, path);
}

void recording_note(struct recording *recording, const struct caps *caps, const char *path,
                    const struct tree_entry *before, const struct tree_entry *after,
                    enum skip_reason skip)
{
    struct unsaved *unsaved = pathmap_find(&recording->paths, path);

    recording->has_changes = true;
    recording->growth += saved_size(after, caps) - saved_size(before, caps);
    skip = reason_to_skip(before, caps) ?: skip;
    if (!unsaved && recording->paths.count < (skip ? 2 : 1) * MAX_PATHS) {
        unsaved = pathmap_put(struct unsaved, &recording->paths, path);
        *unsaved = (struct unsaved){ skip, .is_new = !before };
    }
    if (unsaved)
        unsaved->after = reason_to_skip(after, caps);
}

/* Even `git status` rewrites the index. */
void recording_note_outside(struct recording *recording, const char *path)
{
    recording->changed_git |=
        path_within(path, ".git") && !streq(path, ".git/index") && !ends_with(path, ".lock");
}

void recording_report(struct recording *recording, const struct caps *caps, struct strv *notices)
{
    cleanup_mentions struct mentions paths = { 0 }, late = { 0 };

    /* Build output is named last, as only the first few are. */
    for (int pass = 0; pass < 2; pass++) {
        PATHMAP_FOREACH(const struct unsaved, unsaved, &recording->paths) {
            const char *path = pathmap_path(unsaved);
            enum skip_reason skip = unsaved->before ?: unsaved->is_new ? unsaved->after : SKIP_NONE;

            if (!skip || (file_class_of(path, 0) == CLASS_OUTPUT) != pass)
                continue;
            mention(skip == SKIP_UNREAD ? &late : &paths, path,
                    skip == SKIP_UNREAD ? NULL : skip_reason_text(skip));
        }
    }
    if (paths.count)
        strv_addf(notices, "Not saved in the history, so these changes cannot be undone: %s.",
                  mentions_text(&paths));
    if (late.count)
        strv_addf(notices,
                  "The history was still to save these, so it may be that their changes cannot be "
                  "undone: %s.",
                  mentions_text(&late));
    if (recording->growth > 0 && recording->saved_bytes + recording->growth > present_room(caps))
        strv_addf(notices,
                  "The workspace has outgrown history.max_total (%s). Build output and the largest "
                  "data files are not saved, and changes to them cannot be undone.",
                  size_text(caps->max_total).text);
    if (recording->changed_git)
        strv_add(notices, "Changes to .git are not saved in the history, and cannot be undone.");
}

void recording_free(struct recording *recording)
{
    LIST_REMOVE(recording, link);
    pathmap_done(&recording->paths);
    free(recording);
}
