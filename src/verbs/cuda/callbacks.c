/*
 * A kernel may spin on a queue until the proxy has served it, so nothing here may wait for a
 * kernel:
 * - all work goes to a stream of our own, which does not synchronise with the default stream;
 * - memory is stream-ordered, since cuMemFree waits for the whole device;
 * - fills are copies, since a memset is a kernel, which may find no free multiprocessor;
 * - copies pass through pinned memory, since pageable copies share the driver's own buffers;
 * - doorbells stay registered until the last close, since unregistering waits for the device.
 */
#include <kerf/verbs_cuda.h>

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/diag.h"
#include "base/map.h"
#include "verbs/cuda/driver.h"

#define STAGING_SIZE (64 * KIB)

struct doorbell {
    CUdeviceptr address;
    uint64_t size;
    unsigned maps;
};

/* The callbacks take no context, so this must be global. */
static struct {
    pthread_mutex_t lock; /* covers the counts, and the use of `staging` */
    unsigned opens;
    size_t lent; /* allocations and mappings that have not come back */
    struct cuda_driver cu;
    CUcontext context;
    CUstream stream;
    void *staging;
    /* A lock apart: if the driver waits while it registers one, the proxy's copies must go on. */
    pthread_mutex_t doorbells_lock;
    struct map doorbells; /* by host address */
} state = {.lock = PTHREAD_MUTEX_INITIALIZER, .doorbells_lock = PTHREAD_MUTEX_INITIALIZER};

/* Makes our context current, and lets our calls pass while another thread captures a graph. */
static bool enter(CUstreamCaptureMode *mode)
{
    *mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (!state.context || state.cu.cuCtxPushCurrent_v2(state.context) != CUDA_SUCCESS)
        return false;
    state.cu.cuThreadExchangeStreamCaptureMode(mode);
    return true;
}

static void leave(CUstreamCaptureMode mode)
{
    CUcontext ours;
    state.cu.cuThreadExchangeStreamCaptureMode(&mode);
    state.cu.cuCtxPopCurrent_v2(&ours);
}

static bool finished(CUresult queued)
{
    return queued == CUDA_SUCCESS && state.cu.cuStreamSynchronize(state.stream) == CUDA_SUCCESS;
}

static void count_lent(int change)
{
    pthread_mutex_lock(&state.lock);
    state.lent += change;
    pthread_mutex_unlock(&state.lock);
}

static void *cuda_alloc(size_t size)
{
    CUstreamCaptureMode mode;
    CUdeviceptr memory = 0;
    if (!enter(&mode))
        return NULL;
    bool done = finished(state.cu.cuMemAllocAsync(&memory, size, state.stream)) && memory;
    leave(mode);
    count_lent(done);
    return done ? (void *)memory : NULL;
}

static void cuda_free(void *memory)
{
    CUstreamCaptureMode mode;
    if (memory && enter(&mode)) {
        state.cu.cuMemFreeAsync((CUdeviceptr)memory, state.stream);
        leave(mode);
    }
    count_lent(memory ? -1 : 0);
}

static bool transfer(void *to, const void *from, size_t size)
{
    return finished(state.cu.cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, size, state.stream));
}

/* A NULL `from` fills with `value`. */
static int copy_in_pieces(char *to, const char *from, int value, size_t size, uint32_t direction)
{
    CUstreamCaptureMode mode;
    if (!enter(&mode))
        return -ENODEV;
    bool done = true;
    pthread_mutex_lock(&state.lock);
    for (size_t at = 0; done && at < size; at += STAGING_SIZE) {
        size_t piece = min_u64(size - at, STAGING_SIZE);
        if (!from)
            memset(state.staging, value, piece);
        else if (direction == MEMCPY_DIR_HOST_TO_DEVICE)
            memcpy(state.staging, from + at, piece);
        else
            done = transfer(state.staging, from + at, piece);

        if (done && direction == MEMCPY_DIR_DEVICE_TO_HOST)
            memcpy(to + at, state.staging, piece);
        else if (done)
            done = transfer(to + at, state.staging, piece);
    }
    pthread_mutex_unlock(&state.lock);
    leave(mode);
    return done ? 0 : -EIO;
}

static void cuda_memset(void *to, int value, size_t count)
{
    copy_in_pieces(to, NULL, value, count, MEMCPY_DIR_HOST_TO_DEVICE);
}

static int cuda_memcpy(void *to, size_t room, void *from, size_t size, uint32_t direction)
{
    if (!to || !from || size > room || direction > MEMCPY_DIR_DEVICE_TO_DEVICE)
        return -EINVAL;
    if (direction != MEMCPY_DIR_HOST_TO_HOST)
        return copy_in_pieces(to, from, 0, size, direction);
    memmove(to, from, size);
    return 0;
}

static struct doorbell *register_doorbell(const struct doorbell_map_desc *description)
{
    CUstreamCaptureMode mode;
    void *host = (void *)description->hva;
    struct doorbell *doorbell = calloc(1, sizeof *doorbell);
    if (doorbell && enter(&mode)) {
        doorbell->size = description->size;
        if (!state.cu.cuMemHostRegister_v2(host, doorbell->size, CU_MEMHOSTREGISTER_DEVICEMAP) &&
            (state.cu.cuMemHostGetDevicePointer_v2(&doorbell->address, host, 0) ||
             map_put(&state.doorbells, description->hva, doorbell))) {
            state.cu.cuMemHostUnregister(host);
            doorbell->address = 0;
        }
        leave(mode);
    }
    if (doorbell && doorbell->address)
        return doorbell;
    free(doorbell);
    return NULL;
}

static void *cuda_db_mmap(struct doorbell_map_desc *description)
{
    if (!description || description->type != DB_MAP_MODE_HOST_VA) {
        errno = description && description->type == DB_MAP_MODE_UB_RES ? EOPNOTSUPP : EINVAL;
        return NULL;
    }
    pthread_mutex_lock(&state.doorbells_lock);
    struct doorbell *doorbell = map_get(&state.doorbells, description->hva);
    if (!doorbell)
        doorbell = register_doorbell(description);
    bool mapped = doorbell && description->size <= doorbell->size;
    if (mapped)
        doorbell->maps++;
    pthread_mutex_unlock(&state.doorbells_lock);
    count_lent(mapped);
    if (!mapped)
        errno = EIO;
    return mapped ? (void *)doorbell->address : NULL;
}

static int cuda_db_unmap(void *address, struct doorbell_map_desc *description)
{
    pthread_mutex_lock(&state.doorbells_lock);
    struct doorbell *doorbell = description ? map_get(&state.doorbells, description->hva) : NULL;
    bool mapped = doorbell && doorbell->maps && doorbell->address == (CUdeviceptr)address;
    if (mapped)
        doorbell->maps--;
    pthread_mutex_unlock(&state.doorbells_lock);
    count_lent(-mapped);
    return mapped ? 0 : -EINVAL;
}

static bool open_driver(void)
{
    static const char *const names[] = {CUDA_CALLS(CUDA_NAME) NULL};
    if (cuda_open(CUDA_DRIVER, names, &state.cu, NULL))
        return true;
    diag("kerf_verbs_cuda_open needs a driver for CUDA 11.2 or later: %s", dlerror());
    return false;
}

static int start(void)
{
    CUcontext context = NULL;
    if (!state.opens && !open_driver())
        return -ENODEV;
    if (state.cu.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context) {
        diag("kerf_verbs_cuda_open needs a current CUDA context; call cudaSetDevice first");
        return -ENODEV;
    }
    if (state.opens)
        return context == state.context ? 0 : -EBUSY;

    if (state.cu.cuStreamCreate(&state.stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        return -ENOMEM;
    if (state.cu.cuMemAllocHost_v2(&state.staging, STAGING_SIZE) != CUDA_SUCCESS) {
        state.cu.cuStreamDestroy_v2(state.stream);
        return -ENOMEM;
    }
    state.context = context;
    return 0;
}

static void stop(void)
{
    CUstreamCaptureMode mode;
    bool alive = enter(&mode);
    map_for_each (slot, &state.doorbells) {
        if (alive)
            state.cu.cuMemHostUnregister((void *)slot->key);
        free(slot->value);
    }
    map_clear(&state.doorbells);
    if (alive) {
        state.cu.cuMemFreeHost(state.staging);
        state.cu.cuStreamDestroy_v2(state.stream);
        leave(mode);
    }
    state.context = NULL;
}

struct ibv_extend_ops *kerf_verbs_cuda_open(void)
{
    static struct ibv_extend_ops callbacks = {cuda_alloc,  cuda_free,    cuda_memset,
                                              cuda_memcpy, cuda_db_mmap, cuda_db_unmap};
    pthread_mutex_lock(&state.lock);
    int error = start();
    state.opens += !error;
    pthread_mutex_unlock(&state.lock);
    if (error)
        errno = -error;
    return error ? NULL : &callbacks;
}

int kerf_verbs_cuda_close(void)
{
    pthread_mutex_lock(&state.lock);
    int error = !state.opens ? -EINVAL : state.opens == 1 && state.lent ? -EBUSY : 0;
    if (!error && --state.opens == 0)
        stop();
    pthread_mutex_unlock(&state.lock);
    return error;
}
