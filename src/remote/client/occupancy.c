/* The search for the best size of a block, and questions about clusters. */
#include "remote/client/call.h"
#include "remote/client/launch.h"

/* The function that gives the shared memory is the program's, so the search runs here. */
static CUresult search_block_size(int *grid, int *block, CUfunction function,
                                  CUoccupancyB2DSize shared_of, int limit, unsigned flags)
{
    CUdevice device;
    int most = 0, warp = 0, processors = 0, best = 0;
    CUresult result = cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    if (result || (result = cuCtxGetDevice(&device)))
        return result;
    cuDeviceGetAttribute(&warp, CU_DEVICE_ATTRIBUTE_WARP_SIZE, device);
    cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    *grid = *block = 0;
    for (int size = limit && limit < most ? limit : most; !result && size > 0 && warp > 0;
         size = (size - 1) / warp * warp) {
        int blocks = 0;
        result = cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, function, size,
                                                                      shared_of(size), flags);
        if (blocks * size > best) {
            best = blocks * size;
            *grid = blocks * processors;
            *block = size;
        }
    }
    return result;
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *minGridSize, int *blockSize,
                                                   CUfunction func,
                                                   CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                                   size_t dynamicSMemSize, int blockSizeLimit,
                                                   unsigned int flags)
{
    CLIENT_REQUIRE(minGridSize && blockSize && blockSizeLimit >= 0);
    if (blockSizeToDynamicSMemSize)
        return search_block_size(minGridSize, blockSize, func, blockSizeToDynamicSMemSize,
                                 blockSizeLimit, flags);
    return send_remote_best_block_size(NULL, func, dynamicSMemSize, blockSizeLimit, flags,
                                       minGridSize, blockSize);
}

CUresult cuOccupancyMaxPotentialBlockSize(int *minGridSize, int *blockSize, CUfunction func,
                                          CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                          size_t dynamicSMemSize, int blockSizeLimit)
{
    return cuOccupancyMaxPotentialBlockSizeWithFlags(minGridSize, blockSize, func,
                                                     blockSizeToDynamicSMemSize, dynamicSMemSize,
                                                     blockSizeLimit, CU_OCCUPANCY_DEFAULT);
}

static CUresult ask_about_clusters(int *answer, bool wants_size, CUfunction function,
                                   const CUlaunchConfig *config)
{
    CLIENT_REQUIRE(config);
    struct geometry geometry = launch_geometry(config);
    return send_remote_cluster_occupancy(NULL, function, config->hStream, &geometry, wants_size,
                                         config->numAttrs, config->attrs, answer);
}

CUresult cuOccupancyMaxActiveClusters(int *numClusters, CUfunction func,
                                      const CUlaunchConfig *config)
{
    return ask_about_clusters(numClusters, false, func, config);
}

CUresult cuOccupancyMaxPotentialClusterSize(int *clusterSize, CUfunction func,
                                            const CUlaunchConfig *config)
{
    return ask_about_clusters(clusterSize, true, func, config);
}
