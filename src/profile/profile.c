/* Finds a profile by name or path, and follows `extends` down to the built-in default. */
#include "profile/profile.h"

#include "base/dir.h"
#include "base/embedded.h"
#include "base/path.h"
#include "base/schema.h"
#include "base/suggest.h"
#include "profile/forms.h"
#include "profile/host_files.h"
#include "profile/layer.h"
#include "profile/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define MAX_FILES 16
#define PROCESSES_PER_CPU 256 /* a worker for each, with a pool of threads for each again */
#define BUILT_IN_DIR "profiles"
#define SUFFIX ".json"

static int load_named(struct profile *profile, const char *name, const struct layer *from,
                      struct error *err);

static bool is_path(const char *name)
{
    return strchr(name, '/') || ends_with(name, SUFFIX);
}

static char *user_dir(void)
{
    cleanup_free char *config = path_config_dir();

    return path_join(config, "profiles");
}

static const struct embedded *find_built_in(const char *name)
{
    cleanup_free char *path = xasprintf(BUILT_IN_DIR "/%s" SUFFIX, name);

    return embedded_find(path);
}

static char *user_file(const char *name)
{
    cleanup_free char *dir = user_dir();

    return xasprintf("%s/%s" SUFFIX, dir, name);
}

/* Where this file comes in the chain so far, from 1; or 0. */
static size_t place_in_chain(const struct profile *profile, const char *path)
{
    cleanup_free char *real = realpath(path, NULL);

    for (size_t i = 0; real && i < profile->files.len; i++)
        if (streq(profile->files.items[i], real))
            return i + 1;
    return 0;
}

/* For an error in what `from` extends; NULL stands for the command line. */
static int blame_extends(const struct layer *from, struct error *err)
{
    return from ? layer_blame(from, json_get(from->json, "extends") ?: from->json, err) : -EINVAL;
}

static void protect_host_files(cJSON *patterns)
{
    for (const struct host_file *file = host_files; file->pattern; file++)
        if (!(file->flags & HOST_FILE_MARKER))
            cJSON_AddItemToArray(patterns, cJSON_CreateString(file->pattern));
}

static void raise_to(cJSON *limits, const char *key, double least)
{
    cJSON *limit = json_get(limits, key);

    if (limit && limit->valuedouble < least)
        cJSON_SetNumberHelper(limit, least);
}

/* A built-in profile's limits are the least that a build gets, on a small machine. */
static void fit_to_machine(cJSON *limits)
{
    uint64_t half_mib = (uint64_t)get_phys_pages() * getpagesize() / 2 / MIB;
    cleanup_free char *half = xasprintf("%" PRIu64 "M", half_mib);
    const cJSON *memory = json_get(limits, "memory");

    raise_to(limits, "cpus", get_nprocs());
    raise_to(limits, "processes", get_nprocs() * PROCESSES_PER_CPU);
    if (memory && form_size(memory) < half_mib * MIB)
        json_set_string(limits, "memory", half);
}

/* Built-in profiles extend only each other, so that no file of the user's can loosen `strict`. */
static int load_built_in(struct profile *profile, const char *name, struct error *err)
{
    const struct embedded *file = find_built_in(name);
    cleanup(layer_done) struct layer layer = { 0 };
    int r = 0;

    /* Every start loads this one, so it is checked by a test instead. */
    if (streq(name, "default")) {
        layer = (struct layer){ .path = xstrdup(file->path), .json = json_embedded(file->path) };
        protect_host_files(json_get(json_get(layer.json, "workspace"), "protect"));
    } else if ((r = layer_parse(&layer, file->path, file->text, file->len, err)) == 0) {
        r = load_built_in(profile, json_get_string(layer.json, "extends") ?: "default", err);
    }
    fit_to_machine(json_get(layer.json, "limits"));
    return r < 0 ? r : layer_merge(&layer, profile->resolved, err);
}

/* `usual_base` is what the file extends if it does not say. */
static int load_file(struct profile *profile, const char *path, const char *usual_base,
                     const struct layer *from, struct error *err)
{
    cleanup(layer_done) struct layer layer = { 0 };
    cleanup_free char *users_default = user_file("default");
    size_t place = place_in_chain(profile, path);

    if (place > 0) {
        /* The user's default may extend another of their profiles, which in turn rests on it. */
        if (place_in_chain(profile, users_default) > place)
            return load_built_in(profile, "default", err);
        fail(err, -ELOOP, "\"extends\" leads in a circle, back to %s", path);
        return blame_extends(from, err);
    }
    if (profile->files.len == MAX_FILES) {
        fail(err, -ELOOP, "\"extends\" leads through more than %d files", MAX_FILES);
        return blame_extends(from, err);
    }
    /* A layer with a path was read, and its errors name their own line. */
    if (layer_read(&layer, path, err) < 0)
        return layer.path ? -EINVAL : blame_extends(from, err);
    strv_add(&profile->files, layer.path);

    int r = load_named(profile, json_get_string(layer.json, "extends") ?: usual_base, &layer, err);
    return r < 0 ? r : layer_merge(&layer, profile->resolved, err);
}

static int refuse_name(const char *name, const struct layer *from, struct error *err)
{
    cleanup_strv struct strv names = { 0 };

    profile_list(&names);
    const char *near = suggest(name, (const char *const *)names.items);
    cleanup_free char *known = strv_join(&names, ", ");

    if (near)
        fail(err, -ENOENT, "there is no profile named %s; did you mean \"%s\"?", quoted(name).text,
             near);
    else
        fail(err, -ENOENT,
             "there is no profile named %s; give one of %s, or the path of a " SUFFIX " file",
             quoted(name).text, known);
    return blame_extends(from, err);
}

static char *locate(const char *name, const struct layer *from)
{
    cleanup_free char *path = path_expand_home(name);
    cleanup_free char *dir = from ? path_parent(from->path) : NULL;

    return dir && *path != '/' ? path_join(dir, path) : take_ptr(path);
}

static int load_named(struct profile *profile, const char *name, const struct layer *from,
                      struct error *err)
{
    if (is_path(name)) {
        cleanup_free char *path = locate(name, from);

        return load_file(profile, path, "default", from, err);
    }

    cleanup_free char *path = user_file(name);
    struct stat st;
    bool is_users = lstat(path, &st) == 0;

    if (!find_built_in(name))
        return is_users ? load_file(profile, path, "default", from, err)
                        : refuse_name(name, from, err);

    /* The user's file of this name stands in for the built-in one, and builds on it. */
    if (is_users && place_in_chain(profile, path) == 0)
        return load_file(profile, path, name, from, err);
    return load_built_in(profile, name, err);
}

int profile_load(const char *name, struct profile **ret, struct error *err)
{
    struct profile *profile = xnew(struct profile);

    name = name ?: "default";
    profile->resolved = cJSON_CreateObject();

    int r = load_named(profile, name, NULL, err);
    if (r < 0) {
        profile_free(profile);
        return r;
    }
    profile->name = xstrdup(is_path(name) ? profile->files.items[0] : name);
    settings_read(profile);
    *ret = profile;
    return 0;
}

static void add_name(struct strv *names, const char *file)
{
    if (*file == '.' || !ends_with(file, SUFFIX))
        return;

    cleanup_free char *name = xstrndup(file, strlen(file) - strlen(SUFFIX));
    strv_add_once(names, name);
}

void profile_list(struct strv *names)
{
    cleanup_free char *dir = user_dir();
    cleanup_strv struct strv files = { 0 };

    for (const struct embedded *file = embedded_files; file->path; file++)
        if (path_within(file->path, BUILT_IN_DIR) == path_name(file->path))
            add_name(names, path_name(file->path));

    dir_list(AT_FDCWD, dir, SIZE_MAX, &files);
    strv_sort(&files);
    STRV_FOREACH(file, &files)
        add_name(names, file);
}
