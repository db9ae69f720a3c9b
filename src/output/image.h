/* Recognises the image formats that clients show, from bytes that cannot be trusted. */
#pragma once

#include "base/buf.h"

/* What every client and model accepts: larger images are scaled down, or refused. */
#define IMAGE_MAX_SIDE 2000
#define IMAGE_MAX_BYTES (3 * MIB)

struct image_info {
    const char *mime_type; /* static */
    const char *suffix;    /* static, with its dot */
    uint32_t width, height;
};

/* True for a PNG, JPEG, GIF or WebP whose structure is whole. */
bool image_inspect(const void *bytes, size_t len, struct image_info *ret);

/* Browsers skip a PNG's optional chunk whose checksum is wrong, but stricter decoders stop there.
 */
void image_drop_damaged_metadata(struct buf *bytes);
