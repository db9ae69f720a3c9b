#include "net/allow.h"

#include "base/schema.h"

#include <errno.h>

static bool is_unspecified(const struct host *host)
{
    return streq(host->name, "0.0.0.0") || streq(host->name, "[::]");
}

const char *allow_rule_parse(const char *entry, struct allow_rule *ret)
{
    const char *domain = after_prefix(entry, "*."), *text = domain ?: entry;
    struct allow_rule rule = { .is_wildcard = domain != NULL };

    if (strchr(text, '*'))
        return "a wildcard is written *.domain";

    const char *problem = host_parse(text, strlen(text), &rule.host);
    if (problem)
        return problem;
    if (rule.is_wildcard && rule.host.is_address)
        return "a wildcard goes before a domain, not an address";
    if (is_unspecified(&rule.host))
        return "that address names no host; for a service on this machine, write localhost";
    *ret = rule;
    return NULL;
}

static void add_rule(struct allow_list *list, struct allow_rule rule)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct allow_rule *old = &list->rules[i];

        if (old->is_wildcard == rule.is_wildcard && old->host.port == rule.host.port &&
            streq(old->host.name, rule.host.name))
            return;
    }
    list->rules = xreallocarray(list->rules, list->count + 1, sizeof *list->rules);
    list->rules[list->count++] = rule;
}

static void add_on_port(struct allow_list *list, struct allow_rule rule, uint16_t port)
{
    rule.host.port = port;
    add_rule(list, rule);
    if (!rule.is_wildcard && streq(rule.host.name, "localhost")) {
        add_rule(list, (struct allow_rule){ host_of_address(&address_loopback_v4, port) });
        add_rule(list, (struct allow_rule){ host_of_address(&address_loopback_v6, port) });
    }
}

int allow_list_add(struct allow_list *list, const char *entry, struct error *err)
{
    struct allow_rule rule;

    const char *problem = allow_rule_parse(entry, &rule);
    if (problem)
        return fail(err, -EINVAL, "%s is not a host to allow: %s", quoted(entry).text, problem);

    add_on_port(list, rule, rule.host.port ?: PORT_HTTP);
    add_on_port(list, rule, rule.host.port ?: PORT_HTTPS);
    return 0;
}

void allow_list_done(struct allow_list *list)
{
    free(list->rules);
    *list = (struct allow_list){ 0 };
}

bool allow_list_has(const struct allow_list *list, const struct host *target)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct allow_rule *rule = &list->rules[i];

        if (rule->host.port == target->port &&
            (rule->is_wildcard ? host_is_beneath(target, rule->host.name)
                               : streq(target->name, rule->host.name)))
            return true;
    }
    return false;
}

bool allow_list_admits(const struct allow_list *list, const struct address *address,
                       enum address_class class, uint16_t port)
{
    struct host literal = host_of_address(address, port);

    return class == ADDRESS_PUBLIC || allow_list_has(list, &literal);
}

bool allow_list_admits_own(const struct allow_list *own_hosts, const struct host *target,
                           const struct address *address, enum address_class class)
{
    return allow_list_has(own_hosts, target) &&
           (class == ADDRESS_PRIVATE || allow_list_admits(own_hosts, address, class, target->port));
}

struct host_text allow_entry_for(const struct host *target)
{
    struct host entry = *target;

    if (host_has_web_port(target))
        entry.port = 0;
    return host_text(&entry);
}

int allow_entry_check(const char *entry, struct error *err)
{
    cleanup(allow_list_done) struct allow_list list = { 0 };

    return allow_list_add(&list, entry, err);
}
