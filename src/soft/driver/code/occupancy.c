/* How many blocks fit a multiprocessor. Registers never limit that here. */
#include "soft/driver/code/module.h"
#include "soft/driver/core/attributes.h"

static uint64_t fixed_shared_bytes(const struct function *function)
{
    return function->resources.shared_bytes + DEVICE_LIMIT(RESERVED_SHARED_MEMORY_PER_BLOCK);
}

unsigned function_occupancy(const struct function *function, unsigned threads, uint64_t shared)
{
    const struct chip *chip = driver.hardware.chip;
    if (threads > exec_kernel_signature(function->code)->max_threads ||
        shared > function_dynamic_shared_max(function))
        return 0;
    uint64_t by_threads = chip->threads / align_up(threads, EXEC_WARP_SIZE);
    uint64_t block_shared = align_up(fixed_shared_bytes(function) + shared, EXEC_SHARED_UNIT);
    uint64_t by_shared = chip->shared_kib * KIB / max_u64(block_shared, 1);
    return min_u64(chip->blocks, min_u64(by_threads, by_shared));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, CUfunction func,
                                                              int blockSize, size_t dynamicSMemSize,
                                                              unsigned int flags)
{
    DRIVER_CALL();
    struct function *function;
    REQUIRE(numBlocks && blockSize > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    TRY(function_find(func, NULL, &function));
    *numBlocks = function_occupancy(function, blockSize, dynamicSMemSize);
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize)
{
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(numBlocks, func, blockSize,
                                                                dynamicSMemSize, 0);
}

/* It calls the program back, so it works through entry points and never holds the lock itself. */
CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *minGridSize, int *blockSize,
                                                   CUfunction func,
                                                   CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                                   size_t dynamicSMemSize, int blockSizeLimit,
                                                   unsigned int flags)
{
    int limit, most_threads = 0;
    REQUIRE_READY();
    REQUIRE(minGridSize && blockSize && blockSizeLimit >= 0);
    TRY(cuFuncGetAttribute(&limit, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, func));
    if (blockSizeLimit && blockSizeLimit < limit)
        limit = blockSizeLimit;
    *minGridSize = *blockSize = 0;
    for (int size = limit; size > 0; size = align_up(size, EXEC_WARP_SIZE) - EXEC_WARP_SIZE) {
        int blocks;
        size_t shared =
            blockSizeToDynamicSMemSize ? blockSizeToDynamicSMemSize(size) : dynamicSMemSize;
        TRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, func, size, shared,
                                                                 flags));
        if (blocks * size > most_threads) {
            most_threads = blocks * size;
            *blockSize = size;
            *minGridSize = blocks * HARDWARE_MULTIPROCESSORS;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialBlockSize(int *minGridSize, int *blockSize, CUfunction func,
                                          CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                          size_t dynamicSMemSize, int blockSizeLimit)
{
    return cuOccupancyMaxPotentialBlockSizeWithFlags(minGridSize, blockSize, func,
                                                     blockSizeToDynamicSMemSize, dynamicSMemSize,
                                                     blockSizeLimit, 0);
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *dynamicSmemSize, CUfunction func,
                                                 int numBlocks, int blockSize)
{
    DRIVER_CALL();
    struct function *function;
    REQUIRE(dynamicSmemSize && numBlocks > 0 && blockSize > 0);
    TRY(function_find(func, NULL, &function));
    REQUIRE((unsigned)numBlocks <= function_occupancy(function, blockSize, 0));
    uint64_t each =
        driver.hardware.chip->shared_kib * KIB / numBlocks / EXEC_SHARED_UNIT * EXEC_SHARED_UNIT;
    *dynamicSmemSize =
        min_u64(each - fixed_shared_bytes(function), function_dynamic_shared_max(function));
    return CUDA_SUCCESS;
}
