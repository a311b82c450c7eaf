/* Virtual memory of the host. The program has a mirror of each mapping that is open to it. */
#include <sys/mman.h>

#include "remote/calls/layouts.h"
#include "remote/client/mirrors.h"

/* The handle of each such mirror, by its addresses. Under the client's lock. */
static struct spans mirrored;

/* The worker has dropped its halves. */
static CUresult closed(CUresult result, CUdeviceptr start, size_t size)
{
    client_lock();
    for (const struct span *next;
         !result && (next = spans_overlap(&mirrored, start, start + size));) {
        struct span span = *next;
        struct object *mirror = objects_get(&client.objects, span.value);
        if (mirror)
            objects_drop(&client.objects, mirror);
        spans_remove(&mirrored, span.start);
        (void)mmap((void *)span.start, span.end - span.start, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    }
    client_unlock();
    return result;
}

static CUresult open_mapping(struct region range)
{
    client_lock();
    bool is_open = spans_at(&mirrored, range.start);
    client_unlock();
    uint64_t id = 0;
    CUresult result = is_open ? CUDA_SUCCESS : mirrors_open_mapping(range, &id);
    client_lock();
    if (id)
        spans_set(&mirrored, (struct span){range.start, range.start + range.size, .value = id});
    client_unlock();
    if (result)
        closed(CUDA_SUCCESS, range.start, range.size);
    return result;
}

static CUresult open_range(CUdeviceptr start, size_t size)
{
    CUresult result = CUDA_SUCCESS;
    for (CUdeviceptr at = start; !result && at - start < size;) {
        size_t length = 0;
        result = cuMemGetAddressRange_v2(&at, &length, at);
        if (!result)
            result = open_mapping((struct region){at, length});
        at += length;
    }
    return result;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count)
{
    CUresult result = send_cuMemSetAccess(NULL, ptr, size, desc, count);
    int access = result ? -1 : layout_host_access(desc, count);
    return access > 0 ? open_range(ptr, size) : access == 0 ? closed(result, ptr, size) : result;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    return closed(send_cuMemUnmap(NULL, ptr, size), ptr, size);
}
