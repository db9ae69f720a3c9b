#include "workspace/route.h"

#include "base/path.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

struct route_walk {
    const char *root;
    struct route *route;
    char *at; /* absolute, and free of symlinks */
    unsigned links;
};

static void move_to(struct route_walk *walk, char *path)
{
    free(walk->at);
    walk->at = path;
}

static void add_turn(struct route_walk *walk, const char *suffix)
{
    const char *inside = path_within(walk->at, walk->root);

    if (inside && *inside)
        strv_addf(&walk->route->turns, "%s%s", inside, suffix);
}

static bool follow(struct route_walk *walk, const char *path);

static bool enter(struct route_walk *walk, const char *name)
{
    char target[PATH_MAX];

    move_to(walk, path_join(walk->at, name));
    ssize_t len = readlink(walk->at, target, sizeof target - 1);
    if (len < 0)
        return errno != ENAMETOOLONG;

    target[len] = '\0';
    add_turn(walk, "");
    move_to(walk, path_parent(walk->at));
    return ++walk->links <= PATH_MAX_LINKS && follow(walk, target);
}

static bool follow(struct route_walk *walk, const char *path)
{
    cleanup_strv struct strv names = { 0 };

    if (*path == '/')
        move_to(walk, xstrdup("/"));
    strv_split(&names, path, "/");
    STRV_FOREACH(name, &names) {
        if (streq(name, "..")) {
            add_turn(walk, "/");
            move_to(walk, path_parent(walk->at));
        } else if (!streq(name, ".") && !enter(walk, name)) {
            return false;
        }
    }
    return true;
}

void route_trace(const char *root, const char *host_path, struct route *ret)
{
    struct route_walk walk = { .root = root, .route = ret, .at = xstrdup("/") };

    *ret = (struct route){ 0 };
    const char *inside = follow(&walk, host_path) ? path_within(walk.at, root) : NULL;
    if (inside)
        ret->end = xstrdup(inside);
    free(walk.at);
}

void route_done(struct route *route)
{
    strv_done(&route->turns);
    free(route->end);
}
