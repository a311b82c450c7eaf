#include "libs/nccl/staging.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/saturate.h"
#include "libs/nccl/driver.h"

#define ALIGNMENT 64
#define BLOCK_MIN (256 * KIB)

static uint64_t room_of(const struct staging *staging)
{
    return staging->count ? staging->blocks[staging->count - 1].size : 0;
}

/* Each block is half as large again as the last, so together they are at most three times that. */
static CUresult reserve(struct staging *staging, uint64_t size)
{
    uint64_t largest = room_of(staging);
    if (size <= largest)
        return CUDA_SUCCESS;
    if (ARRAY_RESERVE(staging->blocks, staging->capacity, staging->count + 1))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct block block = {.size = max_u64(size, max_u64(largest + largest / 2, BLOCK_MIN))};
    CUresult status = driver.cuMemAllocHost_v2((void **)&block.start, block.size);
    if (!status)
        staging->blocks[staging->count++] = block;
    return status;
}

static uint64_t size_of(const struct task *tasks, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        for (int which = 0; which < STAGED_COUNT; which++)
            size = size_add(size, size_round_up(tasks[i].buffers[which].size, ALIGNMENT));
    return size;
}

bool staging_fits(const struct staging *staging, const struct task *tasks, size_t count)
{
    return size_of(tasks, count) <= room_of(staging);
}

CUresult staging_place(struct staging *staging, struct task *tasks, size_t count)
{
    CUresult status = reserve(staging, size_of(tasks, count));
    if (status)
        return status;
    char *next = staging->blocks[staging->count - 1].start;
    for (size_t i = 0; i < count; i++) {
        for (int which = 0; which < STAGED_COUNT; which++) {
            tasks[i].buffers[which].host = next;
            next += align_up(tasks[i].buffers[which].size, ALIGNMENT);
        }
    }
    return CUDA_SUCCESS;
}

void staging_free(struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++)
        driver.cuMemFreeHost(staging->blocks[i].start);
    free(staging->blocks);
    *staging = (struct staging){0};
}
