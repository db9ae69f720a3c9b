#include "base/witness.h"

#include "base/hash.h"

#include <sys/stat.h>

static uint64_t add_to_stamp(uint64_t stamp, const char *path)
{
    struct stat st;

    if (lstat(path, &st) < 0)
        st = (struct stat){ 0 };

    /* The change time, since a program can set the other two back. */
    const uint64_t facts[] = { st.st_dev,  st.st_ino,         st.st_nlink,
                               st.st_size, st.st_ctim.tv_sec, st.st_ctim.tv_nsec };
    ARRAY_FOREACH(fact, facts)
        stamp = hash_mix(stamp, *fact + 1);
    return stamp;
}

void witnesses_add(struct witnesses *witnesses, const char *path)
{
    if (strv_contains(&witnesses->paths, path))
        return;
    strv_add(&witnesses->paths, path);
    witnesses->stamp = add_to_stamp(witnesses->stamp, path);
}

bool witnesses_are_unchanged(const struct witnesses *witnesses)
{
    uint64_t stamp = 0;

    STRV_FOREACH(path, &witnesses->paths)
        stamp = add_to_stamp(stamp, path);
    return stamp == witnesses->stamp;
}

void witnesses_done(struct witnesses *witnesses)
{
    strv_done(&witnesses->paths);
    witnesses->stamp = 0;
}
