/* The batched factorisations and solvers, by the identities that their results must satisfy. */
#include "libs/blas/reference.cuh"

inline void expect_equal(Matrix found, Matrix wanted, int rows, int columns,
                         int line = __builtin_LINE())
{
    for (int i = 0; i < rows * columns; i++)
        expect_near(found(i % rows, i / rows), wanted(i % rows, i / rows), line, __FILE__);
}

/* Takes the device's values for the twin's. */
inline Matrix now(Numbers &a, int batch)
{
    a.twin = a.download();
    return a.matrix(batch);
}

/* Regular, and with `needs_pivots` far from its own diagonal. */
inline void make_regular(Numbers &a, bool needs_pivots)
{
    for (int i = 0; i < BATCH * M; i++)
        a.at((i + needs_pivots) % M, i % M, i / M) += 12;
    a.upload();
}

template <typename T> static void factor_and_solve(bool has_pivots)
{
    Operand<T> a(1), original(1), b(2), inverse(3), direct(4);
    Buffer<int, BATCH * M> pivots;
    Buffer<int, BATCH> infos;
    int info = -1, *used = has_pivots ? pivots.device : nullptr;
    make_regular(a, has_pivots), make_regular(original, has_pivots);
    BLAS(PICK_ALIKE(matinvBatched)(handle, M, a.list, LD, direct.list, LD, infos.device, BATCH));
    BLAS(PICK_ALIKE(getrfBatched)(handle, M, a.list, LD, used, infos.device, BATCH));
    BLAS(PICK_ALIKE(getriBatched)(handle, M, a.list, LD, used, inverse.list, LD, infos.device,
                                  BATCH));
    EXPECT(!infos.download()[0] && !infos[1] && pivots.download()[M] == 2 * has_pivots);
    for (int i = 0; i < BATCH; i++) {
        Matrix lu = now(a, i), whole = original.matrix(i),
               unit = [](int r, int c) { return r == c; };
        int rows[M] = {0, 1, 2, 3, 4};
        for (int row = 0; has_pivots && row < M; row++)
            std::swap(rows[row], rows[pivots[i * M + row] - 1]);
        expect_equal(
            times(triangle(lu, LOWER, true), triangle(lu, UPPER), M),
            [&](int r, int c) { return whole(rows[r], c); }, M, M);
        expect_equal(times(whole, now(inverse, i), M), unit, M, M);
        expect_equal(times(whole, now(direct, i), M), unit, M, M);
    }
    for (auto how : {AS_IS, TURNED, CONJUGATED}) {
        Matrix before = b.matrix(1);
        BLAS(PICK_ALIKE(getrsBatched)(handle, how, M, N, a.list, LD, used, b.list, LD, &info,
                                      BATCH));
        EXPECT_EQ(info, 0);
        expect_equal(times(op(how, original.matrix(1)), now(b, 1), M), before, M, N);
    }
}

template <typename T> static void reflect_and_fit()
{
    Operand<T> a(1), fitted(1), factors(2), c(3);
    Buffer<int, BATCH> infos;
    int info = -1;
    make_regular(a, true), make_regular(fitted, true);
    Matrix whole = a.matrix(1), wanted = c.matrix(1);
    BLAS(PICK_ALIKE(geqrfBatched)(handle, M, N, a.list, LD, factors.list, &info, BATCH));
    Matrix found = now(a, 1), product = triangle(found, UPPER),
           vectors = triangle(found, LOWER, true);
    for (int k = N - 1; k >= 0; k--) {
        Number factor = now(factors, 1)(k, 0);
        product = times(
            [=](int i, int j) {
                return double(i == j) - factor * vectors(i, k) * conj(vectors(j, k));
            },
            product, M);
    }
    expect_equal(product, whole, M, N);

    BLAS(PICK_ALIKE(gelsBatched)(handle, AS_IS, M, N, 2, fitted.list, LD, c.list, LD, &info,
                                 infos.device, BATCH));
    EXPECT(!info && !infos.download()[1]);
    expect_equal(times(op(CONJUGATED, whole), times(whole, now(c, 1), N), M),
                 times(op(CONJUGATED, whole), wanted, M), N, 2);
}

template <typename T> static void factorisations()
{
    factor_and_solve<T>(true);
    factor_and_solve<T>(false);
    reflect_and_fit<T>();
}

static void a_singular_matrix_and_a_wrong_argument_are_told_by_their_places()
{
    Operand<float> a(1), b(2);
    Buffer<int, BATCH * M> pivots;
    Buffer<int, BATCH> infos;
    int info = 0;
    make_regular(a, false);
    for (int row = 0; row < M; row++)
        a.at(row, 2, 1) = 0;
    a.upload();
    BLAS(cublasSgetrfBatched(handle, M, a.list, LD, pivots.device, infos.device, BATCH));
    EXPECT(infos.download()[0] == 0 && infos[1] == 3);
    EXPECT_EQ(cublasSgetrsBatched(handle, AS_IS, M, N, a.list, M - 1, pivots.device, b.list, LD,
                                  &info, BATCH),
              CUBLAS_STATUS_INVALID_VALUE);
    EXPECT_EQ(info, -5);
}
