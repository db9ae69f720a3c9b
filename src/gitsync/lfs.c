/* The files of git-lfs, each of which lies at lfs/objects/AA/BB/AABB..., by its SHA-256. */
#include "gitsync/helper.h"

#include <sha2.h>

#define LFS_DIR "lfs/objects"
#define MAX_NAMES 100000

struct lfs_file {
    int from;
    const char *name;
    uint64_t *room; /* a file with holes takes none in the sandbox */
    const char *flaw;
};

static int copy_and_hash(int to, void *data)
{
    struct lfs_file *file = data;
    uint8_t bytes[64 * KIB], digest[GIT_SHA256_LEN];
    SHA2_CTX context;
    ssize_t got = 0;
    int r = 0;

    SHA256Init(&context);
    while (r == 0 && (got = read(file->from, bytes, MIN(sizeof bytes, *file->room))) > 0) {
        SHA256Update(&context, bytes, got);
        *file->room -= got;
        r = write_all(to, bytes, got);
    }
    SHA256Final(digest, &context);
    if (got < 0)
        return -errno;
    if (r == 0 && !streq(git_id_from(digest, sizeof digest).text, file->name))
        file->flaw = *file->room ? "does not match its hash" : "is over limits.disk";
    return file->flaw ? -EINVAL : r;
}

static int import_file(struct git_helper *helper, const char *path, uint64_t *room)
{
    cleanup_fd int from = open_regular_beneath(helper->private.files.common, path);
    struct lfs_file file = { from, path_name(path), room };

    int r = from < 0 ? 0 : file_add(helper, path, copy_and_hash, &file);
    if (file.flaw)
        helper_warn(helper, "The LFS object %.12s %s, and has been dropped.", file.name, file.flaw);
    return r < 0 && !file.flaw ? -EAGAIN : 0;
}

/* `start` is what the names in the directory must begin with. */
static int import_dir(struct git_helper *helper, const char *dir, const char *start, uint64_t *room)
{
    cleanup_strv struct strv names = { 0 };
    bool has_files = strlen(start) == 4;
    int r = 0;

    list_beneath(helper->private.files.common, dir, MAX_NAMES, &names);
    for (size_t i = 0; r == 0 && i < names.len; i++) {
        const char *name = names.items[i];
        cleanup_free char *path = path_join(dir, name), *longer = xasprintf("%s%s", start, name);

        if (name[strspn(name, HEX_DIGITS)])
            continue;
        if (!has_files && strlen(name) == 2)
            r = import_dir(helper, path, longer, room);
        /* git-lfs finds it in the real repository from now on. */
        else if (has_files && after_prefix(name, start) &&
                 (r = import_file(helper, path, room)) == 0)
            file_remove(&helper->private, path);
    }
    return r;
}

int lfs_import(struct git_helper *helper)
{
    uint64_t room = strtoull(helper_field(helper, FIELD_MAX_DISK), NULL, 10);

    return import_dir(helper, LFS_DIR, "", &room);
}
