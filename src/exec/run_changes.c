#include "exec/run_changes.h"

#include "base/beneath.h"
#include "base/mentions.h"
#include "base/path.h"
#include "base/utf8.h"

#include <strings.h>

/* A run that writes more images than this is making data, not showing something. */
#define MAX_IMAGE_FILES 3

#define MAX_OTHERS_FILES 1000

void run_changes_begin(struct run_changes *changes, struct context *context, struct branch *branch,
                       const struct run *run)
{
    if (!context->workspace)
        return;

    *changes = (struct run_changes){ .context = context, .run = run, .branch = branch };
    LIST_INSERT_HEAD(&context->open_runs, changes, link);
    if (branch) {
        changes->branch_run = branch_begin_run(branch);
        return;
    }
    changes->net = changes_begin(workspace_tree(context->workspace), context->root);
    if (context->profile->workspace.mode != WORKSPACE_WRITE)
        return;
    changes->workspace_run = workspace_begin_run(context->workspace);
    if (run->kind == RUN_CODE)
        changes->recording = history_begin_run(context->history, run->id, buf_str(&run->code));
}

void run_changes_peek(const struct run_changes *changes, struct run *run)
{
    if (!changes->context)
        return;
    change_list_done(&run->files);
    if (changes->branch)
        branch_list_changes(changes->branch_run, RUN_MAX_FILES, &run->files);
    else
        changes_list(changes->net, RUN_MAX_FILES, &run->files);
}

static void tell_jobs(const struct run_changes *changes, const struct run *run)
{
    struct run_changes *job;

    LIST_FOREACH(job, &changes->context->open_runs, link) {
        if (job->branch != changes->branch || !job->run->left_running_at ||
            job->run->left_running_at > run->started_at)
            continue;
        for (size_t i = 0; i < run->files.count && job->others_files.count < MAX_OTHERS_FILES;
             i++) {
            const struct change *change = &run->files.items[i];

            *pathmap_put(struct change, &job->others_files, change->path) =
                (struct change){ .kind = change->kind, .bytes = change->bytes };
        }
    }
}

/* A guess: nothing tells who wrote a file. */
static bool is_anothers(const struct run_changes *changes, const struct change *change)
{
    const struct change *theirs = pathmap_find(&changes->others_files, change->path);

    return theirs && theirs->bytes == change->bytes &&
           (theirs->kind == CHANGE_DELETED) == (change->kind == CHANGE_DELETED);
}

static void point_out_others_files(const struct run_changes *changes, struct run *run,
                                   bool can_undo)
{
    cleanup_mentions struct mentions paths = { 0 };

    for (size_t i = 0; i < run->files.count; i++)
        if (is_anothers(changes, &run->files.items[i]))
            mention(&paths, run->files.items[i].path, NULL);
    if (paths.count)
        run_notice_loss(
            run,
            "Runs that came and went meanwhile listed these too, and probably wrote them: %s.%s",
            mentions_text(&paths), can_undo ? " Undoing this run takes them back as well." : "");
}

static bool is_named_as_image(const char *path)
{
    static const char *const suffixes[] = { ".png", ".jpg", ".jpeg", ".gif", ".webp" };
    const char *dot = strrchr(path, '.');

    ARRAY_FOREACH(suffix, suffixes)
        if (dot && strcasecmp(dot, *suffix) == 0)
            return true;
    return false;
}

static void show_file(int root, struct run *run, const char *path)
{
    cleanup_buf struct buf bytes = { 0 };
    struct error why;

    int r = sandbox_may_reach(root, path) ? read_file_beneath(root, path, IMAGE_MAX_BYTES, &bytes)
                                          : -EACCES;
    if (r < 0 && r != -EFBIG)
        return;

    cleanup_free char *name = utf8_printable(path);
    r = run_images_add(&run->images, &bytes, name, &why);
    if (r < 0 && r != -EINVAL)
        run_notice(run, "%s is not shown: %s. In Python, display(path) scales an image to fit.",
                   name, why.text);
}

static void show_image_files(const struct run_changes *changes, struct run *run)
{
    struct context *context = changes->context;
    size_t found = 0;

    for (size_t i = 0; i < run->files.count; i++) {
        const struct change *change = &run->files.items[i];

        if (change->kind == CHANGE_DELETED || !is_named_as_image(change->path) ||
            is_anothers(changes, change))
            continue;

        cleanup_free char *absolute = path_join(context->root, change->path);
        if (strv_contains(&run->images.sources, absolute) || context_hides(context, absolute))
            continue;
        if (++found > MAX_IMAGE_FILES) {
            run_notice(run,
                       "Only the first %d image files are shown. In Python, display(path) "
                       "shows any other.",
                       MAX_IMAGE_FILES);
            return;
        }
        show_file(context_root_fd(context, changes->branch), run, change->path);
    }
}

void run_changes_end(struct run_changes *changes, struct run *run)
{
    struct strv *safety = &run->notices.texts[NOTICE_SAFETY];

    if (!changes->context)
        return;
    if (changes->workspace_run)
        workspace_end_run(changes->context->workspace, changes->workspace_run, safety);
    notices_add_all(&run->notices, NOTICE_LOSS, &run->git.warnings);
    notices_add_all(&run->notices, NOTICE_ADVICE, &run->git.advice);
    if (changes->recording && run->git.has_record)
        history_note_git(changes->recording);

    bool can_undo =
        changes->recording && history_end_run(changes->recording, &run->notices.texts[NOTICE_LOSS]);
    run_changes_peek(changes, run);
    if (changes->branch)
        branch_end_run(changes->branch_run, safety);
    else
        changes_free(changes->net);

    const char *shortfall = tree_shortfall(workspace_tree(changes->context->workspace));
    if (shortfall)
        strv_add(safety, shortfall);
    point_out_others_files(changes, run, can_undo);
    /* Those that a checkout writes are not the run's work. */
    if (!pathmap_find(&run->git.moves, "HEAD"))
        show_image_files(changes, run);

    LIST_REMOVE(changes, link);
    tell_jobs(changes, run);
    pathmap_done(&changes->others_files);
    *changes = (struct run_changes){ 0 };
}
