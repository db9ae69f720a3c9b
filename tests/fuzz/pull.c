/* Whatever a guest sends back of its copy, nothing outside the workspace changes, and no protected
 * name appears in it. The input is a series of a mode's index, a path's, and a byte of contents;
 * after a 0xff it is sent as it is. */
#include "replica/transfer.h"

#include "base/fd.h"
#include "base/path.h"

#include <assert.h>

static const mode_t modes[] = {
    0, S_IFREG | 06755, S_IFREG, S_IFDIR | 0755, S_IFDIR, S_IFLNK | 0777
};
static const char *const paths[] = {
    "/w",
    "/w/a",
    "/w/a/b",
    "/w/a/b/c",
    "/w/out",
    "/w/out/canary",
    "/w/.envrc",
    "/w/a/.envrc",
    "/w/a/.git",
    "/w/a/.git/config",
    "/w/../canary",
    "/home/a",
    "/home/a/canary",
    "/canary",
};

static void write_input(struct sync *guest, const uint8_t *data, size_t len)
{
    for (; len >= 3 && *data != 0xff; data += 3, len -= 3) {
        mode_t mode = modes[data[0] % ARRAY_LEN(modes)];

        sync_write(guest, (struct sync_record){ SYNC_PUT, mode, .size = 2 },
                   paths[data[1] % ARRAY_LEN(paths)]);
        if (is_file_or_link(mode))
            fprintf(guest->out, "%s%c", data[2] & 2 ? ".." : "ab", data[2] & 1);
    }
    if (len > 0 && *data == 0xff)
        fwrite(data + 1, 1, len - 1, guest->out);
    sync_write(guest, (struct sync_record){ SYNC_END }, "");
    rewind(guest->out);
}

static void add_place(struct transfer *transfer, struct landing_place *place, const char *dir,
                      const char *path)
{
    cleanup_free char *real = xasprintf("%s%s", dir, path);

    mkdir(real, 0700);
    *place = (struct landing_place){ (char *)path, xasprintf("%s.journal", real), true };
    *pathmap_put(int, &transfer->sync.roots, path) = open(real, O_PATH);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    char dir[] = "/dev/shm/codecell-fuzz-XXXXXX";
    struct transfer transfer = { .max_growth = MIB };
    struct sync guest = { .out = tmpfile() };
    struct rules rules;
    struct stat st;

    assert(mkdtemp(dir));
    cleanup_fd int top = open(dir, O_PATH);
    add_place(&transfer, &transfer.workspace, dir, "/w");
    add_place(&transfer, &transfer.home, dir, "/home");
    assert(symlinkat("..", top, "w/out") == 0);
    rules_init(&rules, &(struct strv){ (char *[]){ ".envrc", NULL }, 1 }, &(struct strv){ 0 },
               &(struct strv){ 0 });
    transfer.rules = rule_snapshot_new(&rules);

    write_input(&guest, data, len);
    transfer.sync.in = guest.out;
    transfer.sync.out = fopen("/dev/null", "w");
    transfer_pull(&transfer);

    for (const char *const *name =
             (const char *[]){ "canary", "w/.envrc", "w/a/.envrc", "w/a/.git", NULL };
         *name; name++)
        assert(fstatat(top, *name, &st, AT_SYMLINK_NOFOLLOW) < 0);
    assert(fstatat(top, "w/a", &st, AT_SYMLINK_NOFOLLOW) < 0 || !(st.st_mode & S_ISUID));

    sync_done(&transfer.sync);
    pathmap_done(&transfer.dirty);
    strv_done(&transfer.left_out);
    strv_done(&transfer.lost);
    free(transfer.workspace.journal_dir);
    free(transfer.home.journal_dir);
    rule_snapshot_unref(transfer.rules);
    rules_done(&rules);
    path_remove_tree(AT_FDCWD, dir);
    return 0;
}
