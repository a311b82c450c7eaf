/* kerf-worker CONTROL-FD TRAFFIC-FD GRACE-MS NAME: serves one client, for the server. */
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
};

static void *take_connections(void *argument)
{
    const struct host *host = argument;
    for (;;) {
        struct service_connection connection;
        int fd;
        poll_until(&(struct pollfd){host->control, POLLIN, 0}, 1, FUTEX_FOREVER);
        ssize_t count = socket_receive_fd(host->control, &connection, sizeof connection, &fd);
        if (count != sizeof connection && count != -EAGAIN)
            break;
        if (fd >= 0)
            service_attach(host->service, fd, &connection);
        explicit_bzero(&connection, sizeof connection);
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
    const char *name = argv[4];
    static struct host host;
    host.control = strtol(argv[1], NULL, 10);
    host.service = service_create(&worker_handlers, strtoul(argv[3], NULL, 10), name,
                                  traffic_map(strtol(argv[2], NULL, 10)));
    pthread_t thread;
    if (!host.service || pthread_create(&thread, NULL, take_connections, &host)) {
        diag("%s: the worker is out of memory, threads or descriptors", name);
        return EXIT_FAILURE;
    }
    pthread_detach(thread);
    service_log(host.service, "ended", service_wait(host.service));
    /* Not exit: a thread may be inside the driver, for good. The kernel frees what we hold. */
    _exit(EXIT_SUCCESS);
}
