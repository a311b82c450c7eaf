/* Each factorisation is multiplied out again, and each solution put back into its equation. */
#include <math.h>
#include <string.h>

#include "libs/solver/matrix.h"

static void expect_solved(struct matrix a, const void *x, struct matrix b)
{
    EXPECT(!info_at(0) &&
           matrix_equals(matrix_times(a, matrix_get(x, b.rows, b.columns, type)), b));
}

static void expect_cholesky(const void *memory, struct matrix a, int uplo)
{
    struct matrix held = matrix_get(memory, a.rows, a.rows, type);
    struct matrix lower = uplo ? matrix_as('C', matrix_as('U', held)) : matrix_as('L', held);
    EXPECT(matrix_equals(matrix_times(lower, matrix_as('C', lower)), a));
    EXPECT(matrix_equals(matrix_as("ul"[uplo], held), matrix_as("ul"[uplo], a)));
}

static void cholesky(int n, int uplo)
{
    struct matrix a = matrix_positive(n), b = matrix_random(n, 3), one = matrix_diagonal(n, NULL);
    void *f = matrix_put(a), *x = matrix_put(b);
    EXPECT(!TYPED(potrf_bufferSize)(handle, uplo, n, NULL, LD, &lwork));
    EXPECT(!TYPED(potrf)(handle, uplo, n, f, LD, WORK, info_new(1)) && !info_at(0));
    expect_cholesky(f, a, uplo);
    EXPECT(!TYPED(potrs)(handle, uplo, n, 3, f, LD, x, LD, info_new(1)));
    expect_solved(a, x, b);
    EXPECT(!TYPED(potri_bufferSize)(handle, uplo, n, f, LD, &lwork));
    EXPECT(!TYPED(potri)(handle, uplo, n, f, LD, WORK, info_new(1)) && !info_at(0));
    struct matrix inverse = matrix_as("LU"[uplo], matrix_get(f, n, n, type));

    EXPECT(!cusolverDnXpotrf_bufferSize(handle, NULL, uplo, n, type, NULL, LD, type, SIZES));
    f = matrix_put(a), x = matrix_put(one);
    EXPECT(!cusolverDnXpotrf(handle, NULL, uplo, n, type, f, LD, type, BUFFERS, info_new(1)));
    EXPECT(!cusolverDnXpotrs(handle, NULL, uplo, n, n, type, f, LD, type, x, LD, info_new(1)));
    expect_solved(a, x, one);
    EXPECT(matrix_equals(matrix_as("LU"[uplo], matrix_get(x, n, n, type)), inverse));

    for (int is_unit = 0; is_unit < 2; is_unit++) {
        char how = "LUlu"[uplo + 2 * is_unit];
        EXPECT(!cusolverDnXtrtri_bufferSize(handle, uplo, is_unit, n, type, f, LD, SIZES));
        f = matrix_put(a);
        EXPECT(!cusolverDnXtrtri(handle, uplo, is_unit, n, type, f, LD, BUFFERS, info_new(1)));
        inverse = matrix_as(how, matrix_get(f, n, n, type));
        EXPECT(!info_at(0) && matrix_equals(matrix_times(matrix_as(how, a), inverse), one));
    }
    a.at[n - 1][n - 1] = 0;
    EXPECT(!cusolverDnXtrtri(handle, uplo, 0, n, type, matrix_put(a), LD, BUFFERS, info_new(1)));
    EXPECT(info_at(0) == n);
}

static void cholesky_batched(int n, int uplo)
{
    struct matrix a = matrix_positive(n), b = matrix_random(n, 1), bad = matrix_positive(n);
    void *factors[4] = {matrix_put(a), matrix_put(a)}, *xs[] = {matrix_put(b), matrix_put(b)};
    bad.at[n - 1][n - 1] = -1;
    factors[2] = matrix_put(bad);
    bad.at[0][0] = NAN;
    factors[3] = matrix_put(bad);
    void *list = device_new(factors, sizeof factors);
    EXPECT(!TYPED(potrfBatched)(handle, uplo, n, list, LD, info_new(4), 4));
    EXPECT(!info_at(0) && !info_at(1) && info_at(2) == n && info_at(3) == 1);
    expect_cholesky(factors[1], a, uplo);
    EXPECT(!TYPED(potrsBatched)(handle, uplo, n, 1, list, LD, device_new(xs, sizeof xs), LD,
                                info_new(1), 2));
    expect_solved(a, xs[1], b);
}

static void lu(int m, int n, bool has_pivots)
{
    int least = m < n ? m : n, rows[LD];
    struct matrix a =
        has_pivots ? matrix_random(m, n) : matrix_corner(matrix_positive(m + n - least), m, n);
    void *f = matrix_put(a), *pivots = has_pivots ? device_new(NULL, least * sizeof(int)) : NULL;
    EXPECT(!TYPED(getrf_bufferSize)(handle, m, n, f, LD, &lwork));
    EXPECT(!TYPED(getrf)(handle, m, n, f, LD, matrix_room(lwork), pivots, info_new(1)));
    struct matrix held = matrix_get(f, m, n, type);
    struct matrix product = matrix_times(matrix_as('l', matrix_corner(held, m, least)),
                                         matrix_as('U', matrix_corner(held, least, n)));
    if (has_pivots)
        device_read(rows, pivots, least * sizeof *rows);
    for (int i = least - 1; has_pivots && i >= 0; i--) {
        for (int j = 0; j < n; j++) {
            double complex kept = product.at[j][i];
            product.at[j][i] = product.at[j][rows[i] - 1];
            product.at[j][rows[i] - 1] = kept;
        }
    }
    EXPECT(!info_at(0) && matrix_equals(product, a));
    if (m != n)
        return;
    struct matrix b = matrix_random(n, 2);
    void *g = matrix_put(a), *wide = has_pivots ? device_new(NULL, n * sizeof(int64_t)) : NULL, *x;
    EXPECT(!cusolverDnXgetrf_bufferSize(handle, NULL, n, n, type, g, LD, type, SIZES));
    EXPECT(!cusolverDnXgetrf(handle, NULL, n, n, type, g, LD, wide, type, BUFFERS, info_new(1)));
    for (int trans = 0; trans < 3; trans++) {
        EXPECT(
            !TYPED(getrs)(handle, trans, n, 2, f, LD, pivots, x = matrix_put(b), LD, info_new(1)));
        expect_solved(matrix_as("NTC"[trans], a), x, b);
        EXPECT(!cusolverDnXgetrs(handle, NULL, trans, n, 2, type, g, LD, wide, type,
                                 x = matrix_put(b), LD, info_new(1)));
        expect_solved(matrix_as("NTC"[trans], a), x, b);
    }
    memset(a.at[n / 2], 0, sizeof *a.at);
    EXPECT(!TYPED(getrf)(handle, n, n, matrix_put(a), LD, matrix_room(lwork), pivots, info_new(1)));
    EXPECT(info_at(0) == n / 2 + 1);
}

/* A diagonal of zeros needs blocks of two, and a strong one no pivots. */
static void ldl(int n, int uplo, bool has_pivots)
{
    struct matrix a = matrix_random(n, n), b = matrix_random(n, 2);
    for (int j = 0; j < n; j++)
        for (int i = 0; i <= j; i++)
            a.at[j][i] = i < j ? a.at[i][j] : has_pivots && n > 1 ? 0 : n;
    void *f = matrix_put(a), *x = matrix_put(b);
    void *pivots = has_pivots ? device_new(NULL, n * sizeof(int)) : NULL;
    EXPECT(!TYPED(sytrf_bufferSize)(handle, n, f, LD, &lwork));
    EXPECT(!TYPED(sytrf)(handle, uplo, n, f, LD, pivots, WORK, info_new(1)) && !info_at(0));
    if (has_pivots) {
        int narrow[LD];
        int64_t wide[LD];
        device_read(narrow, pivots, n * sizeof *narrow);
        for (int i = 0; i < n; i++)
            wide[i] = narrow[i];
        pivots = device_new(wide, n * sizeof *wide);
    }
    EXPECT(
        !cusolverDnXsytrs_bufferSize(handle, uplo, n, 2, type, f, LD, pivots, type, x, LD, SIZES));
    EXPECT(!cusolverDnXsytrs(handle, uplo, n, 2, type, f, LD, pivots, type, x, LD, BUFFERS,
                             info_new(1)));
    expect_solved(a, x, b);
}

static void qr(int m, int n)
{
    int k = m < n ? m : n, adjoint = type == part ? 1 : 2;
    struct matrix a = matrix_random(m, n);
    void *f = matrix_put(a), *g = matrix_put(a), *tau = matrix_room(1);
    EXPECT(!cusolverDnXgeqrf_bufferSize(handle, NULL, m, n, type, g, LD, type, tau, type, SIZES));
    EXPECT(
        !cusolverDnXgeqrf(handle, NULL, m, n, type, g, LD, type, tau, type, BUFFERS, info_new(1)));
    EXPECT(!TYPED(geqrf_bufferSize)(handle, m, n, f, LD, &lwork));
    EXPECT(!TYPED(geqrf)(handle, m, n, f, LD, tau, WORK, info_new(1)) && !info_at(0));
    struct matrix held = matrix_get(f, m, n, type), q = matrix_random(m, m);
    EXPECT(matrix_equals(held, matrix_get(g, m, n, type)));

    memcpy(q.at, held.at, k * sizeof *q.at);
    EXPECT(!KIND(orgqr_bufferSize, ungqr_bufferSize)(handle, m, m, k, NULL, LD, tau, &lwork));
    EXPECT(!KIND(orgqr, ungqr)(handle, m, m, k, g = matrix_put(q), LD, tau, WORK, info_new(1)));
    q = matrix_get(g, m, m, type);
    EXPECT(matrix_is_orthonormal(q) && matrix_equals(matrix_times(q, matrix_as('U', held)), a));
    for (int i = 0; i < 4; i++) {
        int side = i / 2, trans = i % 2 * adjoint, rows = side ? 3 : m, columns = side ? m : 3;
        struct matrix c = matrix_random(rows, columns), by = matrix_as(trans ? 'C' : 'N', q);
        EXPECT(!KIND(ormqr_bufferSize, unmqr_bufferSize)(handle, side, trans, rows, columns, k, f,
                                                         LD, tau, NULL, LD, &lwork));
        EXPECT(!KIND(ormqr, unmqr)(handle, side, trans, rows, columns, k, f, LD, tau,
                                   g = matrix_put(c), LD, WORK, info_new(1)));
        EXPECT(matrix_equals(matrix_get(g, rows, columns, type),
                             side ? matrix_times(c, by) : matrix_times(by, c)));
    }
}

void try_factorisations(void)
{
    static const int sizes[][2] = {{1, 1}, {6, 6}, {9, 4}, {3, 8}, {1, 5}, {70, 67}};
    for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
        int m = sizes[i / 2][0], n = sizes[i / 2][1], other = (int)i % 2;
        snprintf(device_case, sizeof device_case, "type %d, %d x %d, form %d", type, m, n, other);
        if (m < 10) {
            cholesky(n, other);
            cholesky_batched(n, other);
            ldl(n, other, true);
            ldl(n, other, false);
        }
        lu(m, n, other);
        qr(other ? m : n, other ? n : m);
        matrix_free_all();
    }
}
