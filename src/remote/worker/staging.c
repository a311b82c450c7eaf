#include "remote/worker/staging.h"

#include <sys/mman.h>

#define STAGING_SIZE (16 * MIB)
/* In front of each buffer: its heap_block. */
#define HEADER_SIZE 64

static struct {
    pthread_mutex_t lock;
    pthread_cond_t given;
    struct heap offsets;
    /* These two change under the worker's lock. */
    uint8_t *memory;
    bool pinned;
} staging = {.lock = PTHREAD_MUTEX_INITIALIZER, .given = PTHREAD_COND_INITIALIZER};

/* The memory is the worker's own, so that it outlives every context. Unpinned, it is only slower.
 */
static bool prepare(void)
{
    if (!staging.memory) {
        void *memory =
            mmap(NULL, STAGING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            return false;
        heap_init(&staging.offsets);
        if (!heap_add(&staging.offsets, 0, STAGING_SIZE, NULL)) {
            munmap(memory, STAGING_SIZE);
            return false;
        }
        staging.memory = memory;
    }
    if (!staging.pinned) {
        CUresult result =
            driver.cuMemHostRegister_v2(staging.memory, STAGING_SIZE, CU_MEMHOSTREGISTER_PORTABLE);
        staging.pinned = result != CUDA_ERROR_INVALID_CONTEXT;
    }
    return true;
}

void *staging_take(struct job *job, size_t size)
{
    if (!prepare())
        return NULL;
    size = align_up(size, HEADER_SIZE) + HEADER_SIZE;
    pthread_mutex_lock(&staging.lock);
    struct heap_block *block = heap_take(&staging.offsets, size, 1);
    pthread_mutex_unlock(&staging.lock);
    if (!block) {
        job_pause(job);
        pthread_mutex_lock(&staging.lock);
        while (!(block = heap_take(&staging.offsets, size, 1)))
            pthread_cond_wait(&staging.given, &staging.lock);
        pthread_mutex_unlock(&staging.lock);
        job_resume(job);
    }
    wire_put64(staging.memory + block->address, (uintptr_t)block);
    return staging.memory + block->address + HEADER_SIZE;
}

void staging_give(void *buffer)
{
    uint8_t *start = (uint8_t *)buffer - HEADER_SIZE;
    pthread_mutex_lock(&staging.lock);
    heap_give(&staging.offsets, (struct heap_block *)wire_get64(start));
    pthread_cond_broadcast(&staging.given);
    pthread_mutex_unlock(&staging.lock);
}

void staging_forget_pinning(void)
{
    staging.pinned = false;
}
