#include "base/procfs.h"

#include "base/dir.h"
#include "base/fd.h"

#include <ctype.h>

int procfs_reread(int fd, char *text, size_t size)
{
    ssize_t got = pread(fd, text, size - 1, 0);

    text[MAX(got, 0)] = '\0';
    return got < 0 ? -errno : 0;
}

int procfs_read(int dir, const char *path, char *text, size_t size)
{
    cleanup_fd int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

    *text = '\0';
    return fd < 0 ? -errno : procfs_reread(fd, text, size);
}

int procfs_read_words(int dir, const char *path, struct strv *words)
{
    cleanup_buf struct buf text = { 0 };
    int r = read_file(dir, path, 16 * MIB, &text);

    strv_split(words, buf_str(&text), " \n");
    return r;
}

uint64_t procfs_value(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key)); at++) {
        const char *rest = at + strlen(key);

        if ((at == text || at[-1] == '\n') && isblank((unsigned char)*rest))
            return strtoull(rest, NULL, 10);
    }
    return 0;
}

uint64_t procfs_stat_field(const char *text, unsigned number)
{
    /* Field 2 is the name in brackets, which may itself hold brackets and spaces. */
    const char *at = strrchr(text, ')');

    for (unsigned field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at + 1, NULL, 10) : 0;
}

int procfs_list_numbers(int dir, const char *path, size_t max, struct strv *names)
{
    cleanup_dir DIR *listing = dir_open(dir, path);

    if (!listing)
        return -errno;
    for (const char *name; names->len < max && (name = dir_next(listing));)
        if (isdigit((unsigned char)*name))
            strv_add(names, name);
    return 0;
}

int procfs_mapped_bytes(uint64_t *ret)
{
    char statm[64];

    int r = procfs_read(AT_FDCWD, "/proc/self/statm", statm, sizeof statm);
    if (r < 0)
        return r;
    *ret = strtoull(statm, NULL, 10) * sysconf(_SC_PAGESIZE);
    return 0;
}

bool procfs_leads_namespace(const char *status)
{
    const char *pids = strstr(status, "\nNSpid:");

    return pids && after_prefix(strchrnul(pids + 1, '\n') - 2, "\t1");
}
