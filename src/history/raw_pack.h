/* Writes large files to a pack of git's without compressing them. Through git, which hashes them
 * again and deflates them, that costs several times as much. */
#pragma once

#include "changeset/content.h"

#include <stdatomic.h>

#define RAW_PACK_PREFIX "pack-raw-"
#define RAW_PACK_MAX_FILES 128

struct raw_file {
    int fd; /* the pack's */
    uint64_t size;
    struct oid oid;
    bool is_wanted; /* for the caller to set, once it has its name */

    uint64_t stored_size;
    uint32_t crc, offset;
};

struct raw_pack;

/* `repository` is a directory. With `yields` the work is done at idle priority, and a step fails
 * with -ECANCELED once that is true, or with -ETIMEDOUT if the machine stays busy. After a failure
 * the pack can only be freed. */
struct raw_pack *raw_pack_new(int repository, const atomic_bool *yields);
void raw_pack_free(struct raw_pack *pack);

/* Takes over the descriptor. */
struct raw_file *raw_pack_add(struct raw_pack *pack, int fd, uint64_t size);
bool raw_pack_is_full(const struct raw_pack *pack);

/* Copies each file, and gives it its name. */
int raw_pack_read(struct raw_pack *pack);

/* Puts the pack of those that are wanted in place, and on the disk. A large one gets a .keep file,
 * so that git does not copy it whenever it repacks. */
int raw_pack_write(struct raw_pack *pack);

/* Whether all is still wanted in the pack that has the file `keep` in `dir`. */
bool raw_pack_has_only(int dir, const char *keep,
                       bool (*is_wanted)(void *data, const struct oid *oid), void *data);
