#include "remote/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int listen_at(int family, const void *address, socklen_t size)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int status = -errno;
    close(fd);
    return status;
}

static bool is_dead_socket(const struct sockaddr_un *address)
{
    struct stat file;
    if (lstat(address->sun_path, &file) || !S_ISSOCK(file.st_mode))
        return false;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool dead = connect(fd, (const void *)address, sizeof *address) && errno == ECONNREFUSED;
    close(fd);
    return dead;
}

static int open_unix(struct listener *listener)
{
    const struct sockaddr_un *address = &listener->address.local;
    /* Through the umask, so that the file is never open to others, not even for a moment. */
    mode_t mask = umask(0177);
    int fd = listen_at(AF_UNIX, address, sizeof *address);
    if (fd == -EADDRINUSE && is_dead_socket(address) && unlink(address->sun_path) == 0)
        fd = listen_at(AF_UNIX, address, sizeof *address);
    umask(mask);
    struct stat file;
    if (fd >= 0 && lstat(address->sun_path, &file) == 0)
        listener->inode = file.st_ino;
    return fd;
}

static void name_endpoint(const struct sockaddr_storage *endpoint, socklen_t size, char *name,
                          size_t capacity)
{
    char host[INET6_ADDRSTRLEN] = "?", port[6] = "?";
    getnameinfo((const void *)endpoint, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(name, capacity, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

static int open_tcp(struct listener *listener, const struct addrinfo *list)
{
    int fd = -EADDRNOTAVAIL;
    for (; list && fd < 0 && fd != -EADDRINUSE; list = list->ai_next)
        fd = listen_at(list->ai_family, list->ai_addr, list->ai_addrlen);
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    const char *scheme = listener->address.is_rdma ? "rdma://" : "tcp://";
    if (fd >= 0 && getsockname(fd, (void *)&bound, &size) == 0)
        name_endpoint(&bound, size, stpcpy(listener->address.text, scheme), PEER_NAME_SIZE);
    return fd;
}

int listener_open(struct listener *listener, struct wire_error *error)
{
    if (listener->address.is_tcp) {
        struct addrinfo *list;
        int status = address_resolve(&listener->address, &list, error);
        if (status)
            return status;
        listener->fd = open_tcp(listener, list);
        freeaddrinfo(list);
    } else {
        listener->fd = open_unix(listener);
    }
    return listener->fd < 0 ? wire_fail(error, listener->fd, "%s", strerror(-listener->fd)) : 0;
}

static bool option_is(int fd, int name, int wanted)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value == wanted;
}

int listener_adopt(struct listener *listener, int fd, struct wire_error *error)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    if (!option_is(fd, SO_ACCEPTCONN, 1) || !option_is(fd, SO_TYPE, SOCK_STREAM) ||
        getsockname(fd, (void *)&bound, &size) || fcntl(fd, F_SETFD, FD_CLOEXEC) ||
        fcntl(fd, F_SETFL, O_NONBLOCK))
        return wire_fail(error, -EINVAL, "it is not a listening stream; set Accept=no");
    *listener = (struct listener){.address.is_tcp = bound.ss_family != AF_UNIX, .fd = fd};
    char *text = listener->address.text;
    const char *path = ((struct sockaddr_un *)&bound)->sun_path;
    if (listener->address.is_tcp)
        name_endpoint(&bound, size, stpcpy(text, "tcp://"), PEER_NAME_SIZE);
    else if (*path)
        snprintf(text, ADDRESS_TEXT_SIZE, "unix:%.108s", path);
    else
        return wire_fail(error, -EINVAL, "an abstract socket has no file mode to guard it");
    return 0;
}

void listener_close(struct listener *listener)
{
    const char *path = listener->address.local.sun_path;
    struct stat file;
    if (!listener->address.is_tcp && lstat(path, &file) == 0 && file.st_ino == listener->inode)
        unlink(path);
    close(listener->fd);
}

int listener_accept(const struct listener *listener, char peer[PEER_NAME_SIZE])
{
    struct sockaddr_storage endpoint;
    socklen_t size = sizeof endpoint;
    int fd = accept4(listener->fd, (void *)&endpoint, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (listener->address.is_tcp) {
        name_endpoint(&endpoint, size, peer, PEER_NAME_SIZE);
    } else {
        struct ucred process = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &process, &(socklen_t){sizeof process});
        snprintf(peer, PEER_NAME_SIZE, "process %d", process.pid);
    }
    return fd;
}
