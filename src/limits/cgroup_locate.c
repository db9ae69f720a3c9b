#include "limits/cgroup_home.h"

#include "base/path.h"
#include "base/strv.h"

static bool list_has(const char *commas, const char *word)
{
    cleanup_strv struct strv words = { 0 };

    strv_split(&words, commas, ",");
    return strv_contains(&words, word);
}

/* A line is ID:CONTROLLERS:PATH, with no controllers for v2. */
static char *find_membership(const char *memberships, const char *controller)
{
    cleanup_strv struct strv lines = { 0 };

    strv_split(&lines, memberships, "\n");
    STRV_FOREACH(line, &lines) {
        char *path = line;

        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (path && (controller ? list_has(controllers, controller) : !*controllers))
            return xstrdup(path);
    }
    return NULL;
}

/* mountinfo writes white space and backslashes as \ooo. */
static char *unescape(char *field)
{
    char *out = field;

    for (const char *in = field; *in; out++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 4;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    return field;
}

/* A line is ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS. In a container, ROOT may
 * be a cgroup some way down. */
static char *locate_in_mount(const char *line, const char *cgroup, const char *controller)
{
    cleanup_strv struct strv fields = { 0 };

    strv_split(&fields, line, " ");
    if (fields.len < 10)
        return NULL;

    const char *type = fields.items[fields.len - 3], *options = fields.items[fields.len - 1];
    if (controller ? !streq(type, "cgroup") || !list_has(options, controller)
                   : !streq(type, "cgroup2"))
        return NULL;

    const char *rest = path_within(cgroup, unescape(fields.items[3]));
    if (!rest || streq(rest, "..") || after_prefix(rest, "../"))
        return NULL;

    const char *mount_point = unescape(fields.items[4]);
    return *rest ? path_join(mount_point, rest) : xstrdup(mount_point);
}

char *cgroup_locate(const char *memberships, const char *mounts, const char *controller)
{
    cleanup_free char *cgroup = find_membership(memberships, controller);
    cleanup_strv struct strv lines = { 0 };

    if (!cgroup)
        return NULL;
    strv_split(&lines, mounts, "\n");
    STRV_FOREACH(line, &lines) {
        char *dir = locate_in_mount(line, cgroup, controller);

        if (dir)
            return dir;
    }
    return NULL;
}
