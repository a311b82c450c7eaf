/* Finds out, before any client comes, how far this machine lets workers be confined. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/diag.h"
#include "remote/server/confinement.h"
#include "remote/server/landlock.h"
#include "remote/server/system_calls.h"
#include "remote/server/worker_folders.h"
#include "share/ledger/places.h"
#include "share/settings/tenancy.h"

struct trial {
    const struct server_options *options;
    struct worker_user user;
    /* Why it failed. */
    struct problem problem;
};

static int failure(struct trial *trial, const char *what, int status)
{
    return status ? problem_set(&trial->problem, status, "%s: %s", what, strerror(-status)) : 0;
}

static int try_landlock(struct trial *trial)
{
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return failure(trial, "Landlock", landlock_enforce(&(struct grants){0}));
}

static int try_seccomp(struct trial *trial)
{
    return failure(trial, "seccomp", system_calls_restrict());
}

static int try_user(struct trial *trial)
{
    static struct grants grants;
    static struct tenancy tenancy;
    char folder[PLACE_MAX];
    grants_gather(&grants, trial->options);
    int status = worker_user_become(trial->user, &grants);
    if (status)
        return failure(trial, "cannot change to it", status);
    /* As that user, to whom even a settings file that does not exist may be closed. */
    if ((status = tenancy_resolve(&tenancy, &trial->options->settings, environ, &trial->problem)))
        return status;
    if (tenancy.depth > 1 || !tenancy_made_up(tenancy.levels[0].tenant))
        return problem_set(&trial->problem, -EPERM, "tenant %s has its ledger under this user",
                           tenancy.levels[0].tenant);
    const char *path = grants_out_of_reach(&grants);
    return path ? failure(trial, path, -EACCES)
                : place_of_tenant(place_root(environ), "", folder, &trial->problem);
}

/* In a child, since none of these can be undone, and a container may kill whoever tries. */
static bool passes(int (*attempt)(struct trial *), struct trial *trial)
{
    int ends[2], status = -1;
    problem_set(&trial->problem, 0, "the attempt was killed, or could not be started");
    if (pipe2(ends, O_CLOEXEC))
        return false;
    pid_t child = fork();
    if (child == 0)
        _exit(attempt(trial) && write(ends[1], &trial->problem, sizeof trial->problem));
    close(ends[1]);
    if (child > 0) {
        (void)!read(ends[0], &trial->problem, sizeof trial->problem);
        waitpid(child, &status, 0);
    }
    close(ends[0]);
    return status == 0;
}

static int choose_user(struct confinement *confinement, struct trial *trial,
                       struct wire_error *error)
{
    const char *name = trial->options->worker_user;
    confinement->user = (struct worker_user){geteuid(), getegid()};
    if (!worker_user_find(name, &trial->user))
        return wire_fail(error, -EINVAL, "--worker-user: there is no user '%s'", name);
    if (trial->user.uid == geteuid() || (!name && geteuid() != 0))
        return 0;
    /* They stay, or any local user could take their names before the first client comes. */
    worker_folders_provide(trial->user);
    if (passes(try_user, trial)) {
        confinement->user = trial->user;
        return 0;
    }
    worker_folders_withdraw(trial->user);
    if (name)
        return wire_fail(error, -EPERM, "--worker-user %s: %s", name, trial->problem.text);
    diag("workers cannot run as user %u, and stay root: %s", trial->user.uid, trial->problem.text);
    return 0;
}

int confinement_plan(struct confinement *confinement, const struct server_options *options,
                     struct wire_error *error)
{
    struct trial seccomp = {0}, landlock = {0}, user = {.options = options};
    confinement->has_seccomp = passes(try_seccomp, &seccomp);
    confinement->has_landlock = passes(try_landlock, &landlock);
    const char *lack = !confinement->has_landlock  ? landlock.problem.text
                       : !confinement->has_seccomp ? seccomp.problem.text
                                                   : NULL;
    if (lack && options->keys && !options->allows_unconfined)
        return wire_fail(error, -ENOTSUP,
                         "cannot confine workers (%s); use Linux 5.13 or later with Landlock on, "
                         "or give --allow-unconfined if the tenants trust each other",
                         lack);
    int status = choose_user(confinement, &user, error);
    if (!status && lack)
        diag("workers are not confined (%s), and run as user %u", lack, confinement->user.uid);
    else if (!status)
        diag("workers are confined, and run as user %u", confinement->user.uid);
    return status;
}
