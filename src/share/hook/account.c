#include "share/hook/account.h"

#include "share/hook/contexts.h"
#include "share/hook/log.h"
#include "share/hook/pools.h"
#include "share/hook/state.h"

static enum call_kind kind_of(const struct record *record, enum call_kind otherwise)
{
    return record->space >= RECORD_MODULE ? CALL_LOAD : otherwise;
}

/* The driver packs small allocations into shared blocks, and gives larger ones whole blocks. */
static bool is_small(uint64_t bytes)
{
    return bytes <= DRIVER_BLOCK / 2;
}

static uint64_t cost_of(const struct record *record, uint64_t bytes)
{
    if (LIKELY(!tenant_counts_overhead(hook.tenant)))
        return bytes;
    if (!is_small(bytes))
        return size_round_up(bytes, DRIVER_BLOCK);
    /* Which block a pointer falls into is known only afterwards. */
    return record->space == RECORD_POINTER ? 0 : bytes;
}

bool account_make_room(struct device *device, uint64_t bytes)
{
    if (LIKELY(!bytes || tenant_reserve(device->budget, bytes)))
        return true;
    return pools_trim(device) && tenant_reserve(device->budget, bytes);
}

CUresult account_refuse(const struct wrapped *entry, enum call_kind kind, struct device *device,
                        uint64_t bytes)
{
    tenant_count_denial(device->budget);
    log_refusal(entry, kind, device, bytes);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

bool account_resize(struct record *record, uint64_t bytes)
{
    uint64_t cost = cost_of(record, bytes);
    record->bytes = bytes;
    if (cost < record->cost)
        tenant_release(record->device->budget, record->cost - cost);
    else if (!account_make_room(record->device, cost - record->cost))
        return false;
    record->cost = cost;
    return true;
}

CUresult account_reserve(const struct wrapped *entry, struct record *record)
{
    CUresult result = device_current(&record->device);
    if (UNLIKELY(result))
        return result;
    driver.cuCtxGetCurrent(&record->context);
    if (!record->device->context_charged && UNLIKELY(tenant_counts_overhead(hook.tenant)))
        context_charge_late(record->device, record->context);
    if (LIKELY(account_resize(record, record->bytes)))
        return CUDA_SUCCESS;
    return account_refuse(entry, kind_of(record, CALL_ALLOCATE), record->device, record->bytes);
}

CUresult account_confirm(const struct wrapped *entry, struct record *record, CUresult result,
                         uint64_t key)
{
    record->key = record->driver_address = key;
    bool needs_block = record->backing == BACKED_ALONE && !record->cost && record->bytes;
    if (UNLIKELY(result || !key)) {
        record_release(record);
    } else if (UNLIKELY(needs_block) && !record_join_block(record)) {
        driver.cuMemFree_v2(key);
        return account_refuse(entry, CALL_ALLOCATE, record->device, record->bytes);
    } else {
        records_add(record);
    }
    log_allocation(entry, kind_of(record, CALL_ALLOCATE), record->device, record->bytes, result,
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
