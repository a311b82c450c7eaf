/* How each routine uses its operands, in terms of its sizes. Lt's are in lt/plan.c. */
#ifndef KERF_LIBS_BLAS_USES_H
#define KERF_LIBS_BLAS_USES_H

#include "libs/blas/task.h"

enum blas_size {
    BLAS_ONE,
    BLAS_FIVE,
    BLAS_M,
    BLAS_N,
    BLAS_K,
    BLAS_SIDE,         /* m on the left, n on the right */
    BLAS_LEAST,        /* of m and n */
    BLAS_BAND,         /* the diagonals of a general band */
    BLAS_HALF_BAND,    /* k + 1 */
    BLAS_PACKED_ORDER, /* the elements of a triangle of order n */
};

enum blas_trait {
    BLAS_TURNS_WITH_A = 1, /* rows and columns change places where A is transposed */
    BLAS_TURNS_WITH_B = 2,
    BLAS_REAL = 4,
    BLAS_INTEGER = 8,
    BLAS_BY_MODE = 16, /* on the host or the device, as the pointer mode says */
    BLAS_OPTIONAL = 32,
};

struct blas_use {
    uint8_t role, access, form, rows, columns, traits;
};

enum {
    BLAS_USES_MAX = 5
};

/* A list ends early with an access of 0. */
extern const struct blas_use blas_uses[BLAS_ROUTINES][BLAS_USES_MAX];

#endif
