/* The `.git` file and git's settings, both of which code may have written. */
#include "git/gitdir.h"
#include "git/safe_config.h"

#include <assert.h>

static void check_setting(void *data, const char *key, const char *value)
{
    const size_t *len = data;

    assert(strchr(key, '.') && !strchr(key, '\n') && strlen(key) <= *len + strlen(".") &&
           strlen(value) < MAX(*len, sizeof "true"));
}

/* What is kept of a repository's settings must read back as just that. */
static void check_safe_form(const char *text, size_t len)
{
    cleanup(safe_config_done) struct safe_config once = { .is_for_host = true }, twice = once;
    cleanup(safe_config_done) struct safe_config shown = { 0 };
    cleanup_buf struct buf bytes = { 0 };

    buf_add(&bytes, text, len);
    safe_config_add(&shown, "/config", &bytes);
    safe_config_add(&once, "/config", &bytes);
    safe_config_add(&twice, "/config", &once.writer.text);
    assert(!twice.has_cut && streq(buf_str(&once.writer.text), buf_str(&twice.writer.text)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const char prefix[] = "gitdir: ";
    const char *text = (const char *)data;
    cleanup_free char *path = gitdir_parse_pointer(text, len, prefix);

    assert(!path || (*path && memcmp(text + strlen(prefix), path, strlen(path)) == 0));
    git_config_parse(text, len, check_setting, &len);
    check_safe_form(text, len);
    return 0;
}
