#include "telemetry/otel_settings.h"

#include "base/schema.h"
#include "base/version.h"

#include <ctype.h>
#include <strings.h>

#define DEFAULT_TIMEOUT_MS 10000
/* Shorter than the usual 5 s: a client may kill its server at any time. */
#define DEFAULT_BATCH_DELAY_MS 1000
#define MAX_MS INT32_MAX

struct variable {
    const char *name;
    const char *value; /* NULL if unset or empty */
};

static struct variable variable(const char *name)
{
    return (struct variable){ name, env_value(name) };
}

static struct variable either(const char *specific, const char *general)
{
    return variable(env_value(specific) ? specific : general);
}

#define otlp_variable(suffix)                                                                      \
    either("OTEL_EXPORTER_OTLP_TRACES_" suffix, "OTEL_EXPORTER_OTLP_" suffix)

static bool is(const char *value, const char *word)
{
    return value && strcasecmp(value, word) == 0;
}

static double read_number(struct variable number, double fallback, double max,
                          struct strv *complaints)
{
    if (!number.value)
        return fallback;

    char *end;
    double value = strtod(number.value, &end);
    if (!*end && value >= 0 && value <= max)
        return value;
    strv_addf(complaints, "%s is %s, not a number from 0 to %.0f. Using %g", number.name,
              quoted(number.value).text, max, fallback);
    return fallback;
}

/* Without the blanks around it. NULL if an escape is broken, or there is a control character. */
static char *percent_decode(const char *text, const char *end)
{
    cleanup_buf struct buf plain = { 0 };

    while (text < end && isblank((unsigned char)*text))
        text++;
    while (text < end && isblank((unsigned char)end[-1]))
        end--;
    while (text < end) {
        bool is_escape = *text == '%';
        int byte = is_escape ? percent_byte(text, end - text) : (unsigned char)*text;

        if (byte < 0 || iscntrl(byte))
            return NULL;
        buf_add_char(&plain, (char)byte);
        text += is_escape ? 3 : 1;
    }
    return buf_take(&plain);
}

static void set_pair(struct strv *pairs, const char *name, const char *value)
{
    for (size_t i = 0; i < pairs->len; i += 2) {
        if (streq(pairs->items[i], name)) {
            free(pairs->items[i + 1]);
            pairs->items[i + 1] = xstrdup(value);
            return;
        }
    }
    strv_add(pairs, name, value);
}

/* "name=value,name=value". One bad entry voids them all, as the specification asks. */
static bool read_pairs(const char *text, bool (*is_name)(const char *), struct strv *pairs)
{
    cleanup_strv struct strv entries = { 0 }, parsed = { 0 };

    strv_split(&entries, text ?: "", ",");
    STRV_FOREACH(entry, &entries) {
        const char *equals = strchr(entry, '=');
        cleanup_free char *name = equals ? percent_decode(entry, equals) : NULL;
        cleanup_free char *value = equals ? percent_decode(equals + 1, strchr(entry, '\0')) : NULL;

        if (name && value && is_name(name))
            strv_add(&parsed, name, value);
        else if (entry[strspn(entry, " \t")])
            return false;
    }
    for (size_t i = 0; i < parsed.len; i += 2)
        set_pair(pairs, parsed.items[i], parsed.items[i + 1]);
    return true;
}

static bool is_not_empty(const char *text)
{
    return *text;
}

static void read_lists(struct otel_settings *settings, struct strv *complaints)
{
    static const char advice[] = "Write name=value,name=value, with % and commas percent-encoded";
    struct variable headers = otlp_variable("HEADERS");
    struct variable attributes = variable("OTEL_RESOURCE_ATTRIBUTES");
    const char *service = env_value("OTEL_SERVICE_NAME");

    if (!read_pairs(headers.value, collector_is_header_name, &settings->headers))
        strv_addf(complaints, "%s is malformed, and ignored. %s", headers.name, advice);

    strv_add(&settings->resource, "service.name", "codecell", "service.version", CODECELL_VERSION);
    if (!read_pairs(attributes.value, is_not_empty, &settings->resource))
        strv_addf(complaints, "%s is malformed, and ignored. %s", attributes.name, advice);
    if (service)
        set_pair(&settings->resource, "service.name", service);
}

static void read_sampler(struct otel_settings *settings, struct strv *complaints)
{
    static const char prefix[] = "parentbased_";
    const char *name = env_value("OTEL_TRACES_SAMPLER") ?: "parentbased_always_on";

    settings->heeds_parent = strncasecmp(name, prefix, strlen(prefix)) == 0;
    settings->sample_ratio = 1;

    const char *rule = settings->heeds_parent ? name + strlen(prefix) : name;
    if (is(rule, "always_off")) {
        settings->sample_ratio = 0;
    } else if (is(rule, "traceidratio")) {
        settings->sample_ratio = read_number(variable("OTEL_TRACES_SAMPLER_ARG"), 1, 1, complaints);
    } else if (!is(rule, "always_on")) {
        settings->heeds_parent = true;
        strv_addf(complaints, "OTEL_TRACES_SAMPLER %s is unknown. Using parentbased_always_on",
                  quoted(name).text);
    }
}

static bool wants_otlp(struct strv *complaints)
{
    const char *exporters = env_value("OTEL_TRACES_EXPORTER") ?: "otlp";
    cleanup_strv struct strv names = { 0 };

    strv_split(&names, exporters, ", ");
    STRV_FOREACH(name, &names)
        if (is(name, "otlp"))
            return true;
    if (!is(exporters, "none"))
        strv_addf(complaints, "no spans are sent: OTEL_TRACES_EXPORTER is %s. Set it to otlp",
                  quoted(exporters).text);
    return false;
}

static bool can_speak_protocol(struct strv *complaints)
{
    struct variable protocol = otlp_variable("PROTOCOL");

    if (!protocol.value || is(protocol.value, "http/json"))
        return true;
    if (is(protocol.value, "http/protobuf")) {
        strv_addf(complaints,
                  "%s is http/protobuf, but spans go as http/json, which most collectors take at "
                  "the same address",
                  protocol.name);
        return true;
    }
    strv_addf(complaints,
              "no spans are sent: %s is %s. Set it to http/json, with the collector's HTTP "
              "endpoint (usually port 4318)",
              protocol.name, quoted(protocol.value).text);
    return false;
}

/* The general endpoint is a base, to whose path the signal's is added. */
static bool read_endpoint(struct variable endpoint, struct url *ret, struct strv *complaints)
{
    const char *query = strchrnul(endpoint.value, '?');
    const char *signal = strstr(endpoint.name, "TRACES")              ? ""
                         : query > endpoint.value && query[-1] == '/' ? "v1/traces"
                                                                      : "/v1/traces";
    cleanup_free char *url =
        xasprintf("%.*s%s%s", (int)(query - endpoint.value), endpoint.value, signal, query);

    if (collector_parse_url(endpoint.value, ret) && collector_parse_url(url, ret))
        return true;
    strv_addf(complaints,
              "no spans are sent: %s is not a URL like http://localhost:4318. Credentials go in "
              "OTEL_EXPORTER_OTLP_HEADERS",
              endpoint.name);
    return false;
}

bool otel_settings_read(struct otel_settings *settings, struct strv *complaints)
{
    const char *capture = env_value("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
    struct variable endpoint = otlp_variable("ENDPOINT");
    struct collector *collector = &settings->collector;

    if (!endpoint.value || is(env_value("OTEL_SDK_DISABLED"), "true") || !wants_otlp(complaints) ||
        !can_speak_protocol(complaints) || !read_endpoint(endpoint, &collector->url, complaints))
        return false;

    /* 0 stands for no limit. */
    double timeout = read_number(otlp_variable("TIMEOUT"), DEFAULT_TIMEOUT_MS, MAX_MS, complaints);
    collector->timeout_ms = timeout > 0 ? timeout : MAX_MS;
    collector->certificate = otlp_variable("CERTIFICATE").value;
    collector->client_certificate = otlp_variable("CLIENT_CERTIFICATE").value;
    collector->client_key = otlp_variable("CLIENT_KEY").value;
    settings->batch_delay_ms = read_number(variable("OTEL_BSP_SCHEDULE_DELAY"),
                                           DEFAULT_BATCH_DELAY_MS, MAX_MS, complaints);
    settings->captures_content =
        is(capture, "true") || is(capture, "span_only") || is(capture, "span_and_event");
    read_lists(settings, complaints);
    read_sampler(settings, complaints);
    return true;
}

void otel_settings_done(struct otel_settings *settings)
{
    strv_done(&settings->headers);
    strv_done(&settings->resource);
}

bool otel_samples(const struct otel_settings *settings, const struct trace_context *context,
                  const struct trace_context *parent)
{
    if (parent && settings->heeds_parent)
        return parent->flags & TRACE_FLAG_SAMPLED;

    /* The id's last 56 bits are its random ones, and the highest are kept, as other SDKs do. */
    uint64_t randomness = strtoull(context->trace_id + 18, NULL, 16);
    return randomness >= (uint64_t)((1 - settings->sample_ratio) * 0x1p56);
}
