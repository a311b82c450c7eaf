#include "share/swap/moves.h"

#include <string.h>

#include "base/diag.h"
#include "share/swap/mover.h"
#include "share/swap/stash.h"

#define BATCH_BYTES (512 * MIB)

static struct backing *first_of(const struct list *backings)
{
    return list_empty(backings) ? NULL : CONTAINER_OF(backings->next, struct backing, link);
}

static void count_time(struct moves *moves, uint64_t began_at)
{
    uint64_t taken = clock_now_ns() - began_at;
    moves->cycle_ns += taken;
    swap.roster.file->moving_ns += taken;
}

static enum refusal complain(struct moves *moves, const struct mover *mover, CUresult result)
{
    if (!moves->has_complained && mover->storage_error)
        diag("memory stays on device %d: host-memory is used up, and a file in %s cannot take the "
             "rest: %s; raise --host-memory, or name another folder in " SWAP_VARIABLE,
             mover->device->ordinal, stash_folder(), strerror(-mover->storage_error));
    else if (!moves->has_complained && result != CUDA_ERROR_DEINITIALIZED)
        diag("memory stays on device %d: the driver refuses to copy it, with error %d",
             mover->device->ordinal, result);
    moves->has_complained = true;
    return mover->storage_error ? REFUSAL_STORAGE : REFUSAL_DRIVER;
}

enum refusal moves_leave(struct moves *moves, struct swap_device *device, uint64_t bytes)
{
    struct mover mover;
    uint64_t began_at = clock_now_ns(), moved = 0;
    CUresult result = mover_open(&mover, device, moves->pulse);
    if (result)
        return complain(moves, &mover, result);
    for (struct backing *backing;
         !result && moved < min_u64(bytes, BATCH_BYTES) && (backing = first_of(&device->here));) {
        moved += backing->size;
        result = mover_take_out(&mover, backing);
        moves->pulse(true);
    }
    mover_close(&mover);
    count_time(moves, began_at);
    /* The way back is still to come. */
    atomic_raise(&swap.roster.self->cost_ns, 2 * moves->cycle_ns);
    if (result)
        return complain(moves, &mover, result);
    moves->has_complained &= device->resident != 0;
    return REFUSAL_NONE;
}

static void check_return(const struct swap_device *device, CUresult result)
{
    if (!result || result == CUDA_ERROR_OUT_OF_MEMORY)
        return;
    if (result == CUDA_ERROR_ECC_UNCORRECTABLE)
        DIAG_ONCE("memory of device %d was damaged while it was in host memory or in %s; all CUDA "
                  "work of this process fails from now on",
                  device->ordinal, stash_folder());
    else if (result != CUDA_ERROR_DEINITIALIZED)
        DIAG_ONCE("memory cannot return to device %d: the driver gives error %d; all CUDA work of "
                  "this process fails from now on",
                  device->ordinal, result);
    door_fail(result);
}

bool moves_return(struct moves *moves, struct swap_device *device)
{
    struct mover mover;
    uint64_t began_at = clock_now_ns(), moved = 0;
    CUresult result = mover_open(&mover, device, moves->pulse);
    if (!result) {
        for (struct backing *backing;
             !result && moved < BATCH_BYTES && (backing = first_of(&device->away));) {
            result = mover_bring_back(&mover, backing);
            moved += result ? 0 : backing->size;
        }
        mover_close(&mover);
    }
    moves->pulse(true);
    if (moved)
        count_time(moves, began_at);
    check_return(device, result);
    return moved;
}

void moves_remake(struct moves *moves, struct swap_device *device)
{
    struct mover mover;
    if (mover_open(&mover, device, moves->pulse))
        return;
    list_for_each (backing, &device->here, struct backing, link) {
        CUresult result = backing->wants_export ? mover_take_out(&mover, backing) : CUDA_SUCCESS;
        if (result)
            complain(moves, &mover, result);
        else if (backing->stash && (result = mover_bring_back(&mover, backing)))
            check_return(device, result);
        if (result)
            break;
    }
    mover_close(&mover);
}

void moves_conclude(struct moves *moves)
{
    if (moves->cycle_ns)
        swap.roster.self->cost_ns = moves->cycle_ns;
    moves->cycle_ns = 0;
}
