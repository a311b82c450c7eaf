/* The entry points for Cholesky, LU, LDL and QR, and for what uses their factors. */
#include "libs/solver/submit.h"

#define TRIANGLE(name) .routine = &solver_##name, UPLO, .n = n, OPERAND(A, a, lda)
#define RECTANGLE(name) .routine = &solver_##name, .m = m, .n = n, OPERAND(A, a, lda)
#define SIDES .nrhs = nrhs, OPERAND(B, b, ldb), .info = info
#define WIDE_PIVOTS OPERAND(PIVOTS, pivots), .has_wide_pivots = true
/* A in the 64-bit forms. */
#define TYPED_A int type, void *a, int64_t lda

#define FACTOR int uplo, int n, void *a, int lda
EACH_TYPE(potrf_bufferSize, (FACTOR, SIZE), (SIZE_IS), TRIANGLE(potrf))
EACH_TYPE(potrf, (FACTOR, WORK, int *info), (WORK_IS), TRIANGLE(potrf), RESULTS)
EACH_TYPE(potrfBatched, (FACTOR, int *info, int batch), (), TRIANGLE(potrf), .info = info, BATCH,
          .is_listed = true)
EACH_TYPE(potri_bufferSize, (FACTOR, SIZE), (SIZE_IS), TRIANGLE(potri))
EACH_TYPE(potri, (FACTOR, WORK, int *info), (WORK_IS), TRIANGLE(potri), RESULTS)

#define SOLVE int uplo, int n, int nrhs, void *a, int lda, void *b, int ldb, int *info
EACH_TYPE(potrs, (SOLVE), (), TRIANGLE(potrs), SIDES)
EACH_TYPE(potrsBatched, (SOLVE, int batch), (), TRIANGLE(potrs), SIDES, BATCH, .is_listed = true)

#define XPOTRF PARAMS, int uplo, int64_t n, TYPED_A, int compute
#define COMPUTES PARAMS_ARE(PARAMS), TYPES_ARE(compute == type)
ANY_TYPE(potrf_bufferSize, (XPOTRF, SIZES), (COMPUTES, SIZES_ARE), TRIANGLE(potrf))
ANY_TYPE(potrf, (XPOTRF, BUFFERS, int *info), (COMPUTES, BUFFERS_ARE), TRIANGLE(potrf), RESULTS)
ANY_TYPE(potrs,
         (PARAMS, int uplo, int64_t n, int64_t nrhs, TYPED_A, int b_type, void *b, int64_t ldb,
          int *info),
         (PARAMS_ARE(PARAMS), TYPES_ARE(b_type == type)), TRIANGLE(potrs), SIDES)

#define XTRTRI int uplo, int diag, int64_t n, TYPED_A
#define INVERSE TRIANGLE(trtri), .diag = solver_letter("NU", diag)
ANY_TYPE(trtri_bufferSize, (XTRTRI, SIZES), (SIZES_ARE), INVERSE)
ANY_TYPE(trtri, (XTRTRI, BUFFERS, int *info), (BUFFERS_ARE), INVERSE, RESULTS)

#define GENERAL int m, int n, void *a, int lda
EACH_TYPE(getrf_bufferSize, (GENERAL, SIZE), (SIZE_IS), RECTANGLE(getrf))
EACH_TYPE(getrf, (GENERAL, void *work, void *pivots, int *info), (), RECTANGLE(getrf),
          OPERAND(PIVOTS, pivots), RESULTS)
#define XGENERAL PARAMS, int64_t m, int64_t n, TYPED_A
ANY_TYPE(getrf_bufferSize, (XGENERAL, int compute, SIZES), (COMPUTES, SIZES_ARE), RECTANGLE(getrf))
ANY_TYPE(getrf, (XGENERAL, void *pivots, int compute, BUFFERS, int *info), (COMPUTES, BUFFERS_ARE),
         RECTANGLE(getrf), WIDE_PIVOTS, RESULTS)

#define GETRS .routine = &solver_getrs, TRANS, .n = n, OPERAND(A, a, lda), SIDES
EACH_TYPE(getrs,
          (int trans, int n, int nrhs, void *a, int lda, void *pivots, void *b, int ldb, int *info),
          (), GETRS, OPERAND(PIVOTS, pivots))
#define PIVOTED int64_t n, int64_t nrhs, TYPED_A, void *pivots, int b_type, void *b, int64_t ldb
ANY_TYPE(getrs, (PARAMS, int trans, PIVOTED, int *info),
         (PARAMS_ARE(PARAMS), TYPES_ARE(b_type == type)), GETRS, WIDE_PIVOTS)

EACH_TYPE(sytrf_bufferSize, (int n, void *a, int lda, SIZE), (SIZE_IS), .routine = &solver_sytrf,
          .uplo = 'L', .n = n, OPERAND(A, a, lda))
EACH_TYPE(sytrf, (FACTOR, void *pivots, WORK, int *info), (WORK_IS), TRIANGLE(sytrf),
          OPERAND(PIVOTS, pivots), RESULTS)
ANY_TYPE(sytrs_bufferSize, (int uplo, PIVOTED, SIZES), (TYPES_ARE(b_type == type), SIZES_ARE),
         TRIANGLE(sytrs), .nrhs = nrhs, OPERAND(B, b, ldb))
ANY_TYPE(sytrs, (int uplo, PIVOTED, BUFFERS, int *info), (TYPES_ARE(b_type == type), BUFFERS_ARE),
         TRIANGLE(sytrs), WIDE_PIVOTS, SIDES)

EACH_TYPE(geqrf_bufferSize, (GENERAL, SIZE), (SIZE_IS), RECTANGLE(geqrf))
EACH_TYPE(geqrf, (GENERAL, void *w, WORK, int *info), (WORK_IS), RECTANGLE(geqrf), OPERAND(W, w),
          RESULTS)
#define XGEQRF XGENERAL, int w_type, void *w, int compute
#define QR_TYPES PARAMS_ARE(PARAMS), TYPES_ARE(w_type == type && compute == type)
ANY_TYPE(geqrf_bufferSize, (XGEQRF, SIZES), (QR_TYPES, SIZES_ARE), RECTANGLE(geqrf))
ANY_TYPE(geqrf, (XGEQRF, BUFFERS, int *info), (QR_TYPES, BUFFERS_ARE), RECTANGLE(geqrf),
         OPERAND(W, w), RESULTS)

#define REFLECTORS int m, int n, int k, void *a, int lda, void *w
#define FORM RECTANGLE(orgqr), .k = k, OPERAND(W, w)
EACH_KIND(orgqr_bufferSize, ungqr_bufferSize, (REFLECTORS, SIZE), (SIZE_IS), FORM)
EACH_KIND(orgqr, ungqr, (REFLECTORS, WORK, int *info), (WORK_IS), FORM, RESULTS)

#define ORMQR int side, int trans, REFLECTORS, void *b, int ldb
#define APPLY                                                                                      \
    RECTANGLE(ormqr), .side = solver_letter("LR", side), TRANS, .k = k, OPERAND(W, w),             \
                      OPERAND(B, b, ldb)
EACH_KIND(ormqr_bufferSize, unmqr_bufferSize, (ORMQR, SIZE), (SIZE_IS), APPLY)
EACH_KIND(ormqr, unmqr, (ORMQR, WORK, int *info), (WORK_IS), APPLY, RESULTS)
