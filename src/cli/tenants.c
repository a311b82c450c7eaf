#include "cli/tenants.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct search {
    const char *wanted;
    int pid; /* where `wanted` is a number, else 0 */
    bool has_pid;
    unsigned by_name, by_pid;
    char folder[PLACE_MAX];
};

static void note_pid(void *context, unsigned slot, int pid)
{
    struct search *search = context;
    search->has_pid |= pid == search->pid;
}

static bool has_process(struct search *search, struct ledger *ledger)
{
    char prefix[32];
    int length = snprintf(prefix, sizeof prefix, "run-%d-", search->pid);
    search->has_pid = strncmp(ledger->file->identity.name, prefix, (size_t)length) == 0;
    ledger_for_each_member(ledger, note_pid, search);
    return search->has_pid;
}

static void consider(void *context, const char *folder)
{
    struct search *search = context;
    struct ledger ledger;
    struct problem ignored;
    if (ledger_visit(&ledger, folder, &ignored))
        return;
    const struct ledger_identity *identity = &ledger.file->identity;
    bool named = strcmp(identity->name, search->wanted) == 0;
    bool holds = !named && !search->by_name && search->pid && has_process(search, &ledger);
    search->by_name += named;
    search->by_pid += holds;
    if (named || holds)
        snprintf(search->folder, sizeof search->folder, "%s", folder);
    ledger_close(&ledger);
}

int tenants_find(struct ledger *ledger, const char *wanted, struct problem *problem)
{
    const char *root = place_root(environ);
    struct settings named = {0};
    struct search search = {.wanted = wanted};
    int error = settings_set_flag(&named, SETTING_TENANT, wanted, problem);
    if (!error)
        error = place_of_tenant(root, wanted, search.folder, problem);
    if (!error)
        error = ledger_visit(ledger, search.folder, problem);
    if (error != -ENOENT)
        return error;

    if (!wanted[strspn(wanted, "0123456789")] && strlen(wanted) < 10)
        search.pid = (int)strtol(wanted, NULL, 10);
    place_for_each(root, geteuid() == 0, consider, &search);
    if (search.by_name > 1)
        return problem_set(problem, -EINVAL,
                           "several users have a tenant \"%s\"; give one of its process ids",
                           wanted);
    if (!search.by_name && search.by_pid > 1)
        return problem_set(problem, -EINVAL,
                           "process %s is in nested tenants; give a name from `kerf top`", wanted);
    if (!search.by_name && !search.by_pid)
        return problem_set(problem, -ENOENT, "no tenant \"%s\" is running; `kerf top` lists them",
                           wanted);
    return ledger_visit(ledger, search.folder, problem);
}

int tenants_open_roster(struct roster *roster, const struct ledger *ledger, struct problem *problem)
{
    const struct ledger_identity *identity = &ledger->file->identity;
    int error = roster_open(roster, ledger, NULL, problem);
    if (error != -ENOENT)
        return error;
    if (identity->enclosing[0])
        return problem_set(problem, error,
                           "tenant %.200s does not swap by itself; it is inside %.200s, and moves "
                           "with that if it swaps",
                           identity->name, identity->enclosing);
    return problem_set(problem, error, "tenant %.200s does not swap; start it with --swap",
                       identity->name);
}
