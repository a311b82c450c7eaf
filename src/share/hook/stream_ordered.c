/* The stream-ordered allocator's calls. */
#include "share/hook/account.h"
#include "share/hook/graphs.h"
#include "share/hook/pools.h"
#include "share/swap/swap.h"

struct request {
    const struct wrapped *entry;
    CUdeviceptr *address;
    size_t bytes;
    CUmemoryPool named_pool; /* NULL for cuMemAllocAsync */
    CUstream stream;
};

static CUresult ask_driver(const struct request *request)
{
    __typeof__(cuMemAllocAsync) *from_current = request->entry->next;
    __typeof__(cuMemAllocFromPoolAsync) *from_named = request->entry->next;
    if (!request->named_pool)
        return from_current(request->address, request->bytes, request->stream);
    return from_named(request->address, request->bytes, request->named_pool, request->stream);
}

/* A pool that the hook did not see being made is some device's default one, or an error. */
static CUresult device_of_pool(CUmemoryPool handle, CUstream stream, struct device **device)
{
    int count = 0;
    if (handle)
        driver.cuDeviceGetCount(&count);
    for (CUdevice ordinal = 0; ordinal < count; ordinal++) {
        CUmemoryPool its_default;
        if (!driver.cuDeviceGetDefaultMemPool(&its_default, ordinal) && its_default == handle)
            return device_get(ordinal, device);
    }
    return device_of_stream(stream, device);
}

static CUresult find_pool(CUmemoryPool handle, CUstream stream, struct pool **pool)
{
    if (handle && (*pool = pool_find(handle)))
        return CUDA_SUCCESS;
    struct device *device;
    CUresult result = device_of_pool(handle, stream, &device);
    if (result)
        return result;
    /* A driver that names no pool leaves NULL, and the device's graph pool counts for it. */
    if (!handle)
        driver.cuDeviceGetMemPool(&handle, device_ordinal(device));
    *pool = pool_register(handle, device);
    return *pool ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* A pool lets go of memory only once the stream has reached the free. */
static void undo(const struct record *record, CUdeviceptr address, CUstream stream)
{
    CUstreamCaptureMode mode = captures_relax();
    driver.cuMemFreeAsync(address, stream);
    driver.cuStreamSynchronize(stream);
    captures_restore(mode);
    record_release(record);
    pools_trim(record->device);
}

/* A pool can grow by more than was asked. It may fit at a second try, after the trim of the undo.
 */
static CUresult allocate_from(struct pool *pool, const struct request *request, CUstream stream)
{
    struct record record = {.space = RECORD_POINTER,
                            .backing = BACKED_BY_POOL,
                            .bytes = request->bytes,
                            .device = pool_device(pool),
                            .pool = pool};
    struct pool_claim claim;
    for (int tries = 0; tries < 2 && pool_claim(pool, record.bytes, &claim); tries++) {
        CUresult result = ask_driver(request);
        if (result) {
            account_confirm(request->entry, &record, result, 0);
            pools_refresh();
            return result;
        }
        if (pool_settle(&claim))
            return account_confirm(request->entry, &record, result, *request->address);
        undo(&record, *request->address, stream);
        *request->address = 0;
    }
    return account_refuse(request->entry, CALL_ALLOCATE, record.device, record.bytes);
}

static CUresult allocate(const struct request *request)
{
    CUstream stream = entry_stream(request->entry, request->stream);
    struct pool *pool;
    CUresult result = find_pool(request->named_pool, stream, &pool);
    if (result)
        return result;
    struct device *device = pool_device(pool);
    if (!device)
        return ask_driver(request);
    if (!graph_is_capturing(stream))
        return allocate_from(pool, request, stream);

    result = graph_admit_allocation(request->entry, device, request->bytes);
    if (result)
        return result;
    result = ask_driver(request);
    account_conclude(request->entry, CALL_ALLOCATE, device, request->bytes, result,
                     result ? 0 : *request->address);
    return result;
}

WRAP_BOTH(cuMemAllocAsync, _ptsz, (CUdeviceptr * address, size_t bytes, CUstream stream),
          (address, bytes, stream))
{
    return allocate(&(struct request){entry, address, bytes, NULL, stream});
}

WRAP_BOTH(cuMemAllocFromPoolAsync, _ptsz,
          (CUdeviceptr * address, size_t bytes, CUmemoryPool pool, CUstream stream),
          (address, bytes, pool, stream))
{
    if (!pool)
        return next(address, bytes, pool, stream);
    return allocate(&(struct request){entry, address, bytes, pool, stream});
}

/* In a capture this only adds a node: the memory goes back when the graph is launched. */
WRAP_BOTH(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), (address, stream))
{
    struct record record = {.key = address, .driver_address = address};
    if (!graph_is_capturing(entry_stream(entry, stream)))
        account_take(RECORD_POINTER, address, &record);
    return account_freed(entry, &record, next(record.driver_address, stream));
}
