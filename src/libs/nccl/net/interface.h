/* Which of this machine's addresses a rank listens on, by NCCL's rules. Any thread. */
#ifndef KERF_LIBS_NCCL_NET_INTERFACE_H
#define KERF_LIBS_NCCL_NET_INTERFACE_H

#include <ifaddrs.h>

/* `names` and `family` are the values of NCCL_SOCKET_IFNAME and NCCL_SOCKET_FAMILY, or NULL. */
const struct ifaddrs *interface_choose(const struct ifaddrs *all, const char *names,
                                       const char *family);

#endif
