#include "remote/worker/sharing.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "remote/worker/host_mappings.h"
#include "remote/worker/leases.h"
#include "remote/worker/pools.h"

#define BY_DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

/* The `data` of memory that has been opened, and of an opened event that has a lease. */
struct opening {
    struct list link;
    const struct object *memory;
    struct voucher voucher;
    struct lease *lease;
    /* How often the driver has it open by an IPC handle, which the client may have more often. */
    uint32_t driver_count;
};

static struct list openings = LIST_EMPTY_INIT(openings);

/*
 * The driver keeps a destroyed green context's event until the primary context ends. So its lease
 * passes to an object of that context, or where memory is short stays for good.
 */
static void bequeath(struct object *event)
{
    struct object model = {.kind = KIND_EVENT, .context = event->parent->context};
    struct object *heir = objects_add(&worker.objects, &model);
    if (heir) {
        heir->data = event->data;
        event->data = NULL;
    }
}

void sharing_finalize(struct object *object)
{
    offers_withdraw(object);
    struct opening *opening =
        memory_is_opened(object) || object->kind == KIND_EVENT ? object->data : NULL;
    if (opening && object->kind == KIND_EVENT && object->parent && !object->ending) {
        bequeath(object);
    } else if (opening) {
        list_remove(&opening->link);
        lease_end(opening->lease);
    }
}

/* For goods that have one of the driver's handles. */
static CUresult offer_handle(const struct object *object, struct goods *goods,
                             struct voucher *voucher)
{
    int file = driver.hook ? driver.hook->copy_ipc_file(&goods->handle) : -ENOENT;
    if (file == -ENOENT && !driver.ipc)
        return offers_make(object, goods, voucher);
    if (file == -ENOENT)
        file = driver.ipc->copy_file();
    if (file < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    goods->descriptors[GOODS_FILE] = file;
    return offers_make(object, goods, voucher);
}

static bool fetch_handle(struct job *job, const struct voucher *voucher, enum offer_kind kind,
                         struct goods *goods)
{
    if (!offers_fetch(job, voucher, kind, goods))
        return false;
    int file = goods->descriptors[GOODS_FILE];
    if (!(driver.hook && driver.hook->point_at_ipc_file(&goods->handle, file)) && driver.ipc)
        driver.ipc->point_at_file(&goods->handle, file);
    return true;
}

static CUresult offer_range(const struct object *memory, struct goods *goods,
                            struct voucher *voucher)
{
    goods->size = memory->size;
    CUresult result = driver.cuPointerGetAttribute(
        &goods->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, memory->start);
    return result ? result : offer_handle(memory, goods, voucher);
}

static bool is_opened_by(const struct opening *opening, const struct voucher *voucher)
{
    return memcmp(opening->voucher.secret, voucher->secret, sizeof voucher->secret) == 0;
}

/* The driver may give out an address again before the job that closed it has been resumed. */
static void drop_predecessor(CUdeviceptr address, const struct voucher *voucher)
{
    struct object *memory = objects_memory_at(&worker.objects, address);
    if (memory && memory_is_opened(memory) && !is_opened_by(memory->data, voucher))
        objects_drop(&worker.objects, memory);
}

/* Gives the client memory that the driver has opened. False where it must be closed again. */
static bool keep(struct job *job, enum memory_type type, CUdeviceptr address,
                 const struct goods *goods, const struct voucher *voucher)
{
    drop_predecessor(address, voucher);
    struct opening *opening = malloc(sizeof *opening);
    struct lease *lease = opening ? lease_begin(goods) : NULL;
    struct object model =
        objects_memory_model(&worker.objects, type, job->context, address, goods->size);
    struct object *memory = lease ? objects_add_memory(&worker.objects, &model) : NULL;
    /* The answer counts this opening. */
    if (memory)
        memory->references--;
    if (memory && !memory->data) {
        *opening = (struct opening){
            .memory = memory, .voucher = *voucher, .lease = lease, .driver_count = 1};
        list_append(&openings, &opening->link);
        memory->data = opening;
        return true;
    }
    if (memory)
        ((struct opening *)memory->data)->driver_count++;
    if (lease)
        lease_end(lease);
    free(opening);
    return memory;
}

CUresult work_remote_offer_memory(struct job *job, CUdeviceptr address, struct voucher *voucher)
{
    const struct object *memory = job_named(job, KIND_MEMORY);
    if (memory->type != MEMORY_DEVICE)
        return CUDA_ERROR_INVALID_VALUE;
    struct goods goods = goods_of(OFFER_MEMORY);
    CUresult result = driver.cuIpcGetMemHandle(&goods.handle.memory, memory->start);
    return result ? result : offer_range(memory, &goods, voucher);
}

static const struct object *find_opened(const struct job *job, const struct voucher *voucher)
{
    const struct object *current = objects_get(&worker.objects, job->context);
    uint64_t context = current && context_is_green(current) ? current->context : job->context;
    list_for_each (opening, &openings, struct opening, link) {
        if (opening->memory->context == context && !job_is_retired(opening->memory) &&
            is_opened_by(opening, voucher))
            return opening->memory;
    }
    return NULL;
}

/* The driver opens it once for each context, and the table counts the rest. */
CUresult work_remote_open_memory(struct job *job, const struct voucher *voucher, uint32_t flags,
                                 CUdeviceptr *address, size_t *size)
{
    struct goods goods;
    if (flags > CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return CUDA_ERROR_INVALID_VALUE;
    if (voucher->worker == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!fetch_handle(job, voucher, OFFER_MEMORY, &goods))
        return CUDA_ERROR_INVALID_HANDLE;
    const struct object *opened = find_opened(job, voucher);
    CUresult result = CUDA_SUCCESS;
    *size = goods.size;
    if (opened) {
        *address = opened->start;
    } else if (!(result = driver.cuIpcOpenMemHandle_v2(address, goods.handle.memory, flags)) &&
               !keep(job, MEMORY_OPENED, *address, &goods, voucher)) {
        driver.cuIpcCloseMemHandle(*address);
        result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    goods_close(&goods);
    return result;
}

CUresult work_cuIpcCloseMemHandle(struct job *job, CUdeviceptr dptr)
{
    const struct object *memory = objects_get(&worker.objects, job->ending);
    if (!memory)
        return CUDA_ERROR_INVALID_VALUE;
    struct opening *opening = memory->data;
    if (memory->references > opening->driver_count)
        return CUDA_SUCCESS;
    opening->driver_count--;
    job_pause(job);
    CUresult result = driver.cuIpcCloseMemHandle(dptr);
    job_resume(job);
    /* Its context may have ended meanwhile. */
    if (result && objects_get(&worker.objects, job->ending))
        opening->driver_count++;
    return result;
}

CUresult work_remote_offer_event(struct job *job, CUevent event, struct voucher *voucher)
{
    struct goods goods = goods_of(OFFER_EVENT);
    /* Without a current context, the first device is charged. */
    driver.cuCtxGetDevice(&goods.device);
    CUresult result = driver.cuIpcGetEventHandle(&goods.handle.event, event);
    return result ? result : offer_handle(job_named(job, KIND_EVENT), &goods, voucher);
}

/* An event in a file keeps all the memory that is in there. */
static bool lease_event(struct job *job, const struct goods *goods)
{
    if (goods->descriptors[GOODS_FILE] < 0)
        return true;
    struct opening *opening = calloc(1, sizeof *opening);
    job->created_data = opening;
    if (!opening)
        return false;
    list_init(&opening->link);
    opening->lease = lease_begin(goods);
    return opening->lease;
}

CUresult work_remote_open_event(struct job *job, CUevent *event, const struct voucher *voucher)
{
    struct goods goods;
    if (voucher->worker == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!fetch_handle(job, voucher, OFFER_EVENT, &goods))
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult result = driver.cuIpcOpenEventHandle(event, goods.handle.event);
    if (!result && !lease_event(job, &goods)) {
        driver.cuEventDestroy_v2(*event);
        result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    goods_close(&goods);
    return result;
}

/* The clients would each have a mirror of it, and not see each other's writes. */
static CUresult refuse_host_memory(void)
{
    DIAG_ONCE("a server's clients can share device memory, but not host memory");
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult work_remote_offer_allocation(struct job *job, CUmemGenericAllocationHandle allocation,
                                      struct voucher *voucher)
{
    if (host_mappings_has(allocation))
        return refuse_host_memory();
    struct goods goods = goods_of(OFFER_ALLOCATION);
    CUresult result = driver.cuMemExportToShareableHandle(&goods.descriptors[GOODS_FILE],
                                                          allocation, BY_DESCRIPTOR, 0);
    return result ? result : offers_make(job_named(job, KIND_ALLOCATION), &goods, voucher);
}

/* It needs no lease, since the hook follows such a descriptor by itself. */
CUresult work_remote_open_allocation(struct job *job, const struct voucher *voucher,
                                     CUmemGenericAllocationHandle *allocation)
{
    struct goods goods;
    if (!offers_fetch(job, voucher, OFFER_ALLOCATION, &goods))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = driver.cuMemImportFromShareableHandle(
        allocation, (void *)(intptr_t)goods.descriptors[GOODS_FILE], BY_DESCRIPTOR);
    goods_close(&goods);
    return result;
}

CUresult work_remote_offer_pool(struct job *job, CUmemoryPool pool, struct voucher *voucher)
{
    if (job_named(job, KIND_POOL)->flags & POOL_MIRRORED)
        return refuse_host_memory();
    struct goods goods = goods_of(OFFER_POOL);
    CUresult result = driver.cuMemPoolExportToShareableHandle(&goods.descriptors[GOODS_FILE], pool,
                                                              BY_DESCRIPTOR, 0);
    return result ? result : offers_make(job_named(job, KIND_POOL), &goods, voucher);
}

CUresult work_remote_open_pool(struct job *job, CUmemoryPool *pool, const struct voucher *voucher)
{
    struct goods goods;
    if (!offers_fetch(job, voucher, OFFER_POOL, &goods))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = driver.cuMemPoolImportFromShareableHandle(
        pool, (void *)(intptr_t)goods.descriptors[GOODS_FILE], BY_DESCRIPTOR, 0);
    goods_close(&goods);
    return result;
}

CUresult work_remote_offer_pool_memory(struct job *job, CUdeviceptr address,
                                       struct voucher *voucher)
{
    const struct object *memory = job_named(job, KIND_MEMORY);
    if (memory->start != address)
        return CUDA_ERROR_INVALID_VALUE;
    if (memory->type == MEMORY_POOL_OPENED) {
        *voucher = ((const struct opening *)memory->data)->voucher;
        return CUDA_SUCCESS;
    }
    struct goods goods = goods_of(OFFER_POOL_MEMORY);
    CUresult result = driver.cuMemPoolExportPointer(&goods.handle.pool_memory, address);
    return result ? result : offer_range(memory, &goods, voucher);
}

CUresult work_remote_open_pool_memory(struct job *job, CUmemoryPool pool,
                                      const struct voucher *voucher, CUdeviceptr *address,
                                      size_t *size)
{
    struct goods goods;
    if (!fetch_handle(job, voucher, OFFER_POOL_MEMORY, &goods))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = driver.cuMemPoolImportPointer(address, pool, &goods.handle.pool_memory);
    if (!result && !keep(job, MEMORY_POOL_OPENED, *address, &goods, voucher)) {
        driver.cuMemFree_v2(*address);
        result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    *size = goods.size;
    goods_close(&goods);
    return result;
}

static void end_lease(CUstream stream, CUresult status, void *lease)
{
    lease_end(lease);
}

/* Imported memory stays until the stream gets there, which a client can put off for good. */
CUresult work_cuMemFreeAsync(struct job *job, CUdeviceptr dptr, CUstream hStream)
{
    const struct object *memory = objects_get(&worker.objects, job->ending);
    const struct opening *opening = memory && memory_is_opened(memory) ? memory->data : NULL;
    CUresult result = driver.cuMemFreeAsync(dptr, hStream);
    if (!result && opening)
        job_after_stream(job, hStream, end_lease, lease_extend(opening->lease));
    return result;
}
