#include "remote/client/launch.h"

#include "remote/client/call.h"
#include "remote/client/devices.h"
#include "remote/client/functions.h"
#include "remote/client/host_memory.h"
#include "remote/client/mirrors.h"

/* CUDA does not say which parameters are pointers, and a structure may hold some. */
CUresult launch_reach_host_memory(int server, uint8_t *arguments, size_t size)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t at = 0; !result && at + 8 <= size; at += 8) {
        CUdeviceptr address = wire_get64(arguments + at);
        struct object memory;
        if (LIKELY(!host_memory_may_hold(address)) || !host_memory_find(address, &memory))
            continue;
        result = mirrors_reach_host(server, &address);
        wire_put64(arguments + at, address);
    }
    return result;
}

struct launch {
    CUfunction function;
    CUstream stream;
    struct geometry geometry;
    enum launch_form form;
    uint32_t attribute_count;
    const CUlaunchAttribute *attributes;
    void **parameters, **extra;
};

static bool is_within_limits(const struct geometry *geometry, const struct kernel *kernel,
                             const struct device_attributes *device)
{
    const int *limits = device->values;
    bool within = geometry->shared <= kernel->max_dynamic_shared;
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        /* Less one, so that zero is too large. */
        within &=
            geometry->grid[axis] - 1 < (uint32_t)limits[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis];
        within &= geometry->block[axis] - 1 <
                  (uint32_t)limits[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis];
        threads *= geometry->block[axis];
    }
    return within && threads <= kernel->max_threads;
}

/* Of all that decides whether the driver accepts a launch. With the client locked. */
static uint64_t hash_of(const struct launch *launch)
{
    uint64_t hash =
        client_hash((uint64_t)launch->form << 32, &client.generation, sizeof client.generation);
    hash = client_hash(hash, &this_thread.current, sizeof this_thread.current);
    hash = client_hash(hash, &launch->geometry, sizeof launch->geometry);
    for (uint32_t i = 0; launch->attributes && i < launch->attribute_count; i++) {
        const CUlaunchAttribute *attribute = &launch->attributes[i];
        hash = client_hash(hash, &attribute->id, sizeof attribute->id);
        hash = client_hash(hash, &attribute->value, sizeof attribute->value.clusterDim);
    }
    return hash;
}

static void prove(CUfunction handle, uint64_t hash)
{
    struct function *function;
    client_lock();
    if (!functions_describe(handle, &function))
        function->proven = hash;
    client_unlock();
}

/* Whether the driver will accept the launch. With the client locked. */
static bool is_sure(const struct launch *launch, const struct function *function,
                    const struct object *context)
{
    if (!context || context->inactive)
        return false;
    bool is_simple = launch->form != LAUNCH_COOPERATIVE && !launch->attribute_count &&
                     (!launch->geometry.shared || !client.shared_limits_changed);
    const struct device_attributes *device = client.devices[context->device].attributes;
    return (is_simple && is_within_limits(&launch->geometry, function->kernel, device)) ||
           hash_of(launch) == function->proven;
}

/* A launch that the client cannot judge is asked about once, and queued when it comes again. */
static CUresult run(const struct launch *launch)
{
    CLIENT_REQUIRE(true);
    _Alignas(16) uint8_t arguments[KERNEL_ARGUMENTS_MAX];
    struct function *function;
    client_lock();
    CUresult result = functions_describe(launch->function, &function);
    if (!result)
        result = kernel_pack(function->kernel, launch->parameters, launch->extra, arguments);
    if (result) {
        client_unlock();
        return result;
    }
    size_t size = function->kernel->arguments_size;
    const struct object *context = objects_get(&client.objects, this_thread.current);
    int server = context ? context->server : 0;
    bool sure = is_sure(launch, function, context);
    uint64_t hash = sure ? 0 : hash_of(launch);
    client_unlock();

    result = launch_reach_host_memory(server, arguments, size);
    if (!result)
        result = send_remote_launch(sure, launch->function, launch->stream, launch->geometry,
                                    launch->form, launch->attribute_count, launch->attributes,
                                    (struct blob){arguments, size});
    if (!result && !sure)
        prove(launch->function, hash);
    return result;
}

struct quick_launch {
    struct plain_launch head;
    uint8_t arguments[512];
};

static bool is_here(const struct object *object, const struct object *context)
{
    return object && (object->context == context->id || object->server == SERVER_ANY);
}

/* Encodes a launch that needs nothing but queueing, and returns its server, or else NULL. */
static struct server *encode_quickly(const struct launch *launch, uint64_t current,
                                     struct quick_launch *quick)
{
    const struct objects *objects = &client.objects;
    const struct object *context = objects_get(objects, current);
    const struct object *object =
        objects_get_kind(objects, KIND_FUNCTION, (uint64_t)launch->function);
    if (!context || objects->captures || !is_here(object, context))
        return NULL;
    uint64_t stream = (uint64_t)api_stream(launch->stream);
    if (stream != (uint64_t)CU_STREAM_LEGACY) {
        struct object *named = objects_get_kind(objects, KIND_STREAM, stream);
        if (!is_here(named, context))
            return NULL;
        named->uses++;
    }
    const struct function *function = object->data;
    const struct kernel *kernel = function ? function->kernel : NULL;
    if (!kernel || kernel->arguments_size > sizeof quick->arguments ||
        !is_sure(launch, function, context) ||
        kernel_pack(kernel, launch->parameters, launch->extra, quick->arguments))
        return NULL;
    const uint32_t *grid = launch->geometry.grid, *block = launch->geometry.block;
    quick->head = (struct plain_launch){current,
                                        object->id,
                                        stream,
                                        {grid[0], grid[1], grid[2]},
                                        {block[0], block[1], block[2]},
                                        launch->geometry.shared,
                                        .size = kernel->arguments_size};
    return &client.servers[context->server];
}

/* False, having done nothing, where the launch must take the general way. */
static bool queue_quickly(const struct launch *launch)
{
    const struct thread *thread = &this_thread;
    if (client.state || thread->in_callback)
        return false;
    struct quick_launch quick;
    client_lock();
    struct server *server = encode_quickly(launch, thread->current, &quick);
    client_unlock();
    if (!server || server->in_doubt || server->mirrors.count)
        return false;
    for (size_t at = 0; at + 8 <= quick.head.size; at += 8) {
        if (host_memory_may_hold(wire_get64(quick.arguments + at)))
            return false;
    }
    return !session_queue(server->session, WIRE_LAUNCH, &quick,
                          sizeof quick.head + quick.head.size);
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    struct geometry geometry = {
        {gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ}, sharedMemBytes};
    struct launch launch = {f, hStream, geometry, LAUNCH_PLAIN, 0, NULL, kernelParams, extra};
    return queue_quickly(&launch) ? CUDA_SUCCESS : run(&launch);
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                                   unsigned int gridDimZ, unsigned int blockDimX,
                                   unsigned int blockDimY, unsigned int blockDimZ,
                                   unsigned int sharedMemBytes, CUstream hStream,
                                   void **kernelParams)
{
    struct geometry geometry = {
        {gridDimX, gridDimY, gridDimZ}, {blockDimX, blockDimY, blockDimZ}, sharedMemBytes};
    return run(
        &(struct launch){f, hStream, geometry, LAUNCH_COOPERATIVE, 0, NULL, kernelParams, NULL});
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    CLIENT_REQUIRE(config);
    struct geometry geometry = {{config->gridDimX, config->gridDimY, config->gridDimZ},
                                {config->blockDimX, config->blockDimY, config->blockDimZ},
                                config->sharedMemBytes};
    return run(&(struct launch){f, config->hStream, geometry, LAUNCH_EXTENDED, config->numAttrs,
                                config->attrs, kernelParams, extra});
}

/* The function that gives the shared memory is the program's, so the search runs here. */
static CUresult search_block_size(int *grid, int *block, CUfunction function,
                                  CUoccupancyB2DSize shared_of, int limit, unsigned flags)
{
    CUdevice device;
    int most = 0, warp = 0, processors = 0, best = 0;
    CUresult result = cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    if (result || (result = cuCtxGetDevice(&device)))
        return result;
    cuDeviceGetAttribute(&warp, CU_DEVICE_ATTRIBUTE_WARP_SIZE, device);
    cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    *grid = *block = 0;
    for (int size = limit && limit < most ? limit : most; !result && size > 0 && warp > 0;
         size = (size - 1) / warp * warp) {
        int blocks = 0;
        result = cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, function, size,
                                                                      shared_of(size), flags);
        if (blocks * size > best) {
            best = blocks * size;
            *grid = blocks * processors;
            *block = size;
        }
    }
    return result;
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *minGridSize, int *blockSize,
                                                   CUfunction func,
                                                   CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                                   size_t dynamicSMemSize, int blockSizeLimit,
                                                   unsigned int flags)
{
    CLIENT_REQUIRE(minGridSize && blockSize && blockSizeLimit >= 0);
    if (blockSizeToDynamicSMemSize)
        return search_block_size(minGridSize, blockSize, func, blockSizeToDynamicSMemSize,
                                 blockSizeLimit, flags);
    return send_remote_best_block_size(func, dynamicSMemSize, blockSizeLimit, flags, minGridSize,
                                       blockSize);
}

CUresult cuOccupancyMaxPotentialBlockSize(int *minGridSize, int *blockSize, CUfunction func,
                                          CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                          size_t dynamicSMemSize, int blockSizeLimit)
{
    return cuOccupancyMaxPotentialBlockSizeWithFlags(minGridSize, blockSize, func,
                                                     blockSizeToDynamicSMemSize, dynamicSMemSize,
                                                     blockSizeLimit, CU_OCCUPANCY_DEFAULT);
}
