/*
 * Instructions at which the lanes of a member mask wait for each other: shuffles, votes, matches,
 * reductions and warp barriers. The lanes may come by different instructions of one kind.
 */
#ifndef KERF_SOFT_ENGINE_RUN_MEETING_H
#define KERF_SOFT_ENGINE_RUN_MEETING_H

#include "soft/engine/run/machine.h"

#define EXCHANGE_INPUTS 3

/* What the lanes bring and take away. Arrays are aligned for vectors. */
struct exchange {
    alignas(64) uint32_t result[LANES];
    uint32_t flags; /* the predicate result */
    uint32_t lanes;
    uint32_t mode;
    const uint32_t *members;
    const uint32_t *in[EXCHANGE_INPUTS];
};

enum shuffle_mode {
    SHUFFLE_UP,
    SHUFFLE_DOWN,
    SHUFFLE_BUTTERFLY,
    SHUFFLE_INDEX
};
enum vote_mode {
    VOTE_ALL,
    VOTE_ANY,
    VOTE_UNIFORM,
    VOTE_BALLOT
};
enum match_mode {
    MATCH_ANY,
    MATCH_ALL
};
enum reduce_mode {
    REDUCE_ADD,
    REDUCE_AND,
    REDUCE_OR,
    REDUCE_XOR,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_SIGNED_MIN,
    REDUCE_SIGNED_MAX,
};

exchange_function exchange_vote;   /* 0 or 1 */
exchange_function exchange_match;  /* low and high word */
exchange_function exchange_reduce; /* value */
exchange_function exchange_elect;

/*
 * Member mask, narrow inputs -> narrow result, predicate. Without `with.exchange` it is a warp
 * barrier, and has no results.
 */
op_handler op_meet;
/* Whether the running lanes name members that are elsewhere. */
bool meeting_must_wait(const struct op *op, const char *regs, const struct warp *warp);

/*
 * Lets the waiting lanes whose members are all there go on. Where the warp is `stuck`, it also lets
 * those go whose members can never come, as far as that is tolerated. True if any lanes went.
 */
bool meetings_hold(struct warp *warp, bool stuck);

#endif
