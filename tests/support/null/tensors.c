/* Clusters and tensor maps. Each answer is made of the arguments, so a test sees what arrived. */
#include "null.h"

static unsigned cluster_size(const CUlaunchConfig *config)
{
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            return value->clusterDim.x * value->clusterDim.y * value->clusterDim.z;
    }
    return 1;
}

ANSWER(cuOccupancyMaxActiveClusters, config->gridDimX / cluster_size(config), int *out,
       CUfunction function, const CUlaunchConfig *config)
ANSWER(cuOccupancyMaxPotentialClusterSize, config->sharedMemBytes + config->blockDimX, int *out,
       CUfunction function, const CUlaunchConfig *config)

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    return config->gridDimX % cluster_size(config) ? CUDA_ERROR_INVALID_CLUSTER_SIZE : CUDA_SUCCESS;
}

/* A map has the address, the last item of each list, and the other arguments. */
#define COMMON                                                                                     \
    (uint64_t) address, type, sizes[rank - 1], rank > 1 ? strides[rank - 2] : 0, steps[rank - 1],  \
        interleave, swizzle, promotion, fill

ANSWER(cuTensorMapEncodeTiled, ((CUtensorMap){{COMMON, box[rank - 1]}}), CUtensorMap *out,
       CUtensorMapDataType type, cuuint32_t rank, void *address, const cuuint64_t *sizes,
       const cuuint64_t *strides, const cuuint32_t *box, const cuuint32_t *steps,
       CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
       CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
ANSWER(cuTensorMapEncodeIm2col,
       ((CUtensorMap){{COMMON, lower[rank - 3], upper[rank - 3], channels, pixels}}),
       CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank, void *address,
       const cuuint64_t *sizes, const cuuint64_t *strides, const int *lower, const int *upper,
       cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *steps,
       CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
       CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
ANSWER(cuTensorMapEncodeIm2colWide, ((CUtensorMap){{COMMON, lower, upper, channels, pixels, mode}}),
       CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank, void *address,
       const cuuint64_t *sizes, const cuuint64_t *strides, int lower, int upper,
       cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *steps,
       CUtensorMapInterleave interleave, CUtensorMapIm2ColWideMode mode, CUtensorMapSwizzle swizzle,
       CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)

CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address)
{
    map->opaque[0] = (uint64_t)address;
    return CUDA_SUCCESS;
}
