#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/saturate.h"
#include "cli/top.h"
#include "share/ledger/bucket.h"
#include "share/ledger/budget.h"
#include "share/ledger/roster.h"
#include "share/ledger/watch.h"

/* A tenant with no compute limit takes up to 50 ms to notice that it is being watched. */
#define ONCE_WINDOW_NS (500 * NS_PER_MS)
#define ONCE_DELAY_NS (ONCE_WINDOW_NS + 60 * NS_PER_MS)

struct reading {
    struct ledger_file *file;
    struct top_tenant *tenant;
    unsigned numbers[LEDGER_DEVICES]; /* the ledger's, for each of the tenant's devices */
};

static void read_device(struct top_device *device, struct ledger_device *shared,
                        const struct limits *limits, uint64_t window_ns)
{
    device->index = shared->index - 1;
    uuid_text(shared->uuid, device->uuid);
    device->total = shared->total_bytes;
    device->peak = shared->peak;
    device->memory_limit = limits_memory(limits, device->index, device->total);
    device->denials = shared->denials;
    device->resident = device->swapped = device->fixed = UNLIMITED;
    device->compute_limit = limits_compute(limits, device->index);
    device->busy_ns = shared->busy_ns;
    device->waited_ns = shared->waited_ns;
    device->busy = window_ns ? watch_busy_part(shared, clock_now_ns(), window_ns) : 0;
}

/* Use is summed over the living, since the ledger's total may still hold a dead process's part. */
static void read_member(void *context, unsigned slot, int pid)
{
    const struct reading *reading = context;
    const struct ledger_member *member = &reading->file->members[slot];
    for (size_t i = 0; i < reading->tenant->device_count; i++) {
        struct top_device *device = &reading->tenant->devices[i];
        struct ledger_device *shared = &reading->file->devices[reading->numbers[i]];
        if (!(member->devices >> reading->numbers[i] & 1) ||
            ARRAY_RESERVE(device->processes, device->process_room, device->process_count + 1))
            continue;
        struct top_process *process = &device->processes[device->process_count++];
        *process = (struct top_process){.pid = pid,
                                        .memory = budget_held(shared, slot),
                                        .busy_ns = shared->member_busy_ns[slot]};
        memcpy(process->command, member->command, sizeof member->command);
        device->used += process->memory;
    }
}

const char *const top_state_names[TOP_STATES] = {NULL,      "running", "leaving",
                                                 "swapped", "waiting", "suspended"};

static enum top_state state_of(struct phase phase, uint32_t order, const struct party *party)
{
    if (order_suspends(order))
        return party->has_obeyed ? TOP_SUSPENDED : TOP_LEAVING;
    if (phase.stage == STAGE_DRAINING)
        return TOP_LEAVING;
    return !party->swapped ? TOP_RUNNING : party->has_calls ? TOP_WAITING : TOP_SWAPPED;
}

/* The layer counts whole blocks, of which the tenant is charged for all but one. */
static void read_roster(const struct reading *reading, const struct ledger *ledger)
{
    struct top_tenant *tenant = reading->tenant;
    struct roster roster;
    tenant->idle_ns = tenant->moving_ns = UNLIMITED;
    if (roster_open(&roster, ledger, NULL, &(struct problem){0}))
        return;
    struct phase phase = roster.file->phase;
    uint32_t order = roster.file->order;
    struct party party = roster_survey(&roster, phase, order);
    tenant->state = state_of(phase, order, &party);
    tenant->idle_ns = party.active_at ? size_subtract(clock_now_ns(), party.active_at) : 0;
    tenant->moving_ns = roster.file->moving_ns;
    tenant->settings.swap = TOGGLE_ON;
    tenant->settings.idle = roster.file->idle;
    for (size_t i = 0; i < tenant->device_count; i++) {
        struct top_device *device = &tenant->devices[i];
        device->swapped = min_u64(party.devices[reading->numbers[i]].swapped, device->used);
        device->resident = device->used - device->swapped;
        device->fixed =
            size_subtract(device->resident, party.devices[reading->numbers[i]].resident);
    }
    roster_close(&roster);
}

static int by_index(const void *a, const void *b)
{
    return ((const struct top_device *)a)->index - ((const struct top_device *)b)->index;
}

static void read_tenant(struct top_tenant *tenant, struct ledger *ledger, uint64_t window_ns)
{
    struct ledger_file *file = ledger->file;
    struct reading reading = {.file = file, .tenant = tenant};
    struct limits *limits = &tenant->settings.limits;
    const struct passwd *user = getpwuid(ledger->owner);
    uint32_t revision;

    memset(tenant, 0, sizeof *tenant);
    memcpy(tenant->name, file->identity.name, sizeof tenant->name - 1);
    memcpy(tenant->enclosing, file->identity.enclosing, sizeof tenant->enclosing - 1);
    if (user)
        snprintf(tenant->user, sizeof tenant->user, "%s", user->pw_name);
    else
        snprintf(tenant->user, sizeof tenant->user, "%u", ledger->owner);
    ledger_limits(file, limits, &revision);
    limits_tighten(limits, &file->identity.ceiling);
    struct bucket_shape shape = bucket_shape(limits);
    tenant->tokens =
        shape.token_ns ? bucket_tokens(file->bucket_full_at, shape, clock_now_ns()) : -1;
    tenant->rate = amount_or_unlimited(limits->value[SETTING_RATE]);
    tenant->launch_denials = file->launch_denials;
    tenant->launch_waited_ns = file->launch_waited_ns;

    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        struct ledger_device *shared = ledger_device(file, number);
        if (!shared)
            continue;
        reading.numbers[tenant->device_count] = number;
        read_device(&tenant->devices[tenant->device_count++], shared, limits, window_ns);
    }
    ledger_for_each_member(ledger, read_member, &reading);
    read_roster(&reading, ledger);
    qsort(tenant->devices, tenant->device_count, sizeof tenant->devices[0], by_index);
}

static void visit(void *context, const char *folder)
{
    struct top_snapshot *snapshot = context;
    struct ledger ledger;
    struct problem problem;
    int error = ledger_visit(&ledger, folder, &problem);
    if (!error &&
        !ARRAY_RESERVE(snapshot->tenants, snapshot->tenant_room, snapshot->tenant_count + 1))
        read_tenant(&snapshot->tenants[snapshot->tenant_count++], &ledger, snapshot->window_ns);
    if (error && error != -ENOENT &&
        !ARRAY_RESERVE(snapshot->problems, snapshot->problem_room, snapshot->problem_count + 1))
        snapshot->problems[snapshot->problem_count++] = problem;
    ledger_close(&ledger);
}

static int by_name(const void *a, const void *b)
{
    const struct top_tenant *first = a, *second = b;
    int order = strverscmp(first->name, second->name);
    return order ? order : strcmp(first->user, second->user);
}

void top_take_only(struct top_snapshot *snapshot, const char *tenant, uint64_t window_ns)
{
    char folder[PLACE_MAX];
    struct problem problem;
    *snapshot = (struct top_snapshot){.window_ns = window_ns};
    if (!tenant)
        place_for_each(place_root(environ), geteuid() == 0, visit, snapshot);
    else if (place_of_tenant(place_root(environ), tenant, folder, &problem) == 0)
        visit(snapshot, folder);
    if (snapshot->tenant_count)
        qsort(snapshot->tenants, snapshot->tenant_count, sizeof *snapshot->tenants, by_name);
}

void top_take(struct top_snapshot *snapshot, uint64_t window_ns)
{
    top_take_only(snapshot, NULL, window_ns);
}

static bool has_processes(const struct top_snapshot *snapshot)
{
    for (size_t tenant = 0; tenant < snapshot->tenant_count; tenant++)
        for (size_t device = 0; device < snapshot->tenants[tenant].device_count; device++)
            if (snapshot->tenants[tenant].devices[device].process_count)
                return true;
    return false;
}

void top_take_measured(struct top_snapshot *snapshot, const char *tenant)
{
    struct top_snapshot first;
    top_take_only(&first, tenant, ONCE_WINDOW_NS);
    if (has_processes(&first))
        clock_sleep_until(clock_now_ns() + ONCE_DELAY_NS);
    top_free(&first);
    top_take_only(snapshot, tenant, ONCE_WINDOW_NS);
}

void top_free_tenant(struct top_tenant *tenant)
{
    for (size_t device = 0; device < tenant->device_count; device++)
        free(tenant->devices[device].processes);
}

void top_free(struct top_snapshot *snapshot)
{
    for (size_t tenant = 0; tenant < snapshot->tenant_count; tenant++)
        top_free_tenant(&snapshot->tenants[tenant]);
    free(snapshot->tenants);
    free(snapshot->problems);
    *snapshot = (struct top_snapshot){0};
}
