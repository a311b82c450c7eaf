/* Libraries: images that are unpacked and scanned only when something is asked of them. */
#include <stdlib.h>
#include <string.h>

#include "soft/driver/code/module.h"

void library_release(struct library *library)
{
    if (--library->references)
        return;
    segment_free(&library->managed);
    if (library->program)
        exec_module_free(library->program);
    for (size_t i = 0; library->owns_images && i < library->image_count; i++)
        free((void *)library->images[i].bytes);
    free(library->images);
    map_clear(&library->positions);
    object_free(library);
}

static CUresult add_image(struct library *library, const void *code, size_t size,
                          const struct jit_log *log)
{
    struct image image = {code, size};
    struct image_error error;
    if (!size)
        TRY(jit_log_image(log, image_measure(code, &image, &error), &error));
    TRY(jit_log_image(log, image_validate(image, &error), &error));
    if (library->owns_images) {
        void *copy = malloc(image.size);
        REQUIRE_MEMORY(copy);
        image.bytes = memcpy(copy, image.bytes, image.size);
    }
    library->images[library->image_count++] = image;
    return CUDA_SUCCESS;
}

static CUresult add_images(struct library *library, const void *code, size_t size,
                           const struct jit_log *log)
{
    /* The image of a separately compiled program is machine code; its parts still have PTX. */
    const void *const *parts = size ? NULL : image_linked_parts(code);
    size_t count = 0;
    while (parts && parts[count])
        count++;
    library->images = calloc(count + 1, sizeof *library->images);
    REQUIRE_MEMORY(library->images);
    for (size_t i = 0; i < count; i++)
        TRY(add_image(library, parts[i], 0, log));
    return count ? CUDA_SUCCESS : add_image(library, code, size, log);
}

CUresult library_create(const void *code, size_t size, bool copy, const struct jit_log *log,
                        struct library **created)
{
    struct library *library = object_allocate(sizeof *library);
    REQUIRE_MEMORY(library);
    library->references = 1;
    library->owns_images = copy;
    list_init(&library->modules);
    CUresult result = add_images(library, code, size, log);
    if (result == CUDA_SUCCESS)
        *created = library;
    else
        library_release(library);
    return result;
}

static CUresult scan(struct library *library, const struct jit_log *log)
{
    TRY(source_compile(library->images, library->image_count, log, &library->program));
    for (size_t i = 0; i < exec_module_kernel_count(library->program); i++) {
        uintptr_t code = (uintptr_t)exec_module_kernel(library->program, i);
        REQUIRE_MEMORY(map_put(&library->positions, code, (void *)(i + 1)) == 0);
    }
    return CUDA_SUCCESS;
}

bool library_loading_is_eager(void)
{
    const char *mode = getenv("CUDA_MODULE_LOADING");
    return mode && strcmp(mode, "EAGER") == 0;
}

CUresult library_scan(struct library *library, const struct jit_log *log)
{
    if (!library->program && library->failure == CUDA_SUCCESS)
        library->failure = scan(library, log);
    return library->failure;
}

CUresult library_find_index(const struct library *library, const char *name, size_t *index)
{
    const struct exec_kernel *code = exec_module_find_kernel(library->program, name);
    REQUIRE_OR(code, CUDA_ERROR_NOT_FOUND);
    *index = (uintptr_t)map_get(&library->positions, (uintptr_t)code) - 1;
    return CUDA_SUCCESS;
}

static CUresult module_in(struct library *library, struct context *context, struct module **found)
{
    list_for_each (module, &library->modules, struct module, library_link) {
        *found = module;
        if (module->context == context)
            return CUDA_SUCCESS;
    }
    return module_create(library, context, NULL, found);
}

CUresult kernel_function(struct kernel *kernel, struct context *context, struct function **function)
{
    struct module *module;
    TRY(module_in(kernel->library, context, &module));
    TRY(module_function(module, kernel->index, function));
    (*function)->kernel = kernel;
    return CUDA_SUCCESS;
}

static CUresult load(CUlibrary *handle, const void *code, size_t size, bool copy,
                     const struct jit_log *log)
{
    DRIVER_CALL();
    struct library *library;
    REQUIRE(handle && code);
    if (image_replace_unlinked(&code))
        size = 0;
    TRY(library_create(code, size, copy, log, &library));
    CUresult result = library_loading_is_eager() ? library_scan(library, log) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS && !object_publish(&library->object, OBJECT_LIBRARY))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS)
        *handle = (CUlibrary)library;
    else
        library_release(library);
    return result;
}

static CUresult read_options(unsigned count, const CUlibraryOption *options, void **values,
                             bool is_file, bool *is_preserved)
{
    CUresult result = library_options_read(count, options, values, is_file, is_preserved);
    return result == CUDA_ERROR_NOT_SUPPORTED ? unsupported("a library's table of host functions")
                                              : result;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned int numJitOptions,
                           CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned int numLibraryOptions)
{
    struct jit_log log;
    bool preserved;
    REQUIRE_READY();
    TRY(read_options(numLibraryOptions, libraryOptions, libraryOptionValues, false, &preserved));
    TRY(source_read_options(JIT_FOR_LOAD, numJitOptions, jitOptions, jitOptionsValues, &log));
    return load(library, code, 0, !preserved, &log);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *fileName, CUjit_option *jitOptions,
                               void **jitOptionsValues, unsigned int numJitOptions,
                               CUlibraryOption *libraryOptions, void **libraryOptionValues,
                               unsigned int numLibraryOptions)
{
    struct jit_log log;
    char *bytes;
    size_t size;
    REQUIRE_READY();
    TRY(read_options(numLibraryOptions, libraryOptions, libraryOptionValues, true, &(bool){0}));
    TRY(source_read_options(JIT_FOR_LOAD, numJitOptions, jitOptions, jitOptionsValues, &log));
    TRY(source_read_file(fileName, &bytes, &size));
    CUresult result = load(library, bytes, size, true, &log);
    free(bytes);
    return result;
}

CUresult cuLibraryUnload(CUlibrary library)
{
    DRIVER_CALL();
    struct library *found = object_find(library, OBJECT_LIBRARY);
    REQUIRE_OR(found, CUDA_ERROR_INVALID_HANDLE);
    list_for_each (module, &found->modules, struct module, library_link)
        module_unload(module);
    map_for_each (slot, &found->kernels)
        object_delete(slot->value);
    map_clear(&found->kernels);
    object_withdraw(&found->object);
    library_release(found);
    return CUDA_SUCCESS;
}

static CUresult find_scanned(CUlibrary handle, struct library **library)
{
    *library = object_find(handle, OBJECT_LIBRARY);
    REQUIRE_OR(*library, CUDA_ERROR_INVALID_HANDLE);
    return library_scan(*library, NULL);
}

static CUresult kernel_handle(struct library *library, size_t index, CUkernel *handle)
{
    struct kernel *kernel = map_get(&library->kernels, index + 1);
    if (!kernel) {
        kernel = object_new(sizeof *kernel, OBJECT_KERNEL);
        REQUIRE_MEMORY(kernel);
        kernel->library = library;
        kernel->index = index;
        if (map_put(&library->kernels, index + 1, kernel) != 0) {
            object_delete(kernel);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    *handle = (CUkernel)kernel;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name)
{
    DRIVER_CALL();
    struct library *found;
    size_t index;
    REQUIRE(pKernel && name);
    TRY(find_scanned(library, &found));
    TRY(library_find_index(found, name, &index));
    return kernel_handle(found, index, pKernel);
}

CUresult cuLibraryGetKernelCount(unsigned int *count, CUlibrary lib)
{
    DRIVER_CALL();
    struct library *library;
    REQUIRE(count);
    TRY(find_scanned(lib, &library));
    *count = exec_module_kernel_count(library->program);
    return CUDA_SUCCESS;
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned int numKernels, CUlibrary lib)
{
    DRIVER_CALL();
    struct library *library;
    REQUIRE(kernels || !numKernels);
    TRY(find_scanned(lib, &library));
    for (size_t i = 0; i < min_u64(numKernels, exec_module_kernel_count(library->program)); i++)
        TRY(kernel_handle(library, i, &kernels[i]));
    return CUDA_SUCCESS;
}

static CUresult find_module(CUlibrary handle, struct context *context, struct module **module)
{
    struct library *library;
    TRY(find_scanned(handle, &library));
    return module_in(library, context, module);
}

CUresult cuLibraryGetModule(CUmodule *pMod, CUlibrary library)
{
    CONTEXT_CALL(context);
    struct module *module;
    REQUIRE(pMod);
    TRY(find_module(library, context, &module));
    *pMod = (CUmodule)module;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUlibrary library, const char *name)
{
    CONTEXT_CALL(context);
    struct module *module;
    TRY(find_module(library, context, &module));
    return module_variable(module, name, dptr, bytes);
}

CUresult cuLibraryGetManaged(CUdeviceptr *dptr, size_t *bytes, CUlibrary library, const char *name)
{
    DRIVER_CALL();
    struct context *context;
    struct module *module;
    REQUIRE(name);
    if (context_find(NULL, &context) != CUDA_SUCCESS)
        TRY(context_on_device(0, &context));
    TRY(find_module(library, context, &module));
    const struct exec_variable *variable = exec_module_find_variable(module->program, name);
    REQUIRE_OR(variable && variable->managed, CUDA_ERROR_NOT_FOUND);
    return module_variable(module, name, dptr, bytes);
}
