/*
 * Tensor maps. A map's address must be the client's, or null for one that gets its address later.
 * Its extent is not held to the allocation: CUDA does not ask that, and only a kernel follows a
 * map, which could as well make up a pointer.
 */
#include "remote/worker/job.h"

_Static_assert(sizeof(struct tensor_map) == sizeof(CUtensorMap), "a map travels whole");

static CUresult encode(CUtensorMap *map, const struct tensor_shape *shape, void *address)
{
    switch (shape->form) {
    case TENSOR_TILED:
        return driver.cuTensorMapEncodeTiled(map, shape->type, shape->rank, address, shape->sizes,
                                             shape->strides, shape->box, shape->element_strides,
                                             shape->interleave, shape->swizzle, shape->promotion,
                                             shape->fill);
    case TENSOR_IM2COL:
        return driver.cuTensorMapEncodeIm2col(map, shape->type, shape->rank, address, shape->sizes,
                                              shape->strides, shape->lower_corner,
                                              shape->upper_corner, shape->channels, shape->pixels,
                                              shape->element_strides, shape->interleave,
                                              shape->swizzle, shape->promotion, shape->fill);
    case TENSOR_IM2COL_WIDE:
        return driver.cuTensorMapEncodeIm2colWide(
            map, shape->type, shape->rank, address, shape->sizes, shape->strides,
            shape->lower_corner[0], shape->upper_corner[0], shape->channels, shape->pixels,
            shape->element_strides, shape->interleave, shape->wide_mode, shape->swizzle,
            shape->promotion, shape->fill);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult work_remote_encode_tensor_map(struct job *job, const struct tensor_shape *shape,
                                       uint32_t has_address, CUdeviceptr address,
                                       struct tensor_map *map)
{
    /* The rank is the length of the lists that the driver reads. */
    if (shape->rank > TENSOR_RANK_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    CUtensorMap aligned = {0};
    CUresult result = encode(&aligned, shape, has_address ? (void *)address : NULL);
    memcpy(map, &aligned, sizeof *map);
    return result;
}

CUresult work_remote_move_tensor_map(struct job *job, struct tensor_map *map, uint32_t has_address,
                                     CUdeviceptr address)
{
    CUtensorMap aligned;
    memcpy(&aligned, map, sizeof aligned);
    CUresult result =
        driver.cuTensorMapReplaceAddress(&aligned, has_address ? (void *)address : NULL);
    memcpy(map, &aligned, sizeof *map);
    return result;
}
