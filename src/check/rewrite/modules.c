#include "check/rewrite/modules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "check/explain.h"
#include "check/intern.h"
#include "check/spool.h"
#include "cuda/image/image.h"

struct module {
    uint64_t number;
    /* The sites point into the source. */
    char *source;
    struct rewritten rewritten;
    void *handle;
    bool is_library;
    /* Where a module, unlike a library, was loaded. */
    CUcontext context;
};

/* A module in one context. */
struct binding {
    /* 0 for one that was not rewritten. */
    uint64_t module_number;
    uint64_t faults;
    uint64_t generation;
};

/* The lock comes after a context's. */
static struct {
    pthread_mutex_t lock;
    struct map by_number;
    _Atomic uint64_t last_number;
    /* Each unload raises it, since its handles may come back. */
    _Atomic uint64_t generation;
} modules = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void free_module(struct module *module)
{
    free(module->source);
    free(module->rewritten.text);
    free(module->rewritten.sites);
    free(module);
}

static struct module *leave_unchecked(const char *reason)
{
    spool_note("a module's kernels are checked by red zones only: %s", reason);
    return NULL;
}

/* 0 before cuInit. */
static unsigned device_architecture(void)
{
    CUdevice device = 0;
    int major = 0, minor = 0;
    if (driver_current_context())
        DRIVER(cuCtxGetDevice, &device);
    DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return major * 10 + minor;
}

static struct module *rewrite_image(struct image image)
{
    struct image_ptx ptx;
    struct image_error cause;
    unsigned architecture = device_architecture();
    int status = image_best_ptx(image, architecture, &ptx, &cause);
    if (status)
        return leave_unchecked(status == -ENOEXEC ? "it holds no PTX" : cause.text);
    struct module *module = calloc(1, sizeof *module);
    if (!module) {
        free(ptx.text);
        return leave_unchecked("out of host memory");
    }
    module->number = ++modules.last_number;
    module->source = ptx.text;
    struct ptx_error error = {.message = "its PTX is for a newer device"};
    if (ptx.architecture <= architecture &&
        !rewrite_ptx((struct ptx_text){ptx.text, ptx.length}, module->number, &module->rewritten,
                     &error))
        return module;
    free_module(module);
    return leave_unchecked(error.message);
}

struct module *modules_rewrite(const void *pointer)
{
    struct image image;
    struct image_error cause;
    if (checker.mode != CHECK_MODE_PTX || !pointer)
        return NULL;
    if (image_measure(pointer, &image, &cause))
        return leave_unchecked(cause.text);
    if (image_linked_parts(pointer))
        return leave_unchecked("it was compiled separately (-rdc)");
    return rewrite_image(image);
}

struct module *modules_rewrite_file(const char *path)
{
    /* The driver says why a file cannot be read. */
    FILE *file = checker.mode == CHECK_MODE_PTX && path ? fopen(path, "re") : NULL;
    if (!file)
        return NULL;
    long size = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    uint8_t *bytes = size > 0 && (uint64_t)size < IMAGE_SIZE_MAX ? calloc(1, size + 1) : NULL;
    rewind(file);
    struct module *module = bytes && fread(bytes, size, 1, file) == 1
                                ? rewrite_image((struct image){bytes, size + 1})
                                : NULL;
    free(bytes);
    fclose(file);
    return module;
}

const char *module_text(const struct module *module)
{
    return module->rewritten.text;
}

bool modules_loaded(struct module *module, CUresult result, void *handle, bool is_library)
{
    if (result) {
        spool_note("a module's kernels are checked by red zones only: the driver refused the "
                   "rewritten PTX with error %d",
                   result);
        free_module(module);
        return false;
    }
    module->handle = handle;
    module->is_library = is_library;
    module->context = driver_current_context();
    pthread_mutex_lock(&modules.lock);
    map_put(&modules.by_number, module->number, module);
    pthread_mutex_unlock(&modules.lock);
    return true;
}

/* Needs the lock. */
static struct module *find_by_handle(const void *handle)
{
    map_for_each (slot, &modules.by_number)
        if (((struct module *)slot->value)->handle == handle)
            return slot->value;
    return NULL;
}

void modules_unloaded(const void *handle)
{
    pthread_mutex_lock(&modules.lock);
    struct module *module = find_by_handle(handle);
    if (module)
        free_module(map_remove(&modules.by_number, module->number));
    modules.generation++;
    pthread_mutex_unlock(&modules.lock);
}

void modules_forget_context(struct context *context)
{
    map_for_each (slot, &context->table.bindings)
        free(slot->value);
    map_clear(&context->table.bindings);
    pthread_mutex_lock(&modules.lock);
    map_for_each (slot, &modules.by_number) {
        struct module *module = slot->value;
        if (!module->is_library && module->context == context->handle)
            module->handle = module->context = NULL;
    }
    pthread_mutex_unlock(&modules.lock);
}

/* The module's own variable says which one it is, however the program came by the handle. */
static void bind_module(struct context *context, CUmodule handle)
{
    struct device_table *table = &context->table;
    struct binding *binding = map_get(&table->bindings, (uintptr_t)handle);
    if (binding && binding->generation == modules.generation)
        return;
    if (!binding && (!(binding = malloc(sizeof *binding)) ||
                     map_put(&table->bindings, (uintptr_t)handle, binding))) {
        free(binding);
        return;
    }
    *binding = (struct binding){.generation = modules.generation};
    CUdeviceptr address, faults;
    size_t size;
    struct rewrite_link link;
    if (DRIVER(cuModuleGetGlobal_v2, &address, &size, handle, REWRITE_LINK) ||
        DRIVER(cuModuleGetGlobal_v2, &faults, &size, handle, REWRITE_FAULTS) ||
        !context_read(context, &link, address, sizeof link) ||
        !context_write(context, address, &table->shared, sizeof table->shared))
        return;
    binding->module_number = link.module_number;
    binding->faults = faults;
}

static void bind_function(struct context *context, CUfunction function)
{
    CUmodule handle;
    /* Launches take a CUkernel in the place of a CUfunction. */
    if (!DRIVER(cuFuncGetModule, &handle, function) ||
        (!DRIVER(cuKernelGetFunction, &function, (CUkernel)function) &&
         !DRIVER(cuFuncGetModule, &handle, function)))
        bind_module(context, handle);
    else
        leave_unchecked("the driver does not say which module a kernel is in");
}

static void bind_all(struct context *context)
{
    pthread_mutex_lock(&modules.lock);
    map_for_each (slot, &modules.by_number) {
        const struct module *module = slot->value;
        CUmodule handle = module->handle;
        if (module->is_library ? !DRIVER(cuLibraryGetModule, &handle, module->handle)
                               : module->context == context->handle)
            bind_module(context, handle);
    }
    pthread_mutex_unlock(&modules.lock);
}

void modules_prepare(struct context *context, CUfunction function, struct ticket *ticket)
{
    if (!modules.last_number)
        return;
    if (!device_table_create(context)) {
        leave_unchecked("the device has no memory for the range table");
        return;
    }
    if (function)
        bind_function(context, function);
    else
        bind_all(context);
    device_table_install(context, ticket);
}

static const char *intern_ptx_text(struct ptx_text text)
{
    char *copy = text.length ? strndup(text.start, text.length) : NULL;
    const char *interned = intern_text(copy);
    free(copy);
    return interned;
}

static void report_fault(const struct ticket *ticket, const struct rewrite_site *site,
                         const struct rewrite_fault *fault)
{
    struct observed_place place = {intern_ptx_text(site->function), intern_ptx_text(site->file),
                                   site->line, site->ptx_line};
    struct finding finding = {
        .kind = FINDING_MISALIGNED,
        .count = fault->count,
        .ticket = ticket,
        .kernel = site->in_kernel ? place.function : NULL,
        .actor = {.known = true, .place = place, .operation = site->operation},
        .has_address = true,
        .address = fault->address,
        .size = site->size};
    memcpy(finding.block_index, fault->block, sizeof fault->block);
    memcpy(finding.actor.thread, fault->thread, sizeof fault->thread);
    if (fault->address % site->size)
        explain_address(&finding);
    else
        explain_refusal(&finding);
    finding_report_access(&finding);
}

static bool may_belong_to(const struct rewrite_site *site, const struct ticket *ticket)
{
    return !site->in_kernel || !ticket->kernel || ptx_text_is(site->function, ticket->kernel);
}

static void collect_module(struct context *context, const struct module *module, uint64_t address,
                           const struct ticket *ticket, bool is_last)
{
    size_t count = module->rewritten.site_count;
    struct rewrite_fault *faults = count ? malloc(count * sizeof *faults) : NULL;
    if (!faults || !context_read(context, faults, address, count * sizeof *faults))
        count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct rewrite_site *site = &module->rewritten.sites[i];
        if (!faults[i].count || !(is_last || may_belong_to(site, ticket)))
            continue;
        report_fault(ticket, site, &faults[i]);
        context_write(context, address + i * sizeof *faults, &(uint64_t){0}, sizeof(uint64_t));
    }
    free(faults);
}

void modules_collect(struct context *context, const struct ticket *ticket, bool is_last)
{
    struct device_table *table = &context->table;
    uint64_t total;
    if (!table->shared ||
        !context_read(context, &total, table->shared + offsetof(struct rewrite_shared, faults),
                      sizeof total) ||
        total == table->faults_seen)
        return;
    /* Until the last launch has finished, some of the total may be left to it. */
    if (is_last)
        table->faults_seen = total;
    pthread_mutex_lock(&modules.lock);
    map_for_each (slot, &table->bindings) {
        const struct binding *binding = slot->value;
        const struct module *module = map_get(&modules.by_number, binding->module_number);
        if (module)
            collect_module(context, module, binding->faults, ticket, is_last);
    }
    pthread_mutex_unlock(&modules.lock);
    findings_flush();
}
