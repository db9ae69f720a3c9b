#include "system/packages.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/path.h"

#include <md5.h>
#include <sha2.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#define DPKG_STATUS "/var/lib/dpkg/status"
#define DPKG_INFO "/var/lib/dpkg/info"
#define UCF_HASHES "/var/lib/ucf/hashfile"
#define PACMAN_DIR "/var/lib/pacman/local"
#define RPM "/usr/bin/rpm"
#define RPM_DIR "/var/lib/rpm"

#define MAX_LIST_BYTES (512 * MIB)
#define MAX_PACKAGES 100000
/* A list of files is in order, and so has /opt near its start. */
#define LIST_START_BYTES (16 * KIB)

void packages_watch(struct witnesses *witnesses)
{
    static const char *const paths[] = {
        DPKG_STATUS,
        UCF_HASHES,
        PACMAN_DIR,
        (RPM_DIR "/rpmdb.sqlite"),
        (RPM_DIR "/Packages"),
        (RPM_DIR "/Packages.db"),
        "/opt",
        "/var/lib",
        "/etc/static", /* NixOS's */
    };

    ARRAY_FOREACH(path, paths)
        witnesses_add(witnesses, *path);
}

static void add(struct pathmap *files, const char *path, const char *digest)
{
    const char *in_opt = after_prefix(path, "/opt/");

    if (in_opt && *in_opt) {
        cleanup_free char *top = xstrndup(path, in_opt - path + strcspn(in_opt, "/"));

        pathmap_put(struct packaged_file, files, top);
    } else if (after_prefix(path, "/etc/") && digest) {
        struct packaged_file *file = pathmap_put(struct packaged_file, files, path);

        snprintf(file->digest, sizeof file->digest, "%s", digest);
    }
}

typedef void line_fn(struct pathmap *files, char *line);

static void each_line(struct pathmap *files, struct buf *text, line_fn *visit)
{
    for (char *rest = text->data, *line; (line = strsep(&rest, "\n"));)
        visit(files, line);
}

static void each_line_of(struct pathmap *files, const char *path, line_fn *visit)
{
    cleanup_buf struct buf text = { 0 };

    read_file(AT_FDCWD, path, MAX_LIST_BYTES, &text);
    each_line(files, &text, visit);
}

/* " /etc/name digest", and perhaps more. A name with a blank gets a digest that nothing has. */
static void add_conffile(struct pathmap *files, char *line)
{
    if (!after_prefix(line++, " /etc/"))
        return;

    const char *path = strsep(&line, " "), *digest = strsep(&line, " ");
    add(files, path, digest && *digest ? digest : NULL);
}

/* "digest  /etc/name". rpm has no digest for a file that a package only lays claim to. */
static void add_checksum_line(struct pathmap *files, char *line)
{
    const char *digest = strsep(&line, " ");

    if (line)
        add(files, line + strspn(line, " "), *digest ? digest : NULL);
}

static void add_dpkg_path(struct pathmap *files, char *line)
{
    add(files, line, NULL);
}

/* "etc/name", and later "etc/name<tab>digest" for those that the user is meant to edit. */
static void add_pacman_path(struct pathmap *files, char *line)
{
    cleanup_free char *path = xasprintf("/%s", strsep(&line, "\t"));

    add(files, path, line ?: "");
}

static void list_dpkg_opt(struct pathmap *files)
{
    cleanup_strv struct strv in_opt = { 0 }, names = { 0 };

    dir_list(AT_FDCWD, "/opt", 0, &in_opt);
    if (in_opt.len)
        dir_list(AT_FDCWD, DPKG_INFO, 10 * MAX_PACKAGES, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *path = path_join(DPKG_INFO, name);
        cleanup_buf struct buf text = { 0 };

        if (!ends_with(name, ".list"))
            continue;
        /* The last line may have been cut short. */
        if (read_file(AT_FDCWD, path, LIST_START_BYTES, &text) == -EFBIG &&
            strrchr(text.data, '\n'))
            *strrchr(text.data, '\n') = '\0';
        if (strstr(buf_str(&text), "\n/opt/"))
            each_line(files, &text, add_dpkg_path);
    }
}

static void list_pacman(struct pathmap *files)
{
    cleanup_strv struct strv packages = { 0 };

    dir_list(AT_FDCWD, PACMAN_DIR, MAX_PACKAGES, &packages);
    STRV_FOREACH(package, &packages) {
        cleanup_free char *path = xasprintf(PACMAN_DIR "/%s/files", package);

        each_line_of(files, path, add_pacman_path);
    }
}

/* Its database has had three formats, so rpm itself is asked. */
static void list_rpm(struct pathmap *files)
{
    static const char *const argv[] = {
        "rpm",
        "--dbpath",
        RPM_DIR,
        "--query",
        "--all",
        "--nodigest",
        "--nosignature",
        "--queryformat",
        "[%{FILEDIGESTS} %{FILENAMES}\n]",
        NULL,
    };
    cleanup(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    cleanup_fd int out = memfd_with("files", "", 0);
    cleanup_buf struct buf text = { 0 };
    pid_t rpm;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    if (access(RPM_DIR, F_OK) < 0 ||
        posix_spawn(&rpm, RPM, &actions, NULL, (char **)argv, environ) != 0)
        return;
    waitpid(rpm, NULL, 0);
    lseek(out, 0, SEEK_SET);
    read_all(out, MAX_LIST_BYTES, &text);
    each_line(files, &text, add_checksum_line);
}

void packages_list(struct pathmap *files)
{
    each_line_of(files, DPKG_STATUS, add_conffile);
    each_line_of(files, UCF_HASHES, add_checksum_line);
    list_dpkg_opt(files);
    list_pacman(files);
    list_rpm(files);
}

bool packaged_file_has(const struct packaged_file *file, const void *bytes, size_t len)
{
    char digest[SHA256_DIGEST_STRING_LENGTH];

    if (strlen(file->digest) == 2 * MD5_DIGEST_LENGTH)
        return streq(MD5Data(bytes, len, digest), file->digest);
    return !*file->digest || streq(SHA256Data(bytes, len, digest), file->digest);
}
