#include "protocol/mux.h"

#include "base/fd.h"
#include "base/reset.h"
#include "support/scratch.h"

#include <criterion/criterion.h>

TestSuite(mux, .timeout = 120);

/* Two ends, with the frames that each has yet to take. */
static struct end {
    struct mux *mux;
    struct buf *inbox, *outbox;
    int accepted; /* the far half of the last socket that it was asked for */
} ends[2];
static struct buf frames[2];

static const struct endpoint somewhere = { .port = 80 };

static void send_frame(void *data, enum frame_type type, uint32_t stream, const void *payload,
                       size_t len)
{
    frame_add(((struct end *)data)->outbox, type, stream, payload, len);
}

static int pair_up(int *far)
{
    int pair[2];

    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    *far = pair[1];
    return pair[0];
}

static int on_open(void *data, maybe_unused const struct endpoint *endpoint)
{
    return pair_up(&((struct end *)data)->accepted);
}

static void open_ends(void)
{
    static const struct mux_events events = { send_frame, on_open };

    for (int i = 0; i < 2; i++) {
        ends[i] = (struct end){ .inbox = &frames[i], .outbox = &frames[!i] };
        cr_assert_eq(mux_new(i, &events, &ends[i], &ends[i].mux), 0);
    }
}

static void turn(void)
{
    ARRAY_FOREACH(end, ends) {
        struct frame frame;

        for (ssize_t len; (len = frame_parse(buf_str(end->inbox), end->inbox->len, &frame)) > 0;) {
            cr_assert(mux_take(end->mux, &frame));
            buf_drop_front(end->inbox, len);
        }
        mux_serve(end->mux);
    }
}

static void connect_ends(int sockets[static 2])
{
    cr_assert_eq(mux_open(ends->mux, pair_up(&sockets[0]), &somewhere), 0);
    turn();
    sockets[1] = ends[1].accepted;
}

Test(mux, a_reader_that_waits_holds_up_no_other_and_loses_nothing, .init = open_ends)
{
    static char bytes[64 * KIB];
    size_t written = 0, received = 0;
    int stalled[2], lively[2];
    uint64_t seed = 1;
    ssize_t len;

    connect_ends(stalled);
    connect_ends(lively);
    for (int round = 0; round < 400; round++, turn()) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)((written + i) % 251);
        len = write(stalled[0], bytes, 1 + seeded_random(&seed, sizeof bytes));
        written += MAX(len, 0);
    }
    cr_expect_lt(written, 2 * MIB, "the writer was never made to wait");

    cr_assert_eq(write(lively[1], "x", 1), 1);
    turn();
    turn();
    cr_expect_eq(read(lively[0], bytes, 2), 1);

    shutdown(stalled[0], SHUT_WR);
    for (; (len = read(stalled[1], bytes, 1 + seeded_random(&seed, sizeof bytes))) != 0; turn())
        for (ssize_t i = 0; i < len; i++)
            if (bytes[i] != (char)(received++ % 251))
                cr_assert_fail("byte %zu is wrong", received);
    cr_expect_eq(received, written);
}

Test(mux, an_answer_can_follow_the_end_of_the_question_and_a_reset_is_passed_on, .init = open_ends)
{
    for (int resets = 0; resets < 2; resets++) {
        int sockets[2];
        char bytes[8];

        connect_ends(sockets);
        shutdown(sockets[0], SHUT_WR);
        for (int i = 0; i < 3; i++)
            turn();
        cr_expect_eq(read(sockets[1], bytes, sizeof bytes), 0);
        cr_assert_eq(write(sockets[1], "half", 4), 4);
        if (resets)
            reset_on_close(sockets[1]);
        close(sockets[1]);
        for (int i = 0; i < 3; i++)
            turn();
        cr_expect_eq(read(sockets[0], bytes, sizeof bytes), 4);
        cr_expect_eq(read(sockets[0], bytes, sizeof bytes), 0);
        cr_expect_eq(was_reset(sockets[0]), resets);
    }
}

Test(mux, data_past_the_window_breaks_the_rules, .init = open_ends)
{
    static char bytes[FRAME_MAX_PAYLOAD];
    struct frame data = { FRAME_STREAM_DATA, 3, bytes, sizeof bytes };
    int sockets[2], taken = 0;

    connect_ends(sockets);
    while (taken < 100 && mux_take(ends->mux, &data))
        taken++;
    cr_expect(taken > 0 && taken < 10, "%d were taken", taken);
}

Test(mux, an_end_opens_only_its_own_numbers_and_only_so_many, .init = open_ends)
{
    struct frame open = { FRAME_STREAM_OPEN, 5, (const char *)&somewhere, sizeof somewhere };

    cr_expect_not(mux_take(ends->mux, &open));
    for (open.run = 2; open.run <= 2 * MUX_MAX_STREAMS; open.run += 2)
        cr_assert(mux_take(ends->mux, &open));
    cr_expect_eq(ends->outbox->len, 0);
    cr_assert(mux_take(ends->mux, &open));
    cr_expect_gt(ends->outbox->len, 0, "one too many was not refused");
}
