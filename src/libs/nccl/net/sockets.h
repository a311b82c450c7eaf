/*
 * TCP sockets that never block, and that a forked child does not keep open: peers learn of a rank's
 * death from its sockets' end. Failures are negative errnos. Any thread.
 */
#ifndef KERF_LIBS_NCCL_NET_SOCKETS_H
#define KERF_LIBS_NCCL_NET_SOCKETS_H

#include <poll.h>
#include <stddef.h>

#include "libs/nccl/net/records.h"

/* What ends a wait early. */
struct watch {
    int cancel;       /* -ECANCELED once it is readable; may be -1 */
    const int *peers; /* -ECONNRESET once one of these sockets has ended; may hold -1 */
    size_t peer_count;
};

/* 0 once one of `wanted` is ready. */
int sockets_wait(struct pollfd *wanted, size_t count, const struct watch *watch);

/* These return the socket. It listens on a free port, and -ENODEV says that no interface fits. */
int sockets_listen(struct endpoint *endpoint);
int sockets_accept(int listener);
int sockets_connect(const struct endpoint *endpoint, const struct watch *watch);
/* Takes a negative number. */
void sockets_close(int socket);

/* All the bytes, or a failure. The end of the connection is -ECONNRESET. */
int sockets_write(int socket, const void *bytes, size_t size, const struct watch *watch);
int sockets_read(int socket, void *bytes, size_t size, const struct watch *watch);

#endif
