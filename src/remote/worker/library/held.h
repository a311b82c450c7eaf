/*
 * The objects that a library holds for the client. One may point to another that it was set with,
 * so the library destroys none until nothing live can reach it. Call with the worker locked.
 */
#ifndef KERF_REMOTE_WORKER_LIBRARY_HELD_H
#define KERF_REMOTE_WORKER_LIBRARY_HELD_H

#include "base/list.h"
#include "base/map.h"
#include "remote/worker/library/loading.h"

/* Host memory that the library may go on using. */
struct held_block {
    struct held_block *next;
    size_t size;
    _Alignas(16) uint8_t bytes[];
};

/* The `data` of an object of KIND_DESCRIPTOR, which it may outlive. */
struct held {
    const struct table *table;
    uint8_t kind;
    /* The library's handle. */
    uint64_t value;
    struct table_notes notes;
    /* The handle of its stream, or 0. */
    uint64_t stream;
    /* The status of a queued call that should have set it. */
    int spoiled;
    /* The paused calls that name it, and whether one of them changes it. */
    unsigned users;
    bool is_changing;

    /* The rest is private. What each slot's last call gave it, and the largest workspace first. */
    struct map settings;
    struct held_block *scratch;
    size_t referrers;
    /* Set when the client has destroyed it. */
    struct callee destructor;
    bool is_reached;
    struct list link;
    struct held *next_to_visit;
};

struct held *held_new(const struct table *table, unsigned kind);
/* For one that the library has not made, or has destroyed. */
void held_free(struct held *held);
/* Whether its destruction has to wait. If so, `destructor` is called later. */
bool held_puts_off(struct held *held, struct callee destructor);
/* Those whose destructor `waits` are left for these two. The second may run with the worker paused.
 */
struct held *held_take_overdue(void);
void held_finish_overdue(struct held *all);

/* Replaces what `slot` refers to. It takes over `blocks`, and is false where memory is short. */
bool held_set(struct held *held, uint64_t slot, struct held *const *others, size_t count,
              struct held_block *blocks);

/* Zeroed bytes at the front of `list`, or NULL. */
void *held_block_add(struct held_block **list, size_t size);
void held_blocks_free(struct held_block *list);

#endif
