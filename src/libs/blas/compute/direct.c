/* The routines of levels 2 and 3 that are one call of OpenBLAS. A real matrix counts as Hermitian.
 */
#include "libs/blas/compute/fortran.h"

#define M INTEGER(run->task->m)
#define N INTEGER(run->task->n)
#define K INTEGER(run->task->k)
#define BANDS INTEGER(run->task->below), INTEGER(run->task->above)
#define ALPHA NUMBER(run->alpha)
#define ONE NUMBER(1)
#define A MATRIX(run->views[BLAS_A])
#define B MATRIX(run->views[BLAS_B])
#define C MATRIX(run->views[BLAS_C])
#define PACKED run->views[BLAS_A].start
#define X VECTOR(run->views[BLAS_X])
#define Y VECTOR(run->views[BLAS_Y])

/* Each with what makes the call needless, its name in OpenBLAS, and its arguments. */
#define ROUTINES(ROW)                                                                              \
    ROW(GBMV, only_scales(run, BLAS_Y), "gbmv", TRANS, M, N, BANDS, ALPHA, A, X, ONE, Y)           \
    ROW(SYMV, only_scales(run, BLAS_Y), "symv", UPLO, N, ALPHA, A, X, ONE, Y)                      \
    ROW(HEMV, only_scales(run, BLAS_Y), "hemv", UPLO, N, ALPHA, A, X, ONE, Y)                      \
    ROW(HBMV, only_scales(run, BLAS_Y), "sbmv/hbmv", UPLO, N, K, ALPHA, A, X, ONE, Y)              \
    ROW(HPMV, only_scales(run, BLAS_Y), "spmv/hpmv", UPLO, N, ALPHA, PACKED, X, ONE, Y)            \
    ROW(TRMV, false, "trmv", UPLO, TRANS, DIAG, N, A, X)                                           \
    ROW(TBMV, false, "tbmv", UPLO, TRANS, DIAG, N, K, A, X)                                        \
    ROW(TPMV, false, "tpmv", UPLO, TRANS, DIAG, N, PACKED, X)                                      \
    ROW(TRSV, false, "trsv", UPLO, TRANS, DIAG, N, A, X)                                           \
    ROW(TBSV, false, "tbsv", UPLO, TRANS, DIAG, N, K, A, X)                                        \
    ROW(TPSV, false, "tpsv", UPLO, TRANS, DIAG, N, PACKED, X)                                      \
    ROW(GERU, run->alpha == 0, "ger/geru", M, N, ALPHA, X, Y, A)                                   \
    ROW(GERC, run->alpha == 0, "gerc", M, N, ALPHA, X, Y, A)                                       \
    ROW(SYR, run->alpha == 0, "syr", UPLO, N, ALPHA, X, A)                                         \
    ROW(HER, run->alpha == 0, "her", UPLO, N, ALPHA, X, A)                                         \
    ROW(HPR, run->alpha == 0, "spr/hpr", UPLO, N, ALPHA, X, PACKED)                                \
    ROW(SYR2, run->alpha == 0, "syr2k", UPLO, "N", N, INTEGER(1), ALPHA,                           \
        MATRIX(run->views[BLAS_X]), MATRIX(run->views[BLAS_Y]), ONE, A)                            \
    ROW(HER2, run->alpha == 0, "her2", UPLO, N, ALPHA, X, Y, A)                                    \
    ROW(HPR2, run->alpha == 0, "spr2/hpr2", UPLO, N, ALPHA, X, Y, PACKED)                          \
    ROW(SYMM, only_scales(run, BLAS_C), "symm", SIDE, UPLO, M, N, ALPHA, A, B, ONE, C)             \
    ROW(HEMM, only_scales(run, BLAS_C), "hemm", SIDE, UPLO, M, N, ALPHA, A, B, ONE, C)             \
    ROW(TRMM, only_clears(run, BLAS_C), "trmm", SIDE, UPLO, TRANS, DIAG, M, N, ALPHA, A, C)        \
    ROW(TRSM, only_clears(run, BLAS_B), "trsm", SIDE, UPLO, TRANS, DIAG, M, N, ALPHA, A, B)

/* Applies beta, since versions of OpenBLAS differ in what a beta of 0 makes of a NaN. */
static bool only_scales(const struct run *run, enum blas_role result)
{
    view_scale(&run->views[result], run->beta, BLAS_FULL);
    return run->alpha == 0;
}

/* Starts the result as B, on which OpenBLAS works in place. */
static bool only_clears(const struct run *run, enum blas_role result)
{
    if (run->alpha == 0)
        view_scale(&run->views[result], 0, BLAS_FULL);
    else
        view_copy(&run->views[result], &run->views[BLAS_B]);
    return run->alpha == 0;
}

#define DEFINE(routine, is_needless, ...)                                                          \
    static bool run_##routine(struct run *run)                                                     \
    {                                                                                              \
        return (is_needless) || CALL(__VA_ARGS__);                                                 \
    }
ROUTINES(DEFINE)

#define ENTRY(routine, ...) [BLAS_##routine] = run_##routine,
run_routine *const direct_routines[BLAS_ROUTINES] = {ROUTINES(ENTRY)};
