/* The calls that need no library behind them, on any device: statuses' names, and copies. */
#include <libs/blas/calls.h>
#include <pthread.h>

#include "cuda/caller.h"
#include "cuda/open.h"

#define DRIVER_CALLS(X) X(cuMemcpy2DAsync_v2) X(cuStreamSynchronize)

static const char *text_of(int status, bool in_words)
{
    static const char *const texts[][2] = {
        [BLAS_SUCCESS] = {"CUBLAS_STATUS_SUCCESS", "success"},
        [BLAS_NOT_INITIALIZED] = {"CUBLAS_STATUS_NOT_INITIALIZED", "no handle, or no device"},
        [BLAS_ALLOC_FAILED] = {"CUBLAS_STATUS_ALLOC_FAILED", "out of memory"},
        [BLAS_INVALID_VALUE] = {"CUBLAS_STATUS_INVALID_VALUE", "an argument is wrong"},
        [8] = {"CUBLAS_STATUS_ARCH_MISMATCH", "the device lacks a feature"},
        [BLAS_MAPPING_ERROR] = {"CUBLAS_STATUS_MAPPING_ERROR", "a copy failed"},
        [BLAS_EXECUTION_FAILED] = {"CUBLAS_STATUS_EXECUTION_FAILED", "a launch failed"},
        [14] = {"CUBLAS_STATUS_INTERNAL_ERROR", "an internal failure"},
        [BLAS_NOT_SUPPORTED] = {"CUBLAS_STATUS_NOT_SUPPORTED", "not supported"},
        [16] = {"CUBLAS_STATUS_LICENSE_ERROR", "no licence"},
    };
    const char *text = (unsigned)status < ARRAY_SIZE(texts) ? texts[status][in_words] : NULL;
    return text ? text : "unknown status";
}

#define STATUS_TEXT(name, in_words)                                                                \
    const char *name(int status)                                                                   \
    {                                                                                              \
        return text_of(status, in_words);                                                          \
    }
STATUS_TEXT(cublasGetStatusName, false)
STATUS_TEXT(cublasLtGetStatusName, false)
STATUS_TEXT(cublasGetStatusString, true)
STATUS_TEXT(cublasLtGetStatusString, true)

static struct {
    DRIVER_CALLS(CUDA_MEMBER)
} driver;
static bool is_loaded;

static void load(void)
{
    static const char *const names[] = {DRIVER_CALLS(CUDA_NAME) NULL};
    is_loaded = cuda_open(CUDA_DRIVER, names, &driver, NULL);
}

/* Copies `columns` runs of `rows` elements between any two kinds of memory. */
static int copy(int64_t rows, int64_t columns, int64_t size, const void *from, int64_t from_step,
                void *to, int64_t to_step, CUstream stream, bool waits)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (rows < 0 || columns < 0 || size <= 0 || from_step <= 0 || to_step <= 0)
        return BLAS_INVALID_VALUE;
    CUDA_MEMCPY2D shape = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = (uintptr_t)from,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = (uintptr_t)to,
                           .Height = columns};
    if (__builtin_mul_overflow(rows, size, &shape.WidthInBytes) ||
        __builtin_mul_overflow(from_step, size, &shape.srcPitch) ||
        __builtin_mul_overflow(to_step, size, &shape.dstPitch))
        return BLAS_INVALID_VALUE;
    /* What has no gaps is one run, which a device copies far faster. */
    if (columns == 1 || (from_step == rows && to_step == rows)) {
        if (__builtin_mul_overflow(shape.WidthInBytes, columns, &shape.WidthInBytes))
            return BLAS_INVALID_VALUE;
        shape.srcPitch = shape.dstPitch = shape.WidthInBytes;
        shape.Height = 1;
    }
    pthread_once(&once, load);
    if (!is_loaded || caller_take_context())
        return BLAS_NOT_INITIALIZED;
    bool failed = rows && columns &&
                  (driver.cuMemcpy2DAsync_v2(&shape, stream) ||
                   (waits && driver.cuStreamSynchronize(stream)));
    return failed ? BLAS_MAPPING_ERROR : BLAS_SUCCESS;
}

#define COPIED(index) index size, const void *from, index from_step, void *to, index to_step
#define COPY(name, rows, stream, waits, ...)                                                       \
    int name(__VA_ARGS__)                                                                          \
    {                                                                                              \
        return copy(rows, n, size, from, from_step, to, to_step, stream, waits);                   \
    }
#define COPIES(way, end, index)                                                                    \
    COPY(cublas##way##Vector##end, 1, NULL, true, index n, COPIED(index))                          \
    COPY(cublas##way##Matrix##end, m, NULL, true, index m, index n, COPIED(index))                 \
    COPY(cublas##way##VectorAsync##end, 1, stream, false, index n, COPIED(index), CUstream stream) \
    COPY(cublas##way##MatrixAsync##end, m, stream, false, index m, index n, COPIED(index),         \
         CUstream stream)
COPIES(Set, , int)
COPIES(Get, , int)
COPIES(Set, _64, int64_t)
COPIES(Get, _64, int64_t)
