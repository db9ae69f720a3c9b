/* A person, a program that holds files open, two servers and their code all edit at once, while
 * runs are undone, checkpoints restored, branches applied and servers killed. The seed fixes what
 * each does, though not how they interleave. $TEST_SEED and $TEST_ROUNDS choose others.
 *
 * Every line that the person and the program write is unique, and code destroys none of them. So
 * each must be found in the end: in the workspace, the quarantine, the history, or where its writer
 * put it. */
#include "base/fd.h"
#include "history_support.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

TestSuite(history_crowd, .timeout = 120, .init = need_git);

#define PROFILE "{'history': {'max_file': '64K'}}"
#define TOO_LARGE (100 * KIB)

static uint64_t setting(const char *name, uint64_t usual)
{
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : usual;
}

/* The two below are processes of their own, which can only exit to complain. */

static void write_line(int fd, const char *who, unsigned number)
{
    const char *line = fmt("%s-%u\n", who, number);
    cleanup_fd int written = open(scratch_path("written"), O_WRONLY | O_APPEND | O_CREAT, 0600);

    if (write_all(fd, line, strlen(line)) < 0 || write_all(written, line, strlen(line)) < 0)
        _exit(2);
}

/* Saves files as an editor does, keeping what that displaces, and appends to them as a shell does.
 */
static void be_the_person(uint64_t *seed, unsigned number)
{
    static const char *const names[] = { "p/a",   "p/b.py",   "p/c.csv",
                                         "p/d/e", "p/.envrc", ".mcp.json" };
    const char *path = in_workspace(names[seeded_random(seed, ARRAY_LEN(names))]);
    const char *draft = scratch_path(fmt("attic/%u", number));
    bool appends = seeded_random(seed, 3) == 0;

    if (seeded_random(seed, 40) == 0)
        sleep(1);
    mkdir(in_workspace("p"), 0755);
    mkdir(in_workspace("p/d"), 0755);

    cleanup_fd int fd = open(appends ? path : draft, O_WRONLY | O_APPEND | O_CREAT, 0644);
    if (fd < 0)
        return;
    write_line(fd, "person", number);
    if (!appends && seeded_random(seed, 8) == 0 &&
        write_all(fd, fmt("%*s\n", (int)TOO_LARGE, ""), TOO_LARGE + 1) < 0)
        _exit(2);
    close_fd(&fd);
    if (!appends && renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_EXCHANGE) < 0)
        renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE);
}

static void be_the_program(uint64_t *seed, unsigned number)
{
    static int files[3] = { -1, -1, -1 };
    int *fd = &files[seeded_random(seed, ARRAY_LEN(files))];

    if (seeded_random(seed, 40) == 0)
        close_fd(fd);
    /* Only while it is quiet does a change get as far as replacing a file that it holds. */
    if (seeded_random(seed, 30) == 0)
        usleep(300000);
    mkdir(in_workspace("h"), 0755);
    if (*fd < 0)
        *fd = open(in_workspace(fmt("h/%u.log", seeded_random(seed, 6))),
                   O_WRONLY | O_APPEND | O_CREAT, 0644);
    if (*fd >= 0)
        write_line(*fd, "program", number);
}

static pid_t start_neighbour(void (*act)(uint64_t *seed, unsigned number), uint64_t seed,
                             uint32_t pause_us)
{
    pid_t pid = fork();

    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (unsigned number = 0; !exists(scratch_path("stop")); number++) {
        act(&seed, number);
        usleep(seeded_random(&seed, pause_us));
    }
    _exit(0);
}

static const char *random_code(uint64_t *seed, const char *dir)
{
    static const char *const edits[] = {
        "echo $n >$f",
        "echo $n >>$f",
        "rm -rf $f",
        "mv -T $f $g",
        "head -c $((n * 9)) /dev/urandom >$f",
        "rm -rf $f; mkdir $f; echo $n >$f/x",
        "ln -sfT $n $f",
        "chmod 7$((n % 8))0 $f",
        "ln -fT $f $g",
    };
    static const char *const names[] = { "a", "b.py", "c.bin", "target" };
    const char *code = fmt("mkdir -p %1$s; (cd %1$s\n", dir);

    for (uint32_t count = 1 + seeded_random(seed, 5); count > 0; count--) {
        const char *first = names[seeded_random(seed, ARRAY_LEN(names))];
        const char *second = names[seeded_random(seed, ARRAY_LEN(names))];
        uint32_t number = seeded_random(seed, 8000);

        code = fmt("%sf=%s g=%s n=%u; %s\n", code, first, second, number,
                   edits[seeded_random(seed, ARRAY_LEN(edits))]);
    }
    return fmt("%secho %u >turn)", code, seeded_random(seed, UINT32_MAX));
}

/* Kills it at some moment of a call that it has begun, and starts another. */
static void kill_soon(struct client **client, uint64_t *seed)
{
    usleep(seeded_random(seed, 60000));
    kill_server(*client);
    *client = serve(.profile = PROFILE);
}

/* True if the run came back exactly. Otherwise it must have said that it could not. */
static bool run_and_undo(struct client *clients[2], uint64_t *seed, int round)
{
    struct client **client = &clients[seeded_random(seed, 2)], *other = clients[client == clients];
    bool is_killed = seeded_random(seed, 4) == 0;

    /* Also waits for a change that a kill cut off to be taken back. */
    expect_ok(history(*client, "list", ""));
    in_project("mkdir -p c; echo %d >c/typed; [ $((%d %% 2)) = 0 ] || (rm -rf c/a; echo %d >c/a)",
               round, round, round);

    const char *before = fingerprint_of(in_workspace("c")), *code = random_code(seed, "c");
    int beside = start_sh(other, random_code(seed, "d"), IN_SESSION);
    const struct reply *reply =
        is_killed ? sh(*client, fmt("%s; sleep 60", code), "{'session': 'a', 'wait': 0}")
                  : sh(*client, code, IN_SESSION);
    await_reply(other, beside);
    if (is_killed) {
        kill_soon(client, seed);
        usleep(100000); /* for its sandbox to go */
    }

    struct client *undoer = is_killed ? *client : clients[seeded_random(seed, 2)];
    const struct reply *undone =
        history(undoer, "undo", fmt("'run': '%s', 'path': 'c'", field_text(reply, "run")));
    /* A file that was in the way is renamed, and that is no part of what was there. */
    in_project("find c -name '*.kept-*' -delete");
    if (streq(fingerprint_of(in_workspace("c")), before))
        return true;

    bool undo_says_so = undone->failed || json_get(undone->fields, "left");
    cr_assert(undo_says_so && (is_killed || strstr(notices_of(reply), "cannot be undone")),
              "round %d\n%s\n%s\n%s\nbefore:\n%s\nnow:\n%s", round, code, reply->text, undone->text,
              before, fingerprint_of(in_workspace("c")));
    in_project("find c -size +64k -delete");
    return false;
}

/* Any of these may be refused, as the person is editing the same files. Returns how many were not.
 */
static unsigned change_much(struct client *clients[2], uint64_t *seed)
{
    struct client **client = &clients[seeded_random(seed, 2)];
    int id;

    switch (seeded_random(seed, 4)) {
    case 0:
        id = start_tool(
            *client, "history",
            fmt("{'action': 'undo', 'run': '%s', 'path': '%s'}",
                field_text(sh(*client, "timeout 0.1 sh -c 'while :; do :; done'; date +%N >stamp"),
                           "run"),
                seeded_random(seed, 2) ? "h" : "p"));
        break;
    case 1:
        expect_ok(history(*client, "checkpoint", "'name': 'c'"));
        usleep(seeded_random(seed, 200000));
        id = start_tool(*client, "history", "{'action': 'restore', 'name': 'c'}");
        break;
    case 2:
        sh(*client, "rm -f p/a p/c.csv h/[0-2].log; echo branch >p/b.py", "{'branch': 'x'}");
        id = start_tool(*client, "branches", "{'action': 'apply', 'branch': 'x'}");
        break;
    default:
        sh(*client, "rm -rf p/d p/c.csv; echo branch >p/a", "{'branch': 'y'}");
        return cli("branch", "apply", "y", "--force", "--profile",
                   put_file(scratch_path("cap.json"), json_text(PROFILE)))
                   .status == 0;
    }
    if (seeded_random(seed, 3) > 0) {
        const struct reply *reply = await_reply(*client, id);

        call_tool(*client, "branches", "{'action': 'discard', 'branch': 'x'}");
        return !reply->failed;
    }
    kill_soon(client, seed);
    return 0;
}

Test(history_crowd, nothing_is_lost)
{
    uint64_t seed = setting("TEST_SEED", 1);
    int rounds = (int)setting("TEST_ROUNDS", 20), exact = 0;
    unsigned changes = 0;

    put_file(scratch_path("attic/none"), "");
    in_workspace("");

    pid_t neighbours[] = { start_neighbour(be_the_person, seed + 1, 80000),
                           start_neighbour(be_the_program, seed + 2, 10000) };
    struct client *clients[] = { serve(.profile = PROFILE), serve(.profile = PROFILE) };
    for (int round = 0; round < rounds; round++) {
        exact += run_and_undo(clients, &seed, round);
        changes += change_much(clients, &seed);
    }
    /* The busier the machine, the more of them the person's edits get in the way of. */
    for (int tries = 0; changes <= (unsigned)rounds / 10 && tries < 5 * rounds; tries++)
        changes += change_much(clients, &seed);
    put_file(scratch_path("stop"), "");
    ARRAY_FOREACH(pid, neighbours)
        cr_expect_eq(await_process(*pid), 0);
    ARRAY_FOREACH(client, clients) {
        expect_ok(history(*client, "list", ""));
        shut_down(*client);
    }

    cr_expect(exact > rounds / 2 && changes > (unsigned)rounds / 10,
              "only %d exact undos and %u other changes", exact, changes);
    host_shell(
        "cd '%s' && export LC_ALL=C GIT_DIR=\"$(echo %s)\" && "
        "{ git rev-list --objects --all | cut -c-40 | git cat-file --batch; echo;"
        "  find '%s' attic \"$GIT_DIR\"/../quarantine -type f -exec cat {} + 2>/dev/null; } |"
        "grep -aoE '(person|program)-[0-9]+' | sort -u >found; sort written | comm -23 - found "
        ">lost",
        scratch_dir(), repository(), in_workspace(""));
    expect_text(get_file(scratch_path("lost")), "");
    check_repository();
}
