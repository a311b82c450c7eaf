/* Whether the client is there, how long it is waited for, and what it is told of its end. */
#include "base/clock.h"
#include "base/hash.h"
#include "remote/wire/service_state.h"

#define HANG_UP_NS (200 * NS_PER_MS)

static bool is_silent(const struct service *service)
{
    const struct channel *channel = &service->channel;
    return channel->acks && clock_now_ns() - channel->heard_ns >= service->absent_after_ns;
}

void service_note_presence(struct service *service)
{
    struct channel *channel = &service->channel;
    struct presence *presence = service->host.presence;
    if (service->uses != channel->uses)
        atomic_store_explicit(&presence->used_ns, clock_now_ns(), memory_order_relaxed);
    service->uses = channel->uses;
    enum presence_state state = !channel->counters.connections ? PRESENCE_CONNECTED
                                : !channel_is_up(channel)      ? PRESENCE_DISCONNECTED
                                : is_silent(service)           ? PRESENCE_SILENT
                                                               : PRESENCE_CONNECTED;
    if (state == service->state || channel->failed)
        return;
    presence->state = service->state = state;
    socket_send_fd(service->host.control, "", 1, -1);
    if (state != PRESENCE_SILENT)
        return;
    struct wire_error wait;
    wire_fail(&wait, 0, "it keeps its session for %g s", (double)service->grace_ns / NS_PER_S);
    service_log(service, "silent", wait.text);
}

/* Only heartbeats tell a silent client from one that no longer reads. */
void service_note_attachment(struct service *service)
{
    if (service->channel.acks)
        service->channel.limit_ns = service->grace_ns;
    service_note_presence(service);
}

/*
 * A client that was running when its connection closed will come back at once, or it has died along
 * with its witness. One that had fallen silent is still asleep, and the network gave up on it.
 */
void service_note_drop(struct service *service)
{
    if (!is_silent(service))
        service->channel.limit_ns = service->reconnect_ns;
    service_note_presence(service);
}

static void tell(struct service *service, enum wire_notice kind, const void *data, size_t size)
{
    if (service->features & WIRE_FEATURE_LIFECYCLE)
        channel_notify(&service->channel, kind, data, size);
}

void service_note_expiry(struct channel *channel)
{
    struct service *service = service_of(channel);
    struct wire_error cause;
    service->host.presence->expired_ms = channel->limit_ns / NS_PER_MS;
    wire_fail(&cause, 0, SERVICE_EXPIRY_FORMAT, (double)channel->limit_ns / NS_PER_S);
    tell(service, WIRE_NOTICE_ENDED, cause.text, strlen(cause.text));
}

void service_note_introduction(struct service *service, const void *data, size_t size)
{
    struct introduction introduction;
    introduction_decode(&introduction, data, size);
    presence_store(service->host.presence->introduction, &introduction, sizeof introduction);
}

void service_announce_drain(struct service *service, uint32_t milliseconds)
{
    channel_lock(&service->channel);
    tell(service, WIRE_NOTICE_DRAINING, &milliseconds, sizeof milliseconds);
    channel_touch(&service->channel);
    channel_unlock(&service->channel);
}

void service_announce_end(struct service *service, const char *cause)
{
    struct channel *channel = &service->channel;
    channel_lock(channel);
    channel->resumable = false;
    tell(service, WIRE_NOTICE_ENDED, cause, strlen(cause));
    channel_touch(channel);
    /* Closing first could reset the connection, and lose the notice on its way. */
    uint64_t deadline = clock_now_ns() + HANG_UP_NS;
    while (channel_is_up(channel) && clock_now_ns() < deadline)
        channel_wait_for_change(channel, deadline);
    channel_fail(channel, cause);
    channel_unlock(channel);
}

void service_name_absentees(struct service *service)
{
    char words[PRESENCE_TEXT_SIZE + 1] = "";
    presence_load(words, service->host.presence->absentees, PRESENCE_TEXT_SIZE);
    uint64_t hash = hash_text(0, words);
    channel_lock(&service->channel);
    bool is_news = hash != service->absentees_told;
    service->absentees_told = hash;
    channel_unlock(&service->channel);
    if (is_news && *words && service->handlers->name_absentees)
        service->handlers->name_absentees(words);
}
