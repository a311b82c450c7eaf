/*
 * The program's own virtual memory. It gets handles of the layer's, which outlive the driver's.
 * Memory that is on the host, imported or for sparse arrays keeps the driver's handles.
 */
#include "share/swap/virtual.h"

#include <stdlib.h>

#include "share/swap/chunk.h"

/* Under the lock. */
static struct backing *find(CUmemGenericAllocationHandle handle)
{
    return handle ? map_get(&swap.handles, handle) : NULL;
}

/* Unlocks. `backing` may be NULL. */
static void unlock_and_collect(struct backing *backing)
{
    bool is_unused = backing && !backing->holds && !backing->users;
    pthread_mutex_unlock(&swap.lock);
    if (is_unused)
        backing_free(backing);
}

/* Keeps one of ours in being while the lock is not held. NULL for any other handle. */
static struct backing *borrow(CUmemGenericAllocationHandle handle, bool pins)
{
    pthread_mutex_lock(&swap.lock);
    struct backing *backing = find(handle);
    if (backing)
        backing->users++;
    if (backing && pins)
        backing_pin(backing);
    pthread_mutex_unlock(&swap.lock);
    return backing;
}

static CUresult give_back(struct backing *backing, CUresult result)
{
    if (backing) {
        pthread_mutex_lock(&swap.lock);
        backing->users--;
        unlock_and_collect(backing);
    }
    return result;
}

/* Under the lock. */
static CUresult hand_out(struct backing *backing, CUmemGenericAllocationHandle *handle)
{
    if (map_put(&swap.handles, (uintptr_t)backing, backing))
        return CUDA_ERROR_OUT_OF_MEMORY;
    backing->holds++;
    *handle = (uintptr_t)backing;
    return CUDA_SUCCESS;
}

static CUresult create(CUmemGenericAllocationHandle *handle, size_t size,
                       const CUmemAllocationProp *properties, unsigned long long flags)
{
    struct swap_device *device;
    struct backing *backing;
    if (!handle || !properties || flags || properties->allocFlags.usage ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        swap_device_get(properties->location.id, &device))
        return real.cuMemCreate(handle, size, properties, flags);
    CUresult result = backing_create(device, size, properties, &backing);
    if (result)
        return result;
    pthread_mutex_lock(&swap.lock);
    result = hand_out(backing, handle);
    unlock_and_collect(backing);
    return result;
}

static CUresult release(CUmemGenericAllocationHandle handle)
{
    pthread_mutex_lock(&swap.lock);
    struct backing *backing = find(handle);
    if (backing && !--backing->holds)
        map_remove(&swap.handles, handle);
    unlock_and_collect(backing);
    return backing ? CUDA_SUCCESS : real.cuMemRelease(handle);
}

/* The program must not learn that a chunk is virtual memory, nor change it. */
static bool touches_chunk(CUdeviceptr address, size_t size)
{
    pthread_mutex_lock(&swap.lock);
    bool touches = spans_find(&swap.chunks, address, size);
    pthread_mutex_unlock(&swap.lock);
    return touches;
}

static CUresult retain(CUmemGenericAllocationHandle *handle, void *address)
{
    if (touches_chunk((uintptr_t)address, 1))
        return CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&swap.lock);
    const struct view *view = handle ? spans_find(&swap.views, (uintptr_t)address, 1) : NULL;
    CUresult result = view ? hand_out(view->backing, handle) : CUDA_SUCCESS;
    pthread_mutex_unlock(&swap.lock);
    return view ? result : real.cuMemRetainAllocationHandle(handle, address);
}

/* Under the lock. Without memory to note it, the mapping lasts, and so must its backing. */
static void enter_view(struct view *view)
{
    if (spans_insert(&swap.views, view->address, view->size, view)) {
        backing_pin(view->backing);
        free(view);
    } else {
        list_append(&view->backing->views, &view->link);
    }
}

static CUresult map(CUdeviceptr address, size_t size, size_t offset,
                    CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct backing *backing = borrow(handle, false);
    if (!backing)
        return real.cuMemMap(address, size, offset, handle, flags);
    struct view *view = malloc(sizeof *view);
    CUresult result = view ? real.cuMemMap(address, size, offset, backing->handle, flags)
                           : CUDA_ERROR_OUT_OF_MEMORY;
    if (result) {
        free(view);
        return give_back(backing, result);
    }
    *view = (struct view){.backing = backing, .address = address, .size = size, .offset = offset};
    pthread_mutex_lock(&swap.lock);
    enter_view(view);
    pthread_mutex_unlock(&swap.lock);
    return CUDA_SUCCESS;
}

/* The views are taken out before the call, since their addresses may be mapped again at once. */
static CUresult unmap(CUdeviceptr address, size_t size)
{
    struct list taken = LIST_EMPTY_INIT(taken);
    if (touches_chunk(address, size))
        return CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&swap.lock);
    for (struct view *view; (view = spans_find(&swap.views, address, size));) {
        spans_remove(&swap.views, view->address);
        list_remove(&view->link);
        list_append(&taken, &view->link);
    }
    pthread_mutex_unlock(&swap.lock);
    CUresult result = real.cuMemUnmap(address, size);
    list_for_each (view, &taken, struct view, link) {
        if (result) {
            pthread_mutex_lock(&swap.lock);
            enter_view(view);
            pthread_mutex_unlock(&swap.lock);
        } else {
            give_back(view->backing, result);
            free(view);
        }
    }
    return result;
}

/* Under the lock. The range's view after `view`, or for NULL its first. */
static struct view *next_view(const struct view *view, CUdeviceptr address, size_t size)
{
    uint64_t done = view ? view->address + view->size - address : 0;
    return done < size ? spans_find(&swap.views, address + done, size - done) : NULL;
}

static CUresult set_access(CUdeviceptr address, size_t size, const CUmemAccessDesc *changes,
                           size_t count)
{
    if (touches_chunk(address, size))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = real.cuMemSetAccess(address, size, changes, count);
    if (result)
        return result;
    bool is_for_devices = true;
    for (size_t i = 0; i < count; i++)
        is_for_devices &= changes[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    pthread_mutex_lock(&swap.lock);
    for (struct view *view = NULL; (view = next_view(view, address, size));) {
        rights_change(&view->rights, changes, count);
        /* The host passes no door. And a view has one set of rights. */
        if (!is_for_devices || view->address < address ||
            view->address + view->size > address + size)
            backing_pin(view->backing);
    }
    pthread_mutex_unlock(&swap.lock);
    return CUDA_SUCCESS;
}

void virtual_pin_range(CUdeviceptr address, size_t size)
{
    pthread_mutex_lock(&swap.lock);
    for (struct view *view = NULL; (view = next_view(view, address, size));)
        backing_pin(view->backing);
    struct chunk *chunk = spans_find(&swap.chunks, address, 1);
    if (chunk)
        chunk_pin(chunk);
    pthread_mutex_unlock(&swap.lock);
}

static CUresult get_access(unsigned long long *flags, const CUmemLocation *location,
                           CUdeviceptr address)
{
    return touches_chunk(address, 1) ? CUDA_ERROR_INVALID_VALUE
                                     : real.cuMemGetAccess(flags, location, address);
}

static CUresult get_properties(CUmemAllocationProp *properties, CUmemGenericAllocationHandle handle)
{
    struct backing *backing = borrow(handle, false);
    return give_back(backing, real.cuMemGetAllocationPropertiesFromHandle(
                                  properties, backing ? backing->handle : handle));
}

static CUresult export_handle(void *shared, CUmemGenericAllocationHandle handle,
                              CUmemAllocationHandleType type, unsigned long long flags)
{
    struct backing *backing = borrow(handle, false);
    CUresult result =
        real.cuMemExportToShareableHandle(shared, backing ? backing->handle : handle, type, flags);
    if (backing && !result) {
        pthread_mutex_lock(&swap.lock);
        backing_pin(backing);
        pthread_mutex_unlock(&swap.lock);
    }
    return give_back(backing, result);
}

static CUresult export_range(void *handle, CUdeviceptr address, size_t size,
                             CUmemRangeHandleType type, unsigned long long flags)
{
    CUresult result = real.cuMemGetHandleForAddressRange(handle, address, size, type, flags);
    if (!result)
        virtual_pin_range(address, size);
    return result;
}

static CUresult bind_memory(CUmemGenericAllocationHandle group, size_t at,
                            CUmemGenericAllocationHandle handle, size_t offset, size_t size,
                            unsigned long long flags)
{
    struct backing *backing = borrow(handle, true);
    return give_back(backing, real.cuMulticastBindMem(group, at, backing ? backing->handle : handle,
                                                      offset, size, flags));
}

static CUresult bind_range(CUmemGenericAllocationHandle group, size_t at, CUdeviceptr address,
                           size_t size, unsigned long long flags)
{
    CUresult result = real.cuMulticastBindAddr(group, at, address, size, flags);
    if (!result)
        virtual_pin_range(address, size);
    return result;
}

const struct service virtual_services[] = {
    SERVES(cuMemCreate, create),
    SERVES(cuMemRelease, release),
    SERVES(cuMemRetainAllocationHandle, retain),
    SERVES(cuMemMap, map),
    SERVES(cuMemUnmap, unmap),
    SERVES(cuMemSetAccess, set_access),
    SERVES(cuMemGetAccess, get_access),
    SERVES(cuMemGetAllocationPropertiesFromHandle, get_properties),
    SERVES(cuMemExportToShareableHandle, export_handle),
    SERVES(cuMemGetHandleForAddressRange, export_range),
    SERVES(cuMulticastBindMem, bind_memory),
    SERVES(cuMulticastBindAddr, bind_range),
    {0},
};
