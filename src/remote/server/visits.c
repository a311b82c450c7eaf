#include "remote/server/visits.h"

#include <unistd.h>

static void pass_on(const struct workers *workers, const char *tenant, pid_t host, int fd)
{
    struct service_order order = {.kind = ORDER_VISIT};
    list_for_each (worker, &workers->list, struct worker, link) {
        if (worker->pid == host && !worker->stopped && strcmp(worker->key.tenant, tenant) == 0)
            socket_send_fd(worker->control, &order, sizeof order, fd);
    }
}

bool visits_take_message(const struct workers *workers, const struct worker *sender)
{
    int32_t host;
    int fd;
    ssize_t count = socket_receive_fd(sender->control, &host, sizeof host, &fd);
    if (fd >= 0 && count == sizeof host)
        pass_on(workers, sender->key.tenant, host, fd);
    /* A visitor who was not let through sees its socket close. */
    if (fd >= 0)
        close(fd);
    return count > 0;
}
