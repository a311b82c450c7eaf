/* Offering plain memory to other processes. It then stays on the device until its chunk is empty.
 */
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/diag.h"
#include "base/thread.h"
#include "share/ledger/files.h"
#include "share/swap/arena.h"
#include "share/swap/ipc.h"
#include "share/swap/keeper.h"
#include "share/swap/plain.h"

/* A caller is served alone, so it gets little time. */
#define CALLER_PATIENCE_MS 1000
#define ERRAND_TRIES 2

/* A descriptor for the chunk's next piece, or -1. */
static int export_piece(const struct ipc_request *request, size_t piece)
{
    int descriptor = -1;
    pthread_mutex_lock(&swap.lock);
    const struct chunk *chunk =
        request->secret[0] ? map_get(&swap.exports, request->secret[0]) : NULL;
    const struct allocation *allocation =
        chunk ? allocation_at(chunk->address + request->offset) : NULL;
    if (allocation && chunk->secret[1] == request->secret[1] && allocation->id == request->id &&
        piece < chunk->view_count &&
        real.cuMemExportToShareableHandle(&descriptor, chunk->views[piece].backing->handle,
                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0))
        descriptor = -1;
    pthread_mutex_unlock(&swap.lock);
    return descriptor;
}

/* The caller asks for each piece, so that no more than one descriptor is under way. */
static void serve_caller(int caller)
{
    struct ucred peer;
    struct ipc_request request;
    if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        (peer.uid != geteuid() && peer.uid != 0))
        return;
    for (size_t piece = 0; ipc_wait(caller, POLLIN, CALLER_PATIENCE_MS) &&
                           recv(caller, &request, sizeof request, MSG_DONTWAIT) == sizeof request;
         piece++) {
        int descriptor = export_piece(&request, piece);
        if (descriptor < 0)
            return;
        socket_send_fd(caller, "", 1, descriptor);
        close(descriptor);
    }
}

/* A connection, or a negative errno. */
static int next_caller(int office)
{
    int caller = -1;
    if (!ipc_uses_mailbox())
        return (caller = accept4(office, NULL, NULL, SOCK_CLOEXEC)) < 0 ? -errno : caller;
    ipc_wait(office, POLLIN, -1);
    ssize_t count = socket_receive_fd(office, &(char){0}, 1, &caller);
    return count < 0 ? (int)count : caller < 0 ? -EAGAIN : caller;
}

static void *run_office(void *office)
{
    for (;;) {
        int caller = next_caller((int)(intptr_t)office);
        if (caller >= 0) {
            serve_caller(caller);
            close(caller);
        } else if (caller == -EBADF || caller == -ENOTSOCK || caller == -EINVAL) {
            return NULL;
        } else {
            clock_sleep_until(clock_now_ns() + 10 * NS_PER_MS);
        }
    }
}

static bool fill_at_random(void *bytes, size_t size)
{
    return getrandom(bytes, size, 0) == (ssize_t)size;
}

/* Fills in the office's end, and the mailbox or -1. */
static bool make_sockets(uint64_t office, int ends[2])
{
    struct sockaddr_un address;
    if (ipc_uses_mailbox())
        return !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
    if ((ends[0] = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)) < 0)
        return false;
    ends[0] = file_move_up(ends[0], false);
    return !bind(ends[0], (struct sockaddr *)&address, ipc_address(office, &address)) &&
           !listen(ends[0], SOMAXCONN);
}

/* Under the lock. */
static bool open_office(void)
{
    uint64_t office;
    int ends[2] = {-1, -1};
    if (!fill_at_random(&office, sizeof office) || !make_sockets(office |= 1, ends) ||
        thread_start(NULL, "kerf-swap-ipc", run_office, (void *)(intptr_t)ends[0])) {
        for (size_t i = 0; i < ARRAY_SIZE(ends) && ends[i] >= 0; i++)
            close(ends[i]);
        return false;
    }
    swap.office = office;
    swap.office_socket = ends[0];
    swap.mailbox = ends[1];
    return true;
}

int swap_copy_ipc_file(const void *handle)
{
    if (!ipc_is_ours(handle))
        return -ENOENT;
    int file = file_copy_up(swap.mailbox);
    return file < 0 ? -EMFILE : file;
}

/* Under the lock. */
static CUresult offer(const struct allocation *allocation, CUipcMemHandle *given)
{
    struct chunk *chunk = allocation_chunk(allocation);
    uint64_t secret[2];
    if (!swap.office && !open_office())
        return CUDA_ERROR_OPERATING_SYSTEM;
    if (!chunk->secret[0]) {
        if (!fill_at_random(secret, sizeof secret) || map_put(&swap.exports, secret[0] |= 1, chunk))
            return CUDA_ERROR_OPERATING_SYSTEM;
        memcpy(chunk->secret, secret, sizeof secret);
        chunk_pin(chunk);
    }
    struct ipc_handle handle = {
        .office = swap.office,
        .request = {{chunk->secret[0], chunk->secret[1]},
                    allocation->id,
                    allocation->block->address - chunk->address},
        .size = allocation->size,
        .chunk_size = chunk->size,
    };
    memcpy(handle.magic, IPC_MAGIC, sizeof handle.magic);
    memcpy(given, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

/*
 * Memory must be made as exportable. That would cost a descriptor each on some drivers, so the
 * keeper makes it anew when it is needed. Under the lock; true where there is nothing to wait for.
 */
static bool request_export(const struct chunk *chunk)
{
    bool is_exportable = true;
    for (size_t i = 0; i < chunk->view_count; i++) {
        struct backing *backing = chunk->views[i].backing;
        backing->wants_export = !backing->properties.requestedHandleTypes;
        is_exportable &= !backing->wants_export;
    }
    return is_exportable;
}

static CUresult wait_for_errand(void)
{
    swap.has_errand = true;
    keeper_wake();
    unsigned depth = door_step_out();
    while (swap.has_errand)
        clock_sleep_until(clock_now_ns() + 200 * NS_PER_US);
    return door_step_in(depth);
}

static CUresult refuse(const char *reason)
{
    diag("cuIpcGetMemHandle cannot share this memory of a tenant that swaps: %s", reason);
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult get_handle(CUipcMemHandle *handle, CUdeviceptr address)
{
    CUresult result = plain_current(&(CUcontext){0}, &(CUdevice){0});
    for (int tries = 0; !result; tries++) {
        struct chunk *chunk;
        pthread_mutex_lock(&swap.lock);
        const struct allocation *allocation = allocation_holding(address, &chunk);
        bool is_plain = handle && allocation && chunk->arena->kind == ARENA_PLAIN;
        bool is_ready = is_plain && request_export(chunk), is_capturing = captures_has_own();
        bool is_pinned = is_plain && chunk->views->backing->stays;
        if (is_ready)
            result = offer(allocation, handle);
        pthread_mutex_unlock(&swap.lock);
        if (is_ready)
            break;
        if (!is_plain)
            return chunk ? CUDA_ERROR_INVALID_VALUE : real.cuIpcGetMemHandle(handle, address);
        if (is_pinned)
            return refuse(
                "it was registered with another device first; get its handle before that");
        if (is_capturing || tries == ERRAND_TRIES)
            return refuse(
                "it must move once first, which needs room and a pause in the process's work");
        result = wait_for_errand();
    }
    return result;
}

const struct service export_services[] = {
    SERVES(cuIpcGetMemHandle, get_handle),
    {0},
};
