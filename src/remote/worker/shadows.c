#include "remote/worker/shadows.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/diag.h"
#include "remote/worker/activity.h"
#include "remote/worker/footprint.h"
#include "remote/worker/places.h"

struct shadow {
    struct mirror mirror;
    enum mirror_form form;
    /* What it has taken of the address space. Empty for managed memory, which is the driver's. */
    struct region place;
    struct list managed_link;
};

static struct {
    struct list managed;
    /* Of all places together. */
    uint64_t size;
} shadows = {LIST_EMPTY_INIT(shadows.managed), 0};

/* Pinned pages cannot be swapped, so they have a bound of their own. */
static uint64_t size_limit(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * PLACES_PAGE / 4;
}

CUresult work_remote_open_mirrors(struct job *job, uint32_t *tracks_writes, uint64_t *spare_size)
{
    *tracks_writes = driver.writes_like_host && tracking_is_available();
    *spare_size = min_u64(size_limit(), footprint_limit()) / 2;
    if (!worker.mirrors.is_ordered && activity_start())
        return CUDA_ERROR_OUT_OF_MEMORY;
    worker.mirrors.is_ordered = true;
    return CUDA_SUCCESS;
}

/* The object is made here and not by job_created, which would be too late to give it a child. */
static struct object *add_mirror(struct job *job, struct shadow model, struct object *memory)
{
    struct object object = {.id = job->created, .kind = KIND_MIRROR, .parent = memory};
    /* The graphs of all contexts share pageable memory. */
    object.context = memory || model.form == MIRROR_PAGEABLE ? 0 : job->context;
    struct shadow *shadow = malloc(sizeof *shadow);
    if (!shadow)
        return NULL;
    *shadow = model;
    shadow->mirror.id = job->created;
    shadow->mirror.traits |= driver.writes_like_host ? MIRROR_TRACKABLE : 0;
    list_init(&shadow->managed_link);
    struct object *added = objects_add(&worker.objects, &object);
    if (added && (model.form == MIRROR_SHARED || !mirrors_add(&worker.mirrors, &shadow->mirror))) {
        if (shadow->mirror.twin)
            footprint_occupy(shadow->mirror.twin, shadow->mirror.size);
        added->data = shadow;
        job->created = 0;
        worker.mirrors_made++;
        if (worker.finished != worker.started)
            activity_note(job);
        return added;
    }
    if (added)
        objects_drop(&worker.objects, added);
    free(shadow);
    return NULL;
}

static bool take_shared(struct region pages)
{
    int file = service_shared_file(worker.service);
    if (file < 0)
        return false;
    bool taken =
        places_take_file(pages, file, SHARED_WINDOW_OFFSET + pages.start - worker.window.start);
    close(file);
    if (taken)
        footprint_count_shared((int64_t)pages.size);
    return taken;
}

/* A mirror takes twice its size. */
static CUresult take_place(const struct shadow *shadow)
{
    bool is_shared = shadow->form == MIRROR_SHARED;
    uint64_t size = places_pages_of(shadow->place).size;
    if (size > size_limit() - shadows.size) {
        diag("kernels and graphs may use %zu MiB of a client's host memory, a quarter of the "
             "server's; copy the data to device memory instead",
             (size_t)(size_limit() / MIB));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (!footprint_reserve(is_shared ? size : 2 * size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!(is_shared ? take_shared : places_take)(shadow->place))
        return CUDA_ERROR_INVALID_VALUE;
    if (!is_shared)
        footprint_occupy((void *)shadow->place.start, shadow->place.size);
    shadows.size += size;
    return CUDA_SUCCESS;
}

static void give_place(const struct shadow *shadow)
{
    shadows.size -= places_pages_of(shadow->place).size;
    places_give(shadow->place);
    if (shadow->form == MIRROR_SHARED)
        footprint_count_shared(-(int64_t)shadow->place.size);
}

/* The device may have a second address for the pages, but the client needs its own where it can. */
static CUresult pin(const struct shadow *shadow, CUdeviceptr *address)
{
    void *start = (void *)shadow->place.start;
    *address = (CUdeviceptr)shadow->mirror.memory;
    if (shadow->form == MIRROR_PAGEABLE)
        return CUDA_SUCCESS;
    CUresult result = driver.cuMemHostRegister_v2(
        start, shadow->place.size, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    CUdevice device;
    int has_same = 0;
    if (!result && !driver.cuCtxGetDevice(&device))
        driver.cuDeviceGetAttribute(
            &has_same, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, device);
    if (!result && !has_same &&
        (result = driver.cuMemHostGetDevicePointer_v2(address, shadow->mirror.memory, 0)))
        driver.cuMemHostUnregister(start);
    return result;
}

CUresult work_remote_mirror_as(struct job *job, Mirror *mirror, uint32_t form, uint64_t place,
                               uint64_t size, CUdeviceptr *address)
{
    bool is_in_window = place < worker.window.size && size <= worker.window.size - place;
    if (form > MIRROR_SHARED || !size || size > INT64_MAX || place > INT64_MAX ||
        (form != MIRROR_IN_PLACE && !is_in_window))
        return CUDA_ERROR_INVALID_VALUE;
    struct region bytes = {form == MIRROR_IN_PLACE ? place : worker.window.start + place, size};
    bool has_own_pages = form == MIRROR_IN_WINDOW || form == MIRROR_SHARED;
    struct shadow shadow = {.mirror = {.memory = (uint8_t *)bytes.start, .size = size},
                            .form = form,
                            .place = has_own_pages ? places_pages_of(bytes) : bytes};
    CUresult result = take_place(&shadow);
    if (result)
        return result;
    result = pin(&shadow, address);
    struct object *object = result ? NULL : add_mirror(job, shadow, NULL);
    if (!object) {
        if (!result && form != MIRROR_PAGEABLE)
            driver.cuMemHostUnregister((void *)shadow.place.start);
        give_place(&shadow);
        return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
    }
    enum memory_type type = form == MIRROR_PAGEABLE ? MEMORY_PAGEABLE : MEMORY_SHADOW;
    struct object range = objects_memory_model(&worker.objects, type, 0, *address, size);
    range.parent = object;
    return objects_add_memory(&worker.objects, &range) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult work_remote_mirror_host(struct job *job, Mirror *mirror, uint64_t offset, uint64_t size,
                                 CUdeviceptr *address)
{
    return work_remote_mirror_as(job, mirror, MIRROR_IN_WINDOW, offset, size, address);
}

CUresult shadows_add_range(struct job *job, struct object *memory, struct region range,
                           bool has_values)
{
    if (!footprint_reserve(range.size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct mirror model = {.memory = (uint8_t *)range.start, .size = range.size};
    unsigned is_managed = 0;
    driver.cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, range.start);
    model.traits = is_managed && !driver.writes_like_host ? MIRROR_MIGRATES : 0;
    const struct object *object = add_mirror(job, (struct shadow){.mirror = model}, memory);
    if (!object)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct shadow *shadow = object->data;
    if (memory->type != MEMORY_RESERVED)
        list_append(&shadows.managed, &shadow->managed_link);
    if (has_values)
        mirrors_publish_one(&worker.mirrors, &shadow->mirror);
    return CUDA_SUCCESS;
}

void shadows_pause(uint64_t id, bool is_paused)
{
    const struct object *object = objects_get_kind(&worker.objects, KIND_MIRROR, id);
    if (object)
        mirrors_pause(&worker.mirrors, &((struct shadow *)object->data)->mirror, is_paused);
}

/* A variable has its first value already. */
CUresult work_remote_mirror_managed(struct job *job, Mirror *mirror, CUdeviceptr address)
{
    struct object *memory = objects_memory_at(&worker.objects, address);
    if (!memory || job_is_retired(memory) || !list_empty(&memory->children) ||
        (memory->type != MEMORY_MANAGED && memory->type != MEMORY_MANAGED_GLOBAL &&
         memory->type != MEMORY_MIRRORED_BLOCK))
        return CUDA_ERROR_INVALID_VALUE;
    return shadows_add_range(job, memory, (struct region){memory->start, memory->size},
                             memory->type == MEMORY_MANAGED_GLOBAL);
}

/* Freeing pinned memory waits for the device, and is the one such wait that spoils no capture. */
CUresult work_remote_outwait(struct job *job)
{
    void *page;
    job_pause(job);
    CUresult result = driver.cuMemAllocHost_v2(&page, 1);
    if (!result)
        result = driver.cuMemFreeHost(page);
    job_resume(job);
    return result;
}

/* Unpinning waits for the device, so nothing is still using the pages when they go. */
CUresult work_remote_drop_mirror(struct job *job, Mirror mirror)
{
    const struct shadow *shadow = objects_get(&worker.objects, job->ending)->data;
    if (!shadow->place.size || shadow->form == MIRROR_PAGEABLE)
        return CUDA_SUCCESS;
    void *start = (void *)shadow->place.start;
    job_pause(job);
    driver.cuMemHostUnregister(start);
    job_resume(job);
    return CUDA_SUCCESS;
}

static void mind(struct shadow *shadow)
{
    bool is_retired = job_is_retired(objects_get(&worker.objects, shadow->mirror.id));
    if (is_retired != shadow->mirror.paused)
        mirrors_pause(&worker.mirrors, &shadow->mirror, is_retired);
}

NEVER_INLINE void shadows_mind_ending(const struct object *owner)
{
    if (owner->kind == KIND_MEMORY) {
        list_for_each (child, &owner->children, struct object, sibling)
            mind(child->data);
    } else if (owner->kind == KIND_CONTEXT || owner->kind == KIND_MODULE ||
               owner->kind == KIND_LIBRARY) {
        list_for_each (shadow, &shadows.managed, struct shadow, managed_link)
            mind(shadow);
    }
}

/* Registered and pageable memory outlives its mirror, so the client needs its last changes. */
void shadows_finalize(struct object *object)
{
    struct shadow *shadow = object->data;
    if (!shadow)
        return;
    if (shadow->form != MIRROR_SHARED) {
        if (shadow->place.size)
            mirrors_publish_one(&worker.mirrors, &shadow->mirror);
        mirrors_remove(&worker.mirrors, &shadow->mirror);
    }
    list_remove(&shadow->managed_link);
    if (shadow->place.size)
        give_place(shadow);
    if (shadow->mirror.size > MIRROR_SMALL)
        footprint_measure();
}
