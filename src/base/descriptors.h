/* Passing a descriptor over a Unix socket. Neither call waits. Any thread. */
#ifndef KERF_BASE_DESCRIPTORS_H
#define KERF_BASE_DESCRIPTORS_H

#include <sys/types.h>

/* One message with a descriptor, or none for -1. A count or a negative errno. */
ssize_t socket_send_fd(int socket, const void *bytes, size_t size, int fd);
ssize_t socket_receive_fd(int socket, void *buffer, size_t size, int *fd);

#endif
