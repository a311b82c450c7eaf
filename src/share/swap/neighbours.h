/* The keeper's dealings with the other tenants, on each device that its process has met. */
#ifndef KERF_SHARE_SWAP_NEIGHBOURS_H
#define KERF_SHARE_SWAP_NEIGHBOURS_H

#include "share/swap/claims.h"

/* All zero until the device is met. */
struct frontage {
    struct swap_device *device;
    struct claims *claims;
    struct claim own;
    struct verdict verdict;
    bool is_stuck, lacks_context;
    bool may_return; /* there is room for this process, and it may take it */
    bool lacks_room; /* for all that the tenant has away */
    uint64_t slack;  /* what a return asks for beyond its size: see frontage_was_refused */
    uint64_t gave_at, roomy_since, hopeless_since;
};

/* The tenant, as all its processes describe it. */
struct standing {
    enum stance stance;
    uint64_t since, turn_ns;
    bool is_stuck;   /* it offers nothing */
    bool wants_back; /* it needs all its memory, even where it is not in the queue */
};

/* Reads the others' claims, renews ours, and sets the verdict. True where a return is hopeless. */
bool frontage_consult(struct frontage *frontage, const struct standing *standing,
                      const struct party *party);
/*
 * After a return that has found no room. A driver cannot hand out all that it calls free, so where
 * that seemed enough, more is asked for. True where room is on its way.
 */
bool frontage_was_refused(struct frontage *frontage);
/* Renews only the sizes and the time. */
void frontage_announce(struct frontage *frontage);

#endif
