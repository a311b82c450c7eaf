#include "libs/blas/device/forward.h"

#include <dlfcn.h>

#include "base/diag.h"
#include "libs/blas/lt_abi.h"
#include "libs/blas/task.h"

enum {
    DEFAULT_ALGORITHM = -1
};

/* Every one returns a status. */
#define CALLS(X)                                                                                   \
    X(Create_v2, void **)                                                                          \
    X(Destroy_v2, void *)                                                                          \
    X(SetStream_v2, void *, CUstream)                                                              \
    X(SetPointerMode_v2, void *, int)                                                              \
    X(SetMathMode, void *, int)                                                                    \
    X(GemmStridedBatchedEx, void *, int, int, int, int, int, const void *, STRIDED, STRIDED,       \
      const void *, STRIDED, int, int, int)                                                        \
    X(GemmBatchedEx, void *, int, int, int, int, int, const void *, TYPED, TYPED, const void *,    \
      TYPED, int, int, int)                                                                        \
    X(Sgemv_v2, GEMV)                                                                              \
    X(Dgemv_v2, GEMV)                                                                              \
    X(DotEx, void *, int, TYPED, TYPED, uint64_t, int, int)                                        \
    X(AxpyEx, void *, int, const void *, int, TYPED, TYPED, int)                                   \
    X(ScalEx, void *, int, const void *, int, TYPED, int)                                          \
    X(Strsm_v2, TRSM)                                                                              \
    X(Dtrsm_v2, TRSM)                                                                              \
    X(StrsmBatched, TRSM, int)                                                                     \
    X(DtrsmBatched, TRSM, int)                                                                     \
    X(LtMatmulDescCreate, void **, int, int)                                                       \
    X(LtMatmulDescDestroy, void *)                                                                 \
    X(LtMatmulDescSetAttribute, void *, int, const void *, size_t)                                 \
    X(LtMatrixLayoutCreate, void **, int, uint64_t, uint64_t, int64_t)                             \
    X(LtMatrixLayoutDestroy, void *)                                                               \
    X(LtMatrixLayoutSetAttribute, void *, int, const void *, size_t)                               \
    X(LtMatmul, void *, void *, const void *, LAID, LAID, const void *, LAID, LAID, void *,        \
      void *, size_t, CUstream)
#define PLAIN uint64_t, int
#define TYPED uint64_t, int, int
#define STRIDED TYPED, long long
#define LAID uint64_t, void *
#define GEMV void *, int, int, int, const void *, PLAIN, PLAIN, const void *, PLAIN
#define TRSM void *, int, int, int, int, int, int, const void *, PLAIN, PLAIN

static struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration
#define MEMBER(name, ...) int (*name)(__VA_ARGS__);
    CALLS(MEMBER)
#undef MEMBER
    bool loaded;
} cublas;

/* The arguments that stand for an operand, in the forms above. */
#define AS_PLAIN(operand) (operand)->address, (int)(operand)->step
#define AS_TYPED(operand) (operand)->address, (operand)->type, (int)(operand)->step
#define AS_STRIDED(operand) AS_TYPED(operand), (operand)->stride

static bool load(void)
{
    void *library = dlopen("libcublas.so.13", RTLD_NOW);
    library = library ? library : dlopen("libcublas.so.12", RTLD_NOW);
    cublas.loaded = library;
#define LOAD(name, ...)                                                                            \
    cublas.loaded = cublas.loaded && (cublas.name = dlsym(library, "cublas" #name));
    CALLS(LOAD)
#undef LOAD
    if (!cublas.loaded)
        diag("the server needs NVIDIA's cuBLAS 12 or 13 on its library path: %s", dlerror());
    return cublas.loaded;
}

static const void *scalar(const struct blas_task *task, const uint64_t *bits)
{
    return task->flags & BLAS_DEVICE_SCALARS ? (const void *)*bits : bits;
}

static int describe_product(const struct blas_task *task, void **description)
{
    const struct blas_operand *bias = &task->operands[BLAS_BIAS_VECTOR];
    int32_t mode = task->flags & BLAS_DEVICE_SCALARS;
    int32_t epilogue = task->epilogue ? task->epilogue : BLAS_NO_EPILOGUE;
    int status =
        cublas.LtMatmulDescCreate(description, task->compute, blas_scalar_type(task->compute));
#define SET(attribute, value)                                                                      \
    status =                                                                                       \
        status ? status                                                                            \
               : cublas.LtMatmulDescSetAttribute(*description, attribute, &(value), sizeof(value))
    SET(LT_POINTER_MODE, mode);
    SET(LT_TRANSA, task->operands[BLAS_A].op);
    SET(LT_TRANSB, task->operands[BLAS_B].op);
    SET(LT_EPILOGUE, epilogue);
    if (epilogue & BLAS_BIAS) {
        SET(LT_BIAS_POINTER, bias->address);
        SET(LT_BIAS_BATCH_STRIDE, bias->stride);
    }
    if (epilogue & BLAS_BIAS && bias->type != task->operands[BLAS_D].type)
        SET(LT_BIAS_DATA_TYPE, bias->type);
#undef SET
    return status;
}

static int describe_layout(const struct blas_task *task, enum blas_role role, void **layout)
{
    const struct blas_operand *operand = &task->operands[role];
    struct blas_shape shape = blas_shape(task, role);
    int32_t batch = (int32_t)task->batch;
    int status = cublas.LtMatrixLayoutCreate(layout, operand->type, shape.rows, shape.columns,
                                             operand->step);
    if (!status)
        status = cublas.LtMatrixLayoutSetAttribute(*layout, LT_BATCH_COUNT, &batch, sizeof batch);
    return status ? status
                  : cublas.LtMatrixLayoutSetAttribute(*layout, LT_BATCH_OFFSET, &operand->stride,
                                                      sizeof operand->stride);
}

/* A cuBLAS handle is a cuBLASLt one too, and with no algorithm given cuBLASLt caches its choice. */
static int multiply_with_lt(void *handle, const struct blas_task *task, CUstream stream)
{
    void *description = NULL, *layouts[BLAS_D + 1] = {0};
    int status = describe_product(task, &description);
    for (int role = 0; role <= BLAS_D && !status; role++)
        status = describe_layout(task, role, &layouts[role]);
#define AS_LAID(role) task->operands[role].address, layouts[role]
    if (!status)
        status = cublas.LtMatmul(handle, description, scalar(task, &task->alpha), AS_LAID(BLAS_A),
                                 AS_LAID(BLAS_B), scalar(task, &task->beta), AS_LAID(BLAS_C),
                                 AS_LAID(BLAS_D), NULL, NULL, 0, stream);
    for (int role = 0; role <= BLAS_D; role++)
        if (layouts[role])
            cublas.LtMatrixLayoutDestroy(layouts[role]);
    if (description)
        cublas.LtMatmulDescDestroy(description);
    return status;
}

static int call(void *handle, const struct blas_task *task, CUstream stream)
{
    const struct blas_operand *a = &task->operands[BLAS_A], *b = a + 1, *c = a + 2, *d = a + 3;
    const void *alpha = scalar(task, &task->alpha), *beta = scalar(task, &task->beta);
    int m = (int)task->m, n = (int)task->n, k = (int)task->k, batch = (int)task->batch;
    int type = blas_scalar_type(task->compute);
    bool doubles = type == CUDA_R_64F, listed = task->flags & BLAS_POINTER_ARRAYS;

    switch (task->kind) {
    case BLAS_GEMM:
        if (listed)
            return cublas.GemmBatchedEx(handle, a->op, b->op, m, n, k, alpha, AS_TYPED(a),
                                        AS_TYPED(b), beta, AS_TYPED(d), batch, task->compute,
                                        DEFAULT_ALGORITHM);
        if (task->epilogue > BLAS_NO_EPILOGUE || memcmp(c, d, sizeof *d) != 0)
            return multiply_with_lt(handle, task, stream);
        return cublas.GemmStridedBatchedEx(handle, a->op, b->op, m, n, k, alpha, AS_STRIDED(a),
                                           AS_STRIDED(b), beta, AS_STRIDED(d), batch, task->compute,
                                           DEFAULT_ALGORITHM);
    case BLAS_GEMV:
        return (doubles ? cublas.Dgemv_v2 : cublas.Sgemv_v2)(
            handle, a->op, m, n, alpha, AS_PLAIN(a), AS_PLAIN(b), beta, AS_PLAIN(d));
    case BLAS_DOT:
        return cublas.DotEx(handle, n, AS_TYPED(a), AS_TYPED(b), d->address, d->type, type);
    case BLAS_AXPY:
        return cublas.AxpyEx(handle, n, alpha, type, AS_TYPED(a), AS_TYPED(d), type);
    case BLAS_SCAL:
        return cublas.ScalEx(handle, n, alpha, type, AS_TYPED(d), type);
    default:
        if (listed)
            return (doubles ? cublas.DtrsmBatched : cublas.StrsmBatched)(
                handle, task->side, task->fill, a->op, task->diagonal, m, n, alpha, AS_PLAIN(a),
                AS_PLAIN(d), batch);
        return (doubles ? cublas.Dtrsm_v2 : cublas.Strsm_v2)(handle, task->side, task->fill, a->op,
                                                             task->diagonal, m, n, alpha,
                                                             AS_PLAIN(a), AS_PLAIN(d));
    }
}

CUresult blas_forward(const void *arguments, CUstream stream, void **handle)
{
    struct blas_task task;
    memcpy(&task, arguments, sizeof task);
    if (blas_check(&task) != BLAS_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;
    if (!cublas.loaded && !load())
        return CUDA_ERROR_NOT_SUPPORTED;

    /* In the host mode cuBLAS itself would write a dot product to the client's address. */
    task.flags |= task.kind == BLAS_DOT ? BLAS_DEVICE_SCALARS : 0;
    int status = *handle ? BLAS_SUCCESS : cublas.Create_v2(handle);
    status = status ? status : cublas.SetStream_v2(*handle, stream);
    status = status ? status : cublas.SetPointerMode_v2(*handle, task.flags & BLAS_DEVICE_SCALARS);
    status = status ? status : cublas.SetMathMode(*handle, task.math_mode);
    status = status ? status : call(*handle, &task, stream);
    if (status == BLAS_SUCCESS)
        return CUDA_SUCCESS;
    diag("the server's cuBLAS failed with status %d", status);
    return status == BLAS_ALLOC_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_LAUNCH_FAILED;
}

void blas_forward_end(void *handle)
{
    if (handle)
        cublas.Destroy_v2(handle);
}
