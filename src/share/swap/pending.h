/* Allocations that are freed, but that queued work may still use. Under the lock. */
#ifndef KERF_SHARE_SWAP_PENDING_H
#define KERF_SHARE_SWAP_PENDING_H

#include "share/swap/arena.h"

/*
 * For one that is withdrawn. Unless `is_marked`, the mark is set behind its context's work as soon
 * as no capture is open. Plain memory is charged to the tenant meanwhile, since the hook takes it
 * to be gone.
 */
void pending_add(struct allocation *allocation, struct mark *mark, bool is_marked,
                 unsigned long long stream);

/* Gives back those whose work is over. A quick collection stops at the first that is not. */
void pending_collect(struct arena *arena, bool is_quick);
/* What the same stream has freed is free for it. NULL where none of the latest suits. */
struct heap_block *pending_reuse(struct arena *arena, uint64_t size, unsigned long long stream);
/* Any that is large enough, for which the stream is then made to wait. */
struct heap_block *pending_await(struct arena *arena, uint64_t size, CUstream stream);
void pending_end_with(struct arena *arena, const struct ending_context *ending);

/* Collects and trims every arena: to its threshold, or with `wholly` to nothing. */
void arenas_tidy(bool wholly);
/* arena_take, or else arena_grow, after making what room there is to make. */
CUresult arena_provide(struct arena *arena, uint64_t size, struct heap_block **block);

#endif
