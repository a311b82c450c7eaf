#include "libs/nccl/net/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/map.h"
#include "libs/nccl/net/interface.h"

#define FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static struct {
    pthread_mutex_t lock;
    struct map open; /* by descriptor, plus one */
} sockets = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void)
{
    pthread_mutex_lock(&sockets.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&sockets.lock);
}

/* The numbers stay taken, since the child's copy of each communicator still names them. */
static void let_go_in_child(void)
{
    int dead = sockets.open.count ? socket(AF_UNIX, SOCK_STREAM | FLAGS, 0) : -1;
    if (dead >= 0) {
        map_for_each (slot, &sockets.open)
            dup3(dead, (int)slot->key - 1, O_CLOEXEC);
        close(dead);
    }
    unlock();
}

/* NVIDIA's library raises the limit too. */
static void prepare(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    pthread_atfork(lock, unlock, let_go_in_child);
}

static void set(int socket, int level, int option, int value)
{
    setsockopt(socket, level, option, &value, sizeof value);
}

/* A new socket of that family, or with a listener its next caller. */
static int make(int family, int listener)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    lock();
    int made = listener < 0 ? socket(family, SOCK_STREAM | FLAGS, 0)
                            : accept4(listener, NULL, NULL, FLAGS);
    int status = made < 0 ? -errno : map_put(&sockets.open, made + 1, &sockets);
    if (status && made >= 0)
        close(made);
    unlock();
    if (status)
        return status;
    set(made, IPPROTO_TCP, TCP_NODELAY, 1);
    /* A machine that has vanished is given up after a minute. */
    set(made, SOL_SOCKET, SO_KEEPALIVE, 1);
    set(made, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set(made, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set(made, IPPROTO_TCP, TCP_KEEPCNT, 6);
    return made;
}

void sockets_close(int socket)
{
    if (socket < 0)
        return;
    lock();
    map_remove(&sockets.open, socket + 1);
    close(socket);
    unlock();
}

int sockets_wait(struct pollfd *wanted, size_t count, const struct watch *watch)
{
    size_t total = count + 1 + watch->peer_count;
    struct pollfd *all = malloc(total * sizeof *all);
    if (!all)
        return -ENOMEM;
    memcpy(all, wanted, count * sizeof *all);
    all[count] = (struct pollfd){watch->cancel, POLLIN, 0};
    for (size_t i = 0; i < watch->peer_count; i++)
        all[count + 1 + i] = (struct pollfd){watch->peers[i], POLLRDHUP, 0};
    int status;
    do
        status = poll(all, total, -1) < 0 ? -errno : 0;
    while (status == -EINTR);
    for (size_t i = count; !status && i < total; i++)
        if (all[i].revents)
            status = i == count ? -ECANCELED : -ECONNRESET;
    memcpy(wanted, all, count * sizeof *all);
    free(all);
    return status;
}

static socklen_t size_of(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

static int own_address(union address *address)
{
    struct ifaddrs *all;
    if (getifaddrs(&all))
        return -errno;
    const struct ifaddrs *chosen =
        interface_choose(all, getenv("NCCL_SOCKET_IFNAME"), getenv("NCCL_SOCKET_FAMILY"));
    if (chosen) {
        address->any.sa_family = chosen->ifa_addr->sa_family;
        memcpy(address, chosen->ifa_addr, size_of(address));
    }
    freeifaddrs(all);
    return chosen ? 0 : -ENODEV;
}

int sockets_listen(struct endpoint *endpoint)
{
    union address address = {.v6 = {0}};
    int status = own_address(&address);
    int listener = status ? status : make(address.any.sa_family, -1);
    if (listener < 0)
        return listener;
    /* Callers who say nothing wait in the kernel, and take no seat from a rank. */
    set(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, 30);
    socklen_t size = size_of(&address);
    if (bind(listener, &address.any, size) || listen(listener, SOMAXCONN) ||
        getsockname(listener, &address.any, &size)) {
        status = -errno;
        sockets_close(listener);
        return status;
    }
    if (address.any.sa_family == AF_INET) {
        *endpoint = (struct endpoint){.version = 4, .port = ntohs(address.v4.sin_port)};
        memcpy(endpoint->host, &address.v4.sin_addr, sizeof address.v4.sin_addr);
    } else {
        *endpoint = (struct endpoint){.version = 6, .port = ntohs(address.v6.sin6_port)};
        memcpy(endpoint->host, &address.v6.sin6_addr, sizeof address.v6.sin6_addr);
    }
    return listener;
}

int sockets_accept(int listener)
{
    return make(AF_UNSPEC, listener);
}

static union address address_of(const struct endpoint *endpoint)
{
    union address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(endpoint->port)}};
    if (endpoint->version == 4) {
        address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint->port)};
        memcpy(&address.v4.sin_addr, endpoint->host, sizeof address.v4.sin_addr);
    } else {
        memcpy(&address.v6.sin6_addr, endpoint->host, sizeof address.v6.sin6_addr);
    }
    return address;
}

int sockets_connect(const struct endpoint *endpoint, const struct watch *watch)
{
    if (!records_endpoint_is_valid(endpoint))
        return -EPROTO;
    union address address = address_of(endpoint);
    int made = make(address.any.sa_family, -1);
    if (made < 0)
        return made;
    int status = connect(made, &address.any, size_of(&address)) ? -errno : 0;
    if (status == -EINPROGRESS &&
        !(status = sockets_wait(&(struct pollfd){made, POLLOUT, 0}, 1, watch))) {
        getsockopt(made, SOL_SOCKET, SO_ERROR, &status, &(socklen_t){sizeof status});
        status = -status;
    }
    if (status)
        sockets_close(made);
    return status ? status : made;
}

static int move_all(int socket, char *bytes, size_t size, short event, const struct watch *watch)
{
    int status = 0;
    while (size && !status) {
        ssize_t count = event == POLLOUT ? send(socket, bytes, size, MSG_NOSIGNAL)
                                         : recv(socket, bytes, size, 0);
        if (count > 0) {
            bytes += count;
            size -= count;
        } else if (count < 0 && errno == EAGAIN) {
            status = sockets_wait(&(struct pollfd){socket, event, 0}, 1, watch);
        } else {
            status = count ? -errno : -ECONNRESET;
        }
    }
    return status;
}

int sockets_write(int socket, const void *bytes, size_t size, const struct watch *watch)
{
    return move_all(socket, (char *)bytes, size, POLLOUT, watch);
}

int sockets_read(int socket, void *bytes, size_t size, const struct watch *watch)
{
    return move_all(socket, bytes, size, POLLIN, watch);
}
