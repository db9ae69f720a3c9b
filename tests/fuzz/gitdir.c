/* The `.git` file and git's settings, both of which code may have written. */
#include "git/gitdir.h"
#include "git/git_config.h"

#include <assert.h>

static void check_setting(void *data, const char *key, const char *value)
{
    const size_t *len = data;

    assert(strchr(key, '.') && !strchr(key, '\n') && strlen(key) <= *len &&
           strlen(value) < MAX(*len, sizeof "true"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const char prefix[] = "gitdir: ";
    const char *text = (const char *)data;
    cleanup_free char *path = gitdir_parse_pointer(text, len, prefix);

    assert(!path || (*path && memcmp(text + strlen(prefix), path, strlen(path)) == 0));
    git_config_parse(text, len, check_setting, &len);
    return 0;
}
