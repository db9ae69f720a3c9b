/* Reading /proc and the cgroup file systems. Safe on any thread. */
#pragma once

#include "base/strv.h"

#include <errno.h>

/* Whether a failure says nothing about the thing asked for, only that we ran short. */
static inline bool is_shortage(int code)
{
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM;
}

/* Reads the start of a file that the kernel generates, afresh, as a string. */
int procfs_reread(int fd, char *text, size_t size);
int procfs_read(int dir, const char *path, char *text, size_t size);

/* Adds the words of a file. */
int procfs_read_words(int dir, const char *path, struct strv *words);

/* The number on the line that starts with `key` and white space, or 0 if there is none. */
uint64_t procfs_value(const char *text, const char *key);

/* Field `number` of a process's stat file, counted as in proc(5), from 4 on; 0 if it has none. */
uint64_t procfs_stat_field(const char *text, unsigned number);
#define STAT_PARENT 4

/* Whether a process's status file shows it to be process 1 of a PID namespace. */
bool procfs_leads_namespace(const char *status);

/* Adds the names in a directory that start with a digit: processes, threads or descriptors. */
int procfs_list_numbers(int dir, const char *path, size_t max, struct strv *names);

/* How much this process has mapped, which under a sanitizer is vast. */
int procfs_mapped_bytes(uint64_t *ret);
