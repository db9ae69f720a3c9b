/* What a hostile guest can send back. */
#include "replica/transfer.h"

#include "base/fd.h"
#include "base/path.h"
#include "support/scratch.h"
#include "support/text.h"

#include <sys/socket.h>

static struct transfer transfer;
static struct sync guest;

static const char *in_root(const char *name)
{
    return scratch_path(fmt("root/%s", name));
}

static void add_place(struct landing_place *place, const char *path, const char *name)
{
    path_make_dirs(scratch_path(name));
    *place = (struct landing_place){ xstrdup(path), xstrdup(scratch_path(fmt("%s.journal", name))),
                                     true };
    *pathmap_put(int, &transfer.sync.roots, path) = open(scratch_path(name), O_PATH);
}

static void set_up(void)
{
    struct rules rules;
    int pair[2];

    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    cr_assert(sync_open(&transfer.sync, pair[0]) == 0 && sync_open(&guest, pair[1]) == 0);
    rules_init(&rules, &(struct strv){ 0 }, &(struct strv){ 0 }, &(struct strv){ 0 });
    transfer.rules = rule_snapshot_new(&rules);
    rules_done(&rules);
    transfer.sync.view_of = transfer_view_of;
    transfer.max_growth = 100;
    add_place(&transfer.workspace, "/w", "root");
    add_place(&transfer.home, "/home", "home");
}

TestSuite(pull, .init = set_up, .timeout = 120);

static void put(const char *path, mode_t mode, const char *bytes)
{
    sync_write(&guest, (struct sync_record){ SYNC_PUT, mode, .size = strlen(bytes), 1000000000 },
               path);
    if (is_file_or_link(mode))
        fprintf(guest.out, "%s\1", bytes);
}

static void end_answer(void)
{
    sync_write(&guest, (struct sync_record){ SYNC_END }, "");
    fflush(guest.out);
}

static int pull(void)
{
    end_answer();
    transfer_pull(&transfer);
    return transfer.status;
}

static void push(void)
{
    end_answer();
    transfer_push(&transfer);
    cr_assert_eq(transfer.status, 0);
}

Test(pull, files_land_with_their_times_and_without_a_setuid_bit)
{
    struct stat st;

    put("/w/d", S_IFDIR | 0755, "");
    put("/w/d/f", S_IFREG | 06755, "text");
    put("/home/.bashrc", S_IFREG | 0644, "own");
    cr_assert_eq(pull(), 0);
    expect_text(get_file(in_root("d/f")), "text");
    expect_text(get_file(scratch_path("home/.bashrc")), "own");
    cr_assert_eq(stat(in_root("d/f"), &st), 0);
    cr_expect(st.st_mode == (S_IFREG | 0755) && st.st_mtime == 1);
    cr_expect_eq(transfer.dirty.count, 0);
}

Test(pull, no_path_leads_out_of_the_workspace)
{
    put_file(scratch_path("outside/canary"), "canary");
    cr_assert_eq(symlink("../outside", in_root("old")), 0);
    push();

    const char *before = fingerprint_of(scratch_path("outside"));
    put("/w/new", S_IFLNK | 0777, "../outside");
    put("/w/new/canary", S_IFREG | 0644, "x");
    put("/w/old/canary", S_IFREG | 0644, "x");
    put("/w/old/dir/made", S_IFREG | 0644, "x");
    put(scratch_path("outside/made"), S_IFREG | 0644, "x");
    cr_expect_eq(pull(), 0);
    put("/w/../outside/made", S_IFREG | 0644, "x");
    cr_expect_eq(pull(), -EPIPE);
    expect_text(fingerprint_of(scratch_path("outside")), before);
}

Test(pull, a_file_that_was_never_sent_cannot_be_removed_or_replaced)
{
    push();
    put_file(in_root("a"), "mine");
    put_file(in_root("d/b"), "mine");

    const char *before = fingerprint_of(in_root(""));
    put("/w/a", S_IFREG | 0644, "theirs");
    put("/w/d", 0, "");
    put("/w/d/b", 0, "");
    cr_expect_eq(pull(), 0);
    expect_text(fingerprint_of(in_root("")), before);
    expect_contains(joined(&transfer.lost, " "), "changed outside this sandbox");
}

Test(pull, a_device_is_refused)
{
    put("/w/null", S_IFCHR | 0666, "");
    cr_expect_eq(pull(), -EPIPE);
    cr_expect_not(exists(in_root("null")));
}

Test(pull, nothing_lands_past_the_disk_limit)
{
    put("/w/small", S_IFREG | 0644, "1");
    put("/w/large", S_IFREG | 0644, fmt("%100s", ""));
    cr_expect_eq(pull(), -EDQUOT);
    expect_text(fingerprint_of(in_root("")), "");
}

Test(pull, nothing_lands_from_a_stream_that_is_cut)
{
    put("/w/whole", S_IFREG | 0644, "1");
    sync_write(&guest, (struct sync_record){ SYNC_PUT, S_IFREG | 0644, .size = 9 }, "/w/half");
    fflush(guest.out);
    shutdown(fileno(guest.out), SHUT_WR);
    transfer_pull(&transfer);
    cr_expect_eq(transfer.status, -EPIPE);
    expect_text(fingerprint_of(in_root("")), "");
}
