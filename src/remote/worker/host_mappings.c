#include "remote/worker/host_mappings.h"

#include <stdlib.h>

#include "base/diag.h"
#include "remote/calls/layouts.h"
#include "remote/worker/footprint.h"
#include "remote/worker/shadows.h"

/* It lasts while the client has its handle or a mapping of it. */
struct host_allocation {
    CUmemGenericAllocationHandle handle;
    uint64_t size;
    /* Its mappings, by their offsets. */
    struct spans mapped;
};

struct host_mapping {
    struct host_allocation *allocation;
    struct region range;
    uint64_t offset;
    bool is_open;
    /* How many calls that would close it are under way. */
    unsigned closers;
    /* The handle of its mirror, or 0. */
    uint64_t mirror;
};

static struct map allocations;
static struct spans mappings;

bool host_mappings_add(CUmemGenericAllocationHandle handle, uint64_t size)
{
    struct host_allocation *allocation = malloc(sizeof *allocation);
    if (!allocation || map_put(&allocations, handle, allocation)) {
        free(allocation);
        return false;
    }
    *allocation = (struct host_allocation){.handle = handle, .size = size};
    footprint_count_shared((int64_t)size);
    return true;
}

bool host_mappings_has(CUmemGenericAllocationHandle handle)
{
    return map_get(&allocations, handle);
}

static void drop_if_unmapped(struct host_allocation *allocation)
{
    if (!allocation || spans_count(&allocation->mapped))
        return;
    map_remove(&allocations, allocation->handle);
    footprint_count_shared(-(int64_t)allocation->size);
    free(allocation);
}

void host_mappings_release(CUmemGenericAllocationHandle handle)
{
    drop_if_unmapped(map_get(&allocations, handle));
}

static void drop_mapping(struct host_mapping *mapping)
{
    struct host_allocation *allocation = mapping->allocation;
    spans_remove(&mappings, mapping->range.start);
    spans_remove(&allocation->mapped, mapping->offset);
    free(mapping);
    driver.cuMemRelease(allocation->handle);
    if (!objects_get_value(&worker.objects, KIND_ALLOCATION, allocation->handle))
        drop_if_unmapped(allocation);
}

/*
 * A mapping keeps a reference. Without it an unmap, which lets other requests pass, could end the
 * allocation, and a new one could get its handle while this table still has it.
 */
static CUresult enlist(struct host_mapping *mapping)
{
    struct spans *mapped = &mapping->allocation->mapped;
    if (spans_insert(mapped, mapping->offset, mapping->range.size, mapping))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = driver.cuMemRetainAllocationHandle(&(CUmemGenericAllocationHandle){0},
                                                         (void *)mapping->range.start);
    if (result)
        spans_remove(mapped, mapping->offset);
    return result;
}

CUresult work_cuMemMap(struct job *job, CUdeviceptr ptr, size_t size, size_t offset,
                       CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct host_allocation *allocation = map_get(&allocations, handle);
    CUresult result = driver.cuMemMap(ptr, size, offset, handle, flags);
    if (result || !allocation)
        return result;
    struct host_mapping *mapping = NULL;
    result = CUDA_ERROR_OUT_OF_MEMORY;
    if (spans_find(&allocation->mapped, offset, size)) {
        /* Two mirrors of one page would not see each other's writes. */
        DIAG_ONCE("on a server, host memory can be mapped at only one address at a time");
        result = CUDA_ERROR_NOT_SUPPORTED;
    } else if ((mapping = malloc(sizeof *mapping)) &&
               !spans_insert(&mappings, ptr, size, mapping)) {
        *mapping = (struct host_mapping){allocation, {ptr, size}, .offset = offset};
        if (!enlist(mapping))
            return CUDA_SUCCESS;
        spans_remove(&mappings, ptr);
    }
    free(mapping);
    driver.cuMemUnmap(ptr, size);
    return result;
}

/* The next one that has a byte of `*rest`, which then starts behind it. */
static struct host_mapping *next_mapping(struct region *rest)
{
    struct host_mapping *mapping =
        rest->size ? spans_find(&mappings, rest->start, rest->size) : NULL;
    uint64_t end = rest->start + rest->size;
    rest->start = mapping ? min_u64(mapping->range.start + mapping->range.size, end) : end;
    rest->size = end - rest->start;
    return mapping;
}

/* Before a call that takes the pages from the host. No mirror is made until it has ended. */
static void close_range(struct region range)
{
    for (struct host_mapping *mapping; (mapping = next_mapping(&range));) {
        mapping->closers++;
        shadows_pause(mapping->mirror, true);
    }
}

static void end_closing(struct region range, CUresult result, bool is_unmapped)
{
    for (struct host_mapping *mapping; (mapping = next_mapping(&range));) {
        struct object *mirror = objects_get(&worker.objects, mapping->mirror);
        mapping->closers -= mapping->closers > 0;
        if (result && !mapping->closers)
            shadows_pause(mapping->mirror, false);
        if (result)
            continue;
        if (mirror)
            objects_drop(&worker.objects, mirror);
        mapping->is_open = false;
        mapping->mirror = 0;
        if (is_unmapped)
            drop_mapping(mapping);
    }
}

CUresult work_cuMemUnmap(struct job *job, CUdeviceptr ptr, size_t size)
{
    close_range((struct region){ptr, size});
    job_pause(job);
    CUresult result = driver.cuMemUnmap(ptr, size);
    job_resume(job);
    end_closing((struct region){ptr, size}, result, true);
    return result;
}

CUresult work_cuMemSetAccess(struct job *job, CUdeviceptr ptr, size_t size,
                             const CUmemAccessDesc *desc, size_t count)
{
    struct region range = {ptr, size};
    int access = layout_host_access(desc, count);
    if (access == CU_MEM_ACCESS_FLAGS_PROT_NONE)
        close_range(range);
    CUresult result = driver.cuMemSetAccess(ptr, size, desc, count);
    if (access == CU_MEM_ACCESS_FLAGS_PROT_NONE)
        end_closing(range, result, false);
    for (struct host_mapping *mapping; !result && access > 0 && (mapping = next_mapping(&range));)
        mapping->is_open = true;
    return result;
}

CUresult work_remote_mirror_mapping(struct job *job, Mirror *mirror, CUdeviceptr address,
                                    uint64_t size)
{
    struct host_mapping *mapping = spans_find(&mappings, address, 1);
    if (!mapping) {
        DIAG_ONCE("on a server, the host cannot be given access to a device's memory");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (!mapping->is_open || mapping->closers || objects_get(&worker.objects, mapping->mirror) ||
        mapping->range.start != address || mapping->range.size != size)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t id = job->created;
    CUresult result = shadows_add_range(job, job_named(job, KIND_MEMORY), mapping->range, true);
    mapping->mirror = result ? 0 : id;
    return result;
}
