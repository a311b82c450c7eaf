/*
 * The driver grows a context's stack when a kernel needs more, for every thread that the device can
 * hold. So each kernel is asked what it needs before its first launch. For driver wrappers, any
 * thread.
 */
#ifndef KERF_SHARE_HOOK_STACKS_H
#define KERF_SHARE_HOOK_STACKS_H

#include "share/hook/state.h"
#include "share/hook/wrap.h"

/* What a context has for each thread when it is made. */
#define STACK_DEFAULT_BYTES 1024
/* The most local memory that a thread can have, on every chip. */
#define STACK_MOST_BYTES (512 * KIB)

static inline size_t stacks_slot_of(uintptr_t word)
{
    return word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - STACK_SLOT_BITS);
}

/* Whether `word` is a kernel that needs no more than any context has. It may forget one. */
static inline bool stacks_know(uintptr_t word)
{
    size_t slot = stacks_slot_of(word);
    return LIKELY(atomic_load_explicit(&hook.stacks.known[slot], memory_order_relaxed) == word) ||
           atomic_load_explicit(&hook.stacks.known[slot ^ 1], memory_order_relaxed) == word ||
           !word;
}

/*
 * For a kernel that is not known: charges the stack that it needs in that stream's context, or
 * refuses. Where it sets `*is_new`, as for any with a frame, call stacks_check after the launch.
 */
CUresult stacks_admit(const struct wrapped *entry, CUfunction kernel, CUstream stream,
                      bool *is_new);
void stacks_check(const struct wrapped *entry, CUstream stream);

/* The same for a node that is about to be put into a graph. `params` may be NULL. */
CUresult stacks_admit_node(const struct wrapped *entry, const CUgraphNodeParams *params);

/* Once a kernel's handle may be given out again, or a stack has shrunk. */
void stacks_forget(void);
/* The same for a stream's handle. */
void stacks_forget_stream(void);

#endif
