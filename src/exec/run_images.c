#include "exec/run_images.h"

#include "output/sound.h"
#include "protocol/frame.h"

#include <errno.h>
#include <limits.h>

#define MAX_SOURCES 64

void run_images_forget(struct run_images *images)
{
    for (size_t i = 0; i < images->count; i++)
        buf_done(&images->items[i].bytes);
    buf_done(&images->incoming);
    strv_done(&images->sources);
    images->bytes = 0;
}

void run_images_done(struct run_images *images)
{
    run_images_forget(images);
    for (size_t i = 0; i < images->count; i++)
        free(images->items[i].path);
    free(images->items);
}

static bool holds(const struct run_images *images, const struct buf *bytes)
{
    for (size_t i = 0; i < images->count; i++) {
        const struct buf *held = &images->items[i].bytes;

        if (held->len == bytes->len && memcmp(held->data, bytes->data, held->len) == 0)
            return true;
    }
    return false;
}

int run_images_add(struct run_images *images, struct buf *bytes, const char *path,
                   struct error *err)
{
    struct image_info info;

    if (bytes->len > IMAGE_MAX_BYTES)
        return fail(err, -EFBIG, "it is over %s", size_text(IMAGE_MAX_BYTES).text);
    image_drop_damaged_metadata(bytes);
    if (!image_inspect(buf_str(bytes), bytes->len, &info) &&
        (path || !sound_inspect(buf_str(bytes), bytes->len, &info)))
        return fail(err, -EINVAL, "it is not a whole PNG, JPEG, GIF or WebP file");
    if (MAX(info.width, info.height) > IMAGE_MAX_SIDE)
        return fail(err, -EFBIG, "it is over %d pixels a side", IMAGE_MAX_SIDE);
    if (holds(images, bytes))
        return 0;
    if (images->count == GUEST_MAX_IMAGES || images->bytes + bytes->len > RUN_MAX_IMAGE_BYTES)
        return fail(err, -ENOSPC, "a run shows at most %d images and %s in all", GUEST_MAX_IMAGES,
                    size_text(RUN_MAX_IMAGE_BYTES).text);

    images->items = xreallocarray(images->items, images->count + 1, sizeof *images->items);
    images->items[images->count++] = (struct image){ *bytes, info, xstrdup_or_null(path) };
    images->bytes += bytes->len;
    *bytes = (struct buf){ 0 };
    return 0;
}

void run_images_add_piece(struct run_images *images, const char *bytes, size_t len)
{
    /* One byte too many is enough for run_images_add() to refuse it. */
    buf_add(&images->incoming, bytes, MIN(len, IMAGE_MAX_BYTES + 1 - images->incoming.len));
}

int run_images_end_piecewise(struct run_images *images, const char *sources, size_t len,
                             struct error *err)
{
    int r = run_images_add(images, &images->incoming, NULL, err);

    buf_done(&images->incoming);
    for (size_t at = 0; r == 0 && at < len && images->sources.len < MAX_SOURCES;) {
        size_t path_len = strnlen(sources + at, len - at);

        strv_push(&images->sources, xstrndup(sources + at, MIN(path_len, PATH_MAX)));
        at += path_len + 1;
    }
    return r;
}
