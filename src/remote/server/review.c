#include "remote/server/review.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "remote/server/tenants.h"
#include "remote/server/workers.h"

/* Tools that install a file remove or empty the old one first, so a lack must last this long. */
#define PATIENCE_NS (500 * NS_PER_MS)
/* For changes that no watch reports: on NFS, or behind a link. */
#define PERIOD_NS (2 * NS_PER_S)
#define RETRY_NS (20 * NS_PER_MS)
#define IMPOSING_SECONDS 10

struct round {
    const struct server_options *options;
    uint64_t now_ns, next_ns;
};

static bool has_lasted(struct round *round, uint64_t *since_ns, bool is_so)
{
    *since_ns = !is_so ? 0 : *since_ns ? *since_ns : round->now_ns;
    if (is_so && round->now_ns < *since_ns + PATIENCE_NS)
        round->next_ns = min_u64(round->next_ns, *since_ns + PATIENCE_NS);
    return is_so && round->now_ns >= *since_ns + PATIENCE_NS;
}

/* A passing failure to read is no revocation. */
static bool is_revoked(struct round *round, struct worker *worker)
{
    struct key key;
    struct wire_error error;
    int status = tenants_load_key(round->options->keys, worker->key.tenant, &key, &error);
    bool is_another = !status && !key_same(key.secret, worker->key.secret);
    explicit_bzero(&key, sizeof key);
    return is_another || has_lasted(round, &worker->review.keyless_since_ns,
                                    status == -ENOENT || status == -EINVAL);
}

static bool differs(const struct review *review, const struct settings *settings)
{
    return review->is_in_doubt || settings->host_memory != review->host_memory ||
           settings->idle != review->idle ||
           memcmp(&settings->limits, &review->limits, sizeof review->limits) != 0;
}

void review_begin(struct workers *workers, struct worker *worker, const struct settings *settings)
{
    struct review *review = &worker->review;
    *review = (struct review){
        .limits = settings->limits, .host_memory = settings->host_memory, .idle = settings->idle};
    list_for_each (other, &workers->list, struct worker, link) {
        if (strcmp(other->key.tenant, worker->key.tenant) != 0)
            continue;
        review->is_in_doubt |= differs(&other->review, settings);
        review->imposer = other->review.imposer;
    }
}

int review_report_start(int control)
{
    return send(control, "", 1, 0) == 1 ? 0 : -1;
}

/*
 * A tenant's workers can write its ledger, so the server does not open that itself. A child does,
 * which has little time and which the server does not wait for. Returns it, or -1.
 */
static pid_t impose(const struct workers *workers, const struct settings *settings)
{
    pid_t child = fork();
    if (child)
        return child;
    alarm(IMPOSING_SECONDS);
    /* The ledger lies in the folder of the workers' user. */
    _exit(worker_user_become(workers->confinement.user, &(struct grants){0}) ||
          workers->options->impose_limits(settings));
}

/* A tenant's workers share one line in the log. */
static void note_unreadable(struct workers *workers, const char *tenant)
{
    list_for_each (worker, &workers->list, struct worker, link)
        worker->review.is_unreadable |= strcmp(worker->key.tenant, tenant) == 0;
}

/* They share one ledger too. One that is still starting will need the change again. */
static void note_imposed(struct workers *workers, const struct settings *settings, pid_t imposer)
{
    list_for_each (worker, &workers->list, struct worker, link) {
        struct review *review = &worker->review;
        if (strcmp(worker->key.tenant, settings->tenant) != 0)
            continue;
        review->imposer = imposer;
        review->is_in_doubt = !review->has_started;
        review->limits = settings->limits;
        review->host_memory = settings->host_memory;
        review->idle = settings->idle;
    }
}

static void review_limits(struct round *round, struct workers *workers, struct worker *worker)
{
    const char *tenant = worker->key.tenant;
    struct review *review = &worker->review;
    struct settings settings;
    struct problem problem;
    if (tenants_load_settings(round->options, tenant, &settings, &problem)) {
        if (!review->is_unreadable) {
            diag("%s; running clients keep their limits, and new ones are refused", problem.text);
            note_unreadable(workers, tenant);
        }
        return;
    }
    review->is_unreadable = false;
    const struct limits *limits = &settings.limits;
    const struct settings *ceilings = &round->options->settings;
    bool has_changed = differs(review, &settings);
    bool is_lifted = has_changed && !memcmp(limits, &ceilings->limits, sizeof *limits) &&
                     settings.host_memory == ceilings->host_memory &&
                     settings.idle == ceilings->idle;
    if (has_lasted(round, &review->unlimited_since_ns, is_lifted) != is_lifted || !has_changed)
        return;
    /* Either could still write older limits over these. */
    if (!review->has_started || review->imposer) {
        round->next_ns = min_u64(round->next_ns, round->now_ns + RETRY_NS);
        return;
    }
    pid_t imposer = impose(workers, &settings);
    if (imposer < 0)
        return;
    budget_revise(&worker->seat, round->options, &settings);
    note_imposed(workers, &settings, imposer);
}

uint64_t review_workers(struct workers *workers)
{
    uint64_t now = clock_now_ns();
    struct round round = {workers->options, now, now + PERIOD_NS};
    list_for_each (worker, &workers->list, struct worker, link) {
        if (!worker->key.tenant[0] || worker->stopped)
            continue;
        if (is_revoked(&round, worker))
            workers_stop(workers, worker, "its key was revoked");
        else
            review_limits(&round, workers, worker);
    }
    return round.next_ns;
}
