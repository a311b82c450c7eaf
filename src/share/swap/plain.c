/* Plain and pitched memory, the call that frees any kind at once, and peers. */
#include <stdlib.h>

#include "base/saturate.h"
#include "share/swap/pending.h"
#include "share/swap/plain.h"
#include "share/tenant/tenant_state.h"

#define PITCH_UNIT 512

/* The driver's allocator fails where the context has, and so does reading a limit. */
CUresult plain_current(CUcontext *context, CUdevice *ordinal)
{
    CUresult result = real.cuCtxGetLimit(&(size_t){0}, CU_LIMIT_STACK_SIZE);
    if (LIKELY(!result) && !(result = real.cuCtxGetCurrent(context)))
        result = real.cuCtxGetDevice(ordinal);
    return result;
}

/* A green context's memory is the primary context's. */
CUcontext plain_owner(CUcontext context, CUdevice ordinal)
{
    CUcontext primary = context_was_made(context, ordinal) ? NULL : context_primary(ordinal);
    return primary ? primary : context;
}

static struct arena *find_arena(CUcontext context, const struct swap_device *device)
{
    list_for_each (arena, &swap.arenas, struct arena, link) {
        if (arena->context == context && arena->device == device && arena->kind == ARENA_PLAIN &&
            !arena->has_ended)
            return arena;
    }
    return NULL;
}

/* Under the lock. NULL without memory. */
static struct arena *arena_of(CUcontext context, struct swap_device *device)
{
    struct arena *arena = find_arena(context, device);
    if (LIKELY(arena))
        return arena;
    context = plain_owner(context, device->ordinal);
    arena = find_arena(context, device);
    return arena ? arena : arena_create(ARENA_PLAIN, device, context);
}

static CUresult allocate(CUdeviceptr *address, size_t size)
{
    CUcontext context;
    CUdevice ordinal;
    struct swap_device *device;
    CUresult result = plain_current(&context, &ordinal);
    if (!result && (!address || !size))
        result = CUDA_ERROR_INVALID_VALUE;
    if (result || (result = captures_forbid_unsafe_call(ordinal)) ||
        (result = swap_device_get(ordinal, &device)))
        return result;

    struct heap_block *block;
    pthread_mutex_lock(&swap.lock);
    struct arena *arena = arena_of(context, device);
    if (arena && UNLIKELY(!list_empty(&arena->pending))) {
        pending_collect(arena, true);
        arena_trim(arena, 0);
    }
    result = arena ? arena_provide(arena, size, &block) : CUDA_ERROR_OUT_OF_MEMORY;
    if (!result && !allocation_enter(block, size))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    if (!result)
        *address = block->address;
    arenas_unlock();
    return result;
}

static CUresult allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                 unsigned element_size)
{
    bool is_sound = pitch && (element_size == 4 || element_size == 8 || element_size == 16);
    uint64_t row = size_round_up(width, PITCH_UNIT);
    CUresult result = allocate(address, is_sound ? size_multiply(row, height) : 0);
    if (!result && is_sound)
        *pitch = row;
    return result;
}

/* Waits for one context, with the lock let go of. `*mark` is left for a wait that cannot be now. */
static CUresult wait_for(CUcontext context, CUdevice device, struct mark **mark)
{
    if (!(*mark = mark_take(context, device)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    pthread_mutex_unlock(&swap.lock);
    CUresult result = mark_wait_for_context(*mark);
    pthread_mutex_lock(&swap.lock);
    if (result != CUDA_ERROR_NOT_READY) {
        mark_give(*mark);
        *mark = NULL;
    }
    return result;
}

/* While a capture is open there is no way to wait, so the memory is kept until there is one. */
CUresult plain_free_when_idle(struct allocation *allocation, CUcontext context, CUdevice ordinal)
{
    struct arena *arena = allocation_chunk(allocation)->arena;
    struct mark *mark = NULL;
    CUresult result = CUDA_SUCCESS;
    allocation_withdraw(allocation);
    if (UNLIKELY(context && context != arena->context))
        result = wait_for(context, ordinal, &mark);
    if (UNLIKELY(mark))
        mark_give(mark);
    CUresult owners = wait_for(arena->context, arena->device->ordinal, &mark);
    if (UNLIKELY(mark)) {
        pending_add(allocation, mark, false, 0);
        return CUDA_SUCCESS;
    }
    result = result && result != CUDA_ERROR_NOT_READY ? result : owners;
    if (UNLIKELY(result == CUDA_ERROR_OUT_OF_MEMORY)) {
        allocation_enter(allocation->block, allocation->size);
    } else {
        arena_give(allocation->block);
        arena_trim(arena, 0);
    }
    free(allocation);
    return result;
}

/* Under the lock. Each arena once, by the order of their addresses, since the list may change. */
static struct arena *next_with_pending(uintptr_t after)
{
    struct arena *next = NULL;
    list_for_each (arena, &swap.arenas, struct arena, link) {
        if (arena->kind == ARENA_PLAIN && !list_empty(&arena->pending) &&
            (uintptr_t)arena > after && (!next || (uintptr_t)arena < (uintptr_t)next))
            next = arena;
    }
    return next;
}

bool swap_reclaim(void)
{
    unsigned before = swap.charged_frees;
    if (LIKELY(!before) || door.captures || !door_try_enter())
        return false;
    pthread_mutex_lock(&swap.lock);
    arenas_tidy(false);
    uintptr_t last = 0;
    for (struct arena *arena; swap.charged_frees && (arena = next_with_pending(last));) {
        struct mark *mark;
        last = (uintptr_t)arena;
        wait_for(arena->context, arena->device->ordinal, &mark);
        if (mark)
            mark_give(mark);
        arenas_tidy(false);
    }
    arenas_unlock();
    door_leave();
    return swap.charged_frees < before;
}

/* CUDA does not wait for stream-ordered memory. It stays all the same, for what is queued now. */
static CUresult free_pooled(struct allocation *allocation, CUcontext context, CUdevice ordinal)
{
    struct mark *mark = context ? mark_take(context, ordinal) : NULL;
    if (context && !mark)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation_withdraw(allocation);
    if (mark) {
        pending_add(allocation, mark, false, 0);
    } else {
        arena_give(allocation->block);
        free(allocation);
    }
    arenas_tidy(false);
    return CUDA_SUCCESS;
}

static CUresult free_any(CUdeviceptr address)
{
    CUcontext context = NULL;
    CUdevice ordinal = 0;
    CUresult status = plain_current(&context, &ordinal);
    /* The address names its context, so a thread that has none may free too. */
    if (UNLIKELY(status && status != CUDA_ERROR_INVALID_CONTEXT))
        return status;
    pthread_mutex_lock(&swap.lock);
    struct allocation *allocation = allocation_at(address);
    const struct arena *arena = allocation ? allocation_chunk(allocation)->arena : NULL;
    if (!arena || arena->kind == ARENA_IMPORT) {
        pthread_mutex_unlock(&swap.lock);
        return real.cuMemFree_v2(address);
    }
    CUresult result = captures_forbid_unsafe_call(arena->device->ordinal);
    if (!result && arena->kind == ARENA_POOL)
        result = free_pooled(allocation, context, ordinal);
    else if (!result)
        result = plain_free_when_idle(allocation, context, ordinal);
    arenas_unlock();
    return result;
}

/* A peer that has no way to the exporter's device stays without. */
void plain_open_imports(CUcontext owner, const struct swap_device *device)
{
    const struct arena *plain = find_arena(owner, device);
    list_for_each (arena, &swap.arenas, struct arena, link) {
        struct rights before = arena->rights;
        if (plain && arena->kind == ARENA_IMPORT && arena->context == owner &&
            arena->device == device && !arena->has_ended && arena_set_rights(arena, plain->rights))
            arena->rights = before;
    }
}

/* The driver's own call opens only its own allocations to a peer. */
static CUresult open_to_current(CUcontext peer, bool is_open)
{
    CUdevice user, ordinal;
    struct swap_device *device;
    CUresult result = real.cuCtxGetDevice(&user);
    if (result || (result = real.cuCtxPushCurrent_v2(peer)))
        return result;
    result = real.cuCtxGetDevice(&ordinal);
    context_leave();
    if (result || (result = swap_device_get(ordinal, &device)))
        return result;
    const CUmemAccessDesc change = {{CU_MEM_LOCATION_TYPE_DEVICE, user},
                                    is_open ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : 0};
    pthread_mutex_lock(&swap.lock);
    struct arena *arena = arena_of(peer, device);
    struct rights rights = arena ? arena->rights : (struct rights){0};
    /* Rights are a device's, so they last until the last of its contexts has given them up. */
    if (arena && (unsigned)user < SWAP_DEVICES &&
        (arena->peers[user] += is_open ? 1 : -1) == is_open)
        rights_change(&rights, &change, 1);
    result = arena ? arena_set_rights(arena, rights) : CUDA_ERROR_OUT_OF_MEMORY;
    if (!result)
        plain_open_imports(arena->context, device);
    pthread_mutex_unlock(&swap.lock);
    return result;
}

static CUresult enable_peer(CUcontext peer, unsigned flags)
{
    CUresult result = real.cuCtxEnablePeerAccess(peer, flags);
    return result ? result : open_to_current(peer, true);
}

static CUresult disable_peer(CUcontext peer)
{
    CUresult result = real.cuCtxDisablePeerAccess(peer);
    return result ? result : open_to_current(peer, false);
}

/* What the neighbours would give up is free for this tenant, and what it has away is not. */
static CUresult tell_free(size_t *free_bytes, size_t *total)
{
    CUdevice ordinal;
    struct swap_device *device;
    CUresult result = real.cuMemGetInfo_v2(free_bytes, total);
    if (result || !free_bytes || real.cuCtxGetDevice(&ordinal) || swap_device_get(ordinal, &device))
        return result;
    struct party party = roster_survey(&swap.roster, (struct phase){0}, 0);
    uint64_t resident = party.devices[device->number].resident;
    uint64_t most = size_subtract(device->budget->total_bytes, resident);
    uint64_t all = min_u64(size_add(*free_bytes, device->yieldable), max_u64(most, *free_bytes));
    *free_bytes = size_subtract(all, party.devices[device->number].swapped);
    return CUDA_SUCCESS;
}

const struct service plain_services[] = {
    SERVES(cuMemAlloc_v2, allocate),
    SERVES(cuMemAllocPitch_v2, allocate_pitched),
    SERVES(cuMemFree_v2, free_any),
    SERVES(cuCtxEnablePeerAccess, enable_peer),
    SERVES(cuCtxDisablePeerAccess, disable_peer),
    SERVES(cuMemGetInfo_v2, tell_free),
    {0},
};
