/* A client's session from start to end: connecting, coming back, forks and goodbyes. */
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "remote/wire/introduction.h"
#include "remote/wire/session_state.h"
#include "remote/wire/witness.h"

/* The most for the first connection, or one attempt at another. */
#define CONNECT_NS (10 * NS_PER_S)
#define REDIAL_PAUSE_NS (5 * NS_PER_MS)
#define REDIAL_PAUSE_MAX_NS (500 * NS_PER_MS)
#define GOODBYE_NS (2 * NS_PER_S)

static struct {
    pthread_mutex_t lock;
    struct list sessions;
} all = {PTHREAD_MUTEX_INITIALIZER, LIST_EMPTY_INIT(all.sessions)};

static void before_fork(void)
{
    pthread_mutex_lock(&all.lock);
    list_for_each (session, &all.sessions, struct session, link)
        channel_lock(&session->channel);
}

static void after_fork(void)
{
    list_for_each (session, &all.sessions, struct session, link)
        channel_unlock(&session->channel);
    pthread_mutex_unlock(&all.lock);
}

/* The child must neither use the connection nor keep it open after the parent's death. */
static void after_fork_in_child(void)
{
    list_for_each (session, &all.sessions, struct session, link) {
        struct transport *transport = session->channel.transport;
        if (transport && !session->forked)
            close(transport->fd);
        witness_release(session->witness, true);
        session->witness = -1;
        session->forked = true;
    }
    after_fork();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* Called with the lock, which it lets go of while it blocks. */
static int connect_once(struct session *session, int cancel_fd, struct wire_error *error)
{
    struct channel *channel = &session->channel;
    struct patience patience = {clock_now_ns() + CONNECT_NS, cancel_fd};
    if (channel->counters.connections)
        patience.deadline_ns = min_u64(patience.deadline_ns, channel->heard_ns + channel->limit_ns);
    struct transport *transport;
    channel_unlock(channel);
    int status = dialer_connect(&session->dialer, &transport, &patience, error);
    channel_lock(channel);
    if (status)
        return status;
    session->stats.transport = transport->name;
    return channel_attach(channel, transport, session->dialer.features, &patience, error);
}

static void reconnect(struct channel *channel)
{
    struct session *session = session_of(channel);
    /* From here on the bell rings only when the session ends. */
    eventfd_read(channel->keeper_bell, &(eventfd_t){0});
    unsigned failures = session->redials++ + channel->fruitless;
    uint64_t pause = min_u64(failures * REDIAL_PAUSE_NS, REDIAL_PAUSE_MAX_NS);
    uint64_t limit = channel->heard_ns + channel->limit_ns;
    channel_sleep(channel, channel->keeper_bell, false, min_u64(clock_now_ns() + pause, limit));
    if (channel->failed || clock_now_ns() >= limit)
        return;

    struct wire_error error;
    int status = connect_once(session, channel->keeper_bell, &error);
    if (status == -EACCES || status == -ESRCH) {
        session->dismissed = true;
        channel_fail(channel, error.text);
    } else if (status && !channel->failed) {
        channel->cause = error;
    }
}

static void dropped(struct channel *channel)
{
    session_of(channel)->redials = 0;
}

static void failed(struct channel *channel)
{
    struct session *session = session_of(channel);
    const char *address = session->dialer.address.text;
    if (session->ending)
        wire_fail(&session->failure, 0, "the session with %s has ended", address);
    else
        wire_fail(&session->failure, 0, "lost the server at %s: %s", address, channel->cause.text);
    if (channel->transport)
        shutdown(channel->transport->fd, SHUT_RDWR);
    /* A goodbye can be lost with its connection, so the witness speaks after one too. */
    witness_release(session->witness, !session->dismissed);
    session->witness = -1;
    session_fail_calls(session);
    if (session->options.on_lost && !session->ending && channel->counters.connections)
        session->options.on_lost(session->options.user, session->failure.text);
}

static const struct channel_ops session_ops = {
    .deliver = session_deliver,
    .divert = session_divert,
    .reconnect = reconnect,
    .dropped = dropped,
    .failed = failed,
};

static struct session_options with_defaults(struct session_options options)
{
    if (!options.timeout_ms)
        options.timeout_ms = SESSION_TIMEOUT_MS;
    if (!options.batch_threshold)
        options.batch_threshold = SESSION_BATCH_THRESHOLD;
    if (!options.batch_most)
        options.batch_most = SESSION_BATCH_MOST;
    if (!options.batch_timeout_ms)
        options.batch_timeout_ms = SESSION_BATCH_TIMEOUT_MS;
    return options;
}

static void introduce(struct session *session)
{
    struct channel *channel = &session->channel;
    struct introduction introduction;
    introduction_make(&introduction, session->options.is_monitor ? INTRODUCTION_MONITOR : 0);
    size_t size = offsetof(struct introduction, command) + strlen(introduction.command);
    channel_notify(channel, WIRE_NOTICE_INTRODUCTION, &introduction, size);
    if (channel->resumable && !channel->failed)
        session->witness = witness_start(&session->dialer);
}

static int start(struct session *session, struct wire_error *error)
{
    struct channel *channel = &session->channel;
    int status = channel_init(channel, &session_ops, session->options.timeout_ms);
    if (status)
        return wire_fail(error, status, "%s", strerror(-status));
    channel->tick_ns = min_u64(channel->tick_ns, session->options.batch_timeout_ms * NS_PER_MS / 2);
    struct dialer *dialer = &session->dialer;
    if ((status = dialer_prepare(dialer, &session->options, error)))
        return status;
    dialer->features |= WIRE_FEATURE_ACKS | WIRE_FEATURE_RESUME | WIRE_FEATURE_LIFECYCLE;
    if (!dialer->address.is_tcp && !session->options.no_shared_memory)
        dialer->features |= WIRE_FEATURE_SHARED_MEMORY;

    channel_lock(channel);
    status = connect_once(session, -1, error);
    /* The server has made a session, which this connection failed to reach. */
    while (status == -ECONNRESET && session->redials++ < 3)
        status = connect_once(session, -1, error);
    if (!status && (dialer->features & WIRE_FEATURE_LIFECYCLE))
        introduce(session);
    channel_unlock(channel);
    if (!status && (status = channel_start_keeper(channel)))
        return wire_fail(error, status, "cannot start a thread: %s", strerror(-status));
    return status;
}

static void destroy(struct session *session)
{
    session->ending = true;
    channel_destroy(&session->channel);
    map_clear(&session->calls);
    explicit_bzero(&session->dialer.key, sizeof session->dialer.key);
    free(session);
}

int session_open(const struct session_options *options, struct session **result,
                 struct wire_error *error)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        return wire_fail(error, -ENOMEM, "out of memory");
    session->options = with_defaults(*options);
    session->witness = -1;
    int status = start(session, error);
    if (status) {
        destroy(session);
        return wire_fail(error, status, "cannot connect to %s: %s", options->address, error->text);
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&all.lock);
    list_append(&all.sessions, &session->link);
    pthread_mutex_unlock(&all.lock);
    *result = session;
    return 0;
}

/* The worker closes the connection by exiting, so by then its memory is free for the next client.
 */
static void say_goodbye(struct channel *channel)
{
    if (!outbox_begin(&channel->out, 0))
        return;
    outbox_finish(&channel->out, WIRE_BYE, 0, 0, NULL, 0);
    uint64_t deadline = clock_now_ns() + GOODBYE_NS;
    while (!channel->failed && clock_now_ns() < deadline)
        channel_wait(channel, deadline);
}

void session_end(struct session *session)
{
    if (session->forked)
        return;
    struct channel *channel = &session->channel;
    channel_lock(channel);
    if (!channel->failed && !session->ending) {
        session->ending = true;
        channel->resumable = false;
        if (channel_is_up(channel))
            say_goodbye(channel);
        channel_fail(channel, "the session has ended");
    }
    channel_unlock(channel);
}

void session_end_all(void)
{
    pthread_mutex_lock(&all.lock);
    list_for_each (session, &all.sessions, struct session, link)
        session_end(session);
    pthread_mutex_unlock(&all.lock);
}

void session_free(struct session *session)
{
    /* In a child the state is a snapshot of threads that do not exist there. */
    if (!session || session->forked)
        return;
    session_end(session);
    pthread_mutex_lock(&all.lock);
    list_remove(&session->link);
    pthread_mutex_unlock(&all.lock);
    destroy(session);
}

const char *session_failure(struct session *session)
{
    if (session->forked)
        return "a forked child cannot use its parent's session";
    channel_lock(&session->channel);
    bool over = session->channel.failed;
    channel_unlock(&session->channel);
    return over ? session->failure.text : NULL;
}

int session_shared_file(struct session *session)
{
    channel_lock(&session->channel);
    int file = transport_shared_file(session->channel.transport);
    channel_unlock(&session->channel);
    return file;
}

struct session_stats session_stats(struct session *session)
{
    struct channel *channel = &session->channel;
    channel_lock(channel);
    struct session_stats stats = session->stats;
    stats.batches = channel->out.batches;
    stats.writes = channel->counters.writes;
    stats.bytes_sent = channel->counters.bytes_sent;
    stats.bytes_received = channel->counters.bytes_received;
    stats.resumes = channel->counters.connections - 1;
    channel_unlock(channel);
    return stats;
}
