/* Who has a file open. Safe on any thread. */
#pragma once

#include "base/pathmap.h"

/* Its processes are known by this among their arguments. */
#define GVISOR_BUNDLE "/.codecell/gvisor"

/* Whether any descriptor or mapping but `fd`, which is read-only, refers to its file: 1 or 0. It is
 * negative where the kernel will not say, as of another user's file or on NFS. */
int file_is_open_elsewhere(int fd);

/* The same for those that can write, and false if in doubt. */
bool file_is_being_written(int fd);

enum file_use {
    USE_OPEN = 1 << 0,
    USE_WRITES = 1 << 1,
    USE_MAPS = 1 << 2,     /* shared and writable, so that it can write without a trace */
    USE_MAPS_OLD = 1 << 3, /* the same of a file that once had this path, and nothing else */
    USE_BRIEFLY = 1 << 4,  /* another codecell is reading it, and nothing else */
};

struct open_file {
    unsigned by_host,
        by_children; /* file_use bits; children are this process's, as sandboxes are */
};

/* Adds, by their paths from `root`, the files beneath it that other processes have open, as far as
 * /proc shows them to this user. It takes some milliseconds, and gives up after a second. */
void open_files_list(const char *root, struct pathmap *files);
