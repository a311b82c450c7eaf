#include "share/swap/mover.h"

#include <errno.h>
#include <sys/mman.h>

#include "share/swap/contexts.h"
#include "share/swap/stash.h"

#define RING_BYTES (MOVER_BUFFERS * STASH_PAGE)
/* Nothing else runs, and a stream of our own would take memory from a device that is full. */
#define STREAM CU_STREAM_LEGACY

CUresult mover_open(struct mover *mover, struct swap_device *device, void (*pulse)(bool))
{
    *mover = (struct mover){.device = device, .pulse = pulse};
    pthread_mutex_lock(&swap.lock);
    bool has_context = context_enter(device->ordinal);
    pthread_mutex_unlock(&swap.lock);
    if (!has_context)
        return CUDA_ERROR_INVALID_CONTEXT;
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; !result && i < MOVER_BUFFERS; i++)
        result = real.cuEventCreate(&mover->events[i], CU_EVENT_DISABLE_TIMING);
    void *buffers =
        mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffers != MAP_FAILED) {
        madvise(buffers, RING_BYTES, MADV_HUGEPAGE);
        madvise(buffers, RING_BYTES, MADV_DONTFORK);
        mover->buffers = buffers;
        /* Where the host has no more to pin, the copies are only slower. */
        mover->is_pinned = !result && !real.cuMemHostRegister_v2(buffers, RING_BYTES, 0);
    } else if (!result) {
        result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (result)
        mover_close(mover);
    return result;
}

void mover_close(struct mover *mover)
{
    if (mover->is_pinned)
        real.cuMemHostUnregister(mover->buffers);
    if (mover->buffers)
        munmap(mover->buffers, RING_BYTES);
    for (size_t i = 0; i < MOVER_BUFFERS && mover->events[i]; i++)
        real.cuEventDestroy_v2(mover->events[i]);
    context_leave();
}

/* Addresses at which the whole backing can be read and written. */
struct window {
    struct view view;
    bool is_own;
};

static CUresult window_open(struct window *window, struct backing *backing)
{
    struct rights rights = rights_of_device(backing->device->ordinal);
    list_for_each (view, &backing->views, struct view, link) {
        if (view->size == backing->size && (view->rights.writers & rights.writers)) {
            *window = (struct window){.view = *view};
            return CUDA_SUCCESS;
        }
    }
    *window = (struct window){{.backing = backing, .size = backing->size, .rights = rights}, true};
    CUresult result = real.cuMemAddressReserve(&window->view.address, backing->size, 0, 0, 0);
    if (!result && (result = view_map(&window->view)))
        real.cuMemAddressFree(window->view.address, backing->size);
    return result;
}

/* It waits for the copies, and returns the first failure. */
static CUresult window_close(const struct window *window, CUresult result)
{
    CUresult waited = real.cuStreamSynchronize(STREAM);
    if (window->is_own) {
        real.cuMemUnmap(window->view.address, window->view.size);
        real.cuMemAddressFree(window->view.address, window->view.size);
    }
    return result ? result : waited;
}

/* One page on its way. */
struct leg {
    CUdeviceptr address;
    size_t size;
    char *buffer;
    CUevent event;
};

static struct leg leg_at(const struct mover *mover, const struct view *view, uint64_t offset)
{
    size_t slot = offset / STASH_PAGE % MOVER_BUFFERS;
    return (struct leg){view->address + offset, min_u64(view->size - offset, STASH_PAGE),
                        mover->buffers + slot * STASH_PAGE, mover->events[slot]};
}

static CUresult start_out(struct leg leg)
{
    CUresult result = real.cuMemcpyDtoHAsync_v2(leg.buffer, leg.address, leg.size, STREAM);
    return result ? result : real.cuEventRecord(leg.event, STREAM);
}

static CUresult copy_out(struct mover *mover, const struct view *view, struct stash *stash)
{
    CUresult result = CUDA_SUCCESS;
    uint64_t started = 0;
    for (uint64_t offset = 0; !result && offset < view->size; offset += STASH_PAGE) {
        for (; !result && started < min_u64(view->size, offset + RING_BYTES); started += STASH_PAGE)
            result = start_out(leg_at(mover, view, started));
        struct leg leg = leg_at(mover, view, offset);
        if (!result && !(result = real.cuEventSynchronize(leg.event)) &&
            (mover->storage_error = stash_put(stash, offset, leg.buffer, leg.size)))
            result = CUDA_ERROR_OUT_OF_MEMORY;
        mover->pulse(false);
    }
    if (!result && (mover->storage_error = stash_seal(stash)))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    return result;
}

CUresult mover_take_out(struct mover *mover, struct backing *backing)
{
    struct window window;
    struct stash *stash = stash_create(backing->size);
    mover->storage_error = stash ? 0 : -ENOMEM;
    if (!stash)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = window_open(&window, backing);
    if (result || (result = window_close(&window, copy_out(mover, &window.view, stash)))) {
        stash_free(stash);
        return result;
    }
    backing->stash = stash;
    backing_detach(backing);
    return CUDA_SUCCESS;
}

static CUresult copy_back(const struct mover *mover, const struct view *view,
                          const struct stash *stash)
{
    CUresult result = CUDA_SUCCESS;
    for (uint64_t offset = 0; !result && offset < view->size; offset += STASH_PAGE) {
        struct leg leg = leg_at(mover, view, offset);
        mover->pulse(!offset);
        if (stash_is_zero(stash, offset)) {
            result = real.cuMemsetD8Async(leg.address, 0, leg.size, STREAM);
            continue;
        }
        if ((result = real.cuEventSynchronize(leg.event)))
            break;
        if (!stash_get(stash, offset, leg.buffer, leg.size))
            return CUDA_ERROR_ECC_UNCORRECTABLE;
        result = real.cuMemcpyHtoDAsync_v2(leg.address, leg.buffer, leg.size, STREAM);
        if (!result)
            result = real.cuEventRecord(leg.event, STREAM);
    }
    return result;
}

CUresult mover_bring_back(struct mover *mover, struct backing *backing)
{
    struct window window;
    CUresult result = backing_attach(backing);
    if (result)
        return result;
    if ((result = window_open(&window, backing)) ||
        (result = window_close(&window, copy_back(mover, &window.view, backing->stash)))) {
        backing_detach(backing);
        return result;
    }
    stash_free(backing->stash);
    backing->stash = NULL;
    return CUDA_SUCCESS;
}
