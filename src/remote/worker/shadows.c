#include "remote/worker/shadows.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/diag.h"
#include "remote/worker/footprint.h"

#define PAGE UINT64_C(4096)

struct shadow {
    struct mirror mirror;
    /* Its part of the window. NULL for managed memory, which is the driver's. */
    struct heap_block *pages;
};

static bool map_pages(const struct heap_block *pages, int protection)
{
    return mmap(worker.window + pages->address, pages->size, protection,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void give_pages(struct heap_block *pages)
{
    worker.window_used -= pages->size;
    if (map_pages(pages, PROT_NONE))
        heap_give(&worker.window_offsets, pages);
}

/* A mirror takes twice its size. Pinned pages cannot be swapped, so they have a bound of their own.
 */
static CUresult take_pages(uint64_t offset, uint64_t size, struct heap_block **pages)
{
    uint64_t limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * PAGE / 4;
    if (size > limit - worker.window_used) {
        diag("kernels and graphs may use %zu MiB of a client's host memory, a quarter of the "
             "server's; copy the data to device memory instead",
             (size_t)(limit / MIB));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (!footprint_reserve(2 * size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *pages = worker.window ? heap_take_at(&worker.window_offsets, offset, size) : NULL;
    if (!*pages)
        return CUDA_ERROR_INVALID_VALUE;
    worker.window_used += size;
    return CUDA_SUCCESS;
}

/* The object is made here and not by job_created, which would be too late to give it a child. */
static struct object *add_mirror(struct job *job, struct shadow model, struct object *memory)
{
    struct object object = {.id = job->created, .kind = KIND_MIRROR, .parent = memory};
    object.context = memory ? 0 : job->context;
    struct shadow *shadow = malloc(sizeof *shadow);
    if (!shadow)
        return NULL;
    *shadow = model;
    shadow->mirror.id = job->created;
    struct object *added = objects_add(&worker.objects, &object);
    if (added && !mirrors_add(&worker.mirrors, &shadow->mirror)) {
        footprint_occupy(shadow->mirror.twin, shadow->mirror.size);
        added->data = shadow;
        job->created = 0;
        return added;
    }
    if (added)
        objects_drop(&worker.objects, added);
    free(shadow);
    return NULL;
}

static CUresult pin(const struct heap_block *pages, CUdeviceptr *address)
{
    if (!map_pages(pages, PROT_READ | PROT_WRITE))
        return CUDA_ERROR_OUT_OF_MEMORY;
    void *start = worker.window + pages->address;
    footprint_occupy(start, pages->size);
    CUresult result = driver.cuMemHostRegister_v2(
        start, pages->size, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    if (!result && (result = driver.cuMemHostGetDevicePointer_v2(address, start, 0)))
        driver.cuMemHostUnregister(start);
    return result;
}

CUresult work_remote_mirror_host(struct job *job, Mirror *mirror, uint64_t offset, uint64_t size,
                                 CUdeviceptr *address)
{
    uint64_t skew = offset % PAGE;
    if (!size || size > INT64_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    struct heap_block *pages;
    CUresult result = take_pages(offset - skew, align_up(size + skew, PAGE), &pages);
    if (result)
        return result;
    result = pin(pages, address);
    struct shadow shadow = {{.memory = worker.window + offset, .size = size}, pages};
    struct object *object = result ? NULL : add_mirror(job, shadow, NULL);
    if (!object) {
        if (!result)
            driver.cuMemHostUnregister(worker.window + pages->address);
        give_pages(pages);
        return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address += skew;
    struct object range = objects_memory_model(&worker.objects, MEMORY_SHADOW, 0, *address, size);
    range.parent = object;
    return objects_add_memory(&worker.objects, &range) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult work_remote_mirror_managed(struct job *job, Mirror *mirror, CUdeviceptr address)
{
    struct object *memory = objects_memory_at(&worker.objects, address);
    if (!memory || job_is_retired(memory) || !list_empty(&memory->children) ||
        (memory->type != MEMORY_MANAGED && memory->type != MEMORY_MANAGED_GLOBAL))
        return CUDA_ERROR_INVALID_VALUE;
    if (!footprint_reserve(memory->size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct shadow shadow = {.mirror = {.memory = (uint8_t *)memory->start, .size = memory->size}};
    return add_mirror(job, shadow, memory) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Unpinning waits for the device, so nothing is still using the pages when they go. */
CUresult work_remote_drop_mirror(struct job *job, Mirror mirror)
{
    const struct shadow *shadow = objects_get(&worker.objects, job->ending)->data;
    if (!shadow->pages)
        return CUDA_SUCCESS;
    void *start = worker.window + shadow->pages->address;
    job_pause(job);
    driver.cuMemHostUnregister(start);
    job_resume(job);
    return CUDA_SUCCESS;
}

void shadows_finalize(struct object *object)
{
    struct shadow *shadow = object->data;
    if (!shadow)
        return;
    mirrors_remove(&worker.mirrors, &shadow->mirror);
    if (shadow->pages)
        give_pages(shadow->pages);
    footprint_measure();
}
