#include "remote/wire/outbox.h"

#include <errno.h>
#include <stdlib.h>

#define BATCH_START (FRAME_HEADER_SIZE + BATCH_PREFIX)

/* A run of the stream that is contiguous in memory. */
struct segment {
    struct list link;
    uint64_t position;
    const uint8_t *bytes;
    size_t size;
    /* NULL where the bytes are borrowed. */
    struct block *block;
};

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){0};
    list_init(&outbox->segments);
}

static int ensure_spare(struct outbox *outbox)
{
    if (!outbox->spare)
        outbox->spare = malloc(sizeof *outbox->spare);
    return outbox->spare ? 0 : -ENOMEM;
}

static void drop_segment(struct outbox *outbox, struct segment *segment)
{
    if (!segment->block)
        outbox->borrowed -= segment->size;
    block_release(segment->block);
    list_remove(&segment->link);
    if (outbox->spare)
        free(segment);
    else
        outbox->spare = segment;
}

void outbox_clear(struct outbox *outbox)
{
    list_for_each (segment, &outbox->segments, struct segment, link)
        drop_segment(outbox, segment);
    block_release(outbox->tail);
    free(outbox->spare);
    block_pool_trim(&outbox->pool);
    outbox->tail = NULL;
    outbox->spare = NULL;
    outbox->batch_size = outbox->batch_count = 0;
    outbox->released = outbox->written = outbox->end;
}

/* Needs a spare segment. */
static void append(struct outbox *outbox, struct block *block, const uint8_t *bytes, size_t size)
{
    struct segment *last = CONTAINER_OF(outbox->segments.prev, struct segment, link);
    if (block && !list_empty(&outbox->segments) && last->block == block &&
        last->bytes + last->size == bytes) {
        last->size += size;
    } else {
        *outbox->spare = (struct segment){
            .position = outbox->end,
            .bytes = bytes,
            .size = size,
            .block = block ? block_hold(block) : NULL,
        };
        list_append(&outbox->segments, &outbox->spare->link);
        outbox->spare = NULL;
    }
    outbox->end += size;
}

static uint8_t *tail_end(const struct outbox *outbox)
{
    return outbox->tail->bytes + outbox->tail->used;
}

static void append_tail(struct outbox *outbox, size_t size)
{
    append(outbox, outbox->tail, tail_end(outbox), size);
    outbox->tail->used += size;
}

/* Makes room for `size` bytes at tail_end, where no batch is open. */
static int make_room(struct outbox *outbox, size_t size)
{
    struct block *tail = outbox->tail;
    if (tail && tail->references == 1)
        tail->used = 0;
    if (!tail || tail->capacity - tail->used < size || tail->capacity > BLOCK_SIZE) {
        block_release(tail);
        outbox->tail = block_new(&outbox->pool, size);
    }
    return outbox->tail ? ensure_spare(outbox) : -ENOMEM;
}

void outbox_close_batch(struct outbox *outbox)
{
    if (!outbox->batch_size)
        return;
    uint8_t *frame = tail_end(outbox);
    wire_put32(frame + FRAME_HEADER_SIZE, outbox->batch_count);
    frame_seal(frame, WIRE_BATCH, ++outbox->batches, outbox->batch_size - FRAME_HEADER_SIZE, NULL,
               0);
    append_tail(outbox, outbox->batch_size);
    outbox->batch_size = outbox->batch_count = 0;
}

uint8_t *outbox_add_entry(struct outbox *outbox, uint32_t function, uint32_t id, size_t size)
{
    size_t entry_size = ENTRY_PREFIX + size;
    if (!outbox->batch_size ||
        outbox->tail->used + outbox->batch_size + entry_size > outbox->tail->capacity) {
        outbox_close_batch(outbox);
        if (make_room(outbox, BATCH_START + entry_size))
            return NULL;
        outbox->batch_size = BATCH_START;
    }
    uint8_t *entry = tail_end(outbox) + outbox->batch_size;
    entry_put_prefix(entry, function, id, size);
    outbox->batch_size += entry_size;
    outbox->batch_count++;
    return entry + ENTRY_PREFIX;
}

uint8_t *outbox_begin(struct outbox *outbox, size_t size)
{
    outbox_close_batch(outbox);
    if (make_room(outbox, FRAME_HEADER_SIZE + size))
        return NULL;
    return tail_end(outbox) + FRAME_HEADER_SIZE;
}

int outbox_finish(struct outbox *outbox, uint32_t type, uint32_t id, size_t size,
                  const void *borrowed, size_t borrowed_size)
{
    struct segment *second = borrowed_size ? malloc(sizeof *second) : NULL;
    if (borrowed_size && !second)
        return -ENOMEM;
    frame_seal(tail_end(outbox), type, id, size, borrowed, borrowed_size);
    append_tail(outbox, FRAME_HEADER_SIZE + size);
    if (second) {
        free(outbox->spare);
        outbox->spare = second;
        append(outbox, NULL, borrowed, borrowed_size);
        outbox->borrowed += borrowed_size;
        outbox->borrowed_end = outbox->end;
    }
    return 0;
}

int outbox_add_block(struct outbox *outbox, struct block *block, const uint8_t *frame, size_t size)
{
    outbox_close_batch(outbox);
    if (ensure_spare(outbox))
        return -ENOMEM;
    append(outbox, block, frame, size);
    return 0;
}

int outbox_unwritten(const struct outbox *outbox, struct iovec *parts, int most)
{
    if (outbox->written == outbox->end)
        return 0;
    /* Nearly always the last segment or the one before. */
    const struct list *link = outbox->segments.prev;
    while (CONTAINER_OF(link, struct segment, link)->position > outbox->written)
        link = link->prev;

    int count = 0;
    for (; link != &outbox->segments && count < most; link = link->next) {
        const struct segment *segment = CONTAINER_OF(link, struct segment, link);
        size_t skip = count ? 0 : outbox->written - segment->position;
        parts[count++] = (struct iovec){(void *)(segment->bytes + skip), segment->size - skip};
    }
    return count;
}

void outbox_release(struct outbox *outbox, uint64_t position)
{
    outbox->released = max_u64(outbox->released, min_u64(position, outbox->written));
    list_for_each (segment, &outbox->segments, struct segment, link) {
        if (segment->position + segment->size > outbox->released)
            break;
        drop_segment(outbox, segment);
    }
}

int outbox_copy_borrowed(struct outbox *outbox)
{
    list_for_each (segment, &outbox->segments, struct segment, link) {
        if (segment->block)
            continue;
        segment->block = block_new(&outbox->pool, segment->size);
        if (!segment->block)
            return -ENOMEM;
        segment->bytes = memcpy(segment->block->bytes, segment->bytes, segment->size);
        outbox->borrowed -= segment->size;
    }
    return 0;
}
