/* kerf-worker CONTROL-FD TRAFFIC-FD PRESENCE-FD NAME: serves one client, for the server. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/futex.h"
#include "remote/wire/service_host.h"

struct host {
    struct service *service;
    int control;
    /* The server has ended the session, and has logged why. */
    atomic_bool is_dismissed;
};

static void obey(struct host *host, const struct service_order *order, int fd)
{
    if (order->kind == ORDER_DRAIN) {
        service_announce_drain(host->service, order->drain_ms);
    } else if (order->kind == ORDER_END) {
        host->is_dismissed = true;
        service_announce_end(host->service, order->cause);
    } else if (fd >= 0 && order->kind == ORDER_VISIT) {
        if (worker_handlers.visitor)
            worker_handlers.visitor(fd);
        else
            close(fd);
    } else if (fd >= 0) {
        service_attach(host->service, fd, &order->connection);
    }
}

static void *take_orders(void *argument)
{
    struct host *host = argument;
    for (;;) {
        struct service_order order;
        int fd;
        poll_until(&(struct pollfd){host->control, POLLIN, 0}, 1, FUTEX_FOREVER);
        ssize_t count = socket_receive_fd(host->control, &order, sizeof order, &fd);
        if (count == sizeof order)
            obey(host, &order, fd);
        else if (count != -EAGAIN)
            break;
        explicit_bzero(&order, sizeof order);
    }
    service_stop(host->service, "the server is gone");
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        diag("kerf-worker is started by kerf serve, not by hand");
        return EXIT_FAILURE;
    }
    struct service_host given = {.control = strtol(argv[1], NULL, 10),
                                 .traffic = traffic_map(strtol(argv[2], NULL, 10)),
                                 .presence = presence_map(strtol(argv[3], NULL, 10)),
                                 .name = argv[4]};
    static struct host host;
    host.control = given.control;
    host.service = given.presence ? service_create(&worker_handlers, &given) : NULL;
    pthread_t thread;
    if (!host.service || pthread_create(&thread, NULL, take_orders, &host)) {
        diag("%s: the worker is out of memory, threads or descriptors", given.name);
        return EXIT_FAILURE;
    }
    pthread_detach(thread);
    const char *cause = service_wait(host.service);
    if (!host.is_dismissed)
        service_log(host.service, "ended", cause);
    /* Not exit: a thread may be inside the driver, for good. The kernel frees what we hold. */
    _exit(EXIT_SUCCESS);
}
