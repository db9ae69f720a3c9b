/* The private settings: the real ones, made safe, with whatever code has changed in them since. */
#include "gitsync/helper.h"

#include "base/hash.h"
#include "git/safe_config.h"

#include <strings.h>

#define BASE_CONFIG "config"
#define COPY_PREFIX "config."

/* Where a setting, which is a key and a value, is to be found. */
enum setting_place {
    IN_BASE = 1 << 0,
    IN_PRIVATE = 1 << 1,
    IN_REAL = 1 << 2,
};

struct config_merge {
    struct pathmap settings; /* of unsigned */
    struct pathmap new_keys; /* to which the person has given a value */
    enum setting_place place;
    struct git_config_writer writer;
};

void pattern_add_path(struct buf *pattern, const char *path)
{
    for (; *path; path++)
        buf_printf(pattern, "%s%c", strchr("*?[\\ ", *path) ? "\\" : "", *path);
}

static unsigned *places_of(struct config_merge *merge, const char *key, const char *value)
{
    cleanup_free char *setting = xasprintf("%s\n%s", key, value);

    return pathmap_put(unsigned, &merge->settings, setting);
}

static void note_setting(void *data, const char *key, const char *value)
{
    struct config_merge *merge = data;

    *places_of(merge, key, value) |= merge->place;
}

static void add_real(void *data, const char *key, const char *value)
{
    struct config_merge *merge = data;
    unsigned *places = places_of(merge, key, value);

    if (!(*places & IN_BASE))
        pathmap_put(bool, &merge->new_keys, key);
    if (*places & IN_PRIVATE || !(*places & IN_BASE))
        git_config_write(&merge->writer, key, value);
    *places |= IN_REAL;
}

static void add_codes(void *data, const char *key, const char *value)
{
    struct config_merge *merge = data;

    if (*places_of(merge, key, value) == IN_PRIVATE && !pathmap_find(&merge->new_keys, key))
        git_config_write(&merge->writer, key, value);
}

static int write_merged(struct git_helper *helper, const struct buf *real)
{
    cleanup_buf struct buf base = { 0 }, private = { 0 };
    struct config_merge merge = { .place = IN_BASE };

    if (read_file_beneath(helper->private.files.common, "config", GIT_CONFIG_MAX_BYTES, &private) ==
        0)
        read_file(helper->view, BASE_CONFIG, HELPER_MAX_TEXT_BYTES, &base);
    else
        buf_set_len(&private, 0);
    git_config_parse(buf_str(&base), base.len, note_setting, &merge);
    merge.place = IN_PRIVATE;
    git_config_parse(buf_str(&private), private.len, note_setting, &merge);
    git_config_parse(buf_str(real), real->len, add_real, &merge);
    git_config_parse(buf_str(&private), private.len, add_codes, &merge);

    int r = file_put(helper, "config", buf_str(&merge.writer.text))
                ?: file_save(helper, BASE_CONFIG, real->data, real->len);
    git_config_writer_done(&merge.writer);
    pathmap_done(&merge.settings);
    pathmap_done(&merge.new_keys);
    return r;
}

static bool read_named(maybe_unused void *data, const char *path, struct buf *text)
{
    return git_config_read(path, text);
}

static void add_file(struct safe_config *config, const char *dir, const char *name)
{
    cleanup_free char *path = path_join(dir, name);
    cleanup_buf struct buf text = { 0 };

    if (git_config_read(path, &text))
        safe_config_add(config, path, &text);
}

static void note_sparseness(void *data, const char *key, const char *value)
{
    if (strcasecmp(key, "core.sparsecheckout") == 0)
        *(bool *)data = strchr("tTyY1", *value) || strcasecmp(value, "on") == 0;
}

static int rewrite(struct git_helper *helper, const char *own_dir)
{
    cleanup_free char *prefix = path_join(helper->common, COPY_PREFIX);
    cleanup(safe_config_done) struct safe_config config = { .read = read_named, .prefix = prefix };
    cleanup_buf struct buf condition = { 0 };
    bool is_sparse = false;
    int r = 0;

    add_file(&config, helper->common, "config");
    add_file(&config, own_dir, "config.worktree");
    git_config_parse(buf_str(&config.writer.text), config.writer.text.len, note_sparseness,
                     &is_sparse);
    stamp_set(helper, "real/is-sparse", is_sparse);

    /* Housekeeping would go on in the background, and has nothing to keep here. */
    git_config_write(&config.writer, "gc.auto", "0");
    git_config_write(&config.writer, "maintenance.auto", "false");
    if (helper_field(helper, FIELD_LOOSE_STATUS))
        git_config_write(&config.writer, "core.checkStat", "minimal");
    /* Not for a worktree that code adds, which can have all the files. */
    buf_add_str(&condition, "includeIf.gitdir:");
    pattern_add_path(&condition, own_dir);
    buf_add_str(&condition, ".path");
    git_config_write(&config.writer, condition.data, MASKS_CONFIG);

    for (size_t i = 0; r == 0 && i < config.copies.len; i++) {
        cleanup_free char *name = xasprintf(COPY_PREFIX "%zu", i);

        r = file_put(helper, name, config.copies.items[i]);
    }
    return r ?: write_merged(helper, &config.writer.text);
}

/* git writes the file anew for many a command that changes nothing in it. */
static uint64_t private_digest(const struct git_helper *helper)
{
    cleanup_buf struct buf text = { 0 };

    int r = read_file_beneath(helper->private.files.common, "config", GIT_CONFIG_MAX_BYTES, &text);
    return r < 0 ? 0 : hash_text(buf_str(&text));
}

int config_update(struct git_helper *helper, bool is_forced)
{
    cleanup_free char *spelt = path_join(helper->common, helper->real.files.own);
    cleanup_free char *own_dir = path_normalise(spelt);
    cleanup_free char *own_config = git_ref_path(&helper->real.files, "config.worktree");
    int real = helper->real.files.common;
    uint64_t stamp = hash_mix(file_stamp(real, "config"), file_stamp(real, own_config));
    uint64_t present = private_digest(helper), known = stamp_get(helper, "private/config");

    if (known && (present != known || mirror_is_changed(helper, "hooks")))
        helper_advise(
            helper,
            "Changes to git's settings and hooks, such as a remote or a branch's "
            "upstream, stay in the sandbox. The user's git does not get them. To hand one over, "
            "give the user the command, or put a hook in the workspace for them to install.");

    int r = is_forced || !present || stamp != stamp_get(helper, "real/config")
                ? rewrite(helper, own_dir)
                : 0;
    stamp_set(helper, "real/config", r < 0 ? 0 : stamp);
    stamp_set(helper, "private/config", private_digest(helper));
    helper->real_is_sparse = stamp_get(helper, "real/is-sparse");
    return r;
}
