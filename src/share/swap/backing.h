/*
 * A backing is one piece of the driver's physical memory, and the unit that leaves the device. Its
 * views are the addresses that it stands behind, which outlive the driver's handle.
 */
#ifndef KERF_SHARE_SWAP_BACKING_H
#define KERF_SHARE_SWAP_BACKING_H

#include "share/swap/state.h"

/* A bit for each device. */
struct rights {
    uint64_t readers, writers;
};

struct view {
    struct list link;
    struct backing *backing;
    CUdeviceptr address;
    uint64_t size, offset;
    struct rights rights;
};

struct backing {
    struct list link; /* in one of its device's lists, unless it stays */
    struct swap_device *device;
    uint64_t size;
    CUmemAllocationProp properties;
    CUmemGenericAllocationHandle handle;
    bool stays;        /* something outside this process may use it */
    bool wants_export; /* it is to come back as memory that can be exported */
    struct list views;
    /* Where the program has made it: its handles; and its views and the calls that use it. */
    unsigned holds, users;
    struct stash *stash; /* its bytes, while it is away */
};

static inline struct rights rights_of_device(CUdevice device)
{
    return (struct rights){UINT64_C(1) << device, UINT64_C(1) << device};
}

/* What cuMemSetAccess and its kin take, once the driver has accepted it. */
void rights_change(struct rights *rights, const CUmemAccessDesc *changes, size_t count);
/* Tells the driver where they differ from `before`. */
CUresult rights_apply(CUdeviceptr address, uint64_t size, struct rights before, struct rights now);

/* Has the driver map it, with its rights. */
CUresult view_map(const struct view *view);

/* With no lock held. A backing is made with no views, and freed once none is mapped. */
CUresult backing_create(struct swap_device *device, uint64_t size,
                        const CUmemAllocationProp *properties, struct backing **backing);
/* For a handle that was imported, which stays. Without memory, it releases that and gives NULL. */
struct backing *backing_adopt(struct swap_device *device, uint64_t size,
                              CUmemGenericAllocationHandle handle);
/* Only the keeper meets one that is away: a free may be found to be over only after a move. */
void backing_free(struct backing *backing);

/* Under the lock. It never leaves from now on. */
void backing_pin(struct backing *backing);

/* For the keeper, while the door is empty. Neither moves a byte. */
void backing_detach(struct backing *backing);
CUresult backing_attach(struct backing *backing);

#endif
