/* A Unix or TCP socket as it is. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "remote/wire/transport/transport.h"

#define SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)

static ssize_t socket_send(struct transport *transport, const struct iovec *parts, int count)
{
    struct msghdr message = {.msg_iov = (struct iovec *)parts, .msg_iovlen = count};
    ssize_t sent = count == 1 ? send(transport->fd, parts->iov_base, parts->iov_len, SEND_FLAGS)
                              : sendmsg(transport->fd, &message, SEND_FLAGS);
    return sent < 0 ? -errno : sent;
}

static ssize_t socket_receive(struct transport *transport, void *buffer, size_t size)
{
    ssize_t count = recv(transport->fd, buffer, size, MSG_DONTWAIT);
    return count < 0 ? -errno : count;
}

/* Unlike a read, poll does not take the socket's lock from the packet that is arriving. */
bool socket_ready(struct transport *transport, int events)
{
    return poll(&(struct pollfd){transport->fd, events, 0}, 1, 0) > 0;
}

static void socket_destroy(struct transport *transport)
{
    free(transport);
}

static const struct transport_ops socket_ops = {
    .send = socket_send,
    .receive = socket_receive,
    .ready = socket_ready,
    .destroy = socket_destroy,
};

struct transport *socket_transport(int fd)
{
    struct transport *transport = malloc(sizeof *transport);
    if (!transport) {
        close(fd);
        return NULL;
    }
    bool is_tcp = setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0;
    *transport = (struct transport){.ops = &socket_ops, .name = is_tcp ? "tcp" : "unix", .fd = fd};
    return transport;
}
