#include "libs/fft/plans.h"

#include <pthread.h>
#include <stdlib.h>

#include <libs/fft/calls.h>

#include "base/map.h"
#include "cuda/open.h"
#include "libs/operation/operation.h"

#define DRIVER_CALLS(X) X(cuMemAlloc_v2) X(cuMemFree_v2) X(cuPointerGetAttribute)

enum {
    /* Properties count from 1. They tune NVIDIA's planner, and change no result. */
    PROPERTY_THREADS = 2,
    WORK_POLICY_MINIMAL = 0,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    DRIVER_CALLS(CUDA_MEMBER)
} driver;
static struct map plans;
static int last_handle;

static void unlock(struct fft_plan **plan)
{
    pthread_mutex_unlock(&lock);
}

/* Holds the lock until the function returns. Nothing that waits for the device is done under it. */
#define LOCKED_PLAN(handle)                                                                        \
    pthread_mutex_lock(&lock);                                                                     \
    __attribute__((cleanup(unlock))) struct fft_plan *plan =                                       \
        (handle) > 0 ? map_get(&plans, handle) : NULL;                                             \
    if (!plan)                                                                                     \
    return FFT_INVALID_PLAN

static unsigned long long allocation_at(CUdeviceptr address)
{
    unsigned long long id;
    return driver.cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, address) ? 0 : id;
}

/* After a reset of the device, the address may be somebody else's. */
static void free_work(const struct fft_plan *plan)
{
    if (plan->work_id && !operation_start() && allocation_at(plan->work) == plan->work_id)
        driver.cuMemFree_v2(plan->work);
}

int cufftCreate(int *handle)
{
    static const char *const names[] = {DRIVER_CALLS(CUDA_NAME) NULL};
    if (!handle)
        return FFT_INVALID_VALUE;
    if (operation_start())
        return FFT_SETUP_FAILED;
    struct fft_plan *plan = calloc(1, sizeof *plan);
    pthread_mutex_lock(&lock);
    bool is_made = plan && last_handle < INT32_MAX &&
                   (last_handle || cuda_open(CUDA_DRIVER, names, &driver, NULL)) &&
                   !map_put(&plans, last_handle + 1, plan);
    if (is_made)
        *handle = ++last_handle;
    else
        free(plan);
    pthread_mutex_unlock(&lock);
    return is_made ? FFT_SUCCESS : FFT_ALLOC_FAILED;
}

int cufftDestroy(int handle)
{
    pthread_mutex_lock(&lock);
    struct fft_plan *plan = handle > 0 ? map_remove(&plans, handle) : NULL;
    pthread_mutex_unlock(&lock);
    if (!plan)
        return handle == FFT_NO_PLAN ? FFT_SUCCESS : FFT_INVALID_PLAN;
    free_work(plan);
    free(plan);
    return FFT_SUCCESS;
}

static enum fft_status copy_plan(int handle, struct fft_plan *copy)
{
    LOCKED_PLAN(handle);
    *copy = *plan;
    return FFT_SUCCESS;
}

bool fft_plan_get(int handle, struct fft_plan *copy)
{
    return !copy_plan(handle, copy);
}

static enum fft_status set_shape(int handle, const struct fft_plan *made)
{
    LOCKED_PLAN(handle);
    if (plan->is_made)
        return FFT_INVALID_PLAN;
    plan->is_made = true;
    plan->shape = made->shape;
    plan->work = made->work;
    plan->work_id = made->work_id;
    return FFT_SUCCESS;
}

enum fft_status fft_plan_make(int handle, const struct fft_shape *shape)
{
    struct fft_plan made;
    if (!fft_plan_get(handle, &made) || made.is_made)
        return FFT_INVALID_PLAN;
    made.shape = *shape;
    if (shape->work_size && !made.is_work_lent) {
        if (operation_start() || driver.cuMemAlloc_v2(&made.work, shape->work_size))
            return FFT_ALLOC_FAILED;
        made.work_id = allocation_at(made.work);
    }
    enum fft_status status = set_shape(handle, &made);
    if (status)
        free_work(&made);
    return status;
}

static enum fft_status replace_work(int handle, void *work, struct fft_plan *before)
{
    LOCKED_PLAN(handle);
    *before = *plan;
    plan->work = (uintptr_t)work;
    plan->work_id = 0;
    return FFT_SUCCESS;
}

int cufftSetWorkArea(int handle, void *work)
{
    struct fft_plan before;
    enum fft_status status = replace_work(handle, work, &before);
    if (!status)
        free_work(&before);
    return status;
}

int cufftSetAutoAllocation(int handle, int is_automatic)
{
    LOCKED_PLAN(handle);
    plan->is_work_lent = !is_automatic;
    return FFT_SUCCESS;
}

int cufftSetStream(int handle, CUstream stream)
{
    LOCKED_PLAN(handle);
    plan->stream = stream;
    return FFT_SUCCESS;
}

int cufftGetSize(int handle, size_t *size)
{
    LOCKED_PLAN(handle);
    if (!plan->is_made)
        return FFT_INVALID_PLAN;
    if (!size)
        return FFT_INVALID_VALUE;
    *size = plan->shape.work_size;
    return FFT_SUCCESS;
}

/* NVIDIA's library takes only this policy too. Our work areas have one size, which is the least. */
int cufftXtSetWorkAreaPolicy(int handle, int policy, size_t *size)
{
    LOCKED_PLAN(handle);
    return policy == WORK_POLICY_MINIMAL ? FFT_SUCCESS : FFT_INVALID_VALUE;
}

int cufftSetPlanPropertyInt64(int handle, int property, long long value)
{
    LOCKED_PLAN(handle);
    if (property < 1 || property > PROPERTY_THREADS)
        return FFT_NOT_SUPPORTED;
    plan->properties[property - 1] = value;
    return FFT_SUCCESS;
}

int cufftResetPlanProperty(int handle, int property)
{
    return cufftSetPlanPropertyInt64(handle, property, 0);
}

int cufftGetPlanPropertyInt64(int handle, int property, long long *value)
{
    LOCKED_PLAN(handle);
    if (property < 1 || property > PROPERTY_THREADS)
        return FFT_NOT_SUPPORTED;
    if (!value)
        return FFT_INVALID_VALUE;
    *value = plan->properties[property - 1];
    return FFT_SUCCESS;
}
