/* What `codecell run FILE` learns from the file's name and first line. */
#pragma once

#include "profile/profile.h"

struct run_script {
    char *path;                          /* its real one, or NULL if it is no regular file */
    const char *language;                /* for execute_code */
    struct profile_language interpreter; /* for Bash to start, if it has a name */
};

/* `language` is the one that was asked for, or NULL. */
struct run_script run_script_of(const struct profile *profile, const char *file, const char *code,
                                const char *language);
void run_script_done(struct run_script *script);
