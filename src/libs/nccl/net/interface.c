#include "libs/nccl/net/interface.h"

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

/* A list of prefixes. "^" before it turns it round, and "=" asks for whole names. */
static bool is_named(const char *name, const char *list)
{
    bool excludes = *list == '^';
    list += excludes;
    bool is_exact = *list == '=';
    list += is_exact;
    for (; *list; list += strspn(list, ",")) {
        size_t length = strcspn(list, ",");
        if (length && strncmp(name, list, length) == 0 && (!is_exact || !name[length]))
            return !excludes;
        list += length;
    }
    return excludes;
}

static bool is_usable(const struct ifaddrs *interface, const char *family)
{
    const struct sockaddr *address = interface->ifa_addr;
    if (!address || !(interface->ifa_flags & IFF_RUNNING))
        return false;
    if (address->sa_family == AF_INET)
        return !family || strcmp(family, "AF_INET6") != 0;
    /* Another machine would not know which of its links a link-local address is on. */
    return address->sa_family == AF_INET6 && (!family || strcmp(family, "AF_INET") != 0) &&
           !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

static const struct ifaddrs *find(const struct ifaddrs *all, const char *names, const char *family)
{
    while (all && !(is_usable(all, family) && is_named(all->ifa_name, names)))
        all = all->ifa_next;
    return all;
}

const struct ifaddrs *interface_choose(const struct ifaddrs *all, const char *names,
                                       const char *family)
{
    static const char *const defaults[] = {"ib", "^docker,lo,virbr", "docker", "lo", "virbr"};
    if (names && *names)
        return find(all, names, family);
    const struct ifaddrs *found = NULL;
    for (size_t i = 0; !found && i < ARRAY_SIZE(defaults); i++)
        found = find(all, defaults[i], family);
    return found;
}
