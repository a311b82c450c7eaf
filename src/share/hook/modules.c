/*
 * The variables of modules and libraries. A module is charged when it is loaded. A library belongs
 * to no context, and a runtime loads hundreds that it never uses, so one is charged on each device
 * where something is first taken from it.
 */
#include "share/hook/modules.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda/image/fatbin.h"
#include "share/hook/account.h"
#include "share/hook/footprint.h"
#include "share/hook/loader.h"
#include "share/hook/stacks.h"
#include "share/hook/state.h"

/* Smaller variables are not worth a look at every launch. */
#define WATCHED_BYTES MIB

struct loaded_library {
    const void *unread; /* an image that stays in memory, until its footprint is needed */
    struct footprint footprint;
};

static void lock(void)
{
    pthread_mutex_lock(&hook.libraries.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&hook.libraries.lock);
}

static struct footprint footprint_at(const void *pointer)
{
    struct image image;
    struct image_error error;
    return image_measure(pointer, &image, &error) ? (struct footprint){0} : footprint_of(image);
}

static struct footprint footprint_in_file(const char *path)
{
    struct footprint footprint = {0};
    int file = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return footprint;
    off_t size = lseek(file, 0, SEEK_END);
    void *bytes = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    close(file);
    if (bytes != MAP_FAILED) {
        footprint = footprint_of((struct image){bytes, size});
        munmap(bytes, size);
    }
    return footprint;
}

static uint64_t bytes_of(struct footprint footprint)
{
    bool with_code = !hook_start() && tenant_counts_overhead(hook.tenant);
    return size_add(footprint.variables, with_code ? footprint.code : 0);
}

#define WRAP_MODULE_LOAD(name, footprint, parameters, arguments)                                   \
    WRAP(name, parameters, arguments)                                                              \
    {                                                                                              \
        struct record record = {.space = RECORD_MODULE, .bytes = bytes_of(footprint)};             \
        if (!record.bytes)                                                                         \
            return next arguments;                                                                 \
        CUresult result = account_reserve(entry, &record);                                         \
        if (result)                                                                                \
            return result;                                                                         \
        result = next arguments;                                                                   \
        return account_confirm(entry, &record, result, result ? 0 : (uintptr_t)*module);           \
    }

WRAP_MODULE_LOAD(cuModuleLoad, footprint_in_file(path), (CUmodule * module, const char *path),
                 (module, path))
WRAP_MODULE_LOAD(cuModuleLoadData, footprint_at(image), (CUmodule * module, const void *image),
                 (module, image))
WRAP_MODULE_LOAD(cuModuleLoadFatBinary, footprint_at(image), (CUmodule * module, const void *image),
                 (module, image))
WRAP_MODULE_LOAD(cuModuleLoadDataEx, footprint_at(image),
                 (CUmodule * module, const void *image, unsigned count, CUjit_option *options,
                  void **values),
                 (module, image, count, options, values))

WRAP(cuModuleUnload, (CUmodule module), (module))
{
    struct record record;
    account_take(RECORD_MODULE, (uintptr_t)module, &record);
    stacks_forget();
    return account_freed(entry, &record, next(module));
}

/* Without host memory for this, the library's variables go uncounted. */
static void remember_library(CUlibrary handle, struct loaded_library loaded)
{
    struct loaded_library *copy = malloc(sizeof *copy);
    if (!copy)
        return;
    *copy = loaded;
    lock();
    free(map_remove(&hook.libraries.by_handle, (uintptr_t)handle));
    if (map_put(&hook.libraries.by_handle, (uintptr_t)handle, copy))
        free(copy);
    unlock();
}

/* By the caller's promise, or because nvcc has built it into the program. */
static bool stays_in_memory(const void *image, const CUlibraryOption *options, void **values,
                            unsigned count)
{
    static const uint32_t wrapper = FATBIN_WRAPPER_MAGIC;
    for (unsigned index = 0; index < count; index++)
        if (options[index] == CU_LIBRARY_BINARY_IS_PRESERVED && values[index])
            return true;
    return !strncmp(image, (const char *)&wrapper, sizeof wrapper) &&
           loader_segment(image).size > 1;
}

WRAP(cuLibraryLoadData,
     (CUlibrary * library, const void *image, CUjit_option *jit, void **jit_values,
      unsigned jit_count, CUlibraryOption *options, void **values, unsigned count),
     (library, image, jit, jit_values, jit_count, options, values, count))
{
    CUresult result = next(library, image, jit, jit_values, jit_count, options, values, count);
    if (!result && stays_in_memory(image, options, values, count))
        remember_library(*library, (struct loaded_library){.unread = image});
    else if (!result)
        remember_library(*library, (struct loaded_library){.footprint = footprint_at(image)});
    return result;
}

WRAP(cuLibraryLoadFromFile,
     (CUlibrary * library, const char *path, CUjit_option *jit, void **jit_values,
      unsigned jit_count, CUlibraryOption *options, void **values, unsigned count),
     (library, path, jit, jit_values, jit_count, options, values, count))
{
    CUresult result = next(library, path, jit, jit_values, jit_count, options, values, count);
    if (!result)
        remember_library(*library, (struct loaded_library){.footprint = footprint_in_file(path)});
    return result;
}

/* Unpacking may load a decompressor, so it is done outside the lock. */
static struct footprint library_footprint(CUlibrary handle)
{
    lock();
    const struct loaded_library *known = map_get(&hook.libraries.by_handle, (uintptr_t)handle);
    struct loaded_library loaded = known ? *known : (struct loaded_library){0};
    unlock();
    if (loaded.unread) {
        loaded = (struct loaded_library){.footprint = footprint_at(loaded.unread)};
        remember_library(handle, loaded);
    }
    return loaded.footprint;
}

/* Handles are addresses or small numbers, so the top byte is free for the device. */
static uint64_t library_key(CUlibrary library, CUdevice ordinal)
{
    return (uintptr_t)library ^ (uint64_t)ordinal << 56;
}

static CUresult charge_library(const struct wrapped *entry, CUlibrary library)
{
    CUdevice ordinal;
    struct record record = {.space = RECORD_LIBRARY, .bytes = bytes_of(library_footprint(library))};
    if (!record.bytes || driver.cuCtxGetDevice(&ordinal) ||
        records_find(RECORD_LIBRARY, library_key(library, ordinal), &record))
        return CUDA_SUCCESS;
    CUresult result = account_reserve(entry, &record);
    return result ? result : account_confirm(entry, &record, result, library_key(library, ordinal));
}

#define WRAP_LIBRARY_USE(name, parameters, arguments)                                              \
    WRAP(name, parameters, arguments)                                                              \
    {                                                                                              \
        CUresult result = charge_library(entry, library);                                          \
        return result ? result : next arguments;                                                   \
    }

WRAP_LIBRARY_USE(cuLibraryGetModule, (CUmodule * module, CUlibrary library), (module, library))
WRAP_LIBRARY_USE(cuLibraryGetGlobal,
                 (CUdeviceptr * address, size_t *bytes, CUlibrary library, const char *name),
                 (address, bytes, library, name))
WRAP_LIBRARY_USE(cuLibraryGetManaged,
                 (CUdeviceptr * address, size_t *bytes, CUlibrary library, const char *name),
                 (address, bytes, library, name))

/* Under the lock. */
static void update_watch(void)
{
    hook.libraries.watch_launches = hook.libraries.may_reload && hook.libraries.by_kernel.count;
}

void modules_expect_reloads(void)
{
    lock();
    hook.libraries.may_reload = true;
    update_watch();
    unlock();
}

CUresult modules_charge_launch(const struct wrapped *entry, const void *kernel)
{
    lock();
    CUlibrary library = map_get(&hook.libraries.by_kernel, (uintptr_t)kernel);
    unlock();
    return library ? charge_library(entry, library) : CUDA_SUCCESS;
}

/* A launch of one of these may load the library on a device where it is not charged yet. */
static void watch_kernels(CUlibrary library, const CUkernel *kernels, unsigned count)
{
    if (library_footprint(library).variables < WATCHED_BYTES)
        return;
    CUdevice ordinal;
    bool no_context = driver.cuCtxGetDevice(&ordinal) != CUDA_SUCCESS;
    lock();
    for (unsigned index = 0; index < count; index++)
        if (kernels[index])
            map_put(&hook.libraries.by_kernel, (uintptr_t)kernels[index], library);
    hook.libraries.may_reload |= no_context;
    update_watch();
    unlock();
}

WRAP(cuLibraryGetKernel, (CUkernel * kernel, CUlibrary library, const char *name),
     (kernel, library, name))
{
    CUresult result = charge_library(entry, library);
    if (!result && !(result = next(kernel, library, name)))
        watch_kernels(library, kernel, 1);
    return result;
}

WRAP(cuLibraryEnumerateKernels, (CUkernel * kernels, unsigned room, CUlibrary library),
     (kernels, room, library))
{
    unsigned count = 0;
    CUresult result = charge_library(entry, library);
    if (!result && !(result = next(kernels, room, library)) &&
        !driver.cuLibraryGetKernelCount(&count, library))
        watch_kernels(library, kernels, (unsigned)min_u64(count, room));
    return result;
}

/* Under the lock. */
static void forget_kernels(CUlibrary library)
{
    struct map kept = {0};
    map_for_each (slot, &hook.libraries.by_kernel)
        if (slot->value != library)
            map_put(&kept, slot->key, slot->value);
    map_clear(&hook.libraries.by_kernel);
    hook.libraries.by_kernel = kept;
    update_watch();
}

WRAP(cuKernelGetFunction, (CUfunction * function, CUkernel kernel), (function, kernel))
{
    CUresult result = modules_charge_launch(entry, kernel);
    return result ? result : next(function, kernel);
}

/* It is forgotten first, since its handle may be given out again as soon as the driver has it. */
WRAP(cuLibraryUnload, (CUlibrary library), (library))
{
    lock();
    free(map_remove(&hook.libraries.by_handle, (uintptr_t)library));
    forget_kernels(library);
    unlock();
    stacks_forget();

    struct record record;
    for (CUdevice ordinal = 0; ordinal < DEVICES_MAX; ordinal++)
        if (hook.devices[ordinal].budget &&
            records_take(RECORD_LIBRARY, library_key(library, ordinal), &record))
            account_freed(entry, &record, CUDA_SUCCESS);
    return next(library);
}
