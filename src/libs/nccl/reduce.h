/* NCCL's types and reductions on the host. No state; any thread. */
#ifndef KERF_LIBS_NCCL_REDUCE_H
#define KERF_LIBS_NCCL_REDUCE_H

#include "libs/nccl/abi.h"

/* In bytes, or 0 for what is no type. */
unsigned reduce_unit(ncclDataType_t type);

/*
 * Combines `parts` arrays of `count` elements, which lie `stride` bytes apart, in their order.
 * Floats are combined as doubles, and integers wrap. `result` may be one of the arrays.
 */
void reduce_arrays(void *result, const void *first, ptrdiff_t stride, int parts, size_t count,
                   ncclDataType_t type, ncclRedOp_t reduction);

/* Multiplies each element by one of the same type. */
void reduce_scale(void *elements, size_t count, ncclDataType_t type, const void *factor);

#endif
