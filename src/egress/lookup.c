#include "egress/lookup.h"

#include "base/fd.h"
#include "base/thread.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <stdatomic.h>

#define MAX_THREADS 64

/* Abandoned lookups count too, and may outlive any object that could hold the number. */
static atomic_uint thread_count;

struct query {
    char *name;
    int reply_fd;
};

static enum address_class classify(const struct address *address, const struct ifaddrs *interfaces)
{
    enum address_class class = address_classify(address);
    struct address own;

    for (const struct ifaddrs *at = interfaces; at && class == ADDRESS_PUBLIC; at = at->ifa_next)
        if (at->ifa_addr && address_from_socket(at->ifa_addr, &own) && address_equal(address, &own))
            class = ADDRESS_PRIVATE;
    return class;
}

static const struct addrinfo *next_of(const struct addrinfo *at, int family)
{
    while (at && at->ai_family != family)
        at = at->ai_next;
    return at;
}

/* The families take turns, so that a broken one costs one attempt. */
static void gather(const struct addrinfo *found, const struct ifaddrs *interfaces,
                   struct lookup_answer *answer)
{
    const struct addrinfo *next[] = { next_of(found, AF_INET), next_of(found, AF_INET6) };

    for (bool v6 = found->ai_family == AF_INET6;
         (next[0] || next[1]) && answer->count < LOOKUP_MAX_ADDRESSES; v6 = !v6) {
        const struct addrinfo *at = next[v6];

        if (at) {
            struct lookup_address *entry = &answer->addresses[answer->count++];

            address_from_socket(at->ai_addr, &entry->address);
            entry->class = classify(&entry->address, interfaces);
            next[v6] = next_of(at->ai_next, at->ai_family);
        }
    }
}

static void resolve(const char *name, struct lookup_answer *answer)
{
    struct ifaddrs *interfaces;
    struct addrinfo *found;

    answer->error =
        getaddrinfo(name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
    if (answer->error)
        return;
    if (getifaddrs(&interfaces) == 0) {
        gather(found, interfaces, answer);
        freeifaddrs(interfaces);
    } else {
        answer->error = EAI_SYSTEM;
    }
    freeaddrinfo(found);
}

static void *answer_query(void *data)
{
    struct query *query = data;
    struct lookup_answer answer = { 0 };
    int reply_fd = query->reply_fd;

    resolve(query->name, &answer);
    free(query->name);
    free(query);
    send(reply_fd, &answer, sizeof answer, MSG_NOSIGNAL);
    close(reply_fd);
    thread_count--;
    return NULL;
}

int lookup_start(const char *name)
{
    int ends[2];

    if (thread_count >= MAX_THREADS)
        return -EAGAIN;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;

    struct query *query = xnew(struct query);
    *query = (struct query){ xstrdup(name), ends[1] };
    thread_count++;

    int r = thread_start(answer_query, query);
    if (r == 0)
        return ends[0];
    thread_count--;
    free(query->name);
    free(query);
    close(ends[0]);
    close(ends[1]);
    return r;
}
