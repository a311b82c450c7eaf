/* What can be asked of functions and kernels, and set on them. */
#include "soft/driver/code/module.h"
#include "soft/driver/core/attributes.h"

CUresult function_prepare(struct function *function)
{
    if (!function->prepared) {
        struct exec_error error;
        int status = exec_kernel_prepare(function->code, &function->resources, &error);
        function->failure = jit_log_engine(NULL, status, &error);
        function->prepared = function->failure != CUDA_ERROR_OUT_OF_MEMORY;
    }
    return function->failure;
}

CUresult function_find(const void *handle, struct context *context, struct function **function)
{
    *function = object_find(handle, OBJECT_FUNCTION);
    if (!*function) {
        struct kernel *kernel = object_find(handle, OBJECT_KERNEL);
        REQUIRE_OR(kernel, CUDA_ERROR_INVALID_HANDLE);
        if (!context)
            TRY(context_current(&context));
        TRY(kernel_function(kernel, context, function));
    }
    return function_prepare(*function);
}

/* What is set on a function overrides what is set on its kernel. */
static struct function_settings settings_of(const struct function *function)
{
    struct function_settings settings = function->settings;
    if (!function->kernel)
        return settings;
    const struct function_settings *inherited =
        &function->kernel->settings[function->module->context->device];
    if (!settings.has_dynamic_shared_max) {
        settings.has_dynamic_shared_max = inherited->has_dynamic_shared_max;
        settings.dynamic_shared_max = inherited->dynamic_shared_max;
    }
    if (!settings.has_carveout) {
        settings.has_carveout = inherited->has_carveout;
        settings.carveout = inherited->carveout;
    }
    return settings;
}

unsigned function_shared_left(const struct function *function, unsigned limit)
{
    return limit - min_u64(limit, function->resources.shared_bytes);
}

unsigned function_dynamic_shared_max(const struct function *function)
{
    struct function_settings settings = settings_of(function);
    return settings.has_dynamic_shared_max
               ? (unsigned)settings.dynamic_shared_max
               : function_shared_left(function, DEVICE_LIMIT(MAX_SHARED_MEMORY_PER_BLOCK));
}

int function_attribute(const struct function *function, CUfunction_attribute attribute)
{
    struct function_settings settings = settings_of(function);
    /* What is left out is 0. */
    const int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] =
            exec_kernel_signature(function->code)->max_threads,
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = function->resources.shared_bytes,
        [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = function->resources.const_bytes,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = function->resources.local_bytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = function->resources.registers,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = exec_module_target(function->module->program),
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = driver.hardware.chip->architecture,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = function_dynamic_shared_max(function),
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] =
            settings.has_carveout ? settings.carveout : CU_SHAREDMEM_CARVEOUT_DEFAULT,
    };
    return values[attribute];
}

static CUresult get_attribute(const struct function *function, CUfunction_attribute attribute,
                              int *value)
{
    REQUIRE(value && attribute < CU_FUNC_ATTRIBUTE_MAX);
    *value = function_attribute(function, attribute);
    return CUDA_SUCCESS;
}

static CUresult set_attribute(const struct function *function, struct function_settings *settings,
                              CUfunction_attribute attribute, int value)
{
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        REQUIRE((unsigned)value <=
                function_shared_left(function, DEVICE_LIMIT(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)));
        settings->has_dynamic_shared_max = true;
        settings->dynamic_shared_max = value;
        return CUDA_SUCCESS;
    }
    if (attribute >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH && attribute < CU_FUNC_ATTRIBUTE_MAX)
        return unsupported("a thread block cluster");
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
    REQUIRE(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
    settings->has_carveout = true;
    settings->carveout = value;
    return CUDA_SUCCESS;
}

/* A function that was only enumerated cannot tell these. */
static bool needs_loading(CUfunction_attribute attribute)
{
    return attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ||
           attribute == CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES ||
           attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    DRIVER_CALL();
    struct function *function = object_find(hfunc, OBJECT_FUNCTION);
    REQUIRE_OR(!function || function->prepared || !needs_loading(attrib),
               CUDA_ERROR_FUNCTION_NOT_LOADED);
    TRY(function_find(hfunc, NULL, &function));
    return get_attribute(function, attrib, pi);
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
    DRIVER_CALL();
    struct function *function;
    TRY(function_find(hfunc, NULL, &function));
    return set_attribute(function, &function->settings, attrib, value);
}

/* Only a translated body tells a kernel's resources, and that takes a context. */
static CUresult find_on_device(CUkernel handle, CUdevice device, struct function **function)
{
    struct context *context;
    REQUIRE_OR(object_find(handle, OBJECT_KERNEL), CUDA_ERROR_INVALID_HANDLE);
    TRY(context_on_device(device, &context));
    return function_find(handle, context, function);
}

CUresult cuKernelGetAttribute(int *pi, CUfunction_attribute attrib, CUkernel kernel, CUdevice dev)
{
    DRIVER_CALL();
    struct function *function;
    TRY(find_on_device(kernel, dev, &function));
    struct function without_overrides = *function;
    without_overrides.settings = (struct function_settings){0};
    return get_attribute(&without_overrides, attrib, pi);
}

CUresult cuKernelSetAttribute(CUfunction_attribute attrib, int val, CUkernel kernel, CUdevice dev)
{
    DRIVER_CALL();
    struct function *function;
    TRY(find_on_device(kernel, dev, &function));
    return set_attribute(function, &function->kernel->settings[dev], attrib, val);
}

/* Takes either kind of handle, and translates nothing. */
static CUresult find_signature(const void *handle, const struct exec_signature **signature)
{
    const struct function *function = object_find(handle, OBJECT_FUNCTION);
    const struct kernel *kernel = object_find(handle, OBJECT_KERNEL);
    REQUIRE_OR(function || kernel, CUDA_ERROR_INVALID_HANDLE);
    *signature = exec_kernel_signature(
        function ? function->code : exec_module_kernel(kernel->library->program, kernel->index));
    return CUDA_SUCCESS;
}

/* A preference that a device is free to ignore, and nothing can read it back. */
CUresult cuFuncSetCacheConfig(CUfunction hfunc, CUfunc_cache config)
{
    DRIVER_CALL();
    const struct exec_signature *signature;
    REQUIRE(config <= CU_FUNC_CACHE_PREFER_EQUAL);
    return find_signature(hfunc, &signature);
}

CUresult cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice dev)
{
    TRY(cuFuncSetCacheConfig((CUfunction)kernel, config));
    REQUIRE_DEVICE(dev);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetSharedMemConfig(CUfunction hfunc, CUsharedconfig config)
{
    REQUIRE_READY();
    REQUIRE(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
    return cuFuncSetCacheConfig(hfunc, CU_FUNC_CACHE_PREFER_NONE);
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
    DRIVER_CALL();
    const struct exec_signature *signature;
    REQUIRE(name && hfunc);
    TRY(find_signature(hfunc, &signature));
    *name = signature->name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char **name, CUkernel hfunc)
{
    return cuFuncGetName(name, (CUfunction)hfunc);
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize)
{
    DRIVER_CALL();
    const struct exec_signature *signature;
    TRY(find_signature(func, &signature));
    REQUIRE(paramOffset && paramIndex < signature->param_count);
    *paramOffset = signature->params[paramIndex].offset;
    if (paramSize)
        *paramSize = signature->params[paramIndex].size;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t paramIndex, size_t *paramOffset,
                              size_t *paramSize)
{
    TRY(cuCtxGetDevice(&(CUdevice){0}));
    return cuFuncGetParamInfo((CUfunction)kernel, paramIndex, paramOffset, paramSize);
}

CUresult cuFuncGetModule(CUmodule *hmod, CUfunction hfunc)
{
    DRIVER_CALL();
    const struct function *function = object_find(hfunc, OBJECT_FUNCTION);
    REQUIRE(hmod);
    REQUIRE_OR(function, CUDA_ERROR_INVALID_HANDLE);
    *hmod = (CUmodule)function->module;
    return CUDA_SUCCESS;
}

CUresult cuFuncIsLoaded(CUfunctionLoadingState *state, CUfunction function)
{
    DRIVER_CALL();
    const struct function *found = object_find(function, OBJECT_FUNCTION);
    REQUIRE(state);
    REQUIRE_OR(found, CUDA_ERROR_INVALID_HANDLE);
    *state = found->prepared && found->failure == CUDA_SUCCESS ? CU_FUNCTION_LOADING_STATE_LOADED
                                                               : CU_FUNCTION_LOADING_STATE_UNLOADED;
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function)
{
    DRIVER_CALL();
    struct function *found;
    return function_find(function, NULL, &found);
}

CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel)
{
    CONTEXT_CALL(context);
    struct function *function;
    REQUIRE(pFunc);
    TRY(find_on_device(kernel, context->device, &function));
    *pFunc = (CUfunction)function;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetLibrary(CUlibrary *pLib, CUkernel kernel)
{
    DRIVER_CALL();
    const struct kernel *found = object_find(kernel, OBJECT_KERNEL);
    REQUIRE(pLib);
    REQUIRE_OR(found, CUDA_ERROR_INVALID_HANDLE);
    *pLib = (CUlibrary)found->library;
    return CUDA_SUCCESS;
}
