/* The numbers and layouts of cuBLASLt's interface that we use. */
#ifndef KERF_LIBS_BLAS_LT_ABI_H
#define KERF_LIBS_BLAS_LT_ABI_H

#include <stddef.h>
#include <stdint.h>

enum lt_matmul_attribute {
    LT_COMPUTE_TYPE = 0,
    LT_SCALE_TYPE = 1,
    LT_POINTER_MODE = 2,
    LT_TRANSA = 3,
    LT_TRANSB = 4,
    LT_TRANSC = 5,
    LT_EPILOGUE = 7,
    LT_BIAS_POINTER = 8,
    LT_BIAS_BATCH_STRIDE = 10,
    LT_SM_COUNT_TARGET = 15,
    LT_FAST_ACCUM = 25,
    LT_BIAS_DATA_TYPE = 26,
};

enum lt_layout_attribute {
    LT_TYPE,
    LT_ORDER,
    LT_ROWS,
    LT_COLS,
    LT_LD,
    LT_BATCH_COUNT,
    LT_BATCH_OFFSET
};

enum lt_order {
    LT_BY_COLUMNS,
    LT_BY_ROWS
};

struct lt_heuristic {
    uint64_t algorithm[8];
    size_t workspace_size;
    int state;
    float waves;
    int reserved[4];
};

#endif
