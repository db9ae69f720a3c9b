#include "egress/egress.h"

#include "sandbox/sandbox.h"

/* Above the ports that the kernel hands out, and no well-known program's. */
#define FIRST_PROXY_PORT 61080

/* Their schemas have checked them. */
static void allow_all(struct allow_list *list, const struct strv *entries)
{
    struct error ignored;

    STRV_FOREACH(entry, entries)
        allow_list_add(list, entry, &ignored);
}

void egress_set_grants(struct egress *egress, const struct grants *grants)
{
    struct proxy *proxy = &egress->proxy;

    allow_list_done(&proxy->allowed);
    allow_all(&proxy->allowed, &proxy->profile->network.allow);
    allow_all(&proxy->allowed, &grants->of[GRANT_HOST]);
    strv_done(&proxy->published);
    strv_add_all(&proxy->published, &proxy->profile->network.publish);
    strv_add_all(&proxy->published, &grants->of[GRANT_PORT]);
    proxy->generation++;
    connections_review(proxy);
}

void egress_set_own_hosts(struct egress *egress, const struct strv *entries)
{
    allow_list_done(&egress->proxy.own_hosts);
    allow_all(&egress->proxy.own_hosts, entries);
}

int egress_new(uv_loop_t *loop, const struct profile *profile, const struct grants *grants,
               struct egress **ret, struct error *err)
{
    cleanup_free struct egress *egress = xnew(struct egress);
    struct proxy *proxy = &egress->proxy;

    proxy->loop = loop;
    proxy->profile = profile;
    proxy->idle_ms = profile->limits.idle * 1e3;
    if (relay_init(&proxy->relay, loop, profile->network.rate) < 0)
        return fail_errno(err, "cannot start the network proxy");
    upstreams_read(&proxy->upstreams);
    egress_set_grants(egress, grants);

    egress->address = host_of_address(&address_loopback_v4, FIRST_PROXY_PORT);
    while (allow_list_has(&proxy->allowed, &egress->address))
        egress->address.port++;
    *ret = take_ptr(egress);
    return 0;
}

void egress_free(struct egress *egress)
{
    if (!egress)
        return;
    connections_close_all(&egress->proxy);
    relay_done(&egress->proxy.relay);
    upstreams_done(&egress->proxy.upstreams);
    allow_list_done(&egress->proxy.allowed);
    allow_list_done(&egress->proxy.own_hosts);
    strv_done(&egress->proxy.published);
    free(egress);
}

void egress_environment(const struct egress *egress, struct strv *env)
{
    static const char *const to_proxy[] = { "http_proxy", "https_proxy", "HTTP_PROXY",
                                            "HTTPS_PROXY" };
    static const char *const to_bypass[] = { "no_proxy", "NO_PROXY" };

    if (!profile_has_proxy(egress->proxy.profile))
        return;
    ARRAY_FOREACH(name, to_proxy)
        strv_addf(env, "%s=http://%s", *name, host_text(&egress->address).text);
    /* Loopback is the sandbox's own, and the host's listed services appear on it. */
    ARRAY_FOREACH(name, to_bypass)
        strv_addf(env, "%s=localhost,127.0.0.1,::1,0.0.0.0," SANDBOX_HOSTNAME, *name);
}
