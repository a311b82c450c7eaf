/* Functions and kernels: found by name without asking, from the list that came with their module.
 */
#ifndef KERF_REMOTE_CLIENT_FUNCTIONS_H
#define KERF_REMOTE_CLIENT_FUNCTIONS_H

#include "remote/calls/kernel.h"
#include "remote/client/client.h"

/* The `data` of a function or a kernel. */
struct function {
    struct kernel *kernel;
    /* A hash of the last launch that was asked about and succeeded. */
    uint64_t proven;
    /* For the oldest launch calls. */
    struct preset *preset;
};

/* Gives a module or library the list that came with it. Call unlocked. */
void functions_set_list(uint64_t owner, struct blob list);

/* A function or kernel whose parameters are known, or else NULL. Call locked. */
static inline struct function *functions_known(CUfunction handle)
{
    const struct object *object =
        objects_get_kind(&client.objects, KIND_FUNCTION, (uint64_t)handle);
    struct function *function = object ? object->data : NULL;
    return function && function->kernel ? function : NULL;
}

/* Asks for its parameters. Call unlocked. */
CUresult functions_fetch(CUfunction handle);

/* Frees what the `data` of any object points to, but not `data`. */
void functions_finalize(struct object *object);

#endif
