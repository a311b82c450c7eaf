#include "soft/driver/memory/ipc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "soft/driver/memory/curtain.h"
#include "soft/driver/memory/ipc_table.h"
#include "soft/driver/memory/pool.h"

struct import {
    struct allocation allocation;
    struct mapping mapping;
    struct heap_block *addresses;
    struct list link;
    char handle[CU_IPC_HANDLE_SIZE];
    unsigned openings;
    /* What it was imported into, or NULL. The handle may have ended, or name another pool. */
    CUmemoryPool pool;
    uint64_t pool_id;
};

static struct list imports = LIST_EMPTY_INIT(imports);

static CUresult export_allocation(struct allocation *allocation, void *handle)
{
    if (!allocation->export) {
        struct ipc_record *record;
        TRY(ipc_offer(IPC_MEMORY, &record));
        record->device_index = driver.device_index[allocation->device];
        record->offset = arena_file_offset(allocation->address);
        record->size = allocation->size;
        record->pool_id = pool_of(allocation) ? pool_of(allocation)->shared_id : 0;
        allocation->export = record;
    }
    ipc_write_handle(allocation->export, handle);
    return CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    CONTEXT_CALL(context);
    struct allocation *allocation = allocation_holding(dptr);
    REQUIRE(pHandle && allocation && allocation->kind == ALLOCATION_PLAIN && !allocation->managed);
    return export_allocation(allocation, pHandle->reserved);
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *shareData_out, CUdeviceptr ptr)
{
    DRIVER_CALL();
    const struct import *import = allocation_at(ptr, ALLOCATION_IMPORTED);
    if (shareData_out && import && import->pool) {
        memcpy(shareData_out->reserved, import->handle, sizeof import->handle);
        return CUDA_SUCCESS;
    }
    struct allocation *allocation = allocation_at(ptr, ALLOCATION_POOLED);
    REQUIRE(shareData_out && allocation && pool_of(allocation)->properties.handleTypes);
    return export_allocation(allocation, shareData_out->reserved);
}

static void give_back_addresses(struct import *import)
{
    arena_restore(import->addresses->address, import->addresses->size);
    arena_give(import->addresses);
}

/* From now on calls do not find it, though queued work can still reach it. */
static void withdraw(struct import *import)
{
    allocation_remove(&import->allocation);
    list_remove(&import->link);
}

static void unmap(struct import *import)
{
    mapping_remove(&import->mapping);
    give_back_addresses(import);
    free(import);
}

static void import_destroy(void *import)
{
    withdraw(import);
    unmap(import);
}

static CUresult map(struct import *import, const struct ipc_record *record, int fd,
                    const struct access *access)
{
    struct stat status;
    REQUIRE_OR(fstat(fd, &status) == 0 && record->size &&
                   record->size <= (uint64_t)status.st_size &&
                   record->offset <= status.st_size - record->size,
               CUDA_ERROR_INVALID_HANDLE);
    uint64_t into_page = record->offset % getpagesize();
    uint64_t size = align_up(into_page + record->size, getpagesize());
    import->addresses = arena_take(align_up(size, GRANULE), GRANULE);
    REQUIRE_MEMORY(import->addresses);

    uint64_t start = import->addresses->address;
    import->mapping = (struct mapping){.address = start, .size = size, .access = *access};
    import->allocation.address = start + into_page;
    import->allocation.size = record->size;
    if (arena_overlay(start, size, fd, record->offset - into_page) &&
        allocation_add_mapped(&import->allocation, &import->mapping) == CUDA_SUCCESS) {
        curtain_set(start, size, access->host);
        return CUDA_SUCCESS;
    }
    give_back_addresses(import);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* Into `context`, or where that is NULL into `pool`. */
static CUresult open_memory(const void *handle, struct context *context, const struct pool *pool,
                            CUdeviceptr *address)
{
    list_for_each (import, &imports, struct import, link) {
        if (import->allocation.context == context && ipc_pool_of(&import->allocation) == pool &&
            memcmp(import->handle, handle, sizeof import->handle) == 0) {
            import->openings++;
            *address = import->allocation.address;
            return CUDA_SUCCESS;
        }
    }
    struct ipc_record record;
    int fd;
    TRY(ipc_open(handle, IPC_MEMORY, &record, &fd));
    CUdevice device = context ? context->device : 0;
    if (record.pool_id != (pool ? pool->shared_id : 0)) {
        close(fd);
        return CUDA_ERROR_INVALID_HANDLE;
    }
    struct access access = pool ? pool->store->access : access_of_device(device);
    struct import *import = calloc(1, sizeof *import);
    CUresult result = import ? map(import, &record, fd, &access) : CUDA_ERROR_OUT_OF_MEMORY;
    close(fd);
    if (result != CUDA_SUCCESS) {
        free(import);
        return result;
    }
    CUdevice owner = device_with_index(record.device_index);
    import->allocation.kind = ALLOCATION_IMPORTED;
    import->allocation.device = owner < 0 ? device : owner;
    import->allocation.context = context;
    import->openings = 1;
    import->allocation.on_host = pool && pool->store->device == ON_HOST;
    import->pool = (CUmemoryPool)pool;
    import->pool_id = record.pool_id;
    memcpy(import->handle, handle, sizeof import->handle);
    list_append(&imports, &import->link);
    if (context)
        context_adopt(context, &import->allocation.object, import_destroy);
    *address = import->allocation.address;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned int Flags)
{
    CONTEXT_CALL(context);
    REQUIRE(pdptr && Flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    return open_memory(handle.reserved, context, NULL, pdptr);
}

CUresult cuMemPoolImportPointer(CUdeviceptr *ptr_out, CUmemoryPool pool,
                                CUmemPoolPtrExportData *shareData)
{
    DRIVER_CALL();
    const struct pool *found = object_find(pool, OBJECT_POOL);
    REQUIRE(ptr_out && shareData && found && found->imported);
    CUresult result = open_memory(shareData->reserved, NULL, found, ptr_out);
    return result == CUDA_ERROR_INVALID_HANDLE ? CUDA_ERROR_INVALID_VALUE : result;
}

struct pool *ipc_pool_of(const struct allocation *allocation)
{
    if (!ipc_is_from_pool(allocation))
        return NULL;
    const struct import *import = (const struct import *)allocation;
    struct pool *pool = object_find(import->pool, OBJECT_POOL);
    return pool && pool->shared_id == import->pool_id ? pool : NULL;
}

CUresult ipc_update_access(const struct pool *pool)
{
    const struct access access = pool->store->access;
    list_for_each (import, &imports, struct import, link) {
        if (ipc_pool_of(&import->allocation) != pool)
            continue;
        import->mapping.access = access;
        curtain_set(import->mapping.address, import->mapping.size, access.host);
        TRY(mapping_update(&import->mapping));
    }
    return CUDA_SUCCESS;
}

bool ipc_is_from_pool(const struct allocation *allocation)
{
    return allocation->kind == ALLOCATION_IMPORTED && ((const struct import *)allocation)->pool;
}

void ipc_close(struct allocation *allocation)
{
    if (--((struct import *)allocation)->openings == 0)
        import_destroy(allocation);
}

struct pending_close {
    struct work work;
    struct import *import;
};

static void finish_close(struct work *work)
{
    const struct pending_close *pending = (struct pending_close *)work;
    if (pending->import)
        unmap(pending->import);
}

CUresult ipc_close_in_turn(struct allocation *allocation, struct stream *stream)
{
    static const struct work_type type = {.destroy = finish_close};
    struct pending_close *pending = work_new(&type, sizeof *pending);
    REQUIRE_MEMORY(pending);
    struct import *import = (struct import *)allocation;
    CUresult result = scheduler_hold(stream, &pending->work);
    if (result == CUDA_SUCCESS && --import->openings == 0) {
        withdraw(import);
        pending->import = import;
    }
    work_release(&pending->work);
    return result;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    CONTEXT_CALL(context);
    TRY(stream_wait_context(context));
    struct allocation *allocation = allocation_at(dptr, ALLOCATION_IMPORTED);
    REQUIRE(allocation && !ipc_is_from_pool(allocation));
    ipc_close(allocation);
    return CUDA_SUCCESS;
}
