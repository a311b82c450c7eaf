/* Any bytes as the records of an activity file, and as the changing parts of a ledger. */
#include <string.h>

#include "base/clock.h"
#include "share/compute/rivals.h"
#include "share/ledger/budget.h"
#include "share/ledger/ledger.h"

static void fill(void *target, size_t room, const uint8_t *data, size_t size)
{
    memset(target, 0, room);
    if (size)
        memcpy(target, data, min_u64(size, room));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct activity activity = {.count = 16};
    static struct ledger_file file;
    struct ledger_device *device = &file.devices[0];
    _Atomic uint64_t owner = 1;
    uint64_t total;

    struct activity_record *records = activity.copy.records;
    fill(records, activity.count * sizeof *records, data, size);
    rivals_survey(&activity, size % 2 ? &activity : NULL, records, records->written_at);

    fill(&file, offsetof(struct ledger_file, members), data, size);
    ledger_fault(&file);
    ledger_owed_ns(&file);
    fill(device, sizeof *device, data, size);
    budget_take(device, 0, MIB, GIB, &total);
    budget_reclaim(device, 0, 1, &owner, 1);
    budget_give(device, 0, MIB);
    budget_held(device, 1);
    fill(&device->timeline, sizeof device->timeline, data, size);
    timeline_mark(&device->timeline, 0, NS_PER_MS, size);
    return 0;
}
