/*
 * A device's file of claims, which lies beside its public activity file, or a server's own. As that
 * one, it is read and written by system calls only. One thread at a time.
 */
#ifndef KERF_SHARE_SWAP_CLAIMS_H
#define KERF_SHARE_SWAP_CLAIMS_H

#include "share/swap/judge.h"
#include "share/swap/state.h"

#define CLAIM_SLOTS 1024

struct claims {
    int descriptor, slot; /* or -1 */
    uint64_t inode, next_try;
    size_t count;
    struct claim others[CLAIM_SLOTS]; /* of the last read: those that are current, but ours */
    char path[PLACE_MAX + 64];
};

/* NULL without memory. */
struct claims *claims_create(const struct tenant_device *device);
void claims_free(struct claims *claims);

/* 0 or a negative errno, and then there are no others. */
int claims_read(struct claims *claims, bool creates);
/* After a read. It fills in what every claim has. A failure is ignored. */
void claims_write(struct claims *claims, struct claim *own);

/* The id of this process's tenant in a claim. */
uint64_t claims_tenant(void);

#endif
