#include "soft/driver/code/native.h"

#include "libs/blas/device/execute.h"
#include "soft/driver/core/extension.h"
#include "soft/engine/exec.h"

struct call {
    const struct exec_space *space;
    void *ticket;
};

/*
 * Whatever a kernel could touch. It stays mapped for the host: the arena always does, and freeing
 * host memory waits for this launch.
 */
static bool allows(void *argument, uint64_t address, uint64_t size, bool writing)
{
    const struct call *call = argument;
    return exec_space_allows(call->space, address, size, writing ? EXEC_WRITE : EXEC_READ);
}

static void written(void *argument, uint64_t address, uint64_t size)
{
    observer_transfer(((struct call *)argument)->ticket, address, 0, size);
}

CUresult native_blas(const void *arguments, const struct context *context, void *ticket)
{
    struct call call = {context->space, ticket};
    driver_unlock();
    CUresult result = blas_execute(
        arguments, &(struct blas_memory){allows, queue_observer ? written : NULL, &call});
    driver_lock();
    return result;
}
