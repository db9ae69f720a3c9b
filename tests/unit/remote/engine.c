#include "remote/engine.h"

#include "support/reply.h"
#include "support/scratch.h"

#include <stdio.h>

TestSuite(engine_info, .timeout = 120);

/* A letter for each of rootless, elsewhere, and the limits on memory, processes and CPUs. */
static const char *traits(const char *info, const char *oci_runtime)
{
    static char letters[8];
    struct container_engine engine = { 0 };

    if (!engine_read_info(&engine, json_of(info), oci_runtime))
        return "none";
    snprintf(letters, sizeof letters, "%c%c%c%c%c", "-r"[engine.is_rootless],
             "-e"[engine.is_elsewhere], "-m"[engine.can_limit[RESOURCE_MEMORY]],
             "-p"[engine.can_limit[RESOURCE_PROCESSES]], "-c"[engine.can_limit[RESOURCE_CPUS]]);
    return letters;
}

Test(engine_info, only_the_limits_that_can_hold_are_asked_for)
{
    const char *podman = "{'host': {'cgroupVersion': '%s', 'cgroupControllers': ['memory', 'pids'],"
                         " 'ociRuntime': {'name': 'crun'}, 'security': {'rootless': true}}}";
    const char *docker =
        "{'ServerVersion': '28', 'DefaultRuntime': 'runc', 'MemoryLimit': true,"
        " 'PidsLimit': true, 'CpuCfsQuota': true, 'SecurityOptions': ['name=seccomp']}";

    cr_expect_str_eq(traits(fmt(podman, "v2"), NULL), "r-mp-");
    cr_expect_str_eq(traits(fmt(podman, "v1"), "/usr/bin/runc"), "r----");
    cr_expect_str_eq(traits(docker, NULL), "--mpc");
    cr_expect_str_eq(traits(docker, "io.containerd.kata.v2"), "-empc");
    cr_expect_str_eq(traits("{'ServerVersion': '', 'ServerErrors': ['down']}", NULL), "none");
}
