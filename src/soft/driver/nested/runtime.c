/* These run on the engine's threads, without the driver's lock. */
#include "soft/driver/nested/runtime.h"

#include <string.h>

#include "cuda/runtime_errors.h"
#include "soft/driver/code/launch.h"
#include "soft/driver/core/attributes.h"
#include "soft/driver/nested/family.h"

/* cudaStreamTailLaunch, which the headers define for nvcc alone. */
#define TAIL_STREAM 3
/* All work runs in the order of the calls, so streams and events need no state. */
#define ANY_HANDLE UINT64_C(0x100)
#define UNKNOWN_ERROR_KEY (FAMILY_TEXT_KEYS / 2 - 1)

static struct family *family_of(const struct exec_call *call)
{
    return call->launch->user;
}

/* The thread's word is its last error. */
static uint64_t refuse(struct exec_call *call, cudaError_t error)
{
    return *call->thread_word = error;
}

/* Stores a result where the first argument points. */
static uint64_t give(struct exec_call *call, const void *bytes, size_t size)
{
    if (!call->arguments[0] || !exec_call_write(call, call->arguments[0], bytes, size))
        return refuse(call, cudaErrorInvalidValue);
    return cudaSuccess;
}

static uint64_t give_int(struct exec_call *call, int value)
{
    return give(call, &value, sizeof value);
}

static uint64_t give_wide(struct exec_call *call, uint64_t value)
{
    return give(call, &value, sizeof value);
}

static uint64_t peek_error(struct exec_call *call)
{
    return *call->thread_word;
}

static uint64_t take_error(struct exec_call *call)
{
    uint64_t error = *call->thread_word;
    *call->thread_word = cudaSuccess;
    return error;
}

static uint64_t describe_error(struct exec_call *call, bool by_name)
{
    cudaError_t error = min_u64(call->arguments[0], UNKNOWN_ERROR_KEY);
    return family_text(family_of(call), 2 * error + by_name,
                       by_name ? runtime_error_name(error) : runtime_error_text(error));
}

static uint64_t get_error_name(struct exec_call *call)
{
    return describe_error(call, true);
}

static uint64_t get_error_string(struct exec_call *call)
{
    return describe_error(call, false);
}

static uint64_t get_device(struct exec_call *call)
{
    return give_int(call, family_of(call)->device);
}

static uint64_t get_device_count(struct exec_call *call)
{
    return give_int(call, driver.device_count);
}

static uint64_t get_version(struct exec_call *call)
{
    return give_int(call, CUDA_VERSION);
}

static uint64_t get_attribute(struct exec_call *call)
{
    uint64_t attribute = call->arguments[1];
    CUdevice device = (CUdevice)call->arguments[2];
    if (!device_exists(device))
        return refuse(call, cudaErrorInvalidDevice);
    if (!attribute || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return refuse(call, cudaErrorInvalidValue);
    return give_int(call, attribute_of_device(attribute, device));
}

static uint64_t get_limit(struct exec_call *call)
{
    if (call->arguments[1] >= CONTEXT_LIMITS)
        return refuse(call, cudaErrorUnsupportedLimit);
    return give_wide(call, family_of(call)->limits[call->arguments[1]]);
}

static uint64_t get_cache_config(struct exec_call *call)
{
    return give_int(call, family_of(call)->cache_config);
}

static uint64_t get_bank_size(struct exec_call *call)
{
    return give_int(call, cudaSharedMemBankSizeFourByte);
}

static uint64_t create_stream(struct exec_call *call)
{
    if (call->arguments[1] & ~(uint64_t)cudaStreamNonBlocking)
        return refuse(call, cudaErrorInvalidValue);
    return give_wide(call, ANY_HANDLE);
}

static uint64_t create_event(struct exec_call *call)
{
    if (!(call->arguments[1] & cudaEventDisableTiming))
        return refuse(call, cudaErrorInvalidValue);
    return give_wide(call, ANY_HANDLE);
}

static uint64_t check_handle(struct exec_call *call, uint64_t handle)
{
    return handle == ANY_HANDLE ? cudaSuccess : refuse(call, cudaErrorInvalidResourceHandle);
}

/* Destroys a stream or an event, or records an event. */
static uint64_t use_handle(struct exec_call *call)
{
    return check_handle(call, call->arguments[0]);
}

static uint64_t wait_for_event(struct exec_call *call)
{
    return check_handle(call, call->arguments[1]);
}

static uint64_t allocate(struct exec_call *call)
{
    uint64_t address = exec_call_malloc(call, call->arguments[1]);
    if (!address)
        return refuse(call, cudaErrorMemoryAllocation);
    uint64_t error = give_wide(call, address);
    if (error)
        exec_call_free(call, address);
    return error;
}

static uint64_t release(struct exec_call *call)
{
    return exec_call_free(call, call->arguments[0]) ? cudaSuccess
                                                    : refuse(call, cudaErrorInvalidValue);
}

static struct exec_kernel *kernel_at(const struct exec_call *call, uint64_t address)
{
    return exec_module_kernel_at(family_of(call)->module->program, address);
}

/*
 * The module's own record of a function needs the lock, so this makes another. It allows as much
 * shared memory as the host could have asked for.
 */
static bool describe_function(struct exec_call *call, struct exec_kernel *kernel,
                              struct function *function)
{
    *function = (struct function){.module = family_of(call)->module, .code = kernel};
    if (!kernel || function_prepare(function) != CUDA_SUCCESS)
        return false;
    function->settings.has_dynamic_shared_max = true;
    function->settings.dynamic_shared_max =
        function_shared_left(function, DEVICE_LIMIT(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    return true;
}

static uint64_t get_function_attributes(struct exec_call *call)
{
    struct function function;
    if (!describe_function(call, kernel_at(call, call->arguments[1]), &function))
        return refuse(call, cudaErrorInvalidDeviceFunction);
#define OF(name) function_attribute(&function, CU_FUNC_ATTRIBUTE_##name)
    struct cudaFuncAttributes attributes = {
        .sharedSizeBytes = OF(SHARED_SIZE_BYTES),
        .constSizeBytes = OF(CONST_SIZE_BYTES),
        .localSizeBytes = OF(LOCAL_SIZE_BYTES),
        .maxThreadsPerBlock = OF(MAX_THREADS_PER_BLOCK),
        .numRegs = OF(NUM_REGS),
        .ptxVersion = OF(PTX_VERSION),
        .binaryVersion = OF(BINARY_VERSION),
        .maxDynamicSharedSizeBytes = OF(MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .preferredShmemCarveout = OF(PREFERRED_SHARED_MEMORY_CARVEOUT),
    };
#undef OF
    return give(call, &attributes, offsetof(struct cudaFuncAttributes, reserved));
}

static uint64_t get_occupancy(struct exec_call *call)
{
    struct function function;
    int32_t threads = call->arguments[2];
    if (!describe_function(call, kernel_at(call, call->arguments[1]), &function))
        return refuse(call, cudaErrorInvalidDeviceFunction);
    if (threads <= 0)
        return refuse(call, cudaErrorInvalidValue);
    return give_int(call, function_occupancy(&function, threads, call->arguments[3]));
}

/* `shape` is the grid, the block and the bytes of shared memory. */
static struct child_grid grid_of(const struct exec_call *call, uint64_t kernel,
                                 const uint64_t shape[7])
{
    return (struct child_grid){kernel_at(call, kernel),
                               {shape[0], shape[1], shape[2]},
                               {shape[3], shape[4], shape[5]},
                               shape[6]};
}

static uint64_t take_buffer(struct exec_call *call, const struct child_grid *grid)
{
    uint64_t buffer = family_take_buffer(family_of(call), grid);
    if (!buffer)
        refuse(call, cudaErrorLaunchPendingCountExceeded);
    return buffer;
}

static uint64_t take_plain_buffer(struct exec_call *call)
{
    if (call->arguments[1] <= FAMILY_PARAM_BYTES)
        return take_buffer(call, &(struct child_grid){0});
    refuse(call, cudaErrorInvalidValue);
    return 0;
}

static uint64_t take_described_buffer(struct exec_call *call)
{
    struct child_grid grid = grid_of(call, call->arguments[0], call->arguments + 1);
    if (!grid.kernel || exec_kernel_signature(grid.kernel)->param_bytes <= FAMILY_PARAM_BYTES)
        return take_buffer(call, &grid);
    refuse(call, cudaErrorInvalidValue);
    return 0;
}

static uint64_t queue_grid(struct exec_call *call, const struct child_grid *grid,
                           const char *params, uint64_t stream)
{
    struct function function;
    if (!describe_function(call, grid->kernel, &function))
        return refuse(call, cudaErrorInvalidDeviceFunction);
    if (exec_kernel_signature(grid->kernel)->param_bytes > (params ? FAMILY_PARAM_BYTES : 0))
        return refuse(call, cudaErrorInvalidValue);
    if (launch_check_shape(&function, grid->grid, grid->block, grid->shared_bytes) != CUDA_SUCCESS)
        return refuse(call, cudaErrorInvalidConfiguration);
    if (!family_queue_grid(family_of(call), grid, params, stream == TAIL_STREAM))
        return refuse(call, cudaErrorLaunchPendingCountExceeded);
    return cudaSuccess;
}

static uint64_t launch_described(struct exec_call *call)
{
    struct child_grid grid;
    char params[FAMILY_PARAM_BYTES];
    if (!family_return_buffer(family_of(call), call->arguments[0], &grid, params))
        return refuse(call, cudaErrorInvalidValue);
    return queue_grid(call, &grid, params, call->arguments[1]);
}

/* A kernel without parameters needs no buffer. */
static uint64_t launch_plain(struct exec_call *call)
{
    struct child_grid grid;
    char params[FAMILY_PARAM_BYTES];
    uint64_t buffer = call->arguments[1];
    if (buffer && !family_return_buffer(family_of(call), buffer, &grid, params))
        return refuse(call, cudaErrorInvalidValue);
    grid = grid_of(call, call->arguments[0], call->arguments + 2);
    return queue_grid(call, &grid, buffer ? params : NULL, call->arguments[9]);
}

static bool holds_rows(const struct child_transfer *transfer, const struct child_side *side)
{
    return side->address && (transfer->height == 1 || side->pitch >= transfer->width) &&
           (transfer->depth == 1 || side->slice_pitch / transfer->height >= transfer->width);
}

static uint64_t queue_transfer(struct exec_call *call, struct child_transfer transfer,
                               uint64_t stream)
{
    if (!transfer.width || !transfer.height || !transfer.depth)
        return cudaSuccess;
    if (!holds_rows(&transfer, &transfer.to) ||
        (!transfer.fills && !holds_rows(&transfer, &transfer.from)))
        return refuse(call, cudaErrorInvalidValue);
    if (!family_queue_transfer(family_of(call), &transfer, stream == TAIL_STREAM))
        return refuse(call, cudaErrorLaunchPendingCountExceeded);
    return cudaSuccess;
}

static uint64_t queue_copy(struct exec_call *call, struct child_transfer copy, uint64_t kind,
                           uint64_t stream)
{
    if (kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
        return refuse(call, cudaErrorInvalidMemcpyDirection);
    return queue_transfer(call, copy, stream);
}

static uint64_t copy_1d(struct exec_call *call)
{
    const uint64_t *in = call->arguments;
    struct child_transfer copy = {
        .to.address = in[0], .from.address = in[1], .width = in[2], .height = 1, .depth = 1};
    return queue_copy(call, copy, in[3], in[4]);
}

static uint64_t copy_2d(struct exec_call *call)
{
    const uint64_t *in = call->arguments;
    struct child_transfer copy = {.to = {.address = in[0], .pitch = in[1]},
                                  .from = {.address = in[2], .pitch = in[3]},
                                  .width = in[4],
                                  .height = in[5],
                                  .depth = 1};
    return queue_copy(call, copy, in[6], in[7]);
}

static struct child_side side_of(struct cudaPitchedPtr memory, struct cudaPos start)
{
    uint64_t slice_pitch = memory.pitch * memory.ysize;
    uint64_t offset = start.x + start.y * memory.pitch + start.z * slice_pitch;
    return (struct child_side){memory.ptr ? (uintptr_t)memory.ptr + offset : 0, memory.pitch,
                               slice_pitch};
}

static uint64_t copy_3d(struct exec_call *call)
{
    struct cudaMemcpy3DParms in;
    if (!call->arguments[0] ||
        !exec_call_read(call, call->arguments[0], &in,
                        offsetof(struct cudaMemcpy3DParms, kind) + sizeof in.kind) ||
        in.srcArray || in.dstArray)
        return refuse(call, cudaErrorInvalidValue);
    struct child_transfer copy = {.to = side_of(in.dstPtr, in.dstPos),
                                  .from = side_of(in.srcPtr, in.srcPos),
                                  .width = in.extent.width,
                                  .height = in.extent.height,
                                  .depth = in.extent.depth};
    return queue_copy(call, copy, in.kind, call->arguments[1]);
}

static uint64_t queue_fill(struct exec_call *call, struct child_side to, uint8_t value,
                           struct cudaExtent extent, uint64_t stream)
{
    struct child_transfer fill = {.to = to,
                                  .width = extent.width,
                                  .height = extent.height,
                                  .depth = extent.depth,
                                  .fills = true,
                                  .value = value};
    return queue_transfer(call, fill, stream);
}

static uint64_t fill_1d(struct exec_call *call)
{
    const uint64_t *in = call->arguments;
    return queue_fill(call, (struct child_side){.address = in[0]}, in[1],
                      (struct cudaExtent){in[2], 1, 1}, in[3]);
}

static uint64_t fill_2d(struct exec_call *call)
{
    const uint64_t *in = call->arguments;
    return queue_fill(call, (struct child_side){.address = in[0], .pitch = in[1]}, in[2],
                      (struct cudaExtent){in[3], in[4], 1}, in[5]);
}

static uint64_t fill_3d(struct exec_call *call)
{
    const uint64_t *in = call->arguments;
    return queue_fill(call, (struct child_side){in[0], in[1], in[1] * in[3]}, in[4],
                      (struct cudaExtent){in[5], in[6], in[7]}, in[8]);
}

/* The names lack their prefix, and the suffix of the per-thread default stream. */
static const struct exec_supplied calls[] = {
    {"PeekAtLastError", "", peek_error},
    {"GetLastError", "", take_error},
    {"GetErrorName", "n", get_error_name},
    {"GetErrorString", "n", get_error_string},
    {"GetDevice", "w", get_device},
    {"GetDeviceCount", "w", get_device_count},
    {"RuntimeGetVersion", "w", get_version},
    {"DeviceGetAttribute", "wnn", get_attribute},
    {"DeviceGetLimit", "wn", get_limit},
    {"DeviceGetCacheConfig", "w", get_cache_config},
    {"DeviceGetSharedMemConfig", "w", get_bank_size},
    {"StreamCreateWithFlags", "wn", create_stream},
    {"StreamDestroy", "w", use_handle},
    {"StreamWaitEvent", "wwn", wait_for_event},
    {"EventCreateWithFlags", "wn", create_event},
    {"EventRecord", "ww", use_handle},
    {"EventRecordWithFlags", "wwn", use_handle},
    {"EventDestroy", "w", use_handle},
    {"Malloc", "ww", allocate},
    {"Free", "w", release},
    {"FuncGetAttributes", "ww", get_function_attributes},
    {"OccupancyMaxActiveBlocksPerMultiprocessor", "wwnw", get_occupancy},
    {"OccupancyMaxActiveBlocksPerMultiprocessorWithFlags", "wwnwn", get_occupancy},
    {"GetParameterBuffer", "ww", take_plain_buffer},
    {"GetParameterBufferV2", "wddn", take_described_buffer},
    {"LaunchDevice", "wwddnw", launch_plain},
    {"LaunchDeviceV2", "ww", launch_described},
    {"MemcpyAsync", "wwwnw", copy_1d},
    {"Memcpy2DAsync", "wwwwwwnw", copy_2d},
    {"Memcpy3DAsync", "ww", copy_3d},
    {"MemsetAsync", "wnww", fill_1d},
    {"Memset2DAsync", "wwnwww", fill_2d},
    {"Memset3DAsync", "pnew", fill_3d},
};

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* CUDA 12 gave the calls a prefix of their own. */
const struct exec_supplied *nested_supplier(const char *name)
{
    const char *stem = after(name, "__cudaCDP2");
    stem = stem ? stem : after(name, "cuda");
    for (size_t i = 0; stem && i < ARRAY_SIZE(calls); i++) {
        const char *rest = after(stem, calls[i].name);
        if (rest && (!*rest || strcmp(rest, "_ptsz") == 0))
            return &calls[i];
    }
    return NULL;
}
