/*
 * One form for all of CUDA's copies, and one for its memsets. api/driver.txt says how each entry
 * point is put in that form, and <cuda/transfers.h> is the generated list of them:
 *
 *     CUDA_COPIES(X)  X(symbol, per-thread suffix, name, (parameters), (arguments),
 *                       struct copy, whether it is asynchronous, its stream or NULL)
 *     CUDA_FILLS(X)   the same, with a struct fill
 */
#ifndef KERF_CUDA_COPY_H
#define KERF_CUDA_COPY_H

#include <cuda/transfers.h>

#include "cuda/box.h"

struct copy {
    struct place target, source;
    struct extent extent;
    /* What was given describes no copy, which is CUDA_ERROR_INVALID_VALUE. */
    bool malformed;
    /* Only the calls for peers name these. */
    CUcontext target_context, source_context;
};

struct fill {
    CUdeviceptr address;
    size_t pitch;
    unsigned value, value_size;
    size_t width; /* in values */
    size_t height;
};

static inline struct place place_on_host(const void *pointer)
{
    return (struct place){.address = (uintptr_t)pointer, .type = CU_MEMORYTYPE_HOST};
}

static inline struct place place_on_device(CUdeviceptr address)
{
    return (struct place){.address = address, .type = CU_MEMORYTYPE_DEVICE};
}

static inline struct place place_anywhere(CUdeviceptr address)
{
    return (struct place){.address = address, .type = CU_MEMORYTYPE_UNIFIED};
}

static inline struct place place_in_array(CUarray array, size_t x)
{
    return (struct place){.array = array, .x = x, .type = CU_MEMORYTYPE_ARRAY};
}

static inline struct copy copy_of_row(struct place target, struct place source, size_t size)
{
    return (struct copy){.target = target, .source = source, .extent = {size, 1, 1}};
}

static inline struct copy copy_between(struct copy copy, CUcontext target, CUcontext source)
{
    copy.target_context = target;
    copy.source_context = source;
    return copy;
}

/* Each takes NULL, which is malformed. */
struct copy copy_of_2d(const CUDA_MEMCPY2D *given);
struct copy copy_of_3d(const CUDA_MEMCPY3D *given);
struct copy copy_of_peer(const CUDA_MEMCPY3D_PEER *given);

CUDA_MEMCPY3D copy_to_cuda(const struct place *target, const struct place *source,
                           struct extent extent);
CUDA_MEMCPY3D_PEER copy_to_peer(CUDA_MEMCPY3D copy, CUcontext target, CUcontext source);

#endif
