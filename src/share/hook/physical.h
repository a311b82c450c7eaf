/*
 * Memory from cuMemCreate. It is charged until its last handle is released, its last mapping is
 * gone, and no descriptor that was exported for it is left. Imported memory is charged only once
 * its maker has gone. For driver wrappers, any thread.
 */
#ifndef KERF_SHARE_HOOK_PHYSICAL_H
#define KERF_SHARE_HOOK_PHYSICAL_H

#include "share/hook/wrap.h"

struct physical;

/* Adds a user, such as a mapping, to the handle's memory. NULL where that is not counted. */
struct physical *physical_hold(CUmemGenericAllocationHandle handle);
/* `physical` may be NULL. */
void physical_drop(const struct wrapped *entry, struct physical *physical);

/*
 * Gives back what other processes have let go of, and charges for what they have left to us. True
 * where that gave room. Unless `is_urgent`, it may rely on a recent look.
 */
bool physical_review(bool is_urgent);

#endif
