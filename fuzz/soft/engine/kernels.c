/* Loads any text as a module and runs its kernels briefly. Nothing may harm the host. */
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/futex.h"
#include "cuda/ptx/ptx.h"
#include "soft/engine/texture.h"

#define DATA_BYTES (4 * EXEC_PAGE_SIZE)
#define SEGMENT_BYTES (2 * EXEC_PAGE_SIZE)
#define PATIENCE_NS (20 * NS_PER_MS)

/* For a test that wants to know how far its inputs get. */
unsigned fuzz_kernels_finished;

struct watchdog {
    atomic_uint done;
    atomic_bool abort;
};

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    uint64_t deadline = clock_now_ns() + PATIENCE_NS;
    while (!watchdog->done && clock_now_ns() < deadline)
        futex_wait(&watchdog->done, false, deadline);
    watchdog->abort = true;
    return NULL;
}

static void run(struct exec_kernel *kernel, struct exec_space *space, uint64_t data)
{
    static uint64_t params[PTX_MAX_PARAM_BYTES / sizeof(uint64_t) + 1];
    static struct exec_pool *pool;
    pool = pool ? pool : exec_pool_create(1);
    for (size_t i = 0; i < 8; i++)
        params[i] = data;
    struct watchdog watchdog = {0};
    struct exec_launch launch = {
        kernel, space, {2, 1, 1}, {32, 2, 1}, 256, params, .abort = &watchdog.abort};
    struct exec_fault fault;
    pthread_t thread;
    if (!pool || pthread_create(&thread, NULL, watch, &watchdog))
        abort();
    enum exec_status status = exec_run(pool, &launch, &fault);
    fuzz_kernels_finished += status == EXEC_OK || status == EXEC_ABORTED;
    watchdog.done = true;
    futex_wake_all(&watchdog.done);
    pthread_join(thread, NULL);
}

/* It comes from malloc, so that a sanitizer sees any access beyond it. */
static uint64_t allocate(struct exec_space *space, size_t size)
{
    void *memory = aligned_alloc(EXEC_PAGE_SIZE, size);
    if (!memory || exec_space_map(space, (uintptr_t)memory, size, EXEC_READ | EXEC_WRITE))
        abort();
    return (uintptr_t)memset(memory, 0, size);
}

static void run_all(struct exec_module *module)
{
    struct exec_space *space = exec_space_create();
    if (!space)
        abort();
    uint64_t segments[] = {allocate(space, SEGMENT_BYTES), allocate(space, SEGMENT_BYTES)};
    uint64_t data = allocate(space, DATA_BYTES), handle;
    struct exec_texture texture = {EXEC_TEXEL_FLOAT,
                                   2,
                                   4,
                                   {{data, 64, 512, {8, 8, 6}}, {data, 32, 128, {4, 4, 6}}},
                                   2,
                                   .normalized_coordinates = true,
                                   .linear_filter = true,
                                   .linear_level_filter = true,
                                   .max_level = 1};
    struct exec_error error;
    if (!exec_texture_create(space, &texture, &handle) &&
        !exec_module_place(module, segments, &error))
        for (size_t i = 0; i < exec_module_kernel_count(module); i++)
            if (!exec_kernel_prepare(exec_module_kernel(module, i), NULL, &error))
                run(exec_module_kernel(module, i), space, data);
    exec_space_destroy(space);
    free((void *)segments[0]);
    free((void *)segments[1]);
    free((void *)data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct exec_module *module;
    struct exec_error error;
    if (exec_module_load(&(struct exec_source){(const char *)data, size}, 1, &module, &error))
        return 0;
    if (exec_module_segment_size(module, EXEC_SEGMENT_DEVICE) <= SEGMENT_BYTES &&
        exec_module_segment_size(module, EXEC_SEGMENT_MANAGED) <= SEGMENT_BYTES)
        run_all(module);
    exec_module_free(module);
    return 0;
}
