#include "setup/variables.h"

#include "base/redact.h"
#include "toolchain/toolchains.h"

/* Beyond HOME, PATH and TMPDIR, which every client passes, and the toolchains' own. */
static const char own[] =
    "USER TZ VIRTUAL_ENV CONDA_PREFIX GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM XDG_CACHE_HOME "
    "XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME HTTP_PROXY HTTPS_PROXY NO_PROXY "
    "http_proxy https_proxy no_proxy CODECELL_CGROUPS CODECELL_DEBUG CODECELL_OVERLAY TRACEPARENT "
    "TRACESTATE OTEL_BSP_SCHEDULE_DELAY OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT "
    "OTEL_RESOURCE_ATTRIBUTES OTEL_SDK_DISABLED OTEL_SERVICE_NAME OTEL_TRACES_EXPORTER "
    "OTEL_TRACES_SAMPLER OTEL_TRACES_SAMPLER_ARG";
/* By which an engine's client or kubectl finds its way. */
static const char for_images[] =
    "CONTAINERS_CONF CONTAINERS_STORAGE_CONF CONTAINER_HOST DBUS_SESSION_BUS_ADDRESS DOCKER_CONFIG "
    "DOCKER_CONTEXT DOCKER_HOST KUBECONFIG";
static const char *const otlp_settings[] = {
    "CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY", "ENDPOINT", "HEADERS", "PROTOCOL", "TIMEOUT",
};

void variables_describe(const struct profile *profile, cJSON *values)
{
    cJSON *secrets = cJSON_AddObjectToObject(values, "$secret_names");
    cJSON *telemetry = cJSON_AddObjectToObject(values, "$telemetry");
    cleanup_strv struct strv names = { 0 };

    strv_split(&names, own, " ");
    strv_split(&names, profile->image ? for_images : "", " ");
    ARRAY_FOREACH(setting, otlp_settings) {
        strv_addf(&names, "OTEL_EXPORTER_OTLP_%s", *setting);
        strv_addf(&names, "OTEL_EXPORTER_OTLP_TRACES_%s", *setting);
    }
    toolchains_list_variables(&names);
    strv_add_all(&names, &profile->env.pass);
    strv_sort(&names);
    json_add_strings(values, "$variables", &names);

    STRV_FOREACH(name, &names) {
        const char *value = env_value(name);
        cleanup_free char *reference = xasprintf("$%s", name);

        if (value ? redact_looks_secret(name, value)
                  : strv_contains(&profile->env.pass, name) && redact_looks_secret(name, ""))
            cJSON_AddStringToObject(secrets, name, reference);
        else if (value && after_prefix(name, "OTEL_"))
            cJSON_AddStringToObject(telemetry, name, value);
    }
}
