/* The helper that applies the rule of system.h. */
#include "system/snapshot.h"

#include "base/beneath.h"
#include "base/dir.h"
#include "base/error.h"
#include "base/path.h"
#include "system/packages.h"
#include "system/system.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#define MAX_FILE_BYTES (4 * MIB)
#define MAX_ENTRIES 50000 /* of /etc, and of each program's files that are searched for links */
#define MAX_DIRS 32

/* What has no recorded digest because packages generate it, or is edited but has no place for a
 * secret. */
static const char *const generated[] = {
    "/etc/os-release",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
    "/etc/shells",
    "/etc/timezone",
    "/etc/papersize",
    "/etc/matplotlibrc",
    "/etc/fpc*.cfg",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/openssl.cnf",
    "/etc/ImageMagick-*",
    "/etc/R/*",
    "/etc/texmf/*",
    "/etc/xml/*",
    "/etc/sgml/*",
    "/etc/java*.security",
    "/etc/java*jdk*",
};

/* Among those, the ones that do have such a place. */
static const char *const for_secrets[] = { "*/net.properties", "*/management/*", "/etc/R/*.site" };

/* Of /var, beyond what the rule finds. */
static const char *const installed_dirs[] = { "/var/lib/gems" };

struct snapshotting {
    struct pathmap files; /* of struct packaged_file */
    int draft;
    size_t entries;
};

static bool is_public(const struct stat *st)
{
    mode_t needed = S_ISDIR(st->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;

    return (st->st_mode & needed) == needed;
}

static bool is_generated(const char *path)
{
    ARRAY_FOREACH(pattern, for_secrets)
        if (fnmatch(*pattern, path, 0) == 0)
            return false;
    ARRAY_FOREACH(pattern, generated)
        if (fnmatch(*pattern, path, 0) == 0)
            return true;
    return false;
}

static int copy_file(const struct snapshotting *job, const char *path, const struct stat *st)
{
    const struct packaged_file *file = pathmap_find(&job->files, path);
    cleanup_buf struct buf bytes = { 0 };

    if ((!file && !is_generated(path)) || read_file(AT_FDCWD, path, MAX_FILE_BYTES, &bytes) < 0 ||
        (!is_generated(path) && !packaged_file_has(file, buf_str(&bytes), bytes.len)))
        return 0;

    cleanup_fd int fd =
        open_beneath(job->draft, path + 1, O_WRONLY | O_CREAT | O_EXCL, st->st_mode & 0755);
    int r = fd < 0 ? fd : write_all(fd, bytes.data, bytes.len);
    if (r == 0)
        futimens(fd, (const struct timespec[]){ st->st_atim, st->st_mtim });
    return r;
}

/* Directories and symlinks are only names, and packages do not record all of theirs. */
static int copy(struct snapshotting *job, const char *path)
{
    cleanup_strv struct strv names = { 0 };
    char target[PATH_MAX] = "";
    struct stat st;

    if (++job->entries > MAX_ENTRIES || system_shows(path) || lstat(path, &st) < 0 ||
        !is_public(&st))
        return 0;
    if (S_ISREG(st.st_mode))
        return copy_file(job, path, &st);
    if (S_ISLNK(st.st_mode) && readlink(path, target, sizeof target - 1) > 0)
        return symlinkat(target, job->draft, path + 1) < 0 ? -errno : 0;
    if (!S_ISDIR(st.st_mode))
        return 0;

    int r = mkdirat(job->draft, path + 1, 0755) < 0 ? -errno : 0;
    dir_list(AT_FDCWD, path, MAX_ENTRIES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *child = path_join(path, name);

        r = r ?: copy(job, child);
    }
    return r;
}

static bool has_link_into(const char *path, const char *dir, size_t *budget)
{
    cleanup_dir DIR *entries = dir_open(AT_FDCWD, path);

    for (const struct dirent *entry; entries && *budget > 0 && (entry = readdir(entries));
         --*budget) {
        if (entry->d_type == DT_REG || *entry->d_name == '.')
            continue;

        cleanup_free char *child = path_join(path, entry->d_name);
        cleanup_free char *real = entry->d_type == DT_LNK ? realpath(child, NULL) : NULL;
        if (entry->d_type == DT_DIR ? has_link_into(child, dir, budget)
                                    : real && path_within(real, dir))
            return true;
        if (*budget == 0)
            break;
    }
    return false;
}

/* A program whose own files lead into /var/lib keeps a part of itself there, and not data. */
static bool is_part_of_program(const char *dir)
{
    static const char *const homes[] = { "/usr/lib", "/usr/lib64", "/usr/share" };
    size_t budget = MAX_ENTRIES;

    ARRAY_FOREACH(installed, installed_dirs)
        if (streq(dir, *installed))
            return true;
    ARRAY_FOREACH(home, homes) {
        cleanup_free char *own = path_join(*home, path_name(dir));

        if (has_link_into(own, dir, &budget))
            return true;
    }
    return false;
}

static void find_dirs(const struct snapshotting *job, const char *top, struct strv *dirs)
{
    cleanup_strv struct strv names = { 0 };
    struct stat usr, st;

    dir_list(AT_FDCWD, top, MAX_ENTRIES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *dir = path_join(top, name);

        /* A service's data is its own user's. Root has another id in some namespaces. */
        if (dirs->len < MAX_DIRS && !system_shows(dir) && stat("/usr", &usr) == 0 &&
            lstat(dir, &st) == 0 && S_ISDIR(st.st_mode) && is_public(&st) &&
            st.st_uid == usr.st_uid &&
            (streq(top, "/opt") ? pathmap_find(&job->files, dir) != NULL : is_part_of_program(dir)))
            strv_push(dirs, take_ptr(dir));
    }
}

static int fill(struct snapshotting *job)
{
    cleanup_strv struct strv dirs = { 0 };

    packages_list(&job->files);
    find_dirs(job, "/var/lib", &dirs);
    find_dirs(job, "/opt", &dirs);

    cleanup_fd int list = strv_to_file(&dirs);
    cleanup_fd int fd = open_beneath(job->draft, SNAPSHOT_DIRS, O_WRONLY | O_CREAT | O_EXCL, 0600);
    return fd < 0 ? fd : copy_bytes(list, fd, UINT64_MAX) ?: copy(job, "/" SNAPSHOT_ETC);
}

static void remove_unused(int all)
{
    cleanup_strv struct strv names = { 0 };

    dir_list(all, "", MAX_ENTRIES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_fd int unused = dir_open_locked(all, name, LOCK_EX | LOCK_NB);

        if (unused >= 0)
            path_remove_tree(all, name);
    }
}

static int take_snapshot(const char *dir, const char *name)
{
    static struct snapshotting job;
    cleanup_fd int all = path_make_dirs(dir) ?: dir_open_locked(AT_FDCWD, dir, LOCK_EX);
    cleanup_free char *list = path_join(name, SNAPSHOT_DIRS);

    /* Another server's helper may have been first. */
    if (all < 0 || faccessat(all, list, F_OK, 0) == 0)
        return MIN(all, 0);
    remove_unused(all);
    if (mkdirat(all, "draft", 0700) < 0 ||
        (job.draft = openat(all, "draft", O_PATH | O_CLOEXEC)) < 0)
        return -errno;
    return fill(&job) ?: (renameat(all, "draft", all, name) < 0 ? -errno : 0);
}

int system_main(int argc, char **argv)
{
    if (argc != 3) {
        log_error("__system is for codecell's own use");
        return EXIT_FAILURE;
    }
    umask(022);

    int r = take_snapshot(argv[1], argv[2]);
    if (r < 0)
        fprintf(stderr, "cannot write in %s: %s", argv[1], strerror(-r));
    return r < 0;
}
