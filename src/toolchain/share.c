#include "toolchain/share.h"

struct share *shares_add(struct pathmap *shares, const char *path, enum share_kind kind,
                         const char *source, const char *owner)
{
    struct share *share = pathmap_put(struct share, shares, path);

    if (!share->source)
        *share = (struct share){ kind, xstrdup(source), xstrdup(owner) };
    return share;
}

void shares_remove(struct pathmap *shares, struct share *share)
{
    free(share->source);
    free(share->owner);
    free(share->view);
    pathmap_remove(shares, share);
}

void shares_done(struct pathmap *shares)
{
    while (shares->count > 0)
        shares_remove(shares, pathmap_first(shares));
}
