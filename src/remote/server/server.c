/* Starting up, the loop that waits for everything, and draining. */
#include "remote/server/server.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/futex.h"
#include "remote/server/absence.h"
#include "remote/server/inquiries.h"
#include "remote/server/lobby.h"
#include "remote/server/systemd.h"
#include "remote/server/tenants.h"
#include "remote/wire/openssl.h"

/* So that a worker that sends news without end cannot keep the server busy. */
#define NEWS_PAUSE_NS (10 * NS_PER_MS)

struct server {
    const struct server_options *options;
    struct listener listeners[SERVER_LISTENERS_MAX];
    size_t listener_count;
    struct workers workers;
    struct lobby lobby;
    int signals, key_changes;
    uint64_t drain_deadline_ns, review_due_ns, news_due_ns;
};

static int check_address(const struct server_options *options, const struct address *address,
                         struct wire_error *error)
{
    if (!address->is_tcp)
        return 0;
    if (!options->keys)
        return wire_fail(error, -EINVAL, "TCP needs --keys DIR; kerf keygen makes keys");
    int status = address->is_rdma ? rdma_check(options->no_tls, error) : 0;
    return status ? status : openssl_load(error);
}

/* Opens `address`, or where that is NULL takes over the socket `fd`. */
static int add_listener(struct server *server, const char *address, int fd,
                        struct wire_error *error)
{
    if (server->listener_count == SERVER_LISTENERS_MAX)
        return wire_fail(error, -EINVAL, "at most %d listeners", SERVER_LISTENERS_MAX);
    struct listener *listener = &server->listeners[server->listener_count];
    int status = address ? address_parse(address, &listener->address, error)
                         : listener_adopt(listener, fd, error);
    if (status || (status = check_address(server->options, &listener->address, error)) ||
        (address && (status = listener_open(listener, error))))
        return wire_fail(error, status, "cannot listen on %s: %s",
                         address ? address : "a socket from the service manager", error->text);
    server->listener_count++;
    return 0;
}

static int add_listeners(struct server *server, struct wire_error *error)
{
    const struct server_options *options = server->options;
    size_t passed = systemd_take_sockets();
    int status = 0;
    for (size_t i = 0; !status && i < passed; i++)
        status = add_listener(server, NULL, SYSTEMD_FIRST_FD + i, error);
    for (size_t i = 0; !status && i < options->address_count; i++)
        status = add_listener(server, options->addresses[i], -1, error);
    if (!status && !server->listener_count)
        status = add_listener(server, options->default_address, -1, error);
    return status;
}

static int watch_keys(struct server *server, struct wire_error *error)
{
    const char *folder = server->options->keys;
    int status = tenants_check(folder);
    if (status)
        return wire_fail(error, status, "--keys: %s: %s; kerf keygen makes the folder", folder,
                         strerror(-status));
    uint32_t changes = IN_CLOSE_WRITE | IN_DELETE | IN_MOVE | IN_MOVE_SELF;
    server->key_changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    /* Without a watch, a change waits for the next review. */
    inotify_add_watch(server->key_changes, folder, changes);
    return 0;
}

static int catch_signals(struct server *server)
{
    static const int wanted[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        sigaddset(&set, wanted[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGCHLD, SIG_DFL);
    /* A log that nobody reads any more must not end the server or, by inheritance, a worker. */
    signal(SIGPIPE, SIG_IGN);
    server->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return server->signals < 0 ? -errno : 0;
}

static int start(struct server *server, struct wire_error *error)
{
    const struct server_options *options = server->options;
    int status = lobby_open(&server->lobby, &server->workers);
    if (!status && (server->workers.news = epoll_create1(EPOLL_CLOEXEC)) < 0)
        status = -errno;
    if (status || (status = catch_signals(server)))
        return wire_fail(error, status, "cannot start the server: %s", strerror(-status));
    if ((options->keys && (status = watch_keys(server, error))) ||
        (status = add_listeners(server, error)) ||
        (status = confinement_plan(&server->workers.confinement, options, error)))
        return status;
    for (size_t i = 0; i < server->listener_count; i++) {
        const struct address *address = &server->listeners[i].address;
        diag("listening on %s%s", address->text,
             address->is_tcp && options->no_tls ? " without encryption" : "");
    }
    systemd_notify("READY=1");
    return 0;
}

/* The listeners stay open, since a client that is still at work may have to resume. */
static void drain(struct server *server)
{
    if (server->workers.draining) {
        server->drain_deadline_ns = 0;
        return;
    }
    workers_drain(&server->workers);
    systemd_notify("STOPPING=1");
    server->drain_deadline_ns = clock_now_ns() + server->options->drain_ms * NS_PER_MS;
    if (!list_empty(&server->workers.list))
        diag("draining: clients have %g s to finish; a second signal ends them now",
             server->options->drain_ms / 1000.0);
}

static void take_signals(struct server *server)
{
    struct signalfd_siginfo signal;
    while (read(server->signals, &signal, sizeof signal) == sizeof signal) {
        if (signal.ssi_signo == SIGCHLD) {
            workers_reap(&server->workers);
            inquiries_reap(&server->workers);
        } else if (signal.ssi_signo == SIGHUP) {
            server->review_due_ns = 0;
        } else {
            drain(server);
        }
    }
}

static void take_key_changes(struct server *server)
{
    char events[4096];
    while (read(server->key_changes, events, sizeof events) > 0)
        continue;
    server->review_due_ns = 0;
}

static void take_news(struct server *server)
{
    struct epoll_event events[256];
    epoll_wait(server->workers.news, events, ARRAY_SIZE(events), 0);
    absence_publish(&server->workers);
    server->news_due_ns = clock_now_ns() + NEWS_PAUSE_NS;
}

static void serve_once(struct server *server)
{
    enum {
        SIGNALS,
        KEYS,
        NEWS,
        LOBBY,
        LISTENERS
    };
    bool wants_news = clock_now_ns() >= server->news_due_ns;
    struct pollfd fds[LISTENERS + SERVER_LISTENERS_MAX] = {
        [SIGNALS] = {server->signals, POLLIN, 0},
        [KEYS] = {server->key_changes, POLLIN, 0},
        [NEWS] = {wants_news ? server->workers.news : -1, POLLIN, 0},
        [LOBBY] = {server->lobby.epoll, POLLIN, 0},
    };
    for (size_t i = 0; i < server->listener_count; i++)
        fds[LISTENERS + i] = (struct pollfd){server->listeners[i].fd, POLLIN, 0};
    uint64_t deadline = min_u64(lobby_expire(&server->lobby), server->drain_deadline_ns);
    deadline = min_u64(deadline, workers_expire(&server->workers));
    if (!wants_news)
        deadline = min_u64(deadline, server->news_due_ns);
    if (!list_empty(&server->workers.list))
        deadline = min_u64(deadline, server->review_due_ns);
    poll_until(fds, LISTENERS + server->listener_count, deadline);

    if (fds[SIGNALS].revents)
        take_signals(server);
    if (fds[KEYS].revents)
        take_key_changes(server);
    if (clock_now_ns() >= server->review_due_ns)
        server->review_due_ns = review_workers(&server->workers);
    if (fds[NEWS].revents)
        take_news(server);
    if (fds[LOBBY].revents)
        lobby_serve(&server->lobby);
    for (size_t i = 0; i < server->listener_count; i++)
        if (fds[LISTENERS + i].revents)
            lobby_accept(&server->lobby, &server->listeners[i]);
    if (clock_now_ns() >= server->drain_deadline_ns) {
        workers_stop_all(&server->workers, "the server is shutting down");
        server->drain_deadline_ns = FUTEX_FOREVER;
    }
}

int server_run(const struct server_options *options)
{
    static struct endings endings;
    struct server server = {
        .options = options,
        .workers = {.options = options,
                    .list = LIST_EMPTY_INIT(server.workers.list),
                    .budgets = LIST_EMPTY_INIT(server.workers.budgets),
                    .answerers = LIST_EMPTY_INIT(server.workers.answerers),
                    .endings = &endings,
                    .news = -1},
        .signals = -1,
        .key_changes = -1,
        .drain_deadline_ns = FUTEX_FOREVER,
    };
    struct wire_error error;
    int status = start(&server, &error);
    while (!status && !(server.workers.draining && list_empty(&server.workers.list)))
        serve_once(&server);

    for (size_t i = 0; i < server.listener_count; i++)
        listener_close(&server.listeners[i]);
    lobby_close(&server.lobby);
    inquiries_close(&server.workers);
    close(server.workers.news);
    close(server.signals);
    close(server.key_changes);
    diag("%s", status ? error.text : "stopped");
    return status;
}
