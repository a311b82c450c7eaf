/* Modules: a library's code and variables in one context. */
#include "soft/driver/code/module.h"

#include <stdlib.h>
#include <string.h>

#include "soft/driver/code/output.h"
#include "soft/driver/memory/curtain.h"

/* Managed variables outlive contexts, so their memory is not a context's. */
static struct store *managed_stores[HARDWARE_DEVICES_MAX];

static void evict(struct module *module)
{
    segment_free(&module->globals);
    if (module->context)
        context_add_code(module->context, -(int64_t)module->code_bytes);
    object_withdraw(&module->owned);
    module->context = NULL;
}

void module_release(struct module *module)
{
    if (--module->references)
        return;
    evict(module);
    if (module->program && module->program != module->library->program)
        exec_module_free(module->program);
    library_release(module->library);
    object_free(module->functions);
    object_free(module);
}

void module_unload(struct module *module)
{
    size_t count = module->functions ? exec_module_kernel_count(module->program) : 0;
    for (size_t i = 0; i < count; i++) {
        object_withdraw(&module->functions[i].object);
        module->functions[i].kernel = NULL;
        free(module->functions[i].preset);
    }
    object_withdraw(&module->object);
    list_remove(&module->library_link);
    output_flush();
    module_release(module);
}

static void end_with_context(void *owned)
{
    struct module *module = CONTAINER_OF(owned, struct module, owned);
    evict(module);
    if (module->object.kind == OBJECT_MODULE)
        module_unload(module);
}

/* Placing gives all variables their first values, but the managed ones may be in use already. */
static CUresult place(struct module *module, bool keep_managed, const struct jit_log *log)
{
    const struct heap_block *globals = module->globals.block;
    const struct heap_block *managed = module->library->managed.block;
    uint64_t addresses[EXEC_SEGMENT_COUNT] = {
        [EXEC_SEGMENT_DEVICE] = globals ? globals->address : 0,
        [EXEC_SEGMENT_MANAGED] = managed ? managed->address : 0,
    };
    uint64_t size = exec_module_segment_size(module->program, EXEC_SEGMENT_MANAGED);
    void *kept = NULL, *live = (void *)addresses[EXEC_SEGMENT_MANAGED];
    if (keep_managed && live) {
        kept = malloc(size);
        REQUIRE_MEMORY(kept);
        memcpy(kept, live, size);
    }
    struct exec_error error;
    curtain_open(TOUCHER_DRIVER);
    int status = exec_module_place(module->program, addresses, &error);
    curtain_close(TOUCHER_DRIVER);
    if (kept)
        memcpy(live, kept, size);
    free(kept);
    return jit_log_engine(log, status, &error);
}

static CUresult allocate_managed(struct library *library, CUdevice device)
{
    if (!managed_stores[device])
        managed_stores[device] = store_create(STORE_MANAGED, device);
    REQUIRE_MEMORY(managed_stores[device]);
    return library->managed.block
               ? CUDA_SUCCESS
               : segment_allocate(&library->managed, managed_stores[device],
                                  exec_module_segment_size(library->program, EXEC_SEGMENT_MANAGED));
}

static CUresult load(struct module *module, const struct jit_log *log)
{
    struct library *library = module->library;
    struct context *context = module->context;
    TRY(library_scan(library, log));
    for (size_t i = 0; i < library->image_count; i++) {
        TRY(context_add_code(context, library->images[i].size));
        module->code_bytes += library->images[i].size;
    }
    TRY(allocate_managed(library, context->device));
    TRY(segment_allocate(&module->globals, context->object_memory,
                         exec_module_segment_size(library->program, EXEC_SEGMENT_DEVICE)));

    bool first = !library->program_is_placed;
    library->program_is_placed = true;
    if (first)
        module->program = library->program;
    else
        TRY(source_compile(library->images, library->image_count, log, &module->program));
    TRY(place(module, !first, log));
    if (first)
        TRY(segment_publish(&library->managed, library->program, NULL));
    TRY(segment_publish(&module->globals, module->program, context));

    module->functions =
        object_allocate(exec_module_kernel_count(module->program) * sizeof *module->functions);
    REQUIRE_MEMORY(module->functions);
    return CUDA_SUCCESS;
}

CUresult module_create(struct library *library, struct context *context, const struct jit_log *log,
                       struct module **created)
{
    struct module *module = object_new(sizeof *module, OBJECT_MODULE);
    REQUIRE_MEMORY(module);
    module->references = 1;
    module->context = context;
    module->library = library;
    library->references++;
    list_append(&library->modules, &module->library_link);
    context_adopt(context, &module->owned, end_with_context);
    CUresult result = load(module, log);
    if (result == CUDA_SUCCESS)
        *created = module;
    else
        module_unload(module);
    return result;
}

CUresult module_function(struct module *module, size_t index, struct function **function)
{
    *function = &module->functions[index];
    if ((*function)->object.kind == OBJECT_FUNCTION)
        return CUDA_SUCCESS;
    (*function)->module = module;
    (*function)->code = exec_module_kernel(module->program, index);
    REQUIRE_MEMORY(object_publish(&(*function)->object, OBJECT_FUNCTION));
    return CUDA_SUCCESS;
}

CUresult module_variable(const struct module *module, const char *name, CUdeviceptr *address,
                         size_t *size)
{
    REQUIRE(name && (address || size));
    const struct exec_variable *variable = exec_module_find_variable(module->program, name);
    REQUIRE_OR(variable, CUDA_ERROR_NOT_FOUND);
    if (address)
        *address = variable->address;
    if (size)
        *size = variable->size;
    return CUDA_SUCCESS;
}

static CUresult load_module(CUmodule *handle, const void *code, size_t size,
                            const struct jit_log *log)
{
    CONTEXT_CALL(context);
    struct library *library;
    struct module *module;
    REQUIRE(handle && code);
    TRY(library_create(code, size, false, log, &library));
    CUresult result = module_create(library, context, log, &module);
    if (result == CUDA_SUCCESS)
        *handle = (CUmodule)module;
    library_release(library);
    return result;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int numOptions,
                            CUjit_option *options, void **optionValues)
{
    struct jit_log log;
    REQUIRE_READY();
    TRY(source_read_options(JIT_FOR_LOAD, numOptions, options, optionValues, &log));
    return load_module(module, image, 0, &log);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return load_module(module, image, 0, NULL);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    char *bytes;
    size_t size;
    REQUIRE_READY();
    TRY(source_read_file(fname, &bytes, &size));
    CUresult result = load_module(module, bytes, size, NULL);
    free(bytes);
    return result;
}

static CUresult find(CUmodule handle, struct module **module)
{
    *module = object_find(handle, OBJECT_MODULE);
    return *module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleUnload(CUmodule hmod)
{
    DRIVER_CALL();
    struct module *module;
    TRY(find(hmod, &module));
    REQUIRE_OR(module->library->object.kind != OBJECT_LIBRARY, CUDA_ERROR_NOT_PERMITTED);
    module_unload(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    DRIVER_CALL();
    struct module *module;
    struct function *function;
    size_t index;
    REQUIRE(hfunc && name);
    TRY(find(hmod, &module));
    TRY(library_find_index(module->library, name, &index));
    TRY(module_function(module, index, &function));
    TRY(function_prepare(function));
    *hfunc = (CUfunction)function;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunctionCount(unsigned int *count, CUmodule mod)
{
    DRIVER_CALL();
    struct module *module;
    REQUIRE(count);
    TRY(find(mod, &module));
    *count = exec_module_kernel_count(module->program);
    return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned int numFunctions, CUmodule mod)
{
    DRIVER_CALL();
    struct module *module;
    REQUIRE(functions || !numFunctions);
    TRY(find(mod, &module));
    for (size_t i = 0; i < min_u64(numFunctions, exec_module_kernel_count(module->program)); i++) {
        struct function *function;
        TRY(module_function(module, i, &function));
        if (library_loading_is_eager())
            function_prepare(function);
        functions[i] = (CUfunction)function;
    }
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name)
{
    DRIVER_CALL();
    struct module *module;
    TRY(find(hmod, &module));
    return module_variable(module, name, dptr, bytes);
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    DRIVER_CALL();
    REQUIRE(mode);
    *mode = library_loading_is_eager() ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}
