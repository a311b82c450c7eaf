/* What opened IPC memory shares with plain memory: both belong to a context. */
#ifndef KERF_SHARE_SWAP_PLAIN_H
#define KERF_SHARE_SWAP_PLAIN_H

#include "share/swap/arena.h"

/* The current context, or the error that an allocation gets without a sound one. */
CUresult plain_current(CUcontext *context, CUdevice *ordinal);
/* These under the lock. The context that owns what is allocated in `context`. */
CUcontext plain_owner(CUcontext context, CUdevice ordinal);
/* Gives the peers of a context the same access to what it has opened as to its own memory. */
void plain_open_imports(CUcontext owner, const struct swap_device *device);
/* Waits for its owner's work, and for that of `context` unless that is NULL. Unlocks meanwhile. */
CUresult plain_free_when_idle(struct allocation *allocation, CUcontext context, CUdevice ordinal);

#endif
