/* Making and finding pools, and what a client is told of them. */
#include "base/diag.h"
#include "remote/worker/pools.h"

/* What a client may hold in reserve, as a part of its device's memory or its quota. */
#define SPARE_PART 32

unsigned pools_flags_for(CUmemLocation location, CUmemAllocationType type)
{
    bool is_plain =
        location.type <= CU_MEM_LOCATION_TYPE_DEVICE && type != CU_MEM_ALLOCATION_TYPE_MANAGED;
    return is_plain ? 0 : POOL_MIRRORED;
}

/* Its pages come and go inside a launch, where no mirror can follow them. */
CUresult pools_refuse_graph(void)
{
    DIAG_ONCE("on a server, a graph can allocate only plain device memory");
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult work_cuMemPoolCreate(struct job *job, CUmemoryPool *pool, const CUmemPoolProps *poolProps)
{
    unsigned flags = pools_flags_for(poolProps->location, poolProps->allocType);
    if (!flags && (poolProps->handleTypes || poolProps->maxSize))
        flags = POOL_UNDIVIDED;
    CUresult result = driver.cuMemPoolCreate(pool, poolProps);
    if (result)
        return result;
    /* A pointer's attributes may have shown a destroyed pool that had this handle. */
    struct object *former = job_object(KIND_POOL, *pool);
    if (former && !job_is_retired(former))
        objects_drop(&worker.objects, former);
    job_created(job, KIND_POOL, pool);
    struct object *object = job_object(KIND_POOL, *pool);
    job->created = 0;
    if (!object) {
        driver.cuMemPoolDestroy(*pool);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    object->flags = flags;
    return CUDA_SUCCESS;
}

static CUresult found(CUresult result, const CUmemoryPool *pool, unsigned flags)
{
    if (result)
        return result;
    struct object *object = job_object(KIND_POOL, *pool);
    if (!object)
        object = objects_add(&worker.objects,
                             &(struct object){.kind = KIND_POOL, .value = (uint64_t)*pool});
    if (object)
        object->flags |= flags;
    return object ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult work_cuMemGetDefaultMemPool(struct job *job, CUmemoryPool *pool_out,
                                     CUmemLocation *location, CUmemAllocationType type)
{
    return found(driver.cuMemGetDefaultMemPool(pool_out, location, type), pool_out,
                 pools_flags_for(*location, type));
}

CUresult work_cuMemGetMemPool(struct job *job, CUmemoryPool *pool, CUmemLocation *location,
                              CUmemAllocationType type)
{
    return found(driver.cuMemGetMemPool(pool, location, type), pool,
                 pools_flags_for(*location, type));
}

static uint64_t threshold_of(CUmemoryPool pool)
{
    cuuint64_t bytes = 0;
    driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes);
    return bytes;
}

CUresult work_remote_describe_pool(struct job *job, CUmemoryPool pool, struct pool_facts *facts)
{
    unsigned flags = job_named(job, KIND_POOL)->flags;
    CUdevice device = 0;
    size_t total = 0;
    driver.cuCtxGetDevice(&device);
    driver.cuDeviceTotalMem_v2(&total, device);
    *facts = (struct pool_facts){.is_divided = !(flags & POOL_UNDIVIDED),
                                 .is_mirrored = flags & POOL_MIRRORED,
                                 .threshold = threshold_of(pool),
                                 .spare = max_u64(total / SPARE_PART, BLOCK_UNIT)};
    return CUDA_SUCCESS;
}

bool pools_keeps_all(CUmemoryPool pool)
{
    const struct object *object = job_object(KIND_POOL, pool);
    cuuint64_t reserved = 0;
    return !object || job_is_retired(object) ||
           driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved) ||
           reserved <= threshold_of(pool);
}

/* Of host memory only the blocks are counted, so a pool of it keeps nothing else. */
void pools_shrink(CUmemoryPool pool)
{
    const struct object *object = job_object(KIND_POOL, pool);
    if (object && !job_is_retired(object))
        driver.cuMemPoolTrimTo(pool, object->flags & POOL_MIRRORED ? 0 : threshold_of(pool));
}
