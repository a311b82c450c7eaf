#include "share/hook/rounding.h"

#include <stdlib.h>

#include "base/heap.h"

#define OBJECT_ALIGNMENT 512

static uint64_t charge_for(int64_t waste)
{
    return waste > (int64_t)DRIVER_BLOCK ? (uint64_t)waste - DRIVER_BLOCK : 0;
}

/* Neither amount can be so negative that more is given back than was charged. */
static bool change(struct device *device, int64_t bytes, int64_t waste)
{
    int64_t after = device->waste_bytes + waste;
    int64_t net = bytes + (int64_t)(charge_for(after) - charge_for(device->waste_bytes));
    if (net < 0)
        tenant_release(device->budget, (uint64_t)-net);
    else if (net > 0 && bytes < 0)
        tenant_charge(device->budget, (uint64_t)net);
    else if (net > 0 && !tenant_reserve(device->budget, (uint64_t)net))
        return false;
    device->waste_bytes = after;
    return true;
}

/* For something that comes, or with `sign` -1 goes, together with `blocks` of the driver's bytes.
 */
static bool change_by(const struct record *record, int sign, uint64_t block_bytes)
{
    int64_t bytes = (int64_t)record->bytes;
    return change(record->device, sign * bytes, sign * ((int64_t)block_bytes - bytes));
}

/* Another device may be given a block's address before the free that emptied it is recorded. */
static uint64_t block_key(const struct record *record)
{
    return (record->driver_address | (DRIVER_BLOCK - 1)) -
           (uint64_t)(record->device - hook.devices);
}

/* The map holds the number of each block's users. */
static bool join_block(struct record *record)
{
    struct map *blocks = &hook.records.blocks;
    struct map_slot *slot = blocks->count ? map_probe(blocks, block_key(record)) : NULL;
    bool is_new = !slot || !slot->key;
    if (is_new && map_put(blocks, block_key(record), (void *)1))
        return false;
    bool fits = change_by(record, 1, is_new ? DRIVER_BLOCK : 0);
    if (fits && !is_new)
        slot->value = (void *)((uintptr_t)slot->value + 1);
    if (!fits && is_new)
        map_remove(blocks, block_key(record));
    return fits;
}

static void leave_block(const struct record *record)
{
    struct map_slot *slot = map_probe(&hook.records.blocks, block_key(record));
    bool is_last = slot->value == (void *)1;
    if (is_last)
        map_remove(&hook.records.blocks, block_key(record));
    else
        slot->value = (void *)((uintptr_t)slot->value - 1);
    change_by(record, -1, is_last ? DRIVER_BLOCK : 0);
}

/* Returns the bytes of the block that this leaves empty, if it does. */
static uint64_t give_slot(struct heap *model, struct heap_block *slot)
{
    slot = heap_give(model, slot);
    if (!heap_span_is_free(slot))
        return 0;
    heap_remove(model, slot);
    return DRIVER_BLOCK;
}

/* Arrays and variables have no address to go by, so they are packed into blocks of our own. */
static bool join_model(struct record *record)
{
    struct device *device = record->device;
    if (!device->model && (device->model = malloc(sizeof *device->model)))
        heap_init(device->model);
    if (!device->model)
        return false;
    uint64_t size = align_up(record->bytes, OBJECT_ALIGNMENT);
    /* A refusal leaves the model alone, as it leaves the driver, or the two would drift apart. */
    uint64_t block_bytes = heap_has_room(device->model, size) ? 0 : DRIVER_BLOCK;
    if (!change_by(record, 1, block_bytes))
        return false;
    if (block_bytes)
        heap_add(device->model, DRIVER_BLOCK, DRIVER_BLOCK, NULL);
    record->slot = heap_take(device->model, size, 1);
    if (!record->slot)
        change_by(record, -1, block_bytes);
    return record->slot;
}

bool rounding_charge(struct record *record)
{
    enum record_backing backing = record->bytes > DRIVER_BLOCK / 2 ? BACKED_ALONE
                                  : rounding_needs_address(record) ? BACKED_BY_BLOCK
                                                                   : BACKED_BY_MODEL;
    if (!record->bytes)
        return true;
    /* No device is that large, and the sums below are signed. */
    if (record->bytes > INT64_MAX / 2)
        return false;
    bool fits = backing == BACKED_BY_BLOCK ? join_block(record)
                : backing == BACKED_BY_MODEL
                    ? join_model(record)
                    : change_by(record, 1, align_up(record->bytes, DRIVER_BLOCK));
    if (fits)
        record->backing = backing;
    return fits;
}

void rounding_release(const struct record *record)
{
    if (record->backing == BACKED_BY_BLOCK)
        leave_block(record);
    else if (record->backing == BACKED_BY_MODEL)
        change_by(record, -1, give_slot(record->device->model, record->slot));
    else if (record->backing == BACKED_ALONE)
        change_by(record, -1, align_up(record->bytes, DRIVER_BLOCK));
}
