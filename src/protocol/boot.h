/* What the server tells the static guest where that is a virtual machine's init. */
#pragma once

#define BOOT_ROLE "__init"

/* Of the names at the top of the initramfs, which sort in the order of loading. */
#define BOOT_MODULE_START "module-"

#define BOOT_SHARE_TAG "view"

/* In the view: a line for each directory that the host has read-only, which no file server tells.
 */
#define BOOT_READ_ONLY_LIST "/.codecell/read-only"

/* The arguments after the role, from the kernel's command line. */
enum boot_argument {
    BOOT_FILE_SYSTEM, /* "virtiofs" or "9p" */
    BOOT_IS_ROOT,     /* 1 to leave code all privileges in the machine, else 0 */
    BOOT_UID,
    BOOT_GID,
    BOOT_UMASK, /* in octal */
    BOOT_MEMORY,
    BOOT_TASKS,
    BOOT_CPU_QUOTA, /* microseconds in each tenth of a second */
    BOOT_SCRATCH_BYTES,
    BOOT_SCRATCH_DIRS, /* as many as there are */
};
