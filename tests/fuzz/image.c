/* Any bytes are safe to inspect, and an image that passes has a size. */
#include "output/image.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    cleanup_buf struct buf bytes = { 0 };
    struct image_info info;

    buf_add(&bytes, data, len);
    image_drop_damaged_metadata(&bytes);
    if (image_inspect(data, len, &info) || image_inspect(buf_str(&bytes), bytes.len, &info))
        assert(info.width > 0 && info.height > 0 && after_prefix(info.mime_type, "image/"));
    return 0;
}
