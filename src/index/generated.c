#include "index/generated.h"

#define NOISE GENERATED_NOISE
#define OUTPUT GENERATED_OUTPUT
#define INSTALLED GENERATED_INSTALLED
#define CACHE (GENERATED_CACHE | NOISE | OUTPUT)
#define DEPENDENCY (GENERATED_DEPENDENCY | OUTPUT)

static const struct {
    const char *name;
    unsigned kinds;
} known[] = {
    { ".git", NOISE },
    { ".hg", NOISE },
    { ".svn", NOISE },
    { ".jj", NOISE },
    { ".ipynb_checkpoints", NOISE },
    { "__pycache__", CACHE },
    { ".pytest_cache", CACHE },
    { ".mypy_cache", CACHE },
    { ".ruff_cache", CACHE },
    { ".hypothesis", NOISE | OUTPUT },
    { ".cache", NOISE | OUTPUT },
    { ".venv", NOISE | OUTPUT | INSTALLED },
    { "venv", NOISE | OUTPUT | INSTALLED },
    { "node_modules", NOISE | DEPENDENCY | INSTALLED },
    { ".tox", NOISE | DEPENDENCY },
    { ".nox", NOISE | DEPENDENCY },
    { "site-packages", DEPENDENCY },
    { "bower_components", DEPENDENCY | INSTALLED },
    { ".pixi", INSTALLED },
    { ".pnp.cjs", INSTALLED },
    { ".pnp.loader.mjs", INSTALLED },
    { "vendor", INSTALLED },
    { ".terraform", DEPENDENCY },
    { "_deps", DEPENDENCY },
    { "target", OUTPUT },
    { "build", OUTPUT },
    { "_build", OUTPUT },
    { "dist", OUTPUT },
    { "obj", OUTPUT },
    { "CMakeFiles", OUTPUT },
    { ".gradle", OUTPUT },
    { ".next", OUTPUT },
    { ".nuxt", OUTPUT },
    { ".svelte-kit", OUTPUT },
    { ".turbo", OUTPUT },
    { ".zig-cache", OUTPUT },
};

size_t generated_len(const char *path, unsigned kinds)
{
    for (const char *part = path; *part; part += *part == '/') {
        size_t len = strcspn(part, "/");

        ARRAY_FOREACH(dir, known)
            if (dir->kinds & kinds && *dir->name == *part && strncmp(dir->name, part, len) == 0 &&
                !dir->name[len])
                return part + len - path;
        part += len;
    }
    return 0;
}

bool generated_encloses(const char *path, unsigned kinds)
{
    size_t len = generated_len(path, kinds);

    return len && path[len];
}
