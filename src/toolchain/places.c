#include "base/path.h"
#include "system/system.h"
#include "toolchain/finder.h"
#include "workspace/route.h"

#include <dirent.h>
#include <glob.h>
#include <sys/stat.h>

#define WILDCARDS "*?[{"
#define MAX_VARIABLE_DEPTH 8

/* Every toolchain has these among its `homes`. */
static const struct {
    const char *name, *usual;
} base_dirs[] = {
    { "XDG_CONFIG_HOME", "~/.config" },
    { "XDG_CACHE_HOME", "~/.cache" },
    { "XDG_DATA_HOME", "~/.local/share" },
    { "XDG_STATE_HOME", "~/.local/state" },
};

void place_done(struct place_pair *place)
{
    free(take_ptr(place->host));
    free(take_ptr(place->inside));
}

char *place_respell(const char *path)
{
    cleanup_free char *normal = path_normalise(path);
    const char *rest = path_within(normal, path_home_alias());

    return rest ? path_join(path_home(), rest) : take_ptr(normal);
}

bool place_is_mounted(const struct finder *finder, const char *path)
{
    return path_within_any(path, &finder->mounted);
}

static bool expand(const struct finder *finder, const char *text, unsigned depth,
                   struct place_pair *ret);

static bool look_up(const struct finder *finder, const char *name, unsigned depth,
                    struct place_pair *ret)
{
    const char *root = json_get_string(json_get(finder->definition, "roots"), name);
    const char *usual = root ?: json_get_string(json_get(finder->definition, "homes"), name);
    const char *given = streq(name, "PREFIX") ? finder->prefix : env_value(name);

    ARRAY_FOREACH(dir, base_dirs)
        usual = streq(name, dir->name) ? dir->usual : usual;
    if (!given || *given != '/')
        return usual && expand(finder, usual, depth + 1, ret);

    /* Of a list, as GOPATH may be, the first is the one that is written. */
    cleanup_free char *first =
        xstrndup(given, given == finder->prefix ? SIZE_MAX : strcspn(given, ":"));
    cleanup_free char *host = place_respell(first);
    bool stays = root || !usual || path_within(host, path_home()) || place_is_mounted(finder, host);

    /* Outside the home there would be nowhere to write. */
    if (stays || !expand(finder, usual, depth + 1, ret))
        ret->inside = xstrdup(host);
    free(ret->host);
    ret->host = take_ptr(host);
    return true;
}

static bool expand(const struct finder *finder, const char *text, unsigned depth,
                   struct place_pair *ret)
{
    size_t len = *text == '/' ? 0 : strcspn(text, "/");
    cleanup_free char *head = xstrndup(text, len);
    cleanup(place_done) struct place_pair start = { 0 };

    if (len == 0 && *text)
        start = (struct place_pair){ xstrdup(""), xstrdup("") };
    else if (streq(head, "~"))
        start = (struct place_pair){ xstrdup(path_home()), xstrdup(path_home()) };
    else if (*head != '$' || depth > MAX_VARIABLE_DEPTH ||
             !look_up(finder, head + 1, depth, &start))
        return false;
    ret->host = xasprintf("%s%s", start.host, text + len);
    ret->inside = xasprintf("%s%s", start.inside, text + len);
    return true;
}

bool place_expand(const struct finder *finder, const char *text, struct place_pair *ret)
{
    *ret = (struct place_pair){ 0 };
    return expand(finder, text, 0, ret);
}

void place_watch(struct finder *finder, const char *path)
{
    cleanup_free char *parent = path_parent(path);
    struct stat st;

    if (lstat(path, &st) == 0 || lstat(parent, &st) == 0 || !*parent || streq(parent, path))
        witnesses_add(&finder->found->witnesses, path);
    else
        place_watch(finder, parent);
}

void place_escape(struct buf *pattern, const char *path, size_t len)
{
    for (size_t i = 0; i < len; i++)
        buf_printf(pattern, strchr(WILDCARDS ",}\\", path[i]) ? "\\%c" : "%c", path[i]);
}

/* Whatever glob() looks at could change its answer. Its callbacks take no data. */
static struct finder *globbing;

static void *watch_and_open(const char *path)
{
    place_watch(globbing, path);
    return opendir(path);
}

static struct dirent *read_entry(void *dir)
{
    return readdir(dir);
}

static void close_dir(void *dir)
{
    closedir(dir);
}

static int watch_and_lstat(const char *path, struct stat *st)
{
    place_watch(globbing, path);
    return lstat(path, st);
}

static void visit_matches(struct finder *finder, const char *pattern, place_fn *visit)
{
    cleanup(place_done) struct place_pair whole = { 0 };
    cleanup_buf struct buf escaped = { 0 };
    glob_t found = {
        .gl_opendir = watch_and_open,
        .gl_readdir = read_entry,
        .gl_closedir = close_dir,
        .gl_lstat = watch_and_lstat,
        .gl_stat = stat,
    };

    if (!place_expand(finder, pattern, &whole))
        return;

    const char *tail = pattern + (*pattern == '/' ? 0 : strcspn(pattern, "/"));
    int host_len = (int)(strlen(whole.host) - strlen(tail));
    int inside_len = (int)(strlen(whole.inside) - strlen(tail));
    place_escape(&escaped, whole.host, host_len);
    buf_add_str(&escaped, tail);

    globbing = finder;
    glob(escaped.data, GLOB_BRACE | GLOB_ALTDIRFUNC, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        cleanup_free char *inside =
            xasprintf("%.*s%s", inside_len, whole.inside, found.gl_pathv[i] + host_len);
        cleanup(place_done) struct place_pair place = { path_normalise(found.gl_pathv[i]),
                                                        path_normalise(inside),
                                                        ends_with(tail, "*") };

        visit(finder, &place);
    }
    globfree(&found);
}

void places_each(struct finder *finder, const cJSON *patterns, place_fn *visit)
{
    const cJSON *pattern;

    cJSON_ArrayForEach(pattern, patterns)
        if (!finder->prefix == !path_within(pattern->valuestring, "$PREFIX"))
            visit_matches(finder, pattern->valuestring, visit);
}

char *place_resolve(struct finder *finder, const char *path)
{
    cleanup_free char *real = realpath(path, NULL);

    if (!real || path_within_any(real, &finder->untrusted))
        return NULL;
    if (streq(real, path))
        return take_ptr(real);

    STRV_FOREACH(dir, &finder->untrusted) {
        cleanup(route_done) struct route route = { 0 };

        route_trace(dir, path, &route);
        if (route.turns.len)
            return NULL;
    }
    witnesses_add(&finder->found->witnesses, real);
    return take_ptr(real);
}

bool place_is_shown(const struct finder *finder, const char *real)
{
    const struct pathmap *shares = &finder->found->shares;

    return place_is_mounted(finder, real) || system_shows(real) || pathmap_find(shares, real) ||
           pathmap_above(shares, real);
}

bool place_is_too_wide(const struct finder *finder, const char *real)
{
    static const char *const general[] = { "~/.local", "~/.local/bin", "~/.local/lib", "/opt",
                                           "/home",    "/var",         "/var/lib",     "/var/tmp",
                                           "/srv",     "/mnt",         "/media",       "/tmp" };
    static const char *const own[] = { "/proc", "/sys", "/dev", "/run", "/etc", "/.codecell" };
    cleanup_free char *config = path_config_dir();
    cleanup_strv struct strv held = { 0 };

    strv_add(&held, path_home(), finder->workspace, finder->state_dir, config);
    ARRAY_FOREACH(dir, general)
        strv_push(&held, path_expand_home(*dir));
    ARRAY_FOREACH(dir, base_dirs) {
        strv_push(&held, path_expand_home(dir->usual));
        strv_add(&held, env_value(dir->name));
    }
    STRV_FOREACH(dir, &held)
        if (path_within(dir, real))
            return true;
    ARRAY_FOREACH(dir, own)
        if (path_within(real, *dir))
            return true;
    return false;
}

struct share *place_share(struct finder *finder, const char *path, enum share_kind kind,
                          const char *source)
{
    if (place_is_mounted(finder, path) ||
        (!finder->found->has_home && path_within(path, path_home())))
        return NULL;
    return shares_add(&finder->found->shares, path, kind, source, finder->name);
}
