/* A worker's session from start to end, and the connections that carry it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/futex.h"
#include "remote/wire/service_state.h"

#define ATTACH_NS (5 * NS_PER_S)
/* However long a client is waited for, heartbeats are asked for as if it were this long at most. */
#define WATCH_MS 30000
/* A client is absent after this many missed heartbeats, which a busy machine must not explain. */
#define MISSED_WHEN_ABSENT 2
#define ABSENCE_MIN_NS NS_PER_S

void service_log(const struct service *service, const char *event, const char *cause)
{
    dprintf(service->log, "kerf: %s: %s: %s\n", service->host.name, event, cause);
}

static enum wire_fault deliver(struct channel *channel, const struct frame *frame, bool diverted)
{
    struct service *service = service_of(channel);
    if (service->plain || (frame->type != WIRE_BYE && frame->type != WIRE_NOTICE))
        return service_enqueue(service, frame);
    if (frame->type == WIRE_BYE)
        channel_fail(channel, "the client has finished");
    else if (frame->size < NOTICE_PREFIX || frame->size > NOTICE_PREFIX + CLIENT_NOTICE_MAX)
        return WIRE_MALFORMED;
    else if (wire_get32(frame->payload) == WIRE_NOTICE_INTRODUCTION)
        service_note_introduction(service, frame->payload + NOTICE_PREFIX,
                                  frame->size - NOTICE_PREFIX);
    else if (service->handlers->notice)
        service->handlers->notice(service, wire_get32(frame->payload),
                                  frame->payload + NOTICE_PREFIX, frame->size - NOTICE_PREFIX);
    return WIRE_OK;
}

static void dropped(struct channel *channel)
{
    service_note_drop(service_of(channel));
    service_log(service_of(channel), "connection lost, waiting for it to resume",
                channel->cause.text);
}

static void report_traffic(struct channel *channel)
{
    struct service *service = service_of(channel);
    struct traffic *traffic = service->host.traffic;
    const struct channel_counters *now = &channel->counters;
    if (!traffic || !now->connections)
        return;
    traffic->round_trips += service->answers;
    traffic->bytes_received += now->bytes_received - service->reported.bytes_received;
    traffic->bytes_sent += now->bytes_sent - service->reported.bytes_sent;
    traffic->resumes += now->connections - service->reported.connections;
    service->answers = 0;
    service->reported = *now;
}

static void ticked(struct channel *channel)
{
    report_traffic(channel);
    service_note_presence(service_of(channel));
}

static void failed(struct channel *channel)
{
    report_traffic(channel);
    service_of(channel)->host.presence->is_over = true;
    pthread_cond_broadcast(&service_of(channel)->turn_free);
    pthread_cond_broadcast(&service_of(channel)->over);
}

static const struct channel_ops service_ops = {
    .deliver = deliver,
    .ticked = ticked,
    .expiring = service_note_expiry,
    .dropped = dropped,
    .failed = failed,
};

struct service *service_create(const struct service_handlers *handlers,
                               const struct service_host *host)
{
    uint32_t reconnect_ms = host->presence->reconnect_ms,
             watch_ms = min_u64(reconnect_ms, WATCH_MS);
    struct service *service = malloc(sizeof *service);
    if (!service)
        return NULL;
    *service = (struct service){
        .handlers = handlers,
        .host = *host,
        .grace_ns = host->presence->grace_ms * NS_PER_MS,
        .reconnect_ns = reconnect_ms * NS_PER_MS,
        .reported.connections = 1,
        .log = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
        .turn_free = PTHREAD_COND_INITIALIZER,
        .over = PTHREAD_COND_INITIALIZER,
    };
    list_init(&service->backlog);
    int status = channel_init(&service->channel, &service_ops, watch_ms);
    service->channel.limit_ns = service->reconnect_ns;
    service->absent_after_ns =
        max_u64(MISSED_WHEN_ABSENT * service->channel.heartbeat_ns, ABSENCE_MIN_NS);
    service->channel.answers_to_the_end = true;
    if (status || channel_start_keeper(&service->channel)) {
        service_free(service);
        return NULL;
    }
    return service;
}

static int take_over(struct service *service, struct transport *transport,
                     const struct service_connection *connection, const struct patience *patience,
                     struct wire_error *error)
{
    struct channel *channel = &service->channel;
    if (channel->counters.connections && !channel->resumable) {
        transport_close(transport);
        return wire_fail(error, -EPROTO, "this session cannot be resumed");
    }
    if (connection->plain) {
        service->plain = true;
        channel->transport = transport;
        channel->counters.connections++;
        channel_touch(channel);
        return 0;
    }
    if (channel->transport)
        channel_drop(channel, "the client has connected again");
    while (channel->transport && !channel->failed)
        channel_wait_for_change(channel, FUTEX_FOREVER);
    int status = channel_attach(channel, transport, connection->features, patience, error);
    if (!status)
        service_note_attachment(service);
    return status;
}

int service_attach(struct service *service, int fd, const struct service_connection *connection)
{
    struct channel *channel = &service->channel;
    struct patience patience = {.deadline_ns = clock_now_ns() + ATTACH_NS, .cancel_fd = -1};
    struct wire_error error = {"out of memory"};
    struct transport *transport = socket_transport(fd);
    /* The old connection stays until the new one has shown, with TLS, that it is the client's. */
    int status = transport ? handshake_upgrade(&transport, true, connection->features,
                                               connection->tls_secret, &patience, &error)
                           : -ENOMEM;
    channel_lock(channel);
    service->features = connection->features;
    if (status)
        transport_close(transport);
    else
        status = take_over(service, transport, connection, &patience, &error);

    if (status && !channel->counters.connections && !(connection->features & WIRE_FEATURE_RESUME))
        channel_fail(channel, error.text);
    else if (status)
        service_log(service, "connection refused", error.text);
    else if (!service->threads && (status = service_add_thread(service)))
        channel_fail(channel, "cannot start a thread");
    channel_unlock(channel);
    return status;
}

const char *service_wait(struct service *service)
{
    struct channel *channel = &service->channel;
    channel_lock(channel);
    while (!channel->failed)
        pthread_cond_wait(&service->over, &channel->lock);
    channel_unlock(channel);
    return channel->cause.text;
}

void service_stop(struct service *service, const char *cause)
{
    channel_lock(&service->channel);
    channel_fail(&service->channel, cause);
    channel_unlock(&service->channel);
}

void service_free(struct service *service)
{
    struct channel *channel = &service->channel;
    channel_lock(channel);
    channel_fail(channel, "the session was closed");
    while (service->threads)
        pthread_cond_wait(&service->over, &channel->lock);
    service_clear_backlog(service);
    channel_unlock(channel);
    channel_destroy(channel);
    close(service->log);
    free(service);
}

int service_shared_file(struct service *service)
{
    channel_lock(&service->channel);
    int file = transport_shared_file(service->channel.transport);
    channel_unlock(&service->channel);
    return file;
}

bool service_visit(struct service *service, int32_t host, int socket)
{
    return socket_send_fd(service->host.control, &host, sizeof host, socket) > 0;
}

bool service_is_plain(const struct service *service)
{
    return service->plain;
}
