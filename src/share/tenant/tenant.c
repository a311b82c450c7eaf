/* Joining the ledgers, and following their limits. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/diag.h"
#include "share/ledger/bucket.h"
#include "share/ledger/files.h"
#include "share/tenant/tenant_state.h"

#define DEFAULT_DENY_CODE 719 /* CUDA_ERROR_LAUNCH_FAILED */

/* A process that joins with other limits than the tenant began with is bound by both. */
static void apply_own(struct limits *limits, const struct limits *own, const struct limits *first)
{
    struct limits differing = {0};
    for (int id = 0; id < SETTINGS_SHARED; id++) {
        if (own->value[id] != first->value[id])
            differing.value[id] = own->value[id];
        if (id < SETTINGS_BY_DEVICE &&
            memcmp(own->by_device[id], first->by_device[id], sizeof own->by_device[id]) != 0) {
            differing.value[id] = own->value[id];
            memcpy(differing.by_device[id], own->by_device[id], sizeof own->by_device[id]);
        }
    }
    limits_tighten(limits, &differing);
    for (int id = SETTING_ON_LIMIT; id <= SETTING_DENY_CODE; id++)
        if (differing.value[id])
            limits->value[id] = differing.value[id];
}

static void load_account(struct tenant_device *device, unsigned level)
{
    const struct limits *limits = &device->tenant->levels[level].limits;
    struct account *account = &device->accounts[level];
    int index = account->shared->index - 1;
    account->memory_limit = limits_memory(limits, index, device->total_bytes);
    account->compute_limit = limits_compute(limits, index);
}

/* Returns the revision that it read. */
static uint32_t load_level(struct tenant *tenant, unsigned number)
{
    struct tenant_level *level = &tenant->levels[number];
    const struct ledger_identity *identity = &level->ledger.file->identity;
    struct limits *limits = &level->limits;
    uint32_t revision;
    if (!ledger_limits(level->ledger.file, limits, &revision)) {
        DIAG_ONCE("the ledger in %s is damaged; keeping the limits as they were",
                  level->ledger.folder);
        return revision;
    }
    if (number && !limits->value[SETTING_PREFILL_PASS])
        limits->value[SETTING_PREFILL_PASS] = level[-1].limits.value[SETTING_PREFILL_PASS];
    apply_own(limits, &tenant->tenancy.levels[number].limits, &identity->stated);
    limits_tighten(limits, &identity->ceiling);
    limits_tighten(limits, &tenant->tenancy.ceiling);

    struct bucket_shape shape = bucket_shape(limits);
    level->size_ns = shape.size_ns;
    level->token_ns = shape.token_ns;
    level->weight = amount_or_unlimited(limits->value[SETTING_WEIGHT]);
    level->prefill_pass = limits->value[SETTING_PREFILL_PASS] == TOGGLE_ON;
    for (unsigned device = 0; device < tenant->device_count; device++)
        load_account(tenant->devices[device], number);
    return revision;
}

static void load_levels(struct tenant *tenant, unsigned depth)
{
    uint32_t revisions[TENANCY_DEPTH];
    uint64_t on_limit = ON_LIMIT_WAIT, deny_code = DEFAULT_DENY_CODE;
    bool has_rate = false, has_share = false, counts_overhead = false;
    for (unsigned level = 0; level < depth; level++) {
        revisions[level] = load_level(tenant, level);
        const uint64_t *value = tenant->levels[level].limits.value;
        on_limit = value[SETTING_ON_LIMIT] ? value[SETTING_ON_LIMIT] : on_limit;
        deny_code = value[SETTING_DENY_CODE] ? value[SETTING_DENY_CODE] : deny_code;
        has_rate |= tenant->levels[level].token_ns != 0;
        has_share |= tenant->levels[level].weight != UNLIMITED ||
                     limits_compute(&tenant->levels[level].limits, -1) != UNLIMITED;
        counts_overhead |= value[SETTING_COUNT_OVERHEAD] == TOGGLE_ON;
    }
    tenant->denies = on_limit == ON_LIMIT_DENY;
    tenant->deny_code = (int)deny_code;
    tenant->has_rate = has_rate;
    tenant->has_share = has_share;
    tenant->counts_overhead = counts_overhead;
    /* Last, since tenant_refresh trusts the caches once it sees these. */
    for (unsigned level = 0; level < depth; level++)
        tenant->levels[level].revision = revisions[level];
}

void tenant_reload(struct tenant *tenant)
{
    pthread_mutex_lock(&tenant->lock);
    load_levels(tenant, tenant->depth);
    pthread_mutex_unlock(&tenant->lock);
}

static int open_ledgers(struct tenant *tenant)
{
    struct tenancy *tenancy = &tenant->tenancy;
    unsigned depth = tenancy->depth ? tenancy->depth : 1, opened = 0;
    int error = 0;
    if (!tenancy->depth)
        tenancy->levels[0] = tenancy->own;
    for (; opened < depth && !error; opened++) {
        struct ledger *ledger = &tenant->levels[opened].ledger;
        struct ledger_plan plan = ledger_plan_of(tenancy, opened);
        error = tenancy->depth ? ledger_attend(ledger, tenant->root, &plan, &tenant->problem)
                               : ledger_private(ledger, &plan, &tenant->problem);
    }
    /* Only now: making a ledger opens and closes the others, which would drop their pid locks. */
    for (unsigned level = 0; level < depth && !error; level++)
        error = ledger_enrol(&tenant->levels[level].ledger, &tenant->problem);
    if (error) {
        while (opened)
            ledger_close(&tenant->levels[--opened].ledger);
        return error;
    }
    load_levels(tenant, depth);
    tenant->depth = depth;
    return 0;
}

int tenant_join(struct tenant *tenant, struct problem *problem)
{
    if (LIKELY(tenant->depth))
        return 0;
    int saved = errno;
    pthread_mutex_lock(&tenant->lock);
    if (!tenant->depth && !tenant->error)
        tenant->error = tenant_read_settings(tenant, &tenant->problem);
    if (!tenant->depth && !tenant->error)
        tenant->error = open_ledgers(tenant);
    int error = tenant->error;
    if (error)
        *problem = tenant->problem;
    pthread_mutex_unlock(&tenant->lock);
    errno = saved;
    return error;
}

void tenant_after_fork(struct tenant *tenant)
{
    int saved = errno;
    /* The descriptors carry the parent's locks, and would keep it alive after its death. */
    for (unsigned level = 0; level < tenant->depth; level++) {
        const struct ledger *ledger = &tenant->levels[level].ledger;
        if (file_is(ledger->descriptor, ledger->inode))
            close(ledger->descriptor);
    }
    while (tenant->device_count)
        free(tenant->devices[--tenant->device_count]);
    tenant->depth = 0;
    tenant->has_rate = false;
    pthread_mutex_init(&tenant->lock, NULL);
    errno = saved;
}

void tenant_leave(struct tenant *tenant)
{
    int saved = errno;
    /* A program may exit from a signal handler that interrupted an allocation. */
    if (pthread_mutex_trylock(&tenant->lock))
        return;
    bool held = hold_release(&tenant->hold);
    for (unsigned level = 0; level < tenant->depth; level++)
        ledger_leave(&tenant->levels[level].ledger);
    for (unsigned level = 0; held && !tenant->depth && level < tenant->tenancy.depth; level++) {
        char folder[PLACE_MAX];
        struct problem ignored;
        if (!place_of_tenant(tenant->root, tenant->tenancy.levels[level].tenant, folder, &ignored))
            ledger_sweep(NULL, folder);
    }
    pthread_mutex_unlock(&tenant->lock);
    errno = saved;
}

bool tenant_is_shared(const struct tenant *tenant)
{
    return tenant->tenancy.depth;
}

enum log_level tenant_log_level(const struct tenant *tenant)
{
    return tenant->tenancy.own.log ? tenant->tenancy.own.log : LOG_LEVEL_DENIALS;
}

bool tenant_counts_overhead(struct tenant *tenant)
{
    tenant_refresh(tenant);
    return tenant->counts_overhead;
}

int tenant_deny_code(const struct tenant *tenant)
{
    return tenant->deny_code;
}

bool tenant_limits_differ_by_device(struct tenant *tenant)
{
    static const struct limits none;
    bool differ = false;
    tenant_refresh(tenant);
    pthread_mutex_lock(&tenant->lock);
    for (unsigned level = 0; level < tenant->depth; level++)
        differ |= memcmp(tenant->levels[level].limits.by_device, none.by_device,
                         sizeof none.by_device) != 0;
    pthread_mutex_unlock(&tenant->lock);
    return differ;
}

static int add_device(struct tenant *tenant, struct tenant_device *device, int index)
{
    for (unsigned level = 0; level < tenant->depth; level++) {
        struct ledger *ledger = &tenant->levels[level].ledger;
        int number = ledger_add_device(ledger, device->uuid, index, device->total_bytes);
        if (number < 0)
            return number;
        device->accounts[level].number = (unsigned)number;
        device->accounts[level].shared = &ledger->file->devices[number];
        load_account(device, level);
    }
    tenant->devices[device->number] = device;
    tenant->device_count++;
    return 0;
}

static struct tenant_device *find_or_add(struct tenant *tenant, const uint8_t *uuid, int index,
                                         uint64_t total_bytes)
{
    unsigned count = tenant->device_count;
    for (unsigned number = 0; number < count; number++)
        if (memcmp(tenant->devices[number]->uuid, uuid, DEVICE_UUID_SIZE) == 0)
            return tenant->devices[number];

    struct tenant_device *device = malloc(sizeof *device);
    int error = count == LEDGER_DEVICES ? -E2BIG : -ENOMEM;
    if (device && count < LEDGER_DEVICES) {
        *device =
            (struct tenant_device){.tenant = tenant, .number = count, .total_bytes = total_bytes};
        memcpy(device->uuid, uuid, DEVICE_UUID_SIZE);
        error = add_device(tenant, device, index);
    }
    if (!error)
        return device;
    if (error == -E2BIG)
        diag("a tenant can use at most %d devices", LEDGER_DEVICES);
    else
        diag("cannot add a device to the ledger in %s: %s", tenant->root, strerror(-error));
    free(device);
    return NULL;
}

struct tenant_device *tenant_device(struct tenant *tenant, const uint8_t uuid[DEVICE_UUID_SIZE],
                                    int index, uint64_t total_bytes)
{
    int saved = errno;
    pthread_mutex_lock(&tenant->lock);
    struct tenant_device *device = find_or_add(tenant, uuid, index, total_bytes);
    pthread_mutex_unlock(&tenant->lock);
    errno = saved;
    return device;
}
