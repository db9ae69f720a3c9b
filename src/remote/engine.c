#include "remote/engine.h"

#include "base/path.h"

static bool is_native(const char *oci_runtime)
{
    const char *name = path_name(oci_runtime ?: "");

    return streq(name, "runc") || streq(name, "crun") || streq(name, "io.containerd.runc.v2");
}

static void read_podman(struct container_engine *engine, const cJSON *host, const char *oci_runtime)
{
    static const char *const controllers[] = {
        [RESOURCE_MEMORY] = "memory", [RESOURCE_PROCESSES] = "pids", [RESOURCE_CPUS] = "cpu"
    };
    bool is_v2 = streq(json_get_string(host, "cgroupVersion") ?: "", "v2");

    engine->is_rootless = cJSON_IsTrue(json_get(json_get(host, "security"), "rootless"));
    engine->is_elsewhere =
        !is_native(oci_runtime ?: json_get_string(json_get(host, "ociRuntime"), "name"));
    for (size_t i = 0; i < ARRAY_LEN(controllers); i++)
        engine->can_limit[i] = (is_v2 || !engine->is_rootless) &&
                               json_find_item(json_get(host, "cgroupControllers"), controllers[i]);
}

static void read_docker(struct container_engine *engine, const cJSON *info, const char *oci_runtime)
{
    static const char *const keys[] = { [RESOURCE_MEMORY] = "MemoryLimit",
                                        [RESOURCE_PROCESSES] = "PidsLimit",
                                        [RESOURCE_CPUS] = "CpuCfsQuota" };

    engine->is_rootless = json_find_item(json_get(info, "SecurityOptions"), "name=rootless");
    engine->is_elsewhere = !is_native(oci_runtime ?: json_get_string(info, "DefaultRuntime"));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        engine->can_limit[i] = cJSON_IsTrue(json_get(info, keys[i]));
}

/* By the answer and not the name, since `docker` is often Podman. */
bool engine_read_info(struct container_engine *engine, const cJSON *info, const char *oci_runtime)
{
    const cJSON *host = json_get(info, "host");

    engine->is_podman = host;
    if (host)
        read_podman(engine, host, oci_runtime);
    else
        read_docker(engine, info, oci_runtime);
    return host || *(json_get_string(info, "ServerVersion") ?: "");
}
