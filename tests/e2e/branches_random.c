/* Seeded edits, and crashes at any point of an apply. */
#include "branches.h"

#include <fcntl.h>
#include <signal.h>

#define ROUNDS 8
#define CRASHES 8

/* Edits the working directory by the seed in SEED. */
static const char random_edits[] =
    "import os, random, shutil\n"
    "rng = random.Random(SEED)\n"
    "names = [b'a', b'b', b'c', b'two words', b'-n\\n', b'\\xff\\xc3']\n"
    "def is_dir(p): return os.path.isdir(p) and not os.path.islink(p)\n"
    "def pick():\n"
    "    p = rng.choice(names)\n"
    "    while is_dir(p) and rng.random() < 0.7: p += b'/' + rng.choice(names)\n"
    "    return p\n"
    "def clear(p):\n"
    "    if is_dir(p): shutil.rmtree(p)\n"
    "    elif os.path.lexists(p): os.remove(p)\n"
    "for _ in range(40):\n"
    "    p, q, op = pick(), pick(), rng.randrange(10)\n"
    "    is_file = os.path.isfile(p) and not os.path.islink(p)\n"
    "    if op < 3:\n"
    "        if not is_file: clear(p)\n"
    "        with open(p, rng.choice(['wb', 'ab'])) as f:\n"
    "            f.write(rng.randbytes(rng.choice([0, 1, 9, 300000])))\n"
    "    elif op < 6: clear(p); os.mkdir(p)\n"
    "    elif op == 6: clear(p)\n"
    "    elif op == 7: clear(p); os.symlink(b'/nowhere/' + q, p)\n"
    "    elif op == 8 and is_file: os.chmod(p, rng.choice([0o600, 0o644, 0o755]))\n"
    "    elif os.path.lexists(p) and not p.startswith(q) and not q.startswith(p):\n"
    "        clear(q); shutil.move(os.fsdecode(p), os.fsdecode(q))\n";

TestSuite(branches_random, .timeout = 120);

static void edit(struct client *client, int seed, const char *arguments)
{
    expect_ok(py(client, fmt("SEED = %d\n%s", seed, random_edits), arguments));
}

static const char *fingerprint_of_a(struct client *client)
{
    return field_text(sh(client, FINGERPRINT, ON_A), "stdout");
}

TestBothKinds(branches_random, edits_apply_and_undo_exactly)
{
    struct client *client = serve(.env = env);

    for (int round = 0; round < ROUNDS; round++) {
        edit(client, 3 * round, NULL);
        const char *before = fingerprint();
        edit(client, 3 * round + 1, ON_A);
        edit(client, 3 * round + 2, ON_A);
        const char *after = fingerprint_of_a(client);
        cr_assert_str_eq(fingerprint(), before, "round %d", round);

        const char *id = field_text(act(client, "apply", "a"), "run");
        cr_assert_str_eq(fingerprint(), after, "round %d", round);
        expect_ok(call_tool(client, "history", fmt("{'action': 'undo', 'run': '%s'}", id)));
        cr_assert_str_eq(fingerprint(), before, "round %d", round);
    }
}

/* Returns how long it lived. */
static double apply_and_kill(double after_ms)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    double began = now_ms();
    pid_t pid = spawn_codecell(LIST("branch", "apply", "a"), NULL, (int[]){ null, null, null });

    if (after_ms > 0) {
        usleep((useconds_t)(after_ms * 1000));
        kill(pid, SIGKILL);
    }
    await_process(pid);
    close(null);
    return now_ms() - began;
}

TestBothKinds(branches_random, a_killed_apply_leaves_the_old_workspace_or_the_new)
{
    uint64_t seed = 6;
    double whole_ms = 0;

    in_project("mkdir d0; for n in $(seq 60); do echo $n >f$n; echo $n >d0/$n; done");
    for (int crash = 0; crash <= CRASHES; crash++) {
        struct client *client = serve(.env = env);
        expect_ok(sh(client, fmt("for f in f*; do echo >>$f; done; mv d* d%d", crash + 1), ON_A));
        const char *before = fingerprint(), *after = fingerprint_of_a(client);
        shut_down(client);

        /* The first is left to finish, and gives the span in which to kill the others. */
        double lived_ms = apply_and_kill(whole_ms * (1 + seeded_random(&seed, 100)) / 100);
        whole_ms = whole_ms > 0 ? whole_ms : lived_ms;

        cr_assert_eq(cli("run", "-l", "bash", "-c", "true").status, 0);
        const char *found = fingerprint();
        cr_assert(streq(found, before) || streq(found, after), "crash %d", crash);

        struct cli_result again = cli("branch", "apply", "a");
        cr_assert(again.status == 0 || strstr(again.err, "there is no branch"), "%s", again.err);
        cr_assert_str_eq(fingerprint(), after, "crash %d", crash);
    }
}
