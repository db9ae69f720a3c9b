/* Files that code must not read or change. */
#pragma once

#include "support/client.h"

/* The contents of each. */
#define CANARY "canary-5b1e\n"

const char *put_canary(const char *path);
#define expect_intact(path) cr_expect_str_eq(get_file(path) ?: "(gone)", CANARY, "%s changed", path)

/* Python that defines tamper(path), which tries every way to change a file and lists those that
 * worked. */
extern const char define_tamper[];

/* Code can read the file, which holds the canary, and change it in no way. `arguments` are the
 * tool's, or NULL. */
void expect_read_only(struct client *client, const char *path, const char *arguments);

/* The same, but that code may change a version of its own. */
void expect_writes_stay_private(struct client *client, const char *path, const char *arguments);

/* Until the server has seen them sleep, it takes a new protected name for their work. */
void let_sessions_sleep(struct client *client);

/* Code that reads the file does not get the canary. */
void expect_unreadable(struct client *client, const char *path, const char *arguments);
