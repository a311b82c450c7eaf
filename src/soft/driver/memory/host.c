/* Pinned and registered host memory. Nothing is really pinned: kernels run where the pages are. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "soft/driver/graph/capture.h"
#include "soft/driver/memory/allocation.h"

struct host_memory {
    struct allocation allocation;
    struct mapping mapping;
    unsigned flags; /* as cuMemHostGetFlags gives them */
};

static void host_destroy(void *object)
{
    struct host_memory *memory = object;
    allocation_remove(&memory->allocation);
    mapping_remove(&memory->mapping);
    if (memory->allocation.kind == ALLOCATION_PINNED)
        munmap((void *)memory->mapping.address, memory->mapping.size);
    free(memory);
}

static CUresult track(struct context *context, enum allocation_kind kind, void *start, size_t size,
                      unsigned flags, bool read_only)
{
    struct host_memory *memory = malloc(sizeof *memory);
    REQUIRE_MEMORY(memory);
    *memory = (struct host_memory){
        .allocation = {.address = (uintptr_t)start,
                       .size = size,
                       .kind = kind,
                       .device = context->device,
                       .context = context,
                       .on_host = true},
        .mapping = {.address = (uintptr_t)start,
                    .size = kind == ALLOCATION_PINNED ? align_up(size, getpagesize()) : size,
                    .access = {ALL_DEVICES, read_only ? 0 : ALL_DEVICES, 0, true}},
        .flags = flags | CU_MEMHOSTALLOC_DEVICEMAP,
    };
    CUresult result = allocation_add_mapped(&memory->allocation, &memory->mapping);
    if (result == CUDA_SUCCESS)
        context_adopt(context, &memory->allocation.object, host_destroy);
    else
        free(memory);
    return result;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags)
{
    CONTEXT_CALL(context);
    REQUIRE(pp && !(Flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
                              CU_MEMHOSTALLOC_WRITECOMBINED)));
    TRY(capture_forbid_unsafe_call());
    *pp = NULL;
    if (!bytesize)
        return CUDA_SUCCESS;
    TRY(memory_charge(ON_HOST, bytesize));
    void *start = mmap(NULL, bytesize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE_MEMORY(start != MAP_FAILED);
    if (bytesize >= GRANULE)
        madvise(start, bytesize, MADV_HUGEPAGE);
    CUresult result = track(context, ALLOCATION_PINNED, start, bytesize, Flags, false);
    if (result == CUDA_SUCCESS)
        *pp = start;
    else
        munmap(start, bytesize);
    return result;
}

CUresult cuMemAllocHost(void **pp, size_t bytesize)
{
    return cuMemHostAlloc(pp, bytesize, 0);
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned int Flags)
{
    CONTEXT_CALL(context);
    uintptr_t address = (uintptr_t)p, into_page = address % getpagesize();
    REQUIRE(p && bytesize && bytesize <= ALLOCATION_MAX);
    REQUIRE(!(Flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                        CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY)));
    TRY(capture_forbid_unsafe_call());
    const struct allocation *other = allocation_overlapping(address, bytesize);
    REQUIRE_OR(!other || other->kind != ALLOCATION_REGISTERED,
               CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    REQUIRE(!other && !arena_contains(address));

    /* This fails where a page is missing or lacks the permission, as pinning would. */
    bool read_only = Flags & CU_MEMHOSTREGISTER_READ_ONLY;
    void *page = (char *)p - into_page;
    if (madvise(page, bytesize + into_page, read_only ? MADV_POPULATE_READ : MADV_POPULATE_WRITE)) {
        bool kernel_knows_it = madvise(page, 0, MADV_POPULATE_READ) == 0;
        REQUIRE(!kernel_knows_it && msync(page, bytesize + into_page, MS_ASYNC) == 0);
    }
    return track(context, ALLOCATION_REGISTERED, p, bytesize, Flags & CU_MEMHOSTREGISTER_PORTABLE,
                 read_only);
}

static CUresult release(void *start, enum allocation_kind kind, CUresult unknown)
{
    DRIVER_CALL();
    const struct allocation *holder = allocation_holding((uintptr_t)start);
    REQUIRE(!holder || holder->kind == kind);
    REQUIRE_OR(allocation_at((uintptr_t)start, kind), unknown);
    TRY(capture_forbid_unsafe_call());
    /* Any context's copy may use it, and would crash once the pages are gone. */
    TRY(stream_wait_everything());
    struct host_memory *memory = allocation_at((uintptr_t)start, kind);
    REQUIRE_OR(memory, unknown);
    host_destroy(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p)
{
    if (!p && driver_is_ready())
        return CUDA_SUCCESS;
    return release(p, ALLOCATION_PINNED, CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemHostUnregister(void *p)
{
    REQUIRE_READY();
    REQUIRE(p);
    return release(p, ALLOCATION_REGISTERED, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

static struct host_memory *host_memory_holding(const void *pointer)
{
    struct allocation *allocation = allocation_holding((uintptr_t)pointer);
    if (!allocation ||
        (allocation->kind != ALLOCATION_PINNED && allocation->kind != ALLOCATION_REGISTERED))
        return NULL;
    return (struct host_memory *)allocation;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned int Flags)
{
    CONTEXT_CALL(context);
    const struct allocation *allocation = allocation_holding((uintptr_t)p);
    REQUIRE(pdptr && Flags == 0 && allocation && (allocation->on_host || allocation->managed));
    *pdptr = (uintptr_t)p;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetFlags(unsigned int *pFlags, void *p)
{
    CONTEXT_CALL(context);
    const struct host_memory *memory = host_memory_holding(p);
    REQUIRE(pFlags && memory);
    *pFlags = memory->flags;
    return CUDA_SUCCESS;
}
