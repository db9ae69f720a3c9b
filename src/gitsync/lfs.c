/* The files of git-lfs, each of which lies at lfs/objects/AA/BB/AABB..., by its SHA-256. */
#include "gitsync/helper.h"

#include <sha2.h>

#define LFS_DIR "lfs/objects"
#define DRAFT "lfs/codecell-draft"
#define MAX_NAMES 100000

static int copy_and_hash(int from, int to, struct git_id *ret)
{
    uint8_t bytes[64 * KIB], digest[GIT_SHA256_LEN];
    SHA2_CTX context;
    ssize_t got;
    int r = 0;

    SHA256Init(&context);
    while (r == 0 && (got = read(from, bytes, sizeof bytes)) > 0) {
        SHA256Update(&context, bytes, got);
        r = write_all(to, bytes, got);
    }
    SHA256Final(digest, &context);
    *ret = git_id_from(digest, sizeof digest);
    return r;
}

static int import_file(struct git_helper *helper, const char *path)
{
    cleanup_fd int from = open_regular_beneath(helper->private.files.common, path);
    cleanup_free char *dir = path_parent(path);
    int real = helper->real.files.common;
    struct git_id id;

    if (from < 0 || faccessat(real, path, F_OK, 0) == 0)
        return 0;
    file_make_dirs(real, "lfs");

    cleanup_fd int to = openat(real, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    int r = to < 0 ? -errno : copy_and_hash(from, to, &id);
    if (r == 0 && !streq(id.text, path_name(path)))
        helper_warn(helper, "The LFS object %.12s does not match its hash, and has been dropped.",
                    path_name(path));
    else if (r == 0 && (r = file_make_dirs(real, dir)) == 0 &&
             renameat(real, DRAFT, real, path) < 0)
        r = -errno;
    unlinkat(real, DRAFT, 0);
    return r < 0 ? fail(&helper->err, -EAGAIN, "cannot store an LFS object: %s", strerror(-r)) : 0;
}

/* `start` is what the names in the directory must begin with. */
static int import_dir(struct git_helper *helper, const char *dir, const char *start)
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
            r = import_dir(helper, path, longer);
        /* git-lfs finds it in the real repository from now on. */
        else if (has_files && after_prefix(name, start) && (r = import_file(helper, path)) == 0)
            file_remove(helper, path);
    }
    return r;
}

int lfs_import(struct git_helper *helper)
{
    return import_dir(helper, LFS_DIR, "");
}
