#include "remote/worker/kernels.h"

#include <stdlib.h>

#include "remote/calls/layouts.h"
#include "remote/worker/contexts.h"

/* Asking about a kernel can make the driver load it, so a large module is listed by name only. */
#define DESCRIBED_MAX 64
#define DESCRIBED_IMAGE_MAX (64 * KIB)

static CUresult parameter_info(void *function, bool is_kernel, size_t index,
                               struct kernel_parameter *parameter)
{
    size_t offset = 0, size = 0;
    CUresult result = is_kernel ? driver.cuKernelGetParamInfo(function, index, &offset, &size)
                                : driver.cuFuncGetParamInfo(function, index, &offset, &size);
    if (!result && (index >= KERNEL_ARGUMENTS_MAX || offset + size > KERNEL_ARGUMENTS_MAX))
        return CUDA_ERROR_NOT_SUPPORTED;
    *parameter = (struct kernel_parameter){offset, size};
    return result;
}

static const char *name_of(void *function, bool is_kernel)
{
    const char *name = NULL;
    CUresult result =
        is_kernel ? driver.cuKernelGetName(&name, function) : driver.cuFuncGetName(&name, function);
    return result || !name ? "" : name;
}

static uint32_t attribute_of(void *function, bool is_kernel, CUfunction_attribute attribute)
{
    int value = 0;
    CUdevice device = 0;
    if (is_kernel)
        driver.cuCtxGetDevice(&device);
    CUresult result = is_kernel ? driver.cuKernelGetAttribute(&value, attribute, function, device)
                                : driver.cuFuncGetAttribute(&value, attribute, function);
    return result ? 0 : value;
}

static CUresult read_layout_here(void *function, bool is_kernel, struct kernel **layout)
{
    struct kernel_parameter parameter;
    uint32_t count = 0;
    CUresult result;
    while (!(result = parameter_info(function, is_kernel, count, &parameter)))
        count++;
    if (result != CUDA_ERROR_INVALID_VALUE)
        return result;
    struct kernel *kernel = *layout = kernel_new(name_of(function, is_kernel), count);
    if (!kernel)
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (uint32_t i = 0; i < count; i++) {
        parameter_info(function, is_kernel, i, &kernel->parameters[i]);
        parameter = kernel->parameters[i];
        kernel->arguments_size = max_u64(kernel->arguments_size, parameter.offset + parameter.size);
    }
    return CUDA_SUCCESS;
}

/* A driver tells a kernel's parameters only in a context, which the client's thread may lack. */
static CUresult read_layout(void *function, bool is_kernel, struct kernel **layout)
{
    CUresult result = read_layout_here(function, is_kernel, layout);
    if (result != CUDA_ERROR_INVALID_CONTEXT)
        return result;
    map_for_each (slot, &worker.objects.by_id) {
        const struct object *context = slot->value;
        if (!result || context->kind != KIND_CONTEXT || job_is_retired(context) ||
            driver.cuCtxPushCurrent_v2((CUcontext)context->value))
            continue;
        result = read_layout_here(function, is_kernel, layout);
        driver.cuCtxPopCurrent_v2(&(CUcontext){0});
    }
    return result;
}

static CUresult describe(struct codec *out, void *function, bool is_kernel)
{
    struct kernel *kernel;
    CUresult result = read_layout(function, is_kernel, &kernel);
    if (result)
        return result;
    /* One that was only enumerated does not tell its limits. */
    if (!is_kernel)
        driver.cuFuncLoad(function);
    kernel->described = true;
    kernel->max_threads =
        attribute_of(function, is_kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    kernel->max_dynamic_shared =
        attribute_of(function, is_kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    kernel_write(out, kernel);
    free(kernel);
    return CUDA_SUCCESS;
}

/* Moves what `out` holds into the job's memory. */
static struct blob finish(struct job *job, struct codec *out)
{
    size_t size = codec_size(out);
    bool fits = !out->result && size <= CODEC_LIST_MAX;
    void *bytes = fits ? codec_alloc(&job->codec, size, 1) : NULL;
    struct blob blob = {bytes ? memcpy(bytes, out->start, size) : NULL, bytes ? size : 0};
    codec_release(out);
    return blob;
}

static void **enumerate(struct job *job, CUmodule module, CUlibrary library, unsigned *count)
{
    if (module ? driver.cuModuleGetFunctionCount(count, module)
               : driver.cuLibraryGetKernelCount(count, library))
        return NULL;
    void *handles = codec_alloc(&job->codec, *count, sizeof(void *));
    if (handles && *count &&
        (module ? driver.cuModuleEnumerateFunctions(handles, *count, module)
                : driver.cuLibraryEnumerateKernels(handles, *count, library)))
        return NULL;
    return handles;
}

struct blob kernels_list(struct job *job, CUmodule module, CUlibrary library, size_t image_size)
{
    unsigned count = 0;
    void **handles = enumerate(job, module, library, &count);
    if (!handles)
        return (struct blob){0};
    struct codec out;
    codec_init(&out);
    codec_start_writing(&out);
    CODEC_VALUE(&out, count);
    bool is_large = count > DESCRIBED_MAX || (count > 1 && image_size > DESCRIBED_IMAGE_MAX);
    for (unsigned i = 0; i < count; i++) {
        if (is_large || describe(&out, handles[i], !module))
            kernel_write(&out, &(struct kernel){.name = name_of(handles[i], !module)});
    }
    return finish(job, &out);
}

static struct object *function_object(CUfunction function)
{
    struct object *object = job_object(KIND_KERNEL, function);
    return object ? object : job_object(KIND_FUNCTION, function);
}

/* A driver may give only the function that a kernel has in the node's context. */
static bool is_function_of_kernel(CUfunction function)
{
    const char *name = name_of(function, false);
    map_for_each (slot, &worker.objects.by_id) {
        const struct object *object = slot->value;
        const struct kernel *layout = object->kind == KIND_KERNEL ? object->data : NULL;
        CUfunction found;
        if (layout && strcmp(layout->name, name) == 0 &&
            !driver.cuKernelGetFunction(&found, (CUkernel)object->value) && found == function)
            return true;
    }
    return false;
}

bool kernels_is_clients(CUfunction function, CUkernel kernel)
{
    return function_object(function) ||
           (kernel ? job_object(KIND_KERNEL, kernel) != NULL : is_function_of_kernel(function));
}

CUresult work_remote_describe(struct job *job, CUfunction function, struct blob *kernel)
{
    struct codec out;
    codec_init(&out);
    codec_start_writing(&out);
    CUresult result = describe(&out, function, job_object(KIND_KERNEL, function));
    *kernel = finish(job, &out);
    return result;
}

CUresult work_remote_function_attributes(struct job *job, CUfunction function, uint32_t count,
                                         int *values, CUresult *results)
{
    for (uint32_t i = 0; i < count; i++)
        results[i] = driver.cuFuncGetAttribute(&values[i], i, function);
    /* Attribute 0 always exists, so its error is the function's, and is not to be remembered. */
    return count ? results[0] : CUDA_SUCCESS;
}

/* The parameters of a function or kernel that has a handle. Its object keeps them. */
static const struct kernel *layout_of(struct codec *codec, CUfunction function)
{
    struct object *object = job_of(codec)->function;
    if (!object || object->value != (uint64_t)function)
        object = function_object(function);
    struct kernel *layout = NULL;
    if (!object) {
        codec_fail(codec, CUDA_ERROR_INVALID_HANDLE);
    } else if (UNLIKELY(!object->data)) {
        /* A request is decoded before its context is entered, on whichever thread has it. */
        CUresult result = contexts_enter(job_of(codec));
        codec_fail(codec,
                   result ? result : read_layout(function, object->kind == KIND_KERNEL, &layout));
    }
    if (layout)
        object->data = layout;
    return codec->result || !object ? NULL : object->data;
}

void codec_arguments(struct codec *codec, struct arguments *arguments, CUfunction function)
{
    const struct kernel *kernel = codec->result ? NULL : layout_of(codec, function);
    const uint8_t *packed = kernel ? layout_arguments(codec, kernel, arguments) : NULL;
    if (!packed || codec->writing)
        return;
    struct job *job = job_of(codec);
    arguments->parameters = kernel->parameter_count <= ARRAY_SIZE(job->parameters)
                                ? job->parameters
                                : codec_alloc(codec, kernel->parameter_count, sizeof(void *));
    if (arguments->parameters)
        kernel_point_at(kernel, packed, arguments->parameters);
}

CUresult work_remote_launch(struct job *job, CUfunction function, CUstream stream,
                            const struct geometry *geometry, uint32_t form,
                            uint32_t attribute_count, const CUlaunchAttribute *attributes,
                            struct arguments arguments)
{
    void **parameters = arguments.parameters;
    const uint32_t *grid = geometry->grid, *block = geometry->block;
    if (form == LAUNCH_PLAIN && !attribute_count)
        return driver.cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1],
                                     block[2], geometry->shared, stream, parameters, NULL);
    if (form == LAUNCH_COOPERATIVE && !attribute_count)
        return driver.cuLaunchCooperativeKernel(function, grid[0], grid[1], grid[2], block[0],
                                                block[1], block[2], geometry->shared, stream,
                                                parameters);
    if (form != LAUNCH_EXTENDED)
        return CUDA_ERROR_INVALID_VALUE;
    CUlaunchConfig config = {grid[0],          grid[1],  grid[2],
                             block[0],         block[1], block[2],
                             geometry->shared, stream,   (CUlaunchAttribute *)attributes,
                             attribute_count};
    return driver.cuLaunchKernelEx(&config, function, parameters, NULL);
}

CUresult work_remote_best_block_size(struct job *job, CUfunction function, size_t shared, int limit,
                                     uint32_t flags, int *grid, int *block)
{
    return driver.cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, NULL, shared,
                                                            limit, flags);
}
