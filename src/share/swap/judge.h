/*
 * Who gets room on a full device, and who gives it. Every process reads the same claims and comes
 * to the same order, so nobody is in charge.
 *
 * Anybody can write a claim, so a verdict is only advice. What keeps a tenant from thrashing is
 * its own rule, in keeper.c, that a turn lasts ten times as long as its moves.
 */
#ifndef KERF_SHARE_SWAP_JUDGE_H
#define KERF_SHARE_SWAP_JUDGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* "kc", and the format's version, which the file's name also has. */
#define CLAIM_MARK 0x6b630001
#define FREE_UNKNOWN UINT64_MAX

/* Each says what `since` is. */
enum stance {
    STANCE_ABSENT,
    /* Of a process that holds memory which can leave. */
    STANCE_IDLE,    /* its last call */
    STANCE_STALLED, /* it runs no more, or waits for room; when its turn began */
    STANCE_BUSY,    /* when its turn ends */
    STANCE_QUEUED,  /* it waits to come back; since when */
    /* Of a call that has found the device full; since when. */
    STANCE_ASKS,
    STANCE_ASKS_IN_TURN,
    STANCE_BORROWS, /* it will not give the room back, so only the idle give to it */
    STANCE_COUNT,
};

struct claim {
    uint32_t mark;
    uint16_t stance;
    uint16_t slot; /* set by the reader */
    uint64_t tenant;
    uint64_t written_at, since;
    uint64_t movable, wanted;
    uint64_t free;     /* on the device, as the writer has just seen; or FREE_UNKNOWN */
    uint64_t turn_ns;  /* the least that its turn can be, for a weight of 1 */
    uint64_t gives_to; /* a tenant, or 0 */
};

struct verdict {
    bool is_wanted;                        /* somebody wants room */
    bool is_first;                         /* the tenant is next to get it */
    bool is_fed;                           /* and somebody is giving it some */
    bool tenant_asks;                      /* one of the tenant's calls waits for room */
    bool has_neighbours;                   /* that swap */
    uint64_t first;                        /* the tenant that is next, or 0 */
    uint64_t give;                         /* what this process should give up for that one */
    uint64_t yieldable, yieldable_by_idle; /* by the other tenants */
    uint64_t turn_ns;                      /* the longest of those who compete */
    uint64_t free; /* this process's figure, or else the newest of another's */
};

/* `others` may hold any bytes. */
struct verdict judge(const struct claim *own, const struct claim *others, size_t count);

#endif
