#include "remote/worker/staging.h"

#include <sys/mman.h>

#define STAGING_SIZE (16 * MIB)
/* In front of each buffer: its whole size. */
#define HEADER_SIZE 64

static struct {
    pthread_mutex_t lock;
    pthread_cond_t given;
    struct spans spans;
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
        staging.memory = memory;
        spans_give(&staging.spans, 0, STAGING_SIZE);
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
    uint64_t offset;
    size = align_up(size, HEADER_SIZE) + HEADER_SIZE;
    pthread_mutex_lock(&staging.lock);
    bool taken = spans_take(&staging.spans, size, &offset);
    pthread_mutex_unlock(&staging.lock);
    if (!taken) {
        job_pause(job);
        pthread_mutex_lock(&staging.lock);
        while (!spans_take(&staging.spans, size, &offset))
            pthread_cond_wait(&staging.given, &staging.lock);
        pthread_mutex_unlock(&staging.lock);
        job_resume(job);
    }
    wire_put64(staging.memory + offset, size);
    return staging.memory + offset + HEADER_SIZE;
}

void staging_give(void *buffer)
{
    uint8_t *start = (uint8_t *)buffer - HEADER_SIZE;
    pthread_mutex_lock(&staging.lock);
    spans_give(&staging.spans, start - staging.memory, wire_get64(start));
    pthread_cond_broadcast(&staging.given);
    pthread_mutex_unlock(&staging.lock);
}

void staging_forget_pinning(void)
{
    staging.pinned = false;
}
