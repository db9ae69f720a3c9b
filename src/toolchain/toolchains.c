#include "base/hash.h"
#include "base/path.h"
#include "base/schema.h"
#include "base/suggest.h"
#include "system/system.h"
#include "toolchain/finder.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_DIRS 240 /* each is an overlay, with a descriptor */
#define MAX_HIDDEN 2000

static const cJSON *part(const struct finder *finder, const char *key)
{
    return json_get(finder->definition, key);
}

static bool may_add_dir(struct finder *finder, const char *real)
{
    if (place_is_too_wide(finder, real))
        return false;
    if (++finder->dir_count == MAX_DIRS + 1)
        strv_addf(&finder->found->warnings,
                  "%s and all later directories are left out, since code gets at most %d. List the "
                  "toolchains that the project needs in the profile's \"toolchains\".",
                  real, MAX_DIRS);
    return finder->dir_count <= MAX_DIRS;
}

static bool is_link(const char *path)
{
    struct stat st;

    return lstat(path, &st) == 0 && S_ISLNK(st.st_mode);
}

/* At its real path, which is the one that its programs have built into them. */
static void add_read(struct finder *finder, const struct place_pair *place)
{
    cleanup_free char *real = place_resolve(finder, place->host);
    struct stat st;

    if (!real || stat(real, &st) < 0)
        return;
    /* `npm link` and its like put a link to one of the user's projects among the packages. */
    if (!place_is_shown(finder, real) && !(place->has_any_name && is_link(place->host))) {
        if (S_ISDIR(st.st_mode) ? !may_add_dir(finder, real) : !S_ISREG(st.st_mode))
            return;
        place_share(finder, real, S_ISDIR(st.st_mode) ? SHARE_DIR : SHARE_FILE, real);
    }
    if (!streq(place->inside, real) && !place_is_shown(finder, place->inside))
        place_share(finder, place->inside, SHARE_LINK, real);
}

static struct share *add_cache(struct finder *finder, const struct place_pair *place)
{
    cleanup_free char *real = place_resolve(finder, place->host);
    struct stat st;

    if (!path_within(place->inside, path_home()))
        add_read(finder, place);
    else if (real && stat(real, &st) == 0 && S_ISDIR(st.st_mode) && may_add_dir(finder, real))
        return place_share(finder, place->inside, SHARE_CACHE, real);
    return NULL;
}

static bool workspace_has_marker(struct finder *finder)
{
    cleanup_buf struct buf pattern = { 0 };
    const cJSON *marker;
    bool has = !part(finder, "markers");

    place_escape(&pattern, finder->workspace, strlen(finder->workspace));

    size_t root_len = pattern.len;
    cJSON_ArrayForEach(marker, part(finder, "markers")) {
        cleanup_free char *at_root = path_join(finder->workspace, marker->valuestring);
        glob_t found = { 0 };

        witnesses_add(&finder->found->witnesses, at_root);
        buf_set_len(&pattern, root_len);
        buf_printf(&pattern, "/{,*/}%s", marker->valuestring);
        has = has || glob(pattern.data, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
        globfree(&found);
    }
    return has;
}

static void add_plain_cache(struct finder *finder, const struct place_pair *place)
{
    add_cache(finder, place);
}

static void add_download(struct finder *finder, const struct place_pair *place)
{
    struct share *share = add_cache(finder, place);

    if (share)
        share->is_needed = workspace_has_marker(finder);
}

/* A cache is shown at the path that it has inside, and anything else at its real one. */
static void add_hidden(struct finder *finder, const struct place_pair *place)
{
    cleanup_free char *dir = path_parent(place->host), *real_dir = realpath(dir, NULL);
    cleanup_free char *real = path_join(real_dir ?: dir, path_name(place->host));

    strv_add(&finder->found->hidden, place->inside, real);
}

static void add_program_dir(struct finder *finder, const struct place_pair *place)
{
    strv_add(&finder->program_dirs, place->host, finder->name);
}

static void add_places(struct finder *finder)
{
    places_each(finder, part(finder, "read"), add_read);
    places_each(finder, part(finder, "downloads"), add_download);
    places_each(finder, part(finder, "caches"), add_plain_cache);
    places_each(finder, part(finder, "hide"), add_hidden);
    places_each(finder, part(finder, "path"), add_program_dir);
}

static void try_prefix(struct finder *finder, const struct place_pair *place)
{
    cleanup_free char *real = realpath(place->host, NULL);
    cleanup_buf struct buf pattern = { 0 };
    glob_t found = { 0 };

    if (!real || place_is_mounted(finder, real))
        return;
    place_escape(&pattern, real, strlen(real));
    buf_printf(&pattern, "/%s", json_get_string(finder->definition, "landmark"));
    if (glob(pattern.data, GLOB_NOSORT, NULL, &found) == 0) {
        finder->prefix = place->host;
        add_places(finder);
        user_settings_find(finder, true);
        finder->prefix = NULL;
    }
    globfree(&found);
}

/* Wherever a toolchain was unpacked, its programs are on PATH. */
static void try_prefixes(struct finder *finder)
{
    cleanup_strv struct strv dirs = { 0 };

    places_each(finder, part(finder, "prefixes"), try_prefix);
    strv_split(&dirs, env_value("PATH") ?: "", ":");
    STRV_FOREACH(dir, &dirs) {
        bool is_candidate = *dir == '/' && !system_shows(dir) && strstr(path_name(dir), "bin");
        cleanup_free char *real = is_candidate ? place_resolve(finder, dir) : NULL;
        cleanup_free char *prefix = real ? path_parent(real) : NULL;

        if (prefix && !place_is_shown(finder, real))
            try_prefix(finder, &(struct place_pair){ prefix, prefix });
    }
}

static bool has_program(const struct finder *finder)
{
    const char *name = json_get_string(finder->definition, "program");
    cleanup_free char *path = name ? path_find_program(name, NULL) : NULL;

    return path;
}

static void add_toolchain(struct finder *finder)
{
    size_t before = finder->found->shares.count + finder->program_dirs.len;

    add_places(finder);
    if (part(finder, "landmark"))
        try_prefixes(finder);

    bool is_installed = finder->found->shares.count + finder->program_dirs.len > before;
    if (is_installed && cJSON_IsTrue(part(finder, "untried")))
        strv_add(&finder->found->untried, finder->name);
    user_settings_find(finder, is_installed || has_program(finder));
}

/* What was granted is the directory at that path, and not wherever a symlink now leads. */
static void add_granted(struct finder *finder, const char *path)
{
    cleanup_free char *real = place_resolve(finder, path);
    struct stat st;

    finder->name = "granted";
    place_watch(finder, path);
    if (!real || !streq(real, path) || stat(real, &st) < 0 || !S_ISDIR(st.st_mode))
        strv_addf(&finder->found->warnings,
                  "%s was granted, but is left out: it is no longer a directory of that name.",
                  path);
    else if (!place_is_shown(finder, real))
        place_share(finder, real, SHARE_DIR, real);
}

static bool is_chosen(const struct profile *profile, const cJSON *definition)
{
    const struct strv *names = &profile->toolchains.names;

    return profile->toolchains.are_all || strv_contains(names, definition->string) ||
           strv_contains(names, json_get_string(definition, "part_of") ?: "") ||
           (names->len && cJSON_IsTrue(json_get(definition, "always")));
}

static int check_names(const struct profile *profile, const cJSON *definitions, struct error *err)
{
    cleanup_strv struct strv known = { 0 };
    const cJSON *definition;

    cJSON_ArrayForEach(definition, definitions)
        strv_add(&known, definition->string);
    STRV_FOREACH(name, &profile->toolchains.names) {
        if (strv_contains(&known, name))
            continue;

        const char *near = suggest(name, (const char *const *)known.items);
        cleanup_free char *all = strv_join(&known, ", ");
        return fail(err, -EINVAL,
                    "the profile's \"toolchains\" has %s, but there is none of that name; %s %s%s",
                    quoted(name).text, near ? "did you mean" : "give one of", near ?: all,
                    near ? "?" : "");
    }
    return 0;
}

/* Otherwise the sandbox's home would cover, or be covered by, something that code needs. */
static bool can_place_home(const struct finder *finder)
{
    static const char *const own[] = { "/proc", "/sys", "/dev", "/etc", "/.codecell" };
    static const char *const needed[] = { "/tmp",     "/run",      "/var/tmp",
                                          "/usr/bin", "/usr/sbin", "/usr/lib" };
    const char *home = path_home();

    ARRAY_FOREACH(dir, own)
        if (path_within(home, *dir))
            return false;
    ARRAY_FOREACH(dir, needed)
        if (path_within(*dir, home))
            return false;
    return !place_is_mounted(finder, home) && (!system_shows(home) || access(home, F_OK) == 0);
}

static void list_mounts(struct finder *finder)
{
    const struct profile *profile = finder->profile;
    cleanup_free char *state_dir = realpath(finder->state_dir, NULL);

    strv_add(&finder->untrusted, finder->workspace, state_dir ?: finder->state_dir);
    strv_add(&finder->mounted, finder->workspace);
    for (size_t i = 0; i < profile->mount_count; i++) {
        cleanup_free char *real = realpath(profile->mounts[i].path, NULL);

        strv_add(&finder->mounted, profile->mounts[i].path, real);
        if (real && profile->mounts[i].write)
            strv_add(&finder->untrusted, real);
    }
}

/* A settings file within a directory that is shown is hidden behind its filtered copy. */
static void cover_settings(struct toolchains *found)
{
    PATHMAP_FOREACH(struct share, share, &found->shares) {
        cleanup_free char *real =
            share->kind == SHARE_TEXT ? realpath(pathmap_path(share), NULL) : NULL;
        const struct share *above = real ? pathmap_above(&found->shares, real) : NULL;

        if (above && above->kind == SHARE_DIR) {
            cleanup_free char *copy = xasprintf(FILTERED_DIR "%s", real);

            strv_add(&found->hidden, real);
            shares_add(&found->shares, copy, SHARE_TEXT, share->source, share->owner);
        }
    }
}

/* Only a cache can have another in it: the part that is copied if the whole is too large. */
static void drop_covered(struct pathmap *shares)
{
    for (struct share *share = pathmap_first(shares), *next; share; share = next) {
        const struct share *above = pathmap_above(shares, pathmap_path(share));

        next = pathmap_next(share);
        if (above && (above->kind != SHARE_CACHE || share->kind != SHARE_CACHE))
            shares_remove(shares, share);
    }
}

static uint64_t digest_of(const struct toolchains *found)
{
    const struct strv *lists[] = { &found->hidden, &found->path, &found->env };
    uint64_t digest = found->has_home;

    PATHMAP_FOREACH(struct share, share, &found->shares) {
        struct stat st = { 0 };

        if (share->kind <= SHARE_FILE)
            stat(share->source, &st);
        digest =
            hash_mix(hash_mix(digest, hash_text(pathmap_path(share))), hash_text(share->source));
        digest = hash_mix(hash_mix(digest, st.st_ino), 2 * share->kind + share->is_needed);
    }
    ARRAY_FOREACH(list, lists)
        STRV_FOREACH(item, *list)
            digest = hash_mix(digest, hash_text(item));
    return digest;
}

/* The programs are the image's. A commit is still the user's. */
static void find_for_image(struct finder *finder)
{
    const struct profile *profile = finder->profile;

    finder->name = "git";
    if (profile_commits(profile) && (profile->toolchains.are_all || profile->toolchains.names.len))
        user_settings_find_for_image(finder);
    if (finder->granted->len)
        strv_addf(&finder->found->warnings,
                  "The %s runtime shows no directory that `codecell allow --path` has granted.",
                  profile->runtime);
    finder->found->digest = digest_of(finder->found);
}

static int find(struct finder *finder, struct error *err)
{
    const struct profile *profile = finder->profile;
    struct toolchains *found = finder->found;
    cleanup_json cJSON *definitions = NULL;

    list_mounts(finder);
    if (profile->image) {
        find_for_image(finder);
        return 0;
    }
    found->has_home = can_place_home(finder);
    if ((profile->toolchains.are_all || profile->toolchains.names.len) &&
        (definitions_load(&found->witnesses, &definitions, err) < 0 ||
         check_names(profile, definitions, err) < 0))
        return -EINVAL;

    cJSON_ArrayForEach(finder->definition, definitions) {
        finder->name = finder->definition->string;
        if (is_chosen(profile, finder->definition))
            add_toolchain(finder);
    }
    STRV_FOREACH(path, finder->granted)
        add_granted(finder, path);
    programs_find(finder);
    cover_settings(found);
    drop_covered(&found->shares);
    strv_sort(&found->hidden);
    strv_sort(&found->indexes);
    if (found->hidden.len > MAX_HIDDEN)
        return fail(err, -E2BIG,
                    "the toolchains have more than %d files to hide, such as %s. List those that "
                    "the project needs in the profile's \"toolchains\"",
                    MAX_HIDDEN, found->hidden.items[MAX_HIDDEN / 2]);
    found->digest = digest_of(found);
    return 0;
}

int toolchains_find(const struct profile *profile, const char *workspace, const char *state_dir,
                    const struct strv *granted, struct toolchains *ret, struct error *err)
{
    struct finder finder = { profile, workspace, state_dir, granted, .found = ret };

    *ret = (struct toolchains){ 0 };
    int r = find(&finder, err);
    strv_done(&finder.mounted);
    strv_done(&finder.untrusted);
    strv_done(&finder.program_dirs);
    if (r < 0)
        toolchains_done(ret);
    return r;
}

void toolchains_done(struct toolchains *toolchains)
{
    struct strv *lists[] = { &toolchains->hidden,  &toolchains->path,    &toolchains->env,
                             &toolchains->indexes, &toolchains->untried, &toolchains->warnings };

    shares_done(&toolchains->shares);
    ARRAY_FOREACH(list, lists)
        strv_done(*list);
    witnesses_done(&toolchains->witnesses);
    *toolchains = (struct toolchains){ 0 };
}
