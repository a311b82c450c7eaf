/*
 * Mappings of virtual memory, each of which keeps its memory charged. An unmap may wait for the
 * device, so the lock is not held across it. The mappings are taken out before, since their
 * addresses may be mapped again at once.
 */
#include <stdlib.h>

#include "share/hook/physical.h"
#include "share/hook/rounding.h"
#include "share/hook/state.h"

struct mapping {
    struct mapping *next;      /* while it is taken out */
    struct physical *physical; /* NULL for memory that is not counted */
    CUdeviceptr address;
    uint64_t bytes;
};

/* Without host memory for this, the charge stays until the process ends. */
static void put(struct mapping *mapping)
{
    pthread_mutex_lock(&hook.virtual_memory.lock);
    if (map_put(&hook.virtual_memory.by_address, mapping->address, mapping))
        free(mapping);
    pthread_mutex_unlock(&hook.virtual_memory.lock);
}

WRAP(cuMemMap,
     (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
      unsigned long long flags),
     (address, bytes, offset, handle, flags))
{
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *mapping = (struct mapping){NULL, physical_hold(handle), address, bytes};
    CUresult result = next(address, bytes, offset, handle, flags);
    if (result) {
        physical_drop(entry, mapping->physical);
        free(mapping);
    } else {
        put(mapping);
    }
    return result;
}

/* A range that starts in no mapping is the driver's to refuse, and may be of any length. */
static struct mapping *take_out(CUdeviceptr address, size_t bytes)
{
    struct mapping *taken = NULL, *mapping;
    pthread_mutex_lock(&hook.virtual_memory.lock);
    for (CUdeviceptr at = address; at && at - address < bytes; at += max_u64(mapping->bytes, 1)) {
        if (!(mapping = map_remove(&hook.virtual_memory.by_address, at)))
            break;
        mapping->next = taken;
        taken = mapping;
    }
    pthread_mutex_unlock(&hook.virtual_memory.lock);
    return taken;
}

static CUdeviceptr end_of(const struct mapping *taken, CUdeviceptr otherwise)
{
    return taken ? taken->address + max_u64(taken->bytes, 1) : otherwise;
}

static void conclude(const struct wrapped *entry, struct mapping *taken, bool is_unmapped)
{
    for (struct mapping *mapping; (mapping = taken);) {
        taken = mapping->next;
        if (is_unmapped) {
            physical_drop(entry, mapping->physical);
            free(mapping);
        } else {
            put(mapping);
        }
    }
}

/* One call may end several mappings. Where the driver accepts gaps, those beyond go afterwards. */
WRAP(cuMemUnmap, (CUdeviceptr address, size_t bytes), (address, bytes))
{
    struct mapping *taken = take_out(address, bytes);
    CUdeviceptr at = end_of(taken, address);
    CUresult result = next(address, bytes);
    conclude(entry, taken, !result);
    while (!result && at - address < bytes) {
        taken = take_out(at, bytes - (at - address));
        at = end_of(taken, (at | (DRIVER_BLOCK - 1)) + 1);
        conclude(entry, taken, true);
    }
    return result;
}
