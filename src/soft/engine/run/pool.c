#include "soft/engine/run/pool.h"

#include <sched.h>
#include <stdlib.h>

#include "base/thread.h"
#include "soft/engine/run/runner.h"

#define MAX_THREADS 1024

struct job {
    struct list link;
    struct run *run;
    unsigned helpers;
};

struct exec_pool {
    pthread_mutex_t lock;
    pthread_cond_t work, left;
    struct list jobs;  /* those with blocks to hand out */
    struct list spare; /* the memory of blocks, for callers */
    unsigned size, started;
    bool closing;
    pthread_t threads[];
};

static unsigned usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

struct exec_pool *exec_pool_create(unsigned threads)
{
    threads = min_u64(threads ? threads : usable_cores(), MAX_THREADS);
    struct exec_pool *pool = calloc(1, sizeof *pool + threads * sizeof *pool->threads);
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work, NULL);
    pthread_cond_init(&pool->left, NULL);
    list_init(&pool->jobs);
    list_init(&pool->spare);
    pool->size = threads;
    return pool;
}

void exec_pool_destroy(struct exec_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    list_for_each (block, &pool->spare, struct block, link)
        block_destroy(block);
    pthread_cond_destroy(&pool->work);
    pthread_cond_destroy(&pool->left);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

unsigned exec_pool_threads(const struct exec_pool *pool)
{
    return pool->size;
}

static struct job *least_helped(struct exec_pool *pool)
{
    struct job *best = NULL;
    list_for_each (job, &pool->jobs, struct job, link)
        if (!best || job->helpers < best->helpers)
            best = job;
    return best;
}

static void *help(void *argument)
{
    struct exec_pool *pool = argument;
    struct block *kept = NULL;
    pthread_setname_np(pthread_self(), "kerf-engine");
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct job *job = least_helped(pool);
        if (!job) {
            pthread_cond_wait(&pool->work, &pool->lock);
            continue;
        }
        job->helpers++;
        pthread_mutex_unlock(&pool->lock);
        kept = runner_work(job->run, kept);
        pthread_mutex_lock(&pool->lock);
        list_remove(&job->link);
        if (--job->helpers == 0)
            pthread_cond_broadcast(&pool->left);
    }
    pthread_mutex_unlock(&pool->lock);
    if (kept)
        block_destroy(kept);
    return NULL;
}

/* A thread that cannot be started is done without. */
static void call_helpers(struct exec_pool *pool, unsigned wanted)
{
    for (unsigned i = 0; i < wanted && i < pool->started; i++)
        pthread_cond_signal(&pool->work);
    while (pool->started < wanted &&
           !thread_start(&pool->threads[pool->started], "kerf-kernels", help, pool))
        pool->started++;
}

void pool_run(struct exec_pool *pool, struct run *run)
{
    struct job job = {.run = run};
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->jobs, &job.link);
    if (run->block_count == 1)
        list_remove(&job.link);
    call_helpers(pool, min_u64(pool->size, run->block_count) - 1);
    struct block *kept = list_member(&pool->spare, pool->spare.prev, offsetof(struct block, link));
    if (kept)
        list_remove(&kept->link);
    pthread_mutex_unlock(&pool->lock);

    kept = runner_work(run, kept);

    pthread_mutex_lock(&pool->lock);
    list_remove(&job.link);
    if (kept)
        list_append(&pool->spare, &kept->link);
    while (job.helpers)
        pthread_cond_wait(&pool->left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
