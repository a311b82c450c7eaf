/*
 * Cuts the bytes that arrive into checked frames. They are read into private memory before anything
 * looks at them. The channel's lock guards all of it.
 */
#ifndef KERF_REMOTE_WIRE_INBOX_H
#define KERF_REMOTE_WIRE_INBOX_H

#include "remote/wire/block.h"
#include "remote/wire/message.h"
#include "remote/wire/transport/transport.h"

/* All zero is empty. */
struct inbox {
    struct block_pool pool;
    /* Holds the frames that inbox_next gives. Take a reference to keep one. */
    struct block *block;
    /* Where the next frame starts in it. */
    size_t start;
    /* The frame at `start`, once its header is in. */
    struct frame frame;
    bool has_header;
    /* While the frame's data goes straight to where it is wanted. */
    uint8_t *target;
    size_t target_size, target_filled, prefix_size;
    /* Whether the last frame was large, so that the next is likely to be. */
    bool in_bulk;
    /* Whether the last read gave less than it could have taken. */
    bool drained;
};

/* Forgets a frame that has arrived in part, and frees the memory. */
void inbox_clear(struct inbox *inbox);

/* How much of the next frame has arrived. */
size_t inbox_buffered(const struct inbox *inbox);

/* Reads once. Returns what transport_receive does, or -ENOMEM. */
ssize_t inbox_fill(struct inbox *inbox, struct transport *transport);

/*
 * WIRE_OK with the next frame, which is valid until the next fill; WIRE_TOO_SHORT until there is
 * one; or what is wrong with it. `*diverted` tells that its payload holds only the prefix.
 */
enum wire_fault inbox_next(struct inbox *inbox, struct frame *frame, bool *diverted);

/*
 * A large frame that has arrived in part, with at least RESPONSE_PREFIX bytes of its payload, or
 * NULL. Its checksum is not yet known to be right.
 */
const struct frame *inbox_divertible(const struct inbox *inbox);
/* Sends all but the first `prefix_size` bytes of that frame's payload to `target`. */
void inbox_divert(struct inbox *inbox, size_t prefix_size, void *target);

#endif
