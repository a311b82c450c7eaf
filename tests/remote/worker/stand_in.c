#include "remote/worker/stand_in.h"

#include <stdio.h>
#include <stdlib.h>

#include "cuda/copy.h"
#include "remote/worker/rig.h"

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "the worker broke: %s\n", #condition), abort()))

/* The driver's handles, which no run of requests is likely to guess. */
#define FIRST_VALUE UINT64_C(0x7a3c5e1900000000)
#define ALLOCATIONS_MAX 64

static uint64_t next_value;
static struct region allocations[ALLOCATIONS_MAX];
static size_t allocation_count;

static void require_owned(CUdeviceptr address, uint64_t size)
{
    bool owned = !size;
    for (size_t i = 0; i < allocation_count; i++) {
        uint64_t offset = address - allocations[i].start;
        owned |= offset < allocations[i].size && size <= allocations[i].size - offset;
    }
    REQUIRE(owned);
}

static void require_handle(const void *handle)
{
    uint64_t value = (uint64_t)handle;
    REQUIRE(value <= 1 || (value >= FIRST_VALUE && value < next_value));
}

static CUresult agree(void)
{
    return CUDA_SUCCESS;
}

static CUresult refuse(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult make_handle(uint64_t *handle)
{
    *handle = next_value++;
    return CUDA_SUCCESS;
}

static CUresult take_handle(void *handle)
{
    require_handle(handle);
    return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *address, size_t size)
{
    if (size > STAND_IN_MEMORY_SIZE || allocation_count == ALLOCATIONS_MAX)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = STAND_IN_MEMORY * (allocation_count + 1);
    allocations[allocation_count++] = (struct region){*address, size};
    return CUDA_SUCCESS;
}

static CUresult release(CUdeviceptr address)
{
    require_owned(address, address != 0);
    if (address)
        allocations[address / STAND_IN_MEMORY - 1].size = 0;
    return CUDA_SUCCESS;
}

/* The host's side is touched, so that the sanitizer checks its length. */
static CUresult to_device(CUdeviceptr target, const void *source, size_t size)
{
    static char device[STAND_IN_MEMORY_SIZE];
    require_owned(target, size);
    memcpy(device, source, size);
    return CUDA_SUCCESS;
}

static CUresult to_host(void *target, CUdeviceptr source, size_t size)
{
    require_owned(source, size);
    memset(target, 0, size);
    return CUDA_SUCCESS;
}

static CUresult on_device(CUdeviceptr target, CUdeviceptr source, size_t size)
{
    require_owned(target, size);
    require_owned(source, size);
    return CUDA_SUCCESS;
}

static CUresult fill(CUdeviceptr target, unsigned char value, size_t size, CUstream stream)
{
    require_owned(target, size);
    return take_handle(stream);
}

static CUresult copy_box(const CUDA_MEMCPY3D *params)
{
    struct copy copy = copy_of_3d(params);
    const struct place places[] = {copy.target, copy.source};
    for (size_t i = 0; i < 2; i++) {
        require_handle(places[i].array);
        if (places[i].type == CU_MEMORYTYPE_DEVICE)
            require_owned(box_start(&places[i]), box_reach(&places[i], copy.extent));
    }
    return box_volume(copy.extent) <= STAND_IN_MEMORY_SIZE ? CUDA_SUCCESS
                                                           : CUDA_ERROR_INVALID_VALUE;
}

static CUresult call_back(CUstream stream, CUstreamCallback callback, void *data)
{
    callback(stream, CUDA_SUCCESS, data);
    return take_handle(stream);
}

static CUresult parameter_info(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    require_handle(function);
    *offset = 8 * index;
    *size = 8;
    return index < 2 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult launch(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                       unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
                       void **parameters, void **extra)
{
    require_handle(function);
    require_handle(stream);
    return wire_get64(parameters[0]) == wire_get64(parameters[1]) ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_LAUNCH_FAILED;
}

static CUresult point_map(CUtensorMap *map, void *address)
{
    require_owned((CUdeviceptr)address, address != NULL);
    return CUDA_SUCCESS;
}

#define SLOT(symbol) offsetof(struct driver, symbol)

static const struct {
    void *function;
    /* No row names the first slot, so a zero ends the list. */
    size_t slots[16];
} behaviours[] = {
    {make_handle,
     {SLOT(cuCtxCreate_v4), SLOT(cuDevicePrimaryCtxRetain), SLOT(cuStreamCreate),
      SLOT(cuEventCreate), SLOT(cuModuleLoadDataEx), SLOT(cuModuleGetFunction),
      SLOT(cuLibraryLoadData), SLOT(cuLibraryGetKernel), SLOT(cuKernelGetFunction),
      SLOT(cuGraphCreate), SLOT(cuGraphAddEmptyNode), SLOT(cuGraphAddKernelNode_v2),
      SLOT(cuGraphInstantiateWithFlags), SLOT(cuUserObjectCreate), SLOT(cuMemPoolCreate)}},
    {take_handle,
     {SLOT(cuCtxSetCurrent), SLOT(cuCtxDestroy_v2), SLOT(cuStreamDestroy_v2),
      SLOT(cuStreamSynchronize), SLOT(cuEventRecord), SLOT(cuModuleUnload), SLOT(cuGraphLaunch),
      SLOT(cuGraphDestroyNode), SLOT(cuArrayDestroy), SLOT(cuLinkComplete)}},
    {allocate, {SLOT(cuMemAlloc_v2), SLOT(cuMemAllocAsync)}},
    {release, {SLOT(cuMemFree_v2), SLOT(cuMemFreeAsync)}},
    {to_device, {SLOT(cuMemcpyHtoD_v2), SLOT(cuMemcpyHtoDAsync_v2)}},
    {to_host, {SLOT(cuMemcpyDtoH_v2), SLOT(cuMemcpyDtoHAsync_v2)}},
    {on_device, {SLOT(cuMemcpyDtoD_v2), SLOT(cuMemcpyDtoDAsync_v2)}},
    {point_map, {SLOT(cuTensorMapReplaceAddress)}},
    {fill, {SLOT(cuMemsetD8Async)}},
    {copy_box, {SLOT(cuMemcpy3D_v2), SLOT(cuMemcpy3DAsync_v2)}},
    {call_back, {SLOT(cuStreamAddCallback)}},
    {parameter_info, {SLOT(cuFuncGetParamInfo), SLOT(cuKernelGetParamInfo)}},
    {launch, {SLOT(cuLaunchKernel)}},
    /* Their success would promise results that are not there. */
    {refuse, {SLOT(cuGraphAddNode_v2), SLOT(cuMemHostRegister_v2)}},
};

static void install(void)
{
    rig_send(WIRE_SYNC, true, "", 0);
    for (size_t slot = 0; slot < sizeof driver; slot += sizeof(void *))
        *(void **)((char *)&driver + slot) = agree;
    for (size_t i = 0; i < ARRAY_SIZE(behaviours); i++) {
        for (const size_t *slot = behaviours[i].slots; *slot; slot++)
            *(void **)((char *)&driver + *slot) = behaviours[i].function;
    }
    driver.ipc = NULL;
    driver.hook = NULL;
    driver.writes_like_host = false;
    /* Opening would reserve the address space that a request names. */
    worker.opened = true;
}

static void reset(void)
{
    for (struct map_slot *slot; (slot = map_next(&worker.objects.by_id, NULL));)
        objects_drop(&worker.objects, slot->value);
    memset(worker.primaries, 0, sizeof worker.primaries);
    worker.deferred_error = CUDA_SUCCESS;
    next_value = FIRST_VALUE;
    allocation_count = 0;
    REQUIRE(rig_malloc(STAND_IN_MEMORY_SIZE) == STAND_IN_MEMORY);
    REQUIRE(rig_malloc(STAND_IN_MEMORY_SIZE) == STAND_IN_OTHER_MEMORY);
    for (enum object_kind kind = 0; kind < KIND_MIRROR; kind++) {
        struct object model = {STAND_IN_FIRST_HANDLE + kind, next_value++, .kind = kind};
        struct object *object = objects_add(&worker.objects, &model);
        if (kind == KIND_LINK || kind == KIND_USER_OBJECT)
            object->data = calloc(1, 8 * KIB);
    }
}

int stand_in_run(const uint8_t *script, size_t size)
{
    if (!worker.opened)
        install();
    reset();
    for (size_t length; size >= 4; script += length, size -= length) {
        uint32_t head = wire_get32(script);
        bool wants_answer = !(head & 0x8000);
        length = 4 + min_u64(head >> 16, size - 4);
        rig_send(head & 0x7fff, wants_answer, script + 4, length - 4);
        REQUIRE(rig_answer.count == (wants_answer || rig_answer.fault));
        REQUIRE(!worker.retired_count && list_empty(&worker.paused_jobs));
    }
    return rig_answer.fault ? (int)rig_answer.fault : (int)rig_answer.result;
}
