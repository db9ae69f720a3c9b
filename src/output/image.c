/* A broken image can make a model's API refuse the whole conversation, so each format is walked to
 * its end marker. The compressed pixels are not decoded. */
#include "output/image.h"

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

struct image_reader {
    const uint8_t *at, *end;
};

/* The next `len` bytes, or NULL if there are fewer. */
static const uint8_t *take(struct image_reader *reader, size_t len)
{
    if (len > (size_t)(reader->end - reader->at))
        return NULL;
    reader->at += len;
    return reader->at - len;
}

static bool is(const uint8_t *bytes, const char *text)
{
    return bytes && memcmp(bytes, text, strlen(text)) == 0;
}

static uint32_t big_endian(const uint8_t *bytes, size_t len)
{
    uint32_t value = 0;

    for (size_t i = 0; i < len; i++)
        value = value << 8 | bytes[i];
    return value;
}

static uint32_t little_endian(const uint8_t *bytes, size_t len)
{
    uint32_t value = 0;

    while (len-- > 0)
        value = value << 8 | bytes[len];
    return value;
}

static uint32_t png_crc(const uint8_t *bytes, size_t len)
{
    static uint32_t table[256];
    uint32_t crc = UINT32_MAX;

    for (uint32_t byte = 1; !table[255]; byte++) {
        uint32_t entry = byte;

        for (int bit = 0; bit < 8; bit++)
            entry = entry >> 1 ^ (entry & 1 ? 0xedb88320 : 0);
        table[byte] = entry;
    }
    for (size_t i = 0; i < len; i++)
        crc = table[(crc ^ bytes[i]) & 0xff] ^ crc >> 8;
    return ~crc;
}

static bool walk_png(struct image_reader reader, struct image_info *info)
{
    bool has_pixels = false;

    if (!is(take(&reader, 8), PNG_SIGNATURE))
        return false;
    for (bool first = true;; first = false) {
        const uint8_t *header = take(&reader, 8);
        if (!header)
            return false;

        size_t len = big_endian(header, 4);
        const uint8_t *type = header + 4, *data = take(&reader, len), *crc = take(&reader, 4);
        if (!data || !crc || big_endian(crc, 4) != png_crc(type, 4 + len))
            return false;
        if (first != is(type, "IHDR") || (first && len != 13))
            return false;
        if (first) {
            info->width = big_endian(data, 4);
            info->height = big_endian(data + 4, 4);
        }
        has_pixels |= is(type, "IDAT") && len > 0;
        if (is(type, "IEND"))
            return has_pixels;
    }
}

void image_drop_damaged_metadata(struct buf *bytes)
{
    struct image_reader reader = { (uint8_t *)buf_str(bytes),
                                   (uint8_t *)buf_str(bytes) + bytes->len };
    size_t kept = strlen(PNG_SIGNATURE);

    if (!is(take(&reader, kept), PNG_SIGNATURE))
        return;
    for (const uint8_t *header; (header = take(&reader, 8));) {
        size_t len = big_endian(header, 4);
        const uint8_t *crc = take(&reader, len) ? take(&reader, 4) : NULL;

        if (!crc)
            break;
        /* A lower-case letter begins the name of a chunk that a decoder can do without. */
        if (header[4] & 0x20 && big_endian(crc, 4) != png_crc(header + 4, 4 + len))
            continue;
        memmove(bytes->data + kept, header, reader.at - header);
        kept += reader.at - header;
    }
    buf_set_len(bytes, kept);
}

enum {
    JPEG_BASELINE = 0xc0,
    JPEG_PROGRESSIVE = 0xc2,
    JPEG_FIRST_RESTART = 0xd0,
    JPEG_LAST_RESTART = 0xd7,
    JPEG_END = 0xd9,
    JPEG_SCAN = 0xda,
};

/* Passes over coded data and padding to the next marker that is not a restart. -1 at the end. */
static int next_jpeg_marker(struct image_reader *reader)
{
    for (;;) {
        const uint8_t *lead = memchr(reader->at, 0xff, reader->end - reader->at);

        if (!lead || reader->end - lead < 2)
            return -1;
        uint8_t code = lead[1];
        reader->at = lead + (code == 0xff ? 1 : 2);
        if (code != 0 && code != 0xff && (code < JPEG_FIRST_RESTART || code > JPEG_LAST_RESTART))
            return code;
    }
}

static bool walk_jpeg(struct image_reader reader, struct image_info *info)
{
    bool has_pixels = false;

    if (!is(take(&reader, 2), "\xff\xd8"))
        return false;
    for (int marker; (marker = next_jpeg_marker(&reader)) != JPEG_END;) {
        const uint8_t *header = marker < 0 ? NULL : take(&reader, 2);
        size_t len = header ? big_endian(header, 2) : 0;
        const uint8_t *data = len < 2 ? NULL : take(&reader, len - 2);

        if (!data)
            return false;
        /* Few decoders know the other kinds of frame, which thus end up without a size. */
        if (marker >= JPEG_BASELINE && marker <= JPEG_PROGRESSIVE) {
            if (len < 8 || info->width)
                return false;
            info->height = big_endian(data + 1, 2);
            info->width = big_endian(data + 3, 2);
        }
        has_pixels |= marker == JPEG_SCAN && info->width;
    }
    return has_pixels;
}

static bool skip_gif_palette(struct image_reader *reader, uint8_t flags)
{
    return !(flags & 0x80) || take(reader, (size_t)6 << (flags & 7));
}

static bool skip_gif_blocks(struct image_reader *reader)
{
    for (const uint8_t *len; (len = take(reader, 1)) && take(reader, *len);)
        if (*len == 0)
            return true;
    return false;
}

static bool walk_gif(struct image_reader reader, struct image_info *info)
{
    const uint8_t *header = take(&reader, 13);
    bool has_pixels = false;

    if ((!is(header, "GIF87a") && !is(header, "GIF89a")) || !skip_gif_palette(&reader, header[10]))
        return false;
    info->width = little_endian(header + 6, 2);
    info->height = little_endian(header + 8, 2);

    for (const uint8_t *kind; !is(kind = take(&reader, 1), ";");) {
        if (is(kind, ",")) {
            const uint8_t *frame = take(&reader, 9);

            if (!frame || !skip_gif_palette(&reader, frame[8]))
                return false;
            has_pixels = true;
        } else if (!is(kind, "!")) {
            return false;
        }
        /* A frame's code size or an extension's label comes before the blocks. */
        if (!take(&reader, 1) || !skip_gif_blocks(&reader))
            return false;
    }
    return has_pixels;
}

static void read_webp_size(const uint8_t *type, const uint8_t *data, size_t len,
                           struct image_info *info)
{
    if (is(type, "VP8X") && len >= 10) {
        info->width = little_endian(data + 4, 3) + 1;
        info->height = little_endian(data + 7, 3) + 1;
    } else if (is(type, "VP8L") && len >= 5 && data[0] == 0x2f) {
        info->width = (little_endian(data + 1, 4) & 0x3fff) + 1;
        info->height = (little_endian(data + 1, 4) >> 14 & 0x3fff) + 1;
    } else if (is(type, "VP8 ") && len >= 10 && is(data + 3, "\x9d\x01\x2a")) {
        info->width = little_endian(data + 6, 2) & 0x3fff;
        info->height = little_endian(data + 8, 2) & 0x3fff;
    }
}

static bool walk_webp(struct image_reader file, struct image_info *info)
{
    const uint8_t *riff = take(&file, 8);
    const uint8_t *body = is(riff, "RIFF") ? take(&file, little_endian(riff + 4, 4)) : NULL;
    struct image_reader reader = { body, file.at };
    bool has_pixels = false;

    if (!body || !is(take(&reader, 4), "WEBP"))
        return false;
    for (bool first = true; reader.at < reader.end; first = false) {
        const uint8_t *header = take(&reader, 8);
        size_t len = header ? little_endian(header + 4, 4) : 0;
        const uint8_t *data = take(&reader, len);

        if (!header || !data || !take(&reader, len % 2))
            return false;
        if (first)
            read_webp_size(header, data, len, info);
        has_pixels |= is(header, "VP8 ") || is(header, "VP8L") || is(header, "ANMF");
    }
    return has_pixels;
}

bool image_inspect(const void *bytes, size_t len, struct image_info *ret)
{
    static const struct {
        const char *mime_type, *suffix;
        bool (*walk)(struct image_reader reader, struct image_info *info);
    } formats[] = {
        { "image/png", ".png", walk_png },
        { "image/jpeg", ".jpg", walk_jpeg },
        { "image/gif", ".gif", walk_gif },
        { "image/webp", ".webp", walk_webp },
    };

    if (len == 0)
        return false;
    ARRAY_FOREACH(format, formats) {
        struct image_reader reader = { bytes, (const uint8_t *)bytes + len };
        struct image_info info = { format->mime_type, format->suffix };

        if (format->walk(reader, &info) && info.width > 0 && info.height > 0) {
            *ret = info;
            return true;
        }
    }
    return false;
}
