#include "tools/observation_text.h"

#include "base/buf.h"
#include "base/path.h"
#include "exec/run.h"

static double number(const cJSON *object, const char *name)
{
    return cJSON_GetNumberValue(json_get(object, name));
}

/* Every short field, as name=value on one line. */
static void add_summary(struct buf *text, const cJSON *observation)
{
    const cJSON *field;
    enum stream stream;

    cJSON_ArrayForEach(field, observation) {
        const char *gap = text->len ? " " : "";

        if (streq(field->string, "peak_memory_bytes"))
            buf_printf(text, " peak_memory=%s", size_text((uint64_t)field->valuedouble).text);
        else if (cJSON_IsNumber(field))
            buf_printf(text, "%s%s=%.15g", gap, field->string, field->valuedouble);
        else if (cJSON_IsTrue(field))
            buf_printf(text, "%s%s", gap, field->string);
        else if (cJSON_IsString(field) && !stream_by_name(field->string, &stream))
            buf_printf(text, "%s%s=%s", gap, field->string, field->valuestring);
    }
    buf_add_char(text, '\n');
}

static void add_stream(struct buf *text, const cJSON *observation, const char *name,
                       const char *contents)
{
    const cJSON *cut = json_get(json_get(observation, "truncated"), name);

    if (!cut && (!contents || !*contents))
        return;
    buf_printf(text, "[%s", name);
    if (cut)
        buf_printf(text, ", cut from %.0f lines, %.0f bytes", number(cut, "total_lines"),
                   number(cut, "total_bytes"));
    buf_printf(text, "]\n%s%s", contents, !*contents || ends_with(contents, "\n") ? "" : "\n");
}

static void add_error(struct buf *text, const cJSON *observation, const cJSON *error)
{
    const char *type = json_get_string(error, "type"),
               *traceback = json_get_string(error, "traceback");

    add_stream(text, observation, "traceback", traceback);
    /* A traceback ends with the same words, unless it was cut. */
    if (!strstr(traceback, type))
        buf_printf(text, "[error]\n%s: %s\n", type, json_get_string(error, "message"));
}

static void add_file(struct buf *text, const cJSON *file)
{
    buf_printf(text, "%s %s", json_get_string(file, "change"), json_get_string(file, "path"));
    if (json_get(file, "bytes"))
        buf_printf(text, " (%s)", size_text((uint64_t)number(file, "bytes")).text);
}

static bool is_folded(const cJSON *observation, const cJSON *file)
{
    const cJSON *fold;

    cJSON_ArrayForEach(fold, json_get(observation, "folded"))
        if (path_within(json_get_string(file, "path"), json_get_string(fold, "path")))
            return true;
    return false;
}

static void add_fold(struct buf *text, const cJSON *fold)
{
    const char *gap = "/:";
    const cJSON *count;

    buf_add_str(text, json_get_string(fold, "path"));
    cJSON_ArrayForEach(count, fold) {
        if (cJSON_IsNumber(count) && count->valuedouble > 0) {
            buf_printf(text, "%s %.0f %s", gap, count->valuedouble, count->string);
            gap = ",";
        }
    }
}

/* A directory's one line stands for its files, which the structured form lists too. */
static void add_files(struct buf *text, const cJSON *observation, size_t plain_count)
{
    const cJSON *files = json_get(observation, "files"), *folds = json_get(observation, "folded"),
                *item;
    size_t index = 0;

    if (files || folds)
        buf_add_str(text, "[files]\n");
    cJSON_ArrayForEach(item, files) {
        if (index++ < plain_count || !is_folded(observation, item)) {
            add_file(text, item);
            buf_add_char(text, '\n');
        }
    }
    cJSON_ArrayForEach(item, folds) {
        add_fold(text, item);
        buf_add_char(text, '\n');
    }
}

static void add_image(struct buf *text, const cJSON *image)
{
    buf_printf(text, "%s %.0fx%.0f",
               json_get_string(image, "path") ?: json_get_string(image, "mime_type"),
               number(image, "width"), number(image, "height"));
}

static void add_sound(struct buf *text, const cJSON *sound)
{
    buf_printf(text, "%s (%s)", json_get_string(sound, "mime_type"),
               size_text((uint64_t)number(sound, "bytes")).text);
}

static void add_move(struct buf *text, const cJSON *move)
{
    const char *branch = json_get_string(move, "branch");

    buf_printf(text, "%s %.12s -> %.12s", json_get_string(move, "ref"),
               json_get_string(move, "old") ?: "none", json_get_string(move, "new") ?: "none");
    if (branch)
        buf_printf(text, " (on %s)", branch);
}

static void add_notice(struct buf *text, const cJSON *notice)
{
    buf_add_str(text, notice->valuestring);
}

static void add_list(struct buf *text, const cJSON *observation, const char *name,
                     void (*add_item)(struct buf *text, const cJSON *item))
{
    const cJSON *list = json_get(observation, name), *item;

    if (list)
        buf_printf(text, "[%s]\n", name);
    cJSON_ArrayForEach(item, list) {
        add_item(text, item);
        buf_add_char(text, '\n');
    }
}

char *observation_text(const cJSON *observation, size_t plain_count)
{
    const cJSON *error = json_get(observation, "error");
    struct buf text = { 0 };

    add_summary(&text, observation);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const char *name = stream_name(stream);

        if (json_get(observation, name))
            add_stream(&text, observation, name, json_get_string(observation, name));
    }
    if (error)
        add_error(&text, observation, error);
    add_files(&text, observation, plain_count);
    add_list(&text, observation, "git", add_move);
    add_list(&text, observation, "images", add_image);
    add_list(&text, observation, "audio", add_sound);
    add_list(&text, observation, "notices", add_notice);
    buf_set_len(&text, text.len - 1);
    return buf_take(&text);
}
