#include "remote/client/host_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/saturate.h"
#include "remote/client/call.h"
#include "remote/client/callbacks.h"
#include "remote/client/coherence.h"
#include "remote/client/mirrors.h"
#include "remote/client/space.h"
#include "remote/client/transfers.h"

#define ALLOC_FLAGS                                                                                \
    (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED)
#define REGISTER_FLAGS                                                                             \
    (CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_READ_ONLY)

/* Bounds that only widen, for pinned and for registered memory, which lie far apart. */
static struct {
    _Atomic uint64_t start, end;
} bounds[2];

struct region host_memory_bounds(enum memory_type type)
{
    uint64_t end = bounds[type == MEMORY_REGISTERED].end;
    uint64_t start = end ? bounds[type == MEMORY_REGISTERED].start : 0;
    return (struct region){start, end - start};
}

bool host_memory_may_hold(uint64_t address)
{
    return address && ((address >= bounds[0].start && address <= bounds[0].end) ||
                       (address >= bounds[1].start && address <= bounds[1].end));
}

/* An older server has sealed the file's size, and a limit on it would end the program. */
void host_memory_share_with(struct server *server)
{
    uint64_t size = SHARED_WINDOW_OFFSET + space_window().size;
    struct rlimit limit;
    int file = session_shared_file(server->session);
    if (file < 0)
        return;
    if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < size || ftruncate(file, (off_t)size))
        close(file);
    else
        server->reach.file = file;
}

bool host_memory_find(uint64_t address, struct object *memory)
{
    client_lock();
    const struct object *found = objects_memory_at(&client.objects, address);
    bool is_host = found && memory_is_host(found);
    if (is_host)
        *memory = *found;
    client_unlock();
    return is_host;
}

/* With the client locked. */
static CUresult add(enum memory_type type, uint64_t start, uint64_t size, unsigned flags)
{
    const struct object *context = objects_get(&client.objects, this_thread.current);
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    struct object model = objects_memory_model(&client.objects, type, context->id, start, size);
    model.server = context->server;
    struct object *memory = objects_add_memory(&client.objects, &model);
    if (!memory)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memory->flags = flags;
    memory->device = context->device;
    size_t row = type == MEMORY_REGISTERED;
    bounds[row].start = bounds[row].end ? min_u64(bounds[row].start, start) : start;
    bounds[row].end = max_u64(bounds[row].end, start + size);
    coherence_add(memory);
    return CUDA_SUCCESS;
}

static off_t offset_in_file(uint64_t start)
{
    return (off_t)(SHARED_WINDOW_OFFSET + start - space_window().start);
}

/* Large memory ends short of the next, whose address would else be taken for one past its end. */
static uint64_t room_for(uint64_t size)
{
    return size_add(size, size > MIRROR_SMALL);
}

/* Private pages come first in any case, since the kernel counts only those as promised memory. */
static bool map_pinned(uint64_t start, size_t size, int file)
{
    const int access = PROT_READ | PROT_WRITE;
    return mmap((void *)start, size, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
               MAP_FAILED &&
           (file < 0 || mmap((void *)start, size, access, MAP_SHARED | MAP_FIXED, file,
                             offset_in_file(start)) != MAP_FAILED);
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags)
{
    CLIENT_REQUIRE(pp && !(Flags & ~ALLOC_FLAGS));
    CUdevice device;
    CUresult result = cuCtxGetDevice(&device);
    *pp = NULL;
    if (result || !bytesize)
        return result;
    struct server *server = &client.servers[client.devices[device].server];
    Flags |= server->reach.file >= 0 ? HOST_MEMORY_SHARED : 0;
    client_lock();
    uint64_t start = space_take(room_for(bytesize));
    result = start && map_pinned(start, room_for(bytesize), server->reach.file)
                 ? add(MEMORY_PINNED, start, bytesize, Flags)
                 : CUDA_ERROR_OUT_OF_MEMORY;
    if (result && start)
        space_give(start, false);
    /* A kernel that is running already may be handed the address through other host memory. */
    bool may_be_used = client.named_host_count && server->started != server->finished;
    client_unlock();
    if (!result && may_be_used)
        coherence_offer(server);
    if (!result)
        *pp = (void *)start;
    return result;
}

CUresult cuMemAllocHost_v2(void **pp, size_t bytesize)
{
    return cuMemHostAlloc(pp, bytesize, 0);
}

CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned int Flags)
{
    uint64_t start = (uint64_t)p, skew = start % SPACE_PAGE;
    CLIENT_REQUIRE(p && bytesize && bytesize <= INT64_MAX &&
                   !(Flags & ~(REGISTER_FLAGS | CU_MEMHOSTREGISTER_IOMEMORY)));
    if (Flags & CU_MEMHOSTREGISTER_IOMEMORY)
        return api_unsupported("registering I/O memory, on a server");
    client_lock();
    const struct object *other = objects_overlapping(&client.objects, start, bytesize);
    CUresult result;
    if (other && other->type == MEMORY_REGISTERED)
        result = CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    else if (other || space_is_claimed(start) || msync((char *)p - skew, bytesize + skew, MS_ASYNC))
        result = CUDA_ERROR_INVALID_VALUE;
    else
        result = add(MEMORY_REGISTERED, start, bytesize, Flags);
    client_unlock();
    return result;
}

/* With the client locked. */
static unsigned servers_using(const struct object *memory)
{
    unsigned servers = transfers_servers((struct region){memory->start, memory->size});
    list_for_each (mirror, &memory->children, struct object, sibling)
        servers |= 1u << mirror->server;
    return callbacks_pending() ? servers | 1u << memory->server : servers;
}

/* Like a local driver's, this waits for whatever may still use the memory. */
static CUresult release(const struct object *memory)
{
    mirrors_bar(memory->id);
    client_lock();
    struct object *object = objects_get(&client.objects, memory->id);
    unsigned servers = object ? servers_using(object) : 0;
    client_unlock();
    CUresult result = CUDA_SUCCESS;
    for (int i = 0; i < client.server_count; i++) {
        struct route route = {.server = i, .context = i == memory->server ? memory->context : 0};
        if (result || !(servers & 1u << i))
            continue;
        route.may_be_unknown = true;
        if ((result = send_remote_outwait(&route)) == CUDA_ERROR_NOT_SUPPORTED)
            result = send_cuCtxSynchronize(&route);
    }
    mirrors_leave_host(memory->start);
    client_lock();
    if ((object = objects_get(&client.objects, memory->id)))
        objects_drop(&client.objects, object);
    client_unlock();
    return result;
}

CUresult cuMemFreeHost(void *p)
{
    struct object memory;
    if (!p)
        return client.state;
    CLIENT_REQUIRE(host_memory_find((uint64_t)p, &memory) && memory.type == MEMORY_PINNED &&
                   memory.start == (uint64_t)p);
    return release(&memory);
}

CUresult cuMemHostUnregister(void *p)
{
    struct object memory;
    CLIENT_REQUIRE(p);
    if (!host_memory_find((uint64_t)p, &memory))
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    return memory.type == MEMORY_REGISTERED && memory.start == (uint64_t)p
               ? release(&memory)
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostGetFlags(unsigned int *pFlags, void *p)
{
    struct object memory;
    CLIENT_REQUIRE(pFlags && host_memory_find((uint64_t)p, &memory));
    /* With unified addressing, all pinned memory is mapped. */
    *pFlags = (memory.flags & ALLOC_FLAGS) | CU_MEMHOSTALLOC_DEVICEMAP;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *pdptr, void *p, unsigned int Flags)
{
    CLIENT_REQUIRE(pdptr && !Flags);
    CUdevice device;
    CUdeviceptr address = (CUdeviceptr)p;
    CUresult result = cuCtxGetDevice(&device);
    if (result)
        return result;
    client_lock();
    const struct object *memory = objects_memory_at(&client.objects, address);
    bool is_managed = memory && memory_is_mirrored(memory);
    client_unlock();
    if (!is_managed)
        result = mirrors_reach_host(client.devices[device].server, &address);
    if (!result)
        *pdptr = address;
    return result;
}

/* Managed memory may share its first and last page, and must read as zero when it comes back. */
static void clear_managed(uint64_t start, uint64_t end)
{
    uint64_t first = min_u64(align_up(start, SPACE_PAGE), end);
    uint64_t last = max_u64(end - end % SPACE_PAGE, first);
    if (mprotect((void *)(start - start % SPACE_PAGE), end - start + start % SPACE_PAGE,
                 PROT_READ | PROT_WRITE))
        return;
    memset((void *)start, 0, first - start);
    memset((void *)last, 0, end - last);
    madvise((void *)first, last - first, MADV_DONTNEED);
}

void host_memory_finalize(struct object *memory)
{
    if (memory_is_host(memory)) {
        transfers_cancel((struct region){memory->start, memory->size});
        coherence_remove(memory);
    }
    if (memory->flags & HOST_MEMORY_SHARED)
        fallocate(client.servers[memory->server].reach.file,
                  FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_in_file(memory->start),
                  (off_t)align_up(room_for(memory->size), SPACE_PAGE));
    if (memory->type == MEMORY_PINNED)
        space_give(memory->start, memory->flags & HOST_MEMORY_STRANDED);
    if (memory->type == MEMORY_MANAGED || memory->type == MEMORY_MANAGED_GLOBAL ||
        memory->type == MEMORY_MIRRORED_BLOCK)
        clear_managed(memory->start, memory->start + memory->size);
}
