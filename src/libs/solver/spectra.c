/* The entry points for eigenvalues and singular values. */
#include "libs/solver/submit.h"

#define PACKED BATCH, .is_packed = true
/* The type of a complex type's parts. A type that is no type is found out later. */
#define IS_PART(part) (numbers_size(type) && (part) == numbers_part(type))

#define SYEVD int jobz, int uplo, int n, void *a, int lda, void *w
#define SYMMETRIC(name)                                                                            \
    .routine = &solver_##name, .job_v = solver_letter("NV", jobz), UPLO, .n = n,                   \
    OPERAND(A, a, lda), OPERAND(W, w)
EACH_KIND(syevd_bufferSize, heevd_bufferSize, (SYEVD, SIZE), (SIZE_IS), SYMMETRIC(syevd))
EACH_KIND(syevd, heevd, (SYEVD, WORK, int *info), (WORK_IS), SYMMETRIC(syevd), RESULTS)
EACH_KIND(syevj_bufferSize, heevj_bufferSize, (SYEVD, SIZE, PARAMS), (SIZE_IS, PARAMS_ARE(SYEVJ)),
          SYMMETRIC(syevd))
EACH_KIND(syevj, heevj, (SYEVD, WORK, int *info, PARAMS), (WORK_IS, PARAMS_ARE(SYEVJ)),
          SYMMETRIC(syevd), RESULTS)
EACH_KIND(syevjBatched_bufferSize, heevjBatched_bufferSize, (SYEVD, SIZE, PARAMS, int batch),
          (SIZE_IS, PARAMS_ARE(SYEVJ)), SYMMETRIC(syevd), PACKED)
EACH_KIND(syevjBatched, heevjBatched, (SYEVD, WORK, int *info, PARAMS, int batch),
          (WORK_IS, PARAMS_ARE(SYEVJ)), SYMMETRIC(syevd), PACKED, RESULTS)

#define XSYEVD                                                                                     \
    PARAMS, int jobz, int uplo, int64_t n, int type, void *a, int64_t lda, int w_type, void *w,    \
        int compute
#define XSYEVD_TYPES PARAMS_ARE(PARAMS), TYPES_ARE(IS_PART(w_type) && compute == type)
ANY_TYPE(syevd_bufferSize, (XSYEVD, SIZES), (XSYEVD_TYPES, SIZES_ARE), SYMMETRIC(syevd))
ANY_TYPE(syevd, (XSYEVD, BUFFERS, int *info), (XSYEVD_TYPES, BUFFERS_ARE), SYMMETRIC(syevd),
         RESULTS)
ANY_TYPE(syevBatched_bufferSize, (XSYEVD, SIZES, int64_t batch), (XSYEVD_TYPES, SIZES_ARE),
         SYMMETRIC(syevd), PACKED)
ANY_TYPE(syevBatched, (XSYEVD, BUFFERS, int *info, int64_t batch), (XSYEVD_TYPES, BUFFERS_ARE),
         SYMMETRIC(syevd), PACKED, RESULTS)

#define SYGVD int itype, int jobz, int uplo, int n, void *a, int lda, void *b, int ldb, void *w
#define PAIR SYMMETRIC(sygvd), .problem = itype, OPERAND(B, b, ldb)
EACH_KIND(sygvd_bufferSize, hegvd_bufferSize, (SYGVD, SIZE), (SIZE_IS), PAIR)
EACH_KIND(sygvd, hegvd, (SYGVD, WORK, int *info), (WORK_IS), PAIR, RESULTS)
EACH_KIND(sygvj_bufferSize, hegvj_bufferSize, (SYGVD, SIZE, PARAMS), (SIZE_IS, PARAMS_ARE(SYEVJ)),
          PAIR)
EACH_KIND(sygvj, hegvj, (SYGVD, WORK, int *info, PARAMS), (WORK_IS, PARAMS_ARE(SYEVJ)), PAIR,
          RESULTS)

/* What the 64-bit forms with two sets of vectors end with. */
#define TYPED_OPERANDS                                                                             \
    int type, void *a, int64_t lda, int w_type, void *w, int u_type, void *u, int64_t ldu,         \
        int v_type, void *v, int64_t ldv, int compute
#define OPERANDS .n = n, OPERAND(A, a, lda), OPERAND(W, w), OPERAND(U, u, ldu), OPERAND(V, v, ldv)

#define XGEEV PARAMS, int jobvl, int jobvr, int64_t n, TYPED_OPERANDS
#define XGEEV_TYPES                                                                                \
    PARAMS_ARE(PARAMS),                                                                            \
        TYPES_ARE((!jobvl || u_type == type) && (!jobvr || v_type == type) && compute == type)
#define GENERAL                                                                                    \
    .routine = &solver_geev, .job_u = solver_letter("NV", jobvl),                                  \
    .job_v = solver_letter("NV", jobvr), .values_type = w_type, OPERANDS
ANY_TYPE(geev_bufferSize, (XGEEV, SIZES), (XGEEV_TYPES, SIZES_ARE), GENERAL)
ANY_TYPE(geev, (XGEEV, BUFFERS, int *info), (XGEEV_TYPES, BUFFERS_ARE), GENERAL, RESULTS)

#define SVD int m, int n, void *a, int lda, void *w, void *u, int ldu, void *v, int ldv
#define JOBS signed char jobu, signed char jobv
#define BY_JOBS                                                                                    \
    .routine = &solver_gesvd, .job_u = jobu, .job_v = jobv, .has_adjoint_v = true, .m = m, OPERANDS
/* This query does not say which vectors are wanted, so it is answered for the costliest jobs. */
EACH_TYPE(gesvd_bufferSize, (int m, int n, SIZE), (SIZE_IS), .routine = &solver_gesvd, .job_u = 'O',
          .job_v = 'S', .m = m, .n = n, OPERAND(A, NULL, m), OPERAND(V, NULL, n))
EACH_TYPE(gesvd, (JOBS, SVD, WORK, void *real_work, int *info), (WORK_IS), BY_JOBS, RESULTS)

#define XSVD int64_t m, int64_t n, TYPED_OPERANDS
#define XSVD_TYPES                                                                                 \
    PARAMS_ARE(PARAMS),                                                                            \
        TYPES_ARE(IS_PART(w_type) && u_type == type && v_type == type && compute == type)
ANY_TYPE(gesvd_bufferSize, (PARAMS, JOBS, XSVD, SIZES), (XSVD_TYPES, SIZES_ARE), BY_JOBS)
ANY_TYPE(gesvd, (PARAMS, JOBS, XSVD, BUFFERS, int *info), (XSVD_TYPES, BUFFERS_ARE), BY_JOBS,
         RESULTS)

/* These forms have one job for both sets of vectors, and give V itself. */
#define JOB(is_thin) solver_letter((is_thin) ? "NS" : "NA", jobu)
#define BY_MODE(is_thin)                                                                           \
    .routine = &solver_gesvd, .job_u = JOB(is_thin), .job_v = JOB(is_thin), .m = m
EACH_TYPE(gesvdj_bufferSize, (int jobu, int econ, SVD, SIZE, PARAMS), (SIZE_IS, PARAMS_ARE(GESVDJ)),
          BY_MODE(econ), OPERANDS)
EACH_TYPE(gesvdj, (int jobu, int econ, SVD, WORK, int *info, PARAMS), (WORK_IS, PARAMS_ARE(GESVDJ)),
          BY_MODE(econ), OPERANDS, RESULTS)
EACH_TYPE(gesvdjBatched_bufferSize, (int jobu, SVD, SIZE, PARAMS, int batch),
          (SIZE_IS, PARAMS_ARE(GESVDJ)), BY_MODE(false), OPERANDS, PACKED)
EACH_TYPE(gesvdjBatched, (int jobu, SVD, WORK, int *info, PARAMS, int batch),
          (WORK_IS, PARAMS_ARE(GESVDJ)), BY_MODE(false), OPERANDS, PACKED, RESULTS)

/* NVIDIA's method may perturb A, and reports by how much. Here that is the residual, 0. */
ANY_TYPE(gesvdp_bufferSize, (PARAMS, int jobu, int econ, XSVD, SIZES), (XSVD_TYPES, SIZES_ARE),
         BY_MODE(econ), OPERANDS)
ANY_TYPE(gesvdp, (PARAMS, int jobu, int econ, XSVD, BUFFERS, int *info, double *error),
         (XSVD_TYPES, BUFFERS_ARE), BY_MODE(econ), OPERANDS, RESULTS, .residuals = error)

#define GESVDA                                                                                     \
    int jobu, int k, int m, int n, void *a, int lda, long long a_stride, void *w,                  \
        long long w_stride, void *u, int ldu, long long u_stride, void *v, int ldv,                \
        long long v_stride
#define TRUNCATED                                                                                  \
    BY_MODE(true), .is_truncated = true, .k = k, .n = n, BATCH, OPERAND(A, a, lda, a_stride),      \
                   OPERAND(W, w, 0, w_stride), OPERAND(U, u, ldu, u_stride),                       \
                   OPERAND(V, v, ldv, v_stride)
EACH_TYPE(gesvdaStridedBatched_bufferSize, (GESVDA, SIZE, int batch), (SIZE_IS), TRUNCATED)
EACH_TYPE(gesvdaStridedBatched, (GESVDA, WORK, int *info, double *residuals, int batch), (WORK_IS),
          TRUNCATED, RESULTS, .residuals = residuals)
