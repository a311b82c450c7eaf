/*
 * The bytes that one end sends, kept from when they are queued until they will not be needed again.
 * A position counts bytes from the start of the session. The channel's lock guards all of it.
 *
 *     released <= written <= end, and after `end` comes the batch that is still being filled.
 */
#ifndef KERF_REMOTE_WIRE_OUTBOX_H
#define KERF_REMOTE_WIRE_OUTBOX_H

#include <sys/uio.h>

#include "base/list.h"
#include "remote/wire/block.h"
#include "remote/wire/message.h"

/* Bulk data shorter than this is cheaper to copy than to keep track of. */
#define OUTBOX_COPY_BELOW (64 * KIB)

struct outbox {
    struct block_pool pool;
    struct list segments;
    /* Where small frames are built. */
    struct block *tail;
    /* Kept ready, so that closing a batch cannot fail. */
    struct segment *spare;
    uint64_t released, written, end;
    /* The bytes that are still in callers' memory, and the position after the last of them. */
    uint64_t borrowed, borrowed_end;
    /* The open batch: its size with headers, or 0. */
    size_t batch_size;
    uint32_t batch_count;
    uint64_t batches;
};

void outbox_init(struct outbox *outbox);
/* Drops everything. Blocks that were taken from the pool may be released later. */
void outbox_clear(struct outbox *outbox);

/* Closes the open batch, and gives room for a frame's payload, or NULL. */
uint8_t *outbox_begin(struct outbox *outbox, size_t size);
/* Ends that frame. `borrowed` is the rest of its payload, which is not copied. 0 or -ENOMEM. */
int outbox_finish(struct outbox *outbox, uint32_t type, uint32_t id, size_t size,
                  const void *borrowed, size_t borrowed_size);
/* Adds a frame that was sealed in a block of the pool, and takes a reference. 0 or -ENOMEM. */
int outbox_add_block(struct outbox *outbox, struct block *block, const uint8_t *frame, size_t size);

/* Adds an entry to the open batch or a new one, and gives room for its parameters, or NULL. */
uint8_t *outbox_add_entry(struct outbox *outbox, uint32_t function, uint32_t id, size_t size);
void outbox_close_batch(struct outbox *outbox);

/* Describes what lies between `written` and `end`, or its start. Returns the count. */
int outbox_unwritten(const struct outbox *outbox, struct iovec *parts, int most);
/* Forgets what lies before `position`, as far as it is written. */
void outbox_release(struct outbox *outbox, uint64_t position);
/* Copies the borrowed bytes, so that their owners may go on. 0 or -ENOMEM. */
int outbox_copy_borrowed(struct outbox *outbox);

#endif
