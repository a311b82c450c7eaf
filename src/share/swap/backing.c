#include "share/swap/backing.h"

#include <stdlib.h>

#include "share/swap/keeper.h"
#include "share/swap/stash.h"

void rights_change(struct rights *rights, const CUmemAccessDesc *changes, size_t count)
{
    for (const CUmemAccessDesc *change = changes; change < changes + count; change++) {
        if (change->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
            (unsigned)change->location.id >= SWAP_DEVICES)
            continue;
        uint64_t bit = UINT64_C(1) << change->location.id;
        rights->readers = (rights->readers & ~bit) | (change->flags ? bit : 0);
        rights->writers = (rights->writers & ~bit) |
                          (change->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? bit : 0);
    }
}

CUresult rights_apply(CUdeviceptr address, uint64_t size, struct rights before, struct rights now)
{
    CUmemAccessDesc changes[SWAP_DEVICES];
    size_t count = 0;
    for (uint64_t left = (before.readers ^ now.readers) | (before.writers ^ now.writers); left;
         left &= left - 1) {
        int device = __builtin_ctzll(left);
        changes[count++] = (CUmemAccessDesc){
            {CU_MEM_LOCATION_TYPE_DEVICE, device},
            now.writers >> device & 1   ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
            : now.readers >> device & 1 ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                        : CU_MEM_ACCESS_FLAGS_PROT_NONE,
        };
    }
    return count ? real.cuMemSetAccess(address, size, changes, count) : CUDA_SUCCESS;
}

struct backing *backing_adopt(struct swap_device *device, uint64_t size,
                              CUmemGenericAllocationHandle handle)
{
    struct backing *backing = malloc(sizeof *backing);
    if (!backing) {
        real.cuMemRelease(handle);
        return NULL;
    }
    *backing = (struct backing){.device = device, .size = size, .handle = handle, .stays = true};
    list_init(&backing->link);
    list_init(&backing->views);
    return backing;
}

CUresult backing_create(struct swap_device *device, uint64_t size,
                        const CUmemAllocationProp *properties, struct backing **backing)
{
    CUmemGenericAllocationHandle handle;
    CUresult result = real.cuMemCreate(&handle, size, properties, 0);
    if (result)
        return result;
    if (!(*backing = backing_adopt(device, size, handle)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*backing)->properties = *properties;
    (*backing)->stays = false;
    pthread_mutex_lock(&swap.lock);
    list_append(&device->here, &(*backing)->link);
    device->resident += size;
    pthread_mutex_unlock(&swap.lock);
    keeper_wake();
    return CUDA_SUCCESS;
}

void backing_pin(struct backing *backing)
{
    if (backing->stays)
        return;
    backing->stays = true;
    list_remove(&backing->link);
    backing->device->resident -= backing->size;
}

/* In this order, the neighbours never find memory that is neither free nor anybody's. */
void backing_free(struct backing *backing)
{
    if (backing->stash) {
        stash_free(backing->stash);
        list_remove(&backing->link);
        backing->device->swapped -= backing->size;
        free(backing);
        return;
    }
    real.cuMemRelease(backing->handle);
    pthread_mutex_lock(&swap.lock);
    backing_pin(backing);
    pthread_mutex_unlock(&swap.lock);
    free(backing);
}

static void unmap_until(struct backing *backing, const struct view *end)
{
    list_for_each (view, &backing->views, struct view, link) {
        if (view == end)
            break;
        real.cuMemUnmap(view->address, view->size);
    }
}

void backing_detach(struct backing *backing)
{
    struct swap_device *device = backing->device;
    unmap_until(backing, NULL);
    real.cuMemRelease(backing->handle);
    list_remove(&backing->link);
    list_append(&device->away, &backing->link);
    device->swapped += backing->size;
    device->resident -= backing->size;
}

CUresult view_map(const struct view *view)
{
    CUresult result =
        real.cuMemMap(view->address, view->size, view->offset, view->backing->handle, 0);
    if (!result &&
        (result = rights_apply(view->address, view->size, (struct rights){0}, view->rights)))
        real.cuMemUnmap(view->address, view->size);
    return result;
}

CUresult backing_attach(struct backing *backing)
{
    struct swap_device *device = backing->device;
    CUmemAllocationProp properties = backing->properties;
    if (backing->wants_export)
        properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUresult result = real.cuMemCreate(&backing->handle, backing->size, &properties, 0);
    if (result)
        return result;
    list_for_each (view, &backing->views, struct view, link) {
        if (!(result = view_map(view)))
            continue;
        unmap_until(backing, view);
        real.cuMemRelease(backing->handle);
        return result;
    }
    backing->properties = properties;
    backing->wants_export = false;
    list_remove(&backing->link);
    list_append(&device->here, &backing->link);
    device->resident += backing->size;
    device->swapped -= backing->size;
    return CUDA_SUCCESS;
}
