#include "remote/server/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/diag.h"
#include "remote/server/landlock.h"
#include "remote/server/system_calls.h"
#include "remote/server/worker_folders.h"
#include "share/ledger/ledger.h"

/* The ledgers of a worker's tenant, and of those around the server. */
struct holds {
    struct tenancy tenancy;
    struct ledger ledgers[TENANCY_DEPTH];
};

/* A confined worker can make no ledger, so each must be kept in being for it. */
static int hold_ledgers(struct holds *holds, struct grants *grants, struct problem *problem)
{
    int status = tenancy_resolve(&holds->tenancy, NULL, environ, problem);
    for (unsigned level = 0; !status && level < holds->tenancy.depth; level++) {
        struct ledger_plan plan = ledger_plan_of(&holds->tenancy, level);
        status = ledger_attend(&holds->ledgers[level], place_root(environ), &plan, problem);
        if (!status)
            grants_add(grants, GRANT_CHANGE, holds->ledgers[level].folder);
    }
    return status;
}

/*
 * A descriptor from before the confinement could shorten the file, and so crash whoever has it
 * mapped, such as the server. Only those that are opened now outlast exec.
 */
static int pass_holds_on(const struct holds *holds, struct problem *problem)
{
    struct hold earlier = hold_inherited(environ);
    int status = 0;
    for (unsigned level = 0; !status && level < holds->tenancy.depth; level++) {
        struct ledger ledger;
        struct ledger_plan plan = ledger_plan_of(&holds->tenancy, level);
        status = ledger_attend(&ledger, place_root(environ), &plan, problem);
        if (!status)
            fcntl(ledger.descriptor, F_SETFD, 0);
    }
    hold_release(&earlier);
    unsetenv(HOLD_VARIABLE);
    return status;
}

/*
 * NVIDIA's driver names its threads through /proc/self, and does not start if it cannot. The rule
 * is tied to an inode, which /proc keeps only while the folder is open; so it stays open.
 */
static void grant_own_process(struct grants *grants)
{
    if (open("/proc/self", O_PATH) >= 0)
        grants_add(grants, GRANT_OWN, "/proc/self");
}

static int fail(struct problem *problem, const char *step, int status)
{
    return status ? problem_set(problem, status, "%s: %s", step, strerror(-status)) : 0;
}

static int shut_in(const struct confinement *confinement, const char *tenant, struct grants *grants,
                   struct problem *problem)
{
    static struct holds holds;
    int status = hold_ledgers(&holds, grants, problem);
    if (status || (status = worker_folders_enter(tenant, settings_swaps(&holds.tenancy.own), grants,
                                                 problem)))
        return status;
    grant_own_process(grants);
    if (confinement->has_landlock)
        status = fail(problem, "Landlock", landlock_enforce(grants));
    if (!status && confinement->has_seccomp)
        status = fail(problem, "seccomp", system_calls_restrict());
    return status ? status : pass_holds_on(&holds, problem);
}

int confinement_enter(const struct confinement *confinement, const struct server_options *options,
                      const struct settings *settings, const char *tenant)
{
    static struct grants grants;
    struct problem problem;
    grants_gather(&grants, options);
    int status = fail(&problem, "its user", worker_user_become(confinement->user, &grants));
    /* Only now, since a change of user clears it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!status && options->prepare_worker(settings))
        return -EINVAL;
    if (status || (status = shut_in(confinement, tenant, &grants, &problem)))
        diag("cannot confine a worker: %s", problem.text);
    return status;
}
