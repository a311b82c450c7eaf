#include "libs/blas/front/routines.h"

#include <limits.h>

#include "libs/blas/front/refusal.h"
#include "libs/blas/front/submit.h"

int compute_for(int type)
{
    return type == CUDA_R_16F   ? BLAS_COMPUTE_16F
           : type == CUDA_R_32F ? BLAS_COMPUTE_32F
           : type == CUDA_R_64F ? BLAS_COMPUTE_64F
                                : type;
}

/* It refuses some mixtures of types too, and integers where their alignment does not suit. */
static bool nvidia_would_perform(const struct blas_task *task)
{
    int type = task->operands[BLAS_D].type;
    for (int role = 0; role < BLAS_D; role++)
        if (task->operands[role].address && task->operands[role].type != type)
            return false;
    return type == CUDA_C_32F || type == CUDA_C_64F || (task->m | task->n | task->k) > INT_MAX;
}

static int submit(const struct handle *handle, struct blas_task *task, const void *alpha,
                  const void *beta)
{
    if (!handle)
        return BLAS_NOT_INITIALIZED;
    task->flags |= handle->settings[HANDLE_POINTER_MODE] ? BLAS_DEVICE_SCALARS : 0;
    task->math_mode = handle->settings[HANDLE_MATH_MODE];
    int status = blas_submit(task, alpha, beta, handle->stream);
    return status == BLAS_NOT_SUPPORTED && nvidia_would_perform(task) ? blas_fail_context()
                                                                      : status;
}

static struct blas_task task_of(enum blas_kind kind, struct product product)
{
    return (struct blas_task){kind,
                              product.flags,
                              product.m,
                              product.n,
                              product.k,
                              product.batch,
                              .compute = compute_for(product.compute)};
}

/* To BLAS, a vector of negative length is an empty one. */
static struct blas_task vector_task(enum blas_kind kind, int64_t n, int type)
{
    return task_of(kind, (struct product){.n = n > 0 ? n : 0, .batch = 1, .compute = type});
}

int routine_gemm(struct handle *handle, struct product product, const void *alpha,
                 struct blas_operand a, struct blas_operand b, const void *beta,
                 struct blas_operand c)
{
    struct blas_task task = task_of(BLAS_GEMM, product);
    task.operands[BLAS_A] = a;
    task.operands[BLAS_B] = b;
    task.operands[BLAS_C] = task.operands[BLAS_D] = c;
    return submit(handle, &task, alpha, beta);
}

int routine_gemv(struct handle *handle, int64_t m, int64_t n, const void *alpha,
                 struct blas_operand a, struct blas_operand x, const void *beta,
                 struct blas_operand y)
{
    struct blas_task task =
        task_of(BLAS_GEMV, (struct product){m, n, .batch = 1, .compute = a.type});
    task.operands[BLAS_A] = a;
    task.operands[BLAS_B] = x;
    task.operands[BLAS_D] = y;
    return submit(handle, &task, alpha, beta);
}

int routine_dot(struct handle *handle, int64_t n, struct blas_operand x, struct blas_operand y,
                void *result, int result_type, int type)
{
    if (!handle || !result)
        return handle ? BLAS_INVALID_VALUE : BLAS_NOT_INITIALIZED;
    bool for_host = !handle->settings[HANDLE_POINTER_MODE];
    if (for_host && !handle->scratch &&
        (blas_start() || blas_driver.cuMemAlloc_v2(&handle->scratch, sizeof(double))))
        return BLAS_ALLOC_FAILED;

    void *on_device = for_host ? (void *)handle->scratch : result;
    struct blas_task task = vector_task(BLAS_DOT, n, type);
    task.operands[BLAS_A] = x;
    task.operands[BLAS_B] = y;
    task.operands[BLAS_D] = operand(on_device, result_type, 1, 0, BLAS_OP_N);
    int status = submit(handle, &task, NULL, NULL);
    if (status || !for_host)
        return status;
    return routine_copy(1, 1, blas_type_size(result_type), on_device, 1, result, 1, handle->stream,
                        true)
               ? BLAS_EXECUTION_FAILED
               : BLAS_SUCCESS;
}

int routine_update(struct handle *handle, enum blas_kind kind, int64_t n, const void *alpha,
                   int alpha_type, struct blas_operand x, struct blas_operand y, int type)
{
    struct blas_task task = vector_task(kind, n, type);
    task.operands[BLAS_A] = x;
    task.operands[BLAS_D] = y;
    return alpha_type == type ? submit(handle, &task, alpha, NULL) : BLAS_NOT_SUPPORTED;
}

int routine_trsm(struct handle *handle, struct product product, int side, int fill, int diagonal,
                 const void *alpha, struct blas_operand a, struct blas_operand b)
{
    struct blas_task task = task_of(BLAS_TRSM, product);
    task.side = side;
    task.fill = fill;
    task.diagonal = diagonal;
    task.operands[BLAS_A] = a;
    task.operands[BLAS_D] = b;
    return submit(handle, &task, alpha, NULL);
}

int routine_copy(int64_t rows, int64_t columns, int64_t element_size, const void *from,
                 int64_t from_step, void *to, int64_t to_step, CUstream stream, bool wait)
{
    if (rows < 0 || columns < 0 || element_size <= 0 || from_step <= 0 || to_step <= 0)
        return BLAS_INVALID_VALUE;
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = (uintptr_t)from,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = (uintptr_t)to,
                          .Height = columns};
    if (__builtin_mul_overflow(rows, element_size, &copy.WidthInBytes) ||
        __builtin_mul_overflow(from_step, element_size, &copy.srcPitch) ||
        __builtin_mul_overflow(to_step, element_size, &copy.dstPitch))
        return BLAS_INVALID_VALUE;
    int status = blas_start();
    if (status || !rows || !columns)
        return status;
    return blas_driver.cuMemcpy2DAsync_v2(&copy, stream) ||
                   (wait && blas_driver.cuStreamSynchronize(stream))
               ? BLAS_MAPPING_ERROR
               : BLAS_SUCCESS;
}
