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

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

ssize_t socket_send_fd(int socket, const void *bytes, size_t size, int fd)
{
    union descriptor_space space = {.bytes = {0}};
    struct iovec part = {(void *)bytes, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (fd >= 0) {
        space.header.cmsg_len = CMSG_LEN(sizeof fd);
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&space.header), &fd, sizeof fd);
        message.msg_control = &space;
        message.msg_controllen = sizeof space;
    }
    ssize_t sent = sendmsg(socket, &message, SEND_FLAGS);
    return sent < 0 ? -errno : sent;
}

ssize_t socket_receive_fd(int socket, void *buffer, size_t size, int *fd)
{
    union descriptor_space space = {.bytes = {0}};
    struct iovec part = {buffer, size};
    /* Room for exactly one, so that the kernel closes any others. */
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = CMSG_LEN(sizeof *fd)};
    *fd = -1;
    ssize_t count = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count < 0)
        return -errno;
    if (space.header.cmsg_len == CMSG_LEN(sizeof *fd) && space.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&space.header), sizeof *fd);
    return count;
}
