/* The allow-list, as pure functions. */
#pragma once

#include "base/error.h"
#include "net/host.h"

struct allow_rule {
    struct host host; /* with a port */
    bool is_wildcard; /* for the names beneath the host, and not for itself */
};

struct allow_list {
    struct allow_rule *rules;
    size_t count;
};

/* Parses host or *.domain, with or without a port. Returns NULL or a cause, as host_parse(). */
const char *allow_rule_parse(const char *entry, struct allow_rule *ret);

/* Adds what the entry stands for: ports 80 and 443 if it names none, and for `localhost` both
 * loopback addresses as well. */
int allow_list_add(struct allow_list *list, const char *entry, struct error *err);
void allow_list_done(struct allow_list *list);

bool allow_list_has(const struct allow_list *list, const struct host *target);

/* Whether a listed name may lead to this address: it is public, or else listed too. */
bool allow_list_admits(const struct allow_list *list, const struct address *address,
                       enum address_class class, uint16_t port);

/* The same if the target is one that the user's own settings name, which is often on their own
 * network. */
bool allow_list_admits_own(const struct allow_list *own_hosts, const struct host *target,
                           const struct address *address, enum address_class class);

/* Whether `entry` may stand in network.allow. The error quotes it and gives the cause. */
int allow_entry_check(const char *entry, struct error *err);
/* The shortest entry that allows `target`. */
struct host_text allow_entry_for(const struct host *target);
