/*
 * Holds this process's new work, and learns when what is queued is over. Nothing here blocks, since
 * that work may never end. For the keeper.
 *
 * Queued work may be waiting for a call that the door holds back. So a drain that takes long opens
 * the door for a moment, and tries again with twice the patience.
 */
#ifndef KERF_SHARE_SWAP_DRAIN_H
#define KERF_SHARE_SWAP_DRAIN_H

#include "share/swap/state.h"

struct drain {
    uint64_t began_at; /* 0 while there is none */
    uint64_t shut_at, open_until, done_at;
    uint64_t patience_ns, longest_ns;
    bool is_shut, is_marked, is_done, is_trickling;
    struct list marks;
};

/* It starts out done, since a process that has made no call has no work. */
void drain_init(struct drain *drain, uint64_t now);
/* Begins one, or goes on. Once it returns true, the door is empty until one of the calls below. */
bool drain_step(struct drain *drain, uint64_t now);
/* Opens the door. All memory must be on the device. */
void drain_cancel(struct drain *drain);

/*
 * Another rank may be waiting in a collective for a launch of ours. While it is not drained, this
 * process lets its calls through one at a time, so that it catches up and does not run ahead.
 */
bool drain_should_trickle(const struct drain *drain, uint64_t now);
void drain_trickle(struct drain *drain, uint64_t now);

#endif
