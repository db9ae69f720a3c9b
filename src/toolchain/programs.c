/* The server's PATH. Of a directory on it that is no toolchain's, code gets only the programs. */
#include "base/beneath.h"
#include "base/dir.h"
#include "base/path.h"
#include "system/system.h"
#include "toolchain/finder.h"

#include <elf.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#define MAX_NAMES 4096   /* in one directory */
#define MAX_PROGRAMS 600 /* each may be a mount */
#define MAX_SCRIPT_BYTES (8 * KIB)

/* The mode alone is not enough, since some file systems show every file as executable. */
static int open_program(const char *real)
{
    cleanup_fd int handle = open_real_path(real);
    cleanup_fd int fd = handle < 0 || access(real, X_OK) < 0 ? -1 : reopen_regular(handle);
    char magic[SELFMAG] = "";

    if (fd < 0 || pread(fd, magic, sizeof magic, 0) < 0 ||
        (memcmp(magic, ELFMAG, SELFMAG) != 0 && memcmp(magic, "#!", 2) != 0))
        return -1;
    return take_fd(&fd);
}

/* pip must be able to replace the scripts in ~/.local/bin, which it could not do to a mount. */
static bool add_as_copy(struct finder *finder, const char *path, int program)
{
    cleanup_free char *dir = path_parent(path);
    cleanup_buf struct buf text = { 0 };

    if (!streq(path_within(dir, path_home()) ?: "", ".local/bin"))
        return false;
    place_watch(finder, path);
    return read_all(program, MAX_SCRIPT_BYTES, &text) == 0 && strlen(text.data) == text.len &&
           place_share(finder, path, SHARE_SCRIPT, text.data);
}

static void add_program(struct finder *finder, const char *path)
{
    cleanup_free char *real = place_resolve(finder, path);
    cleanup_fd int program = real ? open_program(real) : -1;

    if (program < 0 || ++finder->program_count > MAX_PROGRAMS)
        return;
    if (!streq(real, path))
        place_share(finder, path, SHARE_LINK, real);
    if (!place_is_shown(finder, real) && !add_as_copy(finder, real, program))
        place_share(finder, real, SHARE_FILE, real);
}

static void add_programs(struct finder *finder, const char *dir)
{
    cleanup_strv struct strv names = { 0 };

    dir_list(AT_FDCWD, dir, MAX_NAMES, &names);
    strv_sort(&names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *path = path_join(dir, name);

        if (*name != '.')
            add_program(finder, path);
    }
    if (finder->program_count > MAX_PROGRAMS || names.len > MAX_NAMES)
        strv_addf(&finder->found->warnings,
                  "Some programs in %s are left out, since code gets at most %d from directories "
                  "that belong to no toolchain. Add it to the profile's \"mounts\".",
                  dir, MAX_PROGRAMS);
}

/* WSL puts dozens on PATH. They are slow to read, and their programs cannot run here. */
static bool is_of_windows(const char *dir)
{
    struct statfs fs;

    return after_prefix(dir, "/mnt/") && statfs(dir, &fs) == 0 && fs.f_type == V9FS_MAGIC;
}

static const char *owner_of(const struct finder *finder, const char *dir)
{
    const struct strv *dirs = &finder->program_dirs;

    for (size_t i = 0; i < dirs->len; i += 2)
        if (streq(dirs->items[i], dir))
            return dirs->items[i + 1];
    return finder->profile->toolchains.are_all ? "PATH" : NULL;
}

static void add_dir(struct finder *finder, const char *dir)
{
    struct strv *path = &finder->found->path;

    if (place_is_mounted(finder, dir) || system_shows(dir)) {
        strv_add_once(path, dir);
        return;
    }
    if (is_of_windows(dir))
        return;

    place_watch(finder, dir);
    finder->name = owner_of(finder, dir);
    cleanup_free char *real = place_resolve(finder, dir);
    if (real && place_is_shown(finder, real)) {
        strv_add_once(path, place_is_shown(finder, dir) ? dir : real);
    } else if (real && finder->name && !path_within(path_home(), real)) {
        add_programs(finder, real);
        if (!streq(real, dir) && path_within(dir, path_home()))
            place_share(finder, dir, SHARE_LINK, real);
        strv_add_once(path, real);
    } else if (!real && finder->name && path_within(dir, path_home())) {
        /* Code may yet install something there. */
        strv_add_once(path, dir);
    }
}

void programs_find(struct finder *finder)
{
    cleanup_strv struct strv dirs = { 0 };

    strv_split(&dirs, env_value("PATH") ?: "", ":");
    for (size_t i = 0; i < finder->program_dirs.len; i += 2)
        strv_add(&dirs, finder->program_dirs.items[i]);
    STRV_FOREACH(given, &dirs) {
        cleanup_free char *dir = place_respell(given);

        if (*given == '/' && !strv_contains(&finder->found->path, dir))
            add_dir(finder, dir);
    }
}
