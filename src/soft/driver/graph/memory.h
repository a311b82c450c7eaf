/*
 * Memory that graphs allocate. A node fixes its address. The device is charged for it when a graph
 * is launched or uploaded, and stays charged after it is freed, until it is trimmed or another
 * graph needs the room.
 */
#ifndef KERF_SOFT_DRIVER_GRAPH_MEMORY_H
#define KERF_SOFT_DRIVER_GRAPH_MEMORY_H

#include "soft/driver/graph/graph.h"
#include "soft/driver/memory/allocation.h"

/* Sets params->dptr. It may be an address that one of `dependencies`, or theirs, frees. */
CUresult graph_memory_allocation_work(const struct graph *graph,
                                      CUDA_MEM_ALLOC_NODE_PARAMS_v2 *params,
                                      const struct nodes *dependencies, struct work **work);
CUresult graph_memory_free_work(const struct graph *graph, CUdeviceptr address, struct work **work);
CUresult graph_memory_capture_allocation(struct stream *stream, const CUmemPoolProps *properties,
                                         uint64_t size, CUdeviceptr *address);
CUresult graph_memory_capture_free(struct stream *stream, CUdeviceptr address);

/* Whether all that the graph allocates has been freed since its last launch. */
bool graph_memory_is_free(const struct graph *graph);
/* Puts memory behind all that the graph allocates. */
CUresult graph_memory_back(const struct graph *graph);
/* From outside any graph: after what `stream` holds now, or at once where it is NULL. */
CUresult graph_memory_free(struct allocation *allocation, struct stream *stream);
void graph_memory_trim(CUdevice device);

#endif
