#include "share/swap/pending.h"

#include <stdlib.h>

#include "share/tenant/tenant_state.h"

/* How many of the latest frees an allocation looks at before it makes its pool grow. */
#define REUSES_TRIED 16

void pending_add(struct allocation *allocation, struct mark *mark, bool is_marked,
                 unsigned long long stream)
{
    struct arena *arena = allocation_chunk(allocation)->arena;
    allocation->mark = mark;
    allocation->is_marked = is_marked;
    allocation->stream = stream;
    allocation->is_charged = !is_marked && arena->kind == ARENA_PLAIN;
    if (allocation->is_charged) {
        tenant_charge(arena->device->budget, allocation->block->size);
        swap.charged_frees++;
    }
    list_append(&arena->pending, &allocation->link);
    swap.is_untidy = true;
}

static struct heap_block *settle(struct allocation *allocation)
{
    struct heap_block *block = allocation->block;
    if (allocation->is_charged) {
        tenant_release(allocation_chunk(allocation)->arena->device->budget, block->size);
        swap.charged_frees--;
    }
    list_remove(&allocation->link);
    mark_give(allocation->mark);
    free(allocation);
    return block;
}

static bool is_over(struct allocation *allocation)
{
    if (!allocation->is_marked) {
        CUresult result = mark_context(allocation->mark);
        if (result)
            return result != CUDA_ERROR_NOT_READY && result != CUDA_ERROR_OUT_OF_MEMORY;
        allocation->is_marked = true;
    }
    return mark_is_passed(allocation->mark);
}

void pending_collect(struct arena *arena, bool is_quick)
{
    if (LIKELY(list_empty(&arena->pending)) || swap.endings)
        return;
    CUstreamCaptureMode mode = captures_relax();
    list_for_each (allocation, &arena->pending, struct allocation, link) {
        if (is_over(allocation))
            arena_give(settle(allocation));
        else if (is_quick)
            break;
    }
    captures_restore(mode);
}

struct heap_block *pending_reuse(struct arena *arena, uint64_t size, unsigned long long stream)
{
    uint64_t needed = arena_block_size(arena, size);
    struct list *link = arena->pending.prev;
    for (int tried = 0; tried < REUSES_TRIED && link != &arena->pending; tried++) {
        struct allocation *allocation = CONTAINER_OF(link, struct allocation, link);
        uint64_t room = allocation->block->size;
        if (allocation->stream && allocation->stream == stream && room >= needed &&
            room / 2 <= needed)
            return settle(allocation);
        link = link->prev;
    }
    return NULL;
}

struct heap_block *pending_await(struct arena *arena, uint64_t size, CUstream stream)
{
    list_for_each (allocation, &arena->pending, struct allocation, link) {
        if (!swap.endings && allocation->is_marked && allocation->block->size >= size &&
            !real.cuStreamWaitEvent(stream, allocation->mark->event, 0))
            return settle(allocation);
    }
    return NULL;
}

void pending_end_with(struct arena *arena, const struct ending_context *ending)
{
    list_for_each (allocation, &arena->pending, struct allocation, link) {
        struct mark *mark = allocation->mark;
        if (ending_covers(ending, mark->context, mark->device))
            arena_give(settle(allocation));
        else if (mark->era + 1 == swap.era)
            mark->era = swap.era;
    }
}

void arenas_tidy(bool wholly)
{
    bool is_untidy = false;
    list_for_each (arena, &swap.arenas, struct arena, link) {
        pending_collect(arena, false);
        is_untidy |= !list_empty(&arena->pending);
        arena_trim(arena, wholly ? 0 : arena->threshold);
    }
    swap.is_untidy = is_untidy;
}

CUresult arena_provide(struct arena *arena, uint64_t size, struct heap_block **block)
{
    if (LIKELY(*block = arena_take(arena, size)))
        return CUDA_SUCCESS;
    CUresult result = arena_grow(arena, size, block);
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        return result;
    arena->users++;
    pending_collect(arena, false);
    /* A small allocation must not keep a large chunk that nobody pays for. */
    if (arena->kind == ARENA_PLAIN)
        arena_trim(arena, 0);
    if (!(*block = arena_take(arena, size)))
        arenas_tidy(true);
    arena->users--;
    return *block ? CUDA_SUCCESS : arena_grow(arena, size, block);
}
