/* kerf suspend and kerf resume: an order in a tenant's roster, and the wait for its processes. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/diag.h"
#include "base/futex.h"
#include "base/size.h"
#include "cli/cli.h"
#include "cli/tenants.h"
#include "share/ledger/budget.h"

#define POLL_NS (2 * NS_PER_MS)
#define TIMEOUT_MAX_NS (86400 * NS_PER_S)

struct errand {
    struct ledger ledger;
    struct roster roster;
    const char *name;
    uint64_t timeout_ns;
    struct problem problem;
};

struct census {
    const struct errand *errand;
    int wanted_slot, its_pid;
    int outsider; /* a process that uses a device, and does not swap */
    uint64_t used;
};

static void count_member(void *context, unsigned slot, int pid)
{
    struct census *census = context;
    struct ledger_file *file = census->errand->ledger.file;
    if ((int)slot == census->wanted_slot)
        census->its_pid = pid;
    if (file->members[slot].devices && !roster_has(&census->errand->roster, slot))
        census->outsider = pid;
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        struct ledger_device *device = ledger_device(file, number);
        census->used += device ? budget_held(device, slot) : 0;
    }
}

static struct census take_census(struct errand *errand, int slot)
{
    struct census census = {.errand = errand, .wanted_slot = slot};
    ledger_for_each_member(&errand->ledger, count_member, &census);
    return census;
}

/* Returns the order's number. Giving the same order again has every process confirm it. */
static uint32_t give_order(struct roster_file *file, bool suspends)
{
    uint32_t order = file->order, next;
    do
        next = order + (order_suspends(order) == suspends ? 2 : 1);
    while (!atomic_compare_exchange_weak(&file->order, &order, next));
    roster_ring(file);
    return next;
}

static struct party look_again(const struct errand *errand, uint32_t order)
{
    struct roster_file *file = errand->roster.file;
    futex_wait(&file->bell, file->bell, clock_now_ns() + POLL_NS);
    return roster_survey(&errand->roster, file->phase, order);
}

static int refused(struct errand *errand)
{
    static const char *const reasons[] = {
        [REFUSAL_NONE] = "it was resumed meanwhile",
        [REFUSAL_WORK] = "its queued work did not end in time; give a longer --timeout",
        [REFUSAL_CAPTURE] = "its graph capture did not end in time; give a longer --timeout",
        [REFUSAL_STORAGE] = "its host-memory and its disk are full; its own messages say more",
        [REFUSAL_DRIVER] = "the driver cannot copy its memory; its own messages say more",
    };
    uint32_t refusal = errand->roster.file->refusal;
    return problem_set(&errand->problem, -EBUSY, "tenant %.200s goes on, since %s", errand->name,
                       reasons[refusal < ARRAY_SIZE(reasons) ? refusal : REFUSAL_NONE]);
}

static int silent(struct errand *errand, int slot, const char *outcome)
{
    return problem_set(&errand->problem, -ETIMEDOUT,
                       "process %d does not answer, and may be stopped; tenant %.200s %s",
                       take_census(errand, slot).its_pid, errand->name, outcome);
}

/* The processes themselves give up a drain that is late, so that none needs this one to live. */
static int suspend(struct errand *errand)
{
    struct roster_file *file = errand->roster.file;
    int outsider = take_census(errand, -1).outsider;
    if (outsider)
        return problem_set(&errand->problem, -ENOTSUP,
                           "process %d of tenant %.200s does not swap; a server's client is "
                           "suspended on the server",
                           outsider, errand->name);
    uint64_t deadline = clock_now_ns() + errand->timeout_ns;
    file->order_until = deadline;
    file->refusal = REFUSAL_NONE;
    uint32_t order = give_order(file, true);
    struct party party;
    do {
        party = look_again(errand, order);
        if (file->order != order && !order_suspends(order = file->order))
            return refused(errand);
        if (party.silent_slot >= 0 && clock_now_ns() > deadline) {
            roster_refuse(file, order, REFUSAL_NONE);
            return silent(errand, party.silent_slot, "goes on");
        }
    } while (!party.has_obeyed || party.silent_slot >= 0);

    char moved[SIZE_TEXT_MAX], left[SIZE_TEXT_MAX];
    uint64_t used = take_census(errand, -1).used, swapped = min_u64(party.swapped, used);
    printf("suspended: %s swapped, %s stays on the device\n", size_format(swapped, moved),
           size_format(used - swapped, left));
    return 0;
}

static int resume(struct errand *errand)
{
    struct roster_file *file = errand->roster.file;
    file->refusal = REFUSAL_NONE;
    uint32_t order = give_order(file, false);
    uint64_t deadline = clock_now_ns() + errand->timeout_ns, least_swapped = UINT64_MAX;
    for (;;) {
        struct party party = look_again(errand, order);
        if (file->order != order && order_suspends(order = file->order))
            return problem_set(&errand->problem, -EBUSY,
                               "tenant %.200s was suspended again meanwhile", errand->name);
        if (party.has_obeyed && party.silent_slot < 0)
            return 0;
        if (party.swapped < least_swapped)
            deadline = clock_now_ns() + errand->timeout_ns;
        least_swapped = min_u64(least_swapped, party.swapped);
        if (clock_now_ns() <= deadline)
            continue;
        if (party.has_obeyed)
            return silent(errand, party.silent_slot, "is resumed");
        return problem_set(&errand->problem, -ETIMEDOUT,
                           "tenant %.200s is resumed, but the device has no room for it yet; it "
                           "goes on as soon as there is",
                           errand->name);
    }
}

static int run_errand(const struct cli_command *command, char **argv, const char *help,
                      int (*carry_out)(struct errand *errand))
{
    static struct errand errand = {.ledger.descriptor = -1, .roster.descriptor = -1};
    const char *timeout = "30";
    const struct cli_flag flag = {"timeout", "SECONDS", help, .text = &timeout};
    const struct cli_flags group = {NULL, &flag, .count = 1};
    char **operands = cli_parse(command, &group, 1, CLI_FLAGS_ANYWHERE, argv);
    if (!operands[0] || operands[1])
        return cli_usage_error(command, "name one tenant; `kerf top` lists them");
    if (decimal_parse(timeout, "s", NS_PER_S, &errand.timeout_ns) || !errand.timeout_ns ||
        errand.timeout_ns > TIMEOUT_MAX_NS)
        return cli_usage_error(command, "--timeout: '%s' is not above 0 and up to 86400 seconds",
                               timeout);

    errand.name = operands[0];
    int error = tenants_find(&errand.ledger, errand.name, &errand.problem);
    if (!error && !(error = tenants_open_roster(&errand.roster, &errand.ledger, &errand.problem)))
        error = carry_out(&errand);
    if (error)
        diag("%s", errand.problem.text);
    roster_close(&errand.roster);
    ledger_close(&errand.ledger);
    return cli_finish(error ? CLI_FAILURE : 0);
}

static int run_suspend(const struct cli_command *command, int argc, char **argv)
{
    return run_errand(command, argv, "how long the tenant's queued work may take to end (30)",
                      suspend);
}

static int run_resume(const struct cli_command *command, int argc, char **argv)
{
    return run_errand(command, argv, "how long to wait for room on the device (30)", resume);
}

static const struct cli_command suspend_command = {
    .name = "suspend",
    .operands = "TENANT [options]",
    .summary = "Take a tenant's memory off the device, and hold its work",
    .details = "TENANT is a name from `kerf top`, or the id of one of its processes. It must have\n"
               "been started with --swap. The command returns when the memory has left. If that\n"
               "cannot be done, it exits 125 and the tenant goes on.\n\n"
               "Example:\n"
               "  kerf run --tenant notebook --swap -- jupyter lab &\n"
               "  kerf suspend notebook",
    .run = run_suspend,
};
CLI_COMMAND(suspend_command);

static const struct cli_command resume_command = {
    .name = "resume",
    .operands = "TENANT [options]",
    .summary = "Bring a suspended tenant's memory back, and let it go on",
    .details = "The command returns when the memory is on the device.",
    .run = run_resume,
};
CLI_COMMAND(resume_command);
