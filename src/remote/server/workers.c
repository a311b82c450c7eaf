#include "remote/server/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "remote/server/tenants.h"
#include "remote/server/worker_folders.h"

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
        return wire_fail(error, -EBUSY, "the server is full (--max-clients %u)", all);
    if (own >= options->most_per_tenant)
        return wire_fail(error, -EBUSY, "the tenant has too many clients (--max-per-tenant %u)",
                         own);
    return 0;
}

static _Noreturn void become_worker(const struct workers *workers, const struct settings *settings,
                                    const struct worker *worker, int control, pid_t server)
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
        unsetenv("NOTIFY_SOCKET") || budget_pass_on(&worker->seat) ||
        confinement_enter(&workers->confinement, options, settings, worker->key.tenant) ||
        review_report_start(control) || getppid() != server)
        _exit(EXIT_FAILURE);

    char descriptor[16], traffic[16], grace[16];
    snprintf(traffic, sizeof traffic, "%d", options->traffic_fd);
    snprintf(descriptor, sizeof descriptor, "%d", control);
    snprintf(grace, sizeof grace, "%" PRIu32, options->grace_ms);
    execl(options->worker_path, options->worker_path, descriptor, traffic, grace, name, NULL);
    diag("%s: cannot run %s: %s", name, options->worker_path, strerror(errno));
    _exit(EXIT_FAILURE);
}

static int spawn(const struct workers *workers, const struct settings *settings,
                 struct worker *worker)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -errno;
    worker_folders_provide(workers->confinement.user);
    pid_t server = getpid();
    worker->pid = fork();
    if (worker->pid == 0)
        become_worker(workers, settings, worker, ends[1], server);
    int status = worker->pid < 0 ? -errno : 0;
    close(ends[1]);
    if (status)
        close(ends[0]);
    worker->control = ends[0];
    return status;
}

struct worker *workers_start(struct workers *workers, const struct key *key, uint32_t features,
                             const char *peer, struct wire_error *error)
{
    struct settings settings;
    struct problem problem;
    if (check_room(workers, key->tenant, error))
        return NULL;
    if (tenants_load_settings(workers->options, key->tenant, &settings, &problem)) {
        diag("%s", problem.text);
        wire_fail(error, 0, "the server cannot read the tenant's limits; its log says why");
        return NULL;
    }

    struct budget_seat seat;
    if (budget_join(&workers->budgets, &seat, workers->options, &settings, error))
        return NULL;

    struct worker *worker = malloc(sizeof *worker);
    int status = -ENOMEM;
    if (worker) {
        *worker = (struct worker){.features = features, .key = *key, .seat = seat};
        review_begin(workers, worker, &settings);
        snprintf(worker->name, sizeof worker->name, "client %" PRIu64 " (%s)", ++workers->started,
                 key->tenant[0] ? key->tenant : "local");
        status = key_random(worker->session, sizeof worker->session);
    }
    if (status || (status = spawn(workers, &settings, worker))) {
        free(worker);
        budget_leave(&seat);
        wire_fail(error, 0, "the server cannot start a worker: %s", strerror(-status));
        return NULL;
    }
    list_append(&workers->list, &worker->link);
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

int worker_hand_over(struct worker *worker, int fd, const struct service_connection *connection)
{
    ssize_t sent = socket_send_fd(worker->control, connection, sizeof *connection, fd);
    return sent < 0 ? sent : 0;
}

void worker_stop(struct worker *worker, const char *cause)
{
    if (worker->stopped)
        return;
    diag("%s: ended: %s", worker->name, cause);
    kill(worker->pid, SIGKILL);
    worker->stopped = true;
}

void workers_stop_all(struct workers *workers, const char *cause)
{
    list_for_each (worker, &workers->list, struct worker, link)
        worker_stop(worker, cause);
}

static void forget(struct worker *worker, int status)
{
    /* A worker that ends in good order has said why itself. */
    if (WIFSIGNALED(status) && !worker->stopped)
        diag("%s: ended: its worker died: %s", worker->name, strsignal(WTERMSIG(status)));
    else if (WIFEXITED(status) && WEXITSTATUS(status))
        diag("%s: ended: its worker exited with status %d", worker->name, WEXITSTATUS(status));
    close(worker->control);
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
            forget(worker, status);
            workers->options->traffic->clients--;
        }
    }
}
