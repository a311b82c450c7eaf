/* What CUDA asks of a graph node's parameters, whatever its kind. Any thread. */
#ifndef KERF_CUDA_NODE_H
#define KERF_CUDA_NODE_H

#include <cuda.h>
#include <stdbool.h>

/* They are given, and what is reserved in them is zero. */
static inline bool node_params_are_sound(const CUgraphNodeParams *params)
{
    return params &&
           !(params->reserved0[0] | params->reserved0[1] | params->reserved0[2] |
             params->reserved2) &&
           (params->type != CU_GRAPH_NODE_TYPE_MEMCPY ||
            !(params->memcpy.flags | params->memcpy.reserved));
}

#endif
