/*
 * One BLAS operation, as plain data. Our cuBLAS passes it as the argument of a kernel named
 * BLAS_KERNEL, which the device serves natively. So it keeps stream order, is captured in graphs,
 * is queued to a server and is charged to its tenant, all as any launch is.
 *
 * The layout travels on the wire: a change needs a kernel of a new name. Any thread.
 */
#ifndef KERF_LIBS_BLAS_TASK_H
#define KERF_LIBS_BLAS_TASK_H

#include <library_types.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define BLAS_KERNEL "__kerf_blas_1"

/* The values of these enumerations are cuBLAS's, but for the kinds, the flags and the roles. */
enum blas_status {
    BLAS_SUCCESS = 0,
    BLAS_NOT_INITIALIZED = 1,
    BLAS_ALLOC_FAILED = 3,
    BLAS_INVALID_VALUE = 7,
    BLAS_MAPPING_ERROR = 11,
    BLAS_EXECUTION_FAILED = 13,
    BLAS_NOT_SUPPORTED = 15,
};

enum blas_op {
    BLAS_OP_N,
    BLAS_OP_T,
    BLAS_OP_C
};

enum blas_compute {
    BLAS_COMPUTE_16F = 64,
    BLAS_COMPUTE_32F = 68,
    BLAS_COMPUTE_64F = 70
};

enum blas_epilogue {
    BLAS_NO_EPILOGUE = 1,
    BLAS_RELU = 2,
    BLAS_BIAS = 4,
    BLAS_GELU = 32
};

enum blas_kind {
    BLAS_GEMM, /* D = epilogue(alpha op(A) op(B) + beta C) */
    BLAS_GEMV, /* D = alpha op(A) B + beta D, where B and D are vectors */
    BLAS_DOT,  /* D = A . B */
    BLAS_AXPY, /* D += alpha A */
    BLAS_SCAL, /* D *= alpha */
    BLAS_TRSM, /* D = alpha op(A)^-1 D, or from the right */
    BLAS_KINDS,
};

enum blas_flag {
    BLAS_DEVICE_SCALARS = 1, /* alpha and beta are addresses */
    BLAS_POINTER_ARRAYS = 2, /* each operand's address is that of `batch` addresses */
};

enum blas_role {
    BLAS_A,
    BLAS_B,
    BLAS_C,
    BLAS_D,
    BLAS_BIAS_VECTOR,
    BLAS_ROLES
};

struct blas_operand {
    uint64_t address;
    int64_t step;   /* a matrix's leading dimension, or a vector's increment */
    int64_t stride; /* from one of a batch to the next, in elements */
    int32_t type;   /* a cudaDataType */
    int32_t op;
};

struct blas_task {
    int32_t kind, flags;
    int64_t m, n, k, batch; /* a vector's length is n */
    int32_t compute, math_mode, epilogue;
    int32_t side, fill, diagonal;
    uint64_t alpha, beta; /* the bits of a blas_scalar_type(), or addresses */
    struct blas_operand operands[BLAS_ROLES];
};

/* As it lies in memory, by columns. A vector is one row. */
struct blas_shape {
    int64_t rows, columns;
    bool is_vector;
};

/* 0 for a type that is not served. */
unsigned blas_type_size(int type);
/* The type of alpha and beta, or -1 for a compute type that is not served. */
int blas_scalar_type(int compute);

/* All zero for a role that the task does not use. */
struct blas_shape blas_shape(const struct blas_task *task, enum blas_role role);

/* All that can be told without the device's memory. A task is run only after it has passed. */
enum blas_status blas_check(const struct blas_task *task);

static inline bool blas_is_kernel(const char *name, size_t arguments_size)
{
    return arguments_size == sizeof(struct blas_task) && strcmp(name, BLAS_KERNEL) == 0;
}

#endif
