#include "remote/client/blocks.h"

#include <stdlib.h>

/* How many blocks of one size class an allocation looks at. */
#define TRIED_MOST 32
/* The key of frees that lie in several streams. */
#define KEY_MIXED UINT64_MAX

/* The `data` of a block's object. */
struct block {
    struct pool *pool;
    uint64_t id, size, taken;
    int server;
    struct heap heap;
    struct heap_block *first;
    struct list roomy_link, idle_link;
    /* Where its frees may still be waiting, and the counts that a wait must have covered. */
    struct order order;
    uint64_t stream_uses, started;
    /* A piece with a higher serial was handed out after all of those frees. */
    uint64_t freed_serial;
};

struct block_piece {
    struct block *block;
    struct heap_block *place;
    uint64_t size, serial;
};

static struct spans pieces;
static uint64_t last_serial;

static struct list *roomy_of(struct pool *pool, uint64_t size)
{
    return &pool->roomy[63 - __builtin_clzll(size)];
}

static void enlist(struct block *block)
{
    list_remove(&block->roomy_link);
    if (block->taken < block->size)
        list_append(roomy_of(block->pool, block->heap.filled_bins)->next, &block->roomy_link);
}

static void set_idle(struct block *block, bool is_idle)
{
    if (is_idle == !list_empty(&block->idle_link))
        return;
    list_remove(&block->idle_link);
    if (is_idle)
        list_append(&block->pool->idle, &block->idle_link);
    block->pool->idle_size += is_idle ? block->size : -block->size;
    block->pool->idle_count += is_idle ? 1 : -1;
    client.idle_blocks += is_idle ? 1 : -1;
}

static void note_order(struct block *block, struct order order)
{
    const struct object *stream = objects_get_kind(&client.objects, KIND_STREAM, order.key);
    block->order = order;
    block->stream_uses = stream ? stream->uses : 0;
    block->started = ++client.servers[block->server].started;
}

static bool is_settled(const struct block *block)
{
    const struct server *server = &client.servers[block->server];
    const struct object *stream = objects_get_kind(&client.objects, KIND_STREAM, block->order.key);
    bool is_legacy = block->order.key == block->order.context;
    return server->finished >= block->started ||
           (is_legacy && server->finished_for_legacy >= block->started) ||
           (stream && stream->settled_uses >= block->stream_uses);
}

static bool is_free_for(struct block *block, struct order order)
{
    if (block->order.key && block->order.key != order.key && is_settled(block))
        block->order.key = 0;
    return !block->order.key || block->order.key == order.key;
}

/* One piece keeps its whole block, which a pool that does not keep its memory would give back. */
uint64_t blocks_size_most(const struct pool *pool, uint64_t size)
{
    uint64_t waste = size_subtract(pool->facts.spare, pool_waste(pool));
    if (!pool_keeps(pool))
        waste = min_u64(waste, max_u64(size, BLOCK_UNIT));
    size = align_up(size, PIECE_ALIGNMENT);
    return align_up(size + waste / PIECE_ALIGNMENT * PIECE_ALIGNMENT,
                    pool->facts.is_mirrored ? BLOCK_UNIT : 1);
}

static CUdeviceptr carve(struct block *block, uint64_t size)
{
    struct heap_block *place = heap_take(&block->heap, align_up(size, PIECE_ALIGNMENT), 1);
    struct block_piece *piece = place ? malloc(sizeof *piece) : NULL;
    if (!piece || spans_insert(&pieces, place->address, size, piece)) {
        if (place)
            heap_give(&block->heap, place);
        free(piece);
        return 0;
    }
    *piece = (struct block_piece){block, place, size, ++last_serial};
    block->taken += place->size;
    set_idle(block, false);
    enlist(block);
    block->pool->used += size;
    block->pool->used_high = max_u64(block->pool->used_high, block->pool->used);
    return place->address;
}

CUdeviceptr blocks_take(struct pool *pool, uint64_t size, struct order order, bool *was_crowded)
{
    uint64_t most = blocks_size_most(pool, size), needed = align_up(size, PIECE_ALIGNMENT);
    for (struct list *list = roomy_of(pool, needed); list < pool->roomy + 64; list++) {
        struct block *best = NULL;
        size_t tried = 0, foreign = 0;
        list_for_each (block, list, struct block, roomy_link) {
            if (tried++ == TRIED_MOST || (best && (best->taken || best->size == needed)))
                break;
            if (!is_free_for(block, order))
                foreign += !block->taken;
            else if ((block->taken || block->size <= most) && heap_has_room(&block->heap, needed) &&
                     (!best || block->size < best->size))
                best = block;
        }
        if (best)
            return carve(best, size);
        *was_crowded |= foreign >= TRIED_MOST / 2;
    }
    return 0;
}

/* A gap that it gives goes to the front, so that the next look finds others. */
size_t blocks_find_gaps(struct pool *pool, uint64_t size, bool takes_any, struct gap *gaps,
                        size_t count_most)
{
    uint64_t needed = align_up(size, PIECE_ALIGNMENT);
    size_t count = 0;
    for (struct list *list = roomy_of(pool, needed); list < pool->roomy + 64; list++) {
        size_t left = takes_any ? SIZE_MAX : TRIED_MOST;
        for (struct list *link = list->prev; link != list && left-- && count < count_most;
             link = link->prev) {
            struct block *block = CONTAINER_OF(link, struct block, roomy_link);
            if ((block->taken || takes_any) && heap_has_room(&block->heap, needed))
                gaps[count++] = (struct gap){block->id, block->started, block->first->address};
        }
    }
    for (size_t i = 0; i < count; i++)
        enlist(objects_get(&client.objects, gaps[i].block)->data);
    return count;
}

/* From now on it is as if this stream had made the block's frees. */
CUdeviceptr blocks_take_gap(struct gap gap, uint64_t size, struct order order)
{
    const struct object *memory = objects_get(&client.objects, gap.block);
    struct block *block = memory ? memory->data : NULL;
    if (!block || block->started != gap.version || list_empty(&block->roomy_link))
        return 0;
    note_order(block, order);
    block->freed_serial = last_serial;
    return carve(block, size);
}

/* The driver may have taken the block from a free that this stream has not reached. */
CUdeviceptr blocks_add(struct pool *pool, struct object *memory, uint64_t size, struct order order)
{
    struct block *block = malloc(sizeof *block);
    if (!block)
        return 0;
    *block = (struct block){pool, memory->id, memory->size, .server = memory->server};
    heap_init(&block->heap);
    list_init(&block->roomy_link);
    list_init(&block->idle_link);
    block->first = heap_add(&block->heap, memory->start, memory->size, NULL);
    memory->data = block;
    pool->users++;
    pool->held += block->size;
    note_order(block, order);
    set_idle(block, true);
    return block->first ? carve(block, size) : 0;
}

static void drop_piece(struct block_piece *piece)
{
    spans_remove(&pieces, piece->place->address);
    piece->block->pool->used -= piece->size;
    piece->block->taken -= piece->place->size;
    heap_give(&piece->block->heap, piece->place);
    free(piece);
}

struct pool *blocks_give(CUdeviceptr address, struct order order)
{
    struct block_piece *piece = spans_find(&pieces, address, 1);
    if (!piece || piece->place->address != address)
        return NULL;
    struct block *block = piece->block;
    if (order.key) {
        /* The program has ordered this free after its allocation, and so after the frees before. */
        if (piece->serial <= block->freed_serial && !is_free_for(block, order))
            order.key = KEY_MIXED;
        note_order(block, order);
        block->freed_serial = last_serial;
    }
    drop_piece(piece);
    set_idle(block, !block->taken);
    enlist(block);
    return block->pool;
}

bool blocks_find(CUdeviceptr address, struct piece_range *found)
{
    const struct block_piece *piece = spans_find(&pieces, address, 1);
    if (piece)
        *found = (struct piece_range){{piece->place->address, piece->size}, piece->serial};
    return piece;
}

const struct object *blocks_cover(uint64_t address, uint64_t size)
{
    const struct object *memory = objects_cover(&client.objects, address, size);
    struct piece_range piece;
    if (LIKELY(!memory || !memory_is_block(memory)))
        return memory;
    bool fits =
        blocks_find(address, &piece) && size <= piece.range.start + piece.range.size - address;
    return fits ? memory : NULL;
}

const struct object *blocks_withdraw(struct pool *pool)
{
    struct block *block = CONTAINER_OF(pool->idle.next, struct block, idle_link);
    set_idle(block, false);
    list_remove(&block->roomy_link);
    return objects_get(&client.objects, block->id);
}

void blocks_restore(const struct object *memory)
{
    set_idle(memory->data, true);
    enlist(memory->data);
}

uint64_t blocks_context(const struct object *memory)
{
    return ((const struct block *)memory->data)->order.context;
}

struct pool *blocks_finalize(struct object *memory)
{
    struct block *block = memory->data;
    if (!block)
        return NULL;
    for (struct block_piece *piece; (piece = spans_find(&pieces, memory->start, memory->size));)
        drop_piece(piece);
    if (block->first)
        heap_remove(&block->heap, block->first);
    set_idle(block, false);
    list_remove(&block->roomy_link);
    block->pool->held -= block->size;
    return block->pool;
}
