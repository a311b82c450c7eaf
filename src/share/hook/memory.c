/* Plain, managed and pitched memory. */
#include "base/diag.h"
#include "share/hook/account.h"
#include "share/hook/pools.h"
#include "share/hook/state.h"

#define EXPECTED_PITCH_UNIT 512

/* A small allocation is refused only after the driver has made it, and then leaves no address. */
static CUresult confirm(const struct wrapped *entry, struct record *record, CUresult result,
                        CUdeviceptr *address)
{
    CUresult outcome = account_confirm(entry, record, result, result ? 0 : *address);
    if (UNLIKELY(outcome && !result))
        *address = 0;
    return outcome;
}

WRAP(cuMemAlloc_v2, (CUdeviceptr * address, size_t bytes), (address, bytes))
{
    struct record record = {.space = RECORD_POINTER, .bytes = bytes};
    CUresult result = account_reserve(entry, &record);
    if (result)
        return result;
    result = next(address, bytes);
    return confirm(entry, &record, result, address);
}

/* Managed memory may move, so it is charged in full to the device that is current. */
WRAP(cuMemAllocManaged, (CUdeviceptr * address, size_t bytes, unsigned flags),
     (address, bytes, flags))
{
    struct record record = {.space = RECORD_POINTER, .bytes = bytes};
    CUresult result = account_reserve(entry, &record);
    if (result)
        return result;
    result = next(address, bytes, flags);
    return confirm(entry, &record, result, address);
}

WRAP(cuMemAllocPitch_v2,
     (CUdeviceptr * address, size_t *pitch, size_t width, size_t height, unsigned element_bytes),
     (address, pitch, width, height, element_bytes))
{
    uint64_t expected = size_multiply(size_round_up(width, EXPECTED_PITCH_UNIT), height);
    struct record record = {.space = RECORD_POINTER, .bytes = expected};
    CUresult result = account_reserve(entry, &record);
    if (result)
        return result;
    result = next(address, pitch, width, height, element_bytes);
    if (!result && !account_resize(&record, size_multiply(*pitch, height))) {
        driver.cuMemFree_v2(*address);
        *address = 0;
        return account_refuse(entry, CALL_ALLOCATE, record.device, record.bytes);
    }
    return confirm(entry, &record, result, address);
}

WRAP(cuMemFree_v2, (CUdeviceptr address), (address))
{
    struct record record;
    account_take(RECORD_POINTER, address, &record);
    CUresult result = account_freed(entry, &record, next(record.driver_address));
    if (UNLIKELY(record.backing == BACKED_BY_POOL))
        pools_refresh();
    return result;
}

/* The calls from before CUDA 3.2 have 32-bit sizes. They are not counted, so a quota bars them. */
static CUresult bar_under_quota(void)
{
    struct device *device;
    CUresult result = device_current(&device);
    if (result || tenant_memory_limit(device->budget) == UNLIMITED)
        return result;
    DIAG_ONCE("the 32-bit allocators from before CUDA 3.2 cannot be used under a memory quota; "
              "call the _v2 ones, such as cuMemAlloc_v2");
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define WRAP_BARRED(name, parameters, arguments)                                                   \
    WRAP(name, parameters, arguments)                                                              \
    {                                                                                              \
        CUresult result = bar_under_quota();                                                       \
        return result ? result : next arguments;                                                   \
    }

WRAP_BARRED(cuMemAlloc, (CUdeviceptr_v1 * address, unsigned bytes), (address, bytes))
WRAP_BARRED(cuMemAllocPitch,
            (CUdeviceptr_v1 * address, unsigned *pitch, unsigned width, unsigned height,
             unsigned element_bytes),
            (address, pitch, width, height, element_bytes))
WRAP_BARRED(cuArrayCreate, (CUarray * array, const CUDA_ARRAY_DESCRIPTOR_v1 *shape), (array, shape))
WRAP_BARRED(cuArray3DCreate, (CUarray * array, const CUDA_ARRAY3D_DESCRIPTOR_v1 *shape),
            (array, shape))
