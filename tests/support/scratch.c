#include "support/scratch.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/strv.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

static char *dir;
static pid_t owner;
static struct strv kept;

static const char *keep(char *text)
{
    strv_push(&kept, text);
    return text;
}

static void remove_dir(void)
{
    if (getpid() == owner)
        path_remove_tree(AT_FDCWD, dir);
}

const char *scratch_dir(void)
{
    if (!dir) {
        cleanup_free char *made = path_join(env_value("TMPDIR") ?: "/tmp", "codecell-test-XXXXXX");

        cr_assert_not_null(mkdtemp(made));
        dir = realpath(made, NULL);
        owner = getpid();
        atexit(remove_dir);
    }
    return dir;
}

static const char *format_list(const char *format, va_list args)
{
    char *text;

    cr_assert_geq(vasprintf(&text, format, args), 0);
    return keep(text);
}

const char *fmt(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *text = format_list(format, args);
    va_end(args);
    return text;
}

const char *scratch_path(const char *name)
{
    return keep(path_join(scratch_dir(), name));
}

const char *put_file(const char *path, const char *text)
{
    cr_assert_eq(path_make_dirs(keep(path_parent(path))), 0, "%s", path);

    cleanup_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    cr_assert_eq(write_all(fd, text, strlen(text)), 0, "%s", path);
    return path;
}

const char *get_file(const char *path)
{
    cleanup_buf struct buf text = { 0 };

    return read_file(AT_FDCWD, path, 256 * MIB, &text) < 0 ? NULL : keep(buf_take(&text));
}

void host_shell(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *command = format_list(format, args);
    va_end(args);
    cr_assert_eq(system(command), 0, "%s", command);
}

uint32_t seeded_random(uint64_t *state, uint32_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(((*state >> 32) * bound) >> 32);
}

const char *put_script(const char *path, const char *body)
{
    put_file(path, fmt("#!/bin/sh\n%s\n", body));
    cr_assert_eq(chmod(path, 0755), 0);
    return path;
}

bool exists(const char *path)
{
    struct stat st;

    return lstat(path, &st) == 0;
}

size_t count_matches(const char *pattern)
{
    cleanup(globfree) glob_t found = { 0 };

    glob(pattern, GLOB_NOSORT, NULL, &found);
    return found.gl_pathc;
}

const char *fingerprint_of(const char *directory)
{
    host_shell("cd '%s' && %s >'%s'", directory, FINGERPRINT, scratch_path("fingerprint"));
    return get_file(scratch_path("fingerprint"));
}
