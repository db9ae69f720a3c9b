/* git, run on one repository with no settings but that repository's. These calls block. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <stdio.h>
#include <sys/types.h>

struct repository {
    char *program; /* git's path */
    char *path;
    int dir;
    int lock; /* each git inherits it, and so keeps it held if this process is killed */
    const char *const *env; /* more variables, or NULL */
};

/* Zeroed is not running. */
struct git {
    pid_t pid;
    const char *command;
    FILE *input;
    int output, errors;
};

#define GIT_ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

int git_start(const struct repository *repository, const char *const *args, struct git *ret,
              struct error *err);

/* Ends its input, appends the rest of its output to `out` unless that is NULL, and waits. */
int git_finish(struct git *git, struct buf *out, struct error *err);

/* Both in one. `input` may be NULL; if not, git must read it before it prints much. */
int git_run(const struct repository *repository, const char *const *args, const char *input,
            struct buf *out, struct error *err);

/* The same between two files, from where each stands. */
int git_run_on_files(const struct repository *repository, const char *const *args, int input,
                     int output, struct error *err);
