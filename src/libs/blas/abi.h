/* The numbers and layouts of cuBLAS's and cuBLASLt's interfaces that we use. */
#ifndef KERF_LIBS_BLAS_ABI_H
#define KERF_LIBS_BLAS_ABI_H

#include <library_types.h>
#include <stddef.h>
#include <stdint.h>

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

enum blas_fill {
    BLAS_LOWER,
    BLAS_UPPER,
    BLAS_FULL
};

enum blas_algorithm {
    BLAS_DEFAULT_ALGORITHM = -1,
    BLAS_DEFAULT_TENSOR_ALGORITHM = 99
};

/* The bits of an epilogue. */
enum lt_epilogue {
    LT_NO_EPILOGUE = 1,
    LT_RELU = 2,
    LT_BIAS = 4,
    LT_RELU_GRADIENT = 8,
    LT_BIAS_GRADIENT = 16,
    LT_GELU = 32,
    LT_GELU_GRADIENT = 64,
    LT_AUXILIARY = 128,
    LT_SUMS_OF_A = 256,
    LT_SUMS_OF_B = 512,
};

enum lt_pointer_mode {
    LT_HOST_SCALARS,
    LT_DEVICE_SCALARS,
    LT_DEVICE_VECTORS,
    LT_VECTOR_AND_ZERO,
    LT_VECTOR_AND_HOST,
};

/* What a matrix's scale has one factor for. */
enum lt_scale_mode {
    LT_SCALE_WHOLE,
    LT_SCALE_16_TERMS,
    LT_SCALE_32_TERMS,
    LT_SCALE_LINES,
};

enum lt_order {
    LT_BY_COLUMNS,
    LT_BY_ROWS
};

/* Opaque to the program. The members are the software device's. */
struct lt_algorithm {
    uint16_t tag, spare;
    uint32_t id, tile, splits, reduction, swizzling, option, stages;
    uint16_t inner_shape, cluster_shape;
    uint32_t unused;
    uint64_t reserved[3];
};

struct lt_heuristic {
    struct lt_algorithm algorithm;
    size_t workspace_size;
    int state;
    float waves;
    int reserved[4];
};

#endif
