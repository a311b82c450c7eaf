/* The routines on several matrices. Beta is -1, so that numbers stay small. */
#include "libs/blas/reference.cuh"

inline void subtract_from(Matrix sum, Numbers &c, int rows, int columns, int batch = 0)
{
    for (int i = 0; i < rows * columns; i++)
        c.at(i % rows, i / rows, batch) = sum(i % rows, i / rows) - c.at(i % rows, i / rows, batch);
}

inline void assign(Numbers &c, Matrix value, int rows, int columns, int batch = 0)
{
    for (int i = 0; i < rows * columns; i++)
        c.at(i % rows, i / rows, batch) = value(i % rows, i / rows);
}

template <typename T> static void multiply_matrices()
{
    Operand<T> a(1), b(2), c(3);
    Scalars<T> alpha{{2, -1}}, beta{-1}, zero{0};
    Number factor = alpha.value();
    for (int form = 0; form < 18; form++) {
        auto left = cublasOperation_t(form % 3), right = cublasOperation_t(form / 3 % 3);
        int n = form < 9 ? N : 1;
        CALL(gemm, left, right, M, n, K, alpha.pointer(), a.device, LD, b.device, LD,
             beta.pointer(), c.device, LD);
        CALL(gemmBatched, left, right, M, n, K, alpha.pointer(), a.list, LD, b.list, LD,
             beta.pointer(), c.list, LD, BATCH);
        CALL(gemmStridedBatched, left, right, M, n, K, alpha.pointer(), a.device, LD, 0, b.device,
             LD, STRIDE, beta.pointer(), c.device, LD, STRIDE, BATCH);
        for (auto [from_a, batch] : {std::pair(0, 0), {0, 0}, {1, 1}, {0, 0}, {0, 1}})
            subtract_from(times(op(left, a.matrix(from_a)), op(right, b.matrix(batch)), K, factor),
                          c, M, n, batch);
        c.expect();
        CALL(geam, left, right, M, n, alpha.pointer(), a.device, LD, beta.pointer(), b.device, LD,
             c.device, LD);
        assign(c, op(right, b.matrix()), M, n);
        subtract_from([&](int i, int j) { return factor * op(left, a.matrix())(i, j); }, c, M, n);
        c.expect();
    }
    /* A factor of zero hides a NaN. */
    a.at(0, 0) = c.at(1, 1) = NAN;
    a.upload(), c.upload();
    CALL_EITHER(gemm, gemm3m, AS_IS, AS_IS, M, N, K, zero.pointer(), a.device, LD, b.device, LD,
                zero.pointer(), c.device, LD);
    assign(c, times(b.matrix(), b.matrix(), 0), M, N), c.expect();
}

template <typename T> static void multiply_from_a_side()
{
    Operand<T> a(1), b(2), c(3);
    Scalars<T> alpha{{2, -1}}, beta{-1}, one{1};
    Number factor = alpha.value();
    for (int i = 0; i < BATCH * LD; i++)
        a.at(i % LD, i % LD, i / LD) += 4;
    a.upload();
    for (int form = 0; form < 24; form++) {
        auto side = cublasSideMode_t(form % 2);
        auto fill = cublasFillMode_t(form / 2 % 2);
        auto diagonal = cublasDiagType_t(form / 4 % 2);
        auto how = cublasOperation_t(form / 8);
        auto with_b = [&](Matrix square, Number scale) {
            return side ? times(b.matrix(), square, N, scale) : times(square, b.matrix(), M, scale);
        };
        CALL(trmm, side, fill, how, diagonal, M, N, alpha.pointer(), a.device, LD, b.device, LD,
             c.device, LD);
        assign(c, with_b(op(how, triangle(a.matrix(), fill, diagonal)), factor), M, N), c.expect();
        if (form % 3)
            CALL(trsm, side, fill, how, diagonal, M, N, one.pointer(), a.device, LD, c.device, LD);
        else
            CALL(trsmBatched, side, fill, how, diagonal, M, N, one.pointer(), a.list, LD, c.list,
                 LD, 1);
        assign(c, with_b([](int i, int j) { return i == j; }, factor), M, N), c.expect();
        if (form >= 4)
            continue;
        CALL(symm, side, fill, M, N, alpha.pointer(), a.device, LD, b.device, LD, beta.pointer(),
             c.device, LD);
        subtract_from(with_b(mirrored(a.matrix(), fill, TURNED), factor), c, M, N), c.expect();
        CALL_EITHER(symm, hemm, side, fill, M, N, alpha.pointer(), a.device, LD, b.device, LD,
                    beta.pointer(), c.device, LD);
        subtract_from(with_b(mirrored(a.matrix(), fill, CONJUGATED), factor), c, M, N), c.expect();
        CALL(dgmm, side, M, N, b.device, LD, a.device, -2, c.device, LD);
        Matrix factors = a.column(side ? N : M, -2);
        assign(c, with_b([&](int i, int j) { return i == j ? factors(i, 0) : 0; }, 1), M, N);
        c.expect();
    }
}

template <typename T> static void update_ranks()
{
    Operand<T> a(1), b(2), c(3);
    Scalars<T> alpha{{2, -1}}, beta{-1};
    Scalars<typename Kind<T>::Part> real_alpha{3}, real_beta{-1};
    Number factor = alpha.value();
    for (int form = 0; form < 4; form++) {
        auto fill = cublasFillMode_t(form % 2);
        auto turned = form / 2 ? TURNED : AS_IS, adjoint = form / 2 ? CONJUGATED : AS_IS;
        auto gains = [&](cublasOperation_t how, Numbers &second, Number scale, bool has_two) {
            Matrix sum = turned ? times(op(how, a.matrix()), second.matrix(), K, scale)
                                : times(a.matrix(), op(how, second.matrix()), K, scale);
            for (int at = 0; at < M * M; at++) {
                int i = at % M, j = at / M;
                Number cell = sum(i, j) + (has_two ? op(how, sum)(i, j) : 0) - c.at(i, j);
                if (is_in(fill, i, j))
                    c.at(i, j) = i == j && how == CONJUGATED ? cell.real() : cell;
            }
            c.expect();
        };
#define BOTH M, K, alpha.pointer(), a.device, LD, b.device, LD
        CALL(syrk, fill, turned, M, K, alpha.pointer(), a.device, LD, beta.pointer(), c.device, LD);
        gains(TURNED, a, factor, false);
        CALL(syr2k, fill, turned, BOTH, beta.pointer(), c.device, LD);
        gains(TURNED, b, factor, true);
        CALL(syrkx, fill, turned, BOTH, beta.pointer(), c.device, LD);
        gains(TURNED, b, factor, false);
        CALL_EITHER(syrk, herk, fill, adjoint, M, K, real_alpha.pointer(), a.device, LD,
                    real_beta.pointer(), c.device, LD);
        gains(CONJUGATED, a, 3, false);
        CALL_EITHER(syr2k, her2k, fill, adjoint, BOTH, real_beta.pointer(), c.device, LD);
        gains(CONJUGATED, b, factor, true);
        CALL_EITHER(syrkx, herkx, fill, adjoint, BOTH, real_beta.pointer(), c.device, LD);
        gains(CONJUGATED, b, factor, false);
#undef BOTH
    }
}

template <typename T> static void level_3()
{
    multiply_matrices<T>();
    multiply_from_a_side<T>();
    update_ranks<T>();
}

/* The software device makes such a triangle in panels of 128 columns. */
static void a_wide_triangle_of_a_product_is_whole()
{
    constexpr int order = 150;
    float one = 1;
    for (auto fill : {LOWER, UPPER}) {
        Operand<float> a(1, order), c(2, order * order);
        BLAS(cublasSsyrkx(handle, fill, AS_IS, order, 1, &one, a.device, order, a.device, order,
                          &one, c.device, order));
        for (int i = 0; i < order * order; i++)
            if (is_in(fill, i % order, i / order))
                c.twin[i] += a.twin[i % order] * a.twin[i / order];
        c.expect();
    }
}

static void groups_have_sizes_of_their_own()
{
    Operand<float> a(1), b(2), c(3);
    const cublasOperation_t lefts[] = {AS_IS, TURNED}, rights[] = {AS_IS, AS_IS};
    const int ms[] = {M, 2}, ns[] = {N, M}, ks[] = {K, N}, steps[] = {LD, LD}, sizes[] = {1, 1};
    const float alphas[] = {2, 3}, betas[] = {-1, -1};
    BLAS(cublasSgemmGroupedBatched(handle, lefts, rights, ms, ns, ks, alphas, a.list, steps, b.list,
                                   steps, betas, c.list, steps, 2, sizes));
    for (int i = 0; i < 2; i++)
        subtract_from(times(op(lefts[i], a.matrix(i)), b.matrix(i), ks[i], alphas[i]), c, ms[i],
                      ns[i], i);
    c.expect();
}
