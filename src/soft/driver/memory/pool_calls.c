/* The calls that make, choose and tune pools. */
#include <fcntl.h>
#include <sys/stat.h>

#include "soft/driver/graph/capture.h"
#include "soft/driver/graph/memory.h"
#include "soft/driver/memory/ipc.h"
#include "soft/driver/memory/pool.h"
#include "soft/driver/memory/share_file.h"

struct choice {
    struct pool *standard, *chosen;
};

/* Pinned and managed. Each has one for no place, for the host, its NUMA node, and each device. */
static struct choice choices[2][3 + HARDWARE_DEVICES_MAX];

static CUresult find(CUmemoryPool handle, struct pool **pool)
{
    *pool = object_find(handle, OBJECT_POOL);
    return *pool ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult find_choice(const CUmemLocation *location, CUmemAllocationType type,
                            struct choice **choice)
{
    CUdevice device;
    TRY(pool_location(location, type, &device));
    size_t place = device != ON_HOST ? 3 + device
                                     : (location->type != CU_MEM_LOCATION_TYPE_NONE) +
                                           (location->type == CU_MEM_LOCATION_TYPE_HOST_NUMA);
    *choice = &choices[type == CU_MEM_ALLOCATION_TYPE_MANAGED][place];
    return CUDA_SUCCESS;
}

static CUresult choice_for(const struct pool *pool, struct choice **choice)
{
    return find_choice(&pool->properties.location, pool->properties.allocType, choice);
}

static CUresult pool_at(const CUmemLocation *location, CUmemAllocationType type, bool standard,
                        struct pool **pool)
{
    struct choice *choice;
    TRY(find_choice(location, type, &choice));
    if (!choice->standard)
        TRY(pool_create(&(CUmemPoolProps){.allocType = type, .location = *location},
                        &choice->standard));
    *pool = standard || !choice->chosen ? choice->standard : choice->chosen;
    return CUDA_SUCCESS;
}

static CUresult get_pool(CUmemoryPool *handle, const CUmemLocation *location,
                         CUmemAllocationType type, bool standard)
{
    DRIVER_CALL();
    struct pool *pool;
    REQUIRE(handle);
    TRY(pool_at(location, type, standard, &pool));
    *handle = (CUmemoryPool)pool;
    return CUDA_SUCCESS;
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool_out, CUmemLocation *location,
                                CUmemAllocationType type)
{
    return get_pool(pool_out, location, type, true);
}

CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    return get_pool(pool, location, type, false);
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    DRIVER_CALL();
    struct pool *found;
    struct choice *choice, *own;
    TRY(find_choice(location, type, &choice));
    TRY(find(pool, &found));
    TRY(choice_for(found, &own));
    REQUIRE(own == choice && !found->imported);
    choice->chosen = found;
    return CUDA_SUCCESS;
}

#define AT_DEVICE(device)                                                                          \
    &(CUmemLocation)                                                                               \
    {                                                                                              \
        CU_MEM_LOCATION_TYPE_DEVICE, device                                                        \
    }

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev)
{
    return cuMemGetDefaultMemPool(pool_out, AT_DEVICE(dev), CU_MEM_ALLOCATION_TYPE_PINNED);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev)
{
    return cuMemGetMemPool(pool, AT_DEVICE(dev), CU_MEM_ALLOCATION_TYPE_PINNED);
}

CUresult cuDeviceSetMemPool(CUdevice dev, CUmemoryPool pool)
{
    return cuMemSetMemPool(AT_DEVICE(dev), CU_MEM_ALLOCATION_TYPE_PINNED, pool);
}

/* Takes the descriptor, which may be negative. The pool goes if this fails. */
static CUresult attach_file(struct pool *pool, int fd)
{
    struct stat status;
    pool->fd = fd;
    if (fstat(fd, &status) == 0) {
        pool->shared_id = status.st_ino;
        return CUDA_SUCCESS;
    }
    object_withdraw(&pool->object);
    pool_trim_all(false);
    return CUDA_ERROR_OPERATING_SYSTEM;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    DRIVER_CALL();
    struct pool *created;
    REQUIRE(pool && poolProps);
    REQUIRE(!poolProps->handleTypes || (poolProps->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
                                        poolProps->location.type != CU_MEM_LOCATION_TYPE_HOST));
    if (poolProps->handleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return unsupported("sharing a pool other than by a file descriptor");
    if (poolProps->usage & CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS)
        return unsupported("a pool for decompression");
    TRY(pool_create(poolProps, &created));
    if (poolProps->handleTypes) {
        int fd;
        share_file_create(SHARE_POOL, created->store->device, 0, &fd);
        TRY(attach_file(created, fd));
    }
    *pool = (CUmemoryPool)created;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    DRIVER_CALL();
    struct pool *found;
    TRY(find(pool, &found));
    struct choice *choice;
    TRY(choice_for(found, &choice));
    REQUIRE(found != choice->standard);
    if (found == choice->chosen)
        choice->chosen = NULL;
    object_withdraw(&found->object);
    found->may_shrink = true;
    pool_trim_all(false);
    return CUDA_SUCCESS;
}

static CUresult allocate(struct pool *pool, size_t size, struct stream *stream,
                         CUdeviceptr *address)
{
    REQUIRE(address && !pool->imported);
    *address = 0;
    if (!size)
        return CUDA_SUCCESS;
    if (stream->capture)
        return graph_memory_capture_allocation(stream, &pool->properties, size, address);
    TRY(stream_order(stream));
    return pool_allocate(pool, size, stream, address);
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    STREAM_CALL(stream, hStream);
    struct pool *pool;
    TRY(pool_at(AT_DEVICE(stream->context->device), CU_MEM_ALLOCATION_TYPE_PINNED, false, &pool));
    return allocate(pool, bytesize, stream, dptr);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream)
{
    STREAM_CALL(stream, hStream);
    struct pool *found;
    TRY(find(pool, &found));
    return allocate(found, bytesize, stream, dptr);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t minBytesToKeep)
{
    DRIVER_CALL();
    struct pool *found;
    TRY(find(pool, &found));
    pool_trim(found, minBytesToKeep);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    DRIVER_CALL();
    struct pool *found;
    TRY(find(pool, &found));
    TRY(capture_forbid_unsafe_call());
    const cuuint64_t sizes[] = {
        [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = found->release_threshold,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = found->store->reserved,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = found->reserved_high,
        [CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = found->used,
        [CU_MEMPOOL_ATTR_USED_MEM_HIGH] = found->used_high,
    };
    REQUIRE(value && attr > 0 && attr < ARRAY_SIZE(sizes));
    if (attr < ARRAY_SIZE(found->reuse))
        *(int *)value = found->reuse[attr];
    else
        *(cuuint64_t *)value = sizes[attr];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value)
{
    DRIVER_CALL();
    struct pool *found;
    TRY(find(pool, &found));
    REQUIRE(value && attr > 0);
    if (attr < ARRAY_SIZE(found->reuse)) {
        found->reuse[attr] = *(int *)value != 0;
    } else if (attr == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
        found->release_threshold = *(cuuint64_t *)value;
        found->may_shrink = true;
    } else if (attr == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) {
        REQUIRE(*(cuuint64_t *)value == 0);
        found->reserved_high = found->store->reserved;
    } else {
        REQUIRE(attr == CU_MEMPOOL_ATTR_USED_MEM_HIGH && *(cuuint64_t *)value == 0);
        found->used_high = found->used;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *map, size_t count)
{
    DRIVER_CALL();
    struct pool *found;
    TRY(find(pool, &found));
    struct access access = found->store->access;
    TRY(access_apply(&access, map, count));
    REQUIRE_OR(access_flags(&access, found->store->device) == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
               CUDA_ERROR_INVALID_DEVICE);
    found->store->access = access;
    return found->imported ? ipc_update_access(found) : store_update_access(found->store);
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool memPool, CUmemLocation *location)
{
    DRIVER_CALL();
    struct pool *pool;
    CUdevice device;
    REQUIRE(flags);
    TRY(find(memPool, &pool));
    TRY(location_device(location, &device));
    *flags = access_flags(&pool->store->access, device);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolExportToShareableHandle(void *handle_out, CUmemoryPool pool,
                                          CUmemAllocationHandleType handleType,
                                          unsigned long long flags)
{
    DRIVER_CALL();
    struct pool *found;
    TRY(find(pool, &found));
    REQUIRE(handle_out && !flags && handleType && handleType == found->properties.handleTypes);
    int fd = fcntl(found->fd, F_DUPFD_CLOEXEC, 0);
    REQUIRE_OR(fd >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    *(int *)handle_out = fd;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool_out, void *handle,
                                            CUmemAllocationHandleType handleType,
                                            unsigned long long flags)
{
    DRIVER_CALL();
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .handleTypes = handleType};
    struct pool *pool;
    uint64_t size;
    REQUIRE(pool_out && !flags && handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    TRY(share_file_read((int)(intptr_t)handle, SHARE_POOL, &properties.location, &size));
    TRY(pool_create(&properties, &pool));
    TRY(attach_file(pool, fcntl((int)(intptr_t)handle, F_DUPFD_CLOEXEC, 0)));
    pool->imported = true;
    *pool_out = (CUmemoryPool)pool;
    return CUDA_SUCCESS;
}
