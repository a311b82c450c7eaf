/*
 * From a TCP connection whose key has been proved to a queue pair. The worker listens with rdma_cm
 * for this one client, which shows with a ticket that it is the one at the other end of the socket.
 * Functions return 0 or a negative errno.
 */
#include <errno.h>

#include "base/clock.h"
#include "remote/wire/key.h"
#include "remote/wire/transport/rdma/plugin.h"
#include "remote/wire/transport/rdma/stream.h"

#define TICKET_SIZE 16
#define RETRIES 7

/* These two are laid out as on the wire. */
struct invitation {
    uint32_t port;
    uint8_t ticket[TICKET_SIZE];
};

struct __attribute__((packed)) introduction {
    uint8_t ticket[TICKET_SIZE];
    uint64_t address;
    uint32_t key;
};

struct meeting {
    struct rdma_stream *stream;
    struct transport *socket;
    struct patience patience;
    struct invitation invitation;
    struct introduction ours, theirs;
    /* Whom the last event was about. */
    struct rdma_cm_id *subject;
};

static int checked(int result)
{
    return result ? -errno : 0;
}

static int next_event(struct meeting *meeting, enum rdma_cm_event_type *type)
{
    struct rdma_event_channel *events = meeting->stream->events;
    struct rdma_cm_event *event;
    int status = patience_wait(&meeting->patience, events->fd, POLLIN);
    if (status || rdma_get_cm_event(events, &event))
        return status ? status : -EIO;
    const struct rdma_conn_param *peer = &event->param.conn;
    meeting->theirs = (struct introduction){0};
    if (peer->private_data && peer->private_data_len >= sizeof meeting->theirs)
        memcpy(&meeting->theirs, peer->private_data, sizeof meeting->theirs);
    meeting->subject = event->id;
    *type = event->event;
    return checked(rdma_ack_cm_event(event));
}

static int expect(struct meeting *meeting, enum rdma_cm_event_type wanted)
{
    enum rdma_cm_event_type type = wanted;
    int status = next_event(meeting, &type);
    if (status || type == wanted)
        return status;
    return type == RDMA_CM_EVENT_REJECTED ? -ECONNREFUSED : -EHOSTUNREACH;
}

/* Takes the peer's slots, if it has the ticket. */
static bool recognize(struct meeting *meeting)
{
    meeting->stream->peer_address = meeting->theirs.address;
    meeting->stream->peer_key = meeting->theirs.key;
    return memcmp(meeting->theirs.ticket, meeting->invitation.ticket, TICKET_SIZE) == 0;
}

/* `call` is rdma_connect or rdma_accept. Neither end allows RDMA reads. */
static int introduce(struct meeting *meeting, __typeof__(rdma_connect) *call)
{
    struct rdma_stream *stream = meeting->stream;
    int status = rdma_stream_equip(stream, meeting->socket->fd);
    if (status)
        return status;
    memcpy(meeting->ours.ticket, meeting->invitation.ticket, TICKET_SIZE);
    meeting->ours.address = (uintptr_t)stream->in->addr;
    meeting->ours.key = stream->in->rkey;
    struct rdma_conn_param terms = {
        .private_data = &meeting->ours,
        .private_data_len = sizeof meeting->ours,
        .retry_count = RETRIES,
        .rnr_retry_count = RETRIES,
    };
    status = checked(call(stream->id, &terms));
    return status ? status : expect(meeting, RDMA_CM_EVENT_ESTABLISHED);
}

static void set_port(struct sockaddr_storage *address, uint16_t port)
{
    if (address->ss_family == AF_INET6)
        ((struct sockaddr_in6 *)address)->sin6_port = htobe16(port);
    else
        ((struct sockaddr_in *)address)->sin_port = htobe16(port);
}

static int open_door(struct meeting *meeting, struct rdma_cm_id **door)
{
    struct sockaddr_storage own = {0};
    if (getsockname(meeting->socket->fd, (void *)&own, &(socklen_t){sizeof own}))
        return -errno;
    set_port(&own, 0);
    if (rdma_create_id(meeting->stream->events, door, NULL, RDMA_PS_TCP) ||
        rdma_bind_addr(*door, (void *)&own) || rdma_listen(*door, 4))
        return -errno;
    meeting->invitation.port = be16toh(rdma_get_src_port(*door));
    return key_random(meeting->invitation.ticket, TICKET_SIZE);
}

static int await_guest(struct meeting *meeting)
{
    for (;;) {
        int status = expect(meeting, RDMA_CM_EVENT_CONNECT_REQUEST);
        if (status)
            return status;
        if (recognize(meeting)) {
            meeting->stream->id = meeting->subject;
            return 0;
        }
        rdma_reject(meeting->subject, NULL, 0);
        rdma_destroy_id(meeting->subject);
    }
}

static int host(struct meeting *meeting)
{
    struct rdma_cm_id *door = NULL;
    int opened = open_door(meeting, &door);
    if (opened)
        meeting->invitation.port = 0;
    int status = transport_send_all(meeting->socket, &meeting->invitation,
                                    sizeof meeting->invitation, &meeting->patience);
    /* A client that gives up closes the socket. */
    meeting->patience.cancel_fd = meeting->socket->fd;
    if (!status)
        status = opened ? opened : await_guest(meeting);
    if (door)
        rdma_destroy_id(door);
    return status ? status : introduce(meeting, rdma_accept);
}

static int visit(struct meeting *meeting)
{
    struct rdma_stream *stream = meeting->stream;
    struct sockaddr_storage server = {0};
    int status = transport_receive_all(meeting->socket, &meeting->invitation,
                                       sizeof meeting->invitation, &meeting->patience);
    if (status || !meeting->invitation.port)
        return status ? status : -ENODEV;
    if (getpeername(meeting->socket->fd, (void *)&server, &(socklen_t){sizeof server}))
        return -errno;
    set_port(&server, meeting->invitation.port);

    uint64_t now = clock_now_ns();
    int left_ms = (max_u64(meeting->patience.deadline_ns, now) - now) / NS_PER_MS + 1;
    if ((status = checked(rdma_create_id(stream->events, &stream->id, NULL, RDMA_PS_TCP))) ||
        (status = checked(rdma_resolve_addr(stream->id, NULL, (void *)&server, left_ms))) ||
        (status = expect(meeting, RDMA_CM_EVENT_ADDR_RESOLVED)) ||
        (status = checked(rdma_resolve_route(stream->id, left_ms))) ||
        (status = expect(meeting, RDMA_CM_EVENT_ROUTE_RESOLVED)) ||
        (status = introduce(meeting, rdma_connect)))
        return status;
    return recognize(meeting) ? 0 : -EPROTO;
}

static const char *advice(int status)
{
    if (status == -ENOMEM || status == -EPERM)
        return "; it locks 4 MiB of memory, so see ulimit -l";
    if (status == -ENODEV || status == -EHOSTUNREACH || status == -EADDRNOTAVAIL)
        return "; the address must be that of an RDMA device, or else use tcp://";
    return "";
}

static int upgrade(struct transport **transport, bool is_server, const struct patience *patience,
                   struct wire_error *error)
{
    struct meeting meeting = {rdma_stream_new(), *transport, .patience = *patience};
    if (!meeting.stream)
        return wire_fail(error, -ENODEV, "cannot open rdma_cm: %s", strerror(errno));
    int status = is_server ? host(&meeting) : visit(&meeting);
    if (status) {
        transport_close(&meeting.stream->transport);
        return wire_fail(error, status, "RDMA failed: %s%s", strerror(-status), advice(status));
    }
    meeting.stream->socket = (*transport)->fd;
    (*transport)->ops->destroy(*transport);
    *transport = &meeting.stream->transport;
    return 0;
}

static bool has_device(void)
{
    int count = 0;
    struct ibv_device **devices = ibv_get_device_list(&count);
    if (devices)
        ibv_free_device_list(devices);
    return count > 0;
}

const struct rdma_plugin kerf_rdma_plugin_1 = {.has_device = has_device, .upgrade = upgrade};
