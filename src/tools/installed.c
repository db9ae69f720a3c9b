#include "tools/installed.h"

#include "base/beneath.h"
#include "base/path.h"

/* The most useful first, since only so many are named. */
#define MAX_NAMED 12

static const char *const libraries[] = {
    "numpy",  "pandas", "matplotlib", "scipy",    "sklearn", "polars",      "duckdb", "torch",
    "pytest", "PIL",    "requests",   "seaborn",  "plotly",  "pyarrow",     "sympy",  "openpyxl",
    "jax",    "cv2",    "bs4",        "networkx", "yaml",    "statsmodels",
};
static const char *const programs[] = {
    "node", "cargo", "go",  "java", "gcc",    "dotnet", "ruby", "php", "Rscript", "julia",
    "uv",   "pnpm",  "bun", "mvn",  "gradle", "cmake",  "make", "rg",  "jq",      "sqlite3",
};

static void add_sentence(struct buf *text, const char *start, const struct strv *names)
{
    cleanup_free char *list = strv_join(names, ", ");

    if (names->len)
        buf_printf(text, " %s %s.", start, list);
}

static void add_libraries(struct buf *text, const struct context *context)
{
    bool has_workspace = context->profile->workspace.mode != WORKSPACE_NONE;
    cleanup(python_done) struct python python = { 0 };
    cleanup_strv struct strv found = { 0 };
    struct error ignored;
    struct stat st;

    python_find(context->profile->python.path, has_workspace ? context->root : NULL, &python,
                &ignored);
    STRV_FOREACH(path, &python.sites) {
        /* Code could have put a symlink on the way. */
        cleanup_fd int site = open_real_path(path);

        ARRAY_FOREACH(name, libraries)
            if (site >= 0 && found.len < MAX_NAMED &&
                fstatat(site, *name, &st, AT_SYMLINK_NOFOLLOW) == 0)
                strv_add_once(&found, *name);
    }
    add_sentence(text, "Python has", &found);
}

static void add_programs(struct buf *text, const struct context *context)
{
    cleanup_strv struct strv found = { 0 };

    for (size_t i = 0; i < ARRAY_LEN(programs) && found.len < MAX_NAMED; i++) {
        cleanup_free char *path = path_find_program(programs[i], context->root);

        if (path && (context->profile->toolchains.are_all || system_shows(path)))
            strv_add(&found, programs[i]);
    }
    add_sentence(text, "PATH has", &found);
}

void installed_describe(struct buf *text, const struct context *context)
{
    if (context->profile->image) {
        buf_printf(text, " Its programs are those of the image %s.", context->profile->image);
        return;
    }
    add_libraries(text, context);
    if (context->profile->sandbox.subprocesses)
        add_programs(text, context);
}
