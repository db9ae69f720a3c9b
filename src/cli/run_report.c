#include "cli/run_report.h"

#include "base/fd.h"
#include "cli/app.h"
#include "cli/cli.h"
#include "output/sound.h"

#include <stdio.h>

/* Returns the path, which the caller frees, or NULL. */
static char *save_image(const struct run *run, const struct image *image, size_t number)
{
    cleanup_free char *path = xasprintf("%s/codecell-%s-%zu%s", env_value("TMPDIR") ?: "/tmp",
                                        run->id, number, image->info.suffix);
    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    int r = fd < 0 ? -errno : write_all(fd, image->bytes.data, image->bytes.len);
    if (r < 0) {
        log_error("cannot save an image as %s: %s", path, strerror(-r));
        return NULL;
    }
    return take_ptr(path);
}

static void save_images(const struct run *run, const cJSON *observation)
{
    int counts[2] = { 0 };

    for (size_t i = 0; i < run->images.count; i++) {
        const struct image *image = &run->images.items[i];
        const cJSON *list = json_get(observation, is_sound(&image->info) ? "audio" : "images");
        cJSON *entry = cJSON_GetArrayItem(list, counts[is_sound(&image->info)]++);
        cleanup_free char *path = image->path || !entry ? NULL : save_image(run, image, i + 1);

        if (path)
            cJSON_AddStringToObject(entry, "path", path);
    }
}

static void print_plainly(const cJSON *observation)
{
    const char *out = json_get_string(observation, "stdout");
    const char *result = json_get_string(observation, "result");
    const cJSON *item;

    fputs(out, stdout);
    if (result)
        printf("%s%s\n", !*out || ends_with(out, "\n") ? "" : "\n", result);
    fflush(stdout);

    fputs(json_get_string(observation, "stderr"), stderr);
    fputs(json_get_string(json_get(observation, "error"), "traceback") ?: "", stderr);
    cJSON_ArrayForEach(item, json_get(observation, "images"))
        if (json_get(item, "path"))
            log_error("image saved as %s", json_get_string(item, "path"));
    cJSON_ArrayForEach(item, json_get(observation, "audio"))
        if (json_get(item, "path"))
            log_error("sound saved as %s", json_get_string(item, "path"));
    cJSON_ArrayForEach(item, json_get(observation, "notices"))
        log_error("%s", item->valuestring);
    if (json_get(observation, "truncated"))
        log_error("output was cut; --max-output allows up to %d characters", OUTPUT_MAX_BUDGET);
}

int run_report(const cJSON *result, const struct run *run, bool as_json)
{
    cJSON *observation = json_get(result, "structuredContent");

    if (!observation) {
        app_log_refusal(result);
        return EXIT_UNABLE;
    }

    save_images(run, observation);
    if (as_json) {
        cleanup_free char *line = json_print(observation);

        puts(line);
    } else {
        print_plainly(observation);
    }

    if (run->status == RUN_TIMEOUT)
        return EXIT_TIMED_OUT;
    /* Code that was stopped may still have exited with 0. */
    return run->status == RUN_OK || run->exit_code > 0 ? run->exit_code : EXIT_FAILURE;
}
