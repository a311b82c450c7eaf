/* Opening the memory that a swapping process has offered. Any process under the hook can. */
#include <string.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "share/swap/ipc.h"
#include "share/swap/plain.h"

/* No device has that much, and the sums below cannot wrap. */
#define CHUNK_BYTES_MAX (UINT64_C(1) << 42)

struct visit {
    int socket;
    const struct ipc_request *request;
};

static CUresult import_piece(void *context, struct swap_device *device, uint64_t size,
                             struct backing **backing)
{
    const struct visit *visit = context;
    CUmemGenericAllocationHandle handle;
    int descriptor = -1;
    if (socket_send_fd(visit->socket, visit->request, sizeof *visit->request, -1) > 0 &&
        ipc_wait(visit->socket, POLLIN, IPC_PATIENCE_MS))
        socket_receive_fd(visit->socket, &(char){0}, 1, &descriptor);
    if (descriptor < 0)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult result = real.cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)descriptor,
                                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    close(descriptor);
    if (!result && !(*backing = backing_adopt(device, size, handle)))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    return result;
}

/* A connection to the exporter, or -1. */
static int call_on(uint64_t office)
{
    const int type = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;
    struct sockaddr_un address;
    int ends[2] = {-1, -1};
    bool is_made = false;
    if (office % 2) {
        ends[0] = socket(AF_UNIX, type, 0);
        is_made = ends[0] >= 0 &&
                  !connect(ends[0], (struct sockaddr *)&address, ipc_address(office, &address));
    } else if (ipc_uses_mailbox() && !socketpair(AF_UNIX, type, 0, ends)) {
        is_made = socket_send_fd((int)(office / 2), "", 1, ends[1]) > 0;
        close(ends[1]);
    }
    if (!is_made && ends[0] >= 0)
        close(ends[0]);
    return is_made ? ends[0] : -1;
}

bool swap_point_at_ipc_file(void *handle, int file)
{
    if (ipc_is_ours(handle))
        memcpy((char *)handle + offsetof(struct ipc_handle, office),
               &(uint64_t){2 * (uint64_t)file}, sizeof(uint64_t));
    return ipc_is_ours(handle);
}

static CUresult fetch_chunk(const struct ipc_handle *handle, struct swap_device *device,
                            struct chunk **chunk)
{
    struct visit visit = {call_on(handle->office), &handle->request};
    if (visit.socket < 0)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult result = chunk_create(device, handle->chunk_size, rights_of_device(device->ordinal),
                                   import_piece, &visit, chunk);
    close(visit.socket);
    return result;
}

/* Under the lock. A context opens each allocation once, and counts the rest. */
static bool open_again(const struct ipc_handle *handle, CUcontext owner, CUdeviceptr *address)
{
    list_for_each (arena, &swap.arenas, struct arena, link) {
        if (arena->openings && !arena->has_ended && arena->context == owner &&
            !memcmp(arena->origin, &handle->request, sizeof arena->origin)) {
            arena->openings++;
            *address = arena->address;
            return true;
        }
    }
    return false;
}

/* Under the lock. It takes over the chunk. */
static CUresult adopt(const struct ipc_handle *handle, struct swap_device *device, CUcontext owner,
                      struct chunk *chunk, CUdeviceptr *address)
{
    CUdeviceptr start = chunk->address + handle->request.offset;
    bool is_known = open_again(handle, owner, address);
    struct arena *arena = is_known ? NULL : arena_create(ARENA_IMPORT, device, owner);
    if (!arena) {
        list_append(&swap.dead_chunks, &chunk->link);
        return is_known ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct heap_block *block =
        arena_add(arena, chunk) ? arena_take_at(arena, start, handle->size) : NULL;
    if (!block || !allocation_enter(block, handle->size)) {
        arena_end(arena);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    memcpy(arena->origin, &handle->request, sizeof arena->origin);
    arena->openings = 1;
    *address = arena->address = start;
    plain_open_imports(owner, device);
    return CUDA_SUCCESS;
}

static bool is_sound(const struct ipc_handle *handle, const struct swap_device *device)
{
    return handle->size && handle->chunk_size <= CHUNK_BYTES_MAX &&
           handle->chunk_size % device->granule == 0 && handle->size <= handle->chunk_size &&
           handle->request.offset <= handle->chunk_size - handle->size &&
           handle->request.offset % ALLOCATION_ALIGNMENT == 0;
}

static CUresult open_handle(CUdeviceptr *address, CUipcMemHandle given, unsigned flags)
{
    struct ipc_handle handle;
    memcpy(&handle, &given, sizeof handle);
    if (!ipc_is_ours(&handle) || !address || flags > CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return real.cuIpcOpenMemHandle_v2(address, given, flags);

    CUcontext context;
    CUdevice ordinal;
    struct swap_device *device;
    struct chunk *chunk;
    CUresult result = plain_current(&context, &ordinal);
    if (result || (result = swap_device_get(ordinal, &device)))
        return result;
    if (!is_sound(&handle, device))
        return CUDA_ERROR_INVALID_HANDLE;
    pthread_mutex_lock(&swap.lock);
    CUcontext owner = plain_owner(context, ordinal);
    bool is_own = swap.office && handle.office == swap.office;
    bool is_known = open_again(&handle, owner, address);
    pthread_mutex_unlock(&swap.lock);
    /* As with CUDA, a process cannot open what it has offered itself. */
    if (is_own || is_known)
        return is_own ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
    if ((result = fetch_chunk(&handle, device, &chunk)))
        return result;
    pthread_mutex_lock(&swap.lock);
    result = adopt(&handle, device, owner, chunk, address);
    arenas_unlock();
    return result;
}

static CUresult close_handle(CUdeviceptr address)
{
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&swap.lock);
    struct allocation *allocation = allocation_at(address);
    struct arena *arena = allocation ? allocation_chunk(allocation)->arena : NULL;
    bool is_ours = arena && arena->kind == ARENA_IMPORT;
    if (is_ours && !--arena->openings) {
        arena->has_ended = true;
        result = plain_free_when_idle(allocation, NULL, 0);
    }
    arenas_unlock();
    return is_ours ? result : real.cuIpcCloseMemHandle(address);
}

const struct service import_services[] = {
    SERVES(cuIpcOpenMemHandle, open_handle),
    SERVES(cuIpcOpenMemHandle_v2, open_handle),
    SERVES(cuIpcCloseMemHandle, close_handle),
    {0},
};
