/* An index that code has written, through all that is done with one. */
#include "git/index.h"

#include <assert.h>

static void expect_same_entries(const struct git_index *a, const struct git_index *b)
{
    cleanup_git_changes struct pathmap changes = { 0 };

    assert(git_index_check(b) == 0);
    git_index_compare(a, b, &changes);
    assert(!changes.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    bool is_sha256 = len && data[len - 1] == UINT8_MAX;
    const struct git_index none = { .id_len = is_sha256 ? GIT_SHA256_LEN : GIT_SHA1_LEN };
    struct git_index index = { { (char *)data, len }, none.id_len }, copy = none, built = none;
    cleanup_git_changes struct pathmap entries = { 0 };

    if (!len || git_index_check(&index) < 0)
        return 0;
    git_index_write(&index, &(struct git_index_edits){ 0 }, &copy.bytes);
    expect_same_entries(&index, &copy);
    assert(git_index_has_clash(&index) == git_index_has_clash(&copy));

    git_index_compare(&none, &index, &entries);
    PATHMAP_FOREACH(const struct git_change, entry, &entries)
        assert(!git_index_value_is_sound(pathmap_path(entry), entry->new) ||
               (*pathmap_path(entry) != '/' && !strstr(pathmap_path(entry), "/../") &&
                !strcasestr(pathmap_path(entry), "/.git/")));
    git_index_write(&copy, &(struct git_index_edits){ &entries }, &built.bytes);
    expect_same_entries(&index, &built);
    buf_done(&copy.bytes);
    buf_done(&built.bytes);
    return 0;
}
