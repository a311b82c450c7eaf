/* The numbers in cuSPARSE's interface. */
#ifndef KERF_LIBS_SPARSE_ABI_H
#define KERF_LIBS_SPARSE_ABI_H

#include <library_types.h>

enum sparse_status {
    SPARSE_SUCCESS = 0,
    SPARSE_NOT_INITIALIZED = 1,
    SPARSE_ALLOC_FAILED = 2,
    SPARSE_INVALID_VALUE = 3,
    SPARSE_EXECUTION_FAILED = 6,
    SPARSE_MATRIX_TYPE_NOT_SUPPORTED = 8,
    SPARSE_ZERO_PIVOT = 9,
    SPARSE_NOT_SUPPORTED = 10,
    SPARSE_INSUFFICIENT_RESOURCES = 11
};

enum sparse_format {
    SPARSE_DENSE = 0, /* our own */
    SPARSE_CSR = 1,
    SPARSE_CSC = 2,
    SPARSE_COO = 3,
    SPARSE_BLOCKED_ELL = 5,
    SPARSE_BSR = 6,
    SPARSE_SLICED_ELL = 7
};

enum sparse_operation {
    SPARSE_AS_IS,
    SPARSE_TRANSPOSE,
    SPARSE_CONJUGATE_TRANSPOSE
};

enum sparse_order {
    SPARSE_BY_COLUMNS = 1,
    SPARSE_BY_ROWS = 2
};

enum sparse_index_type {
    SPARSE_INDEX_16U = 1,
    SPARSE_INDEX_32I = 2,
    SPARSE_INDEX_64I = 3
};

#endif
