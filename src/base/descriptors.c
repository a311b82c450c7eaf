#include "base/descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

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
    ssize_t sent = sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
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
