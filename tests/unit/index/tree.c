#include "base/fd.h"
#include "index/changes.h"
#include "unit/workspace/fixture.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

static const char *root;
static struct tree *tree;
static struct changes *changes;

static void set_up(void)
{
    struct error err;

    root = enter_project();
    cr_assert_eq(tree_open(uv_default_loop(), root, NULL, NULL, &tree, &err), 0, "%s", err.text);
}

static void tear_down(void)
{
    changes_free(changes);
    tree_free(tree);
    drain_loop();
}

TestSuite(tree, .init = set_up, .fini = tear_down, .timeout = 120);

static void begin(void)
{
    sync_tree(tree);
    changes_free(changes);
    changes = changes_begin(tree, scratch_dir());
}

/* As "created a, deleted b, 3 more". */
static const char *changed(size_t max)
{
    cleanup(change_list_done) struct change_list list = { 0 };
    const char *text = "";

    sync_tree(tree);
    changes_list(changes, max, &list);
    for (size_t i = 0; i < list.count; i++)
        text = fmt("%s%s%s %s", text, i ? ", " : "", change_kind_name(list.items[i].kind),
                   list.items[i].path);
    return list.omitted ? fmt("%s, %zu more", text, list.omitted) : text;
}

/* Links are much cheaper to make than files. */
static void add_names(const char *prefix, int count)
{
    put_file(scratch_path("original"), "");
    for (int i = 0; i < count; i++)
        cr_assert_eq(link(scratch_path("original"), fmt("%s%05d", prefix, i)), 0);
}

Test(tree, lists_the_net_effect_of_a_command)
{
    static const struct {
        const char *before, *command, *expected;
    } cases[] = {
        { "echo 1 >a; echo 1 >b", "echo 2 >>a; rm b; mkdir -p c/d; echo 3 >c/d/e",
          "modified a, deleted b, created c/d/e" },
        { "echo 1 >a", "cat a >/dev/null; : >>a; touch b; rm b; mkdir c", "" },
        { "echo 1 >a; touch -t 200001010000 a", "echo 2 >a; touch -t 200001010000 a",
          "modified a" },
        { "echo 1 >a", "rm a; echo 2 >a", "modified a" },
        { "echo 1 >a", "chmod +x a", "modified a" },
        { "echo 1 >a", "rm a; mkdir a; touch a/b", "deleted a, created a/b" },
        { "mkdir a; touch a/b", "rm -r a; touch a", "created a, deleted a/b" },
        { "mkdir -p a/b; touch a/b/c", "mv a z", "deleted a/b/c, created z/b/c" },
        { "mkdir a; touch -t 200001010000 a/b", "mv a z; mv z a", "" },
        { "mkdir a; touch a/b", "mv a ../out; touch ../out/c", "deleted a/b" },
        { "mkdir -p ../in/a; touch ../in/a/b", "mv ../in .", "created in/a/b" },
        { ":", "ln -s .. up; mkfifo pipe", "created up" },
        { ":", "touch -- '-\n\xff *'", "created -\n\xff *" },
        { ":",
          "mkdir -p .git a/__pycache__ a/node_modules; touch .git/x a/__pycache__/x "
          "a/node_modules/x a/x.pyc .gitignore",
          "created .gitignore" },
    };

    ARRAY_FOREACH(c, cases) {
        host_shell("find . -mindepth 1 -delete; %s", c->before);
        begin();
        host_shell("%s", c->command);
        expect_text(changed(50), c->expected);
    }
}

Test(tree, keeps_watching_a_renamed_directory)
{
    host_shell("mkdir -p a/b");
    begin();
    host_shell("mv a z");
    begin();
    put_file("z/b/c", "");
    expect_text(changed(50), "created z/b/c");
}

Test(tree, notices_a_write_through_a_mapping)
{
    host_shell("echo 1 >a; touch -t 200001010000 a");
    begin();

    int fd = open("a", O_RDWR);
    char *bytes = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    *bytes = (char)(*bytes + 1);
    munmap(bytes, 1);
    close(fd);
    expect_text(changed(50), "modified a");
}

Test(tree, counts_the_changes_it_cannot_name)
{
    begin();
    add_names(fmt("%0200d", 0), 4000);
    expect_text(changed(0), ", 4000 more");
    host_shell("find . -type f ! -name '*3999' -delete");
    expect_text(changed(0), ", 1 more");
}

Test(tree, recovers_from_an_overflow_of_events)
{
    int queue_len = (int)strtol(get_file("/proc/sys/fs/inotify/max_queued_events"), NULL, 10);

    host_shell("mkdir -p d/e; touch a b d/e/same d/e/edit d/e/drop");
    begin();

    cleanup_fd int a = open("a", O_WRONLY), b = open("b", O_WRONLY);
    for (int i = 0; i <= queue_len; i++)
        cr_assert_eq(pwrite(i % 2 ? a : b, "x", 1, 0), 1);
    host_shell("cd d/e; echo 1 >edit; rm drop; touch new");
    expect_text(changed(50),
                "modified a, modified b, deleted d/e/drop, modified d/e/edit, created d/e/new");
}

Test(tree, syncs_at_once_and_sleeps_when_nothing_happens)
{
    struct tree_waiter waiter = { 0 };

    begin();
    while (uv_backend_timeout(uv_default_loop()) >= 0)
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    cr_expect(tree_sync(tree, &waiter));
    cr_expect_eq(uv_backend_timeout(uv_default_loop()), -1);
}

Test(tree, a_big_scan_yields_and_its_waiter_can_leave)
{
    struct tree_waiter waiter = { 0 }; /* calling it would crash */

    add_names("f", 20000);
    cr_assert_not(tree_sync(tree, &waiter));
    tree_cancel_sync(&waiter);
    begin();
    cr_expect_null(waiter.tree);
}

Test(tree, a_sync_ends_while_changes_go_on)
{
    begin();

    pid_t writer = fork();
    if (writer == 0)
        alarm(120);
    while (writer == 0)
        if (mkdir("busy", 0700) < 0 || rename("busy", "moved") < 0 || rmdir("moved") < 0)
            _exit(1);
    for (int i = 0; i < 20; i++) {
        put_file(fmt("./f%d", i), "");
        expect_text(changed(0), fmt(", %d more", i + 1));
    }
    cr_expect_eq(waitpid(writer, NULL, WNOHANG), 0);
    kill(writer, SIGKILL);
    waitpid(writer, NULL, 0);
}

Test(tree, counts_blocks_without_a_sync)
{
    begin();
    host_shell("head -c 1M /dev/urandom >a; truncate -s 1G sparse; for n in $(seq 20); do "
               "ln a link$n; done");
    RUN_LOOP_UNTIL(tree_bytes(tree) >= MIB);
    sync_tree(tree);
    cr_expect_lt(tree_bytes(tree), 2 * MIB);
    cr_expect_eq(tree_largest_file(tree), 1024 * MIB);
    host_shell("rm a link*");
    RUN_LOOP_UNTIL(tree_bytes(tree) < MIB);
}

Test(tree, lists_a_write_under_each_name_of_the_file)
{
    host_shell("mkdir d; echo 1 >a");
    sync_tree(tree);
    host_shell("ln a d/b; ln a c");
    begin();
    host_shell("echo 2 >c");
    expect_text(changed(9), "modified a, modified c, modified d/b");
}

Test(tree, a_recheck_finds_a_write_under_a_name_outside)
{
    host_shell("echo 1 >a; ln a ../outside");
    begin();
    host_shell("echo 22 >../outside");
    tree_recheck(tree);
    expect_text(changed(9), "modified a");
}

Test(tree, a_held_tree_keeps_up_without_watches)
{
    tree_limit(tree, 0, SIZE_MAX);
    begin();
    tree_hold(tree);
    host_shell("mkdir d; head -c 1M /dev/urandom >d/a");
    RUN_LOOP_UNTIL(tree_bytes(tree) >= MIB);
    tree_release(tree);
    expect_text(changed(50), "created d/a");
}

Test(tree, reports_a_locked_directory_and_catches_up_later)
{
    begin();
    host_shell("mkdir d; touch d/a; chmod 000 d");
    expect_text(changed(50), "");
    expect_contains(tree_shortfall(tree) ?: "", "permissions");
    host_shell("chmod 700 d");
    expect_text(changed(50), "created d/a");
    cr_expect_null(tree_shortfall(tree));
}

Test(tree, reports_nesting_past_the_longest_path)
{
    const char *name = fmt("%0250d", 0);

    begin();
    for (int i = 0; i < 20; i++)
        cr_assert(mkdir(name, 0700) == 0 && chdir(name) == 0);
    sync_tree(tree);
    expect_contains(tree_shortfall(tree) ?: "", "nested");
    cr_assert_eq(chdir(root), 0);
    cr_assert_eq(path_remove_tree(AT_FDCWD, name), 0);
    sync_tree(tree);
    cr_expect_null(tree_shortfall(tree));
}

Test(tree, reports_its_cap_and_recovers_below_it)
{
    tree_limit(tree, SIZE_MAX, 10);
    begin();
    add_names("f", 15);
    expect_text(changed(0), ", 10 more");
    expect_contains(tree_shortfall(tree) ?: "", "too many files");
    host_shell("rm f0000*");
    sync_tree(tree);
    expect_text(changed(0), ", 5 more");
    cr_expect_null(tree_shortfall(tree));
}

Test(tree, survives_the_loss_of_its_root)
{
    put_file("d/a", "");
    begin();
    cr_assert_eq(path_remove_tree(AT_FDCWD, root), 0);
    expect_text(changed(50), "deleted d/a");
    expect_contains(tree_shortfall(tree) ?: "", "deleted");
}
