/*
 * The driver takes memory in blocks. Large allocations get whole ones, and small ones share. Each
 * is charged for its bytes, and the process for what the blocks hold beyond them, less one block on
 * each device: so one allocation of exactly the quota fits. All under the records' lock.
 */
#ifndef KERF_SHARE_HOOK_ROUNDING_H
#define KERF_SHARE_HOOK_ROUNDING_H

#include "share/hook/state.h"

#define DRIVER_BLOCK (UINT64_C(2) << 20)

/*
 * Whether it shares a block that only its address will tell, so that it is charged afterwards. A
 * layer spreads addresses out for reasons of its own, which the program is not charged for.
 */
static inline bool rounding_needs_address(const struct record *record)
{
    return record->space == RECORD_POINTER && record->bytes <= DRIVER_BLOCK / 2 && !hook.has_layer;
}

/* Charges for a record that is backed by nothing yet. False where it does not fit. */
bool rounding_charge(struct record *record);
/* For a record outside a pool. */
void rounding_release(const struct record *record);

#endif
