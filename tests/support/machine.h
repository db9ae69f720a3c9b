/* What the machine offers, found without the product's help: a test that asked the product would
 * take a regression for a reason to skip. */
#pragma once

#include <stdbool.h>

#define PYTHON "/usr/bin/python3"

/* These skip the test unless, with the server's PATH, the shell command succeeds, the program is
 * found, or PYTHON has each of the modules, which are given between spaces. */
void require(const char *command);
void require_program(const char *name);
void require_modules(const char *names);

/* Both are about the file system of scratch_dir(). */
bool has_reflinks(void);
bool can_mount_overlays(void);

/* Whether this user can make a v1 cgroup that has this file. Whether v2 can be had is up to
 * systemd, and is checked by `make test-vm`. */
bool can_make_cgroup(const char *controller, const char *file);

/* Whether the tests, and so the binary, are built with ASan. It slows every start tenfold, and
 * keeps freed memory back, which voids any measure of it. */
#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED true
#elif defined __has_feature /* clang */
#define IS_SANITIZED __has_feature(address_sanitizer)
#else
#define IS_SANITIZED false
#endif
