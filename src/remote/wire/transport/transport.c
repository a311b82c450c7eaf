/* What all transports have in common: closing, and blocking use while connecting. */
#include "remote/wire/transport/transport.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/futex.h"

void transport_close(struct transport *transport)
{
    if (!transport)
        return;
    int fd = transport->fd;
    transport->ops->destroy(transport);
    close(fd);
}

void poll_until(struct pollfd *fds, size_t count, uint64_t deadline_ns)
{
    if (deadline_ns == FUTEX_FOREVER) {
        poll(fds, count, -1);
        return;
    }
    struct timespec left = clock_timespec(deadline_ns - min_u64(deadline_ns, clock_now_ns()));
    ppoll(fds, count, &left, NULL);
}

int patience_wait(const struct patience *patience, int fd, int events)
{
    while (clock_now_ns() < patience->deadline_ns) {
        struct pollfd fds[] = {{fd, events, 0}, {patience->cancel_fd, POLLIN, 0}};
        poll_until(fds, ARRAY_SIZE(fds), patience->deadline_ns);
        if (fds[1].revents)
            return -ECANCELED;
        if (fds[0].revents)
            return 0;
    }
    return -ETIMEDOUT;
}

static int wait_for(struct transport *transport, int events, const struct patience *patience)
{
    int armed = transport_arm(transport, events);
    if (armed == TRANSPORT_READY)
        return 0;
    int status = patience_wait(patience, transport->fd, armed);
    transport_woken(transport);
    return status;
}

static int move_all(struct transport *transport, int direction, struct iovec rest,
                    const struct patience *patience)
{
    while (rest.iov_len) {
        ssize_t count = direction == POLLOUT
                            ? transport->ops->send(transport, &rest, 1)
                            : transport_receive(transport, rest.iov_base, rest.iov_len);
        if (count == 0)
            return -ECONNRESET;
        if (count == -EAGAIN)
            count = wait_for(transport, direction, patience);
        if (count < 0)
            return count;
        rest = (struct iovec){(uint8_t *)rest.iov_base + count, rest.iov_len - count};
    }
    return 0;
}

int transport_send_all(struct transport *transport, const void *bytes, size_t size,
                       const struct patience *patience)
{
    return move_all(transport, POLLOUT, (struct iovec){(void *)bytes, size}, patience);
}

int transport_receive_all(struct transport *transport, void *buffer, size_t size,
                          const struct patience *patience)
{
    return move_all(transport, POLLIN, (struct iovec){buffer, size}, patience);
}
