/* The calls that load and unload modules and libraries, and that name their variables. */
#include "check/rewrite/modules.h"

#include "check/calls/kernels.h"
#include "check/intern.h"

/*
 * Each load offers the driver the rewritten text first. Where there is none, or the driver refuses
 * it, the program's own call goes through.
 */

static bool load_module(CUmodule *handle, struct module *module, unsigned count,
                        CUjit_option *options, void **values)
{
    if (!module)
        return false;
    CUresult result =
        count ? DRIVER(cuModuleLoadDataEx, handle, module_text(module), count, options, values)
              : DRIVER(cuModuleLoadData, handle, module_text(module));
    return modules_loaded(module, result, result ? NULL : *handle, false);
}

CUresult cuModuleLoad(CUmodule *handle, const char *path)
{
    return load_module(handle, modules_rewrite_file(path), 0, NULL, NULL)
               ? CUDA_SUCCESS
               : DRIVER(cuModuleLoad, handle, path);
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image)
{
    return load_module(handle, modules_rewrite(image), 0, NULL, NULL)
               ? CUDA_SUCCESS
               : DRIVER(cuModuleLoadData, handle, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *handle, const void *image)
{
    return load_module(handle, modules_rewrite(image), 0, NULL, NULL)
               ? CUDA_SUCCESS
               : DRIVER(cuModuleLoadFatBinary, handle, image);
}

CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    return load_module(handle, modules_rewrite(image), count, options, values)
               ? CUDA_SUCCESS
               : DRIVER(cuModuleLoadDataEx, handle, image, count, options, values);
}

#define LIBRARY_PARAMETERS                                                                         \
    CUjit_option *jit_options, void **jit_values, unsigned jit_count, CUlibraryOption *options,    \
        void **values, unsigned count
#define LIBRARY_ARGUMENTS jit_options, jit_values, jit_count, options, values, count

/* A driver loads a library lazily, and would refuse its text only when no other can take its place.
 */
static CUresult finish_loading(CUlibrary library)
{
    CUresult result = driver_current_context()
                          ? DRIVER(cuLibraryGetModule, &(CUmodule){0}, library)
                          : DRIVER(cuLibraryGetKernelCount, &(unsigned){0}, library);
    if (result)
        DRIVER(cuLibraryUnload, library);
    return result;
}

static bool load_library(CUlibrary *handle, struct module *module, LIBRARY_PARAMETERS)
{
    if (!module)
        return false;
    CUresult result = DRIVER(cuLibraryLoadData, handle, module_text(module), LIBRARY_ARGUMENTS);
    if (!result)
        result = finish_loading(*handle);
    return modules_loaded(module, result, result ? NULL : *handle, true);
}

CUresult cuLibraryLoadData(CUlibrary *handle, const void *image, LIBRARY_PARAMETERS)
{
    return load_library(handle, modules_rewrite(image), LIBRARY_ARGUMENTS)
               ? CUDA_SUCCESS
               : DRIVER(cuLibraryLoadData, handle, image, LIBRARY_ARGUMENTS);
}

CUresult cuLibraryLoadFromFile(CUlibrary *handle, const char *path, LIBRARY_PARAMETERS)
{
    return load_library(handle, modules_rewrite_file(path), LIBRARY_ARGUMENTS)
               ? CUDA_SUCCESS
               : DRIVER(cuLibraryLoadFromFile, handle, path, LIBRARY_ARGUMENTS);
}

static void note_variable(const void *owner, const char *name, uint64_t address, uint64_t size)
{
    struct block block;
    if (!size || (blocks_find(LEVEL_ALLOCATION, address, &block) && !block.died &&
                  block.kind == BLOCK_VARIABLE && block.address == address && block.size == size))
        return;
    block = (struct block){.kind = BLOCK_VARIABLE,
                           .address = address,
                           .size = size,
                           .context = driver_current_context(),
                           .owner = owner,
                           .name = intern_text(name)};
    blocks_add(&block);
}

/* The program may pass NULL for either result, and the checker needs both. */
#define VARIABLE_LOOKUP(symbol, handle_type)                                                       \
    CUresult symbol(CUdeviceptr *address, size_t *size, handle_type owner, const char *name)       \
    {                                                                                              \
        CUdeviceptr found_address;                                                                 \
        size_t found_size;                                                                         \
        CUresult result = DRIVER(symbol, address, size, owner, name);                              \
        if (!result && !DRIVER(symbol, &found_address, &found_size, owner, name))                  \
            note_variable(owner, name, found_address, found_size);                                 \
        return result;                                                                             \
    }

VARIABLE_LOOKUP(cuModuleGetGlobal_v2, CUmodule)
VARIABLE_LOOKUP(cuLibraryGetGlobal, CUlibrary)
VARIABLE_LOOKUP(cuLibraryGetManaged, CUlibrary)

static CUresult unloaded(const void *handle, CUresult result)
{
    if (result)
        return result;
    blocks_free_variables(handle);
    modules_unloaded(handle);
    kernels_forget();
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    contexts_settle();
    return unloaded(module, DRIVER(cuModuleUnload, module));
}

CUresult cuLibraryUnload(CUlibrary library)
{
    contexts_settle();
    return unloaded(library, DRIVER(cuLibraryUnload, library));
}
