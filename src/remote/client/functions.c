#include "remote/client/functions.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "cuda/exports/composed.h"
#include "remote/client/call.h"

struct entry {
    struct kernel *kernel;
    /* Its handle, once it has been asked for. */
    uint64_t id;
};

/* The `data` of a module or library. */
struct listing {
    /* Whether the server's driver could list them. */
    bool is_complete;
    struct entry *entries;
    size_t count, capacity;
    /* From the hash of a name to its index plus one. */
    struct map by_name;
};

/* So that two threads that look for one name get one handle. Taken before the client's lock. */
static pthread_mutex_t finding = PTHREAD_MUTEX_INITIALIZER;

static struct listing *listing_of(enum object_kind kind, uint64_t owner)
{
    struct object *object = objects_get_kind(&client.objects, kind, owner);
    if (object && !object->data)
        object->data = calloc(1, sizeof(struct listing));
    return object ? object->data : NULL;
}

/* Takes `kernel`, also on failure. */
static struct entry *append(struct listing *listing, struct kernel *kernel)
{
    if (!kernel || ARRAY_RESERVE(listing->entries, listing->capacity, listing->count + 1) ||
        map_put(&listing->by_name, hash_text(0, kernel->name), (void *)(listing->count + 1))) {
        free(kernel);
        return NULL;
    }
    listing->entries[listing->count] = (struct entry){kernel, 0};
    return &listing->entries[listing->count++];
}

static struct entry *entry_named(const struct listing *listing, const char *name)
{
    size_t number = (size_t)map_get(&listing->by_name, hash_text(0, name));
    struct entry *entry = number ? &listing->entries[number - 1] : NULL;
    return entry && strcmp(entry->kernel->name, name) == 0 ? entry : NULL;
}

static struct kernel *read_one(struct blob bytes, size_t *offset)
{
    struct codec codec;
    codec_init(&codec);
    codec_start_reading(&codec, (const char *)bytes.bytes + *offset, bytes.size - *offset);
    struct kernel *kernel = kernel_read(&codec);
    *offset += codec_size(&codec);
    codec_release(&codec);
    return kernel;
}

void functions_set_list(uint64_t owner, struct blob list)
{
    client_lock();
    const struct object *object = objects_get(&client.objects, owner);
    struct listing *listing = object ? listing_of(object->kind, owner) : NULL;
    if (listing && list.size >= 4) {
        for (size_t offset = 4; offset < list.size && append(listing, read_one(list, &offset));)
            continue;
        listing->is_complete = listing->count == wire_get32(list.bytes);
    }
    client_unlock();
}

/* With the client locked. Takes `kernel`, also on failure. */
static struct function *set_kernel(uint64_t id, struct kernel *kernel)
{
    struct object *object = objects_get(&client.objects, id);
    if (object && !object->data)
        object->data = calloc(1, sizeof(struct function));
    struct function *function = object && kernel ? object->data : NULL;
    if (function && !function->kernel)
        function->kernel = kernel;
    else
        free(kernel);
    return function;
}

/* A library is on every server, and so is each of its kernels. */
static CUresult bind_name(enum object_kind kind, uint64_t owner, const char *name, bool must_ask,
                          uint64_t *id)
{
    struct route route = {.server = SERVER_ANY, .must_ask = must_ask};
    if (kind == KIND_MODULE) {
        return send_cuModuleGetFunction(&route, (CUfunction *)id, (CUmodule)owner, name);
    }
    CUresult result = CUDA_SUCCESS;
    for (route.server = 0; !result && route.server < client.server_count; route.server++) {
        result = send_cuLibraryGetKernel(&route, (CUkernel *)id, (CUlibrary)owner, name);
        route.handle = *id;
    }
    return result;
}

static void remember(enum object_kind kind, uint64_t owner, const char *name, uint64_t id)
{
    client_lock();
    struct listing *listing = listing_of(kind, owner);
    struct entry *entry = listing ? entry_named(listing, name) : NULL;
    if (listing && !entry)
        entry = append(listing, kernel_new(name, 0));
    if (entry)
        entry->id = id;
    if (entry && entry->kernel->described)
        set_kernel(id, kernel_copy(entry->kernel));
    client_unlock();
}

static CUresult find(enum object_kind kind, const void *owner, const char *name, void *handle)
{
    CLIENT_REQUIRE(handle && name);
    pthread_mutex_lock(&finding);
    client_lock();
    const struct listing *listing = listing_of(kind, (uint64_t)owner);
    const struct entry *entry = listing ? entry_named(listing, name) : NULL;
    uint64_t id = entry && objects_get(&client.objects, entry->id) ? entry->id : 0;
    bool is_sure = entry && (entry->kernel->max_threads || !entry->kernel->described);
    client_unlock();
    CUresult result = CUDA_SUCCESS;
    if (!id && !(result = bind_name(kind, (uint64_t)owner, name, !is_sure, &id)))
        remember(kind, (uint64_t)owner, name, id);
    pthread_mutex_unlock(&finding);
    if (!result)
        wire_put64(handle, id);
    return result;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    return find(KIND_MODULE, hmod, name, hfunc);
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name)
{
    return find(KIND_LIBRARY, library, name, pKernel);
}

/* The module of a library has no list of its own. */
static CUresult complete_listing(enum object_kind kind, const void *owner,
                                 const struct listing **listing)
{
    const struct object *object = objects_get_kind(&client.objects, kind, (uint64_t)owner);
    if (!object)
        return CUDA_ERROR_INVALID_HANDLE;
    while (object->parent)
        object = object->parent;
    *listing = object->data;
    return *listing && (*listing)->is_complete ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

/* A library whose code is bad has no list, and says why when it is asked for any kernel. */
static CUresult explained(CUresult result, enum object_kind kind, const void *owner)
{
    if (result != CUDA_ERROR_NOT_SUPPORTED)
        return result;
    result = bind_name(kind, (uint64_t)owner, "?", true, &(uint64_t){0});
    return result && result != CUDA_ERROR_NOT_FOUND
               ? result
               : api_unsupported("listing kernels, which the server's driver does not do,");
}

static CUresult count_of(enum object_kind kind, const void *owner, unsigned *count)
{
    CLIENT_REQUIRE(count);
    const struct listing *listing;
    client_lock();
    CUresult result = complete_listing(kind, owner, &listing);
    if (!result)
        *count = listing->count;
    client_unlock();
    return explained(result, kind, owner);
}

static CUresult enumerate(enum object_kind kind, const void *owner, unsigned count, void **handles)
{
    CLIENT_REQUIRE(handles);
    CUresult result = CUDA_SUCCESS;
    for (unsigned i = 0; !result && i < count; i++) {
        const struct listing *listing;
        client_lock();
        result = complete_listing(kind, owner, &listing);
        const char *name = !result && i < listing->count ? listing->entries[i].kernel->name : NULL;
        client_unlock();
        if (!name)
            return explained(result, kind, owner);
        result = find(kind, owner, name, &handles[i]);
    }
    return result;
}

CUresult cuModuleGetFunctionCount(unsigned int *count, CUmodule mod)
{
    return count_of(KIND_MODULE, mod, count);
}

CUresult cuLibraryGetKernelCount(unsigned int *count, CUlibrary lib)
{
    return count_of(KIND_LIBRARY, lib, count);
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned int numFunctions, CUmodule mod)
{
    return enumerate(KIND_MODULE, mod, numFunctions, (void **)functions);
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned int numKernels, CUlibrary lib)
{
    return enumerate(KIND_LIBRARY, lib, numKernels, (void **)kernels);
}

CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel)
{
    CLIENT_REQUIRE(pFunc);
    uint64_t id = 0;
    pthread_mutex_lock(&finding);
    client_lock();
    struct object *object = objects_get_kind(&client.objects, KIND_KERNEL, (uint64_t)kernel);
    const struct function *known = object ? object->data : NULL;
    struct kernel *copy = NULL;
    const struct object *context = objects_get(&client.objects, this_thread.current);
    uint64_t home = context && context_is_green(context) ? context->context : this_thread.current;
    if (object) {
        list_for_each (child, &object->children, struct object, sibling)
            id = child->kind == KIND_FUNCTION && child->context == home ? child->id : id;
    }
    if (!id && known && known->kernel)
        copy = kernel_copy(known->kernel);
    client_unlock();
    CUresult result = CUDA_SUCCESS;
    *pFunc = (CUfunction)id;
    if (!id) {
        struct route route = {.server = SERVER_ANY, .must_ask = !copy || !copy->max_threads};
        result = send_cuKernelGetFunction(&route, pFunc, kernel);
        client_lock();
        set_kernel((uint64_t)*pFunc, copy);
        client_unlock();
    }
    pthread_mutex_unlock(&finding);
    return result;
}

CUresult functions_fetch(CUfunction handle)
{
    struct blob description = {0};
    CUresult result = send_remote_describe(NULL, handle, &description);
    client_lock();
    if (!result &&
        !(description.size && set_kernel((uint64_t)handle, read_one(description, &(size_t){0}))))
        result = CUDA_ERROR_UNKNOWN;
    client_unlock();
    free((void *)description.bytes);
    return result;
}

/* Locks the client, also on failure, and finds a function with its parameters known. */
static CUresult lock_described(CUfunction handle, struct function **function)
{
    for (CUresult result = CUDA_SUCCESS;; result = functions_fetch(handle)) {
        client_lock();
        if (result || (*function = functions_known(handle)))
            return result;
        client_unlock();
    }
}

CUresult api_with_preset(CUfunction handle, CUresult (*use)(struct preset **kept, void *context),
                         void *context)
{
    CLIENT_REQUIRE(true);
    struct function *function;
    CUresult result = lock_described(handle, &function);
    if (!result)
        result = use(&function->preset, context);
    client_unlock();
    return result;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc)
{
    CLIENT_REQUIRE(name && hfunc);
    struct function *function;
    CUresult result = lock_described(hfunc, &function);
    if (!result)
        *name = function->kernel->name;
    client_unlock();
    return result;
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize)
{
    CLIENT_REQUIRE(paramOffset);
    struct function *function;
    CUresult result = lock_described(func, &function);
    if (!result && paramIndex >= function->kernel->parameter_count)
        result = CUDA_ERROR_INVALID_VALUE;
    if (!result)
        *paramOffset = function->kernel->parameters[paramIndex].offset;
    if (!result && paramSize)
        *paramSize = function->kernel->parameters[paramIndex].size;
    client_unlock();
    return result;
}

/* Programs that ask for one attribute ask for them all. */
CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    int values[CU_FUNC_ATTRIBUTE_MAX];
    CUresult results[CU_FUNC_ATTRIBUTE_MAX];
    if (!pi || (unsigned)attrib >= CU_FUNC_ATTRIBUTE_MAX)
        return send_cuFuncGetAttribute(NULL, pi, attrib, hfunc);
    CUresult result =
        send_remote_function_attributes(NULL, hfunc, CU_FUNC_ATTRIBUTE_MAX, values, results);
    if (!result && !(result = results[attrib]))
        *pi = values[attrib];
    return result;
}

CUresult cuKernelGetName(const char **name, CUkernel hfunc)
{
    return cuFuncGetName(name, (CUfunction)hfunc);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t paramIndex, size_t *paramOffset,
                              size_t *paramSize)
{
    CUresult result = cuCtxGetDevice(&(CUdevice){0});
    return result ? result
                  : cuFuncGetParamInfo((CUfunction)kernel, paramIndex, paramOffset, paramSize);
}

void functions_finalize(struct object *object)
{
    if (object->kind == KIND_FUNCTION || object->kind == KIND_KERNEL) {
        struct function *function = object->data;
        free(function->kernel);
        free(function->preset);
    }
    if (object->kind == KIND_MODULE || object->kind == KIND_LIBRARY) {
        struct listing *listing = object->data;
        for (size_t i = 0; i < listing->count; i++)
            free(listing->entries[i].kernel);
        free(listing->entries);
        map_clear(&listing->by_name);
    }
}
