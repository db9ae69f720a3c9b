#include "audit/log.h"

#include "audit/files.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>

struct audit_log {
    char *dir;
    char *path; /* of the file last written, or NULL */
};

struct audit_log *audit_log_new(const char *workspace_dir)
{
    struct audit_log *log = xnew(struct audit_log);

    log->dir = audit_dir_path(workspace_dir);
    return log;
}

void audit_log_free(struct audit_log *log)
{
    if (!log)
        return;
    free(log->dir);
    free(log->path);
    free(log);
}

cJSON *audit_record_new(const char *event, const char *run)
{
    cJSON *record = cJSON_CreateObject();
    struct timespec now;
    char time[48], own_id[11] = { *event };

    if (!run)
        random_id(own_id + 1, sizeof own_id - 1);
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(time, sizeof time, "%.19s.%03ldZ", utc_text(now.tv_sec).text, now.tv_nsec / 1000000);

    cJSON_AddNumberToObject(record, "version", AUDIT_VERSION);
    cJSON_AddStringToObject(record, "event", event);
    cJSON_AddStringToObject(record, "run", run ?: own_id);
    cJSON_AddStringToObject(record, "time", time);
    return record;
}

cJSON *audit_grant_new(const char *grant, const char *by)
{
    cJSON *record = audit_record_new("grant", NULL);

    cJSON_AddStringToObject(record, "grant", grant);
    cJSON_AddStringToObject(record, "by", by);
    return record;
}

static void add_escape(struct buf *json, unsigned char byte)
{
    static const char bytes[] = "\"\\\n\r\t", letters[] = "\"\\nrt", hex[] = "0123456789abcdef";
    const char *known = strchr(bytes, byte);

    if (known)
        buf_add(json, (char[]){ '\\', letters[known - bytes] }, 2);
    else
        buf_add(json, (char[]){ '\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 15] }, 6);
}

cJSON *audit_long_string(const char *text)
{
    cleanup_buf struct buf json = { 0 };

    buf_add_char(&json, '"');
    while (*text) {
        const char *plain = text;

        while ((unsigned char)*text >= ' ' && *text != '"' && *text != '\\')
            text++;
        buf_add(&json, plain, text - plain);
        if (*text)
            add_escape(&json, *text++);
    }
    buf_add_char(&json, '"');
    return cJSON_CreateRaw(json.data);
}

/* -EFBIG if the file is full. */
static int open_with_room(const char *path, int flags)
{
    cleanup_fd int fd = open(path, flags | O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode))
        return -EINVAL;
    return (size_t)st.st_size < AUDIT_FILE_BYTES ? take_fd(&fd) : -EFBIG;
}

static void drop_old_files(const struct audit_log *log, const struct audit_files *files)
{
    for (size_t i = 0; i + AUDIT_FILES_KEPT <= files->count; i++) {
        cleanup_free char *path = audit_file_path(log->dir, files->numbers[i]);

        unlink(path);
    }
}

/* Servers that find a file full at the same moment all arrive at the same next one. */
static int open_newest(struct audit_log *log)
{
    cleanup_audit_files struct audit_files files = { 0 };

    free(take_ptr(log->path));
    int r = path_make_dirs(log->dir) ?: audit_files_list(log->dir, &files);
    if (r < 0)
        return r;

    for (uint64_t number = files.count ? files.numbers[files.count - 1] : 1;; number++) {
        log->path = audit_file_path(log->dir, number);
        r = open_with_room(log->path, O_CREAT);
        if (r != -EFBIG)
            return r;
        free(log->path);
        drop_old_files(log, &files);
    }
}

/* Returns 1 if the line was joined to one that a crash or a full disk had left unfinished. Looking
 * beforehand would not do: another server's write may be half way through. */
static int append_line(int fd, char *line)
{
    const struct iovec parts[] = { { line, strlen(line) }, { "\n", 1 } };
    char before = '\n';

    ssize_t written = TEMP_FAILURE_RETRY(writev(fd, parts, ARRAY_LEN(parts)));
    if (written < 0)
        return -errno;
    if ((size_t)written <= parts[0].iov_len)
        return -ENOSPC;

    off_t start = lseek(fd, 0, SEEK_CUR) - written;
    if (start > 0 && pread(fd, &before, 1, start - 1) < 0)
        return -errno;
    return before != '\n';
}

int audit_log_append(struct audit_log *log, const cJSON *record, struct error *err)
{
    cleanup_free char *line = json_print(record);
    /* Opened afresh each time, so that a log that was moved or deleted starts again. */
    cleanup_fd int fd = log->path ? open_with_room(log->path, 0) : -1;

    if (fd < 0)
        fd = open_newest(log);

    int r = fd < 0 ? fd : append_line(fd, line);
    while (r > 0)
        r = append_line(fd, line);
    if (r < 0)
        return fail(err, r, "cannot write the audit log %s: %s", log->path ?: log->dir,
                    strerror(-r));
    return 0;
}
