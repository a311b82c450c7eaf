#include "remote/server/inquiries.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "remote/wire/message.h"

#define ANSWERING_SECONDS 15
/* For each tenant, and for the Unix sockets together, so that none can keep another from asking. */
#define ANSWERING_MAX 16

struct answerer {
    struct list link;
    pid_t pid;
    char tenant[TENANT_NAME_SIZE];
};

static bool may_see(const struct inquiry *inquiry, const struct worker *worker)
{
    return !*inquiry->tenant || strcmp(inquiry->tenant, worker->key.tenant) == 0;
}

static struct worker *find_subject(struct workers *workers, const struct inquiry *inquiry)
{
    list_for_each (worker, &workers->list, struct worker, link) {
        if (worker->number == inquiry->question.subject && may_see(inquiry, worker))
            return worker;
    }
    return NULL;
}

enum wire_fault inquiry_check(struct workers *workers, const struct inquiry *inquiry,
                              struct wire_error *error)
{
    uint32_t kind = inquiry->question.kind;
    if (kind == WIRE_ASK_ADMISSION)
        return workers_admit(workers, inquiry->tenant, &(struct settings){0}, error)
                   ? WIRE_UNAVAILABLE
                   : WIRE_OK;
    if (kind < WIRE_ASK_CLIENTS || kind > WIRE_ASK_TOP)
        return wire_fail(error, WIRE_UNKNOWN, "the server does not know question %u", kind);
    if (kind == WIRE_ASK_KICK && !find_subject(workers, inquiry))
        return wire_fail(error, WIRE_NO_SESSION, "there is no client %" PRIu64 "%s",
                         inquiry->question.subject, *inquiry->tenant ? " of this tenant" : "");
    unsigned busy = 0;
    list_for_each (answerer, &workers->answerers, struct answerer, link)
        busy += strcmp(answerer->tenant, inquiry->tenant) == 0;
    if (busy >= ANSWERING_MAX)
        return wire_fail(error, WIRE_UNAVAILABLE, "too many questions at once; try again");
    return WIRE_OK;
}

static void describe(const struct worker *worker, struct client_entry *entry)
{
    uint64_t now = clock_now_ns(), used = max_u64(worker->presence->used_ns, worker->started_ns);
    entry->number = worker->number;
    entry->age_ms = (now - worker->started_ns) / NS_PER_MS;
    entry->idle_ms = (now - min_u64(used, now)) / NS_PER_MS;
    entry->state = worker->presence->state;
    snprintf(entry->tenant, sizeof entry->tenant, "%s", worker->key.tenant);
    snprintf(entry->address, sizeof entry->address, "%s", worker->peer);
    presence_read_introduction(worker->presence, &entry->introduction);
}

static bool take_survey(const struct workers *workers, const struct inquiry *inquiry,
                        struct survey *survey)
{
    *survey = (struct survey){
        .tenant = inquiry->tenant,
        .clients = calloc(workers->options->most_clients, sizeof *survey->clients),
    };
    if (!survey->clients)
        return false;
    list_for_each (worker, &workers->list, struct worker, link) {
        if (worker->stopped || !may_see(inquiry, worker))
            continue;
        survey->clients[survey->count].worker = worker->pid;
        describe(worker, &survey->clients[survey->count++].entry);
    }
    return true;
}

static bool write_answer(const struct workers *workers, const struct inquiry *inquiry, FILE *out)
{
    static struct survey survey;
    if (inquiry->question.kind == WIRE_ASK_KICK)
        return true;
    if (!take_survey(workers, inquiry, &survey))
        return false;
    if (inquiry->question.kind == WIRE_ASK_TOP)
        return workers->options->survey_top(&survey, out);
    workers->options->survey_memory(&survey);
    for (size_t i = 0; i < survey.count; i++) {
        uint8_t bytes[sizeof(uint32_t) + sizeof(struct client_entry)];
        fwrite(bytes, 1, client_list_put(bytes, &survey.clients[i].entry) - bytes, out);
    }
    return true;
}

static bool send_answer(const struct workers *workers, const struct inquiry *inquiry)
{
    static const uint8_t headers[FRAME_HEADER_SIZE + RESPONSE_PREFIX];
    struct patience patience = {clock_now_ns() + ANSWERING_SECONDS * NS_PER_S, .cancel_fd = -1};
    struct transport *transport = socket_transport(inquiry->fd);
    struct wire_error error;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!transport || !out ||
        handshake_upgrade(&transport, true, inquiry->connection.features & WIRE_FEATURE_TLS,
                          inquiry->connection.tls_secret, &patience, &error) ||
        !fwrite(headers, sizeof headers, 1, out) || !write_answer(workers, inquiry, out) ||
        fclose(out))
        return false;
    uint8_t *frame = (uint8_t *)text;
    bool fits = size - sizeof headers <= WIRE_DATA_MAX;
    size = fits ? size : sizeof headers;
    response_put_prefix(frame + FRAME_HEADER_SIZE, fits ? WIRE_OK : WIRE_TOO_LARGE, 0,
                        size - sizeof headers);
    frame_seal(frame, WIRE_RESPONSE, 0, size - FRAME_HEADER_SIZE, NULL, 0);
    return !transport_send_all(transport, frame, size, &patience);
}

static _Noreturn void become_answerer(struct workers *workers, const struct inquiry *inquiry,
                                      pid_t leaving)
{
    alarm(ANSWERING_SECONDS);
    /* Other connections must close when the server closes them. */
    close_range(STDERR_FILENO + 1, inquiry->fd - 1, 0);
    close_range(inquiry->fd + 1, ~0U, 0);
    list_for_each (worker, &workers->list, struct worker, link)
        explicit_bzero(worker->key.secret, sizeof worker->key.secret);
    /* The answer to a kick promises that the memory is free. */
    while (leaving && (kill(leaving, 0) == 0 || errno == EPERM))
        clock_sleep_until(clock_now_ns() + 2 * NS_PER_MS);
    /* The ledgers lie in the folder of the workers' user. */
    _exit(worker_user_become(workers->confinement.user, &(struct grants){0}) ||
          prctl(PR_SET_DUMPABLE, 0) || !send_answer(workers, inquiry));
}

static pid_t kick(struct workers *workers, const struct inquiry *inquiry)
{
    struct worker *worker = find_subject(workers, inquiry);
    diag("%s: kerf kick came from %s", worker->name, inquiry->peer);
    workers_stop(workers, worker,
                 *inquiry->tenant ? "it was kicked by its own tenant"
                                  : "it was kicked by the server's administrator");
    return worker->pid;
}

void inquiry_answer(struct workers *workers, const struct inquiry *inquiry)
{
    if (inquiry->question.kind == WIRE_ASK_ADMISSION)
        return;
    pid_t leaving = inquiry->question.kind == WIRE_ASK_KICK ? kick(workers, inquiry) : 0;
    struct answerer *answerer = malloc(sizeof *answerer);
    pid_t child = answerer ? fork() : -1;
    if (child == 0)
        become_answerer(workers, inquiry, leaving);
    if (child < 0) {
        diag("cannot answer %s: %s", inquiry->peer, strerror(errno));
        free(answerer);
        return;
    }
    answerer->pid = child;
    snprintf(answerer->tenant, sizeof answerer->tenant, "%s", inquiry->tenant);
    list_append(&workers->answerers, &answerer->link);
}

void inquiries_reap(struct workers *workers)
{
    list_for_each (answerer, &workers->answerers, struct answerer, link) {
        if (waitpid(answerer->pid, NULL, WNOHANG) == 0)
            continue;
        list_remove(&answerer->link);
        free(answerer);
    }
}

void inquiries_close(struct workers *workers)
{
    list_for_each (answerer, &workers->answerers, struct answerer, link)
        free(answerer);
    list_init(&workers->answerers);
}
