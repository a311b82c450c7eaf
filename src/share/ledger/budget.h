/*
 * A device's memory budget in a ledger. Lock-free between processes. Within a process, only one
 * thread at a time may change it, since all write through the process's one slot, `self`.
 */
#ifndef KERF_SHARE_LEDGER_BUDGET_H
#define KERF_SHARE_LEDGER_BUDGET_H

#include "share/ledger/ledger_format.h"

/* Adds `bytes` unless the total would pass `limit`. `total` gets the new total. */
bool budget_take(struct ledger_device *device, unsigned self, uint64_t bytes, uint64_t limit,
                 uint64_t *total);
/* Gives back at most what `self` holds. */
void budget_give(struct ledger_device *device, unsigned self, uint64_t bytes);

/* Gives back all that a dead member held, unless its slot's `owner` is no longer `ticket`. */
void budget_reclaim(struct ledger_device *device, unsigned self, unsigned victim,
                    const _Atomic uint64_t *owner, uint64_t ticket);

/* These two are for any thread, also of a process that is no member. */
uint64_t budget_total(struct ledger_device *device);
uint64_t budget_held(struct ledger_device *device, unsigned member);

#endif
