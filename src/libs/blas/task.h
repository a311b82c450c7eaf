/*
 * One call of a routine, as plain data. An export fills in what the program passed, planning checks
 * that and says how each operand is used, and the device then needs to know no routine's shapes.
 * Any thread.
 */
#ifndef KERF_LIBS_BLAS_TASK_H
#define KERF_LIBS_BLAS_TASK_H

#include <limits.h>
#include <stdbool.h>

#include "libs/blas/abi.h"

// clang-format off
enum blas_routine {
    BLAS_AMAX, BLAS_AMIN, BLAS_ASUM, BLAS_NRM2, BLAS_DOTU, BLAS_DOTC, BLAS_AXPY, BLAS_SCAL,
    BLAS_COPY, BLAS_SWAP, BLAS_ROT, BLAS_ROTM, BLAS_ROTG, BLAS_ROTMG,

    BLAS_GEMV, BLAS_GBMV, BLAS_SYMV, BLAS_HEMV, BLAS_HBMV, BLAS_HPMV,
    BLAS_TRMV, BLAS_TBMV, BLAS_TPMV, BLAS_TRSV, BLAS_TBSV, BLAS_TPSV,
    BLAS_GERU, BLAS_GERC, BLAS_SYR, BLAS_HER, BLAS_HPR, BLAS_SYR2, BLAS_HER2, BLAS_HPR2,

    BLAS_GEMM, BLAS_SYMM, BLAS_HEMM, BLAS_SYRK, BLAS_HERK, BLAS_SYR2K, BLAS_HER2K,
    BLAS_SYRKX, BLAS_HERKX, BLAS_TRMM, BLAS_TRSM, BLAS_GEAM, BLAS_DGMM, BLAS_TPTTR, BLAS_TRTTP,

    BLAS_GETRF, BLAS_GETRS, BLAS_GETRI, BLAS_MATINV, BLAS_GEQRF, BLAS_GELS,

    BLAS_MATMUL,
    BLAS_ROUTINES,
    BLAS_FIRST_WITH_MATRIX = BLAS_GEMV,
};

enum blas_role {
    /* A rotation's cosine or its five parameters are alpha, and its sine is beta. */
    BLAS_ALPHA, BLAS_BETA,
    BLAS_A, BLAS_B, BLAS_C, BLAS_X, BLAS_Y, BLAS_RESULT, BLAS_PIVOTS, BLAS_INFO,
    /* Lt's alone. */
    BLAS_D, BLAS_BIAS, BLAS_AUXILIARY, BLAS_SCALE_A, BLAS_SCALE_B, BLAS_SCALE_C, BLAS_SCALE_D,
    BLAS_SCALE_AUXILIARY, BLAS_LARGEST_D, BLAS_LARGEST_AUXILIARY,
    BLAS_ROLES
};
// clang-format on

enum blas_access {
    BLAS_UNUSED,
    BLAS_READ,
    /* As in BLAS, these two are not read, and need not exist, where alpha or beta is zero. */
    BLAS_TERM,
    BLAS_ADDEND,
    BLAS_WRITTEN,
    BLAS_UPDATED,
};

enum blas_form {
    BLAS_MATRIX,
    BLAS_TRIANGLE, /* a matrix of which only the task's triangle is written */
    BLAS_BY_ROWS,
    BLAS_VECTOR, /* of `rows` elements */
    BLAS_DENSE,  /* a vector that has no increment */
};

enum blas_place {
    BLAS_ON_DEVICE,
    BLAS_LISTED,  /* the address is that of one address for each of the batch */
    BLAS_ON_HOST, /* the caller waits */
    BLAS_IN_TASK, /* alpha or beta, in `values` */
};

enum {
    /* The type of an operand for which the call names none. */
    BLAS_IMPLIED = INT_MIN,
    BLAS_VALUE_SIZE = 5 * sizeof(double),
};

struct blas_operand {
    const void *address;
    int64_t step;   /* a matrix's leading dimension, or a vector's increment */
    int64_t stride; /* from one of a batch to the next, in elements */
    int type;       /* a cudaDataType */

    /* Set by planning. A routine gets a raw operand as it is, and any other in its working type. */
    uint8_t access, form, place;
    bool is_raw;
    int64_t rows, columns;
};

struct blas_task {
    const char *name; /* of the export */
    enum blas_routine routine;
    int type;    /* of the scalars, and of any operand that names none */
    int working; /* what it computes in; set by planning */
    bool has_lists, has_device_scalars;
    int trans_a, trans_b, side, fill, diagonal;
    int64_t m, n, k, below, above, batch;
    int epilogue, scale_modes[2]; /* of A and B */
    _Alignas(8) char values[2][BLAS_VALUE_SIZE];
    struct blas_operand operands[BLAS_ROLES];
};

/* plan.c. Names the argument of an invalid value in `culprit`, and reads through no pointer. */
enum blas_status blas_plan(struct blas_task *task, const char **culprit);
/* Empties the batch of a task that writes nothing. Names a pointer that must not be null and is. */
const char *blas_finish_plan(struct blas_task *task);
/* Whether NVIDIA's library too would accept the call, on any GPU. Plans the task. */
bool blas_is_certain(struct blas_task *task, int algorithm);

/* types.c */
/* The type of the scalars for a compute type and a first operand's type. Old callers pass a data
 * type as the compute type. -1 where there is none. */
int blas_scalar_type(int compute, int first);
int blas_working_type(int type);
/* Whether a product's operands of one type may give a result of the other, with these scalars. */
bool blas_types_multiply(int scalars, int operands, int result);
/* Whether the planned task's types go together. */
bool blas_types_fit(const struct blas_task *task);

#endif
