/*
 * A reliable stream of bytes that never blocks. Waiting is the caller's business, with poll on
 * `fd`. One thread at a time may use a transport, except that any may call `ready`.
 */
#ifndef KERF_REMOTE_WIRE_TRANSPORT_TRANSPORT_H
#define KERF_REMOTE_WIRE_TRANSPORT_TRANSPORT_H

#include <poll.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "base/descriptors.h"
#include "remote/wire/protocol.h"

#define TRANSPORT_READY (-1)
#define TLS_SECRET_SIZE 32

struct transport {
    const struct transport_ops *ops;
    const char *name;
    int fd;
};

/* `events` is POLLIN, POLLOUT, both or neither. */
struct transport_ops {
    /* Returns a count or a negative errno. After -EAGAIN, the same bytes must be offered again. */
    ssize_t (*send)(struct transport *transport, const struct iovec *parts, int count);
    /* Returns a count, 0 at the end of the stream, or a negative errno. */
    ssize_t (*receive)(struct transport *transport, void *buffer, size_t size);
    /* A cheap hint, to spin on after -EAGAIN. */
    bool (*ready)(struct transport *transport, int events);
    /* Before a sleep: the events to poll `fd` for, or TRANSPORT_READY. NULL means `events`. */
    int (*arm)(struct transport *transport, int events);
    /* After poll has reported `fd`. May be NULL. */
    void (*woken)(struct transport *transport);
    /* Frees all but `fd`. */
    void (*destroy)(struct transport *transport);
};

/* How long a step of connecting may block. */
struct patience {
    uint64_t deadline_ns;
    /* Ends the wait when it is readable, or -1. */
    int cancel_fd;
};

static inline ssize_t transport_receive(struct transport *transport, void *buffer, size_t size)
{
    return transport->ops->receive(transport, buffer, size);
}

static inline int transport_arm(struct transport *transport, int events)
{
    return transport->ops->arm ? transport->ops->arm(transport, events) : events;
}

static inline void transport_woken(struct transport *transport)
{
    if (transport->ops->woken)
        transport->ops->woken(transport);
}

/* Takes NULL too. */
void transport_close(struct transport *transport);

/* poll, until a time on clock_now_ns() or FUTEX_FOREVER. May return early. */
void poll_until(struct pollfd *fds, size_t count, uint64_t deadline_ns);

/* These block. They return 0, -ETIMEDOUT, -ECANCELED, or the connection's errno. */
int patience_wait(const struct patience *patience, int fd, int events);
int transport_send_all(struct transport *transport, const void *bytes, size_t size,
                       const struct patience *patience);
int transport_receive_all(struct transport *transport, void *buffer, size_t size,
                          const struct patience *patience);

/* Takes a connected socket, which it closes on failure too. */
struct transport *socket_transport(int fd);
/* The `ready` of whatever reads a socket. */
bool socket_ready(struct transport *transport, int events);

/*
 * Each upgrade replaces a socket transport, whose descriptor it takes over. On failure the old one
 * stays. The one to shared memory also leaves it, and succeeds, where the rings cannot be shared.
 */
int tls_upgrade(struct transport **transport, bool is_server, const uint8_t *secret,
                const struct patience *patience, struct wire_error *error);
int shared_memory_upgrade(struct transport **transport, bool is_server,
                          const struct patience *patience);
bool transport_is_shared_memory(const struct transport *transport);
/* A new descriptor of the file that holds the rings, which may grow and never shrinks; or -1. */
int transport_shared_file(struct transport *transport);
int rdma_upgrade(struct transport **transport, bool is_server, const struct patience *patience,
                 struct wire_error *error);

/* Whether an rdma:// address can be used here, with this setting of --no-tls. */
int rdma_check(bool no_tls, struct wire_error *error);

#endif
