/*
 * Virtual memory management. Physical memory is charged from cuMemCreate until its last handle is
 * released and its last mapping is gone. An imported handle is unknown here: its maker pays.
 *
 * The lock is held across the driver's calls, since handles and addresses are soon reused.
 */
#include <stdlib.h>

#include "share/hook/account.h"
#include "share/hook/log.h"
#include "share/hook/state.h"

struct physical {
    CUmemGenericAllocationHandle handle;
    struct device *device;
    uint64_t bytes;
    size_t handles, mappings;
};

struct mapping {
    struct physical *physical; /* NULL for host or imported memory */
    uint64_t bytes;
};

static void lock(void)
{
    pthread_mutex_lock(&hook.virtual_memory.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&hook.virtual_memory.lock);
}

/* A driver may number its handles from 0, which is no key. */
static uint64_t key_of(CUmemGenericAllocationHandle handle)
{
    return handle + 1;
}

static struct physical *physical_of(CUmemGenericAllocationHandle handle)
{
    return map_get(&hook.virtual_memory.by_handle, key_of(handle));
}

static void release_if_unused(const struct wrapped *entry, struct physical *physical)
{
    if (physical->handles || physical->mappings)
        return;
    if (physical_of(physical->handle) == physical)
        map_remove(&hook.virtual_memory.by_handle, key_of(physical->handle));
    tenant_release(physical->device->budget, physical->bytes);
    log_free(entry, CALL_FREE, physical->device, physical->handle, physical->bytes, CUDA_SUCCESS);
    free(physical);
}

/* The value of a released handle may come back for memory that is not ours to count. */
static CUresult not_counted(CUresult result, const CUmemGenericAllocationHandle *handle)
{
    if (result)
        return result;
    lock();
    const struct physical *earlier = physical_of(*handle);
    if (earlier && !earlier->handles)
        map_remove(&hook.virtual_memory.by_handle, key_of(*handle));
    unlock();
    return CUDA_SUCCESS;
}

/* Without host memory for the record, the charge stays until the process ends. */
static void remember(CUmemGenericAllocationHandle handle, struct device *device, uint64_t bytes)
{
    struct physical *physical = malloc(sizeof *physical);
    if (!physical)
        return;
    *physical = (struct physical){handle, device, bytes, .handles = 1};
    lock();
    if (map_put(&hook.virtual_memory.by_handle, key_of(handle), physical))
        free(physical);
    unlock();
}

WRAP(cuMemCreate,
     (CUmemGenericAllocationHandle * handle, size_t bytes, const CUmemAllocationProp *properties,
      unsigned long long flags),
     (handle, bytes, properties, flags))
{
    if (!properties || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return not_counted(next(handle, bytes, properties, flags), handle);
    struct device *device;
    CUresult result = device_get(properties->location.id, &device);
    if (result)
        return result;
    if (!account_make_room(device, bytes))
        return account_refuse(entry, CALL_ALLOCATE, device, bytes);

    result = next(handle, bytes, properties, flags);
    if (result)
        tenant_release(device->budget, bytes);
    else
        remember(*handle, device, bytes);
    log_allocation(entry, CALL_ALLOCATE, device, bytes, result, result ? 0 : *handle);
    return result;
}

WRAP(cuMemImportFromShareableHandle,
     (CUmemGenericAllocationHandle * handle, void *shared, CUmemAllocationHandleType type),
     (handle, shared, type))
{
    return not_counted(next(handle, shared, type), handle);
}

WRAP(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle * handle, void *address),
     (handle, address))
{
    lock();
    CUresult result = next(handle, address);
    struct physical *physical = result ? NULL : physical_of(*handle);
    if (physical)
        physical->handles++;
    unlock();
    return result;
}

WRAP(cuMemRelease, (CUmemGenericAllocationHandle handle), (handle))
{
    lock();
    CUresult result = next(handle);
    struct physical *physical = result ? NULL : physical_of(handle);
    if (physical && physical->handles) {
        physical->handles--;
        release_if_unused(entry, physical);
    }
    unlock();
    return result;
}

WRAP(cuMemMap,
     (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
      unsigned long long flags),
     (address, bytes, offset, handle, flags))
{
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return CUDA_ERROR_OUT_OF_MEMORY;
    lock();
    *mapping = (struct mapping){physical_of(handle), bytes};
    CUresult result = next(address, bytes, offset, handle, flags);
    if (!result && mapping->physical)
        mapping->physical->mappings++;
    if (result || map_put(&hook.virtual_memory.by_address, address, mapping))
        free(mapping);
    unlock();
    return result;
}

/* Returns where the next mapping could start. */
static CUdeviceptr forget_mapping(const struct wrapped *entry, CUdeviceptr address)
{
    struct mapping *mapping = map_remove(&hook.virtual_memory.by_address, address);
    if (!mapping)
        return (address | (DRIVER_BLOCK - 1)) + 1;
    if (mapping->physical) {
        mapping->physical->mappings--;
        release_if_unused(entry, mapping->physical);
    }
    address += max_u64(mapping->bytes, 1);
    free(mapping);
    return address;
}

/* One call may end several mappings. */
WRAP(cuMemUnmap, (CUdeviceptr address, size_t bytes), (address, bytes))
{
    lock();
    CUresult result = next(address, bytes);
    for (CUdeviceptr at = address;
         !result && at - address < bytes && hook.virtual_memory.by_address.count;)
        at = forget_mapping(entry, at);
    unlock();
    return result;
}
