/* The standard input, output and error of one run. They are pipes rather than sockets so that
 * /dev/stdin and /dev/stdout can be opened. */
#pragma once

/* Indexed by the descriptor that each becomes; -1 once closed or handed over. */
struct pipes {
    int ours[3]; /* non-blocking */
    int theirs[3];
};

#define PIPES_CLOSED                                                                               \
    {                                                                                              \
        .ours = { -1, -1, -1 }, .theirs = { -1, -1, -1 }                                           \
    }

/* Closes what was there before. */
int pipes_open(struct pipes *pipes);
/* The same for a process that opens its own ends, until when theirs must stay open. Output goes
 * through new FIFOs, named 1 and 2 in `dir`. Opening /dev/stdin could block on one of those, so
 * input goes through the old pipe that `input` reads, which is emptied first. */
int pipes_open_named(struct pipes *pipes, const char *dir, int input);
void pipes_close_theirs(struct pipes *pipes);
void pipes_close(struct pipes *pipes);
