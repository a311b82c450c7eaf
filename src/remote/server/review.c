#include "remote/server/review.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/diag.h"
#include "remote/server/tenants.h"
#include "remote/server/workers.h"

/* Tools that install a file remove or empty the old one first, so a lack must last this long. */
#define PATIENCE_NS (500 * NS_PER_MS)
/* For changes that no watch reports: on NFS, or behind a link. */
#define PERIOD_NS (2 * NS_PER_S)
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

/*
 * A tenant's workers can write its ledger, so the server does not open that itself. A grandchild
 * does, which has little time and which nobody waits for.
 */
static bool impose(const struct workers *workers, const struct settings *settings)
{
    int status = EXIT_FAILURE;
    pid_t child = fork();
    if (child == 0) {
        pid_t grandchild = fork();
        if (grandchild)
            _exit(grandchild < 0);
        alarm(IMPOSING_SECONDS);
        /* The ledger lies in the folder of the workers' user. */
        _exit(worker_user_become(workers->confinement.user, &(struct grants){0}) ||
              workers->options->impose_limits(settings));
    }
    return child > 0 && waitpid(child, &status, 0) == child && !status;
}

/* A tenant's workers share one ledger and one line in the log. */
static void note(struct workers *workers, const char *tenant, const struct settings *settings)
{
    list_for_each (worker, &workers->list, struct worker, link) {
        if (strcmp(worker->key.tenant, tenant) != 0)
            continue;
        worker->review.is_unreadable = !settings;
        if (!settings)
            continue;
        worker->review.limits = settings->limits;
        worker->review.host_memory = settings->host_memory;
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
            note(workers, tenant, NULL);
        }
        return;
    }
    review->is_unreadable = false;
    const struct limits *limits = &settings.limits;
    const struct settings *ceilings = &round->options->settings;
    bool has_changed = memcmp(limits, &review->limits, sizeof *limits) != 0 ||
                       settings.host_memory != review->host_memory;
    bool is_lifted = has_changed && !memcmp(limits, &ceilings->limits, sizeof *limits) &&
                     settings.host_memory == ceilings->host_memory;
    if (has_lasted(round, &review->unlimited_since_ns, is_lifted) != is_lifted || !has_changed ||
        !impose(workers, &settings))
        return;
    budget_revise(&worker->seat, round->options, &settings);
    note(workers, tenant, &settings);
}

uint64_t review_workers(struct workers *workers)
{
    uint64_t now = clock_now_ns();
    struct round round = {workers->options, now, now + PERIOD_NS};
    list_for_each (worker, &workers->list, struct worker, link) {
        if (!worker->key.tenant[0] || worker->stopped)
            continue;
        if (is_revoked(&round, worker))
            worker_stop(worker, "its key was revoked");
        else
            review_limits(&round, workers, worker);
    }
    return round.next_ns;
}
