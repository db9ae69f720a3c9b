#include "output/sound.h"

bool sound_inspect(const void *bytes, size_t len, struct image_info *ret)
{
    static const struct {
        size_t offset;
        const char *magic;
        struct image_info info;
    } formats[] = {
        { 8, "WAVE", { "audio/wav", ".wav" } },      { 0, "OggS", { "audio/ogg", ".ogg" } },
        { 0, "fLaC", { "audio/flac", ".flac" } },    { 0, "ID3", { "audio/mpeg", ".mp3" } },
        { 0, "\xff\xfb", { "audio/mpeg", ".mp3" } }, { 0, "\xff\xf3", { "audio/mpeg", ".mp3" } },
    };

    ARRAY_FOREACH(format, formats) {
        size_t magic_len = strlen(format->magic);

        if (len > format->offset + magic_len &&
            memcmp((const char *)bytes + format->offset, format->magic, magic_len) == 0) {
            *ret = format->info;
            return true;
        }
    }
    return false;
}
