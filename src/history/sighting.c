#include "history/sighting.h"

#include "base/fd.h"

#define MAX_CAPTURED 16

int read_small(int fd, const struct stat *st, struct buf *bytes)
{
    int r = read_all(fd, SMALL_FILE, bytes);

    return r < 0 || bytes->len == (size_t)st->st_size ? r : -EAGAIN;
}

static bool capture(struct sighting *sighting, int root)
{
    const char *path = pathmap_path(sighting);

    sighting->status = xnew(struct stat);
    if (!is_file_or_link(sighting->heard.mode))
        return status_beneath(root, path, sighting->status) == 0 &&
               !is_file_or_link(sighting->status->st_mode);
    if (sighting->heard.size > SMALL_FILE)
        return false;

    cleanup_fd int fd = blob_open(root, path, sighting->status);
    return fd >= 0 && read_small(fd, sighting->status, &sighting->bytes) == 0;
}

bool sightings_capture(struct pathmap *sightings, int root, size_t *bytes)
{
    bool all = true;

    if (sightings->count > MAX_CAPTURED)
        return false;
    PATHMAP_FOREACH(struct sighting, sighting, sightings) {
        sighting->is_captured = capture(sighting, root);
        all &= sighting->is_captured;
        *bytes += sighting->bytes.capacity;
    }
    return all;
}

void sightings_done(struct pathmap *sightings)
{
    PATHMAP_FOREACH(struct sighting, sighting, sightings) {
        free(sighting->status);
        buf_done(&sighting->bytes);
    }
    pathmap_done(sightings);
}
