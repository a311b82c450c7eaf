#include "soft/driver/memory/physical.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "soft/driver/memory/plain.h"
#include "soft/driver/memory/share_file.h"

void physical_collect(struct physical *physical)
{
    if (!physical->holds)
        object_withdraw(&physical->object);
    if (physical->holds || physical->mappings)
        return;
    if (physical->backing) {
        arena_clear(physical->backing->address, physical->size);
        arena_give(physical->backing);
    } else if (physical->fd >= 0) {
        close(physical->fd);
    }
    if (physical->charged)
        memory_credit(physical->device, physical->size);
    object_delete(physical);
}

static CUresult find(CUmemGenericAllocationHandle handle, struct physical **physical)
{
    *physical = object_find((void *)handle, OBJECT_PHYSICAL);
    return *physical ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult check_properties(const CUmemAllocationProp *properties, CUdevice *device)
{
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    REQUIRE(properties->location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
    REQUIRE(properties->location.type != CU_MEM_LOCATION_TYPE_HOST ||
            !properties->requestedHandleTypes);
    if (properties->allocFlags.usage)
        return unsupported("memory for sparse arrays or for decompression");
    if (properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return unsupported("sharing memory other than by a file descriptor");
    return location_device(&properties->location, device);
}

static CUresult spoil_file(const struct physical *physical)
{
    void *bytes = mmap(NULL, physical->size, PROT_READ | PROT_WRITE, MAP_SHARED, physical->fd, 0);
    REQUIRE_MEMORY(bytes != MAP_FAILED);
    arena_spoil((uintptr_t)bytes, physical->size);
    munmap(bytes, physical->size);
    return CUDA_SUCCESS;
}

static CUresult back(struct physical *physical)
{
    TRY(memory_charge_or_reclaim(physical->device, physical->size));
    physical->charged = true;
    if (physical->properties.requestedHandleTypes) {
        TRY(share_file_create(SHARE_MEMORY, physical->device, physical->size, &physical->fd));
        return driver.hardware.strict ? spoil_file(physical) : CUDA_SUCCESS;
    }
    physical->backing = arena_take(physical->size, GRANULE);
    REQUIRE_MEMORY(physical->backing);
    arena_spoil(physical->backing->address, physical->size);
    physical->fd = arena_file();
    physical->offset = arena_file_offset(physical->backing->address);
    return CUDA_SUCCESS;
}

/* Of new memory, or where `imported_fd` is not negative, of that file's. */
static CUresult create(const CUmemAllocationProp *properties, uint64_t size, int imported_fd,
                       CUmemGenericAllocationHandle *handle)
{
    CUdevice device;
    TRY(check_properties(properties, &device));
    REQUIRE(handle && size && size % GRANULE == 0);
    struct physical *physical = object_new(sizeof *physical, OBJECT_PHYSICAL);
    REQUIRE_MEMORY(physical);
    physical->properties = *properties;
    /* Asking for compression is a wish, and reading the properties back tells if it was granted. */
    physical->properties.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_NONE;
    physical->device = device;
    physical->size = size;
    physical->fd = imported_fd < 0 ? -1 : fcntl(imported_fd, F_DUPFD_CLOEXEC, 0);
    CUresult result = imported_fd < 0 ? back(physical) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS && physical->fd < 0)
        result = CUDA_ERROR_OPERATING_SYSTEM;
    physical->holds = result == CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        *handle = (uintptr_t)physical;
    physical_collect(physical);
    return result;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    DRIVER_CALL();
    REQUIRE(flags == 0);
    return create(prop, size, -1, handle);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    DRIVER_CALL();
    struct physical *physical;
    TRY(find(handle, &physical));
    physical->holds--;
    physical_collect(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    DRIVER_CALL();
    REQUIRE(granularity && prop && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    *granularity = GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *prop,
                                                CUmemGenericAllocationHandle handle)
{
    DRIVER_CALL();
    struct physical *physical;
    REQUIRE(prop);
    TRY(find(handle, &physical));
    *prop = physical->properties;
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags)
{
    DRIVER_CALL();
    struct physical *physical;
    TRY(find(handle, &physical));
    REQUIRE(shareableHandle && !flags && handleType &&
            handleType == physical->properties.requestedHandleTypes);
    int fd = fcntl(physical->fd, F_DUPFD_CLOEXEC, 0);
    REQUIRE_OR(fd >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    *(int *)shareableHandle = fd;
    return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType)
{
    DRIVER_CALL();
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes = shHandleType};
    uint64_t size;
    int fd = (int)(intptr_t)osHandle;
    if (shHandleType == CU_MEM_HANDLE_TYPE_FABRIC)
        return unsupported("sharing memory other than by a file descriptor");
    REQUIRE(shHandleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    TRY(share_file_read(fd, SHARE_MEMORY, &properties.location, &size));
    return create(&properties, size, fd, handle);
}
