#include "remote/client/mirrors.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "remote/client/call.h"
#include "remote/client/host_memory.h"
#include "remote/client/space.h"
#include "remote/client/transfers.h"

struct client_mirror {
    struct mirror mirror;
    /* 0 for managed memory. */
    CUdeviceptr device_address;
    /* The part of the window that it took, where its memory lies elsewhere. */
    struct region pages;
    bool dropped_on_server;
};

/* Two threads must not mirror the same memory. Taken before the client's lock. */
static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;

/* With the client locked. The object takes a copy of `model`. */
static CUresult attach(struct object *object, struct client_mirror model)
{
    struct client_mirror *mirror = object ? malloc(sizeof *mirror) : NULL;
    if (mirror) {
        *mirror = model;
        mirror->mirror.id = object->id;
        if (!mirrors_add(&client.servers[object->server].mirrors, &mirror->mirror)) {
            object->data = mirror;
            return CUDA_SUCCESS;
        }
    }
    free(mirror);
    if (object)
        objects_drop(&client.objects, object);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult prepare_managed(struct object *memory, struct route *route)
{
    uint64_t skew = memory->start % SPACE_PAGE;
    if (mprotect((void *)(memory->start - skew), memory->size + skew, PROT_READ | PROT_WRITE))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct object *object = objects_add(
        &client.objects,
        &(struct object){.kind = KIND_MIRROR, .server = memory->server, .parent = memory});
    *route = (struct route){.server = memory->server, .handle = object ? object->id : 0};
    struct mirror mirror = {.memory = (uint8_t *)memory->start, .size = memory->size};
    return attach(object, (struct client_mirror){.mirror = mirror});
}

/* The client's half comes first, since the worker sends a variable's first value at once. */
CUresult mirrors_open_managed(CUdeviceptr address)
{
    struct route route = {0};
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&creating);
    client_lock();
    struct object *memory = objects_memory_at(&client.objects, address);
    if (memory && list_empty(&memory->children))
        result = prepare_managed(memory, &route);
    client_unlock();
    if (!result && route.handle) {
        result = send_remote_mirror_managed(&route, &(Mirror){0}, address);
    }
    pthread_mutex_unlock(&creating);
    return result;
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags)
{
    CUresult result = send_cuMemAllocManaged(NULL, dptr, bytesize, flags);
    if (!result && (result = mirrors_open_managed(*dptr)))
        cuMemFree_v2(*dptr);
    return result;
}

static struct client_mirror *covering(int server, struct region host, bool pageable)
{
    list_for_each (mirror, &client.servers[server].mirrors.all, struct client_mirror, mirror.link) {
        uint64_t offset = host.start - (uint64_t)mirror->mirror.memory;
        if (mirror->device_address && mirror->mirror.graphs_only == pageable &&
            offset < mirror->mirror.size && host.size <= mirror->mirror.size - offset)
            return mirror;
    }
    return NULL;
}

bool mirrors_translate(int server, CUdeviceptr *address, uint64_t size, bool pageable)
{
    const struct client_mirror *mirror =
        covering(server, (struct region){*address, size}, pageable);
    if (mirror)
        *address += mirror->device_address - (uint64_t)mirror->mirror.memory;
    return mirror;
}

static bool translate(int server, CUdeviceptr *address, uint64_t size, bool pageable)
{
    client_lock();
    bool found = mirrors_translate(server, address, size, pageable);
    client_unlock();
    return found;
}

/* With the client locked, after the worker has made its half. */
static CUresult adopt(uint64_t id, struct client_mirror model)
{
    struct object *object = objects_get(&client.objects, id);
    uint64_t host = (uint64_t)model.mirror.memory;
    if (object && !model.mirror.graphs_only)
        objects_set_parent(object, objects_memory_at(&client.objects, host));
    CUresult result = attach(object, model);
    if (result || model.device_address == host)
        return result;
    struct object shadow = objects_memory_model(&client.objects, MEMORY_SHADOW, 0,
                                                model.device_address, model.mirror.size);
    shadow.server = object->server;
    shadow.parent = object;
    return space_add_memory(&shadow) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Pinned memory has the same place in the window on both ends. Other memory borrows one. */
static CUresult create(struct route route, struct region host, bool pageable)
{
    struct client_mirror model = {
        .mirror = {.memory = (uint8_t *)host.start, .size = host.size, .graphs_only = pageable}};
    client_lock();
    struct region window = space_window();
    uint64_t start = host.start, skew = host.start % SPACE_PAGE;
    if (host.start - window.start >= window.size) {
        model.pages = (struct region){space_take(host.size + skew), host.size + skew};
        start = model.pages.start + skew;
    }
    client_unlock();
    if (start == skew)
        return CUDA_ERROR_OUT_OF_MEMORY;

    Mirror handle;
    CUresult result = send_remote_mirror_host(&route, &handle, start - window.start, host.size,
                                              &model.device_address);
    client_lock();
    if (!result)
        result = adopt((uint64_t)handle, model);
    else if (model.pages.size)
        space_give(model.pages.start, false);
    client_unlock();
    return result;
}

static CUresult reach(struct route route, CUdeviceptr *address, uint64_t size, struct region whole,
                      bool pageable)
{
    pthread_mutex_lock(&creating);
    CUresult result = CUDA_SUCCESS;
    if (!translate(route.server, address, size, pageable) &&
        !(result = create(route, whole, pageable)))
        translate(route.server, address, size, pageable);
    pthread_mutex_unlock(&creating);
    return result;
}

CUresult mirrors_reach_host(int server, CUdeviceptr *address)
{
    if (translate(server, address, 1, false))
        return CUDA_SUCCESS;
    struct object memory;
    if (!host_memory_find(*address, &memory))
        return CUDA_ERROR_INVALID_VALUE;
    /* The worker's copy starts from what is here, so that must be complete. */
    struct region whole = {memory.start, memory.size};
    CUresult result = transfers_wait(whole);
    struct route route = {.server = server,
                          .context = memory.server == server ? memory.context : 0};
    return result ? result : reach(route, address, 1, whole, false);
}

CUresult mirrors_reach_pageable(int server, CUdeviceptr *address, uint64_t size)
{
    return reach((struct route){.server = server}, address, size, (struct region){*address, size},
                 true);
}

static struct client_mirror *first_of_host(CUdeviceptr address)
{
    const struct object *memory = objects_memory_at(&client.objects, address);
    if (!memory || list_empty(&memory->children))
        return NULL;
    return CONTAINER_OF(memory->children.next, struct object, sibling)->data;
}

static struct client_mirror *first_pageable(CUdeviceptr unused)
{
    for (int i = 0; i < client.server_count; i++) {
        list_for_each (mirror, &client.servers[i].mirrors.all, struct client_mirror, mirror.link) {
            if (mirror->mirror.graphs_only)
                return mirror;
        }
    }
    return NULL;
}

static void drop_each(struct client_mirror *(*first)(CUdeviceptr), CUdeviceptr address)
{
    for (CUresult result = CUDA_SUCCESS; !result;) {
        client_lock();
        struct client_mirror *mirror = first(address);
        Mirror handle = mirror ? (Mirror)mirror->mirror.id : NULL;
        if (mirror)
            mirror->dropped_on_server = true;
        client_unlock();
        result = handle ? send_remote_drop_mirror(NULL, handle) : CUDA_ERROR_NOT_FOUND;
    }
}

void mirrors_leave_host(CUdeviceptr address)
{
    drop_each(first_of_host, address);
}

void mirrors_leave_pageable(void)
{
    drop_each(first_pageable, 0);
}

bool mirrors_any_pageable(void)
{
    return first_pageable(0);
}

int mirrors_server_of(const struct object *memory, int preferred)
{
    int server = SERVER_ANY;
    list_for_each (mirror, &memory->children, struct object, sibling) {
        if (server == SERVER_ANY || mirror->server == preferred)
            server = mirror->server;
    }
    return server;
}

uint64_t mirrors_host_address(int server, CUdeviceptr address)
{
    list_for_each (mirror, &client.servers[server].mirrors.all, struct client_mirror, mirror.link) {
        if (mirror->device_address && address - mirror->device_address < mirror->mirror.size)
            return (uint64_t)mirror->mirror.memory + (address - mirror->device_address);
    }
    return 0;
}

void mirrors_finalize(struct object *object)
{
    struct client_mirror *mirror = object->data;
    if (!mirror)
        return;
    mirrors_remove(&client.servers[object->server].mirrors, &mirror->mirror);
    /* When a context takes its host memory along, other servers keep their copies in the window. */
    struct object *memory = object->parent;
    bool stranded = memory && memory->server != object->server && !mirror->dropped_on_server;
    if (stranded)
        memory->flags |= HOST_MEMORY_STRANDED;
    if (mirror->pages.size)
        space_give(mirror->pages.start, stranded);
}
