/* The user's kubectl, for a helper. It blocks. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "remote/helper.h"

/* The program, and the options that name the context and the namespace. Call it first. */
void kubectl_choose(const struct strv *start);

#define KUBECTL(...) ((const char *const[]){ __VA_ARGS__, NULL })

int kubectl_spawn(const char *const *words, const int fds[static 3], struct helper_child *ret);

/* Runs it to its end, whether or not the server is still there. `out` may be NULL. After a failure
 * `err` has what it said. */
int kubectl_run(const char *const *words, const void *input, size_t len, struct buf *out,
                struct error *err);

/* One that is talked to in lines. Zeroed is none. */
struct kubectl_talk {
    struct helper_child child;
    int to, from, errors;
    struct buf received;
};

int kubectl_begin_talk(struct kubectl_talk *talk, const char *const *words);

/* Fails as helper_await() does, or with -EPIPE and what kubectl said if it has ended. */
int kubectl_read_line(struct kubectl_talk *talk, double ms, struct buf *line, struct error *err);

/* Closes its input, and gives it so long to exit. */
void kubectl_end_talk(struct kubectl_talk *talk, int grace_ms);
