#include "remote/client/mirrors.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "remote/client/coherence.h"
#include "remote/client/host_memory.h"
#include "remote/client/pageable.h"
#include "remote/client/space.h"

/* What may be mirrored in case a kernel has its address, where each call must compare it, and not.
 */
#define SPARE_COMPARED_MOST (64 * KIB)
#define SPARE_TRACKED_MOST (256 * MIB)

static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;

/* A server that lacks the request takes the first kind of notice, and is offered nothing spare. */
CUresult mirrors_begin(int index)
{
    struct server *server = &client.servers[index];
    pthread_mutex_lock(&creating);
    if (server->reach.is_open)
        return CUDA_SUCCESS;
    uint32_t tracks_writes;
    uint64_t spare_size;
    CUresult result = send_remote_open_mirrors(
        &(struct route){.server = index, .may_be_unknown = true}, &tracks_writes, &spare_size);
    if (!result && watcher_start(&server->watcher))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    if (!result) {
        bool is_tracked = tracks_writes && tracking_is_available();
        uint64_t most = is_tracked ? SPARE_TRACKED_MOST : SPARE_COMPARED_MOST;
        server->reach.spare_size_most =
            server->reach.file >= 0 ? spare_size : min_u64(most, spare_size / 4);
        server->mirrors.is_ordered = true;
    }
    server->reach.is_open = !result || result == CUDA_ERROR_NOT_SUPPORTED;
    return server->reach.is_open ? CUDA_SUCCESS : result;
}

void mirrors_end(void)
{
    pthread_mutex_unlock(&creating);
}

static uint64_t spare_size_of(const struct client_mirror *mirror)
{
    return mirror->is_spare ? align_up(mirror->mirror.size, KIB) : 0;
}

/* With the client locked. The object takes a copy of `model`. */
static CUresult attach(struct object *object, struct client_mirror model)
{
    struct client_mirror *mirror = object ? malloc(sizeof *mirror) : NULL;
    if (mirror) {
        struct server *server = &client.servers[object->server];
        *mirror = model;
        mirror->mirror.id = object->id;
        if (model.form == MIRROR_SHARED || !mirrors_add(&server->mirrors, &mirror->mirror)) {
            object->data = mirror;
            server->reach.count++;
            server->reach.spare_size += spare_size_of(mirror);
            return model.zone ? pageable_add(mirror) : CUDA_SUCCESS;
        }
    }
    free(mirror);
    if (object)
        objects_drop(&client.objects, object);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult prepare(struct object *memory, struct region range, struct route *route)
{
    uint64_t skew = range.start % SPACE_PAGE;
    if (mprotect((void *)(range.start - skew), range.size + skew, PROT_READ | PROT_WRITE))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct object *object = objects_add(
        &client.objects,
        &(struct object){.kind = KIND_MIRROR, .server = memory->server, .parent = memory});
    route->handle = object ? object->id : 0;
    struct mirror mirror = {
        .memory = (uint8_t *)range.start, .size = range.size, .traits = MIRROR_TRACKABLE};
    return attach(object, (struct client_mirror){.mirror = mirror});
}

/*
 * For a server's memory: a mapping in it, or where the range has no size, all of it. The client's
 * half comes first, since the worker sends what the memory holds at once.
 */
static CUresult open_range(struct region range, uint64_t *id)
{
    client_lock();
    struct object *memory = objects_memory_at(&client.objects, range.start);
    /* It must publish nothing, since that may offer memory, which takes the lock that this holds.
     */
    struct route route = {.server = memory ? memory->server : 0, .never_waits = true};
    client_unlock();
    CUresult result = mirrors_begin(route.server);
    client_lock();
    memory = objects_memory_at(&client.objects, range.start);
    if (!result && memory && (range.size || list_empty(&memory->children)))
        result = prepare(memory, range.size ? range : (struct region){memory->start, memory->size},
                         &route);
    client_unlock();
    if (!result && route.handle)
        result = range.size
                     ? send_remote_mirror_mapping(&route, &(Mirror){0}, range.start, range.size)
                     : send_remote_mirror_managed(&route, &(Mirror){0}, range.start);
    mirrors_end();
    *id = route.handle;
    return result;
}

CUresult mirrors_open_managed(CUdeviceptr address)
{
    return open_range((struct region){.start = address}, &(uint64_t){0});
}

CUresult mirrors_open_mapping(struct region range, uint64_t *id)
{
    return open_range(range, id);
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags)
{
    CUresult result = send_cuMemAllocManaged(NULL, dptr, bytesize, flags);
    if (!result && (result = mirrors_open_managed(*dptr)))
        cuMemFree_v2(*dptr);
    return result;
}

/* With the client locked, after the worker has made its half. */
static CUresult adopt(uint64_t id, struct client_mirror model)
{
    struct object *object = objects_get(&client.objects, id);
    uint64_t host = (uint64_t)model.mirror.memory;
    struct object *memory = model.zone ? NULL : objects_memory_at(&client.objects, host);
    if (!model.zone && !memory)
        return CUDA_ERROR_INVALID_VALUE;
    if (object)
        objects_set_parent(object, memory);
    /* The graphs of all contexts share pageable memory. */
    if (object && model.zone)
        object->context = 0;
    CUresult result = attach(object, model);
    if (result || model.device_address == host)
        return result;
    struct object shadow =
        objects_memory_model(&client.objects, model.zone ? MEMORY_PAGEABLE : MEMORY_SHADOW, 0,
                             model.device_address, model.mirror.size);
    shadow.server = object->server;
    shadow.parent = object;
    return space_add_memory(&shadow) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult mirrors_create(struct route route, struct client_mirror model, uint64_t place)
{
    Mirror handle;
    size_t size = model.mirror.size;
    place -= model.form == MIRROR_IN_PLACE ? 0 : space_window().start;
    CUresult result =
        model.form == MIRROR_IN_WINDOW
            ? send_remote_mirror_host(&route, &handle, place, size, &model.device_address)
            : send_remote_mirror_as(&route, &handle, model.form, place, size,
                                    &model.device_address);
    if (result)
        return result;
    client_lock();
    result = adopt((uint64_t)handle, model);
    client_unlock();
    return result;
}

/* It keeps its address, unless the worker has something of its own there. */
static CUresult create_registered(struct route route, struct client_mirror model)
{
    uint64_t start = (uint64_t)model.mirror.memory, skew = start % SPACE_PAGE;
    model.form = MIRROR_IN_PLACE;
    model.mirror.traits = MIRROR_FOREIGN;
    CUresult result = client.servers[route.server].mirrors.is_ordered
                          ? mirrors_create(route, model, start)
                          : CUDA_ERROR_INVALID_VALUE;
    if (result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
        return result;
    model.form = MIRROR_IN_WINDOW;
    client_lock();
    model.borrowed = space_take(model.mirror.size + skew);
    client_unlock();
    if (!model.borrowed)
        return CUDA_ERROR_OUT_OF_MEMORY;
    result = mirrors_create(route, model, model.borrowed + skew);
    client_lock();
    if (result && !mirrors_host_address(model.borrowed + skew))
        space_give(model.borrowed, false);
    client_unlock();
    return result;
}

CUresult mirrors_offer(int index, const struct object *memory, bool is_needed)
{
    const struct server *server = &client.servers[index];
    bool is_home = memory->server == index;
    /* A flag in shared pages would arrive ahead of the registered memory that it speaks for. */
    bool must_keep_order =
        memory->size <= MIRROR_SMALL && host_memory_bounds(MEMORY_REGISTERED).size;
    bool is_shared = is_home && (memory->flags & HOST_MEMORY_SHARED) && !must_keep_order;
    struct route route = {.server = index, .context = is_home ? memory->context : 0};
    /* Pages that another process shares are written where this one's tracking does not see it. */
    bool is_trackable = is_home && !(memory->flags & HOST_MEMORY_SHARED);
    struct client_mirror model = {.mirror = {.memory = (uint8_t *)memory->start,
                                             .size = memory->size,
                                             .traits = is_trackable ? MIRROR_TRACKABLE : 0},
                                  .form = is_shared ? MIRROR_SHARED : MIRROR_IN_WINDOW,
                                  .is_spare = !is_needed};
    CUresult result = mirrors_begin(index);
    client_lock();
    const struct object *object = objects_get(&client.objects, memory->id);
    bool is_done = !object || (object->flags & HOST_MEMORY_LEAVING) || mirrors_on(index, object);
    uint64_t most = is_home ? server->reach.spare_size_most
                            : min_u64(server->reach.spare_size_most, SPARE_COMPARED_MOST);
    bool fits = server->reach.spare_size + spare_size_of(&model) <= most && !server->shortage;
    client_unlock();
    if (!result && !is_done && !is_needed && !fits)
        result = CUDA_ERROR_OUT_OF_MEMORY;
    if (!result && !is_done)
        result = memory->type == MEMORY_REGISTERED ? create_registered(route, model)
                                                   : mirrors_create(route, model, memory->start);
    mirrors_end();
    return result;
}

/* Another thread's launch may be offering it, and a mirror made too late would keep its address. */
void mirrors_bar(uint64_t id)
{
    pthread_mutex_lock(&creating);
    client_lock();
    struct object *memory = objects_get(&client.objects, id);
    if (memory)
        memory->flags |= HOST_MEMORY_LEAVING;
    client_unlock();
    pthread_mutex_unlock(&creating);
}

struct client_mirror *mirrors_on(int server, const struct object *memory)
{
    list_for_each (mirror, &memory->children, struct object, sibling) {
        if (mirror->server == server)
            return mirror->data;
    }
    return NULL;
}

static bool translate(int server, CUdeviceptr *address)
{
    client_lock();
    struct object *memory = objects_memory_at(&client.objects, *address);
    const struct client_mirror *mirror =
        memory && memory_is_host(memory) ? mirrors_on(server, memory) : NULL;
    if (mirror) {
        coherence_name(memory);
        *address = mirrors_device_address(mirror, *address);
    }
    client_unlock();
    return mirror;
}

CUresult mirrors_reach_host(int server, CUdeviceptr *address)
{
    struct object memory;
    if (translate(server, address))
        return CUDA_SUCCESS;
    if (!host_memory_find(*address, &memory))
        return CUDA_ERROR_INVALID_VALUE;
    CUresult result = mirrors_offer(server, &memory, true);
    return result || translate(server, address) ? result : CUDA_ERROR_INVALID_VALUE;
}

static struct client_mirror *first_of_host(uint64_t address)
{
    const struct object *memory = objects_memory_at(&client.objects, address);
    if (!memory || list_empty(&memory->children))
        return NULL;
    return CONTAINER_OF(memory->children.next, struct object, sibling)->data;
}

void mirrors_drop_each(struct client_mirror *(*first)(uint64_t), uint64_t detail)
{
    for (CUresult result = CUDA_SUCCESS; !result;) {
        client_lock();
        struct client_mirror *mirror = first(detail);
        Mirror handle = mirror ? (Mirror)mirror->mirror.id : NULL;
        if (mirror)
            mirror->dropped_on_server = true;
        client_unlock();
        result = handle ? send_remote_drop_mirror(NULL, handle) : CUDA_ERROR_NOT_FOUND;
    }
}

void mirrors_leave_host(CUdeviceptr address)
{
    mirrors_drop_each(first_of_host, address);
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

uint64_t mirrors_host_address(CUdeviceptr address)
{
    const struct object *memory = objects_memory_at(&client.objects, address);
    if (!memory || (memory->type != MEMORY_SHADOW && memory->type != MEMORY_PAGEABLE))
        return memory && memory_is_host(memory) ? address : 0;
    const struct client_mirror *mirror = memory->parent->data;
    return (uint64_t)mirror->mirror.memory + (address - mirror->device_address);
}

void mirrors_finalize(struct object *object)
{
    struct client_mirror *mirror = object->data;
    if (!mirror)
        return;
    struct server *server = &client.servers[object->server];
    if (mirror->form != MIRROR_SHARED)
        mirrors_remove(&server->mirrors, &mirror->mirror);
    server->reach.count--;
    server->reach.spare_size -= spare_size_of(mirror);
    /* When a context takes its host memory along, other servers keep their copies in the window. */
    struct object *memory = object->parent;
    bool stranded = memory && memory->server != object->server && !mirror->dropped_on_server;
    if (stranded)
        memory->flags |= HOST_MEMORY_STRANDED;
    if (mirror->borrowed)
        space_give(mirror->borrowed, stranded);
    if (mirror->zone)
        pageable_remove(mirror);
}
