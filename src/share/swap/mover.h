/*
 * Moves backings off a device and back. The bytes pass through a ring of pinned buffers, so the
 * device copies some pages while the host stores or fetches others. For the keeper, while the door
 * is empty.
 */
#ifndef KERF_SHARE_SWAP_MOVER_H
#define KERF_SHARE_SWAP_MOVER_H

#include "share/swap/backing.h"

#define MOVER_BUFFERS 4

struct mover {
    struct swap_device *device;
    /* Called for each page, so that a long move does not look like a stop. */
    void (*pulse)(bool is_urgent);
    CUevent events[MOVER_BUFFERS];
    char *buffers;
    bool is_pinned;
    int storage_error; /* a negative errno, after a move out has failed for that reason; else 0 */
};

/* CUDA_ERROR_INVALID_CONTEXT where the process has no context on the device. */
CUresult mover_open(struct mover *mover, struct swap_device *device, void (*pulse)(bool));
void mover_close(struct mover *mover);

/* After a failure the backing is where it was, and whole. */
CUresult mover_take_out(struct mover *mover, struct backing *backing);
/* CUDA_ERROR_ECC_UNCORRECTABLE where the bytes have changed meanwhile. */
CUresult mover_bring_back(struct mover *mover, struct backing *backing);

#endif
