/*
 * The door that every call passes which needs the tenant's memory. The keeper shuts it, waits until
 * it is empty, and then has the layer's tables and the memory to itself.
 *
 * An open capture counts as a call that is inside, since waiting for a context would spoil it. And
 * while there is one, a shut door lets calls in: the capture may need them in order to end.
 */
#ifndef KERF_SHARE_SWAP_DOOR_H
#define KERF_SHARE_SWAP_DOOR_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/list.h"
#include "cuda/symbols.h"

/* One for each thread, and written only by it. */
struct door_guest {
    _Atomic uint32_t depth; /* calls nest */
    _Atomic uint32_t visits;
    atomic_bool is_syncing;
    struct list link;
};

struct door {
    /* Set while it is shut, and for good where entering needs a fence or must fail. */
    atomic_bool needs_care;
    _Atomic unsigned captures, waiting;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list guests;
    bool is_shut, has_barrier;
    unsigned passes;
    uint32_t past_visits; /* of threads that have ended */
    CUresult failure;
    void (*knock)(void);
};

extern struct door door __attribute__((visibility("hidden")));
extern _Thread_local struct door_guest *door_guest __attribute__((tls_model("initial-exec")));

CUresult door_enter_slowly(void);

/* Waits while the door is shut. After a failure the thread is not inside. errno is left alone. */
static ALWAYS_INLINE CUresult door_enter(void)
{
    struct door_guest *guest = door_guest;
    if (UNLIKELY(!guest))
        return door_enter_slowly();
    uint32_t depth = atomic_load_explicit(&guest->depth, memory_order_relaxed);
    atomic_store_explicit(&guest->depth, depth + 1, memory_order_relaxed);
    /* The membarrier in door_shut makes this a full fence. */
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(!atomic_load_explicit(&door.needs_care, memory_order_acquire)) || depth)
        return CUDA_SUCCESS;
    return door_enter_slowly();
}

static ALWAYS_INLINE void door_leave(void)
{
    struct door_guest *guest = door_guest;
    uint32_t visits = atomic_load_explicit(&guest->visits, memory_order_relaxed);
    uint32_t depth = atomic_load_explicit(&guest->depth, memory_order_relaxed);
    atomic_store_explicit(&guest->visits, visits + 1, memory_order_relaxed);
    /* Pairs with the load in door_is_empty. */
    atomic_store_explicit(&guest->depth, depth - 1, memory_order_release);
}

/* Enters only if that needs no wait. */
bool door_try_enter(void);

/* Lets a thread that is inside wait outside, so that the tenant's memory can move meanwhile. */
unsigned door_step_out(void);
/* The thread is inside again also after a failure, but must then touch nothing. */
CUresult door_step_in(unsigned depth);
/* The same at once, but it waits also while there are captures: new ones must not keep it open. */
CUresult door_yield(void);
/*
 * Takes a lock whose holder may have stepped out. To wait for it inside would keep the door from
 * emptying, and so the holder from coming back. Any thread, inside or not.
 */
void door_lock(pthread_mutex_t *lock);
bool door_is_shut(void);

/* A thread that waits for the device passes no door, but its tenant is not idle. */
void door_note_sync(bool is_syncing);
/* Inside. */
void door_count_captures(int change);

/* The rest is for the keeper. `knock` is called when a thread begins to wait. */
void door_init(void (*knock)(void));
void door_after_fork(void);
void door_shut(void);
void door_open(void);
/* Lets one waiting call through. */
void door_pass_one(void);
/* Every call fails from now on. */
void door_fail(CUresult failure);
bool door_has_failed(void);
/* After door_shut. Once true, it stays so until the keeper lets calls in. */
bool door_is_empty(void);
/* Whether any call has been made since `*visits` was last set here, or still runs. */
bool door_was_used(uint32_t *visits);

#endif
