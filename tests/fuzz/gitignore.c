/* A .gitignore and an index, both of which code may have written. */
#include "git/patterns.h"
#include "git/tracked.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    cleanup_free char *text = xstrndup((const char *)data, len);
    cleanup(patterns_done) struct patterns patterns = { 0 };
    cleanup(tracked_done) struct tracked tracked = { 0 };

    patterns_add(&patterns, text);
    assert(patterns_match(&patterns, "a/b/c.o", false) != VERDICT_INCLUDED || strchr(text, '!'));
    tracked_parse(&tracked, &(struct git_index){ { (char *)data, len }, GIT_SHA1_LEN });
    assert(!tracked_has(&tracked, "a/b") || tracked.count > 0);
    return 0;
}
