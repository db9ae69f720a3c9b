#include "sandbox/runtime.h"

#include "base/schema.h"
#include "protocol/frame.h"

#include <errno.h>
#include <strings.h>

static int start_guest_directly(struct plan *plan, maybe_unused const struct plan_inputs *inputs,
                                maybe_unused struct error *err)
{
    strv_add(&plan->command, GUEST_BINARY, "__guest");
    return 0;
}

static const struct runtime runtime_bubblewrap = { "bubblewrap", .adapt = start_guest_directly };

extern const struct runtime runtime_gvisor, runtime_microvm;

static const struct runtime runtime_container = { "container", { .has_image = true } };
static const struct runtime runtime_kubernetes = { "kubernetes",
                                                   { .has_image = true, .copies_files = true } };

static const struct runtime *const runtimes[] = { &runtime_bubblewrap, &runtime_gvisor,
                                                  &runtime_container, &runtime_kubernetes,
                                                  &runtime_microvm };

int runtime_find(const char *name, const struct runtime **ret, struct error *err)
{
    cleanup_buf struct buf names = { 0 };

    ARRAY_FOREACH(runtime, runtimes) {
        if (strcasecmp(streq(name, "bwrap") ? "bubblewrap" : name, (*runtime)->name) == 0) {
            *ret = *runtime;
            return 0;
        }
        buf_printf(&names, "%s%s",
                   !names.len                                     ? ""
                   : runtime + 1 < runtimes + ARRAY_LEN(runtimes) ? ", "
                                                                  : " or ",
                   (*runtime)->name);
    }
    return fail(err, -EINVAL, "there is no runtime %s. Choose %s", quoted(name).text, names.data);
}

const struct runtime *runtime_of(const struct profile *profile)
{
    const struct runtime *runtime = &runtime_bubblewrap;
    struct error ignored;

    runtime_find(profile->runtime, &runtime, &ignored);
    return runtime;
}

int runtime_main(int argc, char **argv)
{
    ARRAY_FOREACH(runtime, runtimes)
        if (argc > 2 && (*runtime)->main && streq(argv[1], (*runtime)->name))
            return (*runtime)->main(argc - 1, argv + 1);
    log_error("__runtime is for codecell's own use");
    return EXIT_FAILURE;
}
