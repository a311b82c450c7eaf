#include "share/hook/account.h"

#include "share/hook/log.h"
#include "share/hook/overhead.h"
#include "share/hook/physical.h"
#include "share/hook/pools.h"
#include "share/hook/rounding.h"
#include "share/hook/state.h"
#include "share/swap/swap.h"

static enum call_kind kind_of(const struct record *record, enum call_kind otherwise)
{
    return record->space >= RECORD_MODULE ? CALL_LOAD : otherwise;
}

/* True where that gave room. */
static bool reclaim(struct device *device)
{
    bool gave_room = physical_review(true);
    gave_room |= swap_reclaim();
    return pools_trim(device) || gave_room;
}

bool account_make_room(struct device *device, uint64_t bytes)
{
    if (LIKELY(!bytes || tenant_reserve(device->budget, bytes)))
        return true;
    return reclaim(device) && tenant_reserve(device->budget, bytes);
}

void account_charge_unseen(int ordinal, int64_t bytes)
{
    struct device *device;
    if (device_get(ordinal, &device))
        return;
    if (bytes < 0) {
        tenant_release(device->budget, (uint64_t)-bytes);
    } else {
        tenant_charge(device->budget, (uint64_t)bytes);
        tenant_note_peak(device->budget);
    }
}

static bool charge(struct record *record)
{
    return LIKELY(record_charge(record)) || (reclaim(record->device) && record_charge(record));
}

CUresult account_refuse(const struct wrapped *entry, enum call_kind kind, struct device *device,
                        uint64_t bytes)
{
    tenant_count_denial(device->budget);
    log_refusal(entry, kind, device, bytes, REFUSED_BY_QUOTA);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

void account_conclude(const struct wrapped *entry, enum call_kind kind, struct device *device,
                      uint64_t bytes, CUresult result, uint64_t key)
{
    if (LIKELY(!result))
        tenant_note_peak(device->budget);
    /* A server's worker knows whether its quota or its device refused, and counts and says it. */
    if (UNLIKELY(result == CUDA_ERROR_OUT_OF_MEMORY) && !hook.is_remote) {
        tenant_count_denial(device->budget);
        log_refusal(entry, kind, device, bytes, REFUSED_BY_DEVICE);
    } else if (UNLIKELY(hook.log_level == LOG_LEVEL_CALLS)) {
        log_allocation(entry, kind, device, bytes, result, key);
    }
}

bool account_resize(struct record *record, uint64_t bytes)
{
    if (record->bytes == bytes)
        return true;
    record_release(record);
    record->backing = BACKED_BY_NOTHING;
    record->bytes = bytes;
    return rounding_needs_address(record) || charge(record);
}

CUresult account_reserve(const struct wrapped *entry, struct record *record)
{
    CUresult result = device_current(&record->device);
    if (UNLIKELY(result))
        return result;
    driver.cuCtxGetCurrent(&record->context);
    const struct device *device = record->device;
    if (UNLIKELY(!(device->knows_primary || device->known_context == record->context) ||
                 device->is_measured != tenant_counts_overhead(hook.tenant)))
        overhead_catch_up(record->device, record->context);
    if (UNLIKELY(hook.virtual_memory.any_shared))
        physical_review(false);
    if (LIKELY(rounding_needs_address(record) || charge(record)))
        return CUDA_SUCCESS;
    return account_refuse(entry, kind_of(record, CALL_ALLOCATE), record->device, record->bytes);
}

CUresult account_confirm(const struct wrapped *entry, struct record *record, CUresult result,
                         uint64_t key)
{
    record->key = record->driver_address = key;
    if (UNLIKELY(result || !key)) {
        record_release(record);
    } else if (record->backing == BACKED_BY_NOTHING && UNLIKELY(!charge(record))) {
        CUstreamCaptureMode mode = captures_relax();
        driver.cuMemFree_v2(key);
        captures_restore(mode);
        return account_refuse(entry, CALL_ALLOCATE, record->device, record->bytes);
    } else {
        records_add(record);
    }
    account_conclude(entry, kind_of(record, CALL_ALLOCATE), record->device, record->bytes, result,
                     key);
    return result;
}

void account_take(enum record_space space, uint64_t key, struct record *record)
{
    if (!records_take(space, key, record))
        *record = (struct record){.space = space, .key = key, .driver_address = key};
}

CUresult account_freed(const struct wrapped *entry, const struct record *record, CUresult result)
{
    if (record->device && result)
        records_add(record);
    else if (record->device)
        record_release(record);
    /* Most modules have no variables, and so no record. */
    if (record->device || record->space < RECORD_MODULE)
        log_free(entry, kind_of(record, CALL_FREE), record->device, record->key, record->bytes,
                 result);
    return result;
}
