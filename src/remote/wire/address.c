#include "remote/wire/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* These two return what is wrong, or NULL. */
static const char *parse_unix(const char *path, struct address *address)
{
    if (!*path)
        return "the socket's path is missing";
    if (strlen(path) >= sizeof address->local.sun_path)
        return "a socket's path has at most 107 bytes";
    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path, path, strlen(path));
    return NULL;
}

static const char *parse_tcp(const char *host, struct address *address)
{
    const char *colon = strrchr(host, ':');
    if (!colon || strchr(colon, ']'))
        return "the port is missing";
    const char *port = colon + 1;
    size_t digits = strspn(port, "0123456789");
    if (!digits || port[digits] || digits >= sizeof address->port ||
        strtoul(port, NULL, 10) > UINT16_MAX)
        return "the port is not a number up to 65535";

    size_t length = colon - host;
    if (length >= 2 && host[0] == '[' && colon[-1] == ']') {
        host++;
        length -= 2;
    } else if (memchr(host, ':', length)) {
        return "an IPv6 host goes in brackets";
    }
    if (!length || length >= sizeof address->host)
        return "the host is missing or too long";
    address->is_tcp = true;
    memcpy(address->host, host, length);
    memcpy(address->port, port, digits);
    return NULL;
}

int address_parse(const char *text, struct address *address, struct wire_error *error)
{
    *address = (struct address){0};
    snprintf(address->text, sizeof address->text, "%s", text);
    address->is_rdma = after(text, "rdma://") != NULL;
    const char *path = after(text, "unix:");
    const char *host = after(text, address->is_rdma ? "rdma://" : "tcp://");
    const char *problem = path   ? parse_unix(path, address)
                          : host ? parse_tcp(host, address)
                                 : "an address is unix:PATH, tcp://HOST:PORT or rdma://HOST:PORT";
    return problem ? wire_fail(error, -EINVAL, "%s", problem) : 0;
}

int address_resolve(const struct address *address, struct addrinfo **list, struct wire_error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int status = getaddrinfo(address->host, address->port, &hints, list);
    return status ? wire_fail(error, -EHOSTUNREACH, "%s", gai_strerror(status)) : 0;
}

static int start_connecting(int fd, const void *peer, socklen_t size,
                            const struct patience *patience)
{
    /* A Unix socket with a full backlog says EAGAIN, and offers nothing to wait on. */
    while (connect(fd, peer, size)) {
        if (errno != EAGAIN || clock_now_ns() >= patience->deadline_ns)
            return -errno;
        clock_sleep_until(clock_now_ns() + 10 * NS_PER_MS);
    }
    return 0;
}

static int connect_to(int family, const void *peer, socklen_t size, const struct patience *patience)
{
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    int status = start_connecting(fd, peer, size, patience);
    if (status == -EINPROGRESS && !(status = patience_wait(patience, fd, POLLOUT))) {
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &status, &(socklen_t){sizeof status});
        status = -status;
    }
    if (status)
        close(fd);
    return status ? status : fd;
}

static int connect_to_any(const struct addrinfo *list, const struct patience *patience)
{
    int fd = -EHOSTUNREACH;
    for (; list && fd < 0 && fd != -ECANCELED; list = list->ai_next) {
        /* One silent address must leave time for the others. */
        struct patience share = *patience;
        if (list->ai_next)
            share.deadline_ns = clock_now_ns() / 2 + patience->deadline_ns / 2;
        fd = connect_to(list->ai_family, list->ai_addr, list->ai_addrlen, &share);
    }
    return fd;
}

int address_connect(const struct address *address, const struct patience *patience,
                    struct wire_error *error)
{
    int fd;
    if (address->is_tcp) {
        struct addrinfo *list;
        int status = address_resolve(address, &list, error);
        if (status)
            return status;
        fd = connect_to_any(list, patience);
        freeaddrinfo(list);
    } else {
        fd = connect_to(AF_UNIX, &address->local, sizeof address->local, patience);
    }
    return fd < 0 ? wire_fail(error, fd, "%s", strerror(-fd)) : fd;
}
