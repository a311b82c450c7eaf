#include "share/compute/activity.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/futex.h"
#include "share/ledger/files.h"

/* A process that is silent for this long has been stopped or killed, and loses its turn. */
#define CURRENT_NS (120 * NS_PER_MS)

void activity_init(struct activity *activity, enum activity_kind kind, const char *folder,
                   const uint8_t uuid[DEVICE_UUID_SIZE])
{
    activity->kind = kind;
    activity->descriptor = activity->slot = -1;
    char *end = activity->path;
    if (!*folder)
        return;
    /* No tenant's folder starts with a dot. */
    end += sprintf(end, "%.*s/%sactivity-1-", PLACE_MAX, folder,
                   kind == ACTIVITY_PUBLIC ? "kerf-" : ".");
    uuid_digits(uuid, end);
}

static int open_file(struct activity *activity, bool create)
{
    if (!file_may_reach(sizeof activity->copy))
        return -EFBIG;
    int file = file_open_shared(activity->path, create, activity->kind == ACTIVITY_PRIVATE,
                                &activity->inode);
    if (file < 0)
        return file;
    /* At the same address as before, since another thread may be about to wait on it. */
    void *bell = mmap(activity->bell, sizeof *activity->bell, PROT_READ,
                      MAP_SHARED | (activity->bell ? MAP_FIXED : 0), file, 0);
    activity->bell = bell == MAP_FAILED ? NULL : bell;
    activity->descriptor = file;
    return 0;
}

static bool still_open(struct activity *activity)
{
    if (file_keep_if_named(activity->descriptor, activity->inode))
        return true;
    activity->descriptor = activity->slot = -1;
    return false;
}

int activity_read(struct activity *activity, bool create)
{
    const ssize_t header = offsetof(struct activity_table, records);
    activity->count = 0;
    if (!*activity->path)
        return 0;
    int error = still_open(activity) ? 0 : open_file(activity, create);
    if (error)
        return error;
    ssize_t length = pread(activity->descriptor, &activity->copy, sizeof activity->copy, 0);
    if (length > header)
        activity->count = (size_t)(length - header) / sizeof(struct activity_record);
    return length < 0 ? -errno : 0;
}

bool activity_is_current(const struct activity_record *record, uint64_t now)
{
    return record->mark == ACTIVITY_MARK && record->state > ACTIVITY_ABSENT &&
           record->state <= ACTIVITY_RUNNING &&
           record->written_at - now + CURRENT_NS < 2 * CURRENT_NS;
}

static void claim_slot(struct activity *activity, uint64_t now)
{
    for (int slot = activity->kind != ACTIVITY_PUBLIC; slot < ACTIVITY_SLOTS; slot++) {
        if ((size_t)slot < activity->count &&
            activity_is_current(&activity->copy.records[slot], now))
            continue;
        if (!file_lock(activity->descriptor, F_OFD_SETLK, F_WRLCK, slot)) {
            activity->slot = slot;
            return;
        }
    }
}

void activity_write(struct activity *activity, const struct activity_record *record, bool ring)
{
    if (!still_open(activity))
        return;
    if (activity->slot < 0 && record->written_at >= activity->next_claim) {
        claim_slot(activity, record->written_at);
        activity->next_claim = record->written_at + CURRENT_NS;
    }
    off_t offset = offsetof(struct activity_table, records) + activity->slot * sizeof *record;
    if (activity->slot < 0 || pwrite(activity->descriptor, record, sizeof *record, offset) < 0)
        return;
    uint32_t tone = (uint32_t)record->written_at;
    if (ring && pwrite(activity->descriptor, &tone, sizeof tone, 0) > 0 && activity->bell)
        futex_wake_all(activity->bell);
}

void activity_read_lead(const struct activity *activity, uint64_t *lead)
{
    if (activity->count)
        *lead = activity->copy.records[0].virtual_time;
}

void activity_write_lead(struct activity *activity, uint64_t lead)
{
    struct activity_record record = {.virtual_time = lead};
    if (still_open(activity) && pwrite(activity->descriptor, &record, sizeof record,
                                       offsetof(struct activity_table, records)) < 0)
        return;
}

void activity_wait(_Atomic uint32_t *bell, uint32_t heard, uint64_t deadline_ns)
{
    uint64_t start = clock_now_ns();
    if (bell)
        futex_wait(bell, heard, deadline_ns);
    /* A bell that never stops, or a truncated file, must not make us spin. */
    clock_sleep_until(min_u64(deadline_ns, start + (bell ? 100 * NS_PER_US : NS_PER_MS)));
}
