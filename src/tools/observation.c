#include "tools/observation.h"

#include "base/utf8.h"
#include "output/sound.h"
#include "tools/hints.h"
#include "tools/observation_fit.h"
#include "tools/observation_text.h"
#include "tools/reply.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Claude Code cuts the middle out of an error past 11,000 characters, where the cause often is. */
#define FAILURE_MAX_CHARS 10000
#define MAX_MESSAGE_CHARS 1000
#define MAX_TYPE_CHARS 100
#define MAX_GIT_CHARS 3000
/* What a page's status line and notice take. */
#define PAGE_OVERHEAD_CHARS 400

static bool has_failed(const struct run *run)
{
    return run->status != RUN_OK && run->status != RUN_RUNNING;
}

static size_t budget_of(const struct toolbox *toolbox, size_t max_output, bool for_failure)
{
    size_t usual = toolbox->profile->output.max_chars;
    size_t budget = max_output    ? MIN(max_output, OUTPUT_MAX_BUDGET)
                    : for_failure ? MIN(usual, FAILURE_MAX_CHARS)
                                  : usual;

    return MIN(budget, toolbox->options.client.max_output ?: SIZE_MAX);
}

static void add_milliseconds(cJSON *observation, const char *name, double ms)
{
    cJSON_AddNumberToObject(observation, name, ms < 100 ? round(ms * 10) / 10 : round(ms));
}

/* The fields that every observation has, with its streams still empty. */
static cJSON *outline(const struct run *run)
{
    cJSON *observation = cJSON_CreateObject();

    cJSON_AddStringToObject(observation, "status", run_status_name(run->status));
    if (run->exit_code >= 0)
        cJSON_AddNumberToObject(observation, "exit_code", run->exit_code);
    cJSON_AddStringToObject(observation, "stdout", "");
    cJSON_AddStringToObject(observation, "stderr", "");
    add_milliseconds(observation, "wall_ms", run_wall_ms(run));
    cJSON_AddStringToObject(observation, "run", run->id);
    if (run->session)
        cJSON_AddStringToObject(observation, "session", run->session);
    if (run->branch)
        cJSON_AddStringToObject(observation, "branch", run->branch);
    return observation;
}

static void add_circumstances(cJSON *observation, const struct toolbox *toolbox,
                              const struct run *run, const struct view *view)
{
    const struct run *ahead = engine_run_ahead(toolbox->engine, run);

    if (run->status != RUN_RUNNING && run->usage.peak_memory_bytes) {
        add_milliseconds(observation, "cpu_ms", run->usage.cpu_ms);
        cJSON_AddNumberToObject(observation, "peak_memory_bytes",
                                (double)run->usage.peak_memory_bytes);
    }
    if (run->new_session)
        cJSON_AddTrueToObject(observation, "new_session");
    if (run->state_lost)
        cJSON_AddTrueToObject(observation, "state_lost");
    if (ahead)
        cJSON_AddStringToObject(observation, "queued_behind", ahead->id);
    if (view->wants_cursor || run->status == RUN_RUNNING ||
        (run->session && run->usage.processes_left)) {
        struct run_cursor at = run_cursor(run);
        cleanup_free char *cursor =
            xasprintf("%" PRIu64 "-%" PRIu64 "-%zu", at.out, at.err, at.images);

        cJSON_AddStringToObject(observation, "cursor", cursor);
    }
}

bool observation_parse_cursor(const char *text, struct run_cursor *ret)
{
    int end = 0;

    *ret = (struct run_cursor){ 0 };
    return streq(text, "0") || (sscanf(text, "%" SCNu64 "-%" SCNu64 "-%zu%n", &ret->out, &ret->err,
                                       &ret->images, &end) == 3 &&
                                !text[end]);
}

static void add_fitted(cJSON *object, const char *name, const struct buf *raw, size_t budget)
{
    cleanup_buf struct buf text = { 0 };

    output_fit_text(buf_str(raw), raw->len, budget, &text);
    cJSON_AddStringToObject(object, name, buf_str(&text));
}

static void add_error(cJSON *observation, const struct run *run, size_t budget)
{
    if (!run->error_type.len)
        return;

    cJSON *error = cJSON_AddObjectToObject(observation, "error");
    add_fitted(error, "type", &run->error_type, MAX_TYPE_CHARS);
    add_fitted(error, "message", &run->error_message, MIN(budget, MAX_MESSAGE_CHARS));
    cJSON_AddStringToObject(error, "traceback", "");
}

static void add_files(cJSON *observation, const struct change_list *changes, size_t budget)
{
    static const size_t entry_chars = sizeof "{'path':'','change':'modified','bytes':1000},";
    size_t shown = 0;

    for (cJSON *files = NULL; shown < changes->count; shown++) {
        const struct change *change = &changes->items[shown];
        cleanup_free char *path = utf8_printable(change->path);

        if (strlen(path) + entry_chars > budget)
            break;
        budget -= strlen(path) + entry_chars;

        cJSON *file = cJSON_CreateObject();
        cJSON_AddStringToObject(file, "path", path);
        cJSON_AddStringToObject(file, "change", change_kind_name(change->kind));
        if (change->kind != CHANGE_DELETED)
            cJSON_AddNumberToObject(file, "bytes", (double)change->bytes);
        files = files ?: cJSON_AddArrayToObject(observation, "files");
        cJSON_AddItemToArray(files, file);
    }

    size_t omitted = changes->omitted + changes->count - shown;
    if (omitted)
        cJSON_AddNumberToObject(observation, "files_omitted", (double)omitted);
}

static void add_folds(cJSON *observation, const struct pathmap *folds, size_t budget)
{
    static const size_t entry_chars =
        sizeof "{'path':'','created':100,'modified':100,'deleted':100},";
    cJSON *list = NULL;

    PATHMAP_FOREACH(struct fold, fold, folds) {
        cleanup_free char *path = utf8_printable(pathmap_path(fold));

        if (strlen(path) + entry_chars > budget)
            continue;
        budget -= strlen(path) + entry_chars;

        cJSON *entry = cJSON_CreateObject();
        cJSON_AddStringToObject(entry, "path", path);
        for (enum change_kind kind = 0; kind < ARRAY_LEN(fold->counts); kind++)
            cJSON_AddNumberToObject(entry, change_kind_name(kind), (double)fold->counts[kind]);
        list = list ?: cJSON_AddArrayToObject(observation, "folded");
        cJSON_AddItemToArray(list, entry);
    }
}

static void add_git(cJSON *observation, const struct gitsync_report *report, size_t budget)
{
    static const size_t entry_chars = sizeof "{'ref':'','old':'','new':'','branch':''},";
    size_t omitted = report->omitted;
    cJSON *list = NULL;

    PATHMAP_FOREACH(const struct git_change, move, &report->moves) {
        const char *branch = streq(pathmap_path(move), "HEAD") ? report->branch : NULL;
        cleanup_free char *name = utf8_printable(pathmap_path(move));
        cleanup_free char *target = utf8_printable(branch ?: "");
        size_t chars = entry_chars + strlen(name) + strlen(move->old ?: "") +
                       strlen(move->new ?: "") + strlen(target);

        omitted += chars > budget;
        if (chars > budget)
            continue;
        budget -= chars;

        cJSON *entry = cJSON_CreateObject();
        cJSON_AddStringToObject(entry, "ref", name);
        cJSON_AddItemToObject(entry, "old",
                              move->old ? cJSON_CreateString(move->old) : cJSON_CreateNull());
        cJSON_AddItemToObject(entry, "new",
                              move->new ? cJSON_CreateString(move->new) : cJSON_CreateNull());
        if (branch)
            cJSON_AddStringToObject(entry, "branch", target);
        list = list ?: cJSON_AddArrayToObject(observation, "git");
        cJSON_AddItemToArray(list, entry);
    }
    if (omitted)
        cJSON_AddNumberToObject(observation, "git_omitted", (double)omitted);
}

static void add_images(cJSON *observation, const struct run *run, size_t first,
                       struct strv *notices)
{
    for (size_t i = first; i < run->images.count; i++) {
        const struct image *image = &run->images.items[i];

        if (!image->bytes.len) {
            strv_add_once(notices, "This run's images have been dropped to save memory.");
            continue;
        }
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddStringToObject(entry, "mime_type", image->info.mime_type);
        if (is_sound(&image->info)) {
            cJSON_AddNumberToObject(entry, "bytes", (double)image->bytes.len);
        } else {
            cJSON_AddNumberToObject(entry, "width", image->info.width);
            cJSON_AddNumberToObject(entry, "height", image->info.height);
        }
        if (image->path)
            cJSON_AddStringToObject(entry, "path", image->path);

        const char *list = is_sound(&image->info) ? "audio" : "images";
        cJSON_AddItemToArray(
            json_get(observation, list) ?: cJSON_AddArrayToObject(observation, list), entry);
    }
}

/* The first `vital` are shown whatever the budget. */
static void add_notices(cJSON *observation, const struct strv *notices, size_t vital,
                        size_t omitted, size_t budget)
{
    cJSON *list = NULL;

    for (size_t i = 0; i < notices->len; i++) {
        const char *notice = notices->items[i];

        if (i >= vital && strlen(notice) > budget) {
            omitted++;
            continue;
        }
        budget -= MIN(strlen(notice), budget);
        list = list ?: cJSON_AddArrayToObject(observation, "notices");
        cJSON_AddItemToArray(list, cJSON_CreateString(notice));
    }
    if (omitted)
        cJSON_AddNumberToObject(observation, "notices_omitted", (double)omitted);
}

static cJSON *in_both_forms(const struct toolbox *toolbox, const struct run *run,
                            cJSON *observation, bool is_error)
{
    size_t plain_count = 0;

    while (plain_count < run->files.count && !run->files.items[plain_count].is_minor)
        plain_count++;

    cleanup_free char *text = observation_text(observation, plain_count);

    return result_new(toolbox, text, observation, is_error);
}

cJSON *observation_result(struct toolbox *toolbox, struct run *run, const struct view *view)
{
    size_t budget = budget_of(toolbox, view->max_output, has_failed(run));
    cleanup_strv struct strv notices = { 0 };
    cJSON *observation = outline(run);

    if (run->status == RUN_RUNNING)
        engine_peek_run(run);

    size_t vital = notices_list(&run->notices, &notices);
    hints_add(toolbox, run, &notices);

    add_circumstances(observation, toolbox, run, view);
    add_error(observation, run, budget / 8);
    add_images(observation, run, view->since.images, &notices);

    struct demand demand = demand_of(run, &view->since, budget);
    if (notices.len)
        add_notices(observation, &notices, vital, run->notices.omitted,
                    fit_list(observation, &demand, budget));
    if (run->git.moves.count)
        add_git(observation, &run->git,
                MIN(fit_list(observation, &demand, budget) / 2, MAX_GIT_CHARS));
    if (run->files.folds.count)
        add_folds(observation, &run->files.folds, fit_list(observation, &demand, budget) / 2);
    if (run->files.count)
        add_files(observation, &run->files, fit_list(observation, &demand, budget));
    fit_streams(observation, toolbox, run, &demand, budget);

    bool is_error = view->owns_run && has_failed(run) && !toolbox->options.client.garbles_errors;
    cJSON *result = in_both_forms(toolbox, run, observation, is_error);
    for (size_t i = view->since.images; i < run->images.count; i++)
        if (run->images.items[i].bytes.len)
            result_add_image(result, &run->images.items[i]);
    run->delivered = run_cursor(run);
    return result;
}

size_t observation_page_budget(const struct toolbox *toolbox, size_t max_output)
{
    size_t budget = budget_of(toolbox, max_output, false);

    return budget - MIN(PAGE_OVERHEAD_CHARS, budget / 2);
}

cJSON *observation_page_result(const struct toolbox *toolbox, const struct run *run,
                               enum stream stream, const struct page *page)
{
    cJSON *observation = outline(run);

    json_set_string(observation, stream_name(stream), buf_str(&page->text));
    if (page->next_line)
        cJSON_AddNumberToObject(observation, "next_line", (double)page->next_line);
    if (page->notice)
        cJSON_AddItemToArray(cJSON_AddArrayToObject(observation, "notices"),
                             cJSON_CreateString(page->notice));
    return in_both_forms(toolbox, run, observation, false);
}
