/* Recognises sound files by how they begin. */
#pragma once

#include "output/image.h"

/* True for WAV, MP3, Ogg or FLAC. Its width and height are 0. */
bool sound_inspect(const void *bytes, size_t len, struct image_info *ret);

static inline bool is_sound(const struct image_info *info)
{
    return info->width == 0;
}
