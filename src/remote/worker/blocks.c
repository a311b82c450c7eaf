#include "remote/worker/blocks.h"

#include <stdlib.h>

#include "remote/worker/footprint.h"
#include "remote/worker/pools.h"
#include "remote/worker/shadows.h"

/* The `data` of a block: the last free in each stream. */
struct marks {
    size_t count;
    struct mark {
        /* The stream's handle, or for the legacy stream its context's; an object of KIND_MARK. */
        uint64_t stream, event;
        /* The worker's count of requests when it was recorded. */
        uint64_t requests;
    } items[];
};

/* A block that has come back while a free was still waiting. */
struct leaver {
    struct list link;
    CUdeviceptr address;
    uint64_t size;
    CUmemoryPool pool;
    struct marks *marks;
};

/* NULL once it has ended with its context, whose work is then over, and while that is under way. */
static CUevent event_of(struct mark mark)
{
    const struct object *object = objects_get(&worker.objects, mark.event);
    return object && !job_is_retired(object) ? (CUevent)object->value : NULL;
}

static bool has_passed(struct mark mark)
{
    CUevent event = event_of(mark);
    return event ? driver.cuEventQuery(event) != CUDA_ERROR_NOT_READY
                 : !objects_get(&worker.objects, mark.event);
}

static void drop_mark(struct mark mark)
{
    CUevent event = event_of(mark);
    if (event) {
        driver.cuEventDestroy_v2(event);
        objects_drop(&worker.objects, objects_get(&worker.objects, mark.event));
    }
}

/* Whether any is left. */
static bool drop_passed(struct marks *marks)
{
    for (size_t i = marks ? marks->count : 0; i--;) {
        if (has_passed(marks->items[i])) {
            drop_mark(marks->items[i]);
            marks->items[i] = marks->items[--marks->count];
        }
    }
    return marks && marks->count;
}

static uint64_t key_of_stream(const struct job *job)
{
    const struct object *stream = job_named(job, KIND_STREAM);
    return stream ? stream->id : job->context;
}

static CUresult find_mark(struct job *job, void **data, struct mark **mark)
{
    struct marks *marks = *data;
    for (size_t i = 0; marks && i < marks->count; i++) {
        *mark = &marks->items[i];
        if ((*mark)->stream == key_of_stream(job) && event_of(**mark))
            return CUDA_SUCCESS;
    }
    size_t count = drop_passed(marks) ? marks->count : 0;
    if (!(marks = realloc(marks, sizeof *marks + (count + 1) * sizeof *marks->items)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *data = marks;
    marks->count = count;
    CUevent event;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (result)
        return result;
    struct object model = {.kind = KIND_MARK, .value = (uint64_t)event, .context = job->context};
    const struct object *object = objects_add(&worker.objects, &model);
    if (!object) {
        driver.cuEventDestroy_v2(event);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *mark = &marks->items[marks->count++];
    **mark = (struct mark){.stream = key_of_stream(job), .event = object->id};
    return CUDA_SUCCESS;
}

/* Frees in a row share one record, since each takes a place in the stream's queue. */
static CUresult add_mark(struct job *job, void **data, CUstream stream)
{
    struct mark *mark;
    CUresult result = find_mark(job, data, &mark);
    if (result || mark->requests == worker.requests)
        return result;
    result = driver.cuEventRecord(event_of(*mark), stream);
    mark->requests = result ? 0 : worker.requests;
    return result;
}

CUresult blocks_mark_new(struct job *job, CUstream stream)
{
    return add_mark(job, &job->created_data, stream);
}

static struct object *block_for(CUstream stream, CUdeviceptr address)
{
    struct object *block = objects_memory_at(&worker.objects, address);
    bool is_usable = block && memory_is_block(block) && !job_is_retired(block);
    return is_usable && !pools_is_captured(stream) ? block : NULL;
}

/* A graph can free only what a graph has allocated. */
CUresult work_remote_mark_free(struct job *job, CUstream stream, CUdeviceptr address)
{
    struct object *block = block_for(stream, address);
    worker.requests--;
    return block ? add_mark(job, &block->data, stream) : CUDA_ERROR_INVALID_VALUE;
}

static CUmemoryPool pool_at(CUdeviceptr address)
{
    CUmemoryPool pool = NULL;
    driver.cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE},
                                  &(void *){&pool}, address);
    return pool;
}

static bool may_add_waits(CUmemoryPool pool)
{
    int is_allowed = 0;
    driver.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
                                 &is_allowed);
    return is_allowed;
}

static bool wait_for(const struct marks *marks, CUstream stream)
{
    for (size_t i = 0; marks && i < marks->count; i++) {
        CUevent event = event_of(marks->items[i]);
        if (!event || driver.cuStreamWaitEvent(stream, event, 0))
            return false;
    }
    return true;
}

/* Frees that are all the stream's own are ahead of its next work without a wait. */
static bool are_own(const struct job *job, const struct marks *marks)
{
    return marks && marks->count == 1 && marks->items[0].stream == key_of_stream(job);
}

CUresult work_remote_claim_block(struct job *job, CUstream stream, CUdeviceptr address,
                                 uint32_t may_wait)
{
    struct object *block = block_for(stream, address);
    if (!block)
        return CUDA_ERROR_INVALID_VALUE;
    bool is_ahead = !drop_passed(block->data) || are_own(job, block->data) ||
                    (may_wait && may_add_waits(pool_at(address)) && wait_for(block->data, stream));
    return is_ahead ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static void drop_leaver(struct leaver *leaver)
{
    for (size_t i = 0; leaver->marks && i < leaver->marks->count; i++)
        drop_mark(leaver->marks->items[i]);
    list_remove(&leaver->link);
    free(leaver->marks);
    free(leaver);
}

/*
 * For a block whose marks have passed. cuMemFree may keep the memory for all of the context's work,
 * so it is only for a job that can make no stream.
 */
static bool free_now(CUdeviceptr address, CUmemoryPool pool, bool may_shrink)
{
    /* A driver counts a free as over once it has been waited for, but any wait also trims. */
    bool waits = may_shrink || pools_keeps_all(pool);
    CUstream stream;
    CUresult result = driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (!result) {
        result = driver.cuMemFreeAsync(address, stream);
        if (waits)
            driver.cuStreamSynchronize(stream);
        driver.cuStreamDestroy_v2(stream);
    }
    if (result && driver.cuMemFree_v2(address))
        return false;
    if (may_shrink)
        pools_shrink(pool);
    return true;
}

NEVER_INLINE void blocks_collect(bool may_shrink)
{
    list_for_each (leaver, &worker.leavers, struct leaver, link) {
        if (!drop_passed(leaver->marks) && free_now(leaver->address, leaver->pool, may_shrink))
            drop_leaver(leaver);
    }
}

static bool free_in(struct leaver *leaver, CUstream stream)
{
    if (!wait_for(leaver->marks, stream) || driver.cuMemFreeAsync(leaver->address, stream))
        return false;
    drop_leaver(leaver);
    return true;
}

void blocks_free_own(const struct job *job, CUmemoryPool pool, CUstream stream)
{
    list_for_each (leaver, &worker.leavers, struct leaver, link) {
        if (leaver->pool == pool && are_own(job, leaver->marks))
            free_in(leaver, stream);
    }
}

uint64_t blocks_size_leaving(CUmemoryPool pool)
{
    uint64_t size = 0;
    list_for_each (leaver, &worker.leavers, struct leaver, link)
        size += leaver->pool == pool ? leaver->size : 0;
    return size;
}

bool blocks_free_another(CUmemoryPool pool, CUstream stream, uint64_t size)
{
    if (!may_add_waits(pool))
        return false;
    list_for_each (leaver, &worker.leavers, struct leaver, link) {
        if (leaver->pool == pool && leaver->size >= size && free_in(leaver, stream))
            return true;
    }
    return false;
}

CUresult work_remote_return_block(struct job *job, CUdeviceptr address)
{
    struct object *block = objects_get(&worker.objects, job->ending);
    struct leaver *leaver = block ? malloc(sizeof *leaver) : NULL;
    if (!leaver)
        return block ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    *leaver = (struct leaver){
        .address = address, .size = block->size, .pool = pool_at(address), .marks = block->data};
    block->data = NULL;
    list_append(&worker.leavers, &leaver->link);
    /* A client that waits for the answer counts on the memory being free. */
    if (job->request->wants_answer)
        blocks_collect(true);
    return CUDA_SUCCESS;
}

CUresult work_remote_return_mirrored_block(struct job *job, CUdeviceptr address)
{
    struct object *block = objects_get(&worker.objects, job->ending);
    if (!block || drop_passed(block->data))
        return block ? CUDA_ERROR_NOT_READY : CUDA_ERROR_INVALID_VALUE;
    shadows_mind_ending(block);
    if (!free_now(address, pool_at(address), true))
        return CUDA_ERROR_NOT_READY;
    footprint_count_shared(-(int64_t)block->size);
    return CUDA_SUCCESS;
}
