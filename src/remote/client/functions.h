/* Functions and kernels: found by name without asking, from the list that came with their module.
 */
#ifndef KERF_REMOTE_CLIENT_FUNCTIONS_H
#define KERF_REMOTE_CLIENT_FUNCTIONS_H

#include "remote/calls/kernel.h"
#include "remote/client/client.h"

#define PRESET_ARGUMENTS_MAX 4096

/* What the oldest launch calls have set. */
struct preset {
    uint32_t block[3], shared, size;
    uint8_t arguments[PRESET_ARGUMENTS_MAX];
};

/* The `data` of a function or a kernel. */
struct function {
    struct kernel *kernel;
    /* A hash of the last launch that was asked about and succeeded. */
    uint64_t proven;
    struct preset *preset;
};

/* Gives a module or library the list that came with it. Call unlocked. */
void functions_set_list(uint64_t owner, struct blob list);

/*
 * Finds a function or kernel with its parameters known, asking the first time if it must. Call
 * locked; it unlocks meanwhile.
 */
CUresult functions_describe(CUfunction handle, struct function **function);

/* Frees what the `data` of any object points to, but not `data`. */
void functions_finalize(struct object *object);

#endif
