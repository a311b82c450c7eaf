#include "remote/worker/staging.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/futex.h"
#include "base/heap.h"
#include "remote/worker/footprint.h"

#define CHUNK_SIZE (16 * MIB)
#define CHUNKS_MOST 256
/* What a stream that moves may hold. */
#define SHARE (14 * MIB)
/*
 * One that takes nothing for this long may be waiting for a request that is queued behind its copy.
 * It then gets as much as a local driver keeps, and the client is told to queue no more.
 */
#define STUCK_AFTER_NS (50 * NS_PER_MS)
#define SHARE_STUCK (64 * MIB)
#define HEADER_SIZE 64

/* What one stream holds. */
struct account {
    uint64_t stream, size;
    /* Its buffers, and the jobs that wait for one. */
    size_t references;
    uint64_t moved_ns;
    bool is_stuck;
    struct buffer *shared;
};

struct buffer {
    struct heap_block *block;
    struct account *account;
    size_t references;
};

static struct {
    pthread_mutex_t lock;
    _Atomic uint32_t gifts;
    size_t waiters;
    struct heap heap;
    struct map accounts;
    size_t stuck_count;
    /* Keeps the notices in the order of what they tell. */
    pthread_mutex_t telling;
    bool has_told_stuck;
    /* These change under the worker's lock. */
    void *chunks[CHUNKS_MOST];
    size_t chunk_count, pinned_count;
} staging = {.lock = PTHREAD_MUTEX_INITIALIZER, .telling = PTHREAD_MUTEX_INITIALIZER};

/* The memory is the worker's own, so that it outlives every context. */
static bool add_chunk(void)
{
    if (!staging.chunk_count)
        heap_init(&staging.heap);
    else if (staging.chunk_count == CHUNKS_MOST || !footprint_reserve(CHUNK_SIZE))
        return false;
    void *chunk =
        mmap(NULL, CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED)
        return false;
    pthread_mutex_lock(&staging.lock);
    bool added = heap_add(&staging.heap, (uint64_t)chunk, CHUNK_SIZE, chunk);
    pthread_mutex_unlock(&staging.lock);
    if (added)
        staging.chunks[staging.chunk_count++] = chunk;
    else
        munmap(chunk, CHUNK_SIZE);
    return added;
}

static void pin_chunks(void)
{
    while (staging.pinned_count < staging.chunk_count &&
           driver.cuMemHostRegister_v2(staging.chunks[staging.pinned_count], CHUNK_SIZE,
                                       CU_MEMHOSTREGISTER_PORTABLE) != CUDA_ERROR_INVALID_CONTEXT)
        staging.pinned_count++;
}

static void tell_client(void)
{
    pthread_mutex_lock(&staging.telling);
    pthread_mutex_lock(&staging.lock);
    uint32_t is_stuck = staging.stuck_count != 0;
    pthread_mutex_unlock(&staging.lock);
    if (is_stuck != staging.has_told_stuck)
        service_notify(worker.service, NOTICE_STUCK, &is_stuck, sizeof is_stuck);
    staging.has_told_stuck = is_stuck;
    pthread_mutex_unlock(&staging.telling);
}

/* Locks, unless memory is short. The legacy stream goes by its context's handle. */
static struct account *open_account(const struct job *job)
{
    const struct object *stream = job_named(job, KIND_STREAM);
    uint64_t id = stream ? stream->id : job->context;
    pthread_mutex_lock(&staging.lock);
    struct account *account = map_get(&staging.accounts, id);
    if (!account && (account = calloc(1, sizeof *account))) {
        account->stream = id;
        if (map_put(&staging.accounts, id, account)) {
            free(account);
            account = NULL;
        }
    }
    if (account)
        account->references++;
    else
        pthread_mutex_unlock(&staging.lock);
    return account;
}

/* Unlocks. */
static void close_account(struct account *account)
{
    bool is_freed = account->is_stuck && account->size <= SHARE / 2;
    account->is_stuck &= !is_freed;
    staging.stuck_count -= is_freed;
    if (!--account->references)
        free(map_remove(&staging.accounts, account->stream));
    pthread_mutex_unlock(&staging.lock);
    if (is_freed)
        tell_client();
}

/* Lets go of both locks until a buffer is given back, or for a while. */
static void wait_for_gift(struct job *job)
{
    uint32_t gifts = staging.gifts;
    staging.waiters++;
    pthread_mutex_unlock(&staging.lock);
    job_pause(job);
    futex_wait(&staging.gifts, gifts, clock_now_ns() + STUCK_AFTER_NS);
    job_resume(job);
    pthread_mutex_lock(&staging.lock);
    staging.waiters--;
}

/* A request that was queued before the client heard must not wait, or all behind it would. */
static void wait_for_share(struct job *job, struct account *account)
{
    uint64_t most = SHARE_STUCK + (job->request->wants_answer ? 0 : WIRE_WINDOW);
    if (account->size < SHARE)
        return;
    for (uint64_t since = clock_now_ns(); account->size >= (account->is_stuck ? most : SHARE);) {
        wait_for_gift(job);
        if (!account->is_stuck && account->size >= SHARE &&
            clock_now_ns() - max_u64(since, account->moved_ns) >= STUCK_AFTER_NS) {
            account->is_stuck = true;
            staging.stuck_count++;
            pthread_mutex_unlock(&staging.lock);
            tell_client();
            pthread_mutex_lock(&staging.lock);
        }
    }
}

/* Where the tenant has no room for more, it waits for what is there. */
static struct buffer *new_buffer(struct job *job, struct account *account, size_t size)
{
    struct heap_block *block = NULL;
    size = align_up(size, HEADER_SIZE) + HEADER_SIZE;
    while (!staging.chunk_count || !(block = heap_take(&staging.heap, size, 1))) {
        pthread_mutex_unlock(&staging.lock);
        bool has_grown = add_chunk();
        pthread_mutex_lock(&staging.lock);
        if (!staging.chunk_count)
            return NULL;
        if (!has_grown)
            wait_for_gift(job);
    }
    struct buffer *buffer = (struct buffer *)block->address;
    *buffer = (struct buffer){block, account, 0};
    account->size += block->size;
    account->references++;
    return buffer;
}

static void *hand_out(struct account *account, struct buffer *buffer)
{
    if (buffer)
        buffer->references++;
    close_account(account);
    pin_chunks();
    return buffer ? (uint8_t *)buffer + HEADER_SIZE : NULL;
}

void *staging_take(struct job *job, size_t size)
{
    struct account *account = open_account(job);
    if (!account)
        return NULL;
    wait_for_share(job, account);
    return hand_out(account, new_buffer(job, account, size));
}

void *staging_share(struct job *job, size_t size)
{
    struct account *account = open_account(job);
    if (!account)
        return NULL;
    struct buffer *buffer = account->shared;
    if (!buffer || buffer->block->size < HEADER_SIZE + size)
        buffer = account->shared = new_buffer(job, account, min_u64(2 * size, TRANSFER_PIECE));
    return hand_out(account, buffer);
}

void staging_give(void *bytes)
{
    struct buffer *buffer = (struct buffer *)((uint8_t *)bytes - HEADER_SIZE);
    pthread_mutex_lock(&staging.lock);
    if (--buffer->references) {
        pthread_mutex_unlock(&staging.lock);
        return;
    }
    struct account *account = buffer->account;
    if (account->shared == buffer)
        account->shared = NULL;
    account->size -= buffer->block->size;
    heap_give(&staging.heap, buffer->block);
    staging.gifts++;
    if (staging.waiters) {
        account->moved_ns = clock_now_ns();
        futex_wake_all(&staging.gifts);
    }
    close_account(account);
}

void staging_forget_pinning(void)
{
    staging.pinned_count = 0;
}
