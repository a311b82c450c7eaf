/* Tensor maps. Only the server's driver knows their format, and it is asked once for each. */
#include "remote/client/call.h"

#define MAP_ALIGNMENT 64

static bool is_aligned(const void *map)
{
    return map && (uintptr_t)map % MAP_ALIGNMENT == 0;
}

static bool take(void *to, const void *from, size_t count, size_t item_size)
{
    if (count && from)
        memcpy(to, from, count * item_size);
    return !count || from;
}

/* Completes `shape` with the lists that every form has. */
static CUresult encode(void *map, struct tensor_shape *shape, const void *address,
                       const cuuint64_t *sizes, const cuuint64_t *strides,
                       const cuuint32_t *element_strides)
{
    size_t rank = shape->rank;
    CLIENT_REQUIRE(is_aligned(map) && rank && rank <= TENSOR_RANK_MAX &&
                   take(shape->sizes, sizes, rank, sizeof *sizes) &&
                   take(shape->strides, strides, rank - 1, sizeof *strides) &&
                   take(shape->element_strides, element_strides, rank, sizeof *element_strides));
    return send_remote_encode_tensor_map(NULL, shape, address != NULL, (CUdeviceptr)address, map);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *tensorMap, CUtensorMapDataType tensorDataType,
                                cuuint32_t tensorRank, void *globalAddress,
                                const cuuint64_t *globalDim, const cuuint64_t *globalStrides,
                                const cuuint32_t *boxDim, const cuuint32_t *elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion l2Promotion, CUtensorMapFloatOOBfill oobFill)
{
    struct tensor_shape shape = {
        TENSOR_TILED,       tensorDataType,           tensorRank,     .interleave = interleave,
        .swizzle = swizzle, .promotion = l2Promotion, .fill = oobFill};
    CLIENT_REQUIRE(tensorRank <= TENSOR_RANK_MAX &&
                   take(shape.box, boxDim, tensorRank, sizeof *boxDim));
    return encode(tensorMap, &shape, globalAddress, globalDim, globalStrides, elementStrides);
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *tensorMap, CUtensorMapDataType tensorDataType,
                                 cuuint32_t tensorRank, void *globalAddress,
                                 const cuuint64_t *globalDim, const cuuint64_t *globalStrides,
                                 const int *pixelBoxLowerCorner, const int *pixelBoxUpperCorner,
                                 cuuint32_t channelsPerPixel, cuuint32_t pixelsPerColumn,
                                 const cuuint32_t *elementStrides, CUtensorMapInterleave interleave,
                                 CUtensorMapSwizzle swizzle, CUtensorMapL2promotion l2Promotion,
                                 CUtensorMapFloatOOBfill oobFill)
{
    struct tensor_shape shape = {TENSOR_IM2COL,
                                 tensorDataType,
                                 tensorRank,
                                 .channels = channelsPerPixel,
                                 .pixels = pixelsPerColumn,
                                 .interleave = interleave,
                                 .swizzle = swizzle,
                                 .promotion = l2Promotion,
                                 .fill = oobFill};
    /* A corner has no place among the images or the channels. */
    CLIENT_REQUIRE(tensorRank > 2 && tensorRank <= TENSOR_RANK_MAX &&
                   take(shape.lower_corner, pixelBoxLowerCorner, tensorRank - 2, sizeof(int)) &&
                   take(shape.upper_corner, pixelBoxUpperCorner, tensorRank - 2, sizeof(int)));
    return encode(tensorMap, &shape, globalAddress, globalDim, globalStrides, elementStrides);
}

CUresult cuTensorMapEncodeIm2colWide(
    CUtensorMap *tensorMap, CUtensorMapDataType tensorDataType, cuuint32_t tensorRank,
    void *globalAddress, const cuuint64_t *globalDim, const cuuint64_t *globalStrides,
    int pixelBoxLowerCornerWidth, int pixelBoxUpperCornerWidth, cuuint32_t channelsPerPixel,
    cuuint32_t pixelsPerColumn, const cuuint32_t *elementStrides, CUtensorMapInterleave interleave,
    CUtensorMapIm2ColWideMode mode, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion l2Promotion,
    CUtensorMapFloatOOBfill oobFill)
{
    struct tensor_shape shape = {TENSOR_IM2COL_WIDE,
                                 tensorDataType,
                                 tensorRank,
                                 .lower_corner = {pixelBoxLowerCornerWidth},
                                 .upper_corner = {pixelBoxUpperCornerWidth},
                                 .channels = channelsPerPixel,
                                 .pixels = pixelsPerColumn,
                                 .interleave = interleave,
                                 .wide_mode = mode,
                                 .swizzle = swizzle,
                                 .promotion = l2Promotion,
                                 .fill = oobFill};
    return encode(tensorMap, &shape, globalAddress, globalDim, globalStrides, elementStrides);
}

CUresult cuTensorMapReplaceAddress(CUtensorMap *tensorMap, void *globalAddress)
{
    CLIENT_REQUIRE(is_aligned(tensorMap));
    return send_remote_move_tensor_map(NULL, (void *)tensorMap, globalAddress != NULL,
                                       (CUdeviceptr)globalAddress);
}
