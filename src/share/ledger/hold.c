/* A launcher's part: it makes the ledger, and leaves the program a descriptor that keeps it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "share/ledger/files.h"
#include "share/ledger/ledger.h"
#include "share/ledger/roster.h"

static void mention_other_limits(const struct ledger *ledger, const struct settings *stated)
{
    struct settings running = {0};
    uint32_t revision;
    if (!ledger_limits(ledger->file, &running.limits, &revision))
        return;
    for (int id = 0; id < SETTINGS_AMOUNTS; id++) {
        char ours[SETTING_TEXT_MAX], theirs[SETTING_TEXT_MAX];
        if (!settings_format(stated, id, ours))
            continue;
        bool set = settings_format(&running, id, theirs);
        if (strcmp(ours, set ? theirs : "0") != 0)
            diag("tenant %s is running with --%s %s, which this run can only lower for itself; "
                 "`kerf set` changes it for all",
                 stated->tenant, setting_table[id].name, set ? theirs : "0");
    }
}

/*
 * A process that states other limits than its tenant began with stays bound by them. One that is
 * to follow later changes states the first ones, and the whole tenant is held to its own instead.
 */
static void follow(struct tenancy *tenancy, struct ledger *ledger)
{
    struct limits *own = &tenancy->levels[tenancy->depth - 1].limits;
    struct settings running = {0};
    uint32_t revision;
    if (!memcmp(own, &ledger->file->identity.stated, sizeof *own) ||
        !ledger_limits(ledger->file, &running.limits, &revision))
        return;
    limits_tighten(&running.limits, own);
    if (ledger_replace(ledger->file, &running))
        *own = tenancy->own.limits = ledger->file->identity.stated;
}

/* A run that asked for nothing loses only its place in `kerf top`. */
static bool can_do_without(const struct tenancy *tenancy)
{
    return tenancy->depth == 1 && tenancy->extended && !tenancy->own.tenant[0] &&
           !limits_any(&tenancy->levels[0].limits) && !limits_any(&tenancy->ceiling) &&
           !settings_swaps(&tenancy->levels[0]);
}

/* Before the program starts, so that it can be suspended at once, and since a worker cannot. */
static int provide_roster(const struct ledger *ledger, const struct settings *settings,
                          bool *has_roster, struct problem *problem)
{
    struct roster roster;
    int error = *has_roster ? -ENOENT : roster_open(&roster, ledger, settings, problem);
    if (!error)
        roster_close(&roster);
    *has_roster |= !error;
    return error == -ENOENT ? 0 : error;
}

int tenancy_open(struct tenancy *tenancy, struct problem *problem)
{
    bool has_roster = false;
    for (unsigned level = 0; level < tenancy->depth; level++) {
        struct ledger ledger;
        struct ledger_plan plan = ledger_plan_of(tenancy, level);
        int error = ledger_attend(&ledger, place_root(environ), &plan, problem);
        if (error && can_do_without(tenancy)) {
            tenancy->depth = 0;
            return 0;
        }
        if (error)
            return error;
        if ((error = provide_roster(&ledger, plan.settings, &has_roster, problem))) {
            ledger_close(&ledger);
            return error;
        }
        if (level + 1 == tenancy->depth && tenancy->extended) {
            if (tenancy->follows_changes)
                follow(tenancy, &ledger);
            else
                mention_other_limits(&ledger, plan.settings);
            tenancy->hold = (struct hold){file_move_up(ledger.descriptor, true), ledger.inode};
            ledger.descriptor = -1;
        }
        ledger_close(&ledger);
    }
    return 0;
}

int tenancy_impose(const struct tenancy *tenancy, struct problem *problem)
{
    struct ledger ledger;
    struct ledger_plan plan = ledger_plan_of(tenancy, tenancy->depth - 1);
    int error = ledger_attend(&ledger, place_root(environ), &plan, problem);
    if (error)
        return error;
    if (!ledger_replace(ledger.file, plan.settings))
        error = problem_set(problem, -EBADMSG, "the ledger in %s is damaged", ledger.folder);
    struct roster roster;
    if (!error && !roster_open(&roster, &ledger, NULL, &(struct problem){0})) {
        roster_impose(&roster, plan.settings);
        roster_close(&roster);
    }
    ledger_leave(&ledger);
    ledger_close(&ledger);
    return error;
}

struct hold hold_inherited(char *const *environment)
{
    const char *text = environment_get(environment, HOLD_VARIABLE);
    char *end = NULL;
    int descriptor = text ? (int)strtol(text, &end, 10) : -1;
    return (struct hold){descriptor, end && *end == ':' ? strtoull(end + 1, NULL, 10) : 0};
}

bool hold_release(struct hold *hold)
{
    bool held = hold->inode && file_is(hold->descriptor, hold->inode);
    if (held)
        close(hold->descriptor);
    hold->inode = 0;
    return held;
}
