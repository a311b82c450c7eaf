#include "remote/wire/inbox.h"

#include <errno.h>

/*
 * How far to read past what is known to be needed. What is read ahead of a large frame has to be
 * moved later, so after one large frame only the next one's headers are.
 */
#define READ_AHEAD (32 * KIB)
#define READ_AHEAD_IN_BULK 256
#define LARGE_FRAME (32 * KIB)

void inbox_clear(struct inbox *inbox)
{
    block_release(inbox->block);
    block_pool_trim(&inbox->pool);
    inbox->block = NULL;
    inbox->start = 0;
    inbox->has_header = false;
    inbox->target = NULL;
}

size_t inbox_buffered(const struct inbox *inbox)
{
    return inbox->block ? inbox->block->used - inbox->start : 0;
}

/* Makes room for `size` bytes from the start of the current frame. */
static int make_room(struct inbox *inbox, size_t size)
{
    struct block *old = inbox->block;
    size_t kept = inbox_buffered(inbox);
    bool alone = old && old->references == 1;
    bool wasteful = old && old->capacity > BLOCK_SIZE && size <= BLOCK_SIZE;
    if (old && !wasteful && inbox->start + size <= old->capacity && !(alone && !kept))
        return 0;

    bool reused = alone && !wasteful && size <= old->capacity;
    struct block *block = reused ? old : block_new(&inbox->pool, size);
    if (!block)
        return -ENOMEM;
    if (kept)
        memmove(block->bytes, old->bytes + inbox->start, kept);
    if (!reused)
        block_release(old);
    block->used = kept;
    inbox->block = block;
    inbox->start = 0;
    inbox->frame.payload = block->bytes + FRAME_HEADER_SIZE;
    return 0;
}

static ssize_t fill(struct inbox *inbox, struct transport *transport, uint8_t *bytes, size_t *used,
                    size_t limit)
{
    ssize_t count = transport_receive(transport, bytes + *used, limit - *used);
    if (count > 0)
        *used += count;
    inbox->drained = *used < limit;
    return count;
}

ssize_t inbox_fill(struct inbox *inbox, struct transport *transport)
{
    if (inbox->target)
        return fill(inbox, transport, inbox->target, &inbox->target_filled, inbox->target_size);

    size_t needed = FRAME_HEADER_SIZE + (inbox->has_header ? inbox->frame.size : 0);
    if (make_room(inbox, needed + READ_AHEAD_IN_BULK))
        return -ENOMEM;
    struct block *block = inbox->block;
    size_t ahead = inbox->in_bulk ? READ_AHEAD_IN_BULK : READ_AHEAD;
    size_t limit = min_u64(inbox->start + needed + ahead, block->capacity);
    return fill(inbox, transport, block->bytes, &block->used, limit);
}

enum wire_fault inbox_next(struct inbox *inbox, struct frame *frame, bool *diverted)
{
    if (inbox_buffered(inbox) < FRAME_HEADER_SIZE)
        return WIRE_TOO_SHORT;
    const uint8_t *bytes = inbox->block->bytes + inbox->start;
    if (!inbox->has_header) {
        enum wire_fault fault = frame_read_header(bytes, FRAME_HEADER_SIZE, &inbox->frame);
        if (fault)
            return fault;
        inbox->has_header = true;
        inbox->in_bulk = inbox->frame.size >= LARGE_FRAME;
    }

    size_t here = inbox->target ? inbox->prefix_size : inbox->frame.size;
    if (inbox_buffered(inbox) < FRAME_HEADER_SIZE + here ||
        (inbox->target && inbox->target_filled < inbox->target_size))
        return WIRE_TOO_SHORT;
    uint32_t crc = frame_checksum(bytes, here);
    if (inbox->target)
        crc = frame_crc(crc, inbox->target, inbox->target_size);
    if (crc != inbox->frame.checksum)
        return WIRE_BAD_CHECKSUM;

    *frame = inbox->frame;
    *diverted = inbox->target != NULL;
    inbox->start += FRAME_HEADER_SIZE + here;
    inbox->has_header = false;
    inbox->target = NULL;
    return WIRE_OK;
}

const struct frame *inbox_divertible(const struct inbox *inbox)
{
    bool can = inbox->has_header && inbox->in_bulk && !inbox->target &&
               inbox_buffered(inbox) >= FRAME_HEADER_SIZE + RESPONSE_PREFIX;
    return can ? &inbox->frame : NULL;
}

void inbox_divert(struct inbox *inbox, size_t prefix_size, void *target)
{
    inbox->target = target;
    inbox->prefix_size = prefix_size;
    inbox->target_size = inbox->frame.size - prefix_size;
    inbox->target_filled = inbox_buffered(inbox) - FRAME_HEADER_SIZE - prefix_size;
    memcpy(target, inbox->frame.payload + prefix_size, inbox->target_filled);
    inbox->block->used -= inbox->target_filled;
}
