/* The program's contexts and captures, and how the layer learns that queued work is over. */
#ifndef KERF_SHARE_SWAP_CONTEXTS_H
#define KERF_SHARE_SWAP_CONTEXTS_H

#include "share/swap/state.h"

/* A context that ends: see swap_ending_begin. */
struct ending_context {
    CUcontext handle;
    CUdevice device;
};

/* These two under the lock. */
bool ending_covers(const struct ending_context *ending, CUcontext context, CUdevice device);
bool context_was_made(CUcontext context, CUdevice device);

/* What the driver calls free, or FREE_UNKNOWN unless the current context is on that device. */
uint64_t context_free_bytes(CUdevice device);
CUresult context_of_stream(CUstream stream, CUcontext *context, CUdevice *device);
/* NULL where it is not active. No context may end meanwhile. */
CUcontext context_primary(CUdevice device);
/* For the keeper, under the lock. Pushes one of the device's contexts, if there is one. */
bool context_enter(CUdevice device);
void context_leave(void);

/* Fails as the driver's allocator does while a capture forbids it, and spoils that capture. */
CUresult captures_forbid_unsafe_call(CUdevice device);
/* Whether the driver should get the call, since the stream is capturing or is no stream. */
bool captures_have(CUstream stream);
/* These two under the lock. */
bool captures_has_own(void);
void captures_end_with(const struct ending_context *ending);

/* An event that stands behind some work. */
struct mark {
    struct list link;
    CUevent event;
    CUcontext context;
    CUdevice device;
    uint64_t era; /* a context may have ended, and its events with it, where this is not the last */
};

/* Under the lock. NULL without memory. The mark may have no event yet. */
struct mark *mark_take(CUcontext context, CUdevice device);
void mark_give(struct mark *mark);
/* These two need no lock. The second gives CUDA_ERROR_NOT_READY while there are captures. */
CUresult mark_stream(struct mark *mark, CUstream stream);
CUresult mark_context(struct mark *mark);
/* Under the lock. Marks the work of every context. False without memory. */
bool mark_everything(struct list *marks);
/* Work that has failed is over too. */
bool mark_is_passed(const struct mark *mark);
/* With no lock held. mark_context, and then a wait for that work. */
CUresult mark_wait_for_context(struct mark *mark);

#endif
