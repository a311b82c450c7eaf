/* Modules, libraries and their variables. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cuda/image/image.h"
#include "remote/client/call.h"
#include "remote/client/functions.h"
#include "remote/client/images.h"
#include "remote/client/mirrors.h"
#include "remote/client/space.h"

struct loading {
    struct route route;
    enum object_kind kind;
    const struct jit *jit;
    uint64_t *id;
    struct blob kernels, log;
};

static CUresult send_load(void *context, struct blob piece)
{
    struct loading *it = context;
    const struct jit *jit = it->jit;
    free((void *)it->kernels.bytes);
    free((void *)it->log.bytes);
    it->kernels = it->log = (struct blob){0};
    if (it->kind == KIND_MODULE)
        return send_remote_load_module(&it->route, (CUmodule *)it->id, jit->count, jit->numbers,
                                       piece, &it->kernels, &it->log);
    return send_remote_load_library(&it->route, (CUlibrary *)it->id, jit->count, jit->numbers,
                                    piece, &it->kernels, &it->log);
}

static CUresult load_on(struct route route, enum object_kind kind, struct blob image,
                        const struct jit *jit, uint64_t *id)
{
    struct loading loading = {.route = route, .kind = kind, .jit = jit, .id = id};
    uint64_t start_ns = clock_now_ns();
    CUresult result = images_send(route.server, image, send_load, &loading);
    if (!result && !route.handle)
        functions_set_list(*id, loading.kernels);
    free((void *)loading.kernels.bytes);
    images_report(jit, loading.log, start_ns);
    return result;
}

static CUresult unload_library(CUlibrary library, int server_count)
{
    CUresult result = CUDA_SUCCESS;
    for (int server = 0; !result && server < server_count; server++) {
        struct route route = {.server = server, .keeps_object = server < server_count - 1};
        result = send_cuLibraryUnload(&route, library);
    }
    return result;
}

/* A library serves every device, so it goes to every server, under one handle. */
static CUresult load(enum object_kind kind, struct blob image, const struct jit *jit, void *handle)
{
    uint64_t id = 0;
    CUresult result = CUDA_SUCCESS;
    if (kind == KIND_MODULE)
        result = load_on((struct route){.server = SERVER_ANY}, kind, image, jit, &id);
    for (int server = 0; kind == KIND_LIBRARY && !result && server < client.server_count;
         server++) {
        result = load_on((struct route){.server = server, .handle = id}, kind, image, jit, &id);
        if (result)
            unload_library((CUlibrary)id, server);
    }
    if (!result)
        wire_put64(handle, id);
    return result;
}

struct load_request {
    enum object_kind kind;
    /* One of the two. */
    const void *image;
    const char *path;
    unsigned option_count;
    CUjit_option *options;
    void **values;
};

static CUresult load_from(struct load_request request, void *handle)
{
    CLIENT_REQUIRE(handle && (request.image || request.path));
    struct jit jit;
    struct blob image = {0};
    void *owned = NULL;
    CUresult result = images_read_options(&jit, JIT_FOR_LOAD, request.option_count, request.options,
                                          request.values);
    if (!result && request.path) {
        result = images_read_file(request.path, &image);
        request.image = owned = (void *)image.bytes;
    }
    if (!result && request.kind == KIND_LIBRARY && image_replace_unlinked(&request.image))
        image = (struct blob){request.image, strlen(request.image) + 1};
    else if (!result && !request.path)
        result = images_measure(request.image, &image, &owned);
    if (!result)
        result = load(request.kind, image, &jit, handle);
    free(owned);
    return result;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int numOptions,
                            CUjit_option *options, void **optionValues)
{
    return load_from(
        (struct load_request){KIND_MODULE, image, NULL, numOptions, options, optionValues}, module);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    return load_from((struct load_request){.kind = KIND_MODULE, .path = fname}, module);
}

/* A server has its own copy of the image, whether or not the program keeps it. */
static CUresult load_library(struct load_request request, unsigned count,
                             const CUlibraryOption *options, void **values, CUlibrary *library)
{
    CLIENT_REQUIRE(true);
    CUresult result = library_options_read(count, options, values, request.path, &(bool){0});
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        return api_unsupported("a library's table of host functions");
    return result ? result : load_from(request, library);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned int numJitOptions,
                           CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned int numLibraryOptions)
{
    return load_library((struct load_request){KIND_LIBRARY, code, NULL, numJitOptions, jitOptions,
                                              jitOptionsValues},
                        numLibraryOptions, libraryOptions, libraryOptionValues, library);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *fileName, CUjit_option *jitOptions,
                               void **jitOptionsValues, unsigned int numJitOptions,
                               CUlibraryOption *libraryOptions, void **libraryOptionValues,
                               unsigned int numLibraryOptions)
{
    return load_library((struct load_request){KIND_LIBRARY, NULL, fileName, numJitOptions,
                                              jitOptions, jitOptionsValues},
                        numLibraryOptions, libraryOptions, libraryOptionValues, library);
}

CUresult cuLibraryUnload(CUlibrary library)
{
    CLIENT_REQUIRE(true);
    return unload_library(library, client.server_count);
}

static CUresult add_variable(uint64_t owner_id, CUdeviceptr address, size_t size, bool managed)
{
    client_lock();
    struct object *owner = objects_get(&client.objects, owner_id);
    const struct object *context = objects_get(&client.objects, this_thread.current);
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if (owner) {
        uint64_t context_id = owner->context ? owner->context : context ? context->id : 0;
        struct object model = objects_global_model(owner, context_id, address, size, managed);
        model.server = owner->server != SERVER_ANY ? owner->server : context ? context->server : 0;
        if (managed && !owner->managed_home)
            owner->managed_home = model.server + 1;
        if (managed && owner->managed_home != model.server + 1)
            result = api_unsupported(MANAGED_ON_TWO_SERVERS);
        else if (space_add_memory(&model))
            result = CUDA_SUCCESS;
    }
    client_unlock();
    return managed && !result ? mirrors_open_managed(address) : result;
}

static CUresult find_variable(CUmodule module, CUlibrary library, bool managed_only,
                              const char *name, CUdeviceptr *address_out, size_t *size_out)
{
    CLIENT_REQUIRE(address_out || size_out);
    CUdeviceptr address;
    size_t size;
    uint32_t managed;
    CUresult result = send_remote_find_global(NULL, module, library, managed_only, name, &address,
                                              &size, &managed);
    if (!result && size)
        result =
            add_variable(module ? (uint64_t)module : (uint64_t)library, address, size, managed);
    if (!result && address_out)
        *address_out = address;
    if (!result && size_out)
        *size_out = size;
    return result;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *dptr, size_t *bytes, CUmodule hmod, const char *name)
{
    return find_variable(hmod, NULL, false, name, dptr, bytes);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *dptr, size_t *bytes, CUlibrary library, const char *name)
{
    return find_variable(NULL, library, false, name, dptr, bytes);
}

CUresult cuLibraryGetManaged(CUdeviceptr *dptr, size_t *bytes, CUlibrary library, const char *name)
{
    return find_variable(NULL, library, true, name, dptr, bytes);
}
