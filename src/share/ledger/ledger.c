#include "share/ledger/ledger.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/futex.h"
#include "base/hash.h"
#include "share/ledger/bucket.h"
#include "share/ledger/debt.h"
#include "share/ledger/files.h"

static uint64_t identity_checksum(const struct ledger_identity *identity)
{
    return hash_stored(identity, offsetof(struct ledger_identity, checksum));
}

static void write_revision(struct ledger_file *file, uint32_t number, const struct limits *limits)
{
    file->revisions[number % LEDGER_REVISIONS] =
        (struct ledger_revision){*limits, hash_stored(limits, sizeof *limits) + number};
}

void ledger_format(struct ledger_file *file, const struct ledger_plan *plan)
{
    struct ledger_identity *identity = &file->identity;
    const uint64_t seed[] = {clock_now_ns(), (uint64_t)getpid(), (uintptr_t)file};
    memcpy(identity->magic, LEDGER_MAGIC, sizeof identity->magic);
    identity->version = LEDGER_VERSION;
    identity->id = hash_stored(seed, sizeof seed);
    snprintf(identity->name, sizeof identity->name, "%s", plan->settings->tenant);
    snprintf(identity->enclosing, sizeof identity->enclosing, "%s", plan->enclosing);
    identity->stated = plan->settings->limits;
    identity->ceiling = *plan->ceiling;
    identity->checksum = identity_checksum(identity);
    write_revision(file, 0, &identity->stated);
}

const char *ledger_fault(const struct ledger_file *file)
{
    const struct ledger_identity *identity = &file->identity;
    struct limits limits;
    uint32_t revision;
    if (identity->checksum != identity_checksum(identity) || identity->name[TENANT_NAME_MAX - 1] ||
        identity->enclosing[TENANT_NAME_MAX - 1] || file->members_used > LEDGER_MEMBERS ||
        !ledger_limits(file, &limits, &revision))
        return "damaged";
    return NULL;
}

bool ledger_limits(const struct ledger_file *file, struct limits *limits, uint32_t *revision)
{
    for (;;) {
        *revision = file->revision;
        struct ledger_revision copy = file->revisions[*revision % LEDGER_REVISIONS];
        if (copy.checksum == hash_stored(&copy.limits, sizeof copy.limits) + *revision) {
            *limits = copy.limits;
            return true;
        }
        if (file->revision == *revision)
            return false;
    }
}

static struct limits under_ceiling(const struct ledger_file *file, struct limits limits)
{
    limits_tighten(&limits, &file->identity.ceiling);
    return limits;
}

/* Both limits are under their ceilings. */
static void carry_over(struct ledger_file *file, struct limits old, struct limits new)
{
    uint64_t now = clock_now_ns();
    bucket_reshape(&file->bucket_full_at, bucket_shape(&old), bucket_shape(&new), now);
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        struct ledger_device *device = ledger_device(file, number);
        if (device)
            debt_convert(device, limits_compute(&old, device->index - 1),
                         limits_compute(&new, device->index - 1), now);
    }
}

uint64_t ledger_owed_ns(struct ledger_file *file)
{
    struct limits limits;
    uint32_t revision;
    if (!ledger_limits(file, &limits, &revision))
        return 0;
    limits = under_ceiling(file, limits);
    uint64_t paid_at = debt_paid_at(file, &limits), now = clock_now_ns();
    return paid_at - min_u64(paid_at, now);
}

void ledger_inherit(struct ledger *ledger, struct ledger_file *ended, uint64_t most_ns)
{
    struct ledger_file *file = ledger->file;
    struct limits limits;
    uint32_t revision;
    uint64_t latest = clock_now_ns() + most_ns;
    if (!ledger_limits(ended, &limits, &revision))
        return;
    file->bucket_full_at = min_u64(ended->bucket_full_at, latest);
    for (unsigned number = 0; number < LEDGER_DEVICES; number++) {
        const struct ledger_device *old = ledger_device(ended, number);
        int own = old ? ledger_add_device(ledger, old->uuid, old->index - 1, old->total_bytes) : -1;
        if (own < 0)
            continue;
        file->devices[own].paid_until = min_u64(old->paid_until, latest);
        file->devices[own].deferred_ns = old->deferred_ns;
    }
    carry_over(file, under_ceiling(ended, limits), under_ceiling(file, file->identity.stated));
}

static bool revise(struct ledger_file *file, const struct settings *changes, bool keeps_others)
{
    struct limits old;
    struct settings new = {0};
    uint32_t current, number;
    do {
        if (!ledger_limits(file, &old, &current))
            return false;
        new.limits = keeps_others ? old : (struct limits){0};
        settings_overlay(&new, changes);
        do
            number = ++file->revisions_claimed;
        while (number % LEDGER_REVISIONS == current % LEDGER_REVISIONS);
        write_revision(file, number, &new.limits);
        carry_over(file, under_ceiling(file, old), under_ceiling(file, new.limits));
    } while (!atomic_compare_exchange_strong(&file->revision, &current, number));
    futex_wake_all(&file->revision);
    return true;
}

bool ledger_revise(struct ledger_file *file, const struct settings *changes)
{
    return revise(file, changes, true);
}

bool ledger_replace(struct ledger_file *file, const struct settings *settings)
{
    return revise(file, settings, false);
}

int ledger_add_device(struct ledger *ledger, const uint8_t uuid[DEVICE_UUID_SIZE], int index,
                      uint64_t total_bytes)
{
    struct ledger_file *file = ledger->file;
    uint64_t key = hash_stored(uuid, DEVICE_UUID_SIZE);
    for (int number = 0; number < LEDGER_DEVICES; number++) {
        struct ledger_device *device = &file->devices[number];
        uint64_t seen = file->device_keys[number];
        /* On a full file system, touching a hole would raise SIGBUS. */
        if (!seen && file_is(ledger->descriptor, ledger->inode) &&
            fallocate(ledger->descriptor, 0, (char *)device - (char *)file, sizeof *device) &&
            errno == ENOSPC)
            return -ENOSPC;
        if (!atomic_compare_exchange_strong(&file->device_keys[number], &(uint64_t){0}, key) &&
            file->device_keys[number] != key)
            continue;
        /* The first to know the index fixes it, so the limit stays with the UUID. */
        atomic_compare_exchange_strong(&device->index, &(int32_t){0}, index < 0 ? 0 : index + 1);
        if (!device->total_bytes) {
            memcpy(device->uuid, uuid, DEVICE_UUID_SIZE);
            device->total_bytes = max_u64(total_bytes, 1);
        }
        return number;
    }
    return -E2BIG;
}

struct ledger_device *ledger_device(struct ledger_file *file, unsigned number)
{
    struct ledger_device *device = &file->devices[number];
    return file->device_keys[number] && device->total_bytes ? device : NULL;
}
