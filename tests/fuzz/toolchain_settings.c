/* A user's settings file, in each format. */
#include "net/allow.h"
#include "toolchain/settings_filter.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const char *const formats[] = { "ini", "toml", "yaml", "xml", "whole" };
    cleanup_free char *text = xstrndup((const char *)data, len);
    cleanup_json cJSON *keys = cJSON_CreateStringArray((const char *[]){ "*url", "channels" }, 2);
    struct error err;

    ARRAY_FOREACH(format, formats) {
        cleanup(settings_findings_done) struct settings_findings findings = { 0 };
        cleanup_buf struct buf out = { 0 };

        settings_filter(*format, text, keys, &out, &findings);
        settings_keep_certificates(text, &out);
        STRV_FOREACH(host, &findings.hosts)
            assert(allow_entry_check(host, &err) == 0 && *host != '*');
    }
    return 0;
}
