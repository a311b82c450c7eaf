/*
 * A call that has found the device full asks its neighbours for room, and is made again:
 *
 *     while (result == CUDA_ERROR_OUT_OF_MEMORY && ask_again(&ask))
 *         result = call(...);
 *     ask_end(&ask, result);
 *
 * In a tenant that swaps, the thread is inside the door, and steps out while it waits.
 */
#ifndef KERF_SHARE_SWAP_ASK_H
#define KERF_SHARE_SWAP_ASK_H

#include "share/swap/claims.h"

#define ASK_CURRENT_DEVICE (-1)
#define ASK_NO_DEVICE (-2)

/* Room that lies unused for this long may be taken out of turn: a claim to it may be false. */
#define UNCLAIMED_NS NS_PER_S
/* A want is taken to be hopeless only after this long, since claims lag behind the device. */
#define LAG_NS (300 * NS_PER_MS)

/* Set the first two, and the rest to zero. */
struct ask {
    uint64_t size; /* or 0 where the call does not tell */
    CUdevice device;

    struct claims *claims;
    struct claim own;
    uint64_t began_at, ends_at, step;
    unsigned tries;
    bool was_in_turn, has_waited;
};

/* errno is left alone. */
bool ask_again(struct ask *ask);
void ask_end(struct ask *ask, CUresult result);

/* Whether something has been so for `ns`. `*since` is 0 while it is not. */
static inline bool has_lasted(uint64_t *since, bool is_so, uint64_t now, uint64_t ns)
{
    *since = !is_so ? 0 : *since ? *since : now;
    return is_so && now - *since >= ns;
}

#endif
