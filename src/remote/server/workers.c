#include "remote/server/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "base/futex.h"
#include "remote/server/absence.h"
#include "remote/server/tenants.h"
#include "remote/server/worker_folders.h"

/* A worker that is told to end does so far sooner, unless it is stuck or has been taken over. */
#define LAST_WORDS_NS (2 * NS_PER_S)

static int check_room(const struct workers *workers, const char *tenant, struct wire_error *error)
{
    const struct server_options *options = workers->options;
    unsigned all = 0, own = 0;
    list_for_each (worker, &workers->list, struct worker, link) {
        all++;
        own += *tenant && strcmp(worker->key.tenant, tenant) == 0;
    }
    if (workers->draining)
        return wire_fail(error, -EBUSY, "the server is shutting down");
    if (all >= options->most_clients)
        wire_fail(error, 0, "the server is full (--max-clients %u)", all);
    else if (own >= options->most_per_tenant)
        wire_fail(error, 0, "the tenant has too many clients (--max-per-tenant %u)", own);
    else
        return 0;
    absence_explain(workers, tenant, own < options->most_per_tenant, error);
    return -EBUSY;
}

int workers_admit(const struct workers *workers, const char *tenant, struct settings *settings,
                  struct wire_error *error)
{
    struct problem problem;
    if (check_room(workers, tenant, error))
        return -EBUSY;
    if (!tenants_load_settings(workers->options, tenant, settings, &problem))
        return 0;
    diag("%s", problem.text);
    return wire_fail(error, -EBUSY, "the server cannot read the tenant's limits; its log says why");
}

static _Noreturn void become_worker(const struct workers *workers, const struct settings *settings,
                                    const struct worker *worker, int control, int presence,
                                    pid_t server)
{
    const struct server_options *options = workers->options;
    const char *name = worker->name;
    /* Out of reach of the terminal's Ctrl-C, which asks the server to drain. */
    setpgid(0, 0);
    /* Whatever the server was started with stays with it. */
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* What a client's kernels print is not for the server's output. */
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (dup2(nowhere, STDIN_FILENO) < 0 || dup2(nowhere, STDOUT_FILENO) < 0 ||
        fcntl(control, F_SETFD, 0) || fcntl(options->traffic_fd, F_SETFD, 0) ||
        fcntl(presence, F_SETFD, 0) || unsetenv("NOTIFY_SOCKET") || budget_pass_on(&worker->seat) ||
        confinement_enter(&workers->confinement, options, settings, worker->key.tenant) ||
        review_report_start(control) || getppid() != server)
        _exit(EXIT_FAILURE);

    char descriptor[16], traffic[16], page[16];
    snprintf(traffic, sizeof traffic, "%d", options->traffic_fd);
    snprintf(descriptor, sizeof descriptor, "%d", control);
    snprintf(page, sizeof page, "%d", presence);
    execl(options->worker_path, options->worker_path, descriptor, traffic, page, name, NULL);
    diag("%s: cannot run %s: %s", name, options->worker_path, strerror(errno));
    _exit(EXIT_FAILURE);
}

static int fork_worker(const struct workers *workers, const struct settings *settings,
                       struct worker *worker, int presence)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -errno;
    worker_folders_provide(workers->confinement.user);
    pid_t server = getpid();
    worker->pid = fork();
    if (worker->pid == 0)
        become_worker(workers, settings, worker, ends[1], presence, server);
    int status = worker->pid < 0 ? -errno : 0;
    close(ends[1]);
    if (status)
        close(ends[0]);
    worker->control = ends[0];
    return status;
}

static int spawn(const struct workers *workers, const struct settings *settings,
                 struct worker *worker)
{
    int presence;
    if (!(worker->presence = presence_create(&presence)))
        return -errno;
    worker->presence->grace_ms = workers->options->grace_ms;
    worker->presence->reconnect_ms = workers->options->reconnect_ms;
    int status = fork_worker(workers, settings, worker, presence);
    close(presence);
    if (status)
        presence_unmap(worker->presence);
    else /* Edge-triggered, since a worker may close its end and live on. */
        epoll_ctl(workers->news, EPOLL_CTL_ADD, worker->control,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    return status;
}

struct worker *workers_start(struct workers *workers, const struct key *key, uint32_t features,
                             const char *peer, struct wire_error *error)
{
    struct settings settings;
    if (workers_admit(workers, key->tenant, &settings, error))
        return NULL;

    struct budget_seat seat;
    if (budget_join(&workers->budgets, &seat, workers->options, &settings, error)) {
        absence_explain(workers, key->tenant, false, error);
        return NULL;
    }

    struct worker *worker = malloc(sizeof *worker);
    int status = -ENOMEM;
    if (worker) {
        *worker = (struct worker){.number = ++workers->started,
                                  .started_ns = clock_now_ns(),
                                  .features = features,
                                  .key = *key,
                                  .seat = seat};
        review_begin(workers, worker, &settings);
        snprintf(worker->name, sizeof worker->name, "client %" PRIu64 " (%s)", worker->number,
                 key->tenant[0] ? key->tenant : "local");
        snprintf(worker->peer, sizeof worker->peer, "%s", peer);
        status = key_random(worker->session, sizeof worker->session);
    }
    if (status || (status = spawn(workers, &settings, worker))) {
        free(worker);
        budget_leave(&seat);
        wire_fail(error, 0, "the server cannot start a worker: %s", strerror(-status));
        return NULL;
    }
    list_append(&workers->list, &worker->link);
    absence_publish(workers);
    workers->options->traffic->clients++;
    workers->options->traffic->sessions++;
    diag("%s: connected from %s; worker %d", worker->name, peer, worker->pid);
    return worker;
}

struct worker *workers_find(struct workers *workers, const char *tenant, const uint8_t *session)
{
    list_for_each (worker, &workers->list, struct worker, link) {
        if (!worker->stopped && strcmp(worker->key.tenant, tenant) == 0 &&
            memcmp(worker->session, session, SESSION_ID_SIZE) == 0)
            return worker;
    }
    return NULL;
}

static int send_order(const struct worker *worker, const struct service_order *order, int fd)
{
    ssize_t sent = socket_send_fd(worker->control, order, sizeof *order, fd);
    return sent < 0 ? sent : 0;
}

int worker_hand_over(struct worker *worker, int fd, const struct service_connection *connection)
{
    struct service_order order = {ORDER_ATTACH, .connection = *connection};
    return send_order(worker, &order, fd);
}

void workers_drain(struct workers *workers)
{
    struct service_order order = {ORDER_DRAIN, .drain_ms = workers->options->drain_ms};
    workers->draining = true;
    list_for_each (worker, &workers->list, struct worker, link)
        send_order(worker, &order, -1);
}

void workers_stop(struct workers *workers, struct worker *worker, const char *cause)
{
    if (worker->stopped)
        return;
    diag("%s: ended: %s", worker->name, cause);
    endings_add(workers->endings, worker->key.tenant, worker->session, cause);
    worker->stopped = true;
    struct service_order order = {.kind = ORDER_END};
    snprintf(order.cause, sizeof order.cause, "%s", cause);
    if ((worker->features & WIRE_FEATURE_LIFECYCLE) && !send_order(worker, &order, -1))
        worker->kill_ns = clock_now_ns() + LAST_WORDS_NS;
    else
        kill(worker->pid, SIGKILL);
}

void worker_bury(struct worker *worker)
{
    /* After a goodbye it is on its way out, and may not have logged that yet. */
    if (worker->presence->is_over) {
        worker->kill_ns = clock_now_ns() + LAST_WORDS_NS;
    } else {
        diag("%s: ended: the client is gone", worker->name);
        kill(worker->pid, SIGKILL);
    }
    worker->stopped = true;
}

void workers_stop_all(struct workers *workers, const char *cause)
{
    list_for_each (worker, &workers->list, struct worker, link)
        workers_stop(workers, worker, cause);
}

uint64_t workers_expire(struct workers *workers)
{
    uint64_t now = clock_now_ns(), next = FUTEX_FOREVER;
    list_for_each (worker, &workers->list, struct worker, link) {
        if (worker->kill_ns > now) {
            next = min_u64(next, worker->kill_ns);
        } else if (worker->kill_ns) {
            kill(worker->pid, SIGKILL);
            worker->kill_ns = 0;
        }
    }
    return next;
}

/* A worker that ends in good order has logged why itself. */
static void note_end(struct workers *workers, const struct worker *worker, int status)
{
    struct wire_error cause;
    uint32_t expired_ms = worker->presence->expired_ms;
    if (WIFSIGNALED(status))
        wire_fail(&cause, 0, "its worker died: %s", strsignal(WTERMSIG(status)));
    else if (status)
        wire_fail(&cause, 0, "its worker exited with status %d", WEXITSTATUS(status));
    else if (expired_ms)
        wire_fail(&cause, 0, SERVICE_EXPIRY_FORMAT, expired_ms / 1000.0);
    else
        return;
    if (status)
        diag("%s: ended: %s", worker->name, cause.text);
    endings_add(workers->endings, worker->key.tenant, worker->session, cause.text);
}

static void forget(struct workers *workers, struct worker *worker)
{
    epoll_ctl(workers->news, EPOLL_CTL_DEL, worker->control, NULL);
    close(worker->control);
    presence_unmap(worker->presence);
    budget_leave(&worker->seat);
    list_remove(&worker->link);
    explicit_bzero(&worker->key, sizeof worker->key);
    free(worker);
}

void workers_reap(struct workers *workers)
{
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a forgotten worker has left the list
        list_for_each (worker, &workers->list, struct worker, link) {
            if (worker->review.imposer == child)
                worker->review.imposer = 0;
            if (worker->pid != child)
                continue;
            if (!worker->stopped)
                note_end(workers, worker, status);
            forget(workers, worker);
            workers->options->traffic->clients--;
        }
    }
    absence_publish(workers);
}
