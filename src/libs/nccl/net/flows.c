#include "libs/nccl/net/flows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/macros.h"

/* The flows that are left with one peer. */
struct queues {
    struct flow *in, *out;
};

static int blame(const struct flow *flow, int status, struct culprit *culprit)
{
    *culprit = (struct culprit){flow->peer, flow->label, flow->received};
    return status;
}

static bool is_expected(const struct flow *flow)
{
    return memcmp(&flow->received, &flow->label, sizeof flow->label) == 0;
}

static int pair_up(struct queues *own, struct culprit *culprit)
{
    for (; own->in && own->out; own->in = own->in->next, own->out = own->out->next) {
        own->in->received = own->out->label;
        if (!is_expected(own->in))
            return blame(own->in, -EPROTO, culprit);
        if (own->in->label.size)
            memcpy(own->in->payload, own->out->payload, own->in->label.size);
    }
    return own->in || own->out ? blame(own->in ? own->in : own->out, -ENOMSG, culprit) : 0;
}

/* One system call's worth. A payload whose label turns out wrong has only filled its own room. */
static int step(int socket, struct flow *flow)
{
    size_t of_label = min_u64(flow->done, sizeof flow->label), of_payload = flow->done - of_label;
    struct label *label = flow->is_outgoing ? &flow->label : &flow->received;
    struct iovec parts[] = {
        {(char *)label + of_label, sizeof *label - of_label},
        {flow->label.size ? flow->payload + of_payload : NULL, flow->label.size - of_payload},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
    ssize_t count =
        flow->is_outgoing ? sendmsg(socket, &message, MSG_NOSIGNAL) : recvmsg(socket, &message, 0);
    if (count <= 0)
        return count ? -errno : -ECONNRESET;
    flow->done += count;
    return flow->is_outgoing || flow->done < sizeof *label || is_expected(flow) ? 0 : -EPROTO;
}

static int advance(int socket, struct flow **queue, struct culprit *culprit)
{
    while (*queue) {
        struct flow *flow = *queue;
        int status = step(socket, flow);
        if (status && status != -EAGAIN)
            return blame(flow, status, culprit);
        if (flow->done < sizeof flow->label + flow->label.size)
            break;
        *queue = flow->next;
    }
    return 0;
}

/*
 * Our labels leave before a peer's is judged, and a peer's is judged before its hanging up is. So
 * both ends of a mismatch see it as one.
 */
static int serve(const struct pollfd *ready, struct queues *queues, int size,
                 struct culprit *culprit)
{
    int status = 0;
    for (int peer = 0; !status && peer < size; peer++)
        if (ready[peer].revents & POLLOUT && !(ready[peer].revents & POLLRDHUP))
            status = advance(ready[peer].fd, &queues[peer].out, culprit);
    for (int peer = 0; !status && peer < size; peer++)
        if (ready[peer].revents & ~POLLOUT)
            status = advance(ready[peer].fd, &queues[peer].in, culprit);
    for (int peer = 0; !status && peer < size; peer++)
        if (queues[peer].out && ready[peer].revents & ~(POLLIN | POLLOUT))
            status = blame(queues[peer].out, -ECONNRESET, culprit);
    return status;
}

/* Whether anything is left to wait for. */
static bool list_waits(struct pollfd *ready, const int *sockets, const struct queues *queues,
                       int size)
{
    bool any = false;
    for (int peer = 0; peer < size; peer++) {
        short events =
            (queues[peer].in ? POLLIN : 0) | (queues[peer].out ? POLLOUT | POLLRDHUP : 0);
        ready[peer] = (struct pollfd){events ? sockets[peer] : -1, events, 0};
        any |= events;
    }
    return any;
}

int flows_run(const struct mesh *mesh, enum lane lane, struct flow *flows, size_t count, int cancel,
              struct culprit *culprit)
{
    *culprit = (struct culprit){.peer = -1};
    struct queues *queues = calloc(mesh->size, sizeof *queues);
    struct pollfd *ready = calloc(mesh->size, sizeof *ready);
    int status = queues && ready ? 0 : -ENOMEM;
    while (!status && count--) {
        struct flow *flow = &flows[count];
        struct flow **first = flow->is_outgoing ? &queues[flow->peer].out : &queues[flow->peer].in;
        flow->next = *first;
        *first = flow;
    }
    if (!status)
        status = pair_up(&queues[mesh->rank], culprit);
    while (!status && list_waits(ready, mesh_lane(mesh, lane), queues, mesh->size))
        if (!(status = sockets_wait(ready, mesh->size, &(struct watch){.cancel = cancel})))
            status = serve(ready, queues, mesh->size, culprit);
    free(queues);
    free(ready);
    return status;
}
