/* Eigenvalues and singular values, with their vectors, are put back into their definitions. */
#include <math.h>
#include <string.h>

#include "libs/solver/matrix.h"

static struct solver_options *syevj, *gesvdj;

static char *after(void *memory, int elements, int of_type)
{
    return (char *)memory + elements * numbers_size(of_type);
}

/* Two matrices in a row, of which the second is `a`. */
static void *put_second(struct matrix a)
{
    struct matrix both = matrix_random(a.rows, 2 * a.columns);
    memcpy(both.at + a.columns, a.at, a.columns * sizeof *a.at);
    return matrix_put(both);
}

static struct matrix expect_eigen(struct matrix a, struct matrix b, void *vectors, void *values)
{
    int n = a.rows;
    struct matrix v = matrix_get(vectors, n, n, type), w = matrix_get(values, n, 1, part);
    struct matrix bv = matrix_times(b, v);
    EXPECT(!info_at(0) &&
           matrix_equals(matrix_times(a, v), matrix_times(bv, matrix_diagonal(n, &w))));
    EXPECT(matrix_equals(matrix_times(matrix_as('C', v), bv), matrix_diagonal(n, NULL)));
    for (int i = 1; i < n; i++)
        EXPECT(creal(w.at[0][i - 1]) <= creal(w.at[0][i]));
    return w;
}

static void symmetric(int n, int uplo)
{
    struct matrix a = matrix_positive(n), half = matrix_as("LU"[uplo], a);
    struct matrix one = matrix_diagonal(n, NULL), b = matrix_positive(n);
    void *v, *w;
#define PROBLEM(jobz) handle, jobz, uplo, n, v = matrix_put(half), LD, w = matrix_room(1)
    EXPECT(!KIND(syevd_bufferSize, heevd_bufferSize)(PROBLEM(1), &lwork));
    EXPECT(!KIND(syevd, heevd)(PROBLEM(1), WORK, info_new(1)));
    struct matrix values = expect_eigen(a, one, v, w);
    EXPECT(!KIND(syevj_bufferSize, heevj_bufferSize)(PROBLEM(0), &lwork, syevj));
    EXPECT(!KIND(syevj, heevj)(PROBLEM(0), WORK, info_new(1), syevj));
    EXPECT(matrix_equals(matrix_get(w, n, 1, part), values));
#define PAIR handle, 1, 1, uplo, n, v = matrix_put(half), LD, matrix_put(b), LD, w = matrix_room(1)
    EXPECT(!KIND(sygvd_bufferSize, hegvd_bufferSize)(PAIR, &lwork));
    EXPECT(!KIND(sygvd, hegvd)(PAIR, WORK, info_new(1)));
    expect_eigen(a, b, v, w);
    EXPECT(!KIND(sygvj_bufferSize, hegvj_bufferSize)(PAIR, &lwork, syevj));
    EXPECT(!KIND(sygvj, hegvj)(PAIR, WORK, info_new(1), syevj));
    expect_eigen(a, b, v, w);

#define BATCH handle, 1, uplo, n, v = put_second(half), LD, w = matrix_room(2)
    EXPECT(!KIND(syevjBatched_bufferSize, heevjBatched_bufferSize)(BATCH, &lwork, syevj, 2));
    EXPECT(!KIND(syevjBatched, heevjBatched)(BATCH, WORK, info_new(2), syevj, 2) && !info_at(1));
    expect_eigen(a, one, after(v, n * LD, type), after(w, n, part));
#define TYPED_PROBLEM(a) handle, NULL, 1, uplo, n, type, v = (a), LD, part, w = matrix_room(2), type
    EXPECT(!cusolverDnXsyevBatched_bufferSize(TYPED_PROBLEM(NULL), SIZES, 2));
    EXPECT(!cusolverDnXsyevBatched(TYPED_PROBLEM(put_second(half)), BUFFERS, info_new(2), 2));
    expect_eigen(a, one, after(v, n * LD, type), after(w, n, part));
    EXPECT(!cusolverDnXsyevd_bufferSize(TYPED_PROBLEM(NULL), SIZES));
    half.at[uplo ? 0 : n - 1][uplo ? n - 1 : 0] = n > 1 ? NAN : a.at[0][0];
    EXPECT(!cusolverDnXsyevd(TYPED_PROBLEM(matrix_put(half)), BUFFERS, info_new(1)));
    expect_eigen(a, one, v, w);
    half.at[0][0] = INFINITY;
    EXPECT(!cusolverDnXsyevd(TYPED_PROBLEM(matrix_put(half)), BUFFERS, info_new(1)));
    EXPECT(info_at(0) > 0 && isnan(creal(matrix_get(w, n, 1, part).at[0][0])));
}

/* A real matrix has the real and the imaginary part of a pair of vectors in two columns. */
static void general(int n)
{
    int whole = part == CUDA_R_32F ? CUDA_C_32F : CUDA_C_64F;
    struct matrix a = matrix_random(n, n);
    void *v = matrix_room(n), *w = matrix_room(2);
#define GEEV(jobvr, w_type)                                                                        \
    handle, NULL, 0, jobvr, n, type, matrix_put(a), LD, w_type, w, type, NULL, 1, type, v, LD, type
    EXPECT(!cusolverDnXgeev_bufferSize(GEEV(1, whole), SIZES));
    EXPECT(!cusolverDnXgeev(GEEV(1, whole), BUFFERS, info_new(1)) && !info_at(0));
    struct matrix vectors = matrix_get(v, n, n, type), values = matrix_get(w, n, 1, whole);
    for (int j = 0; type == part && j < n; j++)
        for (int i = 0; cimag(values.at[0][j]) > 0 && i < n; i++)
            vectors.at[j + 1][i] = conj(vectors.at[j][i] += vectors.at[j + 1][i] * I);
    EXPECT(cabs(matrix_times(matrix_as('C', vectors), vectors).at[0][0] - 1) < 1e-4);
    EXPECT(matrix_equals(matrix_times(a, vectors),
                         matrix_times(vectors, matrix_diagonal(n, &values))));
    if (type != part)
        return;
    EXPECT(!cusolverDnXgeev(GEEV(1, part), BUFFERS, info_new(1)));
    struct matrix parts = matrix_get(w, 2 * n, 1, part);
    for (int i = 0; i < n; i++)
        EXPECT(cabs(parts.at[0][i] + parts.at[0][n + i] * I - values.at[0][i]) < 1e-4);
}

/* `v` is V itself. All of both sets is orthonormal, whatever the job. */
static struct matrix expect_svd(struct matrix a, struct matrix u, void *values, struct matrix v)
{
    int k = a.rows < a.columns ? a.rows : a.columns;
    struct matrix w = matrix_get(values, k, 1, part);
    struct matrix left = matrix_times(matrix_corner(u, a.rows, k), matrix_diagonal(k, &w));
    EXPECT(!info_at(0) && matrix_is_orthonormal(u) && matrix_is_orthonormal(v));
    EXPECT(matrix_equals(matrix_times(left, matrix_as('C', matrix_corner(v, a.columns, k))), a));
    return w;
}

#define SVD(matrix) m, n, f = (matrix), LD, w = matrix_room(2), u, LD, v, LD
#define TYPED_SVD                                                                                  \
    m, n, type, matrix_put(a), LD, part, w = matrix_room(1), type, u, LD, type, v, LD, type

static void singular(int m, int n, int is_thin)
{
    int k = m < n ? m : n, lefts = is_thin ? k : m, rights = is_thin ? k : n;
    struct matrix a = matrix_random(m, n);
    void *f, *w, *u = matrix_room(lefts), *v = matrix_room(rights);
    EXPECT(!TYPED(gesvdj_bufferSize)(handle, 1, is_thin, SVD(NULL), &lwork, gesvdj));
    EXPECT(!TYPED(gesvdj)(handle, 1, is_thin, SVD(matrix_put(a)), WORK, info_new(1), gesvdj));
    struct matrix values =
        expect_svd(a, matrix_get(u, m, lefts, type), w, matrix_get(v, n, rights, type));
    double error = 1;
    EXPECT(!cusolverDnXgesvdp_bufferSize(handle, NULL, 1, is_thin, TYPED_SVD, SIZES));
    EXPECT(!cusolverDnXgesvdp(handle, NULL, 1, is_thin, TYPED_SVD, BUFFERS, info_new(1), &error));
    expect_svd(a, matrix_get(u, m, lefts, type), w, matrix_get(v, n, rights, type));
    u = v = NULL;
    EXPECT(!TYPED(gesvdj_bufferSize)(handle, 0, is_thin, SVD(NULL), &lwork, gesvdj));
    EXPECT(!TYPED(gesvdj)(handle, 0, is_thin, SVD(matrix_put(a)), WORK, info_new(1), gesvdj));
    EXPECT(error < 1e-5 && matrix_equals(matrix_get(w, k, 1, part), values));

    u = matrix_room(2 * m), v = matrix_room(2 * n);
    EXPECT(!TYPED(gesvdjBatched_bufferSize)(handle, 1, SVD(NULL), &lwork, gesvdj, 2));
    EXPECT(!TYPED(gesvdjBatched)(handle, 1, SVD(put_second(a)), WORK, info_new(2), gesvdj, 2));
    expect_svd(a, matrix_get(after(u, m * LD, type), m, m, type), after(w, k, part),
               matrix_get(after(v, n * LD, type), n, n, type));
    a.at[0][0] = NAN;
    EXPECT(!TYPED(gesvdjBatched)(handle, 1, SVD(put_second(a)), WORK, info_new(2), gesvdj, 2));
    EXPECT(!info_at(0) && info_at(1) == k + 1);
}

static void singular_by_jobs(int m, int n)
{
    struct matrix a = matrix_random(m, n);
    void *f, *w, *u = matrix_room(m), *v = matrix_room(n);
    EXPECT(!cusolverDnXgesvd_bufferSize(handle, NULL, 'A', 'A', TYPED_SVD, SIZES));
    EXPECT(!cusolverDnXgesvd(handle, NULL, 'A', 'A', TYPED_SVD, BUFFERS, info_new(1)));
    struct matrix left = matrix_get(u, m, m, type), right = matrix_get(v, n, n, type);
    struct matrix values = expect_svd(a, left, w, matrix_as('C', right));
    EXPECT(!TYPED(gesvd_bufferSize)(handle, m, n, &lwork));
    for (const char *job = "SSOSSONAANNN"; *job; job += 2) {
        u = strchr("AS", job[0]) ? matrix_room(job[0] == 'A' ? m : n) : NULL;
        v = strchr("AS", job[1]) ? matrix_room(n) : NULL;
        EXPECT(!TYPED(gesvd)(handle, job[0], job[1], SVD(matrix_put(a)), WORK, NULL, info_new(1)));
        EXPECT(!info_at(0) && matrix_equals(matrix_get(w, n, 1, part), values));
        EXPECT(job[0] == 'N' ||
               matrix_equals(matrix_get(u ?: f, m, n, type), matrix_corner(left, m, n)));
        EXPECT(job[1] == 'N' || matrix_equals(matrix_get(v ?: f, n, n, type), right));
    }

    int rank = (n + 1) / 2;
    double residuals[2], dropped = 0;
#define GESVDA handle, 1, rank, m, n, f, LD, n *LD, w, LD, u, LD, rank *LD, v, LD, rank *LD
    f = put_second(a), w = matrix_room(2), u = matrix_room(2 * rank), v = matrix_room(2 * rank);
    EXPECT(!TYPED(gesvdaStridedBatched_bufferSize)(GESVDA, &lwork, 2));
    EXPECT(!TYPED(gesvdaStridedBatched)(GESVDA, WORK, info_new(2), residuals, 2) && !info_at(1));
    for (int i = rank; i < n; i++)
        dropped = hypot(dropped, creal(values.at[0][i]));
    values = matrix_get(after(w, LD, part), rank, 1, part);
    left = matrix_get(after(u, rank * LD, type), m, rank, type);
    right = matrix_get(after(v, rank * LD, type), n, rank, type);
    EXPECT(
        matrix_equals(matrix_times(a, right), matrix_times(left, matrix_diagonal(rank, &values))));
    EXPECT(matrix_is_orthonormal(right) && fabs(residuals[1] - dropped) < 1e-3);
    EXPECT(matrix_equals(matrix_get(after(f, n * LD, type), m, n, type), a));
}

void try_spectra(void)
{
    /* LAPACK divides a problem above 25, and has another path for a long matrix. */
    static const int sizes[][2] = {{1, 1}, {5, 5}, {40, 3}, {7, 5}, {33, 27}};
    EXPECT(!cusolverDnCreateSyevjInfo(&syevj) && !cusolverDnCreateGesvdjInfo(&gesvdj));
    EXPECT(!cusolverDnXsyevjSetTolerance(syevj, 1e-7) && !cusolverDnXgesvdjSetMaxSweeps(gesvdj, 9));
    for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
        int m = sizes[i / 2][0], n = sizes[i / 2][1], other = (int)i % 2;
        snprintf(device_case, sizeof device_case, "type %d, %d x %d, form %d", type, m, n, other);
        symmetric(n, other);
        singular(m, n, other);
        singular(n, m, other);
        if (other)
            general(n);
        else
            singular_by_jobs(m, n);
        matrix_free_all();
    }
    EXPECT(!cusolverDnDestroySyevjInfo(syevj) && !cusolverDnDestroyGesvdjInfo(gesvdj));
}
