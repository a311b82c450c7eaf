#include "remote/client/host_memory.h"

#include <sys/mman.h>

#include "remote/client/call.h"
#include "remote/client/callbacks.h"
#include "remote/client/mirrors.h"
#include "remote/client/space.h"
#include "remote/client/transfers.h"

#define ALLOC_FLAGS                                                                                \
    (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED)
#define REGISTER_FLAGS                                                                             \
    (CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_READ_ONLY)

/* Bounds that only widen, for pinned and for registered memory, which lie far apart. */
static struct {
    _Atomic uint64_t start, end;
} bounds[2];

bool host_memory_may_hold(uint64_t address)
{
    return (address >= bounds[0].start && address < bounds[0].end) ||
           (address >= bounds[1].start && address < bounds[1].end);
}

bool host_memory_find(uint64_t address, struct object *memory)
{
    client_lock();
    const struct object *found = objects_memory_at(&client.objects, address);
    bool is_host = found && memory_is_host(found);
    if (is_host)
        *memory = *found;
    client_unlock();
    return is_host;
}

/* With the client locked. */
static CUresult add(enum memory_type type, uint64_t start, uint64_t size, unsigned flags)
{
    const struct object *context = objects_get(&client.objects, this_thread.current);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    struct object model = objects_memory_model(&client.objects, type, context->id, start, size);
    model.server = context->server;
    struct object *memory = objects_add_memory(&client.objects, &model);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memory->flags = flags;
    memory->device = context->device;
    size_t row = type == MEMORY_REGISTERED;
    bounds[row].start = bounds[row].end ? min_u64(bounds[row].start, start) : start;
    bounds[row].end = max_u64(bounds[row].end, start + size);
    return CUDA_SUCCESS;
}

/* Mapped afresh, so that the kernel counts it as promised memory and may refuse. */
static bool map_pinned(uint64_t start, size_t size)
{
    return mmap((void *)start, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags)
{
    CLIENT_REQUIRE(pp && !(Flags & ~ALLOC_FLAGS));
    CUresult result = cuCtxGetDevice(&(CUdevice){0});
    *pp = NULL;
    if (result || !bytesize)
        return result;
    client_lock();
    uint64_t start = space_take(bytesize);
    result = start && map_pinned(start, bytesize) ? add(MEMORY_PINNED, start, bytesize, Flags)
                                                  : CUDA_ERROR_OUT_OF_MEMORY;
    if (result && start)
        space_give(start, false);
    client_unlock();
    if (!result)
        *pp = (void *)start;
    return result;
}

CUresult cuMemAllocHost_v2(void **pp, size_t bytesize)
{
    return cuMemHostAlloc(pp, bytesize, 0);
}

CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned int Flags)
{
    uint64_t start = (uint64_t)p, skew = start % SPACE_PAGE;
    CLIENT_REQUIRE(p && bytesize && bytesize <= INT64_MAX &&
                   !(Flags & ~(REGISTER_FLAGS | CU_MEMHOSTREGISTER_IOMEMORY)));
    if (Flags & CU_MEMHOSTREGISTER_IOMEMORY)
        return api_unsupported("registering I/O memory, on a server");
    client_lock();
    const struct object *other = objects_overlapping(&client.objects, start, bytesize);
    CUresult result;
    if (other && other->type == MEMORY_REGISTERED)
        result = CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    else if (other || space_is_claimed(start) || msync((char *)p - skew, bytesize + skew, MS_ASYNC))
        result = CUDA_ERROR_INVALID_VALUE;
    else
        result = add(MEMORY_REGISTERED, start, bytesize, Flags);
    client_unlock();
    return result;
}

/* Like a local driver's, this waits for whatever may still use the memory. */
static CUresult release(const struct object *memory)
{
    CUresult result = transfers_wait((struct region){memory->start, memory->size});
    client_lock();
    struct object *object = objects_get(&client.objects, memory->id);
    int mirrored_on = object ? mirrors_server_of(object, memory->server) : SERVER_ANY;
    client_unlock();
    if (!result && (mirrored_on != SERVER_ANY || callbacks_pending()))
        result = send_cuCtxSynchronize(&(struct route){.server = mirrored_on});
    mirrors_leave_host(memory->start);
    client_lock();
    if ((object = objects_get(&client.objects, memory->id)))
        objects_drop(&client.objects, object);
    client_unlock();
    return result;
}

CUresult cuMemFreeHost(void *p)
{
    struct object memory;
    if (!p)
        return client.state;
    CLIENT_REQUIRE(host_memory_find((uint64_t)p, &memory) && memory.type == MEMORY_PINNED &&
                   memory.start == (uint64_t)p);
    return release(&memory);
}

CUresult cuMemHostUnregister(void *p)
{
    struct object memory;
    CLIENT_REQUIRE(p);
    if (!host_memory_find((uint64_t)p, &memory))
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    return memory.type == MEMORY_REGISTERED && memory.start == (uint64_t)p
               ? release(&memory)
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostGetFlags(unsigned int *pFlags, void *p)
{
    struct object memory;
    CLIENT_REQUIRE(pFlags && host_memory_find((uint64_t)p, &memory));
    /* With unified addressing, all pinned memory is mapped. */
    *pFlags = (memory.flags & ALLOC_FLAGS) | CU_MEMHOSTALLOC_DEVICEMAP;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *pdptr, void *p, unsigned int Flags)
{
    CLIENT_REQUIRE(pdptr && !Flags);
    CUdevice device;
    CUdeviceptr address = (CUdeviceptr)p;
    CUresult result = cuCtxGetDevice(&device);
    if (result)
        return result;
    client_lock();
    const struct object *memory = objects_memory_at(&client.objects, address);
    bool is_managed = memory && memory_is_mirrored(memory);
    client_unlock();
    if (!is_managed)
        result = mirrors_reach_host(client.devices[device].server, &address);
    if (!result)
        *pdptr = address;
    return result;
}

/* Managed memory may share its first and last page, and must read as zero when it comes back. */
static void clear_managed(uint64_t start, uint64_t end)
{
    uint64_t first = min_u64(align_up(start, SPACE_PAGE), end);
    uint64_t last = max_u64(end - end % SPACE_PAGE, first);
    if (mprotect((void *)(start - start % SPACE_PAGE), end - start + start % SPACE_PAGE,
                 PROT_READ | PROT_WRITE))
        return;
    memset((void *)start, 0, first - start);
    memset((void *)last, 0, end - last);
    madvise((void *)first, last - first, MADV_DONTNEED);
}

void host_memory_finalize(struct object *memory)
{
    if (memory_is_host(memory))
        transfers_cancel((struct region){memory->start, memory->size});
    if (memory->type == MEMORY_PINNED)
        space_give(memory->start, memory->flags & HOST_MEMORY_STRANDED);
    if (memory->type == MEMORY_MANAGED || memory->type == MEMORY_MANAGED_GLOBAL)
        clear_managed(memory->start, memory->start + memory->size);
}
